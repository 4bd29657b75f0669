/* Gives each size that the data decides a region, around the work that mentions it.
 *
 *     a = f(x)                         a = f(x)
 *     b = g(arange(n), a)      ->      c = bind n = count, at most `most` { sum(g(arange(n), a)) }
 *     c = sum(b)                       y = h(c)
 *     y = h(c)
 *
 * A size needs a bound from the caller if it has none, or if a result's shape mentions it. The
 * entry then gains a dimension, which is that bound, and a result `count.NAME`. Its results are
 * padded with zeros to the bound. If the count exceeds the bound, the work is skipped, and the
 * caller tries again. */
#include "frontend/slc/elaborator.h"
#include "ir/interface/interface.h"
#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"

typedef struct Closing {
    Elaborator *e;
    Decided size;
    const Block *body;
    const Size *equal; /* what the model requires the size to be, or NULL */
    const Size *bound; /* the caller's, or NULL */
    Map dependent;     /* the operations that mention the size, or follow from one that does */
    Map inside;        /* those of them that go in the region */
    Values leaving;    /* the region's results */
    Rewriter rewriter;
} Closing;

static bool any_shape_mentions(Values values, const Size *variable) {
    EACH (i, values)
        if (shape_mentions(&values.items[i]->type.shape, variable)) return true;
    return false;
}

static bool op_mentions(Arena *arena, Op *op, const Size *variable) {
    SizeList variables = {0};
    collect_block_variables(&(Block){.ops = {&op, 1, 0}}, &variables);
    EACH (i, variables)
        if (variables.items[i] == variable) return true;
    return any_shape_mentions(op_inputs(arena, op), variable);
}

static bool reads_from(Arena *arena, const Op *op, const Map *ops) {
    Values inputs = op_inputs(arena, op);
    EACH (i, inputs)
        if (set_has(ops, inputs.items[i]->op)) return true;
    return false;
}

/* Solves one of the model's equalities for the size, if that gives another that is known before. */
static const Size *find_equal(const Elaborator *e, const Size *variable) {
    EACH (i, e->facts.zeros) {
        const Size *zero = e->facts.zeros.items[i], *slope = size_slope(zero, variable);
        if (slope && (size_is(slope, 1) || size_is(slope, -1)))
            return size_subtract(variable, size_multiply(zero, slope));
    }
    return NULL;
}

/* Work that is skipped must take all that follows from it along, since that might fail a check. */
static void find_region(Closing *closing) {
    Arena *arena = closing->e->arena;
    const Block *body = closing->body;
    Map feeding = {0};
    EACH (i, body->ops) {
        Op *op = body->ops.items[i];
        if (op_mentions(arena, op, closing->size.variable)) set_add(arena, &feeding, op);
        if (set_has(&feeding, op) || reads_from(arena, op, &closing->dependent))
            set_add(arena, &closing->dependent, op);
    }
    bool is_skipped =
        !closing->size.most ||
        (!closing->equal && any_shape_mentions(body->results, closing->size.variable));
    if (is_skipped && closing->dependent.count)
        closing->bound =
            size_variable(&closing->e->module->sizes, size_string(closing->size.variable),
                          (Range){0, DIMENSION_LIMIT});
    for (int i = body->ops.count - 1; i >= 0; i--) {
        const Op *op = body->ops.items[i];
        if (!set_has(&closing->dependent, op) || !(is_skipped || set_has(&feeding, op))) continue;
        set_add(arena, &closing->inside, op);
        Values inputs = op_inputs(arena, op);
        EACH (j, inputs)
            if (inputs.items[j]->op) set_add(arena, &feeding, inputs.items[j]->op);
    }
}

static void add_leaving(Closing *closing, Values read) {
    EACH (i, read)
        if (set_has(&closing->inside, read.items[i]->op) &&
            values_find(closing->leaving, read.items[i]) < 0)
            PUSH(closing->e->arena, closing->leaving, read.items[i]);
}

/* The value's type outside the region. */
static Type outer_type(const Closing *closing, const Value *value) {
    Type type = value->type;
    const Size *outer = closing->equal ? closing->equal : closing->bound;
    for (int axis = 0; outer && axis < type.shape.rank; axis++)
        type.shape.extents[axis] =
            size_substitute(type.shape.extents[axis], closing->size.variable, outer);
    return type;
}

static Value *to_outer_type(Closing *closing, const Value *old, Value *value) {
    Elaborator *e = closing->e;
    Shape shape = outer_type(closing, old).shape;
    if (closing->equal) return build_reshape(&e->builder, value, shape);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (value_extent(value, axis) == shape.extents[axis]) continue;
        if (size_ceiling(value_extent(value, axis)) != size_ceiling(shape.extents[axis]))
            reject(e, "a result's shape must grow with this size, but one is %s",
                   type_text(e, old));
        Type longer = {value->type.element,
                       shape_with(value->type.shape, axis, shape.extents[axis])};
        value =
            build_update(&e->builder, SCALAR_REPLACE, build_splat(&e->builder, longer, (Scalar){0}),
                         value, axis, constant_size(e, 0));
    }
    return value;
}

static Values build_region(Closing *closing, Value *count) {
    Elaborator *e = closing->e;
    const Size *most = closing->bound ? closing->bound : closing->size.most;
    Bind bind = begin_sized(e, make_tensor(e, count), most,
                            string_format(e->arena,
                                          closing->equal ? "a size from the data must be %s"
                                                         : "a size from the data exceeds %s",
                                          size_string(most)));
    closing->rewriter.variable = closing->size.variable;
    closing->rewriter.substitute = bind.size;
    EACH (i, e->facts.requirements)
        e->facts.requirements.items[i].margin = size_substitute(
            e->facts.requirements.items[i].margin, closing->size.variable, bind.size);
    EACH (i, e->facts.zeros)
        e->facts.zeros.items[i] =
            size_substitute(e->facts.zeros.items[i], closing->size.variable, bind.size);
    EACH (i, closing->body->ops)
        if (set_has(&closing->inside, closing->body->ops.items[i]))
            rewrite_op(&closing->rewriter, closing->body->ops.items[i]);
    Values results = rewritten_all(&closing->rewriter, closing->leaving);
    EACH (i, results)
        results.items[i] = to_outer_type(closing, closing->leaving.items[i], results.items[i]);
    return end_sized(e, bind, results);
}

static Values build_region_if_it_fits(Closing *closing, Value *count) {
    Builder *builder = &closing->e->builder;
    Values zeros = {0};
    Value *overflows =
        build_binary(builder, SCALAR_LESS, build_size(builder, closing->bound), count);
    block_begin(builder);
    EACH (i, closing->leaving)
        PUSH(closing->e->arena, zeros,
             build_splat(builder, outer_type(closing, closing->leaving.items[i]), (Scalar){0}));
    Block *skipped = block_end(builder, zeros);
    block_begin(builder);
    return build_if(builder, overflows, skipped, block_end(builder, build_region(closing, count)));
}

/* What was required of a size that nothing uses needn't hold. */
static void forget_facts(Elaborator *e, const Size *variable) {
    Facts kept = {0};
    EACH (i, e->facts.requirements)
        if (!size_mentions(e->facts.requirements.items[i].margin, variable))
            PUSH(e->arena, kept.requirements, e->facts.requirements.items[i]);
    EACH (i, e->facts.zeros)
        if (!size_mentions(e->facts.zeros.items[i], variable))
            PUSH(e->arena, kept.zeros, e->facts.zeros.items[i]);
    e->facts = kept;
}

/* Returns the body with the region in it. `count` is the position of the size's count among the
 * results, which loses it unless the caller is to have it. */
static Block *rebuild(Closing *closing, int count) {
    Elaborator *e = closing->e;
    const Block *body = closing->body;
    Rewriter *rewriter = &closing->rewriter;
    block_begin(&e->builder);
    rewrite_set_all(rewriter, body->arguments, block_arguments_like(&e->builder, body->arguments));
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        if (!set_has(&closing->dependent, op)) rewrite_op(rewriter, op);
        if (!set_has(&closing->inside, op)) add_leaving(closing, op_inputs(e->arena, op));
    }
    add_leaving(closing, body->results);
    point_at(e, closing->size.span);
    if (closing->leaving.count)
        rewrite_set_all(rewriter, closing->leaving,
                        (closing->bound ? build_region_if_it_fits : build_region)(
                            closing, rewritten(rewriter, body->results.items[count])));
    EACH (i, body->ops)
        if (set_has(&closing->dependent, body->ops.items[i]) &&
            !set_has(&closing->inside, body->ops.items[i]))
            rewrite_op(rewriter, body->ops.items[i]);
    forget_facts(e, closing->size.variable);
    Values results = {0};
    EACH (i, body->results)
        if (i != count || closing->bound)
            PUSH(e->arena, results, rewritten(rewriter, body->results.items[i]));
    return block_end(&e->builder, results);
}

/* The last size goes first, since its count may mention the earlier ones. */
void end_entry(Elaborator *e, Function *function, Values results) {
    int first_count = results.count;
    SizeList bounds = {0};
    EACH (i, e->decided)
        PUSH(e->arena, results, e->decided.items[i].count);
    function->body = block_end(&e->builder, results);
    while (e->decided.count) {
        Closing closing = {e, LAST(e->decided), function->body, .rewriter.builder = &e->builder};
        closing.equal = find_equal(e, closing.size.variable);
        if (closing.equal) closing.size.most = closing.equal;
        find_region(&closing);
        function->body = rebuild(&closing, first_count + --e->decided.count);
        if (closing.bound) PUSH(e->arena, bounds, closing.bound);
    }
    for (int i = bounds.count - 1; i >= 0; i--) {
        PUSH(e->arena, e->module->dimensions, bounds.items[i]);
        PUSH(e->arena, function->result_names,
             string_format(e->arena, COUNT_PREFIX "%s", size_string(bounds.items[i])));
    }
}
