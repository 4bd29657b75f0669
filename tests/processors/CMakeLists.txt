# A whole model on emulated processors. A test is skipped where its compiler or emulator is missing.
set(processors aarch64 cortex-m4)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(APPEND processors Opteron_G1 Haswell avx512) # The first two stop at SSE2 and at AVX2.
endif()
set(forms c)
if(SLUICE_HAS_LLVM)
  list(APPEND forms obj)
endif()

foreach(processor ${processors})
  foreach(form ${forms})
    set(name processors/${processor}/${form})
    add_test(NAME ${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run.sh" ${processor} ${form})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS toolchain
      ENVIRONMENT "SLUICE_BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER}")
  endforeach()
endforeach()
