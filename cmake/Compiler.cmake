# The compiler, which the command and libsluice both hold, and the files that it looks for around
# itself (see compiler/home.h). A build tree has them in the same places as an installed one.
file(GLOB compiler_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/compiler/*.c")
add_library(sluice_compiler STATIC ${compiler_sources})
target_link_libraries(sluice_compiler PUBLIC
  sluice_frontend sluice_passes sluice_codegen sluice_host ${CMAKE_DL_LIBS})
sluice_keep_private(sluice_compiler)

# Only the interpreter's calls of linked C functions need libffi.
find_library(SLUICE_FFI_LIBRARY NAMES libffi.a ffi)
find_path(SLUICE_FFI_HEADERS ffi.h PATH_SUFFIXES ffi)
if(SLUICE_FFI_LIBRARY AND SLUICE_FFI_HEADERS)
  set(SLUICE_HAS_FFI TRUE)
  target_compile_definitions(sluice_compiler PRIVATE SLUICE_HAS_FFI)
  target_include_directories(sluice_compiler SYSTEM PRIVATE "${SLUICE_FFI_HEADERS}")
  sluice_link_system(sluice_compiler ffi "${SLUICE_FFI_LIBRARY}")
endif()

set(data "${PROJECT_BINARY_DIR}/share/sluice")
file(MAKE_DIRECTORY "${data}/include")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/models" "${data}/models" SYMBOLIC)
foreach(folder runtime support)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${data}/include/${folder}" SYMBOLIC)
endforeach()
set_target_properties(sluice_runtime PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/lib/sluice>")
set(archives ${SLUICE_HOST_ARCHIVES})
list(FILTER archives INCLUDE REGEX "\\.a$")
foreach(archive ${archives})
  get_filename_component(name "${archive}" NAME)
  configure_file("${archive}" "${PROJECT_BINARY_DIR}/lib/sluice/${name}" COPYONLY)
endforeach()
