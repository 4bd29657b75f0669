/* A GPU for generated code, through CUDA or OpenCL, whose libraries are loaded when it is opened.
 * To use it in your own project, copy this folder; it needs C11, POSIX threads, dlopen and 64 bits.
 *
 * A call's tensors may lie in the host's memory, and are then copied there and back. They stay on
 * the device if they are kept, or if CUDA allocated them. Calls on one device take turns.
 *
 * A function that returns a string gives NULL for success, and otherwise a message, which lasts
 * until the device's next failure. */
#ifndef SLUICE_DEVICE_H
#define SLUICE_DEVICE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What generated code calls. Its headers repeat this definition under the same guard. */
#ifndef SLUICE_DEVICE_VERSION
#define SLUICE_DEVICE_VERSION 1
typedef struct sluice_device {
    int version; /* SLUICE_DEVICE_VERSION */
    void *self;
    void (*begin)(void *self, const char *kernels);
    void *(*use)(void *self, const void *memory, int64_t bytes, int64_t access);
    void (*launch)(void *self, const char *kernel, int64_t number, const int64_t *words);
    void (*multiply)(void *self, const int64_t *words);
    void (*read)(void *self, void *to, const void *from, int64_t bytes);
    const char *(*end)(void *self, int64_t has_succeeded);
} sluice_device;
#endif

/* `begin` starts a call, with the source of its kernels. `use` gives the address by which the call
 * names that memory in the other functions; without any access, it is scratch memory. After a
 * failure they all do nothing, `read` gives zeros, and `end` has the message. */
enum { SLUICE_READS = 1, SLUICE_WRITES = 2 };
/* The threads in a group. */
enum { SLUICE_GROUP_SIZE = 256 };
/* A launch's words are these, then the addresses, and then the sizes. */
enum { SLUICE_LAUNCH_GROUPS, SLUICE_LAUNCH_ADDRESSES, SLUICE_LAUNCH_SIZES, SLUICE_LAUNCH_WORDS };
/* A product is c[batch, m, n] = a[batch, m, k] b[batch, k, n], of dense floats. An operand that is
 * turned lies with its last two axes exchanged. */
enum {
    SLUICE_PRODUCT_A,
    SLUICE_PRODUCT_B,
    SLUICE_PRODUCT_C,
    SLUICE_PRODUCT_BATCH,
    SLUICE_PRODUCT_M,
    SLUICE_PRODUCT_N,
    SLUICE_PRODUCT_K,
    SLUICE_PRODUCT_TURNS_A,
    SLUICE_PRODUCT_TURNS_B,
    SLUICE_PRODUCT_ALLOWS_TF32,
    SLUICE_PRODUCT_WORDS
};

/* `name` is "cuda" or "opencl", with an optional number, as in "cuda:1". Without one, the ranks
 * that a launcher such as mpirun starts on a machine take its devices in turn. Destroy the device
 * even if this fails. A model's code must stay loaded while a device that has run it is open. */
const char *sluice_device_open(const char *name, sluice_device **table);
/* Only checks the name's form. */
const char *sluice_device_check_name(const char *name);
/* The device may be NULL. */
void sluice_device_destroy(sluice_device *table);

/* Copies the memory to the device. Until it is dropped, calls use that copy in its place, so drop
 * it before you free it. Keeping it again copies it again. */
const char *sluice_device_keep(const sluice_device *table, const void *memory, size_t bytes);
/* Brings back what calls have written to the kept memory that starts here. */
const char *sluice_device_fetch(const sluice_device *table, void *memory);
/* Either argument may be NULL. */
void sluice_device_drop(const sluice_device *table, const void *memory);
/* A call that writes nothing to the host's memory may return before it is done. This waits. */
const char *sluice_device_wait(const sluice_device *table);
/* With CUDA, queues the calling thread's later calls on this CUstream. NULL is the default. */
void sluice_device_set_stream(const sluice_device *table, void *stream);

#ifdef __cplusplus
}
#endif

#endif
