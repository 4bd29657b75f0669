/* Wraps each formula of functions.h in an inline function, once for each target and type. */
#include "passes/math/elementary.h"

#include "ir/interface/interface.h"
#include "passes/math/functions.h"

#include <assert.h>

static LoopOp *build_formula(LoopBuilder *builder, ScalarOp op, LoopOp *x, LoopOp *y) {
    switch (op) {
    case SCALAR_EXP: return elementary_exp(builder, x);
    case SCALAR_EXPM1: return elementary_expm1(builder, x);
    case SCALAR_SIGMOID: return elementary_sigmoid(builder, x);
    case SCALAR_TANH: return elementary_tanh(builder, x);
    case SCALAR_ERF: return elementary_erf(builder, x);
    case SCALAR_LOG: return elementary_log(builder, x);
    case SCALAR_LOG1P: return elementary_log1p(builder, x);
    case SCALAR_POWER: return elementary_power(builder, x, y);
    case SCALAR_SIN: return elementary_sin(builder, x);
    case SCALAR_COS: return elementary_cos(builder, x);
    default: assert(op == SCALAR_MODULO); return elementary_modulo(builder, x, y);
    }
}

static const LoopFunction *find_or_define(LoopModule *module, const Target *target, ScalarOp op,
                                          LoopType type) {
    const ScalarInfo *info = scalar_info(op);
    const char *name = string_format(
        module->arena, "%s_%s_%s%s%s", module->interface->prefix, target->name, info->name,
        type.machine == MACHINE_F64 ? "_double" : "", type.is_vector ? "" : "_scalar");
    const LoopFunction *defined = loop_module_find(module, name);
    if (defined) return defined;

    LoopBuilder builder = loop_function_begin(module, target, name, LINKAGE_INLINE, type);
    LoopOp *x = loop_argument(&builder, type, "x");
    LoopOp *y = info->arity == 2 ? loop_argument(&builder, type, "y") : NULL;
    loop_return(&builder, build_formula(&builder, op, x, y));
    return loop_module_add(module, loop_function_end(&builder));
}

LoopOp *call_elementary(LoopBuilder *builder, ScalarOp op, LoopOp *const *operands) {
    int arity = scalar_info(op)->arity;
    LoopOp *arguments[] = {operands[0], operands[arity - 1]};
    bool is_vector = arguments[0]->type.is_vector || arguments[1]->type.is_vector;
    for (int i = 0; is_vector && i < COUNT_OF(arguments); i++)
        arguments[i] = loop_splat(builder, arguments[i]);
    if (builder->inlines_formulas) return build_formula(builder, op, arguments[0], arguments[1]);
    const Target *target = builder->function->target;
    return loop_call(builder, find_or_define(builder->module, target, op, arguments[0]->type),
                     (LoopOps){arguments, arity, 0});
}
