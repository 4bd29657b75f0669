/* Runs an entry on tensors in memory, whole or as a stream, on any back end. */
#ifndef SLUICE_RUNTIME_RUN_RUNNER_H
#define SLUICE_RUNTIME_RUN_RUNNER_H

#include "runtime/device/sluice_device.h"
#include "runtime/run/model.h"

/* Makes every float NaN, and every integer -1. */
enum { POISON_BYTE = 0xff };

/* Scratch memory that jobs share. It starts zeroed, and grows to the most that any of them needs.
 */
typedef struct Workspace {
    void *memory;
    size_t size;
} Workspace;

/* One run of an entry. */
typedef struct Job {
    TensorStore *store; /* gets the results, and the scratch memory */
    const ModelEntry *entry;
    const int64_t *dimensions;
    const HostTensor *arguments; /* of the entry's own types and shapes */
    /* The lengths of the pushes, repeated until the input ends; at least one is positive. Without
     * any, the run is whole. */
    const int64_t *chunks;
    int chunk_count;
    bool poisons; /* fills results and scratch memory with NaN first, to expose a stray read */
    Workspace *workspace; /* or NULL, for one of its own */
} Job;

/* The positions that a streamed job takes in all. */
static inline int64_t job_capacity(const Job *job) {
    return job->dimensions[job->entry->streamed];
}

/* What executes a model: generated code, or the interpreter. */
typedef struct Engine {
    void *self;
    bool has_weights; /* embedded ones, so that it can do without `load_weights` */
    /* Takes the data of each of the model's parameters, which it doesn't keep. */
    bool (*load_weights)(void *self, const void *const *tensors, Error *error);
    /* Gets ready for the job's calls. In `largest`, a streamed dimension is the longest push. */
    bool (*begin)(void *self, const Job *job, const int64_t *largest, Error *error);
    /* `tensors` are the call's inputs, then its outputs. */
    bool (*call)(void *self, CallKind kind, const int64_t *dimensions, void *const *tensors,
                 int64_t *written, Error *error);
    const sluice_device *device; /* the GPU that it runs on, or NULL */
} Engine;

/* These are sluice_device_keep and sluice_device_fetch, and do nothing without a device. */
bool keep_on_device(const sluice_device *device, const void *memory, size_t bytes, Error *error);
bool fetch_from_device(const sluice_device *device, void *memory, Error *error);
/* True for no message. Otherwise that, which is from the device, becomes the error. */
bool check_device(const char *message, Error *error);

/* The entry's results, or NULL. A stream's are put together as a whole run would give them. The
 * bounds of sizes that the data decides grow as they must, and the results are cut to those sizes.
 */
HostTensor *run_job(const Engine *engine, const Job *job, Error *error);
/* The same at `dimensions`, which is left with the least bounds that are enough. */
HostTensor *run_to_fit(const Engine *engine, const Job *job, int64_t *dimensions, Error *error);

/* Makes one call on the job's arguments and these results, if the entry has such a call. */
bool call_whole(const Engine *engine, const Job *job, CallKind kind, const int64_t *dimensions,
                const HostTensor *results, Error *error);
void poison_tensor(const HostTensor *tensor);

/* The pointers that a call on whole tensors takes. */
void **call_tensors(Arena *arena, const ModelCall *call, const HostTensor *arguments,
                    const HostTensor *results);

#endif
