# Tests an installed Karush, under Valgrind if that is found.
cmake_minimum_required(VERSION 3.22)
project(karush-tests LANGUAGES C CXX)

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
find_package(karush REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_program(VALGRIND valgrind)
if(VALGRIND)
  set(launcher "${VALGRIND}" --quiet --error-exitcode=1 --leak-check=full
    "--suppressions=${PROJECT_SOURCE_DIR}/valgrind.supp")
endif()
if(NOT MSVC)
  add_compile_options(-Wall -Wextra -Wpedantic -Werror)
  link_libraries(m)
endif()

enable_testing()
foreach(source matrices.c errors.c changes.c outcomes.c svm.c wrapper.cpp)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_compile_definitions(${name} PRIVATE VERSION="${karush_VERSION}")
  target_link_libraries(${name} PRIVATE karush::karush)
  add_test(NAME ${name} COMMAND ${launcher} $<TARGET_FILE:${name}>
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endforeach()
target_link_libraries(wrapper PRIVATE Eigen3::Eigen)

# Not under Valgrind, which counts the memory of running threads as lost.
if(UNIX)
  add_executable(fork fork.c)
  target_link_libraries(fork PRIVATE karush::karush)
  add_test(NAME fork COMMAND fork WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endif()
