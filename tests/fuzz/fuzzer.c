/* What libFuzzer calls. $SLUICE_FUZZ_TARGET chooses the parser. */
#include "tests/fuzz/targets.h"

#include <stdlib.h>

/* NOLINTBEGIN(readability-identifier-naming) */
int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t size);

int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t size) {
    fuzz_parse(fuzz_target(getenv("SLUICE_FUZZ_TARGET")), bytes, size);
    return 0;
}
/* NOLINTEND(readability-identifier-naming) */
