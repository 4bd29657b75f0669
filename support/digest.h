/* A 64-bit FNV-1a hash. Files store it, so unlike a map's hash it is the same on every machine and
 * in every release. It detects accidents, and is no defence against forgery. */
#ifndef SLUICE_SUPPORT_DIGEST_H
#define SLUICE_SUPPORT_DIGEST_H

#include <stddef.h>
#include <stdint.h>

#define EMPTY_DIGEST UINT64_C(0xcbf29ce484222325)

/* Both add one item and a mark of its end, so that "ab", "c" differs from "a", "bc". */
uint64_t digest_bytes(uint64_t digest, const void *bytes, size_t size);
uint64_t digest_string(uint64_t digest, const char *string);

#endif
