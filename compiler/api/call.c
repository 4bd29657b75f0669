/* Calls of an entry on whole sequences. */
#include "compiler/api/caller.h"
#include "compiler/api/tensors.h"
#include "runtime/run/bounds.h"

typedef struct WholeCall {
    const char *entry;
    const int64_t *dimensions;
    const sluice_tensor *arguments, *results;
    sluice_tensor *shapes; /* the results to describe, instead of making the call */
    int64_t *inferred;     /* the dimensions to fill in, instead of making the call */
    bool *fits;
    Caller *caller;
} WholeCall;

static bool has_rank_of(const sluice_tensor *given, const ModelTensor *declared) {
    return given->rank == declared->rank - declared->is_complex;
}

static bool infer_from(Caller *caller, const ModelTensor *declared, const sluice_tensor *given,
                       int count, bool from_any_extent) {
    for (int i = 0; given && i < count; i++)
        if (has_rank_of(&given[i], &declared[i]) &&
            infer_dimension(caller->entry, &declared[i], given[i].shape, from_any_extent,
                            caller->dimensions) >= 0)
            return true;
    return false;
}

/* The results decide only what the arguments leave open, so that a mismatch is blamed on them. */
static bool infer_one(const WholeCall *call) {
    Caller *caller = call->caller;
    const ModelEntry *entry = caller->entry;
    return infer_from(caller, entry->arguments, call->arguments, entry->argument_count, false) ||
           infer_from(caller, entry->arguments, call->arguments, entry->argument_count, true) ||
           infer_from(caller, entry->results, call->results, entry->result_count, false) ||
           infer_from(caller, entry->results, call->results, entry->result_count, true);
}

static bool check_ranks(const ModelEntry *entry, const sluice_tensor *arguments, Error *error) {
    for (int i = 0; arguments && i < entry->argument_count; i++) {
        const ModelTensor *declared = &entry->arguments[i];
        if (!has_rank_of(&arguments[i], declared) && !tensor_is_left_out(&arguments[i]))
            return fail_as(error, FAULT_INPUT, "`%s` has rank %d, but `%s` takes %s",
                           declared->name, arguments[i].rank, entry->name, declared->type_text);
    }
    return true;
}

static bool infer_dimensions(const WholeCall *call, Error *error) {
    if (!check_ranks(call->caller->entry, call->arguments, error)) return false;
    while (infer_one(call))
        continue;
    return true;
}

static bool export_dimensions(void *context, Error *error) {
    const WholeCall *call = context;
    Caller *caller = call->caller;
    if (!caller_choose_entry(caller, call->entry, call->dimensions, error) ||
        !infer_dimensions(call, error))
        return false;
    for (int i = 0; i < caller->entry->dimension_count; i++)
        call->inferred[i] = caller->dimensions[i];
    return true;
}

static bool settle_dimensions(const WholeCall *call, Error *error) {
    Caller *caller = call->caller;
    if (!caller_choose_entry(caller, call->entry, call->dimensions, error)) return false;
    const ModelEntry *entry = caller->entry;
    if (!entry->calls[CALL_WHOLE].exists)
        return fail_as(error, FAULT_USAGE, "`%s` has no whole-sequence form", entry->name);
    if (!infer_dimensions(call, error)) return false;
    for (int i = 0; i < entry->dimension_count; i++) {
        if (caller->dimensions[i] != UNKNOWN_SIZE) continue;
        if (entry_count_of(entry, i) < 0)
            return fail_as(error, FAULT_USAGE, "the tensors don't determine %s; give its size",
                           entry->dimensions[i].name);
        caller->dimensions[i] = 0;
    }
    return entry_check_dimensions(entry, caller->dimensions, -1, error);
}

static bool describe_results(void *context, Error *error) {
    const WholeCall *call = context;
    if (!settle_dimensions(call, error)) return false;
    for (int i = 0; i < call->caller->entry->result_count; i++) {
        HostTensor result = caller_result(call->caller, CALL_WHOLE, i);
        tensor_export(&result, &call->shapes[i]);
    }
    return true;
}

static bool make_call(void *context, Error *error) {
    const WholeCall *call = context;
    return settle_dimensions(call, error) &&
           caller_call(call->caller, CALL_WHOLE, call->arguments, call->results, NULL, error);
}

static bool fit_results(void *context, Error *error) {
    const WholeCall *call = context;
    if (!settle_dimensions(call, error)) return false;
    Caller *caller = call->caller;
    const ModelEntry *entry = caller->entry;
    HostTensor *results = NEW_ARRAY(error->arena, HostTensor, entry->result_count);
    for (int i = 0; i < entry->result_count; i++) {
        results[i] = model_tensor_at(&entry->results[i], caller->dimensions);
        results[i].data = call->results[i].data;
        if (!tensor_check_data(&results[i], error)) return false;
    }
    *call->fits = fit_results_to_counts(entry, caller->dimensions, results);
    for (int i = 0; *call->fits && i < entry->result_count; i++) {
        HostTensor result = caller_result(caller, CALL_WHOLE, i);
        tensor_export(&result, &call->shapes[i]);
    }
    for (int i = 0; i < entry->dimension_count; i++)
        call->inferred[i] = caller->dimensions[i];
    return true;
}

/* Borrows the program's spare caller, or makes one if another thread has that. */
static sluice_error *with_caller(const sluice_program *program, Work *work, WholeCall call) {
    _Atomic(Caller *) *spare = &((sluice_program *)program)->spare_caller;
    call.caller = atomic_exchange(spare, NULL);
    if (!call.caller) call.caller = caller_create(program);
    if (!call.caller) return out_of_memory_error();
    sluice_error *error = guard(NULL, work, &call);
    caller_free(atomic_exchange(spare, call.caller));
    return error;
}

sluice_error *sluice_infer_dimensions(const sluice_program *program, const char *entry,
                                      const sluice_tensor *arguments, int64_t *dimensions) {
    WholeCall call = {entry, dimensions, arguments, .results = NULL};
    call.inferred = dimensions;
    return with_caller(program, export_dimensions, call);
}

sluice_error *sluice_result_shapes(const sluice_program *program, const char *entry,
                                   const int64_t *dimensions, const sluice_tensor *arguments,
                                   sluice_tensor *results) {
    return with_caller(program, describe_results,
                       (WholeCall){entry, dimensions, arguments, .shapes = results});
}

sluice_error *sluice_call(const sluice_program *program, const char *entry,
                          const int64_t *dimensions, const sluice_tensor *arguments,
                          const sluice_tensor *results) {
    return with_caller(program, make_call,
                       (WholeCall){entry, dimensions, arguments, .results = results});
}

sluice_error *sluice_fit_results(const sluice_program *program, const char *entry,
                                 int64_t *dimensions, const sluice_tensor *arguments,
                                 sluice_tensor *results, bool *fits) {
    WholeCall call = {entry, dimensions, arguments, results, .shapes = results};
    call.inferred = dimensions;
    call.fits = fits;
    return with_caller(program, fit_results, call);
}
