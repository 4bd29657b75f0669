# What FetchContent or add_subdirectory gives another project: the same as find_package(Sluice).
if(CMAKE_VERSION VERSION_LESS 3.20)
  message(FATAL_ERROR "Sluice needs CMake 3.20, which reads dependency files.")
endif()
if(CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "sluice has to run on this machine. Install it, and use find_package(Sluice).")
endif()

add_executable(Sluice::sluice ALIAS sluice)
add_library(Sluice::library ALIAS sluice_library)
set(Sluice_MODELS_DIR "${PROJECT_SOURCE_DIR}/models" CACHE INTERNAL "")
set(_sluice_core "${PROJECT_SOURCE_DIR}/runtime/core")
include(cmake/package/SluiceThreads.cmake)
include(cmake/package/SluiceAddModel.cmake)
