# What find_package(Sluice) gives: Sluice::sluice, Sluice::library, Sluice::threads and sluice_add_model.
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

if(NOT TARGET Sluice::library AND NOT CMAKE_CROSSCOMPILING)
  add_library(Sluice::library SHARED IMPORTED GLOBAL)
  set_target_properties(Sluice::library PROPERTIES
    IMPORTED_LOCATION "${_sluice_root}/lib/libsluice${CMAKE_SHARED_LIBRARY_SUFFIX}"
    INTERFACE_INCLUDE_DIRECTORIES "${_sluice_root}/include")
endif()

set(_sluice_core "${_sluice_root}/share/sluice/include/runtime/core")
include("${CMAKE_CURRENT_LIST_DIR}/SluiceThreads.cmake")
unset(_sluice_core)
unset(_sluice_root)

include("${CMAKE_CURRENT_LIST_DIR}/SluiceAddModel.cmake")
