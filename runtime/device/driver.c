/* What the two drivers share. */
#include "driver.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool sluice_driver_fail(Failure *failure, const char *format, ...) {
    if (failure->has_happened) return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->message, sizeof failure->message, format, arguments);
    va_end(arguments);
    failure->has_happened = true;
    return false;
}

bool sluice_driver_load(const char *const *files, const Symbol *symbols, void *table,
                        const char *advice, Failure *failure) {
    void *library = NULL;
    for (const char *const *file = files; *file && !library; file++)
        library = dlopen(*file, RTLD_NOW | RTLD_LOCAL);
    if (!library) return sluice_driver_fail(failure, "can't load %s: %s", *files, advice);
    for (const Symbol *symbol = symbols; symbol->name; symbol++) {
        void *address = dlsym(library, symbol->name);
        if (!address)
            return sluice_driver_fail(failure, "%s is too old: it lacks %s", *files, symbol->name);
        memcpy((char *)table + symbol->offset, &address, sizeof address);
    }
    return true;
}

/* Open MPI, MPICH and Slurm each have a variable for a process's rank on its machine. */
static long local_rank(void) {
    static const char *const variables[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                            "SLURM_LOCALID"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *text = getenv(variables[i]);
        if (text && *text != '-') return strtol(text, NULL, 10);
    }
    return 0;
}

int sluice_driver_choose(int number, int count, const char *kind, Failure *failure) {
    if (count > 0 && number < count) return number < 0 ? (int)(local_rank() % count) : number;
    if (count > 0)
        sluice_driver_fail(failure, "there is no %s device %d; they go from 0 to %d", kind, number,
                           count - 1);
    else
        sluice_driver_fail(failure, "there is no %s device", kind);
    return -1;
}
