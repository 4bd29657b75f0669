# Keeps in sluice_frontend either the ONNX importer or the stand-in that says it is missing. The
# reader of its messages is generated from ONNX's own onnx.proto.
find_program(SLUICE_PROTOC_C protoc-c)
find_library(SLUICE_PROTOBUF_C NAMES libprotobuf-c.a protobuf-c)
find_path(SLUICE_PROTOBUF_C_HEADERS protobuf-c/protobuf-c.h)
find_file(SLUICE_ONNX_PROTO onnx.proto PATH_SUFFIXES onnx)

get_target_property(frontend_sources sluice_frontend SOURCES)
if(SLUICE_PROTOC_C AND SLUICE_PROTOBUF_C AND SLUICE_PROTOBUF_C_HEADERS AND SLUICE_ONNX_PROTO)
  set(SLUICE_HAS_ONNX TRUE)
  list(FILTER frontend_sources EXCLUDE REGEX "/frontend/onnx/absent\\.c$")
  set(generated "${PROJECT_BINARY_DIR}/generated")
  file(MAKE_DIRECTORY "${generated}")
  get_filename_component(proto_folder "${SLUICE_ONNX_PROTO}" DIRECTORY)
  add_custom_command(OUTPUT "${generated}/onnx.pb-c.c" "${generated}/onnx.pb-c.h"
    COMMAND "${SLUICE_PROTOC_C}" "--c_out=${generated}" "-I${proto_folder}" "${SLUICE_ONNX_PROTO}"
    DEPENDS "${SLUICE_ONNX_PROTO}" VERBATIM)
  add_library(onnx_messages STATIC "${generated}/onnx.pb-c.c")
  set_target_properties(onnx_messages PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(onnx_messages SYSTEM PUBLIC "${generated}" "${SLUICE_PROTOBUF_C_HEADERS}")
  target_link_libraries(onnx_messages PUBLIC "${SLUICE_PROTOBUF_C}")
  target_link_libraries(sluice_frontend PRIVATE onnx_messages)
else()
  set(SLUICE_HAS_ONNX FALSE)
  message(STATUS "Building without ONNX, which needs libonnx-dev, libprotobuf-c-dev and protobuf-c-compiler")
  list(FILTER frontend_sources EXCLUDE REGEX "/frontend/onnx/[^/]*$")
  list(APPEND frontend_sources "${PROJECT_SOURCE_DIR}/frontend/onnx/absent.c")
endif()
set_target_properties(sluice_frontend PROPERTIES SOURCES "${frontend_sources}")
