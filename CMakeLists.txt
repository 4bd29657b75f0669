cmake_minimum_required(VERSION 3.16)
project(Sluice VERSION 0.1.0 LANGUAGES C)

option(SLUICE_WERROR "Treat warnings as errors" OFF)
option(SLUICE_SANITIZE "Build the compiler and its tests with ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2") # Assertions stay: stopping is better than a wrong number.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(CTest)
include(cmake/Components.cmake)

sluice_component(support)
sluice_component(ir sluice_support m)
sluice_component(frontend sluice_ir)
sluice_component(codegen sluice_ir)
include(cmake/Llvm.cmake)
include(cmake/Clang.cmake)
include(cmake/Onnx.cmake)
sluice_component(passes sluice_ir)
include(cmake/Runtime.cmake)
include(cmake/Driver.cmake)
include(cmake/Install.cmake)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
