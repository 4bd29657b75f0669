#include "compiler/checkpoint.h"

#include "compiler/describe.h"

static bool weights_differ(const void *sources, const char *name, const char *other) {
    return stored_weights_differ(sources, name, other);
}

bool take_config(const WeightSources *sources, Config *config, FrontendOptions *frontend,
                 Error *error) {
    if (!config_load(sources, config, error)) return false;
    frontend->stored = (StoredWeights){weights_differ, sources};
    frontend->config_path = config->path;
    frontend->config_nulls = config->nulls;
    EACH (i, config->settings) {
        MetadataEntry setting = config->settings.items[i];
        PUSH(error->arena, frontend->config, (Define){setting.key, setting.value});
    }
    return true;
}

bool check_config(Module *module, const Config *config, Error *error) {
    if (config->penalty_path && !string_equal(config->penalty_path, config->path))
        PUSH(module->arena, module->source_paths, config->penalty_path);
    if (!config->path) return true;
    PUSH(module->arena, module->source_paths, config->path);
    Model model = {0};
    describe_calls(&model, module, (Parameters){0});
    return config_check(config, &model, error);
}

bool take_precisions(Module *module, const WeightSources *sources, Error *error) {
    if (!sources->files.count && !sources->in_memory) return true;
    Parameters parameters = {0};
    EACH (i, module->parameters)
        PUSH(module->arena, parameters, module->parameters.items[i]);
    Model model = {0};
    describe_calls(&model, module, parameters);
    const Element *types = find_stored_types(&model, sources, error);
    for (int i = 0; types && i < parameters.count; i++) {
        Parameter *parameter = module->parameters.items[i];
        if (parameter->type.element == ELEMENT_F32 && !parameter->is_complex &&
            element_is_half(types[i]))
            parameter->precision = types[i];
    }
    return types != NULL;
}
