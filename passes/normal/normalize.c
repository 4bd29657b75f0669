/* normalize: gives the spellings of one computation one form, which the other passes then read.
 *
 *     (q[..., none, :] @ S)[..., 0, :]
 *     sum(q[..., none] * S, -2)             ->      contract q, S
 *     einsum("bhk,bhkv->bhv", q, S)
 *
 * unit_axes.c drops the axes of extent one, views.c gives a chain of views one spelling, and
 * products.c does that for products. */
#include "passes/normal/normal.h"
#include "passes/passes.h"

void normalize(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    drop_unit_axes(module, function);
    normalize_products(module, function);
}
