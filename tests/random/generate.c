/* Chooses a program's size, its first argument, its steps and its results. */
#include "tests/random/generator.h"

#include <string.h>

typedef struct StepInfo {
    const char *name;
    Step *make;
    int weight;
} StepInfo;

#define STEP(name, weight)                                                                         \
    { #name, step_##name, weight }

static const StepInfo steps[] = {
    STEP(unary, 10),
    STEP(binary, 14),
    STEP(discontinuous, 3),
    STEP(compare, 4),
    STEP(integer, 40),
    STEP(convert, 4),
    STEP(select, 4),
    STEP(position, 2),
    STEP(external, 1),
    STEP(linear, 10),
    STEP(gates, 5),
    STEP(product, 6),
    STEP(reduce, 6),
    STEP(norm, 3),
    STEP(softmax, 3),
    STEP(attention, 8),
    STEP(pooling, 1),
    STEP(convolution, 8),
    STEP(reshape, 5),
    STEP(transpose, 4),
    STEP(broadcast, 2),
    STEP(slice, 5),
    STEP(shift, 5),
    STEP(extend, 1),
    STEP(concat, 4),
    STEP(store, 1),
    STEP(gather, 4),
    STEP(recur, 18),
    STEP(scan, 2),
    STEP(tile, 2),
    STEP(if, 2),
    STEP(scatter, 2),
    STEP(sort, 2),
    STEP(custom_gradient, 2),
    STEP(stop_gradient, 1),
    STEP(while, 3),
    STEP(update, 6),
    STEP(append, 1),
    STEP(ensure, 1),
    STEP(threshold, 3),
    STEP(gated, 6),
    STEP(fallback, 2),
    STEP(log_product, 3),
    STEP(fourier, 3),
};

/* Only programs over all the types take these. */
static const StepInfo typed_steps[] = {STEP(cast, 4), STEP(halves, 3), STEP(narrow, 2),
                                       STEP(quantized, 2)};

bool is_avoided(const Generator *generator, const char *step) {
    const char *avoided = generator->program.options.avoided;
    return avoided && strstr(string_format(generator->arena, ",%s,", avoided),
                             string_format(generator->arena, ",%s,", step));
}

static const StepInfo *random_step(Generator *generator) {
    bool is_typed = generator->program.options.has_all_types && chance(generator, 10);
    const StepInfo *step = is_typed ? typed_steps : steps;
    int total = 0;
    for (int i = 0; i < (is_typed ? COUNT_OF(typed_steps) : COUNT_OF(steps)); i++)
        total += step[i].weight;
    for (int ticket = between(generator, 1, total); ticket > step->weight; step++)
        ticket -= step->weight;
    return step;
}

/* Mostly the latest value, so that programs are deep. A step that doesn't apply changes nothing
 * that matters: the builder drops what it left unused. */
static Value *take_step(Generator *generator, Value *latest) {
    for (int attempt = 0; attempt < 50; attempt++) {
        const StepInfo *step = random_step(generator);
        Values pool = generator->pool;
        Value *x =
            chance(generator, 75) ? latest : pool.items[between(generator, 0, pool.count - 1)];
        if (is_avoided(generator, step->name) || !fits(generator, x->type.shape)) continue;
        Value *value = step->make(generator, x);
        if (!value) continue;
        offer(generator, value);
        return value;
    }
    return latest;
}

Value *elaborate(Generator *generator, Value *x, int count) {
    offer(generator, x);
    Value *latest = x, *alike = x;
    for (int i = 0; i < count; i++) {
        latest = take_step(generator, latest);
        if (type_equal(&latest->type, &x->type)) alike = latest;
    }
    return alike;
}

static void choose_scale(Generator *generator) {
    static const struct {
        int percent, batch, time, extent, elements;
    } scales[] = {
        {40, 3, 9, 17, 4000},    /* tiny, and so of a high rank */
        {46, 5, 37, 100, 24000}, /* around the sizes of tiles */
        {9, 2, 3000, 3, 24000},  /* long and narrow, for scans in chunks */
        {5, 3, 140, 300, 140000} /* enough work for threads and cache blocks */
    };
    int index = 0;
    for (int ticket = between(generator, 1, 100); ticket > scales[index].percent; index++)
        ticket -= scales[index].percent;
    generator->program.most_batch = scales[index].batch;
    generator->program.most_time = scales[index].time;
    if (generator->program.options.has_matrix) {
        generator->program.most_batch = 2;
        generator->program.most_time = 45;
    }
    generator->most_extent = scales[index].extent;
    generator->most_elements = scales[index].elements;
}

static Element first_type(Generator *generator) {
    bool has_all_types = generator->program.options.has_all_types;
    if (chance(generator, has_all_types ? 70 : 84)) return generator->program.real;
    if (has_all_types && !is_avoided(generator, "cast") && chance(generator, 40))
        return chance(generator, 50) ? ELEMENT_F16 : ELEMENT_BF16;
    return random_integer_type(generator);
}

/* B and T are the dimensions, and each n is static. */
static Value *first_argument(Generator *generator) {
    static const char *const layouts[] = {"BTn", "BTn", "BTn", "BTn",  "TBn", "Tn", "Tn", "BnT",
                                          "BT",  "T",   "nTn", "BTnn", "Bn",  "nn", "n",  ""};
    for (;;) {
        const char *layout = RANDOM_ITEM(generator->random, layouts);
        Type type = {first_type(generator), {0}};
        for (const char *axis = layout; *axis; axis++)
            type.shape.extents[type.shape.rank++] = *axis == 'B'   ? generator->program.batch
                                                    : *axis == 'T' ? generator->program.time
                                                                   : random_extent(generator);
        if (fits(generator, type.shape) &&
            (strchr(layout, 'T') || !generator->program.options.streams))
            return exact_if(generator, true, block_argument(generator->builder, type, "x"));
    }
}

static void mark_inputs(Generator *generator, Map *reached, const Value *value) {
    if (map_get_pointer(reached, value)) return;
    map_set_pointer(generator->arena, reached, value, value);
    Values inputs = value->op ? op_inputs(generator->arena, value->op) : (Values){0};
    EACH (i, inputs)
        mark_inputs(generator, reached, inputs.items[i]);
}

/* Whatever would otherwise be dead, and now and then a value that is also used or returned. */
static Values choose_results(Generator *generator) {
    Values results = generator->results, pool = generator->pool;
    Map reached = {0};
    EACH (i, results)
        mark_inputs(generator, &reached, results.items[i]);
    for (int i = pool.count - 1; i >= 0; i--) {
        if (map_get_pointer(&reached, pool.items[i]) && !chance(generator, 5)) continue;
        PUSH(generator->arena, results, pool.items[i]);
        mark_inputs(generator, &reached, pool.items[i]);
    }
    if (chance(generator, 10)) PUSH(generator->arena, results, results.items[0]);
    return results;
}

static const Size *new_dimension(Generator *generator, const char *name, int64_t bound) {
    Module *module = generator->program.module;
    Range range = {0, chance(generator, 15) ? bound : DIMENSION_LIMIT};
    PUSH(generator->arena, module->dimensions, size_variable(&module->sizes, name, range));
    return LAST(module->dimensions);
}

static void add_entry(Generator *generator, Block *body) {
    Arena *arena = generator->arena;
    Module *module = generator->program.module;
    Function *entry = NEW(arena, Function);
    *entry = (Function){.name = "forward", .body = body};
    EACH (i, module->dimensions)
        PUSH(arena, entry->dimensions, module->dimensions.items[i]);
    EACH (i, body->arguments)
        PUSH(arena, entry->argument_names, string_format(arena, "x%d", i));
    EACH (i, body->results)
        PUSH(arena, entry->result_names, string_format(arena, "y%d", i));
    PUSH(arena, module->functions, entry);
}

static Values build_steps(Generator *generator) {
    Value *x = first_argument(generator);
    elaborate(generator, x, between(generator, 1, chance(generator, 30) ? 3 : 12));
    return choose_results(generator);
}

RandomProgram program_generate(Arena *arena, ProgramOptions options) {
    Module *module = module_create(arena);
    Random random = {2 * options.seed + options.streams};
    Builder builder = {.module = module, .rounds_constants = true};
    Generator generator = {.program = {.options = options, .module = module},
                           .arena = arena,
                           .random = &random,
                           .builder = &builder};
    RandomProgram *program = &generator.program;
    bool has_doubles = options.has_all_types && (options.has_matrix || chance(&generator, 70));
    program->real = has_doubles ? ELEMENT_F64 : ELEMENT_F32;
    choose_scale(&generator);
    program->batch = new_dimension(&generator, "B", program->most_batch);
    /* Under a tight bound a length may fold to a constant, which doesn't stream. */
    program->time = new_dimension(&generator, "T", options.streams ? 4096 : program->most_time);

    block_begin(&builder);
    Values results =
        options.has_matrix ? build_matrix_recurrence(&generator) : build_steps(&generator);
    add_entry(&generator, block_end(&builder, results));
    return *program;
}
