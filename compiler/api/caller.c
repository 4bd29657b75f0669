#include "compiler/api/caller.h"

#include "compiler/api/tensors.h"
#include "support/integer.h"

#include <stdlib.h>

typedef struct Extent {
    const char *name;
    uintptr_t start, end;
} Extent;

Caller *caller_create(const sluice_program *program) {
    const Model *model = program->code->model;
    int64_t dimension_count = 1, tensor_count = 1;
    for (const ModelEntry *entry = model->entries; entry < model->entries + model->entry_count;
         entry++) {
        dimension_count = larger(dimension_count, entry->dimension_count);
        tensor_count = larger(tensor_count, entry->argument_count + entry->result_count);
    }
    Caller *caller = malloc(sizeof *caller);
    if (!caller) return NULL;
    *caller = (Caller){.program = (sluice_program *)program,
                       .compiled = program->code->compiled,
                       .dimensions = calloc((size_t)dimension_count, sizeof(int64_t)),
                       .extents = calloc((size_t)tensor_count, sizeof(Extent)),
                       .pointers = calloc((size_t)tensor_count, sizeof(void *))};
    caller->compiled.context.fault = &caller->compiled.fault;
    if (caller->dimensions && caller->extents && caller->pointers) return caller;
    caller_free(caller);
    return NULL;
}

void caller_free(Caller *caller) {
    if (!caller) return;
    free(caller->compiled.context.workspace);
    sluice_device_drop(caller->compiled.context.device, caller->compiled.state);
    free(caller->compiled.state);
    free(caller->dimensions);
    free(caller->extents);
    free(caller->pointers);
    free(caller);
}

bool caller_choose_entry(Caller *caller, const char *name, const int64_t *dimensions,
                         Error *error) {
    Compiled *compiled = &caller->compiled;
    caller->entry = model_choose_entry(compiled->model, name, error);
    if (!caller->entry) return false;
    compiled->entry = &compiled->functions->entries[caller->entry - compiled->model->entries];
    for (int i = 0; i < caller->entry->dimension_count; i++)
        caller->dimensions[i] = dimensions ? dimensions[i] : UNKNOWN_SIZE;
    return true;
}

/* The axis along which the call writes only a piece of the result, or -1. */
static int piece_axis(const ModelEntry *entry, CallKind kind, int position) {
    return kind == CALL_WHOLE ? -1 : model_tensor_axis(&entry->results[position], entry->streamed);
}

HostTensor caller_result(const Caller *caller, CallKind kind, int position) {
    const ModelEntry *entry = caller->entry;
    HostTensor result = model_tensor_at(&entry->results[position], caller->dimensions);
    int axis = piece_axis(entry, kind, position);
    if (axis >= 0)
        result.shape[axis] = formula_evaluate(&entry->calls[kind].most_written, caller->dimensions);
    return result;
}

/* The tensor may be longer than needed along `roomy_axis`, which may be -1. */
static bool fits(const HostTensor *given, const HostTensor *needed, int roomy_axis) {
    if (given->type != needed->type || given->is_complex != needed->is_complex ||
        given->rank != needed->rank)
        return false;
    for (int axis = 0; axis < given->rank; axis++)
        if (axis == roomy_axis ? given->shape[axis] < needed->shape[axis]
                               : given->shape[axis] != needed->shape[axis])
            return false;
    return true;
}

/* Makes the user's tensor the call's tensor number `slot`. `tensor` is NULL if none was given. */
static bool take_tensor(Caller *caller, int slot, const sluice_tensor *tensor,
                        const HostTensor *needed, int roomy_axis, Error *error) {
    if (!tensor || tensor_is_left_out(tensor))
        return fail_as(error, FAULT_USAGE, "the call needs `%s`", needed->name);
    HostTensor given;
    if (!tensor_import(tensor, needed->name, &given, error)) return false;
    if (!fits(&given, needed, roomy_axis))
        return fail_as(error, FAULT_INPUT, "`%s` is %s%s, but this call of `%s` needs %s%s",
                       given.name, tensor_element_name(&given),
                       tensor_shape_text(error->arena, &given), caller->entry->name,
                       tensor_element_name(needed), tensor_shape_text(error->arena, needed));
    size_t size = 0;
    tensor_byte_size(&given, &size);
    uintptr_t start = (uintptr_t)tensor->data;
    caller->extents[slot] = (Extent){given.name, start, start + size};
    /* Generated code wants an aligned pointer even to no elements. */
    caller->pointers[slot] = size ? tensor->data : caller;
    return tensor_check_data(&given, error);
}

static bool take_tensors(Caller *caller, CallKind kind, const sluice_tensor *arguments,
                         const sluice_tensor *results, Error *error) {
    const ModelEntry *entry = caller->entry;
    const ModelCall *call = &entry->calls[kind];
    for (int i = 0; i < call->input_count; i++) {
        int at = call->inputs[i];
        HostTensor needed = model_tensor_at(&entry->arguments[at], caller->dimensions);
        if (!take_tensor(caller, i, arguments ? &arguments[at] : NULL, &needed, -1, error))
            return false;
    }
    for (int i = 0; i < call->output_count; i++) {
        int at = call->outputs[i];
        HostTensor needed = caller_result(caller, kind, at);
        if (!take_tensor(caller, call->input_count + i, results ? &results[at] : NULL, &needed,
                         piece_axis(entry, kind, at), error))
            return false;
    }
    return true;
}

static bool overlap(Extent left, Extent right) {
    return (left.start > right.start ? left.start : right.start) <
           (left.end < right.end ? left.end : right.end);
}

static bool check_overlaps(const Caller *caller, const ModelCall *call, Error *error) {
    const Extent *inputs = caller->extents, *outputs = inputs + call->input_count;
    for (int i = 0; i < call->input_count; i++)
        for (int j = 0; j < call->output_count; j++)
            if (overlap(inputs[i], outputs[j]))
                return fail_as(error, FAULT_USAGE, "the result `%s` overlaps the argument `%s`",
                               outputs[j].name, inputs[i].name);
    return true;
}

static bool reserve_workspace(Caller *caller, CallKind kind, Error *error) {
    CompiledContext *context = &caller->compiled.context;
    size_t size = 0;
    if (!compiled_workspace_size(&caller->compiled, caller->dimensions, kind != CALL_WHOLE, &size,
                                 error))
        return false;
    if (context->workspace && size <= context->workspace_size) return true;
    free(context->workspace);
    context->workspace = allocate_tensor_memory(size, error);
    context->workspace_size = size;
    return context->workspace != NULL;
}

bool caller_call(Caller *caller, CallKind kind, const sluice_tensor *arguments,
                 const sluice_tensor *results, int64_t *written, Error *error) {
    const ModelCall *call = &caller->entry->calls[kind];
    if (written) *written = 0;
    if (!call->exists) return true;
    if (!take_tensors(caller, kind, arguments, results, error) ||
        !check_overlaps(caller, call, error) || !reserve_workspace(caller, kind, error))
        return false;
    sluice_program *program = caller->program;
    pthread_rwlock_rdlock(&program->weights_lock);
    caller->compiled.weights = program->weights->bytes;
    int status =
        compiled_dispatch(&caller->compiled, kind, caller->dimensions, caller->pointers, written);
    pthread_rwlock_unlock(&program->weights_lock);
    return compiled_check_status(&caller->compiled, status, error);
}
