/* If, Loop and Scan, as the language's own `if`, `recur` and `while`. */
#include "frontend/onnx/writer.h"

#include <inttypes.h>

static void need_all(Wires wires) {
    EACH (i, wires)
        need_wire(wires.items[i]);
}

static Graph *branch_of(const Node *node, int number) {
    return node_graph(node, number ? "else_branch" : "then_branch");
}

static bool may_take(const Node *node, int number) {
    const Contents *condition = node->inputs.items[0]->literal;
    return !condition || condition->count != 1 || condition->items->scalar.integer != number;
}

static void need_if(Importer *importer, const Node *node) {
    need_wire(node->inputs.items[0]);
    for (int number = 0; number < 2; number++) {
        if (!may_take(node, number)) continue;
        EACH (i, node->outputs)
            if (node->outputs.items[i] && node->outputs.items[i]->is_needed)
                need_wire(branch_of(node, number)->outputs.items[i]);
        need_inputs(importer, branch_of(node, number));
    }
}

static void write_branch(Writer *writer, const Node *node, const Graph *branch) {
    write_nodes(writer, branch);
    EACH (i, node->outputs)
        if (node->outputs.items[i] && node->outputs.items[i]->is_needed)
            write_line(writer, node, "%s = %s", target_text(node->outputs.items[i]),
                       wire_text(writer, branch->outputs.items[i]));
}

static void write_if(Writer *writer, const Node *node) {
    if (!may_take(node, 0) || !may_take(node, 1)) {
        write_branch(writer, node, branch_of(node, !may_take(node, 0)));
        return;
    }
    write_line(writer, node, "if %s(%s) {", library_name(writer, "truth"),
               wire_text(writer, node->inputs.items[0]));
    for (int number = 0; number < 2; number++) {
        writer->depth++;
        write_branch(writer, node, branch_of(node, number));
        writer->depth--;
        write_line(writer, node, "%s", number ? "}" : "} else {");
    }
}

static const char *pattern_text(Arena *arena, Names names) {
    if (names.count <= 1) return names.count ? names.items[0] : "_";
    return string_format(arena, "(%s)", join_texts(arena, names));
}

void begin_recurrence(Writer *writer, const Node *node, const Recurrence *recurrence) {
    Arena *arena = writer->arena;
    Text head = {.arena = arena};
    text_append(&head, pattern_text(arena, recurrence->stacks));
    if (recurrence->carries.count)
        text_format(&head, ", %s", pattern_text(arena, recurrence->lasts));
    text_append(&head, " = recur");
    if (recurrence->sequences.count)
        text_format(&head, " %s", join_texts(arena, recurrence->sequences));
    if (recurrence->length) text_format(&head, " over %s", recurrence->length);
    if (recurrence->carries.count)
        text_format(&head, " from %s with final", join_texts(arena, recurrence->carries));
    write_line(writer, node, "%s {", text_string(&head));
    writer->depth++;
}

void end_recurrence(Writer *writer, const Node *node, const Recurrence *recurrence) {
    if (recurrence->yields.count)
        write_line(writer, node, "yield %s", join_texts(writer->arena, recurrence->yields));
    if (recurrence->nexts.count)
        write_line(writer, node, "next %s", join_texts(writer->arena, recurrence->nexts));
    writer->depth--;
    write_line(writer, node, "}");
}

static void add_carry(Writer *writer, Recurrence *recurrence, Carry carry) {
    Arena *arena = writer->arena;
    PUSH(arena, recurrence->carries,
         string_format(arena, "%s = %s", target_text(carry.current),
                       wire_text(writer, carry.start)));
    PUSH(arena, recurrence->nexts, wire_text(writer, carry.next));
    PUSH(arena, recurrence->lasts, target_text(carry.last));
}

static void need_scan(Importer *importer, const Node *node) {
    const Graph *body = node_graph(node, "body");
    need_all(node->inputs);
    need_all(body->outputs);
    need_inputs(importer, body);
}

static int64_t listed_integer(const Node *node, const char *name, int position) {
    const Attribute *list = node_attribute(node, name);
    return list && (size_t)position < list->value->n_ints ? list->value->ints[position] : 0;
}

/* Wraps the text in a call of the library's `function`, which moves and reverses a Scan's axis, if
 * the node's attributes ask for that. */
static const char *oriented(Writer *writer, const Node *node, const char *function, int position,
                            const char *text) {
    Arena *arena = writer->arena;
    int64_t axis = listed_integer(node, string_format(arena, "%s_axes", function), position);
    bool reverses = listed_integer(node, string_format(arena, "%s_directions", function), position);
    if (!axis && !reverses) return text;
    return string_format(arena, "%s(%s, %" PRId64 "%s)", library_name(writer, function), text, axis,
                         reverses ? ", backwards=true" : "");
}

static void write_scan(Writer *writer, const Node *node) {
    Arena *arena = writer->arena;
    const Graph *body = node_graph(node, "body");
    int carries = node->inputs.count - scan_input_count(node);
    Recurrence recurrence = {0};
    for (int i = 0; i < carries; i++)
        add_carry(writer, &recurrence,
                  (Carry){CARRY_PLAIN, node->inputs.items[i], body->inputs.items[i],
                          body->outputs.items[i], node->outputs.items[i]});
    for (int i = carries; i < node->inputs.count; i++)
        PUSH(arena, recurrence.sequences,
             string_format(arena, "%s in %s along 0", target_text(body->inputs.items[i]),
                           oriented(writer, node, "scan_input", i - carries,
                                    wire_text(writer, node->inputs.items[i]))));
    for (int i = carries; i < node->outputs.count; i++) {
        PUSH(arena, recurrence.yields, wire_text(writer, body->outputs.items[i]));
        PUSH(arena, recurrence.stacks, target_text(node->outputs.items[i]));
    }
    const char *scanned =
        oriented(writer, node, "scan_input", 0, wire_text(writer, node->inputs.items[carries]));
    const char *step =
        count_steps(writer, body, &recurrence, string_format(arena, "len(%s)", scanned));
    begin_recurrence(writer, node, &recurrence);
    write_step(writer, body, step);
    end_recurrence(writer, node, &recurrence);
    EACH (i, recurrence.stacks) {
        const char *stack = recurrence.stacks.items[i];
        const char *turned =
            string_equal(stack, "_") ? stack : oriented(writer, node, "scan_output", i, stack);
        if (turned != stack) write_line(writer, node, "%s = %s", stack, turned);
    }
}

static void need_loop(Importer *importer, const Node *node) {
    LoopParts loop = dissect_loop(importer, node);
    need_all(node->inputs);
    need_all(loop.yields);
    EACH (i, loop.carries)
        if (loop.carries.items[i].kind != CARRY_COUNTER || !loop.is_counted)
            need_wire(loop.carries.items[i].next);
    EACH (i, loop.bounds)
        need_wire(loop.bounds.items[i].limit);
    if (!loop.is_counted) need_wire(loop.body->outputs.items[0]);
    need_inputs(importer, loop.body);
}

static const char *step_variable(Writer *writer, const LoopParts *loop) {
    const Wire *step = loop->body->inputs.items[0];
    return step->is_needed ? step->variable : new_variable(writer, "step");
}

static const char *write_step_count(Writer *writer, const Node *node, const LoopParts *loop) {
    Arena *arena = writer->arena;
    Names arguments = {0};
    PUSH(arena, arguments, wire_text(writer, node_input(node, 0)));
    PUSH(arena, arguments, wire_text(writer, node_input(node, 1)));
    EACH (i, loop->bounds) {
        Bound bound = loop->bounds.items[i];
        PUSH(arena, arguments,
             string_format(arena, "%s - %s - %" PRId64, wire_text(writer, bound.limit),
                           bound.start ? wire_text(writer, bound.start) : "0", bound.offset));
    }
    const char *steps = new_variable(writer, "steps");
    write_line(writer, node, "%s = %s(%s)", steps, library_name(writer, "trip_count"),
               join_texts(arena, arguments));
    return steps;
}

/* Writes each counter's value after `steps` steps. */
static void write_counters(Writer *writer, const Node *node, const LoopParts *loop, bool are_last,
                           const char *steps) {
    EACH (i, loop->carries) {
        const Carry *carry = &loop->carries.items[i];
        const Wire *wire = are_last ? carry->last : carry->current;
        if (carry->kind == CARRY_COUNTER && wire && wire->is_needed)
            write_line(writer, node, "%s = %s(%s, %s)", wire->variable,
                       library_name(writer, "count_on"), wire_text(writer, carry->start), steps);
    }
}

static void write_counted_loop(Writer *writer, const Node *node, const LoopParts *loop) {
    Arena *arena = writer->arena;
    const char *steps = write_step_count(writer, node, loop), *step = step_variable(writer, loop);
    Recurrence recurrence = {0};
    PUSH(arena, recurrence.sequences,
         string_format(arena, "%s in arange(%s) along 0", step, steps));
    EACH (i, loop->carries) {
        Carry carry = loop->carries.items[i];
        if (carry.kind == CARRY_PLAIN) add_carry(writer, &recurrence, carry);
        if (carry.kind != CARRY_COLLECTOR) continue;
        PUSH(arena, recurrence.yields, wire_text(writer, carry.next));
        PUSH(arena, recurrence.stacks, target_text(carry.last));
    }
    EACH (i, loop->yields) {
        PUSH(arena, recurrence.yields, wire_text(writer, loop->yields.items[i]));
        PUSH(arena, recurrence.stacks, target_text(loop->stacks.items[i]));
    }
    if (recurrence.carries.count || recurrence.yields.count) {
        begin_recurrence(writer, node, &recurrence);
        write_counters(writer, node, loop, false, step);
        write_step(writer, loop->body, step);
        end_recurrence(writer, node, &recurrence);
    }
    write_counters(writer, node, loop, true, steps);
    EACH (i, loop->carries) {
        Carry carry = loop->carries.items[i];
        if (carry.kind == CARRY_COLLECTOR && carry.last && carry.last->is_needed)
            write_line(writer, node, "%s = %s(%s, %s)", carry.last->variable,
                       library_name(writer, "collected"), wire_text(writer, carry.start),
                       carry.last->variable);
    }
}

static void write_open_loop(Writer *writer, const Node *node, const LoopParts *loop) {
    Arena *arena = writer->arena;
    Recurrence parts = {0};
    bool collects = loop->yields.count > 0;
    EACH (i, loop->carries) {
        add_carry(writer, &parts, loop->carries.items[i]);
        collects |= loop->carries.items[i].kind == CARRY_COLLECTOR;
    }
    if (collects)
        refuse(
            writer->importer,
            "%s collects an output from each step, but stops on data, which can't decide a shape",
            node_label(writer->importer, node));
    const char *step = step_variable(writer, loop), *going = new_variable(writer, "going");
    const char *limit = wire_text(writer, node_input(node, 0)),
               *test = library_name(writer, "goes_on");
    write_line(writer, node,
               "_, _, %s = while %s over %s(%s) from %s = i64(0), %s = %s(%s, 0, %s), %s {",
               join_texts(arena, parts.lasts), going, library_name(writer, "step_limit"), limit,
               step, going, test, wire_text(writer, node_input(node, 1)), limit,
               join_texts(arena, parts.carries));
    writer->depth++;
    write_step(writer, loop->body, step);
    write_line(writer, node, "next %s + 1, %s(%s, %s + 1, %s), %s", step, test,
               wire_text(writer, loop->body->outputs.items[0]), step, limit,
               join_texts(arena, parts.nexts));
    writer->depth--;
    write_line(writer, node, "}");
}

static void write_loop(Writer *writer, const Node *node) {
    LoopParts loop = dissect_loop(writer->importer, node);
    (loop.is_counted ? write_counted_loop : write_open_loop)(writer, node, &loop);
}

typedef struct Control {
    const char *type;
    void (*need)(Importer *importer, const Node *node);
    void (*write)(Writer *writer, const Node *node);
} Control;

static const Control *find_control(const Node *node) {
    static const Control controls[] = {{"If", need_if, write_if},
                                       {"Loop", need_loop, write_loop},
                                       {"Scan", need_scan, write_scan}};
    for (int i = 0; i < COUNT_OF(controls); i++)
        if (node_is(node, controls[i].type)) return &controls[i];
    return NULL;
}

bool need_control(Importer *importer, const Node *node) {
    const Control *control = find_control(node);
    if (control) control->need(importer, node);
    return control != NULL;
}

bool write_control(Writer *writer, const Node *node) {
    const Control *control = find_control(node);
    if (control) control->write(writer, node);
    return control != NULL;
}
