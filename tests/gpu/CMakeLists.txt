# A stand-in for NVIDIA's three libraries, under each of their names.
add_library(mock_cuda SHARED mock_cuda.c)
target_link_libraries(mock_cuda PRIVATE sluice_settings ${CMAKE_DL_LIBS})
target_compile_definitions(mock_cuda PRIVATE PRELUDE="${CMAKE_CURRENT_SOURCE_DIR}/mock_prelude.hh")
set_target_properties(mock_cuda PROPERTIES C_VISIBILITY_PRESET default)
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/mock")
foreach(name libcuda.so.1 libnvrtc.so.13 libcublas.so.13)
  file(CREATE_LINK ../libmock_cuda.so "${CMAKE_CURRENT_BINARY_DIR}/mock/${name}" SYMBOLIC)
endforeach()

add_executable(nvrtc_check nvrtc_check.c)
target_link_libraries(nvrtc_check PRIVATE sluice_host)

function(gpu_test name script)
  add_test(NAME gpu/${name} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh" ${ARGN})
  set_tests_properties(gpu/${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS toolchain
    ENVIRONMENT "SLUICE_BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER}")
endfunction()

foreach(runner opencl oclgrind)
  gpu_test(schedules/${runner} schedules ${runner})
  gpu_test(samples/${runner} samples ${runner})
endforeach()
foreach(script cuda manual nvrtc training)
  gpu_test(${script} ${script})
endforeach()
