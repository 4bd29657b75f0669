#include "runtime/run/weight_norm.h"

#include "runtime/files/element.h"

#define PARAMETRIZED "parametrizations."

enum { LENGTH, DIRECTION, FACTORS };

static const char *const SUFFIXES[FACTORS] = {"_g", "_v"};
static const char *const ORIGINALS[FACTORS] = {".original0", ".original1"};

/* Names */

/* The start of the last of the dotted names in the first `length` bytes. */
static size_t last_name(const char *name, size_t length) {
    while (length && name[length - 1] != '.')
        length--;
    return length;
}

static const char *parametrized_owner(Arena *arena, const char *name, size_t length) {
    size_t leaf = last_name(name, length), list = leaf ? last_name(name, leaf - 1) : 0;
    if (!leaf || strncmp(name + list, PARAMETRIZED, strlen(PARAMETRIZED)) != 0) return name;
    return string_format(arena, "%.*s%.*s", (int)list, name, (int)(length - leaf), name + leaf);
}

const char *weight_norm_owner(Arena *arena, const char *name) {
    for (int factor = 0; factor < FACTORS; factor++) {
        if (string_ends_with(name, SUFFIXES[factor]))
            return string_copy(arena, name, strlen(name) - strlen(SUFFIXES[factor]));
        if (string_ends_with(name, ORIGINALS[factor]))
            return parametrized_owner(arena, name, strlen(name) - strlen(ORIGINALS[factor]));
    }
    return name;
}

static const char *parametrized_name(Arena *arena, const char *weight, const char *suffix) {
    size_t leaf = last_name(weight, strlen(weight));
    return string_format(arena, "%.*s" PARAMETRIZED "%s%s", (int)leaf, weight, weight + leaf,
                         suffix);
}

static const char *factor_name(Arena *arena, const char *weight, int factor, bool is_parametrized) {
    return is_parametrized ? parametrized_name(arena, weight, ORIGINALS[factor])
                           : string_format(arena, "%s%s", weight, SUFFIXES[factor]);
}

/* Numbers */

/* The length has the direction's extent on the axis that PyTorch calls `dim`, and 1 on the others.
 * For `dim=None` it is one number. */
static bool is_pair(const HostTensor *length, const HostTensor *direction) {
    if (length->is_complex || direction->is_complex || !element_is_float(length->type) ||
        !element_is_float(direction->type) || (length->rank && length->rank != direction->rank))
        return false;
    int kept = 0;
    for (int axis = 0; axis < length->rank; axis++)
        if (length->shape[axis] != 1 && (kept++ || length->shape[axis] != direction->shape[axis]))
            return false;
    return true;
}

/* How many elements in a row share a length. */
static size_t run_length(const HostTensor *length, const HostTensor *direction) {
    size_t run = 1;
    for (int axis = direction->rank - 1; axis >= 0; axis--) {
        if (length->rank && length->shape[axis] != 1) break;
        run *= (size_t)direction->shape[axis];
    }
    return run;
}

static double real_at(const HostTensor *tensor, size_t index) {
    return host_element_real(host_element(tensor, index));
}

/* The weight is computed in float64, and held as f32 unless the direction is f64. */
static bool multiply_out(TensorStore *store, const HostTensor *length, const HostTensor *direction,
                         HostTensor *weight, Error *error) {
    size_t count = (size_t)tensor_element_count(direction), run = run_length(length, direction);
    size_t groups = (size_t)tensor_element_count(length);
    *weight = *direction;
    weight->type = direction->type == ELEMENT_F64 ? ELEMENT_F64 : ELEMENT_F32;
    void *data = tensor_allocate(store, weight, error);
    if (!data) return false;
    for (size_t group = 0; count && group < groups; group++) {
        double squares = 0;
        for (size_t start = group * run; start < count; start += groups * run)
            for (size_t i = start; i < start + run; i++)
                squares += real_at(direction, i) * real_at(direction, i);
        double scale = real_at(length, group) / sqrt(squares);
        for (size_t start = group * run; start < count; start += groups * run)
            for (size_t i = start; i < start + run; i++)
                if (weight->type == ELEMENT_F64)
                    ((double *)data)[i] = scale * real_at(direction, i);
                else
                    ((float *)data)[i] = (float)(scale * real_at(direction, i));
    }
    return true;
}

/* Whether a stored weight is the computed one, up to the rounding of the type it is stored in. */
static bool agrees(const HostTensor *stored, const HostTensor *computed) {
    if (stored->refusal || stored->rank != computed->rank ||
        memcmp(stored->shape, computed->shape, (size_t)stored->rank * sizeof *stored->shape) != 0)
        return false;
    double tolerance = element_is_half(stored->type) ? 0x1p-6 : 0x1p-18;
    for (size_t i = 0; i < (size_t)tensor_element_count(stored); i++) {
        double value = real_at(computed, i);
        if (!(fabs(real_at(stored, i) - value) <= tolerance * (fabs(value) + 0x1p-14)))
            return false;
    }
    return true;
}

/* Files */

typedef struct Resolver {
    TensorStore *store;
    const Map *wanted;
    const TensorFile *file;
    Map new_names;   /* of the factors; "" for one that is replaced by its weight */
    TensorFile made; /* the weights */
    Error *error;
} Resolver;

typedef struct Pair {
    const char *weight, *names[FACTORS];
    const HostTensor *factors[FACTORS];
} Pair;

static bool fail_on_pair(const Resolver *resolver, const Pair *pair, const char *fault) {
    return fail_as(resolver->error, FAULT_INPUT, "`%s` and `%s` in %s don't give `%s`: %s",
                   pair->names[LENGTH], pair->names[DIRECTION], resolver->file->path, pair->weight,
                   fault);
}

/* A further parametrization, such as spectral_norm, keeps its tensors beside the pair. */
static bool has_other_parametrization(const Resolver *resolver, const Pair *pair) {
    const char *prefix = parametrized_name(resolver->store->arena, pair->weight, ".");
    size_t length = strlen(prefix);
    EACH (i, resolver->file->tensors) {
        const HostTensor *tensor = resolver->file->tensors.items[i];
        if (tensor != pair->factors[LENGTH] && tensor != pair->factors[DIRECTION] &&
            !strncmp(tensor->name, prefix, length))
            return true;
    }
    return false;
}

static bool make_weight(Resolver *resolver, const Pair *pair) {
    Arena *arena = resolver->store->arena;
    const HostTensor *length = pair->factors[LENGTH], *direction = pair->factors[DIRECTION];
    const HostTensor *stored = tensor_file_find(resolver->file, pair->weight);
    if (!stored) stored = tensor_file_find(&resolver->made, pair->weight);
    const HostTensor *refused = length->refusal ? length : direction->refusal ? direction : NULL;
    if (refused || !is_pair(length, direction))
        return stored || fail_on_pair(resolver, pair,
                                      refused ? string_format(arena, "`%s` %s", refused->name,
                                                              refused->refusal)
                                              : "their shapes or types aren't weight_norm's");
    if (has_other_parametrization(resolver, pair))
        return fail_on_pair(resolver, pair, "it has another parametrization too");
    HostTensor weight;
    if (!multiply_out(resolver->store, length, direction, &weight, resolver->error)) return false;
    if (stored && !agrees(stored, &weight))
        return fail_on_pair(resolver, pair, "it is stored too, with other values");
    weight.name = pair->weight;
    if (!stored) tensor_file_add(arena, &resolver->made, &weight);
    for (int factor = 0; factor < FACTORS; factor++)
        map_set_string(arena, &resolver->new_names, pair->names[factor], "");
    return true;
}

static bool resolve_pair(Resolver *resolver, const char *weight, bool is_parametrized) {
    Arena *arena = resolver->store->arena;
    Pair pair = {.weight = weight};
    for (int factor = 0; factor < FACTORS; factor++) {
        pair.names[factor] = factor_name(arena, weight, factor, is_parametrized);
        pair.factors[factor] = tensor_file_find(resolver->file, pair.names[factor]);
        if (!pair.factors[factor] || map_get_string(resolver->wanted, pair.names[factor]))
            return true;
    }
    if (map_get_string(resolver->wanted, weight)) return make_weight(resolver, &pair);
    for (int factor = 0; factor < FACTORS; factor++) {
        const char *other = factor_name(arena, weight, factor, !is_parametrized);
        if (map_get_string(resolver->wanted, other))
            map_set_string(arena, &resolver->new_names, pair.names[factor], other);
    }
    return true;
}

static const char *new_name(Arena *arena, const char *name, const void *new_names) {
    (void)arena;
    const char *changed = map_get_string(new_names, name);
    return !changed ? name : *changed ? changed : NULL;
}

bool weight_norm_resolve(TensorStore *store, const Map *wanted, TensorFile *file, Error *error) {
    Arena *arena = store->arena;
    Resolver resolver = {store, wanted, file, .error = error};
    Map done = {0};
    EACH (i, file->tensors) {
        const char *name = file->tensors.items[i]->name, *weight = weight_norm_owner(arena, name);
        if (weight == name || map_get_string(&done, weight)) continue;
        map_set_string(arena, &done, weight, weight);
        if (!resolve_pair(&resolver, weight, false) || !resolve_pair(&resolver, weight, true))
            return false;
    }
    if (!resolver.new_names.count) return true;
    *file = tensor_file_renamed(arena, file, new_name, &resolver.new_names);
    EACH (i, resolver.made.tensors)
        tensor_file_add(arena, file, resolver.made.tensors.items[i]);
    return true;
}
