/* Stands in for the ONNX importer in a build without protobuf-c. */
#include "frontend/onnx/import.h"

bool onnx_import(const Source *file, const OnnxOptions *options, OnnxImport *import, Error *error) {
    (void)options, (void)import;
    return fail_as(error, FAULT_INTERNAL,
                   "can't read %s: this sluice was built without ONNX; install libonnx-dev, "
                   "libprotobuf-c-dev and protobuf-c-compiler, and build it again",
                   file->path);
}
