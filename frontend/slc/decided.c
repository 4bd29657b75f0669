/* Sizes that the data decides. While an entry runs, each is a variable like any other, which the
 * statements after it may use freely. sized_regions.c then gives it a region.
 *
 *     n = size_from(sum(durations))
 *     y = f(arange(n))
 *
 * This file also remembers which tensors a mask selected, so that putting them back through the
 * same mask needs no size at all. */
#include "frontend/slc/builtin.h"
#include "ir/interface/interface.h"
#include "ir/tensor/rewrite.h"
#include "support/integer.h"

static const Size *decided_for_atom(const Atom *atom, const void *context) {
    const Elaborator *e = context;
    EACH (i, e->decided)
        if (e->decided.items[i].unknown == atom->size) return e->decided.items[i].variable;
    return NULL;
}

/* Only the variables that stand for unknown integers may be negative. */
static bool has_unknowns(const Size *size) {
    SizeList variables = {0};
    size_collect_variables(size, &variables);
    EACH (i, variables)
        if (variables.items[i]->range.least < 0) return true;
    return false;
}

const Size *decided_size_of(const Elaborator *e, Number number) {
    if (!number.size || number.denominator != 1 || !e->decided.count) return NULL;
    EACH (i, e->decided)
        if (e->decided.items[i].unknown == number.size) return e->decided.items[i].variable;
    const Size *size = size_replace_atoms(number.size, decided_for_atom, e);
    return has_unknowns(size) ? NULL : size;
}

bool mentions_decided(const Elaborator *e, const Size *size) {
    EACH (i, e->decided)
        if (size_mentions(size, e->decided.items[i].variable)) return true;
    return false;
}

static const char *new_size_name(Elaborator *e) {
    Map taken = {0};
    EACH (i, e->module->dimensions)
        map_set_string(e->arena, &taken, size_string(e->module->dimensions.items[i]), e);
    EACH (i, e->decided)
        map_set_string(e->arena, &taken, size_string(e->decided.items[i].variable), e);
    return unique_identifier(e->arena, &taken, "length");
}

static const Object *builtin_size_from(Elaborator *e, const Builtin *builtin,
                                       const Object *const *arguments) {
    (void)builtin;
    Builder *builder = &e->builder;
    if (arguments[0]->kind == OBJECT_INTEGER) return arguments[0];
    Value *count = expect_tensor(e, arguments[0], "`count`");
    if (value_rank(count) || value_is_float(count))
        reject_kind(e, "`count`", "an integer scalar", arguments[0]);
    count = build_convert(builder, count, ELEMENT_I64);
    const Contents *contents = contents_of(&e->inspector, count);
    Number number = contents->items[0];
    if (!number.obstacle)
        return number.size ? make_size(e, number.size)
                           : make_integer(e, larger(number.scalar.integer, 0));
    const Size *known = decided_size_of(e, number);
    if (known) return make_size(e, known);
    if (builder->scope != e->entry_scope)
        reject_unknown(e,
                       arguments[2] ? expect_string(e, arguments[2], "`needed_as`")
                                    : "in a loop, a branch or a gradient, a size",
                       contents);
    const Size *most = arguments[1] && arguments[1]->kind != OBJECT_NONE
                           ? expect_extent(e, arguments[1], "`most`")
                           : NULL;
    Range range = {0, most ? smaller(most->range.most, DIMENSION_LIMIT) : DIMENSION_LIMIT};
    Decided decided = {size_variable(&e->module->sizes, new_size_name(e), range), most, number.size,
                       build_with_number(builder, SCALAR_MAX, count, 0), builder->span};
    PUSH(e->arena, e->decided, decided);
    return make_size(e, decided.variable);
}

/* A tensor whose rows are those of `source` where `mask` holds. Without a source, it stands for
 * their positions. */
typedef struct Selection {
    Value *mask, *source;
} Selection;

static const Object *builtin_note_selection(Elaborator *e, const Builtin *builtin,
                                            const Object *const *arguments) {
    (void)builtin;
    if (arguments[0]->kind != OBJECT_TENSOR) return arguments[0];
    Selection selection = {expect_tensor(e, arguments[1], "`mask`"),
                           arguments[2] ? expect_tensor(e, arguments[2], "`source`") : NULL};
    map_set_pointer(e->arena, &e->selections, arguments[0]->value,
                    arena_copy(e->arena, &selection, sizeof selection));
    return arguments[0];
}

static const Object *builtin_mask_behind(Elaborator *e, const Builtin *builtin,
                                         const Object *const *arguments) {
    (void)builtin;
    const Selection *selection =
        map_get_pointer(&e->selections, expect_tensor(e, arguments[0], "`positions`"));
    return selection && !selection->source ? make_tensor(e, selection->mask) : make_none();
}

/* Does for every row the elementwise work that gave these selected rows. Returns NULL if other work
 * took part. */
static Value *for_every_row(Elaborator *e, Value *rows, Value *mask, Map *done) {
    const Selection *selection = map_get_pointer(&e->selections, rows);
    if (selection) return selection->mask == mask ? selection->source : NULL;
    const Op *op = rows->op;
    bool repeats = value_defined_by(rows, OP_BROADCAST) && axes_find(&op->attributes.axes, 0) < 0;
    if (!repeats && !value_defined_by(rows, OP_ELEMENTWISE)) return NULL;
    Value *whole = map_get_pointer(done, rows);
    if (whole) return whole;
    Values operands = {0};
    descend(e);
    for (int i = 0; i < op->operands.count && (!i || LAST(operands)); i++)
        PUSH(e->arena, operands,
             repeats ? op_operand(op, i) : for_every_row(e, op_operand(op, i), mask, done));
    ascend(e);
    if (!LAST(operands)) return NULL;
    whole = build_like(&e->builder, op, operands,
                       shape_with(rows->type.shape, 0, value_extent(mask, 0)));
    map_set_pointer(e->arena, done, rows, whole);
    return whole;
}

static const Object *builtin_unselected(Elaborator *e, const Builtin *builtin,
                                        const Object *const *arguments) {
    (void)builtin;
    if (arguments[0]->kind != OBJECT_TENSOR || !value_rank(arguments[0]->value)) return make_none();
    Value *whole =
        for_every_row(e, arguments[0]->value, expect_tensor(e, arguments[1], "`mask`"), &(Map){0});
    return whole ? make_tensor(e, whole) : make_none();
}

const Builtin decided_builtins[] = {
    {"size_from", "count most? needed_as?", builtin_size_from, 0},
    {"_note_selection", "rows mask source?", builtin_note_selection, 0},
    {"_mask_behind", "positions", builtin_mask_behind, 0},
    {"_unselected", "rows mask", builtin_unselected, 0},
    {0},
};
