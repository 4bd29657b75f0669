#include "ir/interface/history.h"

#include "support/integer.h"

static const Value *slot_in(const Function *form, Values values, int slot) {
    return values.items[values.count - form->state_count + slot];
}

const Op *window_of_slot(const Function *form, int slot) {
    if (form->role != ROLE_PUSH && form->role != ROLE_FLUSH) return NULL;
    const Op *end = value_defined_by(slot_in(form, form->body->results, slot), OP_SLICE);
    const Op *window = end ? value_defined_by(op_operand(end, 0), OP_CONCAT) : NULL;
    bool is_history =
        window && window->operands.count == 2 &&
        op_operand(window, 0) == slot_in(form, form->body->arguments, slot) &&
        end->attributes.axis == window->attributes.axis && end->attributes.step == 1 &&
        end->attributes.start == value_extent(op_operand(window, 1), end->attributes.axis);
    return is_history ? window : NULL;
}

Sliding sliding_of_slot(const Function *push, int slot) {
    /* A shorter history is moved about as fast as a piece is. The other two bound both the spare
     * memory and the share of a long push that goes on copying. */
    enum { SHORTEST_HISTORY = 4, USUAL_PIECE = 1024, MOST_COPIES = 8 };
    const Op *window = window_of_slot(push, slot);
    Sliding sliding = {.type = slot_in(push, push->body->arguments, slot)->type};
    const Size **extent = &sliding.type.shape.extents[window ? window->attributes.axis : 0];
    if (!window || !size_is_constant(*extent) || size_value(*extent) < SHORTEST_HISTORY)
        return sliding;
    int64_t length = size_value(*extent);
    sliding.axis = window->attributes.axis;
    sliding.period = length + 1;
    sliding.longest_piece = smaller(length, larger(USUAL_PIECE, length / MOST_COPIES));
    const Size *piece = value_extent(op_operand(window, 1), sliding.axis);
    sliding.longest_piece = smaller(sliding.longest_piece, larger(piece->range.most, 1));
    *extent = size_constant((*extent)->owner, 2 * sliding.period + sliding.longest_piece);
    return sliding;
}
