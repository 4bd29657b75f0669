/* Translates a model more than once. A trial run of the first text shows which dimensions are
 * equal, and what the arithmetic on shapes evaluates to. The final text states those results
 * directly:
 *
 *     dim a, b                                        dim a
 *     n = Gather(Shape(x), 0)                  ->
 *     z = Reshape(x + y, Concat(n, [-1]))             z = Reshape(x + y, [a, -1]) */
#include "frontend/onnx/writer.h"

#include <string.h>

/* The most elements in a literal, which is enough for the pads of any tensor. */
enum { LITERAL_LIMIT = 2 * MAX_RANK };

static void make_literal(Importer *importer, Wire *wire) {
    if (wire && wire->constant && wire->constant->count <= LITERAL_LIMIT)
        wire->literal = constant_contents(importer, wire->constant);
}

/* Whether the node's inputs after the first are settings, even if they are stored as weights. */
static bool takes_settings(const Node *node) {
    static const char *const types[] = {"Clip", "Max",   "Min",    "OneHot",  "Pad",
                                        "Pow",  "Range", "Resize", "Upsample"};
    for (int i = 0; i < COUNT_OF(types); i++)
        if (node_is(node, types[i])) return true;
    return false;
}

/* Initializers of floats stay weights, which a checkpoint may replace and a gradient reaches.
 * Narrow integers that are all alike, as zero points often are, become a literal of any size. */
static void choose_literals(Importer *importer) {
    EACH (i, importer->wires) {
        Wire *wire = importer->wires.items[i];
        const OnnxTensor *constant = wire->constant;
        if (!constant || (constant->count && is_replaced(importer, wire))) continue;
        if (wire->producer || !element_is_float(constant->element) || !constant->rank ||
            !constant->count)
            make_literal(importer, wire);
        bool is_levels = element_is_narrow(constant->element) && !wire->is_half;
        const Contents *contents =
            wire->producer || is_levels ? constant_contents(importer, constant) : NULL;
        if (contents && contents->is_filled) wire->literal = contents;
    }
    EACH (i, importer->nodes) {
        const Node *node = importer->nodes.items[i];
        for (int j = 1; j < node->inputs.count && takes_settings(node); j++)
            make_literal(importer, node->inputs.items[j]);
    }
}

static Node *node_at(const Writer *writer, Span span) {
    while (span.source && span.source != &writer->importer->import->source && span.caller)
        span = *span.caller;
    int line = span.line - 1 - writer->header_lines;
    if (span.source != &writer->importer->import->source || line < 0 || line >= writer->lines.count)
        return NULL;
    return (Node *)writer->lines.items[line];
}

/* Whether the input chooses between the branches of an If, as a merged decoder's does. */
static bool is_switch(const Wire *input) {
    EACH (i, input->graph->nodes) {
        const Node *node = input->graph->nodes.items[i];
        if (node_is(node, "If") && node_input(node, 0) == input) return true;
    }
    return false;
}

/* An input whose value was needed. Failing that, a switch: its branches may differ in shape. */
static const char *deciding_input(const Signature *signature, const TrialRun *trial) {
    EACH (i, signature->inputs) {
        const Wire *wire = signature->inputs.items[i].wire;
        if (!signature->inputs.items[i].next &&
            string_equal(wire->variable, trial->deciding_argument))
            return wire->name;
    }
    EACH (i, signature->inputs) {
        const Input *input = &signature->inputs.items[i];
        if (!signature->steps && is_switch(input->wire)) return input->wire->name;
    }
    return NULL;
}

static _Noreturn void report(const Writer *writer, const TrialRun *trial, const Error *error) {
    Importer *importer = writer->importer;
    Text message = {.arena = importer->arena};
    const Node *node = node_at(writer, error->span);
    if (node) text_format(&message, "%s: ", node_label(importer, node));
    text_append(&message, error->message);
    const char *input = importer->import->deciding_input = deciding_input(writer->signature, trial);
    if (input)
        text_format(&message, "; -D %s=... gives that input's value", input);
    else if (strstr(error->message, "run-time") && writer->signature->dimensions.count)
        text_append(&message, "; -D NAME=SIZE fixes a dimension");
    const char *line = span_line_text(importer->arena, span_in_user_code(error->span));
    refuse(importer, "%s%s%s", text_string(&message), *line ? "\n  " : "",
           line + strspn(line, " "));
}

/* If a Loop failed because its number of steps depends on data, marks it to be written as a
 * `while`. That only works for a loop with nothing but plain carries. */
static bool opens_loop(const Writer *writer, const Error *error) {
    Node *node = node_at(writer, error->span);
    if (!node_is(node, "Loop") || node->is_open || !strstr(error->message, "known at compile time"))
        return false;
    LoopParts loop = dissect_loop(writer->importer, node);
    EACH (i, loop.carries)
        if (loop.carries.items[i].kind == CARRY_COLLECTOR) return false;
    node->is_open = !loop.yields.count;
    return node->is_open;
}

static const Module *try_text(Importer *importer, TrialRun *trial, Error *error) {
    FrontendOptions options = {.library_path = importer->options->library_path, .trial = trial};
    return frontend_compile_slc(importer->arena, &importer->import->source, &options, error);
}

/* The signature of one call of the graph, with no loop around it. */
static Signature one_call(Signature signature) {
    signature.steps = NULL;
    signature.shows_state = true;
    return signature;
}

static void look_for_caches(Importer *importer, Signature *signature) {
    Signature call = one_call(*signature);
    write_model(importer, &call, false);
    const Module *module = try_text(importer, &(TrialRun){0}, &(Error){.arena = importer->arena});
    if (module) take_caches(importer, signature, module->functions.items[0]);
}

/* Writes the text and tries it. Returns whether it is final, apart from its literals. Every other
 * round removes a dimension or turns a Loop into a `while`, so the rounds end. */
static bool run_trial(Importer *importer, Signature *signature) {
    signature->equalities.count = 0;
    /* In the loop, the length of a cache is data, about which a trial learns nothing. */
    Signature tried = signature->growth.past ? one_call(*signature) : *signature;
    Writer writer = write_model(importer, &tried, false);
    TrialRun trial = {0};
    Error error = {.arena = importer->arena};
    const Module *module = try_text(importer, &trial, &error);
    bool has_changed = false;
    EACH (i, trial.equalities)
        has_changed |= learn_equality(importer, signature, trial.equalities.items[i]);
    if (has_changed || (error.fault && opens_loop(&writer, &error)) ||
        fix_hidden_dimensions(signature))
        return false;
    /* A function may still be right for the sizes and the constants that it is called with. */
    if (error.fault && importer->options->is_function) return true;
    if (error.fault) report(&writer, &trial, &error);
    importer->import->fits = takes_given_shapes(importer, signature, module->functions.items[0]);
    EACH (i, importer->wires) {
        Wire *wire = importer->wires.items[i];
        if (wire->is_needed && wire->producer && !wire->constant)
            wire->literal = map_get_string(&trial.contents, wire->variable);
    }
    return true;
}

static bool allows_rounding(const Importer *importer) {
    enum { LEVEL_OF_BYTES = 4 };
    bool is_found = false;
    EACH (i, importer->nodes) {
        if (!string_equal(importer->nodes.items[i]->type, "MatMulNBits")) continue;
        const Attribute *level = node_attribute(importer->nodes.items[i], "accuracy_level");
        if (!level || level->value->i != LEVEL_OF_BYTES) return false;
        is_found = true;
    }
    return is_found;
}

static void translate(Importer *importer) {
    read_graph(importer);
    load_operators(importer);
    check_operators(importer);
    importer->import->rounds_activations = allows_rounding(importer);
    spread_held_types(importer->graph);
    choose_literals(importer);
    number_draws(importer);
    prepare_control(importer);
    Signature signature = read_signature(importer);
    if (may_have_caches(&signature)) look_for_caches(importer, &signature);
    while (!run_trial(importer, &signature))
        continue;
    if (signature.growth.past) settle_growth(importer, &signature);
    write_model(importer, &signature, importer->options->is_function);
    const Dimension *sequence = settled(signature.growth.sequence);
    if (sequence && sequence->size == NO_SIZE && !signature.shows_state)
        importer->import->cached_dimension = sequence->variable;
}

bool onnx_import(const Source *file, const OnnxOptions *options, OnnxImport *import, Error *error) {
    Importer *importer = NEW(error->arena, Importer);
    *import = (OnnxImport){0};
    importer->arena = importer->sizes.arena = error->arena;
    importer->bailout.error = error;
    importer->file = file;
    importer->options = options;
    importer->import = import;
    if (setjmp(importer->bailout.target)) return false;
    translate(importer);
    return true;
}
