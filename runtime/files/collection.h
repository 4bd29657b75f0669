/* Many tensors that one argument gives, each of which may have its own length:
 *
 *     [FORMAT:]FOLDER[:COLUMN,...]    its files, in the natural order of their names
 *     [FORMAT:]PATTERN[:COLUMN,...]   the files that fit a shell pattern, in the same order
 *     list:FILE[:COLUMN,...]          the files that this one names; .list and .lst need no prefix
 *     lines:FILE                      the bytes of each line */
#ifndef SLUICE_RUNTIME_FILES_COLLECTION_H
#define SLUICE_RUNTIME_FILES_COLLECTION_H

#include "runtime/files/tensor_file.h"

typedef struct Collection {
    /* It has the members' format. If that has names, the tensor `x` of `a.npz` is called `x/a`. */
    TensorFile file;
    Strings names;  /* for each tensor, its file's name without the extension; none for lines */
    bool is_listed; /* the user wrote the order down */
} Collection;

bool is_collection(Arena *arena, const char *argument);
/* A collection has at least one tensor. */
bool collection_read(TensorStore *store, const char *argument, Collection *collection,
                     Error *error);

/* Like strcmp, but runs of digits count by their value, so that `a2` is before `a10`. */
int compare_naturally(const char *left, const char *right);

#endif
