/* Which initializers the options override. One with the name of an input of the model is that
 * input's default. Old exporters list every weight that way, so such an input stays a constant
 * unless the options mention it. */
#include "frontend/onnx/graph.h"

#include <string.h>

const char *match_name(Arena *arena, const char *pattern, const char *name) {
    const char *star = strchr(pattern, '*');
    if (!star) return string_equal(pattern, name) ? "" : NULL;
    size_t before = (size_t)(star - pattern), fixed = strlen(pattern) - 1;
    if (strlen(name) < fixed || strncmp(name, pattern, before) != 0 ||
        !string_ends_with(name, star + 1))
        return NULL;
    return string_copy(arena, name + before, strlen(name) - fixed);
}

static bool is_tied(Importer *importer, const char *name, const char *from, const char *to) {
    const Onnx__GraphProto *graph = importer->model->graph;
    const char *part = match_name(importer->arena, from, name);
    for (size_t i = 0; part && i < graph->n_output; i++) {
        const char *output = printable(importer, graph->output[i]->name);
        if (string_equal(part, match_name(importer->arena, to, output))) return true;
    }
    return false;
}

static bool is_listed(Names names, const char *name) {
    EACH (i, names)
        if (string_equal(names.items[i], name)) return true;
    return false;
}

static bool is_mentioned(Importer *importer, const char *name) {
    const OnnxOptions *options = importer->options;
    EACH (i, options->defines)
        if (string_equal(options->defines.items[i].name, name)) return true;
    EACH (i, options->states) {
        Define tie = options->states.items[i];
        if (is_tied(importer, name, tie.name, tie.value) ||
            is_tied(importer, name, tie.value, tie.name))
            return true;
    }
    return is_listed(options->given_inputs, name);
}

bool is_replaced(const Importer *importer, const Wire *wire) {
    return !wire->producer && element_is_float(wire->constant->element) &&
           is_listed(importer->options->given_weights, wire->name);
}

bool override_default(Importer *importer, Wire *wire) {
    if (!is_mentioned(importer, wire->name)) {
        PUSH(importer->arena, importer->import->defaulted_inputs, wire->name);
        return false;
    }
    wire->initial = arena_copy(importer->arena, wire, sizeof *wire);
    wire->constant = NULL;
    PUSH(importer->arena, importer->wires, wire->initial);
    return true;
}
