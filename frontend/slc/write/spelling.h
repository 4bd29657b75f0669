/* Numbers, sizes, strings and lists, as the language spells them. */
#ifndef SLUICE_FRONTEND_SLC_WRITE_SPELLING_H
#define SLUICE_FRONTEND_SLC_WRITE_SPELLING_H

#include "ir/tensor/tensor.h"

/* What no variable may be called: the keywords, and the functions that any written model calls. */
Names reserved_words(Arena *arena);

const char *integer_text(Arena *arena, int64_t integer);
/* Writes a float with the fewest digits that read back as the same f32. */
const char *short_real_text(Arena *arena, float real);
const char *scalar_text(Arena *arena, Element element, Scalar scalar);
const char *size_text(Arena *arena, const Size *size);
const char *string_text(Arena *arena, const char *text);
/* These put commas between the items, and a list has brackets too. */
const char *join_texts(Arena *arena, Names texts);
const char *list_text(Arena *arena, Names items);
/* A variable's declaration, with `as` if the outside knows it by another name. */
const char *named_text(Arena *arena, const char *variable, const char *name);

#endif
