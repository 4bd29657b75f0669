/* Stands in for the reader of C files in a build without libclang. */
#include "frontend/c/syntax.h"

const CFile *c_read_file(Arena *arena, const Source *source, Names include_paths, Error *error) {
    (void)arena, (void)include_paths;
    fail_as(error, FAULT_INTERNAL,
            "can't import %s: this sluice was built without libclang; install libclang 19 "
            "(libclang-19-dev on Debian and Ubuntu) and build it again",
            source->path);
    return NULL;
}
