#include "passes/analysis/work.h"

bool is_library_product(const Op *op) {
    if (op->kind != OP_CONTRACT || op_result(op)->type.element != ELEMENT_F32) return false;
    const Attributes *labels = &op->attributes;
    const Value *right = op_operand(op, 1);
    return axes_equal(&labels->left, &(Axes){2, {0, 1}}) &&
           axes_equal(&labels->right, &(Axes){2, {1, 2}}) &&
           axes_equal(&labels->axes, &(Axes){2, {0, 2}}) &&
           value_defined_by(op_operand(op, 0), OP_STORE) &&
           (value_defined_by(right, OP_STORE) || value_defined_by(right, OP_PARAMETER)) &&
           shape_is_static(&right->type.shape) && size_value(value_extent(right, 0)) > 1 &&
           size_value(value_extent(right, 1)) > 1;
}

bool is_device_product(const Op *op) {
    const Axes *result = &op->attributes.axes;
    if (op->kind != OP_CONTRACT || op_result(op)->type.element != ELEMENT_F32 ||
        op->attributes.skips_zeros || result->count < 2 || result->count > 3 ||
        summed_shape(op).rank != 1)
        return false;
    EACH (side, op->operands) {
        const Axes *own = operand_labels(op, side);
        const Value *operand = op_operand(op, side);
        if ((!value_defined_by(operand, OP_STORE) && !value_defined_by(operand, OP_PARAMETER)) ||
            own->count != result->count ||
            axes_find(own, result->items[result->count - 2 + side]) < 0 ||
            (own->count == 3 && own->items[0] != result->items[0]))
            return false;
    }
    return true;
}

typedef struct Piece {
    const Size *start, *length;
} Piece;

static const Size *replace_piece(const Atom *atom, const void *context) {
    const Piece *piece = context;
    return atom->kind == ATOM_BOUNDED && size_mentions(atom->left, piece->start) ? piece->length
                                                                                 : NULL;
}

typedef struct Count {
    const Size *variable, *value;
} Count;

static const Size *replace_count(const Atom *atom, const void *context) {
    const Count *count = context;
    return atom->kind == ATOM_BOUNDED && atom->left == count->variable ? count->value : NULL;
}

static const Size *divide(const Size *dividend, const Size *divisor) {
    const Size *exact = divisor->count == 1 ? size_divide_exactly(dividend, divisor) : NULL;
    return exact ? exact : size_floordiv(dividend, divisor);
}

static const Size *repeated_flops(Module *module, const Block *block, const Size *repeats);

/* Work that is linear in the number of open rows is averaged, which keeps its sum over a loop's
 * steps exact. */
static const Size *bind_flops(Module *module, const Op *op, const Size *repeats) {
    const Attributes *bind = &op->attributes;
    const Size *flops = repeated_flops(module, op->regions[0], repeats);
    if (!bind->share.open) return size_substitute(flops, bind->start, bind->length);
    const Size *open = size_multiply(bind->length, bind->share.open);
    const Size *none = size_substitute(flops, bind->start, size_constant(&module->sizes, 0)),
               *one = size_replace_atoms(flops, replace_count,
                                         &(Count){bind->start, size_constant(&module->sizes, 1)}),
               *all = size_substitute(flops, bind->start, bind->length);
    const Size *each = size_subtract(one, none);
    if (size_subtract(all, none) == size_multiply(each, bind->length))
        return size_add(none, divide(size_multiply(each, open), bind->share.all));
    return size_replace_atoms(flops, replace_count,
                              &(Count){bind->start, divide(open, bind->share.all)});
}

static const Size *if_flops(Module *module, const Op *op, const Size *repeats) {
    Share share = op->attributes.share;
    const Size *otherwise = repeated_flops(module, op->regions[1], repeats);
    if (!share.open) return otherwise;
    const Size *open = repeated_flops(module, op->regions[0], size_multiply(repeats, share.open));
    return size_add(otherwise, divide(open, share.all));
}

static const Size *flops_in_piece(const Size *flops, const Attributes *tile, const Size *length) {
    return size_replace_atoms(flops, replace_piece, &(Piece){tile->start, length});
}

/* Each coefficient is rounded down, which keeps a count easy to read. */
static const Size *divide_roughly(const Size *size, int64_t divisor) {
    const Size *quotient = size_constant(size->owner, 0);
    EACH (i, *size) {
        Term term = size->terms[i];
        term.coefficient /= divisor;
        if (term.coefficient) quotient = size_add(quotient, size_of_term(size->owner, term));
    }
    return quotient;
}

/* Work that is superlinear in a piece's length, or is mostly done on padded pieces, is counted
 * piece by piece. */
static const Size *tile_flops(Module *module, const Op *op, const Size *repeats) {
    const Attributes *tile = &op->attributes;
    const Size *flops = repeated_flops(module, op->regions[0], repeats), *few[3];
    for (int length = 0; length < COUNT_OF(few); length++)
        few[length] = flops_in_piece(flops, tile, size_constant(&module->sizes, length));
    const Size *each = size_subtract(few[1], few[0]);
    bool is_padded = size_typical(few[0]) > size_typical(size_multiply(each, tile->piece));
    if (size_subtract(few[2], few[1]) == each && !is_padded)
        return flops_in_piece(flops, tile, tile->length);
    const Size *full = flops_in_piece(flops, tile, tile->piece);
    if (!size_is_constant(tile->piece))
        return divide(size_multiply(full, tile->length), tile->piece);
    return size_multiply(divide_roughly(full, size_value(tile->piece)), tile->length);
}

static const Size *control_flops(Module *module, const Op *op, const Size *repeats) {
    const Block *region = op->regions[0];
    switch (op->kind) {
    case OP_RECUR:
    case OP_WHILE:
    case OP_SCAN:
        return repeated_flops(module, region, size_multiply(repeats, op->attributes.length));
    case OP_TILE: return tile_flops(module, op, repeats);
    case OP_BIND: return bind_flops(module, op, repeats);
    case OP_IF: return if_flops(module, op, repeats);
    default: return repeated_flops(module, region, repeats);
    }
}

static const Size *op_flops(Module *module, const Op *op) {
    const Type *type = &op_result(op)->type;
    bool computes = op->kind == OP_CONTRACT || op->kind == OP_REDUCE || op->kind == OP_SCATTER ||
                    op->kind == OP_ELEMENTWISE || op->kind == OP_THRESHOLD;
    if (!computes || !(element_is_float(type->element) || op->kind == OP_CONTRACT))
        return size_constant(&module->sizes, 0);
    if (op->kind == OP_SCATTER) return shape_count(&module->sizes, &op_operand(op, 2)->type.shape);
    Shape summed = summed_shape(op);
    const Size *steps = size_multiply(shape_count(&module->sizes, &type->shape),
                                      shape_count(&module->sizes, &summed));
    return size_scale(
        steps, op->kind == OP_CONTRACT ? 2 * packing_info(op->attributes.packing)->per_word : 1);
}

static const Size *repeated_flops(Module *module, const Block *block, const Size *repeats) {
    const Size *total = size_constant(&module->sizes, 0);
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        total = size_add(total, op_is_control(op) ? control_flops(module, op, repeats)
                                                  : size_multiply(repeats, op_flops(module, op)));
    }
    return total;
}

const Size *block_flops(Module *module, const Block *block) {
    return repeated_flops(module, block, size_constant(&module->sizes, 1));
}
