/* The list of files that an output was made from, as Make and Ninja read it. */
#ifndef SLUICE_DRIVER_DEPFILE_H
#define SLUICE_DRIVER_DEPFILE_H

#include "driver/product.h"

/* `store` is the one that the product's weights were read into. */
bool stage_depfile(Outputs *outputs, const char *path, const char *target, const Product *product,
                   const TensorStore *store, Error *error);

#endif
