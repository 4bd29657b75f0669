# A whole model on emulated processors. A test is skipped where its compiler or emulator is missing.
set(processors aarch64 cortex-m4)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(APPEND processors Opteron_G1 Haswell avx512) # The first two stop at SSE2 and at AVX2.
endif()
set(forms c)
if(SLUICE_HAS_LLVM)
  list(APPEND forms obj)
endif()

function(processor_test)
  list(JOIN ARGV / name)
  add_test(NAME processors/${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run.sh" ${ARGV})
  set_tests_properties(processors/${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS toolchain
    ENVIRONMENT "SLUICE_BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER}")
endfunction()

foreach(processor ${processors})
  foreach(form ${forms})
    processor_test(${processor} ${form})
  endforeach()
endforeach()

# Each has other dot instructions. The last form gets the nibbles.
list(GET forms -1 last_form)
foreach(processor ${processors} neon_dot neon_i8mm)
  processor_test(${processor} c w8a8)
  processor_test(${processor} ${last_form} w4a8)
endforeach()

add_test(NAME processors/systems COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/systems.sh")
set_tests_properties(processors/systems PROPERTIES SKIP_RETURN_CODE 77 LABELS toolchain
  ENVIRONMENT "SLUICE_BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER}")
