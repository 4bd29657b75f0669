#include "passes/analysis/wide_state.h"

/* WIDE_RATIO is a tuned break-even point, and DEEPEST_READER bounds a search to limit compile
 * time. */
enum { WIDE_RATIO = 4, DEEPEST_READER = 6 };

bool is_far_wider(double elements, double others) {
    return elements >= WIDE_RATIO * others;
}

double wide_state_elements(const Op *loop) {
    const Block *body = loop->regions[0];
    int carries = loop->attributes.count;
    double state = 0, passing = 0;
    EACH (i, body->arguments)
        *(i < carries ? &state : &passing) +=
            typical_elements(&body->arguments.items[i]->type.shape);
    for (int i = carries; i < body->results.count; i++)
        passing += typical_elements(&body->results.items[i]->type.shape);
    return passing && is_far_wider(state, passing) ? state : 0;
}

static bool leads_only_to(const Uses *uses, const Value *value, const Op **sum, int depth) {
    Users users = users_of(uses, value);
    EACH (i, users) {
        const Op *user = users.items[i];
        if (!user || !depth) return false;
        if (user->kind == OP_ELEMENTWISE || user->kind == OP_TRANSPOSE) {
            if (!leads_only_to(uses, op_result(user), sum, depth - 1)) return false;
            continue;
        }
        if ((user->kind != OP_REDUCE && user->kind != OP_CONTRACT) || (*sum && *sum != user))
            return false;
        *sum = user;
    }
    return true;
}

const Op *only_reading_sum(const Uses *uses, const Op *loop) {
    const Op *sum = NULL;
    const Value *output = NULL;
    for (int i = loop->attributes.count; i < loop->results.count; i++)
        if (!leads_only_to(uses, output = loop->results.items[i], &sum, DEEPEST_READER))
            return NULL;
    if (!sum || summed_shape(sum).rank != 1) return NULL;
    return value_rank(op_result(sum)) == value_rank(output) - 1 ? sum : NULL;
}
