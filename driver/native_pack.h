/* Packs an executable's weights with its own prepare function, which is many times faster than the
 * interpreter. */
#ifndef SLUICE_DRIVER_NATIVE_PACK_H
#define SLUICE_DRIVER_NATIVE_PACK_H

#include "driver/product.h"

/* `object` is the compiled product, and `folder` a private one. Gives the interface's `packed_size`
 * bytes in `store`, or NULL. */
const void *pack_natively(Product *product, const Options *options, const char *object,
                          const char *folder, TensorStore *store, Error *error);

#endif
