/* roll: turns steps that were unrolled, as a traced Python loop's are, back into a recur.
 *
 *     h0 = a * start + x[0]
 *     h1 = a * h0 + x[1]                  y = recur x_t in x from h = start {
 *     h2 = a * h1 + x[2]          ->        next a * h + x_t
 *     ...                                 }
 *     y = stack([h0, h1, h2, ...])
 *
 * The pass guesses a body, and then proves which of the block's values that loop computes. It rolls
 * the longest stretch first, and looks again. So a later layer finds its inputs as rows of an
 * earlier one's output, and an inner loop is rolled inside the outer one's body.
 *
 *     repeats.c      the stretches in which work repeats
 *     template.c     a body, from two neighbouring steps
 *     trace.c        the steps that the block has, and the carries' first values
 *     first_step.c   a first step that differs
 *     loop.c         the loop, in place of the steps */
#include "passes/normal/roll/roll.h"

#include "passes/normal/normal.h"
#include "passes/passes.h"

typedef struct Roller {
    Module *module;
    const Function *function;
    int fewest_steps;
    bool is_differentiated;
    bool changed;
} Roller;

/* A stretch mostly ends with a step. It doesn't if the last step's unused work is gone, or if what
 * follows looks like more. Then a step begins where the slices move on. Returns the place of that
 * work, or -1. */
static int where_slices_move(const Template *step) {
    const TemplateInput *first = NULL;
    EACH (i, step->inputs) {
        const TemplateInput *input = &step->inputs.items[i];
        if (input->kind != INPUT_SLICE) continue;
        if (!first) first = input;
        const Size *ahead =
            size_subtract(input->model->op->attributes.start, first->model->op->attributes.start);
        if (input->stride == first->stride && size_is(ahead, first->stride)) return input->reader;
    }
    return first ? first->reader : -1;
}

static Trace trace_repeat(const Search *search, Repeat repeat) {
    Template step;
    /* The steps at the ends are the likeliest to differ from the others. */
    int model = repeat.end - repeat.period;
    if (model - 3 * repeat.period >= repeat.first) model -= repeat.period;
    if (!guess_step(search, repeat, model, &step)) return (Trace){0};
    Trace trace = trace_steps(search, with_slices_carried(search, &step));
    int place = where_slices_move(&step) - repeat.period;
    if (place + repeat.period == model || place - repeat.period < repeat.first ||
        !guess_step(search, repeat, place, &step))
        return trace;
    Trace other = trace_steps(search, with_slices_carried(search, &step));
    int gain = other.results.count - trace.results.count;
    return gain > 0 || (!gain && other.step.inputs.count < trace.step.inputs.count) ? other : trace;
}

static Block *roll_trace(const Roller *roller, const Search *search, Trace trace) {
    Block *rolled =
        trace.results.count >= roller->fewest_steps ? replace_steps(search, &trace) : NULL;
    if (rolled && trace.step.period)
        module_remark(roller->module, "roll", roller->function, trace.step.span,
                      "%d repeated steps became a loop%s", trace.results.count,
                      has_input(&trace.step, INPUT_IS_FIRST) ? ", whose first step differs" : "");
    return rolled;
}

/* Returns the block with one more loop, or NULL. */
static Block *roll_once(const Roller *roller, const Block *block) {
    Builder builder = {roller->module, .shares_regions = true};
    Rewriter copier = {.builder = &builder};
    block_begin(&builder);
    Search search = {&builder, roller->module->arena,
                     .results = rewrite_inline(&copier, block,
                                               block_arguments_like(&builder, block->arguments))};
    search.is_differentiated = roller->is_differentiated;
    search.first_new_id = roller->module->value_count;
    list_work(&search, &copier, block);
    /* The first and the last step may look different. */
    Repeats repeats = find_repeats(&search, roller->fewest_steps - 2);
    Block *rolled = NULL;
    for (int i = 0; !rolled && i < repeats.count; i++)
        rolled = roll_trace(roller, &search, trace_repeat(&search, repeats.items[i]));
    for (int i = 0; !rolled && i < search.stacks.count; i++) {
        const Stack *stack = &search.stacks.items[i];
        Template step;
        if (stack->pieces.count >= roller->fewest_steps && guess_arrangement(&search, stack, &step))
            rolled = roll_trace(roller, &search, trace_steps(&search, step));
    }
    return rolled;
}

static Block *roll_block(Roller *roller, Block *block);

/* The side that a choice drops has a gradient of exactly zero, even if it is NaN. A loop would lose
 * that from one step to the one before. */
static bool has_choices(const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        const Value *value = op_result(op);
        if (value_is_float(value) &&
            (value_computed_by(value, SCALAR_SELECT) || value_computed_by(value, SCALAR_MIN) ||
             value_computed_by(value, SCALAR_MAX)))
            return true;
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            if (has_choices(op->regions[region])) return true;
    }
    return false;
}

static bool roll_regions(Rewriter *rewriter, const Op *op) {
    if (!op_is_control(op)) return false;
    Roller *roller = rewriter->context;
    bool was_differentiated = roller->is_differentiated;
    Op rolled = *op;
    roller->is_differentiated |= op->kind == OP_GRAD;
    bool may_roll = op->kind != OP_GRAD || !has_choices(op->regions[0]);
    for (int i = 0; may_roll && i < op_info(op->kind)->region_count; i++)
        rolled.regions[i] = roll_block(roller, op->regions[i]);
    roller->is_differentiated = was_differentiated;
    rewriter->rule = NULL;
    rewrite_copy(rewriter, &rolled);
    rewriter->rule = roll_regions;
    return true;
}

static Block *roll_block(Roller *roller, Block *block) {
    /* Each loop takes a copy of the block, so this keeps time and memory linear in its size. */
    enum { COPIES = 16, SPARE_OPS = 50000 };
    int64_t budget = block_prints(block) ? 0 : (int64_t)COPIES * block->ops.count + SPARE_OPS;
    for (Block *rolled; (budget -= block->ops.count) >= 0 && (rolled = roll_once(roller, block));
         block = rolled)
        roller->changed = true;
    Builder builder = {.module = roller->module};
    return rewrite_block(&(Rewriter){&builder, roll_regions, .context = roller}, block);
}

/* An output's last row is a carry's last value, for which no other row need be stored. */
static bool take_last_carry(Rewriter *rewriter, const Op *op) {
    const Value *output = op->kind == OP_SLICE ? op_operand(op, 0) : NULL;
    const Op *loop = output ? value_defined_by(output, OP_RECUR) : NULL;
    if (!loop || output->position < loop->attributes.count || op->attributes.axis ||
        !size_is(value_extent(op_result(op), 0), 1) ||
        !size_is(loop->attributes.reverse ? op->attributes.start
                                          : size_subtract(size_offset(loop->attributes.length, -1),
                                                          op->attributes.start),
                 0))
        return false;
    int carry = values_find(loop->regions[0]->results, loop_yield(loop, output->position));
    if (carry >= loop->attributes.count) return false;
    rewrite_set(rewriter, op_result(op),
                build_reshape(rewriter->builder, rewritten(rewriter, loop->results.items[carry]),
                              op_result(op)->type.shape));
    return true;
}

bool roll_steps(Module *module, Function *function, int fewest_steps) {
    Roller roller = {module, function, .fewest_steps = fewest_steps};
    Block *body = roll_block(&roller, function->body);
    if (!roller.changed) return false;
    function->body = body;
    rewrite_function(module, function, take_last_carry, NULL);
    drop_unit_axes(module, function);
    simplify(module, function, NULL);
    return true;
}

void roll(Module *module, Function *function, const PassOptions *options) {
    /* Fewer steps are better left to fuse into one kernel. */
    enum { FEWEST_STEPS = 8 };
    (void)options;
    roll_steps(module, function, FEWEST_STEPS);
}
