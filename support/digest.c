#include "support/digest.h"

#include <string.h>

#define FNV_PRIME UINT64_C(0x100000001b3)

uint64_t digest_bytes(uint64_t digest, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        digest = (digest ^ ((const unsigned char *)bytes)[i]) * FNV_PRIME;
    return digest * FNV_PRIME;
}

uint64_t digest_string(uint64_t digest, const char *string) {
    return digest_bytes(digest, string, strlen(string));
}
