# Seeded random programs. trial.h says how to choose the seeds.
add_library(random_programs STATIC
  elementwise.c gates.c generate.c generator.c gradient.c layers.c loops.c control.c matrices.c
  trial.c types.c views.c)
target_link_libraries(random_programs PUBLIC sluice_passes ${CMOCKA_LIBRARY})

function(sluice_random_test name)
  add_executable(test_random_${name} test_${name}.c)
  target_link_libraries(test_random_${name} PRIVATE random_programs ${ARGN})
  add_test(NAME random/${name} COMMAND test_random_${name})
endfunction()

sluice_random_test(programs)
sluice_random_test(passes)
sluice_random_test(gradients)
add_library(random_compiled STATIC compiled.c)
target_link_libraries(random_compiled PUBLIC random_programs sluice_compiler)
sluice_random_test(compiled random_compiled)
add_executable(test_random_device test_device.c) # tests/gpu runs this.
target_link_libraries(test_random_device PRIVATE random_compiled)
sluice_random_test(matrices random_compiled)
sluice_random_test(spellings sluice_frontend)
sluice_random_test(rolled sluice_frontend)
set_tests_properties(random/spellings random/rolled PROPERTIES WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
