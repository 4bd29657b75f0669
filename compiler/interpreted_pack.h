/* Packs a model's weights with the interpreter, which works for any target. */
#ifndef SLUICE_COMPILER_INTERPRETED_PACK_H
#define SLUICE_COMPILER_INTERPRETED_PACK_H

#include "ir/interface/interface.h"

/* Does what the generated prepare function does. `tensors` goes by the interface's table of
 * parameters, and `packed` has room for its `packed_size` bytes. */
bool pack_with_interpreter(const Interface *interface, const void *const *tensors, void *packed,
                           Error *error);

#endif
