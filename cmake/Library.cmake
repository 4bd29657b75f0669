# libsluice: the compiler behind include/sluice.h, which declares all that it exports.
file(GLOB api_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/compiler/api/*.c")
add_library(sluice_library SHARED ${api_sources})
target_link_libraries(sluice_library PRIVATE sluice_compiler)
target_include_directories(sluice_library INTERFACE "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(sluice_library PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
add_dependencies(sluice_library sluice_runtime)
sluice_keep_private(sluice_library)
set_target_properties(sluice_library PROPERTIES OUTPUT_NAME sluice
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/lib>")
