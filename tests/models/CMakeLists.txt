# Each script but the shared one tests a family of the model zoo, at small sizes.
file(GLOB scripts CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/*.sh")
list(FILTER scripts EXCLUDE REGEX "/common\\.sh$")
foreach(script ${scripts})
  get_filename_component(name "${script}" NAME_WE)
  add_test(NAME models/${name} COMMAND bash "${script}")
  set_tests_properties(models/${name} PROPERTIES LABELS toolchain ENVIRONMENT
    "SLUICE_BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER}")
endforeach()
