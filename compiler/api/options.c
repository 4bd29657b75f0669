#include "compiler/api/options.h"

#include "compiler/api/tensors.h"

#include <stdlib.h>
#include <string.h>

/* Messages name this as the file that a weight is in. */
#define MEMORY_PATH "the caller's memory"

#define OPTION(kind, name, field)                                                                  \
    { kind, 0, name, "VALUE", offsetof(Settings, field), NULL }

/* The options that only some subcommands have as flags, and two that only the library has. */
static const Flag own_flags[] = {
    OPTION(FLAG_TEXT, "backend", compile.backend),
    OPTION(FLAG_TEXT, "stream", compile.stream),
    OPTION(FLAG_LIST, "link", compile.linked),
    OPTION(FLAG_SWITCH, "vjp", compile.derives_vjp),
    OPTION(FLAG_TEXT, "prefix", compile.prefix),
    OPTION(FLAG_LIST, "freeze", compile.frozen),
    OPTION(FLAG_TEXT, "to", artifact.to),
    OPTION(FLAG_TEXT, "triple", artifact.triple),
    OPTION(FLAG_TEXT, "cpu", artifact.cpu),
    OPTION(FLAG_TEXT, "depfile", artifact.depfile),
    OPTION(FLAG_SWITCH, "inline-weights", artifact.inlines_weights),
    OPTION(FLAG_SWITCH, "shared", artifact.is_shared),
    OPTION(FLAG_SWITCH, "static", artifact.is_static),
    OPTION(FLAG_SWITCH, "trainer", artifact.is_trainer),
    OPTION(FLAG_SWITCH, "mpi", artifact.uses_mpi),
    OPTION(FLAG_LIST, "cotangent", differentiated),
    OPTION(FLAG_SWITCH, "variable-weights", has_variable_weights),
};

typedef struct Groups {
    FlagGroup all[3];
} Groups;

static Groups groups_for(Settings *settings) {
    return (Groups){{common_flags(&settings->compile),
                     onnx_flags(&settings->compile),
                     {NULL, own_flags, COUNT_OF(own_flags), settings}}};
}

static const Flag *find_flag(const Groups *groups, const char *name) {
    for (int i = 0; i < COUNT_OF(groups->all); i++)
        for (int j = 0; j < groups->all[i].count; j++)
            if (string_equal(groups->all[i].flags[j].name, name)) return &groups->all[i].flags[j];
    return NULL;
}

static bool parse_word(Settings *settings, const char *word, Error *error) {
    Groups groups = groups_for(settings);
    const char *copy = string_copy(error->arena, word, strlen(word));
    return flags_parse(groups.all, COUNT_OF(groups.all), (Strings){&copy, 1, 0}, &(CommandLine){0},
                       error);
}

static void add_word(sluice_options *options, const char *word) {
    const char *copy = string_copy(&options->arena, word, strlen(word));
    PUSH(&options->arena, options->words, copy);
}

static HostTensor copy_weight(Arena *arena, HostTensor weight) {
    weight.name = string_copy(arena, weight.name, strlen(weight.name));
    return weight;
}

void options_append(sluice_options *options, const sluice_options *more) {
    if (!more) return;
    EACH (i, more->words)
        add_word(options, more->words.items[i]);
    EACH (i, more->weights)
        PUSH(&options->arena, options->weights,
             copy_weight(&options->arena, more->weights.items[i]));
}

/* The latest weights are added first, since a file refuses a name that it has already. */
static void gather_weights(Arena *arena, TensorFile *file, const sluice_options *options) {
    for (int i = options ? options->weights.count - 1 : -1; i >= 0; i--) {
        HostTensor weight = copy_weight(arena, options->weights.items[i]);
        tensor_file_add(arena, file, &weight);
    }
}

static bool parse_words(Settings *settings, const sluice_options *options, Error *error) {
    for (int i = 0; options && i < options->words.count; i++)
        if (!parse_word(settings, options->words.items[i], error)) return false;
    return true;
}

bool settings_parse(Settings *settings, const sluice_options *options, const sluice_options *more,
                    Error *error) {
    Arena *arena = error->arena;
    *settings = (Settings){.has_variable_weights = false};
    if (!parse_words(settings, options, error) || !parse_words(settings, more, error)) return false;
    CompileOptions *compile = &settings->compile;
    TensorFile *in_memory = NEW(arena, TensorFile);
    *in_memory = (TensorFile){MEMORY_PATH, .format = FORMAT_SAFETENSORS};
    gather_weights(arena, in_memory, more);
    gather_weights(arena, in_memory, options);
    if (in_memory->tensors.count) compile->weights.in_memory = in_memory;
    EACH (i, settings->differentiated)
        PUSH(arena, compile->cotangents, cotangent_name(arena, settings->differentiated.items[i]));
    compile->relies_on_weights = !settings->has_variable_weights;
    return true;
}

sluice_error *sluice_options_create(sluice_options **options) {
    *options = calloc(1, sizeof **options);
    return *options ? NULL : out_of_memory_error();
}

void sluice_options_free(sluice_options *options) {
    if (options) arena_release(&options->arena);
    free(options);
}

typedef struct Change {
    sluice_options *options;
    const char *name, *value;
    const sluice_tensor *tensor;
} Change;

static bool set_option(void *context, Error *error) {
    const Change *change = context;
    Settings trial = {.has_variable_weights = false};
    Groups groups = groups_for(&trial);
    const Flag *flag = find_flag(&groups, change->name);
    if (!flag) return fail_as(error, FAULT_USAGE, "there is no option `%s`", change->name);
    if ((flag->kind == FLAG_SWITCH) == (change->value != NULL))
        return fail_as(error, FAULT_USAGE, "the option `%s` takes %s value", change->name,
                       change->value ? "no" : "a");
    const char *word = string_format(error->arena, "--%s%s%s", change->name,
                                     change->value ? "=" : "", change->value ? change->value : "");
    if (!parse_word(&trial, word, error)) return false;
    add_word(change->options, word);
    return true;
}

sluice_error *sluice_options_set(sluice_options *options, const char *name, const char *value) {
    return guard(NULL, set_option, &(Change){options, name, .value = value});
}

static bool set_weight(void *context, Error *error) {
    const Change *change = context;
    Arena *arena = &change->options->arena;
    HostTensor weight;
    if (!tensor_import(change->tensor, change->name, &weight, error) ||
        !tensor_check_data(&weight, error))
        return false;
    weight.origin = MEMORY_PATH;
    if (!weight.data) weight.data = ""; /* It is empty, and NULL would mean that it is missing. */
    PUSH(arena, change->options->weights, copy_weight(arena, weight));
    return true;
}

sluice_error *sluice_options_set_weight(sluice_options *options, const char *name,
                                        const sluice_tensor *tensor) {
    return guard(NULL, set_weight, &(Change){options, name, .tensor = tensor});
}
