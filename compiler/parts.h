/* The parts of an emitted source. A portable one has a part for each kind of processor and
 * compiler, among which the preprocessor chooses; any other has one. */
#ifndef SLUICE_COMPILER_PARTS_H
#define SLUICE_COMPILER_PARTS_H

#include "codegen/c.h"
#include "compiler/artifact.h"

typedef struct Parts {
    int count;
    SourcePart items[MOST_SOURCE_PARTS];
    /* By part. Each holds its part's weights, unless an earlier part has the same. */
    TensorStore stores[MOST_SOURCE_PARTS];
    Artifact first;
} Parts;

/* Compiles the model once for each part. Release the parts even if this fails. */
bool make_parts(const CompileOptions *options, bool is_c, Parts *parts, Error *error);
void parts_release(Parts *parts);

#endif
