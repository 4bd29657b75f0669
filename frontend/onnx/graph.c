/* Resolves a model's names. Each graph declares all its wires before it reads any, so nodes may
 * come in any order. A call of a local function is replaced by the function's nodes. */
#include "frontend/onnx/graph.h"

#include <inttypes.h>
#include <string.h>

enum { CALL_DEPTH_LIMIT = 64, NODE_LIMIT = 1000 * 1000 };

/* FunctionProto's `attribute_proto`, which onnx.proto has had since ONNX 1.14. */
enum { FUNCTION_DEFAULTS_FIELD = 11 };

typedef struct Namespace {
    const struct Namespace *parent;
    Graph *graph;
    Map wires;
    Onnx__OperatorSetIdProto **opsets;
    size_t opset_count;
    const Node *call; /* inside a function; its attributes include the defaults */
    int depth;
} Namespace;

/* What stands for an input that a function's caller leaves out. */
static const Wire omitted = {.name = ""};

bool node_is(const Node *node, const char *type) {
    return node && !*node->domain && string_equal(node->type, type);
}

const Attribute *node_attribute(const Node *node, const char *name) {
    EACH (i, node->attributes)
        if (string_equal(node->attributes.items[i].name, name)) return &node->attributes.items[i];
    return NULL;
}

Wire *node_input(const Node *node, int position) {
    return position < node->inputs.count ? node->inputs.items[position] : NULL;
}

const char *node_label(Importer *importer, const Node *node) {
    Text label = {.arena = importer->arena};
    const Wire *output = node->outputs.count ? node->outputs.items[0] : NULL;
    if (*node->name || !output)
        text_format(&label, "node `%s`", node->name);
    else
        text_format(&label, "the node that gives `%s`", output->name);
    text_format(&label, " (%s%s%s, opset %" PRId64 ")", node->domain, *node->domain ? "." : "",
                node->type, node->opset);
    return text_string(&label);
}

static const char *plain_domain(const char *domain) {
    return !domain || string_equal(domain, "ai.onnx") ? "" : domain;
}

/* The domain's opset version, or 0 if the domain isn't imported. */
static int64_t find_opset(Onnx__OperatorSetIdProto **opsets, size_t count, const char *domain) {
    for (size_t i = 0; i < count; i++)
        if (string_equal(plain_domain(opsets[i]->domain), domain)) return opsets[i]->version;
    return 0;
}

static Wire *declare_wire(Importer *importer, Namespace *names, const char *name) {
    if (!name || !*name) return NULL;
    Wire *wire = NEW(importer->arena, Wire);
    *wire = (Wire){printable(importer, name), .graph = names->graph};
    if (map_get_string(&names->wires, name)) refuse(importer, "`%s` is defined twice", wire->name);
    map_set_string(importer->arena, &names->wires, name, wire);
    PUSH(importer->arena, importer->wires, wire);
    return wire;
}

static Wire *find_wire(Importer *importer, const Namespace *names, const char *name,
                       const Node *reader) {
    Wire *wire = NULL;
    for (const Namespace *outer = names; outer && !wire; outer = outer->parent)
        wire = map_get_string(&outer->wires, name ? name : "");
    if (!wire)
        refuse(importer, "%s reads `%s`, which nothing defines",
               reader ? node_label(importer, reader) : "an output", printable(importer, name));
    if (wire == &omitted) return NULL;
    for (const Graph *graph = names->graph; graph != wire->graph; graph = graph->parent)
        if (graph->parent == wire->graph) PUSH(importer->arena, graph->owner->captures, wire);
    return wire;
}

static Wire *find_output(Importer *importer, const Namespace *names, const char *name) {
    Wire *wire = find_wire(importer, names, name, NULL);
    if (!wire) refuse(importer, "the output `%s` is left out", printable(importer, name));
    return wire;
}

static Node *declare_node(Importer *importer, Namespace *names, const Onnx__NodeProto *proto) {
    Arena *arena = importer->arena;
    Node *node = NEW(arena, Node);
    *node = (Node){printable(importer, proto->name), printable(importer, proto->op_type),
                   .domain = printable(importer, plain_domain(proto->domain))};
    if (names->call && *names->call->name)
        node->name = string_format(arena, "%s/%s", names->call->name, node->name);
    node->opset = find_opset(names->opsets, names->opset_count, node->domain);
    if (!node->opset)
        node->opset = find_opset(importer->model->opset_import, importer->model->n_opset_import,
                                 node->domain);
    for (size_t i = 0; i < proto->n_output; i++) {
        PUSH(arena, node->outputs, declare_wire(importer, names, proto->output[i]));
        if (LAST(node->outputs)) LAST(node->outputs)->producer = node;
    }
    /* A Split makes as many parts as it lists, whether or not they have names. */
    while (node->outputs.count && !LAST(node->outputs) && !node_is(node, "Split"))
        node->outputs.count--;
    if (importer->wires.count > NODE_LIMIT || importer->nodes.count > NODE_LIMIT)
        refuse(importer, "the model has more than %d nodes", NODE_LIMIT);
    PUSH(arena, importer->nodes, node);
    return node;
}

static Graph *read_subgraph(Importer *importer, const Namespace *outer, Node *owner,
                            const Onnx__GraphProto *proto);

static void read_attribute(Importer *importer, const Namespace *names, Node *node,
                           const Onnx__AttributeProto *value) {
    Attribute attribute = {.name = printable(importer, value->name), .value = value};
    if (value->ref_attr_name && *value->ref_attr_name) {
        const Attribute *given =
            names->call ? node_attribute(names->call, value->ref_attr_name) : NULL;
        if (!given) return;
        attribute.value = given->value;
    } else if (value->g) {
        attribute.graph = read_subgraph(importer, names, node, value->g);
    }
    bool is_unstated = string_equal(attribute.name, "output_dtype") && !attribute.value->i;
    if (!is_unstated) PUSH(importer->arena, node->attributes, attribute);
}

static const Onnx__FunctionProto *find_function(Importer *importer, const Node *node) {
    const Onnx__FunctionProto *found = NULL;
    for (size_t i = 0; i < importer->model->n_functions; i++) {
        const Onnx__FunctionProto *function = importer->model->functions[i];
        if (!function->name || !string_equal(function->name, node->type) ||
            !string_equal(plain_domain(function->domain), node->domain))
            continue;
        if (found)
            refuse(importer, "%s calls an overloaded function, which isn't supported",
                   node_label(importer, node));
        found = function;
    }
    return found;
}

/* Appends a function's default attributes to a call. The caller's own attributes come first, and so
 * take precedence. */
static void add_defaults(Importer *importer, const Onnx__FunctionProto *function, Node *call) {
    Messages defaults = repeated_field(importer, &function->base, FUNCTION_DEFAULTS_FIELD,
                                       &onnx__attribute_proto__descriptor);
    EACH (i, defaults) {
        const Onnx__AttributeProto *value = defaults.items[i];
        PUSH(importer->arena, call->attributes,
             (Attribute){.name = printable(importer, value->name), .value = value});
    }
}

static void read_nodes(Importer *importer, Namespace *names, Onnx__NodeProto **protos,
                       size_t count);

static void add_identity(Importer *importer, const Node *call, Wire *input, Wire *output) {
    Node *node = output->producer = NEW(importer->arena, Node);
    *node = (Node){call->name, "Identity", "", .opset = NEWEST_OPSET};
    PUSH(importer->arena, node->inputs, input);
    PUSH(importer->arena, node->outputs, output);
    PUSH(importer->arena, output->graph->nodes, node);
}

static void inline_call(Importer *importer, const Namespace *caller, Node *call,
                        const Onnx__FunctionProto *function) {
    Namespace names = {.graph = caller->graph,
                       .opsets = function->opset_import,
                       .opset_count = function->n_opset_import,
                       .call = call,
                       .depth = caller->depth + 1};
    if (names.depth > CALL_DEPTH_LIMIT)
        refuse(importer, "the function `%s` calls itself, or is nested too deeply", call->type);
    if (call->inputs.count > (int)function->n_input ||
        call->outputs.count > (int)function->n_output)
        refuse(importer, "%s has more inputs or outputs than its function",
               node_label(importer, call));
    add_defaults(importer, function, call);
    for (size_t i = 0; i < function->n_input; i++) {
        const Wire *given = node_input(call, (int)i);
        map_set_string(importer->arena, &names.wires, function->input[i], given ? given : &omitted);
    }
    read_nodes(importer, &names, function->node, function->n_node);
    EACH (i, call->outputs)
        if (call->outputs.items[i])
            add_identity(importer, call, find_output(importer, &names, function->output[i]),
                         call->outputs.items[i]);
}

static void set_stored_type(Wire *wire, int data_type) {
    wire->held_type = held_type_of(data_type);
    wire->is_half = element_is_half(element_of_data_type(data_type));
}

static void read_node(Importer *importer, const Namespace *names, Node *node,
                      const Onnx__NodeProto *proto) {
    for (size_t i = 0; i < proto->n_input; i++)
        PUSH(importer->arena, node->inputs,
             *proto->input[i] ? find_wire(importer, names, proto->input[i], node) : NULL);
    while (node->inputs.count && !LAST(node->inputs))
        node->inputs.count--;
    for (size_t i = 0; i < proto->n_attribute; i++)
        read_attribute(importer, names, node, proto->attribute[i]);
    const Onnx__FunctionProto *function = find_function(importer, node);
    Wire *only = node->outputs.count == 1 ? node->outputs.items[0] : NULL;
    if (only && node_is(node, "Constant")) {
        only->constant = read_constant_node(importer, node);
        set_stored_type(only, stated_held_type(node));
    }
    if (function)
        inline_call(importer, names, node, function);
    else if (!only || !only->constant)
        PUSH(importer->arena, names->graph->nodes, node);
}

static void read_nodes(Importer *importer, Namespace *names, Onnx__NodeProto **protos,
                       size_t count) {
    Nodes nodes = {0};
    for (size_t i = 0; i < count; i++)
        PUSH(importer->arena, nodes, declare_node(importer, names, protos[i]));
    EACH (i, nodes)
        read_node(importer, names, nodes.items[i], protos[i]);
}

static InputRole input_role(const Onnx__ValueInfoProto *input) {
    if (string_equal(input->doc_string, "sluice.param")) return INPUT_PARAMETER;
    return string_equal(input->doc_string, "sluice.buffer") ? INPUT_BUFFER : INPUT_ARGUMENT;
}

/* An input that has an initializer is that constant, unless the user overrides the model's own. */
static void declare_sources(Importer *importer, Namespace *names, const Onnx__GraphProto *proto) {
    if (proto->n_sparse_initializer) refuse(importer, "sparse initializers aren't supported");
    for (size_t i = 0; i < proto->n_initializer; i++) {
        Wire *wire = declare_wire(importer, names, proto->initializer[i]->name);
        if (!wire) continue;
        wire->constant = read_constant(importer, proto->initializer[i], wire->name);
        set_stored_type(wire, proto->initializer[i]->data_type);
    }
    for (size_t i = 0; i < proto->n_input; i++) {
        const char *name = proto->input[i]->name;
        if (!name || !*name) refuse(importer, "an input has no name");
        Wire *wire = map_get_string(&names->wires, name);
        if (!wire || !wire->constant)
            wire = declare_wire(importer, names, name);
        else if (names->graph->parent || !override_default(importer, wire))
            continue;
        wire->type = proto->input[i]->type;
        if (!names->graph->parent && wire->type &&
            wire->type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
            set_stored_type(wire, wire->type->tensor_type->elem_type);
        wire->role = input_role(proto->input[i]);
        PUSH(importer->arena, names->graph->inputs, wire);
    }
}

static Graph *read_subgraph(Importer *importer, const Namespace *outer, Node *owner,
                            const Onnx__GraphProto *proto) {
    Graph *graph = NEW(importer->arena, Graph);
    *graph = (Graph){.parent = outer->graph, .owner = owner};
    PUSH(importer->arena, importer->graphs, graph);
    Namespace names = *outer;
    names.parent = outer;
    names.graph = graph;
    names.wires = (Map){0};
    declare_sources(importer, &names, proto);
    read_nodes(importer, &names, proto->node, proto->n_node);
    for (size_t i = 0; i < proto->n_output; i++)
        PUSH(importer->arena, graph->outputs,
             find_output(importer, &names, proto->output[i]->name));
    return graph;
}

void read_graph(Importer *importer) {
    const Onnx__ModelProto *model = importer->model = decode_message(
        importer, &onnx__model_proto__descriptor, (const uint8_t *)importer->file->text,
        importer->file->length, "an ONNX model");
    if (!model->graph || !model->n_opset_import)
        refuse(importer, "the file has no %s: it is truncated, or not an ONNX model",
               model->graph ? "opset" : "graph");
    Namespace outermost = {.opsets = model->opset_import, .opset_count = model->n_opset_import};
    importer->graph = read_subgraph(importer, &outermost, NULL, model->graph);
    if (!importer->graph->outputs.count) refuse(importer, "the graph has no outputs");
    order_graphs(importer);
}
