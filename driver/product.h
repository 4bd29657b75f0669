/* What `emit` and `build` share: the lowered model, and the weights to embed in it. */
#ifndef SLUICE_DRIVER_PRODUCT_H
#define SLUICE_DRIVER_PRODUCT_H

#include "driver/options.h"
#include "ir/interface/interface.h"
#include "runtime/host/train/train.h"

typedef struct Product {
    const Model *model;
    LoopModule *loops;
    const void *weights;      /* packed; NULL unless the options gave weights to embed */
    bool appends_weights;     /* to an executable, instead; the caller packs them */
    Lexicon lexicon;          /* an executable's; zeroed if it has none */
    bool tokenizes;           /* it has one, or may be given one with a prompt */
    Strings defaulted_inputs; /* as in a Request */
    const char *note;         /* for the user, or NULL */
    Trainable trainable;      /* zeroed, unless the options ask for a trainer */
} Product;

typedef enum ProductKind { PRODUCT_LIBRARY, PRODUCT_EXECUTABLE } ProductKind;

/* The weights are left in `store`. */
bool make_product(const Options *options, ProductKind kind, const char *prefix, TensorStore *store,
                  Product *product, Error *error);

bool stage_bytes(Outputs *outputs, const char *path, const void *bytes, size_t size, Error *error);
/* The file of packed weights that a source includes. */
bool stage_weights(Outputs *outputs, const char *path, const Interface *interface,
                   const void *weights, Error *error);
bool stage_header(Outputs *outputs, const char *path, const Product *product, Error *error);

#endif
