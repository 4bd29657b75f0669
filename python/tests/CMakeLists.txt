# The tests of the Python package. Those of PyTorch are slow, so each of their files is a test.
function(sluice_python_test name path)
  add_test(NAME python/${name} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/run" "${path}")
  set_tests_properties(python/${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS toolchain
    ENVIRONMENT "SLUICE_BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER}")
endfunction()

sluice_python_test(core "${CMAKE_CURRENT_SOURCE_DIR}/core")
sluice_python_test(onnx "${CMAKE_CURRENT_SOURCE_DIR}/onnx")
file(GLOB torch_tests CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/torch/test_*.py")
foreach(path ${torch_tests})
  get_filename_component(name "${path}" NAME_WE)
  string(REGEX REPLACE "^test_" "" name "${name}")
  sluice_python_test(torch/${name} "${path}")
endforeach()

# Nothing links this. It gives the benchmark the project's warnings, and a place in compile_commands.json.
add_library(library_benchmark OBJECT "${PROJECT_SOURCE_DIR}/bench/harness/timer/library.c")
target_link_libraries(library_benchmark PRIVATE sluice_settings)
