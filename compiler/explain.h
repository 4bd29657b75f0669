/* What the compiler did to each line of a model, and what the result costs. */
#ifndef SLUICE_COMPILER_EXPLAIN_H
#define SLUICE_COMPILER_EXPLAIN_H

#include "compiler/options.h"

/* Appends the report to `out`. The options' dimensions are sizes to evaluate its formulas at. */
bool explain(Text *out, const CompileOptions *options, Error *error);

#endif
