/* Calls of C functions, as tensor IR. A function with a body is run on whole tensors at once:
 *
 *     float leaky(float x) {                  %0 = less %x, 0
 *         if (x < 0) return x / 8;            %1 = divide %x, 8
 *         return x;                           %2 = select %0, %1, %x
 *     }
 *
 * Calls are inlined and loops unrolled, so that only elementwise operations are left. */
#ifndef SLUICE_FRONTEND_C_IMPORT_H
#define SLUICE_FRONTEND_C_IMPORT_H

#include "frontend/bailout.h"
#include "frontend/c/syntax.h"
#include "ir/tensor/build.h"

typedef struct CImports {
    Builder *builder; /* its span is the call's */
    Bailout *bailout;
    Map externals; /* by symbol, over all the files */
} CImports;

/* Fails, pointing at the declaration, unless the function takes and returns numbers. */
void c_check_signature(CImports *imports, const CFunction *function);
/* The element type that a model sees for a C type: the narrowest that suits its values. */
Element c_type_element(CType type);
/* Translates a call. The arguments must have this shape, and the parameters' element types,
 * widened. */
Value *c_call(CImports *imports, const CFunction *function, Shape shape, Values arguments);

#endif
