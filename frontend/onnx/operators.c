/* An operator is supported if the library has a function of its name, and so is an attribute if
 * that function has an argument of its name. Inputs go by position. Three arguments are special:
 * `opset` gets the node's opset, `outputs` its number of outputs, and `is_packed` is false if its
 * first input has fewer than 8 bits, which reading it has unpacked. An operator of
 * "com.microsoft" that has a namesake in ONNX's domain is a function such as `MicrosoftAttention`.
 */
#include "frontend/onnx/graph.h"

#include "support/file.h"

#include <ctype.h>

static const char *const library_files[] = {
    "common",           "numbers",    "elementwise", "shapes",      "indexing",
    "selection",        "reductions", "layers",      "convolution", "recurrent",
    "attention",        "signal",     "sequences",   "quantized",   "random",
    "linear_attention", "sampling",   "packing",     "microsoft",   "fused",
    "fused_attention",  "ml",         "torch"};

/* The files whose operators aren't in ONNX's own domain. */
static const struct {
    const char *file, *domain;
} domains[] = {{"microsoft", "com.microsoft"},
               {"fused", "com.microsoft"},
               {"fused_attention", "com.microsoft"},
               {"ml", "ai.onnx.ml"},
               {"torch", "sluice"}};

/* The operators of ONNX's own domain that another has too, with the same meaning. */
static const struct {
    const char *type, *domain;
} borrowed[] = {{"CausalConvWithState", "com.microsoft"},
                {"DequantizeLinear", "com.microsoft"},
                {"Gelu", "com.microsoft"},
                {"GridSample", "com.microsoft"},
                {"LinearAttention", "com.microsoft"},
                {"QuantizeLinear", "com.microsoft"},
                {"Trilu", "com.microsoft"},
                {"Expm1", "sluice"},
                {"Log1p", "sluice"}};

static const struct {
    const char *type, *symbol;
} infixes[] = {{"Add", "+"},        {"Sub", "-"},          {"Mul", "*"},
               {"MatMul", "@"},     {"Equal", "=="},       {"Less", "<"},
               {"Greater", ">"},    {"LessOrEqual", "<="}, {"GreaterOrEqual", ">="},
               {"And", "&"},        {"Or", "|"},           {"Xor", "^"},
               {"BitwiseAnd", "&"}, {"BitwiseOr", "|"},    {"BitwiseXor", "^"}};

static void load_file(Importer *importer, const char *name) {
    Arena *arena = importer->arena;
    Source *source = NEW(arena, Source);
    source->path =
        string_format(arena, "%s/std/onnx/%s.slc", importer->options->library_path, name);
    source->text = file_read_text(arena, source->path, &source->length, importer->bailout.error);
    if (!source->text) refuse(importer, "the standard library can't be read");
    Statements statements = slc_parse(arena, &importer->bailout, source);
    EACH (i, statements) {
        if (statements.items[i]->kind != STATEMENT_DEFINITION) continue;
        Operator *function = NEW(arena, Operator);
        *function = (Operator){name, statements.items[i]->definition};
        PUSH(arena, importer->operators, function);
        map_set_string(arena, &importer->operators_by_name, function->definition->name, function);
    }
}

void load_operators(Importer *importer) {
    if (!importer->options->library_path) refuse(importer, "the standard library can't be found");
    for (int i = 0; i < COUNT_OF(library_files); i++)
        load_file(importer, library_files[i]);
}

const Operator *find_operator(const Importer *importer, const char *name) {
    return map_get_string(&importer->operators_by_name, name);
}

int find_formal(const Operator *function, const char *name) {
    EACH (i, function->definition->arguments)
        if (string_equal(function->definition->arguments.items[i].name, name)) return i;
    return -1;
}

const char *infix_symbol(const Node *node) {
    for (int i = 0; i < COUNT_OF(infixes); i++)
        if (node_is(node, infixes[i].type)) return infixes[i].symbol;
    return NULL;
}

static bool is_plain(const Onnx__AttributeProto *value) {
    return !value->g && !value->n_graphs && !value->n_tensors && !value->sparse_tensor &&
           !value->n_sparse_tensors && !value->tp && !value->n_type_protos;
}

/* Whether a node can give this data type. A tensor that is an attribute can't have a held one. */
static bool is_given(const Attribute *attribute, int data_type) {
    return data_type_is_element(data_type) || (held_type_of(data_type) && !attribute->value->t);
}

bool names_data_type(const Attribute *attribute) {
    return string_equal(attribute->name, "to") || string_equal(attribute->name, "dtype") ||
           string_equal(attribute->name, "output_datatype") ||
           string_equal(attribute->name, "output_dtype") ||
           string_equal(attribute->name, "output_type");
}

static const char *control_objection(const Node *node) {
    bool is_if = node_is(node, "If");
    const Attribute *first = node_attribute(node, is_if ? "then_branch" : "body"),
                    *second = is_if ? node_attribute(node, "else_branch") : first;
    if (!first || !first->graph || !second || !second->graph) return "it lacks its graph";
    return node_is(node, "Scan") && node->opset < 9 ? "its form with a batch axis" : NULL;
}

static const char *operator_domain(const Operator *function) {
    for (int i = 0; function && i < COUNT_OF(domains); i++)
        if (string_equal(function->file, domains[i].file)) return domains[i].domain;
    return "";
}

const Operator *node_operator(const Importer *importer, const Node *node) {
    const Operator *namesake =
        string_equal(node->domain, "com.microsoft")
            ? find_operator(importer, string_format(importer->arena, "Microsoft%s", node->type))
            : NULL;
    return namesake ? namesake : find_operator(importer, node->type);
}

static bool is_in_domain(const Node *node, const Operator *function) {
    for (int i = 0; i < COUNT_OF(borrowed); i++)
        if (string_equal(node->type, borrowed[i].type) &&
            string_equal(node->domain, borrowed[i].domain))
            return true;
    return string_equal(node->domain, operator_domain(function));
}

/* Why the node can't be translated. Returns NULL if it can, and an empty text if the operator
 * itself is unknown. */
static const char *objection(Importer *importer, const Node *node) {
    Arena *arena = importer->arena;
    const Operator *function = node_operator(importer, node);
    if (!is_in_domain(node, function) || !isupper((unsigned char)*node->type)) return "";
    if (node->opset < 1) return "the model gives its domain no opset";
    if (node->opset > NEWEST_OPSET && !importer->import->note)
        importer->import->note = string_format(
            arena,
            "the model has opset %lld; its operators are taken to mean what they do in opset %d",
            (long long)node->opset, NEWEST_OPSET);
    if (node_is(node, "If") || node_is(node, "Loop") || node_is(node, "Scan"))
        return control_objection(node);
    if (node_is(node, "Constant")) return "its kind of value";
    if (!function && !infix_symbol(node)) return "";
    if (!function && (node->inputs.count != 2 || !node->inputs.items[0]))
        return "it needs two inputs";
    EACH (i, node->attributes) {
        const Attribute *attribute = &node->attributes.items[i];
        if (!function || find_formal(function, attribute->name) < 0 || !is_plain(attribute->value))
            return string_format(arena, "its attribute `%s`", attribute->name);
        const Onnx__TensorProto *tensor = attribute->value->t;
        int type = tensor ? tensor->data_type : (int)attribute->value->i;
        if ((tensor || names_data_type(attribute)) && !is_given(attribute, type))
            return string_format(arena, "it gives %s", data_type_name(type));
    }
    if (node->outputs.count > 1 && (!function || find_formal(function, "outputs") < 0))
        return "its outputs after the first";
    return NULL;
}

static int list_objections(Importer *importer, const Graph *graph, Text *list) {
    int count = 0;
    EACH (i, graph->nodes) {
        const Node *node = graph->nodes.items[i];
        const char *reason = objection(importer, node);
        if (reason)
            text_format(list, "\n  %s%s%s", node_label(importer, node), *reason ? ": " : "",
                        reason);
        count += reason != NULL;
        EACH (j, node->attributes)
            if (node->attributes.items[j].graph)
                count += list_objections(importer, node->attributes.items[j].graph, list);
    }
    return count;
}

void check_operators(Importer *importer) {
    Text list = {.arena = importer->arena};
    int count = list_objections(importer, importer->graph, &list);
    if (count)
        refuse(importer, "%d node%s supported:%s", count, count == 1 ? " isn't" : "s aren't",
               text_string(&list));
}
