/* Loading a model, and all that is done with one short of running it. */
#include "compiler/api/model.h"

#include "compiler/api/tensors.h"
#include "compiler/describe.h"
#include "compiler/explain.h"
#include "compiler/onnx.h"
#include "compiler/zoo.h"

#include <stdlib.h>
#include <string.h>

const char *sluice_version(void) {
    return SLUICE_VERSION;
}

sluice_model *model_retain(const sluice_model *model) {
    sluice_model *retained = (sluice_model *)model;
    atomic_fetch_add(&retained->references, 1);
    return retained;
}

void sluice_model_free(sluice_model *model) {
    if (!model || atomic_fetch_sub(&model->references, 1) > 1) return;
    sluice_model_free(model->origin);
    arena_release(&model->options.arena);
    arena_release(&model->arena);
    free(model);
}

bool model_settings(Settings *settings, const sluice_model *model, const sluice_options *more,
                    bool fixes_dimensions, Error *error) {
    if (!settings_parse(settings, &model->options, more, error)) return false;
    settings->compile.source = model->source;
    return translate_if_onnx(&settings->compile, fixes_dimensions, &(Strings){0}, error);
}

const sluice_description *sluice_model_describe(const sluice_model *model) {
    return model->description;
}

const char *sluice_model_source(const sluice_model *model) {
    return model->text;
}

/* A new model's source comes from `origin`, or else from `text`, or else from the file. */
typedef struct Loading {
    const char *path;
    const void *text;
    size_t size;
    const sluice_model *origin;
    const sluice_options *options;
    sluice_model *model;
} Loading;

/* A folder gives the first of the weights, and its config chooses the model. */
static bool resolve_folder(const Loading *loading, const char **path, Error *error) {
    Settings settings;
    if (!settings_parse(&settings, loading->options, NULL, error) ||
        !choose_model(path, &settings.compile.weights, error))
        return false;
    if (*path == loading->path) return true;
    const char *word = string_format(error->arena, "--weights=%s", loading->path);
    options_append(&loading->model->options, &(sluice_options){.words = {&word, 1, 0}});
    return true;
}

static bool take_source(const Loading *loading, Error *error) {
    sluice_model *model = loading->model;
    Source *source = &model->source;
    if (loading->origin) {
        model->origin = model_retain(loading->origin);
        options_append(&model->options, &model->origin->options);
        *source = model->origin->source;
        return true;
    }
    const char *path = loading->path;
    if (!loading->text && !resolve_folder(loading, &path, error)) return false;
    source->path = string_copy(&model->arena, path, strlen(path));
    source->length = loading->size;
    source->text = loading->text ? string_copy(&model->arena, loading->text, loading->size)
                                 : file_read_text(&model->arena, path, &source->length, error);
    return source->text != NULL;
}

static bool load(void *context, Error *error) {
    const Loading *loading = context;
    sluice_model *model = loading->model;
    if (!take_source(loading, error)) return false;
    options_append(&model->options, loading->options);
    Settings settings;
    if (!model_settings(&settings, model, NULL, true, error)) return false;
    const Module *module = load_module(&settings.compile, LIBRARY_LOAD_FLAGS, error);
    if (!module) return false;
    Model *described = describe_entries(module);
    describe_calls(described, module, parameters_read(module));
    model->description = description_export(&model->arena, described);
    const Source *text = &settings.compile.source;
    model->text = string_copy(&model->arena, text->text, text->length);
    return true;
}

static sluice_error *create_model(Loading loading, sluice_model **model) {
    *model = NULL;
    loading.model = calloc(1, sizeof *loading.model);
    if (!loading.model) return out_of_memory_error();
    atomic_init(&loading.model->references, 1);
    sluice_error *error = guard_compiler(NULL, load, &loading);
    if (error)
        sluice_model_free(loading.model);
    else
        *model = loading.model;
    return error;
}

sluice_error *sluice_load_file(const char *path, const sluice_options *options,
                               sluice_model **model) {
    return create_model((Loading){path, .options = options}, model);
}

sluice_error *sluice_load_text(const char *path, const void *text, size_t size,
                               const sluice_options *options, sluice_model **model) {
    return create_model((Loading){path, size ? text : "", size, .options = options}, model);
}

sluice_error *sluice_differentiate(const sluice_model *model, const char *const *results, int count,
                                   sluice_model **gradient) {
    *gradient = NULL;
    sluice_options options = {.words = {0}};
    sluice_error *error = sluice_options_set(&options, "vjp", NULL);
    for (int i = 0; !error && i < count; i++)
        error = sluice_options_set(&options, "cotangent", results[i]);
    if (!error) error = create_model((Loading){.origin = model, .options = &options}, gradient);
    arena_release(&options.arena);
    return error;
}

typedef struct Explaining {
    const sluice_model *model;
    const sluice_options *options;
    char **text;
} Explaining;

static bool write_report(void *context, Error *error) {
    const Explaining *explaining = context;
    Settings settings;
    Text report = {.arena = error->arena};
    if (!model_settings(&settings, explaining->model, explaining->options, false, error) ||
        !explain(&report, &settings.compile, error))
        return false;
    *explaining->text = strdup(text_string(&report));
    if (!*explaining->text) run_out_of_memory();
    return true;
}

sluice_error *sluice_explain(const sluice_model *model, const sluice_options *options,
                             char **text) {
    *text = NULL;
    return guard_compiler(NULL, write_report, &(Explaining){model, options, text});
}

void sluice_text_free(char *text) {
    free(text);
}

typedef struct Writing {
    const sluice_model *model;
    const sluice_options *options;
    const char *path;
    bool (*write)(const CompileOptions *options, const ArtifactOptions *wanted, const char **note,
                  Error *error);
} Writing;

static bool write_artifact(void *context, Error *error) {
    const Writing *writing = context;
    Settings settings;
    if (!model_settings(&settings, writing->model, writing->options, true, error)) return false;
    settings.artifact.output = writing->path;
    const char *note = NULL;
    return writing->write(&settings.compile, &settings.artifact, &note, error);
}

sluice_error *sluice_emit(const sluice_model *model, const sluice_options *options,
                          const char *path) {
    return guard_compiler(NULL, write_artifact, &(Writing){model, options, path, emit_artifact});
}

sluice_error *sluice_build(const sluice_model *model, const sluice_options *options,
                           const char *path) {
    return guard_compiler(NULL, write_artifact, &(Writing){model, options, path, build_artifact});
}
