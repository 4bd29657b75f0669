# The Python package. The build tree has it in python/sluice, as the extension beside links to the
# sources, so PYTHONPATH=build/python imports it. The extension serves CPython 3.11 and later.
option(SLUICE_PYTHON_PACKAGE "Build the Python package, if Python's headers are found" ON)
if(SLUICE_PYTHON_PACKAGE AND NOT SLUICE_SANITIZE AND NOT SLUICE_FUZZ AND NOT CMAKE_VERSION VERSION_LESS 3.18)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_FOUND)
  message(STATUS "Building without the Python package, which needs Python 3.11 and its headers (python3-dev)")
  return()
endif()

set(package "${PROJECT_BINARY_DIR}/python/sluice")
file(GLOB extension_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/python/extension/*.c")
add_library(sluice_python MODULE ${extension_sources})
target_link_libraries(sluice_python PRIVATE sluice_settings sluice_library Python::Module Threads::Threads)
sluice_keep_private(sluice_python)
set_target_properties(sluice_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY "$<1:${package}>")

file(MAKE_DIRECTORY "${package}")
file(GLOB package_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/python/sluice"
  "${PROJECT_SOURCE_DIR}/python/sluice/*")
list(REMOVE_ITEM package_files __pycache__)
foreach(name ${package_files})
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/python/sluice/${name}" "${package}/${name}" SYMBOLIC)
endforeach()
