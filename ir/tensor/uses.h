/* Finds the users of each value, and the values that are live. */
#ifndef SLUICE_IR_TENSOR_USES_H
#define SLUICE_IR_TENSOR_USES_H

#include "ir/tensor/tensor.h"

/* An item for each time a value is an operand, and NULL for each time it is a block's result. */
typedef VECTOR(const Op *) Users;

typedef struct Uses {
    Map users;
} Uses;

/* Finds the uses in a block and its regions. */
Uses uses_find(Arena *arena, const Block *block);
Users users_of(const Uses *uses, const Value *value);

/* The values that the block's results depend on, as a set. It sees through regions: a carry that
 * only feeds itself is not in it. A scan's operator is associative only as a whole, and
 * `whole_scans` counts all its parts as needed. */
Map live_values(Arena *arena, const Block *block, bool whole_scans);

static inline bool set_has(const Map *set, const void *item) {
    return map_get_pointer(set, item) != NULL;
}

static inline void set_add(Arena *arena, Map *set, const void *item) {
    map_set_pointer(arena, set, item, item);
}

bool set_has_any(const Map *set, Values values);
void set_add_all(Arena *arena, Map *set, Values values);

#endif
