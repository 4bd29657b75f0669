/* Finds the zoo's model for a Hugging Face folder. Each model declares the configs that it serves.
 */
#ifndef SLUICE_COMPILER_ZOO_H
#define SLUICE_COMPILER_ZOO_H

#include "runtime/run/request.h"

/* If `path` is a folder, it becomes the first of the weights, and the path of the model that
 * serves its config takes its place. Any other path stays as it is. */
bool choose_model(const char **path, WeightSources *weights, Error *error);

#endif
