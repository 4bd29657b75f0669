/* Refuses what a GPU can't run. What depends on the weights alone is exempt, since the host
 * computes that once, when it packs them. */
#include "passes/passes.h"

static bool check_block(const Block *block, Error *error) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (op->kind == OP_EXTERNAL)
            return fail(error, span_in_user_code(op->span), "a GPU can't call the C function `%s`",
                        op->attributes.external->symbol);
        if (op->kind == OP_FOURIER)
            return fail(error, span_in_user_code(op->span),
                        "this Fourier transform can't run on a GPU");
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            if (!check_block(op->regions[region], error)) return false;
    }
    return true;
}

bool check_runs_on_device(const Module *module, Error *error) {
    EACH (i, module->functions) {
        const Function *function = module->functions.items[i];
        if (function->role != ROLE_PREPARE && !check_block(function->body, error)) return false;
    }
    return true;
}
