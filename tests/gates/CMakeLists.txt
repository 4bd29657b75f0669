# The passes that skip work, against the dense form in the interpreter.
add_library(gate_trials STATIC trial.c)
target_link_libraries(gate_trials PUBLIC ${CMOCKA_LIBRARY} sluice_frontend sluice_passes)

foreach(name work random)
  add_executable(test_gates_${name} ${name}.c)
  target_link_libraries(test_gates_${name} PRIVATE gate_trials)
  add_test(NAME gates/${name} COMMAND test_gates_${name} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endforeach()
