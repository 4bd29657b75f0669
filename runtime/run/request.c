/* The steps of a run from files to files. */
#include "runtime/run/request.h"

#include "runtime/run/results.h"

#include <string.h>

Assignment split_for_tensors(Arena *arena, const char *text, const ModelTensor *tensors,
                             int count) {
    for (int i = 0; i < count; i++) {
        size_t length = strlen(tensors[i].name);
        if (!strncmp(text, tensors[i].name, length) && text[length] == '=')
            return (Assignment){tensors[i].name, text + length + 1};
    }
    return assignment_split(arena, text);
}

int64_t *parse_dimensions(const ModelEntry *entry, Strings assignments, Error *error) {
    int64_t *dimensions = NEW_ARRAY(error->arena, int64_t, entry->dimension_count + 1);
    for (int i = 0; i < entry->dimension_count; i++)
        dimensions[i] = UNKNOWN_SIZE;
    EACH (i, assignments) {
        Assignment given = assignment_split(error->arena, assignments.items[i]);
        int64_t size = 0;
        if (!given.name) {
            fail_as(error, FAULT_USAGE, "--dim takes NAME=SIZE, not `%s`", given.value);
            return NULL;
        }
        const char *what = string_format(error->arena, "--dim %s", given.name);
        if (!parse_integer(given.value, 0, INT32_MAX, what, &size, error)) return NULL;
        int position = entry_find_dimension(entry, given.name);
        if (position >= 0) dimensions[position] = size;
    }
    return dimensions;
}

void print_note(const char *note) {
    if (note) fprintf(stderr, "note: %s\n", note);
}

void print_notes(Strings notes) {
    EACH (i, notes)
        print_note(notes.items[i]);
}

bool load_weights(const Engine *engine, const Model *model, const WeightSources *sources,
                  const char **note, Error *error) {
    if (engine->has_weights && !weights_given(sources)) return true;
    TensorStore store = {.arena = error->arena};
    const void **tensors = bind_weights(&store, model, sources, note, error);
    bool ok = tensors && engine->load_weights(engine->self, tensors, error);
    store_release(&store);
    return ok;
}

bool check_stream_request(const ModelEntry *entry, const Request *request, Error *error) {
    const char *flag = request->chunk      ? "chunk"
                       : request->warm_up  ? "warm-up"
                       : request->capacity ? "capacity"
                                           : NULL;
    if (!request->stream) return !flag || fail_as(error, FAULT_USAGE, "--%s needs --stream", flag);
    int dimension = entry_find_dimension(entry, request->stream);
    if (dimension < 0)
        return fail_as(error, FAULT_INPUT, "`%s` has no run-time dimension `%s` to stream along",
                       entry->name, request->stream);
    return dimension == entry->streamed ||
           fail_as(error, FAULT_USAGE, "`%s` was not built with --stream %s", entry->name,
                   request->stream);
}

static bool run_whole(const Engine *engine, const Job *job, Strings outputs, Error *error) {
    HostTensor *results = run_job(engine, job, error);
    if (!results) return false;
    return outputs.count ? write_results(job, results, outputs, error)
                         : print_results(job, results, error);
}

bool run_request(const Engine *engine, const Model *model, const ModelEntry *entry,
                 const Request *request, int64_t *dimensions, Error *error) {
    if (!check_stream_request(entry, request, error) ||
        !check_outputs(entry, request->outputs, error))
        return false;
    TensorStore store = {.arena = error->arena};
    bool streams = request->stream || (!entry->calls[CALL_WHOLE].exists && entry->streamed >= 0);
    RowQueue **queues = NEW_ARRAY(store.arena, RowQueue *, entry->argument_count + 1);
    const char *note = NULL;
    Job job = {.store = &store,
               .entry = entry,
               .dimensions = dimensions,
               .arguments = bind_stream_inputs(&store, entry, request, dimensions,
                                               streams ? queues : NULL, error)};
    bool ok = job.arguments && load_weights(engine, model, &request->weights, &note, error) &&
              check_outputs(entry, request->outputs, error) &&
              (streams ? run_live(engine, &job, queues, request, error)
                       : run_whole(engine, &job, request->outputs, error));
    if (ok) print_note(note);
    store_release(&store);
    return ok;
}
