/* Translates statements, each of which extends the frame's current path or ends it. */
#include "frontend/c/translator.h"

enum { MOST_TRIPS = 4096 };

static Value *negation(Translator *t, Value *condition) {
    return build_unary(t->builder, SCALAR_NOT, condition);
}

static void jump(Translator *t, Paths *destination, Path path) {
    if (path.is_taken) PUSH(t->arena, *destination, path);
}

/* Joins the paths that have jumped here, which are those from `first` on. */
static void land(Translator *t, Paths *jumps, int first) {
    Frame *frame = t->frame;
    for (; jumps->count > first; jumps->count--)
        frame->path = c_merge(t, LAST(*jumps).is_taken, LAST(*jumps), frame->path);
}

static void execute_if(Translator *t, const CNode *node) {
    Frame *frame = t->frame;
    Value *condition = c_evaluate_as(t, c_child(node, 0), C_BOOL_TYPE);
    if (value_is_number(condition, 0) || value_is_number(condition, 1)) {
        c_execute(t, c_child(node, value_is_number(condition, 1) ? 1 : 2));
        return;
    }
    Path otherwise = c_fork(t, frame->path, negation(t, condition));
    frame->path = c_fork(t, frame->path, condition);
    c_execute(t, c_child(node, 1));
    Path then = frame->path;
    frame->path = otherwise;
    c_execute(t, c_child(node, 2));
    c_point_at(t, node->span);
    frame->path = c_merge(t, condition, then, frame->path);
}

/* Elements that fail a loop's test leave it as `break` does. */
static void test(Translator *t, const CNode *node) {
    Frame *frame = t->frame;
    if (!node || !frame->path.is_taken) return;
    Value *condition = c_evaluate_as(t, node, C_BOOL_TYPE);
    if (value_is_number(condition, 1)) return;
    jump(t, &frame->breaks, c_fork(t, frame->path, negation(t, condition)));
    frame->path = c_fork(t, frame->path, condition);
}

/* Unrolls a loop until constant folding shows that no element is left in it. */
static void execute_loop(Translator *t, const CNode *node) {
    Frame *frame = t->frame;
    int first_break = frame->breaks.count, first_continue = frame->continues.count;
    c_execute(t, c_child(node, 0));
    if (!node->is_postfix) test(t, c_child(node, 1));
    for (int trip = 0; frame->path.is_taken; trip++) {
        c_point_at(t, node->span);
        if (trip == MOST_TRIPS)
            c_reject(t, "this loop needs a constant bound, of at most %d trips", MOST_TRIPS);
        c_execute(t, c_child(node, 3));
        land(t, &frame->continues, first_continue);
        c_execute(t, c_child(node, 2));
        test(t, c_child(node, 1));
    }
    c_point_at(t, node->span);
    land(t, &frame->breaks, first_break);
}

static Value *matches(Translator *t, CValue selector, const CNode *value) {
    CValue label = {selector.type, c_evaluate_as(t, value, selector.type)};
    return c_binary(t->builder, SCALAR_EQUAL, selector, label).value;
}

/* Whether the statement is, or holds, a label of the switch around it. */
static bool has_label(const CNode *node) {
    if (!node || node->kind == C_SWITCH) return false;
    if (node->kind == C_CASE || node->kind == C_REFUSED) return node->kind == C_CASE;
    EACH (i, node->children)
        if (has_label(c_child(node, i))) return true;
    return false;
}

static Value *matches_no_case(Translator *t, CValue selector, CNodes statements) {
    Value *any = c_constant(t, C_BOOL_TYPE, (Scalar){.integer = 0});
    EACH (i, statements) {
        const CNode *node = statements.items[i];
        for (; node->kind == C_CASE; node = c_child(node, 1))
            if (c_child(node, 0))
                any = c_or(t->builder, any, matches(t, selector, c_child(node, 0)));
        c_enter(t, node); /* which stops at what couldn't be read, since that may be a label */
        if (has_label(node)) c_reject(t, "a `case` must be directly inside its `switch`");
        c_leave(t);
    }
    return negation(t, any);
}

static void execute_switch(Translator *t, const CNode *node) {
    Frame *frame = t->frame;
    int first_break = frame->breaks.count;
    const CNode *body = c_child(node, 1);
    CNodes statements = body->kind == C_BLOCK ? body->children : (CNodes){&body, 1, 0};
    CValue selector = c_evaluate(t, c_child(node, 0));
    Value *is_other = matches_no_case(t, selector, statements);
    Path start = frame->path, skipping = c_fork(t, start, is_other);
    frame->path = (Path){0};
    EACH (i, statements) {
        const CNode *statement = statements.items[i];
        for (; statement->kind == C_CASE; statement = c_child(statement, 1)) {
            const CNode *value = c_child(statement, 0);
            Path falling = frame->path;
            frame->path = start;
            Value *enters = value ? matches(t, selector, value) : is_other;
            if (!value) skipping = (Path){0};
            frame->path = c_merge(t, enters, c_fork(t, start, enters), falling);
        }
        c_execute(t, statement);
    }
    c_point_at(t, node->span);
    jump(t, &frame->breaks, skipping);
    land(t, &frame->breaks, first_break);
}

static void execute_jump(Translator *t, const CNode *node) {
    Frame *frame = t->frame;
    if (node->kind == C_RETURN) {
        Value *result = c_evaluate_as(t, c_child(node, 0), frame->function->result);
        PUSH(t->arena, frame->exits, (Exit){frame->path.is_taken, result});
    } else {
        jump(t, node->kind == C_BREAK ? &frame->breaks : &frame->continues, frame->path);
    }
    frame->path = (Path){0};
}

static void execute_by_kind(Translator *t, const CNode *node) {
    switch (node->kind) {
    case C_BLOCK:
        EACH (i, node->children)
            c_execute(t, c_child(node, i));
        break;
    case C_DECLARE: c_declare(t, node->variable); break;
    case C_IF: execute_if(t, node); break;
    case C_LOOP: execute_loop(t, node); break;
    case C_SWITCH: execute_switch(t, node); break;
    case C_BREAK:
    case C_CONTINUE:
    case C_RETURN: execute_jump(t, node); break;
    default: c_evaluate(t, node); break;
    }
}

void c_execute(Translator *t, const CNode *node) {
    Frame *frame = t->frame;
    Value *is_taken = frame->path.is_taken;
    if (!node || !is_taken) return;
    int jumps = frame->breaks.count + frame->continues.count;
    c_enter(t, node);
    execute_by_kind(t, node);
    c_leave(t);
    /* Unless some elements left by `break` or `continue`, every element that entered and hasn't
     * returned is on the path again. */
    if (frame->path.is_taken && jumps == frame->breaks.count + frame->continues.count)
        frame->path.is_taken = is_taken;
}
