/* Fixing dimensions. The model is elaborated with all of them unknown and the sizes are put in
 * afterwards, so that fixing one never changes what the model means: T = 1 doesn't start to
 * broadcast, and `over T` can't mistake another axis of that length for time. */
#include "frontend/slc/elaborator.h"

typedef struct Specializer {
    Elaborator *e;
    Bindings fixed;
    Value **copies; /* by the original's id */
} Specializer;

static const Size *replace_fixed(const Atom *atom, const void *context) {
    const Specializer *specializer = context;
    for (int i = specializer->fixed.count - 1; i >= 0; i--)
        if (specializer->fixed.items[i].variable == atom->size)
            return constant_size(specializer->e, specializer->fixed.items[i].value);
    return NULL;
}

static const Size *specialize_size(const Specializer *specializer, const Size *size) {
    if (!size) return NULL;
    Elaborator *e = specializer->e;
    size = size_replace_atoms(size, replace_fixed, specializer);
    if (e->module->sizes.overflowed) reject(e, "with these --dim sizes, a size here overflows");
    return size;
}

static Type specialize_type(const Specializer *specializer, Type type) {
    for (int axis = 0; axis < type.shape.rank; axis++)
        type.shape.extents[axis] = specialize_size(specializer, type.shape.extents[axis]);
    check_shape(specializer->e, &type.shape);
    return type;
}

static Values copies_of(const Specializer *specializer, Values values) {
    Values copies = {0};
    EACH (i, values)
        PUSH(specializer->e->arena, copies, specializer->copies[values.items[i]->id]);
    return copies;
}

static Block *specialize_block(Specializer *specializer, const Block *block, bool is_closed);

static void specialize_op(Specializer *specializer, const Op *op) {
    Elaborator *e = specializer->e;
    Op pattern = {op->kind, op->attributes, .operands = copies_of(specializer, op->operands)};
    int region_count = op_info(op->kind)->region_count;
    for (int i = 0; i < region_count; i++)
        pattern.regions[i] = specialize_block(specializer, op->regions[i], !op_is_control(op));
    e->builder.span = op->span;
    pattern.attributes.start = specialize_size(specializer, op->attributes.start);
    pattern.attributes.length = specialize_size(specializer, op->attributes.length);
    pattern.attributes.piece = specialize_size(specializer, op->attributes.piece);
    Type *types = NEW_ARRAY(e->arena, Type, op->results.count);
    EACH (i, op->results)
        types[i] = specialize_type(specializer, op->results.items[i]->type);
    Values copies = region_count
                        ? build_op(&e->builder, &pattern, types, op->results.count)->results
                        : VALUES(build_folded(&e->builder, &pattern, types[0]));
    EACH (i, copies) {
        specializer->copies[op->results.items[i]->id] = copies.items[i];
        if (!copies.items[i]->name) copies.items[i]->name = op->results.items[i]->name;
    }
}

static Block *specialize_block(Specializer *specializer, const Block *block, bool is_closed) {
    Builder *builder = &specializer->e->builder;
    (is_closed ? block_begin_closed : block_begin)(builder);
    EACH (i, block->arguments) {
        const Value *argument = block->arguments.items[i];
        specializer->copies[argument->id] =
            block_argument(builder, specialize_type(specializer, argument->type), argument->name);
    }
    EACH (i, block->ops)
        specialize_op(specializer, block->ops.items[i]);
    return block_end(builder, copies_of(specializer, block->results));
}

static void specialize_requirements(const Specializer *specializer, Function *function) {
    Elaborator *e = specializer->e;
    int kept = 0;
    EACH (i, function->requirements) {
        Requirement requirement = function->requirements.items[i];
        e->builder.span = requirement.span;
        requirement.margin = specialize_size(specializer, requirement.margin);
        if (size_at_most(requirement.margin, constant_size(e, -1)))
            reject(e, "this needs %s, which the --dim sizes rule out", requirement.text);
        if (!size_at_most(constant_size(e, 0), requirement.margin))
            function->requirements.items[kept++] = requirement;
    }
    function->requirements.count = kept;
}

static void drop_fixed(const Specializer *specializer, SizeList *dimensions) {
    int kept = 0;
    EACH (i, *dimensions)
        if (!replace_fixed(size_atom(dimensions->items[i]), specializer))
            dimensions->items[kept++] = dimensions->items[i];
    dimensions->count = kept;
}

void specialize_module(Elaborator *e, Bindings fixed) {
    Module *module = e->module;
    Specializer specializer = {e, fixed, NEW_ARRAY(e->arena, Value *, module->value_count)};
    EACH (i, module->functions) {
        Function *function = module->functions.items[i];
        specialize_requirements(&specializer, function);
        e->builder.span = function->span;
        function->body = specialize_block(&specializer, function->body, false);
        drop_fixed(&specializer, &function->dimensions);
    }
    drop_fixed(&specializer, &module->dimensions);
}
