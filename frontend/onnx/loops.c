/* ONNX's Loop may stop at any step, and passes all its state as carries. Most Loops just count
 * their steps, and those become `recur`:
 *
 *     Loop(limit, true, 0, n, h) {                      recur step in arange(min(limit, n))
 *       (_, _, i, n, h):                       ->           from h = h {
 *       give i + 1 < n, i + 1, n, f(h, i)                 next f(h, step)
 *     }                                                 } */
#include "frontend/onnx/graph.h"

/* How many of a Loop's inputs, and of its body's outputs, precede the carries. */
enum { LOOP_INPUTS = 2, BODY_OUTPUTS = 1, TRACE_LIMIT = 8 };

Graph *node_graph(const Node *node, const char *attribute) {
    return node_attribute(node, attribute)->graph;
}

int scan_input_count(const Node *node) {
    const Attribute *count = node_attribute(node, "num_scan_inputs");
    return count && count->value->i > 0 && count->value->i <= node->inputs.count
               ? (int)count->value->i
               : 0;
}

static int carry_count(const Node *loop) {
    return node_graph(loop, "body")->inputs.count - LOOP_INPUTS;
}

static bool has_inputs(const Node *node, int first, int end) {
    for (int i = first; i < end; i++)
        if (!node_input(node, i)) return false;
    return node->inputs.count <= end;
}

/* Outputs that are left out at the end are put back, so that positions match the graph's. */
static bool fits_graph(Importer *importer, Node *node) {
    bool is_if = node_is(node, "If"), is_loop = node_is(node, "Loop");
    const Graph *graph = node_graph(node, is_if ? "then_branch" : "body");
    int outputs = graph->outputs.count - (is_loop ? BODY_OUTPUTS : 0), inputs = graph->inputs.count;
    if (node->outputs.count > outputs) return false;
    while (node->outputs.count < outputs)
        PUSH(importer->arena, node->outputs, NULL);
    if (is_loop)
        return inputs >= LOOP_INPUTS && outputs >= carry_count(node) &&
               has_inputs(node, LOOP_INPUTS, inputs);
    if (!is_if)
        return scan_input_count(node) && has_inputs(node, 0, inputs) &&
               outputs >= inputs - scan_input_count(node);
    const Graph *other = node_graph(node, "else_branch");
    return has_inputs(node, 0, 1) && !inputs && !other->inputs.count &&
           other->outputs.count == outputs;
}

static void remove_wire(Wires *wires, int position) {
    for (wires->count--; position < wires->count; position++)
        wires->items[position] = wires->items[position + 1];
}

static void drop_unchanging_carries(Node *loop) {
    Graph *body = node_graph(loop, "body");
    for (int i = carry_count(loop) - 1; i >= 0; i--) {
        Wire *current = body->inputs.items[LOOP_INPUTS + i], *last = loop->outputs.items[i];
        if (body->outputs.items[BODY_OUTPUTS + i] != current) continue;
        current->alias = loop->inputs.items[LOOP_INPUTS + i];
        if (last) last->alias = current->alias;
        remove_wire(&loop->inputs, LOOP_INPUTS + i);
        remove_wire(&body->inputs, LOOP_INPUTS + i);
        remove_wire(&body->outputs, BODY_OUTPUTS + i);
        remove_wire(&loop->outputs, i);
    }
}

static bool is_invariant(const Wire *wire, const Graph *body) {
    return !wire || wire->graph != body || wire->constant || wire->literal;
}

static bool is_control(const Node *node) {
    return node_is(node, "If") || node_is(node, "Loop") || node_is(node, "Scan");
}

/* An index that the data gives may be out of range, which matters only if the loop takes a step. */
static bool checks_an_index(const Node *node) {
    static const char *const lookups[] = {
        "Gather",          "GatherElements", "GatherND",   "Scatter",
        "ScatterElements", "ScatterND",      "SequenceAt", "Slice"};
    bool is_lookup = false, is_known = true;
    for (int i = 0; i < COUNT_OF(lookups); i++)
        is_lookup |= node_is(node, lookups[i]);
    for (int i = 1; i < node->inputs.count; i++) {
        const Wire *input = node->inputs.items[i];
        is_known &= !input || input->constant || input->literal;
    }
    return is_lookup && !is_known;
}

static void hoist_invariants(Importer *importer, Graph *graph, Graph *body) {
    int kept = 0;
    EACH (i, body->nodes) {
        Node *node = body->nodes.items[i];
        bool stays = is_control(node) || node->draw || checks_an_index(node);
        EACH (j, node->inputs)
            stays |= !is_invariant(node->inputs.items[j], body);
        if (stays) {
            body->nodes.items[kept++] = node;
            continue;
        }
        PUSH(importer->arena, graph->nodes, node);
        EACH (j, node->outputs)
            if (node->outputs.items[j]) node->outputs.items[j]->graph = graph;
    }
    body->nodes.count = kept;
}

static const Contents *literal_true(Importer *importer) {
    static const uint8_t one = 1;
    return constant_contents(importer, &(OnnxTensor){"", ELEMENT_BOOL, .count = 1, .data = &one});
}

static void prepare_graph(Importer *importer, Graph *graph) {
    EACH (i, graph->nodes) {
        Node *node = graph->nodes.items[i];
        if (is_control(node) && !fits_graph(importer, node))
            refuse(importer, "the inputs and outputs of %s don't match its graph's",
                   node_label(importer, node));
        if (!node_is(node, "Loop")) continue;
        node_graph(node, "body")->inputs.items[1]->literal = literal_true(importer);
        drop_unchanging_carries(node);
    }
    resolve_aliases(importer);
    Nodes nodes = graph->nodes;
    graph->nodes = (Nodes){0};
    EACH (i, nodes) {
        Node *node = nodes.items[i];
        if (node_is(node, "Loop")) hoist_invariants(importer, graph, node_graph(node, "body"));
        PUSH(importer->arena, graph->nodes, node);
    }
}

void prepare_control(Importer *importer) {
    for (int i = importer->graphs.count - 1; i >= 0; i--)
        prepare_graph(importer, importer->graphs.items[i]);
    resolve_aliases(importer);
}

/* If the wire only reshapes or casts another wire's single value, returns that wire. Otherwise
 * NULL. */
static Wire *rewrapped(const Wire *wire, Element cast) {
    const Node *node = wire->producer;
    if (node_is(node, "Squeeze") || node_is(node, "Unsqueeze") || node_is(node, "Reshape"))
        return node_input(node, 0);
    const Attribute *to = node_is(node, "Cast") ? node_attribute(node, "to") : NULL;
    Element element = to ? element_of_data_type((int)to->value->i) : ELEMENT_COUNT;
    bool is_alike = element == cast || (element == ELEMENT_I32 && cast == ELEMENT_I64) ||
                    (element == ELEMENT_F64 && cast == ELEMENT_F32);
    return is_alike ? node_input(node, 0) : NULL;
}

static bool is_number(const Wire *wire, Element element, int64_t number) {
    while (!wire->literal && rewrapped(wire, element))
        wire = rewrapped(wire, element);
    const Contents *literal = wire->literal;
    return literal && listed_count(&literal->type.shape) == 1 && !literal->items->size &&
           (literal->type.element == element ||
            (literal->type.element == ELEMENT_I32 && element == ELEMENT_I64)) &&
           literal->items->scalar.integer == number;
}

/* x, if the wire is x + 1; else NULL. */
static Wire *predecessor(const Wire *wire) {
    const Node *sum = wire->held_type ? NULL : wire->producer; /* A sum of uint16 may wrap. */
    for (int side = 0; side < 2 && node_is(sum, "Add"); side++)
        if (is_number(sum->inputs.items[side], ELEMENT_I64, 1)) return sum->inputs.items[!side];
    return NULL;
}

static Carry dissect_carry(const Node *loop, const Graph *body, int position) {
    Carry carry = {CARRY_PLAIN, loop->inputs.items[LOOP_INPUTS + position],
                   body->inputs.items[LOOP_INPUTS + position],
                   body->outputs.items[BODY_OUTPUTS + position], loop->outputs.items[position]};
    const Node *insert = carry.next->producer;
    if (predecessor(carry.next) == carry.current && !loop->is_open) {
        carry.kind = CARRY_COUNTER;
    } else if (node_is(insert, "SequenceInsert") && insert->inputs.count == 2 &&
               insert->inputs.items[0] == carry.current && carry.current->readers == 1 &&
               carry.next->readers == 1) {
        carry.kind = CARRY_COLLECTOR;
        carry.next = insert->inputs.items[1];
    }
    return carry;
}

static bool add_bound(Importer *importer, LoopParts *loop, Wire *count, Wire *limit) {
    Bound bound = {.limit = limit};
    for (int i = 0; count && i < TRACE_LIMIT && is_invariant(limit, loop->body); i++) {
        EACH (j, loop->carries) {
            const Carry *carry = &loop->carries.items[j];
            if (carry->kind == CARRY_COUNTER && carry->current == count) bound.start = carry->start;
        }
        if (bound.start || count == loop->body->inputs.items[0]) {
            PUSH(importer->arena, loop->bounds, bound);
            return true;
        }
        bound.offset += predecessor(count) != NULL;
        /* Keras compares its counters as floats. */
        Wire *uncast = rewrapped(count, ELEMENT_F32);
        count = predecessor(count) ? predecessor(count)
                : uncast           ? uncast
                                   : rewrapped(count, ELEMENT_I64);
    }
    return false;
}

static bool add_bounds(Importer *importer, LoopParts *loop, const Wire *condition, int depth) {
    if (!condition || depth > TRACE_LIMIT) return false;
    if (is_number(condition, ELEMENT_BOOL, true)) return true;
    const Node *node = condition->producer;
    Wire *const *sides = node ? node->inputs.items : NULL;
    if (node_is(node, "Less")) return add_bound(importer, loop, sides[0], sides[1]);
    if (node_is(node, "Greater")) return add_bound(importer, loop, sides[1], sides[0]);
    if (node_is(node, "And"))
        return add_bounds(importer, loop, sides[0], depth + 1) &&
               add_bounds(importer, loop, sides[1], depth + 1);
    return add_bounds(importer, loop, rewrapped(condition, ELEMENT_BOOL), depth + 1);
}

LoopParts dissect_loop(Importer *importer, const Node *node) {
    Arena *arena = importer->arena;
    LoopParts loop = {.body = node_graph(node, "body")};
    for (int i = 0; i < carry_count(node); i++)
        PUSH(arena, loop.carries, dissect_carry(node, loop.body, i));
    for (int i = loop.carries.count; i < node->outputs.count; i++) {
        if (!node->outputs.items[i]) continue;
        PUSH(arena, loop.yields, loop.body->outputs.items[BODY_OUTPUTS + i]);
        PUSH(arena, loop.stacks, node->outputs.items[i]);
    }
    /* The body's condition counts even if the node leaves out the first one, as in ONNX Runtime. */
    const Wire *condition = loop.body->outputs.items[0];
    loop.is_counted = !node->is_open && (condition == node_input(node, 1) ||
                                         add_bounds(importer, &loop, condition, 0));
    return loop;
}
