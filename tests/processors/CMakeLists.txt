# A whole model on emulated processors. A test is skipped where its compiler or emulator is missing.
set(processors aarch64 generic cortex-m4 helium)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(APPEND processors Opteron_G1 Haswell avx512) # The first two stop at SSE2 and at AVX2.
endif()
set(forms c)
if(SLUICE_HAS_LLVM)
  list(APPEND forms obj)
endif()

function(script_test name script)
  add_test(NAME processors/${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${ARGN})
  set_tests_properties(processors/${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS toolchain
    ENVIRONMENT "SLUICE_BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER}")
endfunction()

function(processor_test)
  list(JOIN ARGV / name)
  script_test(${name} run.sh ${ARGV})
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

foreach(processor generic cortex-m4 helium)
  foreach(form ${forms})
    processor_test(${processor} ${form} calibrated)
  endforeach()
endforeach()

processor_test(portable-aarch64 c w8a8)
processor_test(portable-arm c)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  processor_test(msvc-Opteron_G1 c)
  processor_test(msvc-Haswell c w4a8)
endif()

script_test(systems systems.sh)
script_test(cross_cmake cross_cmake.sh)
script_test(integers_only integers_only.sh)
foreach(processor cortex-m4 helium portable-mingw portable-clang-cl)
  script_test(cases/${processor} cases.sh ${processor} tests/reference/lstm)
endforeach()
