/* Gives generated code its memory, and turns its statuses into messages. */
#include "runtime/run/compiled.h"

#include "runtime/core/sluice_threads.h"

#include <inttypes.h>
#include <string.h>

static bool report_bad_index(const CompiledFault *fault, Error *error) {
    const char *where = fault->where ? fault->where : "the model";
    if (fault->limit <= 0)
        return fail_as(error, FAULT_INPUT,
                       "index %" PRId64 " is out of range at %s: the axis is empty", fault->index,
                       where);
    return fail_as(error, FAULT_INPUT,
                   "index %" PRId64 " is out of range at %s: it must be at least 0 and below "
                   "%" PRId64,
                   fault->index, where, fault->limit);
}

bool compiled_check_status(const Compiled *compiled, int status, Error *error) {
    if (!status) return true;
    if (status == STATUS_BAD_INDEX) return report_bad_index(&compiled->fault, error);
    if (status == STATUS_FAILED || status == STATUS_DEVICE)
        return fail_as(error, FAULT_INPUT, "%s", compiled->fault.where);
    const char *text = ((StatusTextFunction *)compiled->functions->status_text)(status);
    if (status == STATUS_BAD_DIMENSION || status == STATUS_OVERFLOW || status == STATUS_FULL)
        return fail_as(error, FAULT_INPUT, "%s", text);
    if (status == STATUS_BAD_STATE) return fail_as(error, FAULT_USAGE, "%s", text);
    return fail_as(error, FAULT_INTERNAL, "the generated code refused a call: %s", text);
}

static bool allocate_workspace(Compiled *compiled, TensorStore *store, size_t size, Error *error) {
    compiled->context.workspace = store_allocate(store, size, error);
    compiled->context.workspace_size = size;
    return compiled->context.workspace != NULL;
}

static bool find_workspace(Compiled *compiled, const Job *job, size_t size, Error *error) {
    Workspace *shared = job->workspace;
    if (shared && shared->memory && shared->size >= size) {
        compiled->context.workspace = shared->memory;
        compiled->context.workspace_size = shared->size;
        return true;
    }
    if (!allocate_workspace(compiled, job->store, size, error)) return false;
    if (shared) *shared = (Workspace){compiled->context.workspace, size};
    return true;
}

/* The last job's memory may have been freed, and the device must forget it before it is used again.
 */
static void drop_state(Compiled *compiled) {
    sluice_device_drop(compiled->context.device, compiled->state);
    compiled->state = NULL;
}

/* `weights_size` includes the room to align the start. */
static bool keep_weights(const Compiled *compiled, Error *error) {
    return keep_on_device(compiled->context.device, compiled->weights,
                          compiled->functions->weights_size - HOST_ALIGNMENT, error);
}

static bool prepare_weights(void *self, const void *const *tensors, Error *error) {
    Compiled *compiled = self;
    const ModelFunctions *functions = compiled->functions;
    TensorStore scratch = {.arena = compiled->store->arena};
    void *memory = store_allocate(compiled->store, functions->weights_size, error);
    if (memory) memset(memory, 0, functions->weights_size); /* the gaps may be saved to a file */
    bool ok =
        memory && allocate_workspace(compiled, &scratch, functions->prepare_workspace_size, error);
    if (ok) {
        PrepareFunction *prepare = (PrepareFunction *)functions->prepare;
        int status = prepare(tensors, memory, functions->weights_size, &compiled->context,
                             &compiled->weights);
        ok = compiled_check_status(compiled, status, error);
    }
    store_release(&scratch);
    drop_state(compiled);
    return ok && keep_weights(compiled, error);
}

bool compiled_workspace_size(const Compiled *compiled, const int64_t *largest, bool streams,
                             size_t *size, Error *error) {
    const EntryFunctions *entry = compiled->entry;
    int status =
        streams
            ? ((StateSizeFunction *)entry->stream_workspace_size)(largest, compiled->capacity, size)
            : ((WorkspaceSizeFunction *)entry->workspace_size)(largest, size);
    return compiled_check_status(compiled, status, error);
}

bool compiled_state_size(const Compiled *compiled, const int64_t *dimensions, size_t *size,
                         Error *error) {
    StateSizeFunction *state_size = (StateSizeFunction *)compiled->entry->state_size;
    return compiled_check_status(compiled, state_size(dimensions, compiled->capacity, size), error);
}

static bool allocate_state(Compiled *compiled, const int64_t *largest, Error *error) {
    const Job *job = compiled->job;
    if (!compiled_state_size(compiled, largest, &compiled->state_size, error)) return false;
    compiled->state = store_allocate(job->store, compiled->state_size, error);
    if (!compiled->state) return false;
    if (job->poisons) memset(compiled->state, POISON_BYTE, compiled->state_size);
    return keep_on_device(compiled->context.device, compiled->state, compiled->state_size, error);
}

static bool begin(void *self, const Job *job, const int64_t *largest, Error *error) {
    Compiled *compiled = self;
    drop_state(compiled);
    compiled->job = job;
    compiled->entry = &compiled->functions->entries[job->entry - compiled->model->entries];
    compiled->capacity = job->chunk_count ? job_capacity(job) : 0;
    size_t size = 0;
    return compiled_workspace_size(compiled, largest, job->chunk_count > 0, &size, error) &&
           find_workspace(compiled, job, size, error) &&
           (!job->chunk_count || allocate_state(compiled, largest, error));
}

int compiled_dispatch(const Compiled *compiled, CallKind kind, const int64_t *dims,
                      void *const *args, int64_t *written) {
    AnyFunction *function = compiled->entry->calls[kind];
    const void *weights = compiled->weights;
    const CompiledContext *context = &compiled->context;
    void *state = compiled->state;
    size_t size = compiled->state_size;
    switch (kind) {
    case CALL_WHOLE: return ((WholeFunction *)function)(weights, dims, args, context);
    case CALL_RESET:
        return ((ResetFunction *)function)(weights, dims, args, context, state, size,
                                           compiled->capacity);
    case CALL_QUERY: return ((QueryFunction *)function)(weights, dims, args, context, state, size);
    default: return ((PushFunction *)function)(weights, dims, args, context, state, size, written);
    }
}

static bool call(void *self, CallKind kind, const int64_t *dimensions, void *const *tensors,
                 int64_t *written, Error *error) {
    Compiled *compiled = self;
    if (compiled->job->poisons)
        memset(compiled->context.workspace, POISON_BYTE, compiled->context.workspace_size);
    return compiled_check_status(
        compiled, compiled_dispatch(compiled, kind, dimensions, tensors, written), error);
}

Engine compiled_engine(Compiled *compiled) {
    AnyFunction *embedded = compiled->functions->embedded_weights;
    if (embedded) compiled->weights = ((EmbeddedWeightsFunction *)embedded)();
    compiled->context.size = sizeof compiled->context;
    compiled->context.fault = &compiled->fault;
    return (Engine){compiled, compiled->weights != NULL, prepare_weights, begin,
                    call,     compiled->context.device};
}

bool compiled_open_device(Compiled *compiled, Engine *engine, Error *error) {
    const ModelFunctions *functions = compiled->functions;
    if (!functions->device) return true;
    sluice_device *device = NULL;
    const char *message = functions->open_device(functions->device, &device);
    engine->device = compiled->context.device = device;
    return check_device(message, error) && (!compiled->weights || keep_weights(compiled, error));
}

void compiled_close(Compiled *compiled) {
    sluice_threads_destroy(compiled->context.pool);
    sluice_device_destroy((sluice_device *)compiled->context.device);
}
