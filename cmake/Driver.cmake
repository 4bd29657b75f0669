# The sluice command, and the files that it looks for around itself (see driver/path.h). A build
# tree has them in the same places as an installed one.
file(GLOB_RECURSE driver_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/driver/*.c")
list(FILTER driver_sources EXCLUDE REGEX "/driver/main\\.c$")
add_library(sluice_driver STATIC ${driver_sources})
target_link_libraries(sluice_driver PUBLIC
  sluice_frontend sluice_passes sluice_codegen sluice_host ${CMAKE_DL_LIBS})

set_source_files_properties(driver/roofline.c PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")

# Only the interpreter's calls of linked C functions need libffi.
find_library(SLUICE_FFI_LIBRARY NAMES libffi.a ffi)
find_path(SLUICE_FFI_HEADERS ffi.h PATH_SUFFIXES ffi)
if(SLUICE_FFI_LIBRARY AND SLUICE_FFI_HEADERS)
  set(SLUICE_HAS_FFI TRUE)
  target_compile_definitions(sluice_driver PRIVATE SLUICE_HAS_FFI)
  target_include_directories(sluice_driver SYSTEM PRIVATE "${SLUICE_FFI_HEADERS}")
  target_link_libraries(sluice_driver PUBLIC "${SLUICE_FFI_LIBRARY}")
endif()

add_executable(sluice driver/main.c)
target_link_libraries(sluice PRIVATE sluice_driver)
target_compile_definitions(sluice PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
add_dependencies(sluice sluice_runtime)
# The expression keeps generators from adding a folder for each configuration.
set_target_properties(sluice PROPERTIES RUNTIME_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}>")

set(data "${PROJECT_BINARY_DIR}/share/sluice")
file(MAKE_DIRECTORY "${data}/include")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/models" "${data}/models" SYMBOLIC)
foreach(folder runtime support)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${data}/include/${folder}" SYMBOLIC)
endforeach()
set_target_properties(sluice_runtime PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/lib/sluice>")
foreach(archive ${SLUICE_HOST_ARCHIVES})
  get_filename_component(name "${archive}" NAME)
  configure_file("${archive}" "${PROJECT_BINARY_DIR}/lib/sluice/${name}" COPYONLY)
endforeach()
