# What find_package(Sluice) gives: Sluice::sluice, Sluice::threads and sluice_add_model.
# See share/doc/sluice/docs/cmake.md.
if(CMAKE_VERSION VERSION_LESS 3.20)
  set(Sluice_FOUND FALSE)
  set(Sluice_NOT_FOUND_MESSAGE "Sluice needs CMake 3.20, which reads dependency files.")
  return()
endif()
cmake_policy(VERSION 3.20)
if(NOT CMAKE_C_COMPILER_LOADED)
  enable_language(C)
endif()

get_filename_component(_sluice_root "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_sluice_root "${_sluice_root}/../../.." ABSOLUTE)
set(Sluice_MODELS_DIR "${_sluice_root}/share/sluice/models")

if(NOT TARGET Sluice::sluice)
  add_executable(Sluice::sluice IMPORTED GLOBAL)
  set_target_properties(Sluice::sluice PROPERTIES IMPORTED_LOCATION "${_sluice_root}/bin/sluice")
endif()

# The pool is compiled by the project that uses it, for that project's target and with its flags.
find_package(Threads QUIET)
if(CMAKE_USE_PTHREADS_INIT AND NOT TARGET Sluice::threads)
  set(_sluice_core "${_sluice_root}/share/sluice/include/runtime/core")
  add_library(sluice_threads_library STATIC EXCLUDE_FROM_ALL "${_sluice_core}/sluice_threads.c")
  set_target_properties(sluice_threads_library PROPERTIES
    OUTPUT_NAME sluice_threads C_STANDARD 11 POSITION_INDEPENDENT_CODE ON)
  target_compile_options(sluice_threads_library PRIVATE $<$<C_COMPILER_ID:GNU,Clang,AppleClang>:-O2>)
  target_link_libraries(sluice_threads_library PRIVATE Threads::Threads)
  add_library(Sluice::threads INTERFACE IMPORTED GLOBAL)
  target_include_directories(Sluice::threads INTERFACE "${_sluice_core}")
  target_link_libraries(Sluice::threads INTERFACE sluice_threads_library)
  unset(_sluice_core)
endif()
unset(_sluice_root)

include("${CMAKE_CURRENT_LIST_DIR}/SluiceAddModel.cmake")
