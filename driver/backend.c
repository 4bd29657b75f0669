/* The table of back ends. */
#include "driver/backend.h"

const Backend *backend_at(int index) {
    static const Backend interpreter = {.name = "interp"};
    static const Backend *const backends[] = {&c_backend, &interpreter};
    return index < COUNT_OF(backends) ? backends[index] : NULL;
}

const Backend *backend_find(const char *name, Error *error) {
    for (int i = 0; backend_at(i); i++)
        if (!name || string_equal(name, backend_at(i)->name)) return backend_at(i);
    if (string_equal(name, "llvm"))
        fail_as(error, FAULT_INTERNAL,
                "this sluice was built without LLVM; install LLVM 19 (llvm-19-dev) and build it "
                "again, or use the C back end");
    else
        fail_as(error, FAULT_USAGE, "unknown back end `%s`; the back ends are c, llvm and interp",
                name);
    return NULL;
}
