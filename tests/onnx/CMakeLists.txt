set(SLUICE_ONNX_TESTS /usr/share/libonnx-testdata/data CACHE PATH "ONNX's own tests (libonnx-testdata)")

add_executable(onnx_node_tests node_tests.c)
target_link_libraries(onnx_node_tests PRIVATE sluice_driver onnx_messages)
set(run onnx_node_tests)
set(library "${PROJECT_SOURCE_DIR}/models")
add_test(NAME onnx/node COMMAND ${run} "${SLUICE_ONNX_TESTS}/node" "${library}" --least 540)
set_tests_properties(onnx/node PROPERTIES SKIP_RETURN_CODE 77)
