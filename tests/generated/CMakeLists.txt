# Each script but the shared one emits C, and builds a program against it as a user would.
function(generated_test name script)
  add_test(NAME generated/${name} COMMAND bash "${script}" ${ARGN})
  set_tests_properties(generated/${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS toolchain
    ENVIRONMENT "SLUICE_BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER}")
endfunction()

file(GLOB scripts CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/*.sh")
list(FILTER scripts EXCLUDE REGEX "/(common|warnings)\\.sh$")
foreach(script ${scripts})
  get_filename_component(name "${script}" NAME_WE)
  generated_test(${name} "${script}")
endforeach()

foreach(model gru lstm min_lm mingru minlstm)
  generated_test(warnings/${model} "${CMAKE_CURRENT_SOURCE_DIR}/warnings.sh" ${model})
endforeach()
set_tests_properties(generated/warnings/min_lm PROPERTIES COST 1) # Long, so it starts early.
generated_test(manual "${PROJECT_SOURCE_DIR}/tests/command/manual.sh" docs/generated-interface.md)
