/* Plans where a stream's state is read and written.
 *
 * The state is written last of all, so that nothing reads it half changed, and so that a call that
 * fails leaves it as it was. The exceptions are memory that holds nothing yet, the results of a
 * reset, and a matrix that no check comes after. ir/interface/history.h shows how a long history
 * slides. */
#include "passes/kernels/planner.h"

static const Size *constant(const Planner *planner, int64_t value) {
    return size_constant(&planner->kernels->module->sizes, value);
}

/* Makes a value that stands for some memory, and that no operation computes. */
static Value *value_at(Planner *planner, Type type, Storage storage) {
    Value *value = arena_copy(planner->arena, &(Value){.type = type}, sizeof(Value));
    set_placement(planner, value, (Placement){.storage = storage});
    return value;
}

static Op *new_op(Planner *planner, Op pattern) {
    return arena_copy(planner->arena, &pattern, sizeof pattern);
}

static Values only(Planner *planner, Value *value) {
    Values values = {0};
    PUSH(planner->arena, values, value);
    return values;
}

/* Copies `count` positions of a sliding slot's type. */
static void copy_positions(Planner *planner, const StateSlot *slot, const Size *count, Storage from,
                           Storage to) {
    if (count->range.most <= 0) return;
    Type type = slot->sliding.type;
    type.shape.extents[slot->sliding.axis] = count;
    Kernel *copy = add_copy(planner, value_at(planner, type, from), to);
    copy->is_closed = copy->is_often_empty = true;
}

static Storage from_position(const StateSlot *slot, Storage storage, const Size *position) {
    return storage_from(storage, slot->sliding.axis, position);
}

/* Returns 1 if the size is above the limit, and otherwise 0. */
static const Size *exceeds(const Planner *planner, const Size *size, int64_t limit) {
    return size_min(size_max(size_offset(size, -limit), constant(planner, 0)),
                    constant(planner, 1));
}

/* Chooses between two sizes by a third that is 1 or 0. Neither is negative, or above `most`. */
static const Size *either(const Size *condition, const Size *if_one, const Size *if_zero,
                          const Size *most) {
    const Size *chosen =
        size_add(if_zero, size_multiply(condition, size_subtract(if_one, if_zero)));
    return size_is_constant(condition) ? chosen : size_bounded(chosen, most);
}

static const Size *piece_length(const StateSlot *slot) {
    return value_extent(op_operand(slot->window, 1), slot->sliding.axis);
}

static Storage place_window(Planner *planner, const StateSlot *slot) {
    const Size *start = size_offset(slot->cursor, 1), *is_long = slot->is_long;
    if (size_is(is_long, 0)) return from_position(slot, slot->buffer, start);
    const Value *window = op_result(slot->window);
    Storage storage = new_scratch(planner, &window->type, "window");
    storage.buffer->otherwise = slot->buffer.buffer;
    storage.buffer->is_used = is_long;
    const Size *length = value_extent(window, slot->sliding.axis),
               *room = slot->sliding.type.shape.extents[slot->sliding.axis];
    Shape shape = shape_with(window->type.shape, slot->sliding.axis,
                             either(is_long, length, room, size_add(length, room)));
    return from_position(slot, storage_dense(storage.buffer, &shape),
                         either(is_long, constant(planner, 0), start, room));
}

static StateSlot open_slot(Planner *planner, const Function *push, int number) {
    const Function *form = planner->kernels->function;
    StateSlot slot = {sliding_of_slot(push, number), .cursor = constant(planner, 0)};
    slot.buffer = new_buffer(planner, (Buffer){BUFFER_STATE, .name = "state", .number = number},
                             &slot.sliding.type);
    slot.value = slot.buffer;
    if (!slot.sliding.period) return slot;
    if (form->role != ROLE_RESET)
        slot.cursor =
            size_variable(slot.cursor->owner, "cursor", (Range){0, slot.sliding.period - 1});
    slot.value = from_position(&slot, slot.buffer, size_offset(slot.cursor, 1));
    slot.window = window_of_slot(form, number);
    if (!slot.window || slot.window->attributes.axis != slot.sliding.axis) {
        slot.window = NULL;
        return slot;
    }
    slot.is_long = exceeds(planner, piece_length(&slot), slot.sliding.longest_piece);
    slot.joined = place_window(planner, &slot);
    return slot;
}

/* The cursors follow the slots, in a buffer of their own. */
static Storage cursor_of(const Planner *planner, int number) {
    Storage cursor = planner->cursors;
    cursor.offset = constant(planner, number);
    return cursor;
}

static void set_cursor(Planner *planner, int number, const Size *cursor) {
    Op *size = new_op(planner, (Op){OP_SIZE, .attributes.start = cursor});
    Value *value = arena_copy(planner->arena, &(Value){.type.element = ELEMENT_I64, .op = size},
                              sizeof(Value));
    size->results = only(planner, value);
    add_step(planner, STEP_TABLE, size)->storage = cursor_of(planner, number);
}

void read_cursors(Planner *planner) {
    for (int number = 0; number < planner->kernels->function->state_count; number++) {
        const StateSlot *slot = &planner->slots[number];
        if (size_is_constant(slot->cursor)) continue;
        Value *stored =
            value_at(planner, (Type){.element = ELEMENT_I64}, cursor_of(planner, number));
        Attributes bind = {.start = slot->cursor,
                           .length = constant(planner, slot->cursor->range.most)};
        add_step(planner, STEP_BIND,
                 new_op(planner, (Op){OP_BIND, bind, .operands = only(planner, stored)}));
    }
}

/* Steps are added last first. A piece of one position is copied back as it is computed. */
static void slide(Planner *planner, int number) {
    const StateSlot *slot = &planner->slots[number];
    int64_t period = slot->sliding.period;
    const Size *zero = constant(planner, 0), *history = constant(planner, period - 1),
               *piece = piece_length(slot), *end = size_add(slot->cursor, piece);
    const Size *wraps = exceeds(planner, end, period - 1);
    set_cursor(planner, number,
               either(slot->is_long, zero, size_subtract(end, size_scale(wraps, period)), history));
    if (size_is(piece, 1)) return;
    const Size *wrapped =
        either(slot->is_long, zero, size_max(size_offset(end, -period), zero), history);
    copy_positions(planner, slot, wrapped,
                   from_position(slot, slot->buffer, size_offset(history, 1)), slot->buffer);
    const Size *kept = either(slot->is_long, history, piece, history);
    copy_positions(
        planner, slot, kept,
        from_position(slot, slot->joined, size_subtract(size_add(history, piece), kept)),
        from_position(slot, slot->buffer,
                      either(slot->is_long, constant(planner, 1), slot->cursor, history)));
    demand_memory(planner, op_result(slot->window));
}

bool plan_window(Planner *planner, const Op *concat) {
    const Function *form = planner->kernels->function;
    const Value *history = op_operand(concat, 0), *piece = LAST(concat->operands);
    int number = history->position - function_input_count(form);
    if (history->op || number < 0 || number >= form->state_count ||
        planner->slots[number].window != concat)
        return false;
    const StateSlot *slot = &planner->slots[number];
    const Size *length = value_extent(history, slot->sliding.axis);
    settle(planner, op_result(concat), slot->joined);
    copy_positions(planner, slot, either(slot->is_long, length, constant(planner, 0), length),
                   slot->value, slot->joined);
    demand_at(planner, piece, from_position(slot, slot->joined, length));
    if (size_is(piece_length(slot), 1))
        demand_at(planner, piece, from_position(slot, slot->buffer, slot->cursor));
    return true;
}

static const Value *beneath_forwarding(const Value *value) {
    while (value->op && op_forwards(value->op))
        value = op_operand(value->op, 0);
    return value;
}

static bool can_fail_from(const Block *block, const Op *first) {
    for (int i = block->ops.count - 1; i >= 0; i--) {
        if (op_can_fail(block->ops.items[i])) return true;
        if (block->ops.items[i] == first) break;
    }
    return false;
}

static bool goes_straight_to_state(Planner *planner, Values before, Values after, int number) {
    const Function *function = planner->kernels->function;
    const Value *next = after.items[number];
    if (function->role == ROLE_RESET || next == before.items[number]) return true;
    if (planner->slots[number].sliding.period) return false;
    if (origin_in_place(planner->kernels, next, true) == before.items[number]) return true;
    bool is_matrix =
        next->op && (next->op->kind == OP_IF || (next->op->kind == OP_RECUR &&
                                                 next->op->attributes.form == LOOP_FORM_PARALLEL));
    return is_matrix && !can_fail_from(function->body, next->op) &&
           plan_overwrite(planner, function->body, next, before.items[number]);
}

/* Whether the value lies in the state, where an earlier copy could overwrite it. */
static bool lies_in_state(const Planner *planner, Values before, const Value *value) {
    value = beneath_forwarding(value);
    EACH (number, before)
        if (value == before.items[number] ||
            (value->op && value->op == planner->slots[number].window))
            return true;
    return false;
}

/* Plans the end of the function for one slot. Returns where its next value must have been written
 * by then, if that isn't left to the value's producer. */
static Storage plan_commit(Planner *planner, Values before, Values after, int number) {
    const StateSlot *slot = &planner->slots[number];
    const Value *source = after.items[number];
    Storage target = slot->value, detour = {0};
    if (slot->window) {
        slide(planner, number);
        return detour;
    }
    if (slot->sliding.period && (number >= before.count || source != before.items[number])) {
        set_cursor(planner, number, constant(planner, 0));
        target = from_position(slot, slot->buffer, constant(planner, 1));
    }
    if (goes_straight_to_state(planner, before, after, number)) return target;
    if (lies_in_state(planner, before, source)) {
        detour = new_scratch(planner, &source->type, "state");
        source = value_at(planner, source->type, detour);
    }
    add_copy(planner, source, target)->is_closed = true;
    demand_memory(planner, source);
    return detour;
}

void plan_state(Planner *planner) {
    const Function *form = planner->kernels->function;
    if (!form->state_count) return;
    const Function *push = module_find_function(planner->kernels->module, form->name, ROLE_PUSH);
    Values before =
        values_part(form->body->arguments, function_input_count(form), form->body->arguments.count);
    Values after =
        values_part(form->body->results, function_output_count(form), form->body->results.count);
    planner->slots = NEW_ARRAY(planner->arena, StateSlot, form->state_count);
    for (int number = 0; number < form->state_count; number++) {
        const StateSlot *slot = &planner->slots[number];
        planner->slots[number] = open_slot(planner, push ? push : form, number);
        if (number < before.count)
            set_placement(planner, before.items[number], (Placement){.storage = slot->value});
        if (slot->sliding.period && !planner->cursors.buffer)
            planner->cursors = new_buffer(
                planner, (Buffer){BUFFER_STATE, .name = "cursors", .number = form->state_count},
                &(Type){ELEMENT_I64, {1, {constant(planner, form->state_count)}}});
    }
    Storage *destinations = NEW_ARRAY(planner->arena, Storage, after.count);
    EACH (number, after)
        destinations[number] = plan_commit(planner, before, after, number);
    EACH (number, after)
        if (destinations[number].buffer)
            demand_at(planner, after.items[number], destinations[number]);
}
