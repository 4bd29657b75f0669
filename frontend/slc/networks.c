/* `use "net.onnx"`. The network is translated into a file of the language that defines the function
 * `forward`, and its weights are parameters that come with their values:
 *
 *     use "net.onnx" as net          fc_weight = param([8, 4]) as "fc.weight"    # net.fc.weight
 *     y = net(x[:N // 128])          fn forward(x: f32[T, 4]) { ... }
 *
 * The network's dimensions are names in the function's types, so each call gives them its own. */
#include "frontend/onnx/import.h"
#include "frontend/slc/elaborator.h"

static const char *define_text(Elaborator *e, const Setting *setting) {
    Objects leaves = leaves_of(e, setting->value);
    Text text = {.arena = e->arena};
    EACH (i, leaves) {
        if (!object_is_constant(leaves.items[i]))
            bail_out(&e->bailout, setting->span,
                     "`%s` must be a number or a list of numbers, but is given %s", setting->name,
                     object_describe(e->arena, setting->value));
        text_format(&text, "%s%s", i ? "," : "", setting_text(e, leaves.items[i]));
    }
    return text_string(&text);
}

const Source *translate_network(Elaborator *e, File *file, const Import *use, Settings settings) {
    OnnxOptions options = {.library_path = e->options->library_path, .is_function = true};
    EACH (i, settings)
        PUSH(e->arena, options.defines,
             (Define){settings.items[i].name, define_text(e, &settings.items[i])});
    OnnxImport import;
    Error error = {.arena = e->arena};
    if (!onnx_import(file->source, &options, &import, &error)) reject(e, "%s", error.message);
    Network *network = file->network = NEW(e->arena, Network);
    *network = (Network){.bytes = file->source, .first_use = use};
    network->definition =
        (Definition){DEFINITION_MODULE, .name = use->local_name ? use->local_name : use->stem};
    EACH (i, import.weights)
        map_set_string(e->arena, &network->weights, import.weights.items[i].name,
                       import.weights.items[i].data);
    EACH (i, import.data_paths)
        PUSH(e->arena, e->module->source_paths, import.data_paths.items[i]);
    return arena_copy(e->arena, &import.source, sizeof import.source);
}

const Object *make_network(Elaborator *e, const File *file) {
    const Scope *scope = file->scope;
    EACH (i, scope->variables) {
        const char *variable = scope->variables.items[i]->name;
        const Object *object = scope_get(scope, variable);
        if (object->kind == OBJECT_TENSOR && object->parameter)
            object->parameter->stored =
                map_get_string(&file->network->weights,
                               object->spellings ? object->spellings->items[0] : variable);
    }
    return make_object(e, (Object){OBJECT_INSTANCE, .definition = &file->network->definition,
                                   .view = scope_now(scope)});
}
