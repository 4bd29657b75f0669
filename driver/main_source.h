/* The C source of a standalone executable's `main`. */
#ifndef SLUICE_DRIVER_MAIN_SOURCE_H
#define SLUICE_DRIVER_MAIN_SOURCE_H

#include "driver/product.h"

/* The source includes the generated header as `header_name`. */
void emit_main(Text *out, const Product *product, const char *header_name, bool uses_mpi);

#endif
