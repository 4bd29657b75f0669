/* The table of back ends. */
#include "compiler/backend.h"

const Backend *backend_at(int index) {
    static const Backend interpreter = {.name = "interp"};
    static const Backend *const backends[] = {&llvm_backend, &c_backend, &interpreter};
    return index < COUNT_OF(backends) ? backends[index] : NULL;
}

bool backend_is_available(const Backend *backend) {
    return !backend->is_available || backend->is_available();
}

const Backend *backend_find(const char *name, Error *error) {
    for (int i = 0; backend_at(i); i++) {
        const Backend *backend = backend_at(i);
        if (name ? string_equal(name, backend->name) : backend_is_available(backend))
            return backend;
    }
    fail_as(error, FAULT_USAGE, "unknown back end `%s`; the back ends are c, llvm and interp",
            name);
    return NULL;
}
