/* Questions about a model's description. */
#include "runtime/run/model.h"

#include "support/integer.h"

#include <inttypes.h>

int64_t formula_evaluate(const Formula *formula, const int64_t *dimensions) {
    if (formula->kind == FORMULA_CONSTANT) return formula->value;
    if (formula->kind == FORMULA_DIMENSION) return dimensions[formula->value];
    int64_t left = formula_evaluate(formula->left, dimensions);
    int64_t right = formula_evaluate(formula->right, dimensions), result = 0;
    switch (formula->kind) {
    case FORMULA_ADD:
        if (!__builtin_add_overflow(left, right, &result)) return result;
        return left > 0 ? INT64_MAX : INT64_MIN;
    case FORMULA_MULTIPLY:
        if (!__builtin_mul_overflow(left, right, &result)) return result;
        return (left > 0) == (right > 0) ? INT64_MAX : INT64_MIN;
    case FORMULA_FLOORDIV: return floor_divide(left, larger(right, 1));
    case FORMULA_MIN: return smaller(left, right);
    default: return larger(left, right);
    }
}

bool formula_equal(const Formula *left, const Formula *right) {
    if (!left || !right) return left == right;
    return left->kind == right->kind && left->value == right->value &&
           formula_equal(left->left, right->left) && formula_equal(left->right, right->right);
}

bool formula_mentions(const Formula *formula, int dimension) {
    if (formula->kind == FORMULA_CONSTANT) return false;
    if (formula->kind == FORMULA_DIMENSION) return formula->value == dimension;
    return formula_mentions(formula->left, dimension) ||
           formula_mentions(formula->right, dimension);
}

const ModelEntry *model_choose_entry(const Model *model, const char *name, Error *error) {
    if (!name && model->entry_count == 1) return model->entries;
    Text names = {.arena = error->arena};
    for (int i = 0; i < model->entry_count; i++) {
        if (string_equal(model->entries[i].name, name ? name : "forward"))
            return &model->entries[i];
        text_format(&names, "%s`%s`", i ? ", " : "", model->entries[i].name);
    }
    if (!model->entry_count)
        fail_as(error, FAULT_INPUT, "the model has no entry");
    else if (name)
        fail_as(error, FAULT_INPUT, "the model has no entry `%s`; it has %s", name,
                text_string(&names));
    else
        fail_as(error, FAULT_USAGE, "choose an entry with -e: the model has %s",
                text_string(&names));
    return NULL;
}

int entry_find_dimension(const ModelEntry *entry, const char *name) {
    for (int i = 0; i < entry->dimension_count; i++)
        if (string_equal(entry->dimensions[i].name, name)) return i;
    return -1;
}

int model_tensor_find(const ModelTensor *tensors, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (string_equal(tensors[i].name, name)) return i;
    return -1;
}

int model_tensor_axis(const ModelTensor *tensor, int dimension) {
    for (int axis = 0; axis < tensor->rank; axis++)
        if (formula_mentions(&tensor->shape[axis], dimension)) return axis;
    return -1;
}

bool model_tensor_is_key(const ModelTensor *argument) {
    return argument->type == ELEMENT_I64 && !argument->rank &&
           (string_equal(argument->name, "key") || string_equal(argument->name, "random_key"));
}

HostTensor model_tensor_at(const ModelTensor *tensor, const int64_t *dimensions) {
    HostTensor host = {.name = tensor->name,
                       .type = tensor->type,
                       .rank = tensor->rank,
                       .is_complex = tensor->is_complex};
    for (int axis = 0; axis < tensor->rank; axis++)
        host.shape[axis] = formula_evaluate(&tensor->shape[axis], dimensions);
    return host;
}

bool model_tensor_check_meaning(const ModelTensor *argument, const HostTensor *given,
                                Error *error) {
    if (given->is_complex && !argument->is_complex)
        return fail_as(error, FAULT_INPUT, "%s is complex, but `%s` is %s",
                       tensor_label(error->arena, given), argument->name, argument->type_text);
    return tensor_check_meaning(given, argument->type, error);
}

int64_t *entry_dimensions_with(Arena *arena, const ModelEntry *entry, const int64_t *dimensions,
                               int dimension, int64_t size) {
    int64_t *copy = arena_copy(arena, dimensions, (size_t)entry->dimension_count * sizeof *copy);
    copy[dimension] = size;
    return copy;
}

/* The one dimension of the formula that is still unknown, or -1. */
static int only_unknown(const ModelEntry *entry, const int64_t *dimensions,
                        const Formula *formula) {
    int unknown = -1;
    for (int i = 0; i < entry->dimension_count; i++) {
        if (dimensions[i] != UNKNOWN_SIZE || !formula_mentions(formula, i)) continue;
        if (unknown >= 0) return -1;
        unknown = i;
    }
    return unknown;
}

/* Sets the dimension to the least size at which the formula reaches `extent`, by bisection. A
 * formula that passes it by is caught when the shapes are compared. */
static void solve(const Formula *formula, int64_t extent, int64_t *dimensions, int unknown) {
    int64_t least = 0, most = INT32_MAX;
    if (formula->kind == FORMULA_DIMENSION && least <= extent && extent <= most) {
        dimensions[unknown] = extent;
        return;
    }
    dimensions[unknown] = most;
    int64_t at_most = formula_evaluate(formula, dimensions);
    dimensions[unknown] = least;
    bool rises = formula_evaluate(formula, dimensions) <= at_most;
    while (least < most) {
        dimensions[unknown] = least + (most - least) / 2;
        int64_t value = formula_evaluate(formula, dimensions);
        if (rises ? value < extent : value > extent)
            least = dimensions[unknown] + 1;
        else
            most = dimensions[unknown];
    }
    dimensions[unknown] = least;
}

int infer_dimension(const ModelEntry *entry, const ModelTensor *tensor, const int64_t *shape,
                    bool from_any_extent, int64_t *dimensions) {
    for (int axis = 0; axis < tensor->rank; axis++) {
        const Formula *extent = &tensor->shape[axis];
        int unknown = shape[axis] == UNKNOWN_EXTENT ? -1 : only_unknown(entry, dimensions, extent);
        if (unknown < 0 || (!from_any_extent && extent->kind != FORMULA_DIMENSION)) continue;
        solve(extent, shape[axis], dimensions, unknown);
        return unknown;
    }
    return -1;
}

bool entry_check_dimensions(const ModelEntry *entry, const int64_t *dimensions, int streamed,
                            Error *error) {
    int unknown = streamed >= 0 && dimensions[streamed] == UNKNOWN_SIZE ? streamed : -1;
    for (int i = 0; i < entry->dimension_count; i++) {
        const ModelDimension *bounds = &entry->dimensions[i];
        bool is_small = dimensions[i] < bounds->least && i != unknown;
        if (is_small || (dimensions[i] > bounds->most && i != streamed))
            return fail_as(error, FAULT_INPUT, "%s is %" PRId64 ", but `%s` takes at %s %" PRId64,
                           bounds->name, dimensions[i], entry->name, is_small ? "least" : "most",
                           is_small ? bounds->least : bounds->most);
    }
    for (int i = 0; i < entry->requirement_count; i++) {
        const ModelRequirement *requirement = &entry->requirements[i];
        if (formula_mentions(&requirement->margin, unknown) ||
            formula_evaluate(&requirement->margin, dimensions) >= 0)
            continue;
        const char *where = requirement->where;
        return fail_as(error, FAULT_INPUT, "`%s` requires %s%s, but %s", entry->name,
                       requirement->text, where ? string_format(error->arena, " (%s)", where) : "",
                       entry_dimensions_text(error->arena, entry, dimensions));
    }
    return true;
}

const char *entry_dimensions_text(Arena *arena, const ModelEntry *entry,
                                  const int64_t *dimensions) {
    Text text = {.arena = arena};
    for (int i = 0; i < entry->dimension_count; i++)
        if (dimensions[i] != UNKNOWN_SIZE)
            text_format(&text, "%s%s = %" PRId64, text.length ? ", " : "",
                        entry->dimensions[i].name, dimensions[i]);
    return text_string(&text);
}

const char *model_tensor_names(Arena *arena, const ModelTensor *tensors, int count) {
    Text text = {.arena = arena};
    for (int i = 0; i < count; i++)
        text_format(&text, "%s`%s`", i ? ", " : "", tensors[i].name);
    return count ? text_string(&text) : "none";
}

static void append_tensors(Text *text, const ModelTensor *tensors, int count) {
    text_append(text, "(");
    for (int i = 0; i < count; i++)
        text_format(text, "%s%s: %s", i ? ", " : "", tensors[i].name, tensors[i].type_text);
    text_append(text, ")");
}

const char *entry_signature(Arena *arena, const ModelEntry *entry) {
    Text text = {.arena = arena};
    text_append(&text, entry->name);
    append_tensors(&text, entry->arguments, entry->argument_count);
    text_append(&text, " -> ");
    append_tensors(&text, entry->results, entry->result_count);
    return text_string(&text);
}
