/* Finds each parameter in the checkpoints, under its name or an alias. */
#include "runtime/files/tensor_file.h"
#include "runtime/run/config.h"
#include "runtime/run/random.h"
#include "runtime/run/request.h"
#include "runtime/run/sample_rate.h"
#include "runtime/run/stored_names.h"

#include <fnmatch.h>
#include <string.h>

enum { NAMES_SHOWN = 4 };

typedef struct Binder {
    TensorStore *store;
    const Model *model;
    VECTOR(TensorFile) files; /* under the model's names */
    Strings guessed;          /* each file's prefix, as adopt_model_names gives it */
    int first_given;          /* the files before this one came inside the model */
    Map used;                 /* the files' tensors that some parameter claims */
    Strings missing;          /* parameters, with their types */
    Strings ungiven;          /* the names of the parameters that no checkpoint of the user's has */
    SampleRate rate;
    Error *error;
} Binder;

static void add_file(Binder *binder, TensorFile file, const char *guessed) {
    PUSH(binder->store->arena, binder->files, file);
    PUSH(binder->store->arena, binder->guessed, guessed);
}

/* `stored` may be NULL. */
static bool add_checkpoint(Binder *binder, const TensorFile *stored) {
    if (!stored) return true;
    TensorFile file = *stored;
    const char *guessed = NULL;
    if (!adopt_model_names(binder->store, binder->model, &file, &guessed, binder->error))
        return false;
    add_file(binder, file, guessed);
    return true;
}

static bool read_checkpoint(Binder *binder, const char *argument) {
    Arena *arena = binder->store->arena;
    Assignment given = assignment_split(arena, argument);
    TensorFile file = {0};
    if (!tensor_file_read(binder->store, given.value, &file, binder->error)) return false;
    if (!given.name && !format_has_names(file.format))
        return fail_as(binder->error, FAULT_INPUT,
                       "%s is not a checkpoint: weights come in a .safetensors or .npz file, from "
                       "torch.save, or one at a time as -w NAME=FILE",
                       file.path);
    if (!given.name) return add_checkpoint(binder, &file);
    const HostTensor *found =
        file.tensors.count == 1 ? file.tensors.items[0] : tensor_file_find(&file, given.name);
    if (!found)
        return fail_as(binder->error, FAULT_INPUT, "%s has no tensor `%s`", file.path, given.name);
    HostTensor renamed = *found;
    renamed.name = given.name;
    file = (TensorFile){.path = file.path, .format = file.format};
    tensor_file_add(arena, &file, &renamed);
    add_file(binder, file, NULL);
    return true;
}

static bool same_shape(const HostTensor *left, const HostTensor *right) {
    return left->rank == right->rank &&
           !memcmp(left->shape, right->shape, (size_t)left->rank * sizeof *left->shape);
}

/* A CSV file always has two axes, so one row or column of it may stand for a vector. */
static bool fits(const HostTensor *found, FileFormat format, const HostTensor *wanted) {
    if (format != FORMAT_CSV || wanted->rank >= 2) return same_shape(found, wanted);
    return (found->shape[0] == 1 || found->shape[1] == 1) &&
           tensor_element_count(found) == tensor_element_count(wanted);
}

/* Code that reads an f32 weight as halves would need any other rounded, which is never done
 * unasked. */
static bool check_precision(const Binder *binder, const ModelParameter *declared, Element given,
                            const char *origin) {
    const ModelTensor *parameter = &declared->tensor;
    return !declared->is_narrowed || given == parameter->type ||
           fail_as(binder->error, FAULT_INPUT,
                   "the weight `%s` is %s in %s, but the model is compiled for %s", parameter->name,
                   element_name(given), origin, element_name(parameter->type));
}

/* Takes `found` for the parameter, which may have been found under another name already. */
static bool take(Binder *binder, const TensorFile *file, const HostTensor *found,
                 const ModelParameter *declared, HostTensor *parameter) {
    Arena *arena = binder->store->arena;
    if (found->refusal)
        return fail_as(binder->error, FAULT_INPUT, "%s %s", tensor_label(arena, found),
                       found->refusal);
    bool is_fitting = fits(found, file->format, parameter);
    if (!is_fitting && found->is_complex != parameter->is_complex)
        return fail_as(binder->error, FAULT_INPUT,
                       "the weight `%s` is %s%s in %s, but the model needs %s%s", found->name,
                       tensor_element_name(found), tensor_shape_text(arena, found), file->path,
                       tensor_element_name(parameter), tensor_shape_text(arena, parameter));
    if (!is_fitting)
        return fail_as(binder->error, FAULT_INPUT,
                       "the weight `%s` has the shape %s in %s, but the model needs %s",
                       found->name, tensor_shape_text(arena, found), file->path,
                       tensor_shape_text(arena, parameter));
    if (!check_precision(binder, declared, found->type, file->path) ||
        !sample_rate_agree(&binder->rate, found, binder->error))
        return false;
    HostTensor converted;
    size_t size = 0;
    if (!tensor_convert(binder->store, found, parameter->type, &converted, binder->error))
        return false;
    if (parameter->data && tensor_byte_size(parameter, &size) &&
        memcmp(parameter->data, converted.data, size) != 0)
        return fail_as(binder->error, FAULT_INPUT,
                       "`%s` and `%s` are one weight in the model, but differ in %s",
                       parameter->name, found->name, file->path);
    parameter->name = found->name;
    parameter->data = converted.data;
    return true;
}

static const HostTensor *find_spelling(const TensorFile *file, const ModelParameter *parameter,
                                       int index) {
    return tensor_file_find(file, index ? parameter->aliases[index - 1] : parameter->tensor.name);
}

/* A file whose names all start with `head.` may be meant for a part of the model that isn't read.
 * So dropping a prefix never lets one file replace another's weight. */
static bool check_replacement(const Binder *binder, int giver, int replaced, const char *name) {
    const char *prefix = binder->guessed.items[giver], *path = binder->files.items[giver].path;
    return !prefix || replaced < binder->first_given ||
           fail_as(binder->error, FAULT_INPUT,
                   "`%s%s` in %s may or may not be meant to replace `%s` of %s; if it is, give "
                   "the file as %s:%.*s",
                   prefix, name, path, name, binder->files.items[replaced].path, path,
                   (int)strlen(prefix) - 1, prefix);
}

static bool search_files(Binder *binder, const ModelParameter *parameter, HostTensor *tensor) {
    int giver = 0;
    for (int i = binder->files.count - 1; i >= 0; i--) {
        const TensorFile *file = &binder->files.items[i];
        bool is_overridden = tensor->data != NULL;
        for (int j = 0; j <= parameter->alias_count; j++) {
            const HostTensor *found = find_spelling(file, parameter, j);
            if (!found) continue;
            map_set_pointer(binder->store->arena, &binder->used, found, found);
            if (!is_overridden) giver = i;
            if (!(is_overridden ? check_replacement(binder, giver, i, tensor->name)
                                : take(binder, file, found, parameter, tensor)))
                return false;
        }
    }
    if (!tensor->data || giver < binder->first_given)
        PUSH(binder->store->arena, binder->ungiven, parameter->tensor.name);
    return true;
}

static const char *describe(Arena *arena, const ModelParameter *parameter) {
    Text text = {.arena = arena};
    text_format(&text, "`%s` (%s", parameter->tensor.name, parameter->tensor.type_text);
    for (int i = 0; i < parameter->alias_count; i++)
        text_format(&text, ", also called `%s`", parameter->aliases[i]);
    text_append(&text, ")");
    return text_string(&text);
}

const char *first_few(Arena *arena, Strings names) {
    Text text = {.arena = arena};
    for (int i = 0; i < names.count && i < NAMES_SHOWN; i++)
        text_format(&text, "%s%s", i ? ", " : "", names.items[i]);
    if (names.count > NAMES_SHOWN) text_format(&text, " and %d more", names.count - NAMES_SHOWN);
    return text_string(&text);
}

static bool is_optimizer_state(const TensorFile *file, const HostTensor *tensor) {
    return tensor_file_metadata(file, CHECKPOINT_VERSION_KEY) &&
           !strncmp(tensor->name, OPTIMIZER_PREFIX, strlen(OPTIMIZER_PREFIX));
}

static bool is_claimed(const Model *model, const char *name) {
    for (int i = model->claim_count - 1; i >= 0; i--)
        if (!fnmatch(model->claims[i].pattern, name, 0)) return model->claims[i].is_claimed;
    return false;
}

/* With a `claimant`, only those that it claims. NULL if there are none. */
static const char *unused_tensors(const Binder *binder, const Model *claimant) {
    Arena *arena = binder->store->arena;
    Strings names = {0};
    EACH (i, binder->files)
        EACH (j, binder->files.items[i].tensors) {
            const HostTensor *tensor = binder->files.items[i].tensors.items[j];
            if (!map_get_pointer(&binder->used, tensor) &&
                !is_optimizer_state(&binder->files.items[i], tensor) &&
                (!claimant || is_claimed(claimant, tensor->name)))
                PUSH(arena, names, string_format(arena, "`%s`", tensor->name));
        }
    return names.count ? first_few(arena, names) : NULL;
}

/* The unused tensors are named too, since the cause is often a prefix or another spelling. */
static void report_missing(const Binder *binder) {
    Arena *arena = binder->store->arena;
    const char *missing = first_few(arena, binder->missing), *unused = unused_tensors(binder, NULL);
    if (!binder->files.count) {
        fail_as(binder->error, FAULT_INPUT,
                "the model needs weights, from -w FILE or --random-weights: %s", missing);
        return;
    }
    bool is_one_file = binder->files.count == 1;
    fail_as(binder->error, FAULT_INPUT, "%s the weight%s %s%s",
            is_one_file ? string_format(arena, "%s lacks", binder->files.items[0].path)
                        : "the checkpoints lack",
            binder->missing.count == 1 ? "" : "s", missing,
            unused ? string_format(arena, "; unused there: %s", unused) : "");
}

static bool check_claims(const Binder *binder, const Model *model) {
    const char *dropped = unused_tensors(binder, model);
    return !dropped ||
           fail_as(binder->error, FAULT_INPUT,
                   "the checkpoint has weights that the model has no place for, and its results "
                   "would be wrong without them: %s",
                   dropped);
}

/* The library's arrays pile up from call to call. Once one has a name of the model's, the others
 * keep their prefix, and their weights must not quietly fall back on built-in or random ones. */
static bool check_spelled_alike(const Binder *binder, const TensorFile *arrays) {
    EACH (i, arrays->tensors) {
        const HostTensor *array = arrays->tensors.items[i];
        if (map_get_pointer(&binder->used, array)) continue;
        for (const char *dot = array->name; (dot = strchr(dot, '.')); dot++)
            if (strings_contain(binder->ungiven, dot + 1))
                return fail_as(binder->error, FAULT_INPUT,
                               "the array `%s` may be meant for `%s`, but the others don't have "
                               "its prefix; give them all with it, or all without",
                               array->name, dot + 1);
    }
    return true;
}

const void **bind_weights(TensorStore *store, const Model *model, const WeightSources *sources,
                          const char **note, Error *error) {
    Arena *arena = store->arena;
    Binder binder = {store, model, .error = error};
    if (model->entry_count) binder.rate.hertz = model->entries->sample_rate;
    Config config;
    if (!config_load(sources, &config, error) || !config_check(&config, model, error)) return NULL;
    if (sources->own) {
        add_file(&binder, *sources->own, NULL);
        binder.first_given = 1;
        EACH (i, sources->own->tensors) /* The user can do nothing about an unused one. */
            map_set_pointer(arena, &binder.used, sources->own->tensors.items[i], sources);
    }
    EACH (i, sources->files)
        if (!read_checkpoint(&binder, sources->files.items[i])) return NULL;
    if (!add_checkpoint(&binder, sources->in_memory)) return NULL;
    const void **tensors = NEW_ARRAY(arena, const void *, model->parameter_count + 1);
    for (int i = 0; i < model->parameter_count; i++) {
        const ModelParameter *parameter = &model->parameters[i];
        HostTensor tensor = model_tensor_at(&parameter->tensor, NULL);
        if (!search_files(&binder, parameter, &tensor)) return NULL;
        if (!tensor.data) tensor.data = parameter->stored;
        if (!tensor.data && sources->random &&
            !(check_precision(&binder, parameter, ELEMENT_F32, "random weights") &&
              tensor_initialise(store, &tensor, parameter, sources->seed, error)))
            return NULL;
        if (!tensor.data) PUSH(arena, binder.missing, describe(arena, parameter));
        tensors[i] = tensor.data;
    }
    if (binder.missing.count) {
        report_missing(&binder);
        return NULL;
    }
    if (!check_claims(&binder, model)) return NULL;
    if (sources->in_memory && !check_spelled_alike(&binder, &LAST(binder.files))) return NULL;
    const char *unused = unused_tensors(&binder, NULL);
    if (note && unused) *note = string_format(arena, "unused weights: %s", unused);
    return tensors;
}

/* An .npz may be compressed, and a single weight may come in a table. */
static bool is_cheap_to_read_twice(Arena *arena, const char *argument) {
    Assignment given = assignment_split(arena, argument);
    const char *path = given.value;
    return tensor_file_is_on_disk(arena, path) &&
           (given.name ? string_ends_with(path, ".safetensors") : !string_ends_with(path, ".npz"));
}

/* A tied weight that is stored in two types keeps its own. */
static Element stored_type(const Binder *binder, const ModelParameter *parameter) {
    const HostTensor *first = NULL;
    for (int i = binder->files.count - 1; i >= 0 && !first; i--) {
        for (int j = 0; j <= parameter->alias_count; j++) {
            const HostTensor *found = find_spelling(&binder->files.items[i], parameter, j);
            if (first && found && found->type != first->type) return parameter->tensor.type;
            if (found) first = found;
        }
    }
    return first ? first->type : parameter->tensor.type;
}

Element *find_stored_types(const Model *model, const WeightSources *sources, Error *error) {
    TensorStore store = {.arena = error->arena, .is_peeking = true};
    Binder binder = {&store, model, .error = error};
    bool ok = true;
    for (int i = 0; ok && i < sources->files.count; i++) {
        const char *argument = sources->files.items[i];
        if (is_cheap_to_read_twice(store.arena, argument))
            ok = read_checkpoint(&binder, argument);
        else
            binder.files.count = binder.guessed.count = 0; /* it may replace any of their weights */
    }
    ok = ok && add_checkpoint(&binder, sources->in_memory);
    Element *types = ok ? NEW_ARRAY(store.arena, Element, model->parameter_count + 1) : NULL;
    for (int i = 0; ok && i < model->parameter_count; i++)
        types[i] = stored_type(&binder, &model->parameters[i]);
    store_release(&store);
    return types;
}

static bool same_values(TensorStore *store, const HostTensor *left, const HostTensor *right,
                        Error *error) {
    Element type = left->type == right->type ? left->type : ELEMENT_F32;
    HostTensor first, second;
    size_t size = 0;
    return same_shape(left, right) && tensor_convert(store, left, type, &first, error) &&
           tensor_convert(store, right, type, &second, error) && tensor_byte_size(&first, &size) &&
           (!size || !memcmp(first.data, second.data, size));
}

/* A fault in a file is left for bind_weights to report. */
bool stored_weights_differ(const WeightSources *sources, const char *name, const char *other) {
    Arena arena = {0};
    Error ignored = {.arena = &arena};
    TensorStore store = {.arena = &arena, .is_peeking = true};
    /* The two names are all that is known of the model yet. */
    ModelParameter both = {.tensor.name = name, .alias_count = 1, .aliases = &other};
    Model model = {.parameter_count = 1, .parameters = &both};
    Binder binder = {&store, &model, .error = &ignored};
    EACH (i, sources->files) {
        const char *path = sources->files.items[i];
        if (!assignment_split(&arena, path).name && tensor_file_is_on_disk(&arena, path))
            read_checkpoint(&binder, path);
    }
    add_checkpoint(&binder, sources->in_memory);
    bool differ = false;
    EACH (i, binder.files) {
        const HostTensor *left = tensor_file_find(&binder.files.items[i], name),
                         *right = tensor_file_find(&binder.files.items[i], other);
        differ |= left && right && left != right && !same_values(&store, left, right, &ignored);
    }
    store_release(&store);
    arena_release(&arena);
    return differ;
}
