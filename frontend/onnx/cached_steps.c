/* The loop around a decoder that takes a fixed number of positions in each call. A carry can't
 * change its shape, so a cache has room for all its positions, and each step sees those so far:
 *
 *     y, _ = recur x_t in x along 0 from keys = zeros([T, 8], f32), filled = i64(0) with final {
 *       fn call(P) {
 *         past = narrow(keys, 0, 0, P)
 *         ...
 *         return [y_t], [update(keys, P, narrow(present, 0, P, 1), 0), i64(P + 1)]
 *       }
 *       results, state = with_size(filled, T - 1, call)
 *       yield results[0]
 *       next state[0], state[1]
 *     }
 *
 * A mask of all the positions so far is given a step at a time, and collected in the same way. */
#include "frontend/onnx/writer.h"

static const char *capacity_text(Writer *writer) {
    const Growth *growth = &writer->signature->growth;
    if (growth->capacity != NO_SIZE) return integer_text(writer->arena, growth->capacity);
    if (growth->step == 1) return steps_text(writer);
    return string_format(writer->arena, "%s * %s", integer_text(writer->arena, growth->step),
                         steps_text(writer));
}

static Input with_length(Arena *arena, Input input, const char *length) {
    input.shape.items =
        arena_copy(arena, input.shape.items, (size_t)input.shape.count * sizeof(Dimension *));
    input.shape.items[input.time_axis] =
        arena_copy(arena, &(Dimension){.variable = length, .size = NO_SIZE}, sizeof(Dimension));
    return input;
}

Input input_of_step(Writer *writer, const Input *input) {
    if (!input->is_cache) return *input;
    return with_length(writer->arena, *input,
                       integer_text(writer->arena, writer->signature->growth.step));
}

static const char *room_text(Writer *writer, const Input *input) {
    Input room = with_length(writer->arena, *input, capacity_text(writer));
    return string_format(writer->arena, "zeros([%s], %s)", extents_text(writer->arena, &room),
                         element_name(input->element));
}

/* Whether the cache's next value plainly starts with the cache, so that only the rest is new. */
static bool is_appended_to(const Input *cache) {
    const Node *node = cache->next->wire->producer;
    return node_is(node, "Concat") && node_input(node, 0) == cache->wire;
}

/* Adds the carry of a cache or a mask. Returns the line that gives the graph its part so far. */
static const char *add_room(Writer *writer, Recurrence *steps, const Input *input) {
    Arena *arena = writer->arena;
    const Growth *growth = &writer->signature->growth;
    const char *past = growth->past->variable, *own = input->wire->variable;
    const char *room = new_variable(writer, string_format(arena, "%s_room", own));
    int axis = input->time_axis;
    const char *part = string_format(arena, "narrow(%s, %d, 0, %s)", room, axis, past);
    const char *start = past, *added;
    if (!input->next) {
        added = own;
        own = input->wire->variable = new_variable(writer, string_format(arena, "%s_so_far", own));
        part = string_format(arena, "concat([%s, %s], %d)", part, added, axis);
    } else if (is_appended_to(input)) {
        added = string_format(arena, "narrow(%s, %d, %s, %s)", output_text(writer, input->next),
                              axis, past, integer_text(arena, growth->step));
    } else {
        start = "0";
        added = output_text(writer, input->next);
    }
    PUSH(arena, steps->carries, string_format(arena, "%s = %s", room, room_text(writer, input)));
    PUSH(arena, steps->nexts,
         string_format(arena, "update(%s, %s, %s, %d)", room, start, added, axis));
    PUSH(arena, steps->lasts, "_");
    return string_format(arena, "%s = %s", own, part);
}

static Names items_of(Arena *arena, const char *list, int count) {
    Names items = {0};
    for (int i = 0; i < count; i++)
        PUSH(arena, items, string_format(arena, "%s[%d]", list, i));
    return items;
}

static void write_totals(Writer *writer, const char *total) {
    EACH (i, writer->signature->dimensions) {
        const Dimension *dimension = writer->signature->dimensions.items[i];
        if (dimension->is_total && dimension->size == NO_SIZE && !dimension->same)
            write_line(writer, NULL, "%s = %s", dimension->variable, total);
    }
}

void write_cached_steps(Writer *writer, Recurrence steps, const char *step) {
    Arena *arena = writer->arena;
    const Signature *signature = writer->signature;
    const char *past = signature->growth.past->variable,
               *count = integer_text(arena, signature->growth.step);
    const char *total = string_format(arena, "%s + %s", past, count);
    const char *filled = new_variable(writer, "filled"), *call = new_variable(writer, "call");
    const char *results = new_variable(writer, "results"), *state = new_variable(writer, "state");
    Names parts = {0};
    EACH (i, signature->inputs)
        if (signature->inputs.items[i].is_cache)
            PUSH(arena, parts, add_room(writer, &steps, &signature->inputs.items[i]));
    PUSH(arena, steps.carries, string_format(arena, "%s = i64(0)", filled));
    PUSH(arena, steps.nexts, string_format(arena, "i64(%s)", total));
    PUSH(arena, steps.lasts, "_");

    begin_recurrence(writer, NULL, &steps);
    write_line(writer, NULL, "fn %s(%s) {", call, past);
    writer->depth++;
    write_totals(writer, total);
    write_requirements(writer);
    EACH (i, parts)
        write_line(writer, NULL, "%s", parts.items[i]);
    write_step(writer, writer->importer->graph, step);
    write_line(writer, NULL, "return [%s], [%s]", join_texts(arena, steps.yields),
               join_texts(arena, steps.nexts));
    writer->depth--;
    write_line(writer, NULL, "}");
    write_line(writer, NULL, "%s, %s = with_size(%s, %s - %s, %s)", results, state, filled,
               capacity_text(writer), count, call);
    steps.yields = items_of(arena, results, steps.yields.count);
    steps.nexts = items_of(arena, state, steps.nexts.count);
    end_recurrence(writer, NULL, &steps);
}
