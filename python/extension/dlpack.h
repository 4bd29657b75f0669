/* The parts of DLPack's binary interface, version 1, that a reader of tensors needs. */
#ifndef SLUICE_PYTHON_EXTENSION_DLPACK_H
#define SLUICE_PYTHON_EXTENSION_DLPACK_H

#include <stdint.h>

enum { DLPACK_MAJOR_VERSION = 1, DLPACK_CPU = 1 };
enum {
    DLPACK_INT = 0,
    DLPACK_UINT = 1,
    DLPACK_FLOAT = 2,
    DLPACK_BFLOAT = 4,
    DLPACK_COMPLEX = 5,
    DLPACK_BOOL = 6
};

/* A capsule named "dltensor" points to a structure that starts with this. */
typedef struct DlpackTensor {
    void *data;
    int32_t device_type, device_index;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape;
    const int64_t *strides; /* in elements; NULL if the tensor is dense and row-major */
    uint64_t byte_offset;
} DlpackTensor;

typedef struct DlpackLoan {
    uint32_t major_version, minor_version;
    void *context;
    void (*give_back)(struct DlpackLoan *loan); /* may be NULL */
    uint64_t flags;
    DlpackTensor tensor;
} DlpackLoan;

/* A class's `__dlpack_c_exchange_api__` points to a table that starts like this. It lends a tensor
 * without running any Python code. */
typedef struct DlpackExchange {
    uint32_t major_version, minor_version;
    const struct DlpackExchange *older;
    void (*allocate)(void);
    int (*lend)(void *object, DlpackLoan **loan);
} DlpackExchange;

#endif
