/* stream: derives the calls that run an entry as its input arrives.
 *
 *     forward(x, h0) {                     reset(h0)        = (zeros(3), h0)
 *       c = conv(pad(x, 3), w)             push(x, past, h) = (recur conv(past ++ x, w) from h,
 *       y, last = recur c from h0    ->                        last 3 of past ++ x, its last h)
 *     }                                    flush(past, h)   = nothing is delayed
 *                                          query(past, h)   = h
 *
 * analysis.c finds each value's timing and history, or the line that can't stream; piecewise.c
 * builds the phases. This file gives them signatures, and adds to the state those fixed values that
 * come from the inputs, since only the reset is given them. */
#include "ir/tensor/uses.h"
#include "passes/passes.h"
#include "passes/streaming/piecewise.h"
#include "passes/streaming/receptive_field.h"

#include <inttypes.h>

/* A stream can run past DIMENSION_LIMIT. Its own limit is nine years at a million positions a
 * second. */
#define LAST_POSITION (INT64_C(1) << 48)

typedef struct Streaming {
    Module *module;
    const Function *entry;
    StreamAnalysis analysis;
    StateLayout layout;
    Values saved;       /* the fixed values in the state, after the layout's slots */
    Values first_state; /* the reset's results, for their types */
    const Size *position, *capacity;
} Streaming;

/* One of the stream's functions, such as the push, while it is being built. */
typedef struct Form {
    Function *function;
    Builder builder;
    Rewriter rewriter;
    Values results;
} Form;

static void find_saved(Streaming *streaming) {
    const StreamAnalysis *analysis = &streaming->analysis;
    EACH (i, streaming->entry->body->ops) {
        const Op *op = streaming->entry->body->ops.items[i];
        bool is_loop = op->regions[0] && op->attributes.length &&
                       size_mentions(op->attributes.length, analysis->dimension);
        StreamKind kind = stream_info(analysis, op_result(op))->kind;
        if (!is_loop && !first_sequence(analysis, op) && kind != STREAM_SEQUENCE &&
            kind != STREAM_INNER)
            continue;
        Values inputs = op_inputs(streaming->module->arena, op);
        for (int j = is_loop ? op->attributes.count : 0; j < inputs.count; j++) {
            const StreamInfo *info = stream_info(analysis, inputs.items[j]);
            if (info->kind == STREAM_FIXED && info->reads_inputs &&
                values_find(streaming->saved, inputs.items[j]) < 0)
                PUSH(streaming->module->arena, streaming->saved, inputs.items[j]);
        }
    }
}

/* Adds a requirement to the calls that can check it. Each push checks an upper limit on the length,
 * and the flush and the query check any other condition on it. */
static void add_requirement(const Streaming *streaming, Function *function,
                            Requirement requirement) {
    const Size *dimension = streaming->analysis.dimension;
    if (size_mentions(requirement.margin, dimension)) {
        const Size *slope = size_slope(requirement.margin, dimension);
        bool is_limit = slope && slope->range.most < 0;
        bool is_end = function->role == ROLE_FLUSH || function->role == ROLE_QUERY;
        if (is_limit ? function->role != ROLE_PUSH : !is_end) return;
        const Size *length =
            is_limit ? size_add(streaming->position, dimension) : streaming->position;
        requirement.margin = size_substitute(requirement.margin, dimension, length);
    }
    PUSH(streaming->module->arena, function->requirements, requirement);
}

/* Limits the whole stream's length to that of any table that it slices, such as learned positions.
 * IR that was dumped with a bounded dimension may rely on the bound instead of stating this. */
static void require_tables_to_last(const Streaming *streaming, Function *function) {
    EACH (i, streaming->entry->body->ops) {
        const Op *op = streaming->entry->body->ops.items[i];
        if (op->kind != OP_SLICE || first_sequence(&streaming->analysis, op)) continue;
        const Attributes *slice = &op->attributes;
        const Size *extent = value_extent(op_operand(op, 0), slice->axis);
        const Size *steps = size_offset(value_extent(op_result(op), slice->axis), -1);
        const Size *last = size_add(slice->start, size_scale(steps, slice->step));
        if (!size_mentions(last, streaming->analysis.dimension)) continue;
        const char *text = string_format(streaming->module->arena, "%s < %s", size_string(last),
                                         size_string(extent));
        add_requirement(
            streaming, function,
            (Requirement){size_offset(size_subtract(extent, last), -1), text, op->span});
    }
}

static void begin_form(const Streaming *streaming, Form *form, Role role) {
    const Function *entry = streaming->entry;
    Function *function = NEW(streaming->module->arena, Function);
    *function = (Function){entry->name,
                           role,
                           entry->dimensions,
                           .span = entry->span,
                           .along = streaming->analysis.dimension,
                           .position = streaming->position,
                           .capacity = streaming->capacity,
                           .state_count = streaming->layout.owners.count + streaming->saved.count};
    EACH (i, entry->requirements)
        add_requirement(streaming, function, entry->requirements.items[i]);
    require_tables_to_last(streaming, function);
    *form = (Form){function,
                   {streaming->module, .span = entry->span},
                   .rewriter = {.builder = &form->builder}};
    block_begin(&form->builder);
}

static void take_inputs(const Streaming *streaming, Form *form, StreamKind kind) {
    const Function *entry = streaming->entry;
    EACH (i, entry->body->arguments) {
        const Value *argument = entry->body->arguments.items[i];
        if (stream_info(&streaming->analysis, argument)->kind != kind) continue;
        rewrite_set(&form->rewriter, argument,
                    block_argument(&form->builder, argument->type, argument->name));
        PUSH(streaming->module->arena, form->function->argument_names,
             entry->argument_names.items[i]);
    }
}

static const char *state_name(const Streaming *streaming, int slot) {
    return string_format(streaming->module->arena, "state.%d", slot);
}

static Values take_state(const Streaming *streaming, Form *form) {
    EACH (i, streaming->first_state)
        PUSH(streaming->module->arena, form->function->argument_names, state_name(streaming, i));
    return block_arguments_like(&form->builder, streaming->first_state);
}

static void give(const Streaming *streaming, Form *form, const char *name, Value *value) {
    PUSH(streaming->module->arena, form->function->result_names, name);
    PUSH(streaming->module->arena, form->results, value);
}

static void give_state(const Streaming *streaming, Form *form, Values state) {
    EACH (i, state)
        give(streaming, form, state_name(streaming, i), state.items[i]);
}

static void drop_unused_inputs(Module *module, Function *function) {
    Map live = live_values(module->arena, function->body, true);
    Values *arguments = &function->body->arguments;
    int inputs = function_input_count(function), kept = 0;
    EACH (i, *arguments) {
        if (i < inputs && !set_has(&live, arguments->items[i])) continue;
        function->argument_names.items[kept] = function->argument_names.items[i];
        arguments->items[i]->position = kept;
        arguments->items[kept++] = arguments->items[i];
    }
    arguments->count = function->argument_names.count = kept;
}

static Function *end_form(const Streaming *streaming, Form *form) {
    Function *function = form->function;
    function->body = block_end(&form->builder, form->results);
    if (function->role == ROLE_RESET || function->role == ROLE_QUERY) {
        simplify(streaming->module, function, NULL);
        drop_unused_inputs(streaming->module, function);
    }
    PUSH(streaming->module->arena, streaming->module->functions, function);
    return function;
}

static const Function *derive_reset(Streaming *streaming) {
    Form form;
    begin_form(streaming, &form, ROLE_RESET);
    take_inputs(streaming, &form, STREAM_FIXED);
    rewrite_fixed_values(&form.rewriter, &streaming->analysis);
    Phase phase = {&streaming->layout, &form.rewriter, ROLE_RESET, .position = streaming->position,
                   .capacity = streaming->capacity};
    phase_run(&phase);
    values_append(streaming->module->arena, &phase.state,
                  rewritten_all(&form.rewriter, streaming->saved));
    streaming->first_state = phase.state;
    give_state(streaming, &form, phase.state);
    return end_form(streaming, &form);
}

static Function *derive_step(const Streaming *streaming, Role role) {
    const StreamAnalysis *analysis = &streaming->analysis;
    Form form;
    begin_form(streaming, &form, role);
    if (role == ROLE_PUSH) take_inputs(streaming, &form, STREAM_SEQUENCE);
    Values state = take_state(streaming, &form);
    Values saved = values_part(state, streaming->layout.owners.count, state.count);
    /* The fixed values that read inputs are rebuilt too, and die when the saved ones replace them.
     */
    rewrite_fixed_values(&form.rewriter, analysis);
    rewrite_set_all(&form.rewriter, streaming->saved, saved);
    Phase phase = {&streaming->layout,
                   &form.rewriter,
                   role,
                   streaming->position,
                   analysis->dimension,
                   .state = state,
                   .capacity = streaming->capacity};
    phase_run(&phase);
    EACH (i, streaming->entry->body->results) {
        Value *result = streaming->entry->body->results.items[i];
        if (stream_info(analysis, result)->kind != STREAM_SEQUENCE) continue;
        give(streaming, &form, streaming->entry->result_names.items[i],
             phase_result(&phase, result));
        form.function->written = phase_gain(&phase, analysis->result_timing, result);
    }
    values_append(streaming->module->arena, &phase.state, saved);
    give_state(streaming, &form, phase.state);
    return end_form(streaming, &form);
}

static const Function *derive_query(const Streaming *streaming) {
    Form form;
    begin_form(streaming, &form, ROLE_QUERY);
    take_inputs(streaming, &form, STREAM_FIXED);
    Values state = take_state(streaming, &form);
    rewrite_fixed_values(&form.rewriter, &streaming->analysis);
    rewrite_summaries(&form.rewriter, &streaming->layout, state, streaming->position);
    EACH (i, streaming->entry->body->results) {
        Value *result = streaming->entry->body->results.items[i];
        if (stream_info(&streaming->analysis, result)->kind != STREAM_SEQUENCE)
            give(streaming, &form, streaming->entry->result_names.items[i],
                 rewritten(&form.rewriter, result));
    }
    return end_form(streaming, &form);
}

/* The batch is the first axis of the first streamed input, if that is another dimension. */
static const Size *batch_extent(const Streaming *streaming) {
    EACH (i, streaming->entry->body->arguments) {
        const Value *argument = streaming->entry->body->arguments.items[i];
        const StreamInfo *info = stream_info(&streaming->analysis, argument);
        if (info->kind == STREAM_SEQUENCE) return info->axis ? value_extent(argument, 0) : NULL;
    }
    return NULL;
}

/* The value's only axis of extent `rows`, or -1. */
static int batch_axis(const Value *value, const Size *rows) {
    int found = -1;
    for (int axis = 0; axis < value_rank(value); axis++) {
        if (value_extent(value, axis) != rows) continue;
        if (found >= 0) return -1;
        found = axis;
    }
    return found;
}

static bool depends_on_position(const Function *function) {
    bool depends = function->written && size_mentions(function->written, function->position);
    EACH (i, function->requirements)
        depends |= function->role == ROLE_PUSH &&
                   size_mentions(function->requirements.items[i].margin, function->position);
    EACH (i, function->body->ops) {
        const Op *op = function->body->ops.items[i];
        depends |= op->attributes.start && size_mentions(op->attributes.start, function->position);
        EACH (j, op->results)
            depends |= shape_mentions(&op->results.items[j]->type.shape, function->position);
    }
    return depends;
}

static void derive_reset_row(const Streaming *streaming, const Function *reset, const Size *rows) {
    EACH (i, streaming->first_state)
        if (!size_is(rows, 1) && batch_axis(streaming->first_state.items[i], rows) < 0) return;
    Form form;
    begin_form(streaming, &form, ROLE_RESET_ROW);
    Builder *builder = &form.builder;
    Sizes *sizes = &streaming->module->sizes;
    form.function->rows = rows;
    form.function->position = size_variable(sizes, "row", (Range){0, DIMENSION_LIMIT});
    EACH (i, reset->argument_names)
        PUSH(streaming->module->arena, form.function->argument_names,
             reset->argument_names.items[i]);
    Values inputs = block_arguments_like(builder, reset->body->arguments),
           state = take_state(streaming, &form);
    Values fresh = rewrite_inline(&form.rewriter, reset->body, inputs);
    Value *numbers = build_iota(builder, size_constant(sizes, 0), rows);
    Value *row = build_broadcast_to(builder, build_size(builder, form.function->position),
                                    numbers->type.shape);
    Value *is_chosen = build_binary(builder, SCALAR_EQUAL, numbers, row);
    EACH (i, state) {
        /* The state of a single row has no axis for it. */
        Shape shape = state.items[i]->type.shape;
        Value *mask = size_is(rows, 1)
                          ? build_broadcast(builder, build_reshape(builder, is_chosen, (Shape){0}),
                                            shape, (Axes){0})
                          : build_broadcast(builder, is_chosen, shape,
                                            axes_range(batch_axis(state.items[i], rows), 1));
        state.items[i] = build_select(builder, mask, fresh.items[i], state.items[i]);
    }
    give_state(streaming, &form, state);
    end_form(streaming, &form);
}

static void remark_on_state(const Streaming *streaming) {
    Module *module = streaming->module;
    const StreamAnalysis *analysis = &streaming->analysis;
    EACH (i, streaming->layout.owners) {
        const Value *owner = streaming->layout.owners.items[i];
        Span span = owner->op ? owner->op->span : streaming->entry->span;
        const char *type = type_string(module->arena, &streaming->first_state.items[i]->type);
        int64_t history = stream_info(analysis, owner)->history;
        if (i >= streaming->layout.first_cache_slot)
            module_remark(module, "stream", streaming->entry, span,
                          "keeps every position in a cache: %s", type);
        else if (history)
            module_remark(module, "stream", streaming->entry, span,
                          "keeps its last %" PRId64 " position%s in the state: %s", history,
                          history == 1 ? "" : "s", type);
        else
            module_remark(module, "stream", streaming->entry, span, "keeps its %s in the state: %s",
                          owner->op->regions[0] ? "carry" : "running total", type);
    }
    const Value *result = analysis->first_streamed_result;
    int64_t delay = result ? timing_lead(stream_info(analysis, result)->complete,
                                         analysis->result_timing, 1, 1, 0)
                           : 0;
    module_remark(module, "stream", streaming->entry, streaming->entry->span,
                  "streams along %s, with a delay of %" PRId64 " position%s",
                  size_string(analysis->dimension), delay, delay == 1 ? "" : "s");
}

bool derive_stream(Module *module, const Function *entry, const Size *dimension,
                   const PassOptions *options, Error *error) {
    entry = without_finite_masks(module, entry, dimension);
    Streaming streaming = {module, .entry = entry};
    if (!analyse_stream(&streaming.analysis, module, entry, dimension, error)) return false;
    streaming.layout = state_layout_find(&streaming.analysis, options->quantization.cache);
    if (streaming.analysis.cached.count)
        streaming.capacity = size_variable(&module->sizes, "capacity", (Range){0, DIMENSION_LIMIT});
    streaming.position =
        size_variable(&module->sizes, "position",
                      (Range){0, streaming.capacity ? DIMENSION_LIMIT : LAST_POSITION});
    find_saved(&streaming);
    const Function *reset = derive_reset(&streaming);
    Function *push = derive_step(&streaming, ROLE_PUSH);
    push->field = receptive_field_of(&streaming.analysis);
    const Function *flush = derive_step(&streaming, ROLE_FLUSH);
    const Function *query = derive_query(&streaming);
    /* The batch's rows share one position, so a single row can be reset only if nothing reads the
     * position. */
    const Size *rows = batch_extent(&streaming);
    if (rows && !depends_on_position(push) && !depends_on_position(flush) &&
        !depends_on_position(query))
        derive_reset_row(&streaming, reset, rows);
    remark_on_state(&streaming);
    const char *reach = receptive_field_text(module->arena, push->field);
    if (reach) module_remark(module, "stream", entry, entry->span, "%s", reach);
    return true;
}

static const Size *dimension_named(const Function *function, const char *name) {
    EACH (i, function->dimensions)
        if (string_equal(size_string(function->dimensions.items[i]), name))
            return function->dimensions.items[i];
    return NULL;
}

bool derive_streams(Module *module, const PassOptions *options, Error *error) {
    if (!options->stream_dimension || module_find_function(module, NULL, ROLE_PUSH)) return true;
    int count = module->functions.count, kept = 0;
    for (int i = 0; i < count; i++) {
        const Function *entry = module->functions.items[i];
        const Size *dimension = dimension_named(entry, options->stream_dimension);
        if (dimension && !entry->is_vjp && !derive_stream(module, entry, dimension, options, error))
            return false;
    }
    if (module->functions.count == count)
        return fail(error, (Span){0}, "no entry has a run-time dimension `%s` to stream along",
                    options->stream_dimension);
    EACH (i, module->functions) {
        Function *function = module->functions.items[i];
        bool is_replaced = i < count && options->streams_only &&
                           dimension_named(function, options->stream_dimension);
        if (!is_replaced) module->functions.items[kept++] = function;
    }
    module->functions.count = kept;
    if (module->streamed && module->longest_push < DIMENSION_LIMIT) {
        const Size *bounded = size_variable(&module->sizes, options->stream_dimension,
                                            (Range){0, module->longest_push});
        module_replace_dimension(module, module->streamed, bounded);
        module->streamed = bounded;
    }
    return true;
}
