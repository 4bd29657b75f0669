/* The interpreter's tensors: dense, row-major, and on the heap, since the user decides their size.
 */
#ifndef SLUICE_IR_INTERPRET_ARRAY_H
#define SLUICE_IR_INTERPRET_ARRAY_H

#include "ir/tensor/tensor.h"

/* A zeroed array holds nothing, which is not the same as having no elements. */
typedef struct Array {
    Element element;
    int rank;
    int64_t shape[MAX_RANK];
    Scalar *data;
} Array;

/* Sets the element type and the shape, and leaves `data` NULL. */
Array array_of_type(const Type *type, const Bindings *bindings);
/* Gives `array` zeroed data for its shape; fails if that is negative or too large for memory. */
bool array_allocate(Array *array, Error *error);
bool array_copy(Array *copy, const Array *array, Error *error);
void array_free(Array *array);
void arrays_free(Array *arrays, int count);

/* Returns the number of elements. The array must have data. */
int64_t array_count(const Array *array);
/* Formats the array's type, as in `f32[2, 64]`. */
const char *array_type_string(Arena *arena, const Array *array);

/* Native memory is dense, and of any alignment. Both take an array that has data. */
void array_read_native(Array *array, const void *memory);
void array_write_native(const Array *array, void *memory);

#endif
