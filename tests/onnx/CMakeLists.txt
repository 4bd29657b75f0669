set(SLUICE_ONNX_TESTS /usr/share/libonnx-testdata/data CACHE PATH "ONNX's own tests (libonnx-testdata)")
set(library "${PROJECT_SOURCE_DIR}/models")

add_executable(onnx_node_tests node_tests.c)
target_link_libraries(onnx_node_tests PRIVATE sluice_compiler onnx_messages)
add_test(NAME onnx/node COMMAND onnx_node_tests "${SLUICE_ONNX_TESTS}/node" "${library}" --least 850
  --page "${PROJECT_SOURCE_DIR}/docs/onnx.md")
add_test(NAME onnx/pytorch COMMAND onnx_node_tests "${SLUICE_ONNX_TESTS}/pytorch-converted" "${library}"
  --least 81)
add_test(NAME onnx/simple COMMAND onnx_node_tests "${SLUICE_ONNX_TESTS}/simple" "${library}" --least 14)

add_executable(onnx_damage damage.c)
target_link_libraries(onnx_damage PRIVATE sluice_frontend)
add_test(NAME onnx/damage COMMAND onnx_damage "${library}" "${SLUICE_ONNX_TESTS}/node/test_scan9_sum/model.onnx"
  "${SLUICE_ONNX_TESTS}/node/test_if/model.onnx")
set_tests_properties(onnx/node onnx/pytorch onnx/simple onnx/damage PROPERTIES SKIP_RETURN_CODE 77)

get_filename_component(proto_folder "${SLUICE_ONNX_PROTO}" DIRECTORY)
foreach(name arguments caches composition control defaults denoiser dimensions example exporters files floats integers
    layers linear_attention opsets quantized random resize sizes start_up)
  add_test(NAME onnx/${name} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh")
  set_tests_properties(onnx/${name} PROPERTIES ENVIRONMENT
    "SLUICE_BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER};PROTOC=${SLUICE_PROTOC_C};ONNX_PROTO_FOLDER=${proto_folder}")
endforeach()
set_tests_properties(onnx/denoiser onnx/example PROPERTIES LABELS toolchain)
if(EXISTS /usr/share/libonnx-testdata)
  add_test(NAME onnx/manual COMMAND bash "${PROJECT_SOURCE_DIR}/tests/command/manual.sh" docs/onnx.md)
  set_tests_properties(onnx/manual PROPERTIES ENVIRONMENT "SLUICE_BUILD=${PROJECT_BINARY_DIR}")
endif()
