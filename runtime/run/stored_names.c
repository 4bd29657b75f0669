#include "runtime/run/stored_names.h"

#include "runtime/run/weight_norm.h"

#include <string.h>

/* The attributes in which DataParallel, torch.compile, FSDP and activation checkpointing keep the
 * module that they wrap. */
static const char *const WRAPPERS[] = {"module.", "_orig_mod.", "_fsdp_wrapped_module.",
                                       "_checkpoint_wrapped_module."};

typedef struct Wanted {
    Arena *arena;
    Map names;                             /* the parameters, by their names and aliases */
    Map owners;                            /* the same, by weight_norm_owner */
    bool uses_wrapper[COUNT_OF(WRAPPERS)]; /* as a name of its own, which then is no wrapper */
} Wanted;

/* What follows the first dot, or NULL. */
static const char *after_dot(const char *name) {
    const char *dot = strchr(name, '.');
    return dot ? dot + 1 : NULL;
}

static bool starts_with(const char *name, const char *prefix) {
    return !strncmp(name, prefix, strlen(prefix));
}

/* The wrapper that a name starts with, or -1. */
static int leading_wrapper(const char *name) {
    for (int i = 0; i < COUNT_OF(WRAPPERS); i++)
        if (starts_with(name, WRAPPERS[i])) return i;
    return -1;
}

static void want(Wanted *wanted, const char *name, const ModelParameter *parameter) {
    Arena *arena = wanted->arena;
    map_set_string(arena, &wanted->names, name, parameter);
    map_set_string(arena, &wanted->owners, weight_norm_owner(arena, name), parameter);
    for (const char *rest = name; rest; rest = after_dot(rest)) {
        int wrapper = leading_wrapper(rest);
        if (wrapper >= 0) wanted->uses_wrapper[wrapper] = true;
    }
}

static Wanted wanted_by(Arena *arena, const Model *model) {
    Wanted wanted = {.arena = arena};
    for (int i = 0; i < model->parameter_count; i++) {
        const ModelParameter *parameter = &model->parameters[i];
        want(&wanted, parameter->tensor.name, parameter);
        for (int j = 0; j < parameter->alias_count; j++)
            want(&wanted, parameter->aliases[j], parameter);
    }
    return wanted;
}

static const ModelParameter *parameter_for(const Wanted *wanted, const char *name) {
    const ModelParameter *named = map_get_string(&wanted->names, name);
    return named ? named : map_get_string(&wanted->owners, weight_norm_owner(wanted->arena, name));
}

static const char *without_wrappers(Arena *arena, const char *name, const void *context) {
    const Wanted *wanted = context;
    Text kept = {.arena = arena};
    for (const char *rest = name, *next; rest; rest = next) {
        next = after_dot(rest);
        int wrapper = leading_wrapper(rest);
        if (wrapper < 0 || wanted->uses_wrapper[wrapper])
            text_append_bytes(&kept, rest, next ? (size_t)(next - rest) : strlen(rest));
    }
    return text_string(&kept);
}

/* Prefixes */

static bool has_wanted_name(const Wanted *wanted, const TensorFile *file) {
    EACH (i, file->tensors)
        if (parameter_for(wanted, file->tensors.items[i]->name)) return true;
    EACH (i, file->metadata) {
        const char *tied = file->metadata.items[i].key;
        if (parameter_for(wanted, tied) && tensor_file_find(file, tied)) return true;
    }
    return false;
}

/* The innermost nested dictionary that the prefix lies in; "" for the whole file. */
static const char *part_around(const TensorFile *file, const char *prefix) {
    const char *innermost = "";
    EACH (i, file->parts)
        if (starts_with(prefix, file->parts.items[i]) &&
            strlen(file->parts.items[i]) > strlen(innermost))
            innermost = file->parts.items[i];
    return innermost;
}

static bool is_common(const TensorFile *file, const char *prefix) {
    const char *part = part_around(file, prefix);
    EACH (i, file->tensors) {
        const char *name = file->tensors.items[i]->name;
        if (starts_with(name, part) && !starts_with(name, prefix)) return false;
    }
    return true;
}

/* The prefixes that all the names in one dictionary have, and that hide a name of the model's. */
static Strings find_prefixes(const Wanted *wanted, const TensorFile *file) {
    Strings prefixes = {0};
    Map seen = {0};
    EACH (i, file->tensors) {
        const char *name = file->tensors.items[i]->name;
        for (const char *rest = name; rest; rest = after_dot(rest)) {
            size_t length = (size_t)(rest - name);
            if (!parameter_for(wanted, rest) || map_get(&seen, name, length)) continue;
            map_set(wanted->arena, &seen, name, length, name);
            const char *prefix = string_copy(wanted->arena, name, length);
            if (is_common(file, prefix)) PUSH(wanted->arena, prefixes, prefix);
        }
    }
    return prefixes;
}

/* Whether the other prefix finds nothing that the chosen one doesn't. That happens when a model has
 * aliases both with and without a prefix of its own. */
static bool adds_nothing(const Wanted *wanted, const TensorFile *file, const char *chosen,
                         const char *other) {
    if (!starts_with(other, chosen)) return false;
    EACH (i, file->tensors) {
        const char *name = file->tensors.items[i]->name;
        if (!starts_with(name, other)) continue;
        const ModelParameter *parameter = parameter_for(wanted, name + strlen(other));
        if (parameter && parameter != parameter_for(wanted, name + strlen(chosen))) return false;
    }
    return true;
}

static bool fail_ambiguous(const TensorFile *file, const char *first, const char *second,
                           Error *error) {
    const char *place = *first ? string_format(error->arena, "under `%s`", first) : "at its top";
    return fail_as(
        error, FAULT_INPUT,
        "%s has the model's weights both %s and under `%s`; choose a part, as in %s:%.*s",
        file->path, place, second, file->path, (int)strlen(second) - 1, second);
}

/* Leaves `chosen` alone if no prefix helps. */
static bool choose_prefix(const Wanted *wanted, const TensorFile *file, const char **chosen,
                          Error *error) {
    Strings prefixes = find_prefixes(wanted, file);
    EACH (i, prefixes)
        if (!i || strlen(prefixes.items[i]) < strlen(*chosen)) *chosen = prefixes.items[i];
    EACH (i, prefixes)
        if (!adds_nothing(wanted, file, *chosen, prefixes.items[i]))
            return fail_ambiguous(file, *chosen, prefixes.items[i], error);
    return true;
}

bool adopt_model_names(TensorStore *store, const Model *model, TensorFile *file,
                       const char **guessed, Error *error) {
    Arena *arena = store->arena;
    Wanted wanted = wanted_by(arena, model);
    bool is_named_already = has_wanted_name(&wanted, file);
    *file = tensor_file_renamed(arena, file, without_wrappers, &wanted);
    const char *prefix = "";
    if (!is_named_already && !choose_prefix(&wanted, file, &prefix, error)) return false;
    *guessed = string_equal(prefix, part_around(file, prefix)) ? NULL : prefix;
    if (*prefix) *file = tensor_file_part(arena, file, prefix);
    return weight_norm_resolve(store, &wanted.names, file, error);
}

static void add_endings(Arena *arena, const char *name, Strings *names) {
    for (const char *rest = name; rest; rest = after_dot(rest))
        PUSH(arena, *names, rest);
}

void add_possible_names(Arena *arena, const char *stored, Strings *names) {
    const char *plain = without_wrappers(arena, stored, &(Wanted){0});
    const char *owner = weight_norm_owner(arena, plain);
    add_endings(arena, plain, names);
    if (owner != plain) add_endings(arena, owner, names);
    if (!string_equal(plain, stored))
        add_endings(arena, string_copy(arena, stored, strlen(stored)), names);
}
