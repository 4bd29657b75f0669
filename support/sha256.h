/* SHA-256, as in FIPS 180-4, for where two inputs with one hash would do harm. */
#ifndef SLUICE_SUPPORT_SHA256_H
#define SLUICE_SUPPORT_SHA256_H

#include <stddef.h>

typedef struct Sha256 {
    unsigned char bytes[32];
} Sha256;

Sha256 sha256(const void *data, size_t size);

#endif
