/* Finds libclang where the build did, or else by its name. */
#include "frontend/c/clang/library.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

/* The library stays loaded, so only the first call is slow. */
bool libclang_load(Clang *clang, Error *error) {
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {
#define X(name) {"clang_" #name, offsetof(Clang, name)},
        CLANG_FUNCTIONS(X)
#undef X
    };
    void *handle = dlopen(CLANG_LIBRARY_PATH, RTLD_LAZY | RTLD_LOCAL);
    if (!handle) handle = dlopen(strrchr(CLANG_LIBRARY_PATH, '/') + 1, RTLD_LAZY | RTLD_LOCAL);
    for (int i = 0; i < COUNT_OF(functions); i++) {
        void *address = handle ? dlsym(handle, functions[i].name) : NULL;
        if (!address)
            return fail_as(error, FAULT_INTERNAL,
                           "can't load libclang (%s); to import C, install libclang 19 "
                           "(libclang-19-dev on Debian and Ubuntu)",
                           dlerror());
        memcpy((char *)clang + functions[i].offset, &address, sizeof address);
    }
    return true;
}

const char *libclang_resource_folder(void) {
    return access(CLANG_RESOURCE_FOLDER, R_OK) ? NULL : CLANG_RESOURCE_FOLDER;
}
