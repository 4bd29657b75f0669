/* A run from files to files, as `sluice run` and standalone executables take it. */
#ifndef SLUICE_RUNTIME_RUN_REQUEST_H
#define SLUICE_RUNTIME_RUN_REQUEST_H

#include "runtime/files/tensor_file.h"
#include "runtime/run/flags.h"
#include "runtime/run/row_queue.h"
#include "runtime/run/runner.h"

/* A training checkpoint has this in its metadata, and this before the optimiser's tensors. */
#define CHECKPOINT_VERSION_KEY "sluice.checkpoint"
#define OPTIMIZER_PREFIX "optimizer."

typedef struct WeightSources {
    Strings files; /* FILE or NAME=FILE; the last that holds a parameter gives it */
    bool random;   /* draws what no file holds */
    int64_t seed;
    const char *config;    /* stands for the config.json of a folder among the files; or NULL */
    const char *tokenizer; /* and for its tokenizer.json */
    const struct Lexicon *built_in; /* an executable's own tokenizer, or NULL */
    const TensorFile *own;          /* those that came inside the model, under all files; or NULL */
    const TensorFile
        *in_memory; /* those that a user of the library gave, over all files; or NULL */
} WeightSources;

typedef struct GivenCotangent {
    const char *argument; /* of the ENTRY_vjp */
    const HostTensor *tensor;
    const TensorFile *file;
} GivenCotangent;
typedef VECTOR(GivenCotangent) GivenCotangents;

typedef struct Request {
    Strings inputs, outputs;  /* FILE or NAME=FILE */
    Strings defaulted_inputs; /* of an ONNX model: those that are compiled in as their defaults */
    WeightSources weights;
    const char *stream; /* the dimension, or NULL */
    int64_t chunk;      /* 0 if not given */
    int64_t warm_up;    /* positions of silence before the stream */
    int64_t capacity;   /* 0 if not given */
    int64_t threads;    /* 0 if not given */

    Strings cotangent_files;    /* FILE or NAME=FILE */
    GivenCotangents cotangents; /* once they are read */
    bool draws_cotangents;      /* those that aren't given are random, instead of zeros */
} Request;

/* Like assignment_split, but the name of one of these tensors may hold a `/`. */
Assignment split_for_tensors(Arena *arena, const char *text, const ModelTensor *tensors, int count);

/* An entry's dimensions from a list of NAME=SIZE, with UNKNOWN_SIZE for the rest; or NULL. Names
 * that the entry lacks are left to the caller. */
int64_t *parse_dimensions(const ModelEntry *entry, Strings assignments, Error *error);

static inline bool weights_given(const WeightSources *sources) {
    return sources->files.count || sources->random || sources->own || sources->in_memory;
}

/* The data of each of the model's parameters, or NULL. If the files hold more than that, `note`
 * gets a sentence that says so; it may be NULL. */
const void **bind_weights(TensorStore *store, const Model *model, const WeightSources *sources,
                          const char **note, Error *error);
/* The type that each parameter's file holds it in; its own type if that can't be told yet, since
 * only a checkpoint that is mapped from disk is cheap to read twice. NULL after an error. */
Element *find_stored_types(const Model *model, const WeightSources *sources, Error *error);
/* Whether one of the checkpoints on disk holds both tensors, with different values. */
bool stored_weights_differ(const WeightSources *sources, const char *name, const char *other);
/* Binds the weights and hands them to the engine, which keeps embedded ones if none are given. */
bool load_weights(const Engine *engine, const Model *model, const WeightSources *sources,
                  const char **note, Error *error);
void print_note(const char *note);
void print_notes(Strings notes);
/* As in "a, b, c, d and 7 more". */
const char *first_few(Arena *arena, Strings names);

/* The entry's arguments, or NULL. Their shapes fill in the dimensions that are UNKNOWN_SIZE. For an
 * ENTRY_vjp, a cotangent that isn't given is zeros. */
HostTensor *bind_inputs(TensorStore *store, const ModelEntry *entry, const Request *request,
                        int64_t *dimensions, Error *error);
/* The same for a stream. A table whose rows are still coming along the streamed dimension is given
 * as a queue, by its argument's position. That argument then has no data and an UNKNOWN_EXTENT, and
 * the dimension may stay UNKNOWN_SIZE. Without `queues`, this is bind_inputs. */
HostTensor *bind_stream_inputs(TensorStore *store, const ModelEntry *entry, const Request *request,
                               int64_t *dimensions, RowQueue **queues, Error *error);

/* Reads the request's cotangents, for results of `entry`, which is the one to differentiate. */
bool read_cotangents(TensorStore *store, const ModelEntry *entry, Request *request, Error *error);
/* NULL if there is none for that argument. */
const GivenCotangent *find_cotangent(GivenCotangents cotangents, const char *argument);
/* The argument of an ENTRY_vjp that takes a result's cotangent. */
const char *cotangent_name(Arena *arena, const char *result);
bool is_cotangent_name(const char *argument);

/* Finds mistakes in a list of outputs before any work is done. One of them is to name a file that
 * has been read, so this is asked again once all have been. */
bool check_outputs(const ModelEntry *entry, Strings outputs, Error *error);

/* Whether the request's --stream and --chunk make sense for the entry. */
bool check_stream_request(const ModelEntry *entry, const Request *request, Error *error);
/* Streams a job that bind_stream_inputs has made, and delivers its results. It listens for
 * interrupts, which the caller passes on. */
bool run_live(const Engine *engine, const Job *job, RowQueue *const *queues, const Request *request,
              Error *error);
/* Loads the weights, reads the inputs, runs the entry and writes its results. */
bool run_request(const Engine *engine, const Model *model, const ModelEntry *entry,
                 const Request *request, int64_t *dimensions, Error *error);

#endif
