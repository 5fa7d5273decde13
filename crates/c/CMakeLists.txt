# Builds the libraries with cargo, and installs them with their headers and package files.
cmake_minimum_required(VERSION 3.22)

cmake_path(SET root NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../..")
file(STRINGS "${root}/Cargo.toml" version REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(karush VERSION ${version} DESCRIPTION "A convex quadratic programming solver" LANGUAGES C)

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

find_program(KARUSH_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
find_program(KARUSH_RUSTC rustc HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
set(KARUSH_RUST_TARGET "" CACHE STRING "Rust's name for the target, when cross-compiling")
set(KARUSH_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")
set(KARUSH_CARGO_ARGS --package karush-c CACHE STRING "What cargo builds, and how")

if(KARUSH_RUST_TARGET)
  set(target --target ${KARUSH_RUST_TARGET})
elseif(CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "Set KARUSH_RUST_TARGET, for example to aarch64-unknown-linux-gnu")
endif()

# The files that cargo writes. build.rs gives the shared library the same versioned name.
set(abi ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set(static libkarush.a)
set(shared_dir "${CMAKE_INSTALL_LIBDIR}")
if(WIN32)
  set(shared karush.dll)
  set(versioned karush.dll)
  set(shared_dir "${CMAKE_INSTALL_BINDIR}")
  if(MSVC)
    set(static karush.lib)
    set(import karush.dll.lib)
  else()
    set(import libkarush.dll.a)
  endif()
elseif(APPLE)
  set(shared libkarush.dylib)
  set(versioned libkarush.${abi}.dylib)
  set(soname @rpath/${versioned})
else()
  set(shared libkarush.so)
  set(versioned libkarush.so.${abi})
  set(soname ${versioned})
endif()

cmake_path(APPEND KARUSH_TARGET_DIR "${KARUSH_RUST_TARGET}" release OUTPUT_VARIABLE built)
if(KARUSH_RUST_TARGET AND NOT MSVC)
  string(MAKE_C_IDENTIFIER "CARGO_TARGET_${KARUSH_RUST_TARGET}_LINKER" linker)
  string(TOUPPER ${linker} linker)
  set(environment "${linker}=${CMAKE_C_COMPILER}")
endif()
# It always runs, since cargo knows what is out of date.
add_custom_target(karush ALL
  COMMAND "${CMAKE_COMMAND}" -E env ${environment} "${KARUSH_CARGO}" build --release --locked
    --target-dir "${KARUSH_TARGET_DIR}" ${target} ${KARUSH_CARGO_ARGS}
  WORKING_DIRECTORY "${root}"
  USES_TERMINAL VERBATIM)

# The static library needs the system libraries of Rust's own, which rustc lists for an empty crate.
file(WRITE "${PROJECT_BINARY_DIR}/probe/empty.rs" "")
execute_process(
  COMMAND "${KARUSH_RUSTC}" --color never --crate-type staticlib --print native-static-libs
    ${target} empty.rs
  WORKING_DIRECTORY "${PROJECT_BINARY_DIR}/probe"
  ERROR_VARIABLE report)
file(REMOVE_RECURSE "${PROJECT_BINARY_DIR}/probe")
if(NOT report MATCHES "native-static-libs: ([^\r\n]*)")
  message(FATAL_ERROR "rustc cannot build for this target:\n${report}")
endif()
string(REPLACE " " ";" system_libraries "${CMAKE_MATCH_1}")
# The caller's compiler chooses its own C runtime.
list(FILTER system_libraries EXCLUDE REGEX "^(-lc|-lgcc_s|-lSystem|/defaultlib:.*|msvcrt\\.lib)$")

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/karush")
configure_package_config_file(cmake/karush-config.cmake.in karush-config.cmake
  INSTALL_DESTINATION "${package_dir}"
  PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR shared_dir)
write_basic_package_version_file(karush-config-version.cmake COMPATIBILITY SameMinorVersion)

file(RELATIVE_PATH lib_to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN system_libraries " " system_flags)
configure_file(cmake/karush.pc.in karush.pc @ONLY)

install(FILES include/karush.h include/karush.hpp TYPE INCLUDE)
install(FILES "${built}/${static}" TYPE LIB)
install(PROGRAMS "${built}/${shared}" DESTINATION "${shared_dir}" RENAME ${versioned})
if(WIN32)
  install(FILES "${built}/${import}" TYPE LIB)
else()
  # Installing a link copies the link. Its target must exist here too.
  file(WRITE "${PROJECT_BINARY_DIR}/link/${versioned}" "")
  file(CREATE_LINK ${versioned} "${PROJECT_BINARY_DIR}/link/${shared}" SYMBOLIC)
  install(FILES "${PROJECT_BINARY_DIR}/link/${shared}" TYPE LIB)
endif()
install(
  FILES "${PROJECT_BINARY_DIR}/karush-config.cmake" "${PROJECT_BINARY_DIR}/karush-config-version.cmake"
  DESTINATION "${package_dir}")
install(FILES "${PROJECT_BINARY_DIR}/karush.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
# The command links every crate that the libraries do, as .ci/notices.py checks.
install(
  FILES "${root}/LICENSE-APACHE" "${root}/LICENSE-MIT" "${root}/crates/cli/THIRD-PARTY-NOTICES"
  TYPE DOC)
