#include "compiler/quantization.h"

#include "compiler/load.h"
#include "compiler/program.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

static bool choose_mode(const char *name, QuantizeMode *mode, Error *error) {
    static const char *const names[] = {[QUANTIZE_INT8] = "int8",
                                        [QUANTIZE_GIVEN] = QUANTIZE_AS_GIVEN,
                                        [QUANTIZE_W8A8] = "w8a8",
                                        [QUANTIZE_W4A8] = "w4a8"};
    for (int i = QUANTIZE_INT8; i < COUNT_OF(names); i++)
        if (string_equal(name, names[i])) *mode = (QuantizeMode)i;
    return *mode || !name ||
           fail_as(error, FAULT_USAGE, "--quantize takes w8a8, w4a8, int8 or given, not `%s`",
                   name);
}

static bool choose_cache_type(const char *name, Element *element, Error *error) {
    static const Element types[] = {ELEMENT_F32, ELEMENT_F16, ELEMENT_BF16, ELEMENT_I8};
    for (int i = 0; i < COUNT_OF(types); i++) {
        *element = types[i];
        if (!name || string_equal(name, element_name(types[i]))) return true;
    }
    return fail_as(error, FAULT_USAGE, "--kv-cache takes f32, f16, bf16 or i8, not `%s`", name);
}

bool choose_quantization(const CompileOptions *options, Quantization *quantization, Error *error) {
    *quantization =
        (Quantization){.exempt = options->kept_float, .survey = (Survey)options->survey};
    if (!choose_mode(options->quantization, &quantization->mode, error)) return false;
    if (options->derives_vjp && is_quantized_as_given(options))
        quantization->mode = QUANTIZE_NONE;
    else if (options->kept_float.count && !quantization->mode)
        return fail_as(error, FAULT_USAGE, "--keep-float needs --quantize");
    if (options->calibration_files.count && quantization->mode < QUANTIZE_W8A8)
        return fail_as(error, FAULT_USAGE, "--calibrate needs --quantize w8a8 or w4a8");
    return choose_cache_type(options->cache_type, &quantization->cache, error);
}

/* The entry as a survey, whose prints go to `show`; or NULL. */
static Program *start_survey(CompileOptions options, const WeightSources *weights,
                             const char *entry, Shower *show, void *context, Error *error) {
    options.backend = "interp";
    options.stream = NULL;
    options.note = NULL;
    Module *module = entry ? reload_entry(&options, entry, NULL, error)
                           : load_module(&options, LOAD_ONE_ENTRY, error);
    Program *program = module ? program_create(module, &options, error) : NULL;
    if (!program) return NULL;
    program->interpreted.options.show = show;
    program->interpreted.options.show_context = context;
    if (load_weights(&program->engine, program->model, weights, NULL, error)) return program;
    program_destroy(program);
    return NULL;
}

typedef struct Calibration {
    Arena *arena;
    Map *ranges;
    const char *not_finite; /* the first weight whose input wasn't */
} Calibration;

static void widen_range(void *context, const Op *print, const Array *const *operands) {
    Calibration *calibration = context;
    const char *name = print->attributes.text;
    ValueRange range = {operands[0]->data[0].real, operands[1]->data[0].real};
    if (range.least > range.most) return;
    if (!isfinite((float)range.least + (float)-range.most) && !calibration->not_finite)
        calibration->not_finite = name;
    const ValueRange *known = map_get(calibration->ranges, name, strlen(name));
    if (known) range = (ValueRange){fmin(range.least, known->least), fmax(range.most, known->most)};
    map_set(calibration->arena, calibration->ranges, name, strlen(name),
            arena_copy(calibration->arena, &range, sizeof range));
}

static bool run_on_file(const Program *program, const CompileOptions *options, const char *file,
                        Error *error) {
    const ModelEntry *entry = program->model->entries;
    TensorStore store = {.arena = error->arena};
    Request request = {.inputs = {&file, 1, 0},
                       .defaulted_inputs = options->defaulted_inputs,
                       .weights = options->weights};
    int64_t *dimensions = parse_dimensions(entry, (Strings){0}, error);
    Job job = {.store = &store,
               .entry = entry,
               .dimensions = dimensions,
               .arguments = bind_inputs(&store, entry, &request, dimensions, error)};
    bool ok = job.arguments && run_job(&program->engine, &job, error);
    store_release(&store);
    return ok;
}

static bool calibrate(const CompileOptions *options, Map *ranges, Error *error) {
    if (!weights_given(&options->weights))
        return fail_as(error, FAULT_USAGE,
                       "--calibrate runs the model, so it needs the weights: give -w");
    CompileOptions survey = *options;
    survey.survey = SURVEY_RANGES;
    Calibration calibration = {error->arena, ranges, NULL};
    Program *program =
        start_survey(survey, &options->weights, NULL, widen_range, &calibration, error);
    bool ok = program != NULL;
    for (int i = 0; ok && i < options->calibration_files.count; i++) {
        const char *file = options->calibration_files.items[i];
        ok =
            run_on_file(program, options, file, error) &&
            (!calibration.not_finite ||
             fail_as(error, FAULT_INPUT, "can't calibrate on %s: what `%s` multiplies isn't finite",
                     file, calibration.not_finite));
    }
    program_destroy(program);
    return ok;
}

static bool names_a_parameter(const Module *module, const char *pattern) {
    EACH (i, module->parameters)
        if (!fnmatch(pattern, module->parameters.items[i]->name, 0)) return true;
    return false;
}

bool prepare_quantization(const Module *module, const CompileOptions *options,
                          Quantization *quantization, Error *error) {
    EACH (i, options->kept_float)
        if (!names_a_parameter(module, options->kept_float.items[i]))
            return fail_as(error, FAULT_INPUT,
                           "--keep-float `%s` matches no weight; `sluice explain` lists them",
                           options->kept_float.items[i]);
    return !options->calibration_files.count || quantization->survey == SURVEY_RANGES ||
           calibrate(options, &quantization->ranges, error);
}

const char *quantization_note(const Module *module, const CompileOptions *options) {
    return options->quantization && !is_quantized_as_given(options) && !module->is_quantized
               ? "--quantize found nothing to round, so the model is as it was; `sluice explain` "
                 "says why"
               : NULL;
}

typedef struct Measuring {
    Arena *arena;
    LayerErrors *layers;
} Measuring;

static void add_error(void *context, const Op *print, const Array *const *operands) {
    const Measuring *measuring = context;
    LayerErrors *layers = measuring->layers;
    int place = 0;
    while (place < layers->count &&
           !string_equal(layers->items[place].title, print->attributes.text))
        place++;
    if (place == layers->count)
        PUSH(measuring->arena, *layers, (LayerError){.title = print->attributes.text});
    layers->items[place].squared_error += operands[0]->data[0].real;
    layers->items[place].squared_result += operands[1]->data[0].real;
}

bool measure_layer_errors(const CompileOptions *options, const WeightSources *weights, Job job,
                          LayerErrors *layers, Error *error) {
    CompileOptions survey = *options;
    survey.survey = SURVEY_ERRORS;
    Measuring measuring = {error->arena, layers};
    Program *program = start_survey(survey, weights, job.entry->name, add_error, &measuring, error);
    if (program) job.entry = program->model->entries;
    bool ok = program && run_job(&program->engine, &job, error);
    program_destroy(program);
    return ok;
}
