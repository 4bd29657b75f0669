/* Gives the interpreter the calling convention of generated code. */
#include "compiler/interpreted.h"

#include "compiler/arrays.h"

static Array *slot_of(const Interpreted *interpreted, const Parameter *parameter) {
    int position = 0;
    while (interpreted->module->parameters.items[position] != parameter)
        position++;
    return &interpreted->parameters[position];
}

static bool load_weights(void *self, const void *const *tensors, Error *error) {
    Interpreted *interpreted = self;
    arrays_free(interpreted->parameters, interpreted->module->parameters.count);
    EACH (i, interpreted->table) {
        const Parameter *parameter = interpreted->table.items[i];
        if (!array_from_stored(slot_of(interpreted, parameter), parameter, tensors[i], error))
            return false;
    }
    InterpretOptions options = interpreted->options;
    options.rounds |= interpreted->rounds_weights;
    return interpret_prepare(interpreted->module, interpreted->parameters, &options, error);
}

static bool begin(void *self, const Job *job, const int64_t *largest, Error *error) {
    (void)largest, (void)error;
    Interpreted *interpreted = self;
    const Function *push = module_find_function(interpreted->module, job->entry->name, ROLE_PUSH);
    arrays_free(interpreted->state, interpreted->state_count);
    interpreted->entry = job->entry;
    interpreted->state_count = push ? push->state_count : 0;
    interpreted->state = NEW_ARRAY(interpreted->module->arena, Array, interpreted->state_count);
    interpreted->position = 0;
    interpreted->capacity = job->chunk_count ? job_capacity(job) : 0;
    return true;
}

static Bindings bind(Arena *arena, const Function *function, const int64_t *dimensions,
                     const Interpreted *interpreted) {
    Bindings bindings = {0};
    EACH (i, function->dimensions)
        PUSH(arena, bindings, (Binding){function->dimensions.items[i], dimensions[i]});
    if (function->position)
        PUSH(arena, bindings, (Binding){function->position, interpreted->position});
    if (function->capacity)
        PUSH(arena, bindings, (Binding){function->capacity, interpreted->capacity});
    return bindings;
}

/* Writes the outputs to the caller's memory, and keeps the state. */
static void deliver(Interpreted *interpreted, const Function *function, Array *results,
                    void *const *outputs) {
    int count = function_output_count(function);
    for (int i = 0; i < count; i++)
        array_write_native(&results[i], outputs[i]);
    arrays_free(results, count);
    for (int i = count; i < function->body->results.count; i++) {
        array_free(&interpreted->state[i - count]);
        interpreted->state[i - count] = results[i];
    }
}

static bool call(void *self, CallKind kind, const int64_t *dimensions, void *const *tensors,
                 int64_t *written, Error *error) {
    Interpreted *interpreted = self;
    const Module *module = interpreted->module;
    const Function *function =
        module_find_function(module, interpreted->entry->name, call_role(kind));
    Arena scratch = {0};
    Bindings bindings = bind(&scratch, function, dimensions, interpreted);
    Values declared = function->body->arguments;
    Array *arguments = NEW_ARRAY(&scratch, Array, declared.count);
    Array *results = NEW_ARRAY(&scratch, Array, function->body->results.count);
    int input_count = function_input_count(function);
    bool ok = true;
    for (int i = 0; ok && i < input_count; i++)
        ok = array_from_native(&arguments[i], &declared.items[i]->type, &bindings, tensors[i],
                               error);
    for (int i = input_count; i < declared.count; i++)
        arguments[i] = interpreted->state[i - input_count];
    ok = ok && interpret(module, function, &bindings, interpreted->parameters, arguments, results,
                         &interpreted->options, error);
    if (ok) deliver(interpreted, function, results, tensors + input_count);
    if (function->written) *written = size_evaluate(function->written, &bindings);
    if (kind == CALL_PUSH) interpreted->position += size_evaluate(function->along, &bindings);
    arrays_free(arguments, input_count);
    arena_release(&scratch);
    return ok;
}

Engine interpreted_engine(Interpreted *interpreted) {
    const Module *module = interpreted->module;
    interpreted->parameters = NEW_ARRAY(module->arena, Array, module->parameters.count);
    return (Engine){interpreted, false, load_weights, begin, call, NULL};
}

void interpreted_release(Interpreted *interpreted) {
    if (interpreted->parameters)
        arrays_free(interpreted->parameters, interpreted->module->parameters.count);
    arrays_free(interpreted->state, interpreted->state_count);
}
