#include "driver/checkpoint.h"

#include "driver/describe.h"

bool take_config(const WeightSources *sources, Config *config, FrontendOptions *frontend,
                 Error *error) {
    if (!config_read(config_find(error->arena, sources), config, error)) return false;
    frontend->config_path = config->path;
    EACH (i, config->settings) {
        MetadataEntry setting = config->settings.items[i];
        PUSH(error->arena, frontend->config, (Define){setting.key, setting.value});
    }
    return true;
}

bool check_config(Module *module, const Config *config, Error *error) {
    if (!config->path) return true;
    PUSH(module->arena, module->source_paths, config->path);
    Model model = {0};
    describe_calls(&model, module, (Parameters){0});
    return config_check(config, &model, error);
}
