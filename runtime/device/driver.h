/* What device.c asks of CUDA and of OpenCL. */
#ifndef SLUICE_DEVICE_DRIVER_H
#define SLUICE_DEVICE_DRIVER_H

#include "sluice_device.h"

#include <stdbool.h>

/* The first failure of a call. */
typedef struct Failure {
    bool has_happened;
    char message[2048];
} Failure;

/* Returns false. */
__attribute__((format(printf, 2, 3))) bool sluice_driver_fail(Failure *failure, const char *format,
                                                              ...);

/* A function of a library, and where in a table of functions its address goes. */
typedef struct Symbol {
    const char *name;
    size_t offset;
} Symbol;

/* Loads the first of the files that is there, and fills in the table. Both lists end in NULL. The
 * library is never unloaded, since drivers leave threads behind. */
bool sluice_driver_load(const char *const *files, const Symbol *symbols, void *table,
                        const char *advice, Failure *failure);
/* The device to take of `count`, if `number` is negative; or -1 after a failure. */
int sluice_driver_choose(int number, int count, const char *kind, Failure *failure);

/* A kernel takes each address as these two arguments. */
typedef struct Place {
    void *buffer;
    int64_t offset; /* in bytes */
} Place;

typedef struct Launch {
    void *kernel;
    int64_t groups;
    int place_count, size_count;
    const Place *places;
    const int64_t *sizes;
} Launch;

typedef struct Product {
    Place a, b, c;
    int64_t batch, m, n, k, turns_a, turns_b, allows_tf32;
} Product;

/* Commands take effect in order. `self` is `size` zeroed bytes, and `open` remembers the failure
 * that the others report to. The functions from `enter` on may be NULL. */
typedef struct Driver {
    size_t size;
    void (*open)(void *self, int number, Failure *failure);
    void (*close)(void *self);
    void *(*allocate)(void *self, size_t bytes);
    void (*release)(void *self, void *buffer);
    /* Both are done with the host's memory when they return. */
    void (*write)(void *self, Place to, const void *from, size_t bytes);
    void (*read)(void *self, void *to, Place from, size_t bytes);
    void *(*compile)(void *self, const char *source);
    void *(*find)(void *self, void *program, const char *kernel);
    void (*unload)(void *self, void *program, void **kernels, size_t count);
    void (*launch)(void *self, const Launch *launch);
    void (*multiply)(void *self, const Product *product);
    /* Starts the commands that have been given. */
    void (*submit)(void *self, bool waits);

    /* These two enclose the others, on whichever thread calls them. */
    void (*enter)(void *self);
    void (*leave)(void *self);
    /* Whether the memory is on the device already, as its own buffer. */
    bool (*owns)(void *self, const void *memory);
    void (*set_stream)(void *self, void *stream);
} Driver;

extern const Driver sluice_cuda_driver, sluice_opencl_driver;

#endif
