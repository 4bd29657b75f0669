find_library(CMOCKA_LIBRARY cmocka REQUIRED)

# sluice_unit_test(NAME LIBRARIES...) builds and runs the cmocka program unit/NAME.c.
function(sluice_unit_test name)
  string(REPLACE "/" "_" target "test_${name}")
  add_executable(${target} unit/${name}.c)
  target_link_libraries(${target} PRIVATE ${CMOCKA_LIBRARY} ${ARGN})
  add_test(NAME unit/${name} COMMAND ${target} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endfunction()
sluice_unit_test(support/support sluice_support m)
foreach(name interpret size text verify)
  sluice_unit_test(ir/${name} sluice_ir)
endforeach()


foreach(name convert csv files numpy safetensors threads wav)
  sluice_unit_test(runtime/${name} sluice_host)
endforeach()
add_subdirectory(random)

add_library(scalar_kernels STATIC common/scalar_kernels.c)
target_link_libraries(scalar_kernels PUBLIC sluice_passes sluice_codegen ${CMAKE_DL_LIBS})
target_compile_definitions(scalar_kernels PRIVATE SCRATCH_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
sluice_unit_test(passes/arithmetic scalar_kernels)
sluice_unit_test(passes/elementary scalar_kernels)
