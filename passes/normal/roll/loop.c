/* Puts a loop in the place of the steps that were traced. A stack of the steps' values becomes the
 * loop's output, and any other reader of a step's value takes a row of one. */
#include "passes/normal/roll/roll.h"

#include <stdlib.h>

/* One result of one step, counted from the first. */
typedef struct Instance {
    int result, step;
} Instance;

/* Neighbouring pieces of a stack. If there are several, they are one result of `count` steps. */
typedef struct Part {
    Value *piece;
    Instance first;
    int count, direction;
} Part;
typedef VECTOR(Part) Parts;

typedef struct Rolling {
    const Search *search;
    const Trace *trace;
    Builder *builder;
    Arena *arena;
    Map needed;      /* the values that the loop's inputs depend on, which it can't replace */
    Map instances;   /* by each value that the loop computes */
    Map stacks;      /* the parts of each concatenation that takes several steps */
    Map live;        /* the values that are still read */
    bool *is_wanted; /* by result */
    Value **outputs; /* likewise, in the order of the steps */
    bool reverse;
} Rolling;

static const Size *constant(const Rolling *rolling, int64_t value) {
    return size_constant(&rolling->builder->module->sizes, value);
}

/* What to replace */

static void add_inputs_of(const Rolling *rolling, Values *pending, const Value *value) {
    if (value->op) values_append(rolling->arena, pending, op_inputs(rolling->arena, value->op));
}

/* The values, and all the results of every operation that they depend on. */
static Map with_sources(const Rolling *rolling, Values values) {
    Map found = {0};
    Values pending = {0};
    values_append(rolling->arena, &pending, values);
    while (pending.count) {
        Value *value = pending.items[--pending.count];
        if (set_has(&found, value)) continue;
        set_add_all(rolling->arena, &found, value->op ? value->op->results : VALUES(value));
        add_inputs_of(rolling, &pending, value);
    }
    return found;
}

static void find_needed(Rolling *rolling) {
    const Template *step = &rolling->trace->step;
    Values inputs = block_captures(rolling->arena, step->body);
    EACH (i, step->inputs) {
        const TemplateInput *input = &step->inputs.items[i];
        if (input->kind == INPUT_CARRY)
            PUSH(rolling->arena, inputs, rolling->trace->starts.items[i]);
        if (input->kind == INPUT_SLICE) add_inputs_of(rolling, &inputs, input->model);
    }
    rolling->needed = with_sources(rolling, inputs);
}

/* Where the builder has folded a step, one value is several results. The last work counts. */
static int find_instances(Rolling *rolling) {
    const Trace *trace = rolling->trace;
    int work = 0;
    EACH (step, trace->results)
        EACH (result, trace->results.items[step]) {
            const Value *value = trace->results.items[step].items[result];
            bool is_known =
                result >= trace->step.work_results && set_has(&rolling->instances, value);
            if (is_known || set_has(&rolling->needed, value)) continue;
            work += place_of(rolling->search, value) >= 0 && !set_has(&rolling->instances, value);
            map_set_pointer(
                rolling->arena, &rolling->instances, value,
                arena_copy(rolling->arena, &(Instance){result, step}, sizeof(Instance)));
        }
    return work;
}

static int count_steps(const Trace *trace, Values pieces, Instance first, int direction) {
    int count = 0;
    for (int step = first.step;
         count < pieces.count && step >= 0 && step < trace->results.count &&
         trace->results.items[step].items[first.result] == pieces.items[count];
         step += direction)
        count++;
    return count;
}

/* The second piece says which result it is, since a first step's may be several. */
static Part find_part(const Rolling *rolling, Values pieces) {
    Part part = {pieces.items[0], .count = 1};
    const Instance *second =
        pieces.count > 1 ? map_get_pointer(&rolling->instances, pieces.items[1]) : NULL;
    for (int direction = -1; second && direction <= 1; direction += 2) {
        Instance first = {second->result, second->step - direction};
        int count = count_steps(rolling->trace, pieces, first, direction);
        if (count > part.count) part = (Part){pieces.items[0], first, count, direction};
    }
    return part;
}

static void find_parts(Rolling *rolling, const Stack *stack) {
    Parts *parts = NEW(rolling->arena, Parts);
    for (int i = 0; i < stack->pieces.count; i += LAST(*parts).count)
        PUSH(rolling->arena, *parts,
             find_part(rolling, values_part(stack->pieces, i, stack->pieces.count)));
    if (parts->count < stack->pieces.count && !set_has(&rolling->needed, op_result(stack->concat)))
        map_set_pointer(rolling->arena, &rolling->stacks, stack->concat, parts);
}

static const Instance *replaced_by(const Rolling *rolling, const Value *value) {
    return place_of(rolling->search, value) >= 0 ? map_get_pointer(&rolling->instances, value)
                                                 : NULL;
}

static void find_wanted(Rolling *rolling) {
    Values pending = {0};
    values_append(rolling->arena, &pending, rolling->search->results);
    while (pending.count) {
        const Value *value = pending.items[--pending.count];
        if (set_has(&rolling->live, value)) continue;
        set_add(rolling->arena, &rolling->live, value);
        const Instance *instance = replaced_by(rolling, value);
        const Parts *parts = value->op ? map_get_pointer(&rolling->stacks, value->op) : NULL;
        if (instance) rolling->is_wanted[instance->result] = true;
        if (!instance && !parts) add_inputs_of(rolling, &pending, value);
        for (int i = 0; parts && i < parts->count; i++) {
            if (parts->items[i].count > 1)
                rolling->is_wanted[parts->items[i].first.result] = true;
            else
                PUSH(rolling->arena, pending, parts->items[i].piece);
        }
    }
}

/* The loop */

/* These three give an input's values at all the steps, in their order. */
static Value *build_slices(const Rolling *rolling, const TemplateInput *input) {
    Builder *builder = rolling->builder;
    const Op *model = input->model->op;
    int axis = model->attributes.axis, steps = rolling->trace->results.count;
    int64_t width = size_value(value_extent(input->model, axis)), stride = llabs(input->stride);
    int lowest = rolling->trace->first + (input->stride < 0 ? steps - 1 : 0);
    Value *slices = build_slice(builder, op_operand(model, 0), axis,
                                size_offset(model->attributes.start, lowest * input->stride),
                                constant(rolling, width > 1 ? (steps - 1) * stride + width : steps),
                                width > 1 ? 1 : stride);
    if (width > 1)
        slices = build_window(builder, slices, axis, constant(rolling, steps), width, stride, 1);
    slices = build_move_axis(builder, slices, axis, 0);
    return input->stride < 0 ? build_reverse(builder, slices, 0) : slices;
}

static Value *build_counts(const Rolling *rolling, const TemplateInput *input) {
    Builder *builder = rolling->builder;
    Value *steps =
        build_iota(builder, constant(rolling, 0), constant(rolling, rolling->trace->results.count));
    if (input->kind == INPUT_IS_FIRST) {
        steps = build_with_number(builder, SCALAR_EQUAL, steps, 0);
        steps->name = "is_first";
        return steps;
    }
    Element element = input->model->type.element;
    double stride = (double)input->stride,
           first = scalar_to_double(element, *input->model->op->attributes.data) +
                   rolling->trace->first * stride;
    steps = build_with_number(builder, SCALAR_MULTIPLY, steps, stride);
    return build_convert(builder, build_with_number(builder, SCALAR_ADD, steps, first), element);
}

static Value *in_loop_order(const Rolling *rolling, Value *sequence) {
    return rolling->reverse ? build_reverse(rolling->builder, sequence, 0) : sequence;
}

/* Lists the carries' inputs, and then the others. */
static Values list_operands(const Rolling *rolling, int *order, int *carries) {
    const Template *step = &rolling->trace->step;
    Values operands = {0};
    for (InputKind kind = INPUT_CARRY; kind <= INPUT_IS_FIRST; kind++) {
        EACH (i, step->inputs) {
            const TemplateInput *input = &step->inputs.items[i];
            if (input->kind != kind) continue;
            order[operands.count] = i;
            Value *operand = kind == INPUT_CARRY ? rolling->trace->starts.items[i] : NULL;
            if (!operand)
                operand = in_loop_order(
                    rolling, (kind == INPUT_SLICE ? build_slices : build_counts)(rolling, input));
            PUSH(rolling->arena, operands, operand);
        }
        if (kind == INPUT_CARRY) *carries = operands.count;
    }
    return operands;
}

static const Op *build_recur(Rolling *rolling) {
    Builder *builder = rolling->builder;
    const Template *step = &rolling->trace->step;
    int *order = NEW_ARRAY(rolling->arena, int, step->inputs.count + 1);
    Attributes loop = {.length = constant(rolling, rolling->trace->results.count),
                       .reverse = rolling->reverse};
    Values operands = list_operands(rolling, order, &loop.count), yields = {0};
    Values arguments = {NEW_ARRAY(rolling->arena, Value *, operands.count + 1), operands.count, 0};
    block_begin_closed(builder);
    EACH (i, operands) {
        const Value *general = step->body->arguments.items[order[i]];
        arguments.items[order[i]] = block_argument(builder, general->type, general->name);
    }
    Values results = rewrite_inline(&(Rewriter){.builder = builder}, step->body, arguments);
    for (int i = 0; i < loop.count; i++)
        PUSH(rolling->arena, yields, results.items[step->inputs.items[order[i]].next]);
    EACH (i, results)
        if (rolling->is_wanted[i]) PUSH(rolling->arena, yields, results.items[i]);
    builder->span = step->span;
    Values outputs = build_loop(builder, OP_RECUR, loop, operands, block_end(builder, yields));
    for (int i = 0, next = loop.count; i < results.count; i++)
        if (rolling->is_wanted[i])
            rolling->outputs[i] = in_loop_order(rolling, outputs.items[next++]);
    return outputs.items[0]->op;
}

/* The new block */

static Value *rewrite_part(Rewriter *rewriter, const Part *part, int axis) {
    const Rolling *rolling = rewriter->context;
    Builder *builder = rewriter->builder;
    if (part->count == 1) return rewritten(rewriter, part->piece);
    Value *rows = build_slice(builder, rewritten(rewriter, rolling->outputs[part->first.result]), 0,
                              constant(rolling, part->first.step), constant(rolling, part->count),
                              part->direction);
    return build_reshape(builder, build_move_axis(builder, rows, 0, axis),
                         shape_with(part->piece->type.shape, axis,
                                    size_scale(value_extent(part->piece, axis), part->count)));
}

static void rewrite_after_loop(Rewriter *rewriter, const Op *op) {
    const Rolling *rolling = rewriter->context;
    const Parts *parts = map_get_pointer(&rolling->stacks, op);
    Builder *builder = rewriter->builder;
    builder->span = op->span;
    Values pieces = {0};
    for (int i = 0; parts && i < parts->count; i++)
        PUSH(rolling->arena, pieces, rewrite_part(rewriter, &parts->items[i], op->attributes.axis));
    if (parts)
        rewrite_set(rewriter, op_result(op), build_concat(builder, pieces, op->attributes.axis));
    else if (!replaced_by(rolling, op_result(op)))
        rewrite_copy(rewriter, op);
    EACH (i, op->results) {
        const Instance *instance = replaced_by(rolling, op->results.items[i]);
        if (!instance || !set_has(&rolling->live, op->results.items[i])) continue;
        Value *output = rewritten(rewriter, rolling->outputs[instance->result]);
        rewrite_set(rewriter, op->results.items[i],
                    build_pick(builder, output, 0, constant(rolling, instance->step)));
    }
}

/* The loop goes where its first step was. Only what it needs moves up before it. */
static Block *rebuild(Rolling *rolling, const Op *loop) {
    Builder *builder = rolling->builder;
    const Search *search = rolling->search;
    Values kept = loop->results;
    kept.capacity = 0;
    EACH (i, rolling->trace->step.body->results)
        if (rolling->is_wanted[i]) PUSH(rolling->arena, kept, rolling->outputs[i]);
    Map early = with_sources(rolling, kept), done = {0};
    values_append(rolling->arena, &kept, search->results);
    const Block *copy = block_end(builder, kept);
    Rewriter rewriter = {builder, .context = rolling};
    block_begin_closed(builder);
    rewrite_set_all(&rewriter, copy->arguments, block_arguments_like(builder, copy->arguments));
    bool has_begun = false;
    EACH (i, copy->ops) {
        const Op *op = copy->ops.items[i];
        has_begun |= replaced_by(rolling, op_result(op)) || set_has(&rolling->stacks, op);
        if (has_begun && !set_has_any(&early, op->results)) continue;
        rewrite_op(&rewriter, op);
        set_add(rolling->arena, &done, op);
    }
    EACH (i, copy->ops)
        if (!set_has(&done, copy->ops.items[i]) &&
            set_has_any(&rolling->live, copy->ops.items[i]->results))
            rewrite_after_loop(&rewriter, copy->ops.items[i]);
    return block_end(builder, rewritten_all(&rewriter, search->results));
}

static bool runs_backwards(const Template *step) {
    EACH (i, step->inputs)
        if (step->inputs.items[i].kind == INPUT_SLICE) return step->inputs.items[i].stride < 0;
    return false;
}

Block *replace_steps(const Search *search, const Trace *trace) {
    const Template *step = &trace->step;
    Rolling rolling = {search,
                       trace,
                       search->builder,
                       search->arena,
                       .is_wanted = NEW_ARRAY(search->arena, bool, step->body->results.count),
                       .outputs = NEW_ARRAY(search->arena, Value *, step->body->results.count),
                       .reverse = runs_backwards(step)};
    find_needed(&rolling);
    /* The first and the last step may lack work, but the loop mustn't add much. */
    if (find_instances(&rolling) < (trace->results.count - 2) * step->work_results) return NULL;
    EACH (i, search->stacks)
        find_parts(&rolling, &search->stacks.items[i]);
    /* Without slices or stacks the steps aren't time, but the layers or iterations of a method. */
    if (!rolling.stacks.count && (!has_input(step, INPUT_SLICE) || !step->period)) return NULL;
    find_wanted(&rolling);
    return rebuild(&rolling, build_recur(&rolling));
}
