cmake_minimum_required(VERSION 3.22)
project(controller LANGUAGES C CXX)

find_package(karush 0.1 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

add_executable(controller controller.cpp)
target_compile_features(controller PRIVATE cxx_std_17)
target_link_libraries(controller PRIVATE karush::karush Eigen3::Eigen)

add_executable(dispatch dispatch.c)
target_link_libraries(dispatch PRIVATE karush::karush)

enable_testing()
foreach(example controller dispatch)
  add_test(NAME ${example} COMMAND ${example})
  if(WIN32)
    set_property(TEST ${example} PROPERTY ENVIRONMENT_MODIFICATION
      "PATH=path_list_prepend:$<TARGET_FILE_DIR:karush::shared>")
  endif()
endforeach()
