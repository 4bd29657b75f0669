# Each folder is a model of the zoo, with the results of another implementation; see README.md.
add_executable(reference_check check.c)
target_link_libraries(reference_check PRIVATE sluice_compiler)

file(GLOB cases CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/*/case.json")
foreach(case ${cases})
  get_filename_component(folder "${case}" DIRECTORY)
  get_filename_component(name "${folder}" NAME)
  add_test(NAME reference/${name} COMMAND reference_check $<TARGET_FILE:sluice> "${folder}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(reference/${name} PROPERTIES LABELS toolchain)
endforeach()
add_test(NAME reference/coverage COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/coverage.sh")
