#include "driver/differences.h"

#include "compiler/arrays.h"
#include "runtime/run/random.h"
#include "runtime/run/request.h"

#include <math.h>

/* The inputs first move this far, off the ties and zeros that real data has. */
static const double JITTER = 1e-5;
static const double STEPS[] = {1e-7, 1e-8, 1e-9};
/* Rounding in the differences is absolute, so a gradient counts as at least this long. */
static const double SHORTEST_GRADIENT = 1e-2;

/* A float argument or a trained parameter. */
typedef struct Variable {
    Array *array;
    const float *direction;
    int gradient; /* its place among the results */
} Variable;

typedef struct Probe {
    const Interpreted *interpreted;
    const Job *job;
    const Function *function;
    Bindings bindings;
    Array *arguments, *results;
    VECTOR(Variable) variables;
    Error *error;
} Probe;

static bool add_variable(Probe *probe, const char *name, Array *array, int64_t seed) {
    const ModelEntry *entry = probe->job->entry;
    Arena *arena = probe->error->arena;
    const char *result = string_format(arena, "grad.%s", name);
    int gradient = model_tensor_find(entry->results, entry->result_count, result);
    if (gradient < 0 || !array->data) return true;
    HostTensor direction = tensor_like(array);
    direction.type = ELEMENT_F32;
    direction.name = result;
    if (!tensor_draw(probe->job->store, &direction, DRAW_UNIFORM, (double[]){-1, 1}, seed,
                     probe->error))
        return false;
    PUSH(arena, probe->variables, (Variable){array, direction.data, gradient});
    return true;
}

static bool find_variables(Probe *probe, int64_t seed) {
    const Module *module = probe->interpreted->module;
    EACH (i, probe->function->argument_names)
        if (!array_from_tensor(&probe->arguments[i], &probe->job->arguments[i], probe->error) ||
            !add_variable(probe, probe->function->argument_names.items[i], &probe->arguments[i],
                          seed))
            return false;
    EACH (i, module->parameters)
        if (!add_variable(probe, module->parameters.items[i]->name,
                          &probe->interpreted->parameters[i], seed))
            return false;
    return true;
}

static void move(const Probe *probe, double distance) {
    EACH (i, probe->variables) {
        const Variable *variable = &probe->variables.items[i];
        for (int64_t j = 0, count = array_count(variable->array); j < count; j++)
            variable->array->data[j].real += distance * variable->direction[j];
    }
}

static bool run_moved(const Probe *probe, double distance) {
    move(probe, distance);
    arrays_free(probe->results, probe->job->entry->result_count);
    return interpret(probe->interpreted->module, probe->function, &probe->bindings,
                     probe->interpreted->parameters, probe->arguments, probe->results,
                     &probe->interpreted->options, probe->error);
}

static double weighted_results(const Probe *probe) {
    const ModelEntry *entry = probe->job->entry;
    double sum = 0;
    for (int i = 0; i < entry->result_count; i++) {
        int cotangent =
            model_tensor_find(entry->arguments, entry->argument_count,
                              cotangent_name(probe->error->arena, entry->results[i].name));
        for (int64_t j = 0, count = array_count(&probe->results[i]); cotangent >= 0 && j < count;
             j++)
            sum += probe->results[i].data[j].real * probe->arguments[cotangent].data[j].real;
    }
    return sum;
}

static double slope_from_gradient(const Probe *probe, double *length) {
    double slope = 0, squares = 0;
    EACH (i, probe->variables) {
        const Variable *variable = &probe->variables.items[i];
        const Array *gradient = &probe->results[variable->gradient];
        for (int64_t j = 0, count = array_count(gradient); j < count; j++) {
            slope += gradient->data[j].real * variable->direction[j];
            squares += gradient->data[j].real * gradient->data[j].real;
        }
    }
    *length = sqrt(squares);
    return slope;
}

static bool take_step(const Probe *probe, double step, Slopes *slopes) {
    double length = 0;
    if (!run_moved(probe, JITTER)) return false;
    slopes->from_gradient = slope_from_gradient(probe, &length);
    if (!run_moved(probe, step)) return false;
    double above = weighted_results(probe);
    if (!run_moved(probe, -2 * step)) return false;
    slopes->from_differences = (above - weighted_results(probe)) / (2 * step);
    slopes->error =
        fabs(slopes->from_gradient - slopes->from_differences) / fmax(length, SHORTEST_GRADIENT);
    if (!isfinite(slopes->from_differences))
        slopes->error = NAN;
    else if (isnan(slopes->error))
        slopes->error = INFINITY;
    return true;
}

bool measure_slopes(Interpreted *interpreted, const Job *job, int64_t seed, double tolerance,
                    Slopes *slopes, Error *error) {
    const ModelEntry *entry = job->entry;
    Probe probe = {interpreted,
                   job,
                   module_find_function(interpreted->module, entry->name, ROLE_WHOLE),
                   .arguments = NEW_ARRAY(error->arena, Array, entry->argument_count),
                   .results = NEW_ARRAY(error->arena, Array, entry->result_count),
                   .error = error};
    EACH (i, probe.function->dimensions)
        PUSH(error->arena, probe.bindings,
             (Binding){probe.function->dimensions.items[i], job->dimensions[i]});
    bool ok = find_variables(&probe, seed);
    *slopes = (Slopes){.error = INFINITY};
    for (int i = 0; ok && i < COUNT_OF(STEPS) && slopes->error > tolerance; i++)
        ok = take_step(&probe, STEPS[i], slopes);
    arrays_free(probe.arguments, entry->argument_count);
    arrays_free(probe.results, entry->result_count);
    return ok;
}

/* Whether the operation is a custom gradient that hands its cotangent to an operand which isn't its
 * result. */
static bool is_straight_through(const Op *op) {
    if (op->kind != OP_CUSTOM_GRADIENT) return false;
    const Block *forward = op->regions[0], *backward = op->regions[1];
    int operand = values_find(backward->results, LAST(backward->arguments));
    return operand >= 0 && LAST(forward->results) != forward->arguments.items[operand];
}

bool overrides_gradients(const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        bool is_override = op->kind == OP_STOP_GRADIENT || op->kind == OP_CUSTOM_GRADIENT;
        if (is_override && !(op->span.source && op->span.source->is_library)) return true;
        if (is_straight_through(op)) return true;
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            if (overrides_gradients(op->regions[region])) return true;
    }
    return false;
}
