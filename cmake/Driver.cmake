# The sluice command.
file(GLOB_RECURSE driver_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/driver/*.c")
set_source_files_properties(driver/roofline.c PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")

add_executable(sluice ${driver_sources})
target_link_libraries(sluice PRIVATE sluice_compiler)
target_compile_definitions(sluice PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
add_dependencies(sluice sluice_runtime)
# The expression keeps generators from adding a folder for each configuration.
set_target_properties(sluice PROPERTIES RUNTIME_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}>")
