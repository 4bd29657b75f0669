/* A graph that draws random numbers gets one more argument, its key. Each node that draws derives a
 * key from that and from its own number, and so does each step of a loop around such a node:
 *
 *     entry forward(x: f32[T], key: i64) -> (y) {
 *       y = RandomNormalLike(x, key=derived_key(key, 1)) */
#include "frontend/onnx/writer.h"

static bool may_train(Importer *importer, const Node *dropout) {
    const Attribute *is_test = node_attribute(dropout, "is_test");
    const Wire *mode = node_input(dropout, 2);
    if (!mode) return is_test && !is_test->value->i;
    const Contents *known = mode->constant ? constant_contents(importer, mode->constant) : NULL;
    return !known || known->count != 1 || known->items->scalar.integer;
}

static bool is_random(Importer *importer, const Node *node) {
    const Operator *function = node_operator(importer, node);
    return function && string_equal(function->file, "random") &&
           (!node_is(node, "Dropout") || may_train(importer, node));
}

static void number_draws_in(Importer *importer, Graph *graph, int *count) {
    int before = *count;
    EACH (i, graph->nodes) {
        Node *node = graph->nodes.items[i];
        if (is_random(importer, node)) node->draw = ++*count;
        EACH (j, node->attributes)
            if (node->attributes.items[j].graph)
                number_draws_in(importer, node->attributes.items[j].graph, count);
    }
    graph->draws = *count > before;
}

void number_draws(Importer *importer) {
    number_draws_in(importer, importer->graph, &(int){0});
}

static bool is_taken(const Onnx__GraphProto *graph, const char *name) {
    for (size_t i = 0; i < graph->n_input; i++)
        if (string_equal(graph->input[i]->name, name)) return true;
    for (size_t i = 0; i < graph->n_output; i++)
        if (string_equal(graph->output[i]->name, name)) return true;
    return false;
}

void add_key(Importer *importer, Signature *signature) {
    if (!importer->graph->draws) return;
    Wire *key = signature->key = NEW(importer->arena, Wire);
    *key = (Wire){is_taken(importer->model->graph, "key") ? "random_key" : "key",
                  .graph = importer->graph};
    PUSH(importer->arena, signature->inputs, (Input){key, .element = ELEMENT_I64});
}

const char *derived_key_text(Writer *writer, const char *number) {
    const char *key =
        writer->step_key ? writer->step_key : wire_text(writer, writer->signature->key);
    return string_format(writer->arena, "%s(%s, %s)", library_name(writer, "derived_key"), key,
                         number);
}

void write_step(Writer *writer, const Graph *body, const char *step) {
    const char *outer = writer->step_key;
    if (body->draws && step) writer->step_key = derived_key_text(writer, step);
    write_nodes(writer, body);
    writer->step_key = outer;
}

const char *count_steps(Writer *writer, const Graph *body, Recurrence *recurrence,
                        const char *length) {
    if (!body->draws) return NULL;
    const char *step = new_variable(writer, "step");
    PUSH(writer->arena, recurrence->sequences,
         string_format(writer->arena, "%s in arange(%s) along 0", step, length));
    return step;
}
