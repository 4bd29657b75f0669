/* Reads an entry's IR for the sizes and values that make sense for it. */
#include "compiler/sample.h"

#include "runtime/run/random.h"
#include "runtime/run/request.h"
#include "support/integer.h"

#include <math.h>

enum {
    SEARCH_DISTANCE = 1 << 16,
    INTEGER_LIMIT = 8, /* for integers that index nothing */
};

static bool runs_along(const Block *block, const Size *dimension) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        const Size *length = NULL;
        if (op->kind == OP_RECUR || op->kind == OP_SCAN) length = op->attributes.length;
        if (op->kind == OP_WINDOW) length = value_extent(op_result(op), op->attributes.axis);
        if (length && size_mentions(length, dimension)) return true;
        for (int j = 0; j < op_info(op->kind)->region_count; j++)
            if (runs_along(op->regions[j], dimension)) return true;
    }
    return false;
}

bool is_time_dimension(const Function *function, int index) {
    SizeList dimensions = function->dimensions;
    if (runs_along(function->body, dimensions.items[index])) return true;
    EACH (i, dimensions)
        if (runs_along(function->body, dimensions.items[i])) return false;
    Values arguments = function->body->arguments;
    if (dimensions.count == 1 || !arguments.count || !value_rank(arguments.items[0])) return true;
    return value_extent(arguments.items[0], 0) != dimensions.items[index];
}

/* How many of the requirements are met before the first that isn't. */
static int requirements_met(const ModelEntry *entry, const int64_t *dimensions) {
    int count = 0;
    while (count < entry->requirement_count &&
           formula_evaluate(&entry->requirements[count].margin, dimensions) >= 0)
        count++;
    return count;
}

/* Moves one dimension, as little as it can, so that more of the requirements are met. */
static bool improve(const ModelEntry *entry, int64_t *dimensions, int index) {
    const ModelDimension *bounds = &entry->dimensions[index];
    int met = requirements_met(entry, dimensions);
    int64_t start = dimensions[index];
    for (int step = 2; step < 2 * SEARCH_DISTANCE; step++) {
        dimensions[index] = start + (step % 2 ? -(step / 2) : step / 2);
        if (dimensions[index] >= larger(bounds->least, 1) && dimensions[index] <= bounds->most &&
            requirements_met(entry, dimensions) > met)
            return true;
    }
    dimensions[index] = start;
    return false;
}

bool choose_dimensions(const Function *function, const ModelEntry *entry, DefaultSizes defaults,
                       int64_t *dimensions, Error *error) {
    VECTOR(int) chosen = {0};
    for (int i = 0; i < entry->dimension_count; i++) {
        if (dimensions[i] != UNKNOWN_SIZE) continue;
        bool is_time = i == entry->streamed || is_time_dimension(function, i);
        const ModelDimension *bounds = &entry->dimensions[i];
        dimensions[i] =
            larger(bounds->least, smaller(is_time ? defaults.time : defaults.other, bounds->most));
        PUSH(error->arena, chosen, i);
    }
    for (int next = 0;
         next < chosen.count && requirements_met(entry, dimensions) < entry->requirement_count;)
        next = improve(entry, dimensions, chosen.items[next]) ? 0 : next + 1;
    return entry_check_dimensions(entry, dimensions, entry->streamed, error);
}

/* Follows an integer argument through the integers that are computed from it. */
typedef struct IndexSearch {
    Arena *arena;
    Bindings bindings;
    Map reached;
    int64_t limit; /* the least that a check puts on any of them */
} IndexSearch;

static void reach(IndexSearch *search, Values values) {
    EACH (i, values) {
        Element element = values.items[i]->type.element;
        if (element != ELEMENT_BOOL && !element_is_float(element))
            map_set_pointer(search->arena, &search->reached, values.items[i], search);
    }
}

static bool is_reached(const IndexSearch *search, Values values) {
    EACH (i, values)
        if (map_get_pointer(&search->reached, values.items[i])) return true;
    return false;
}

static bool is_over_dimensions(const IndexSearch *search, const Size *size) {
    SizeList variables = {0};
    EACH (i, search->bindings)
        PUSH(search->arena, variables, search->bindings.items[i].variable);
    size_collect_variables(size, &variables);
    return variables.count == search->bindings.count;
}

static void search_block(IndexSearch *search, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        bool depends = is_reached(search, op->operands);
        const Size *length = op->attributes.length;
        if (depends && op->kind == OP_CHECK_INDEX && is_over_dimensions(search, length))
            search->limit = smaller(search->limit, size_evaluate(length, &search->bindings));
        for (int j = 0; j < op_info(op->kind)->region_count; j++) {
            if (depends) reach(search, op->regions[j]->arguments);
            search_block(search, op->regions[j]);
            depends |= is_reached(search, op->regions[j]->results);
        }
        if (depends) reach(search, op->results);
    }
}

static int64_t index_limit(Arena *arena, const Function *function, const int64_t *dimensions,
                           int argument) {
    IndexSearch search = {.arena = arena, .limit = INT64_MAX};
    EACH (i, function->dimensions)
        PUSH(arena, search.bindings, (Binding){function->dimensions.items[i], dimensions[i]});
    reach(&search, values_part(function->body->arguments, argument, argument + 1));
    search_block(&search, function->body);
    return search.limit == INT64_MAX ? INTEGER_LIMIT : search.limit;
}

HostTensor *draw_arguments(TensorStore *store, const Function *function, const ModelEntry *entry,
                           const int64_t *dimensions, int64_t seed, Error *error) {
    HostTensor *arguments = NEW_ARRAY(store->arena, HostTensor, entry->argument_count + 1);
    for (int i = 0; i < entry->argument_count; i++) {
        HostTensor *argument = &arguments[i];
        *argument = model_tensor_at(&entry->arguments[i], dimensions);
        bool is_float = element_is_float(argument->type);
        double shape[2] = {0, is_float ? 1 : 2};
        if (!is_float && argument->type != ELEMENT_BOOL)
            shape[1] = fmin((double)index_limit(store->arena, function, dimensions, i),
                            (double)scalar_identity(SCALAR_MIN, argument->type).integer + 1);
        if (!tensor_draw(store, argument, is_float ? DRAW_NORMAL : DRAW_UNIFORM, shape, seed,
                         error))
            return NULL;
    }
    return arguments;
}
