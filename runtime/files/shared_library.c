#include "runtime/files/shared_library.h"

#include <dlfcn.h>
#include <string.h>

bool shared_library_load(SharedLibrary library, const SharedSymbol *symbols, int count,
                         const char *reason, Error *error) {
    void *handle = dlopen(library.file, RTLD_LAZY | RTLD_LOCAL), *address = handle;
    for (int i = 0; address && i < count; i++) {
        address = dlsym(handle, symbols[i].name);
        memcpy(symbols[i].pointer, &address, sizeof address);
    }
    return address ||
           fail_as(error, FAULT_INPUT,
                   "%s, which takes the %s library, but %s can't be loaded; on Debian, install %s",
                   reason, library.title, library.file, library.debian_package);
}
