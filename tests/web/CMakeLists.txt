# WebAssembly under Node. A test is skipped where Clang, wasm-ld or Node is missing.
foreach(name cases emitted manual module page)
  add_test(NAME web/${name} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh")
  set_tests_properties(web/${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS toolchain
    ENVIRONMENT "SLUICE_BUILD=${PROJECT_BINARY_DIR}")
endforeach()
