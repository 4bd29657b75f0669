/* The project's parsers, each as a function of any bytes. */
#ifndef SLUICE_TESTS_FUZZ_TARGETS_H
#define SLUICE_TESTS_FUZZ_TARGETS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct FuzzTarget FuzzTarget;

/* By the name of its folder in seeds/. Exits if there is none. */
const FuzzTarget *fuzz_target(const char *name);
/* Whether the parser accepts the bytes. Aborts if it gives a result that isn't valid, or refuses
 * them without blaming the input. Run it in the project's folder, which has models/. */
bool fuzz_parse(const FuzzTarget *target, const unsigned char *bytes, size_t size);

#endif
