/* Sluice as a C library: it loads a model, compiles it, and calls, streams or emits the result.
 * docs/library.md is the manual.
 *
 * A function that can fail returns NULL for success, or an error that the caller frees. It then
 * sets any handle or text that it would have made to NULL. Handles may be freed in any order, and
 * freeing NULL does nothing.
 *
 * Models and programs may be used from several threads at once. So may options, while no thread
 * changes them. A stream is for one thread at a time. */
#ifndef SLUICE_H
#define SLUICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#pragma GCC visibility push(default)
#endif

/* As in "0.2.0". */
const char *sluice_version(void);

/* Errors */

/* The values are the command's exit statuses. */
typedef enum sluice_error_kind {
    SLUICE_BAD_INPUT = 1, /* The model, its weights or its data are at fault. */
    SLUICE_BAD_USAGE = 2, /* The options or the call are. */
    SLUICE_INTERNAL = 3   /* Sluice or the C compiler failed, or memory ran out. */
} sluice_error_kind;

typedef struct sluice_error {
    sluice_error_kind kind;
    const char *message;
    const char *report; /* the message, the source line with a caret, and any C compiler's output */
    const char *file;   /* NULL unless the error is at a place in a model */
    int line, column;   /* Both count from 1. */
} sluice_error;

void sluice_error_free(sluice_error *error);

/* Tensors */

/* Arguments and results have the types that the model declares. Weights are converted from any. */
typedef enum sluice_type {
    SLUICE_F32,
    SLUICE_I32,
    SLUICE_I64,
    SLUICE_BOOL, /* one byte, which is 0 or 1 */
    SLUICE_F16,  /* the bits of an IEEE half, in a uint16_t */
    SLUICE_BF16, /* the upper 16 bits of a float, likewise */
    SLUICE_F64,
    SLUICE_C64, /* a real and an imaginary float, as in `float _Complex` */
    SLUICE_I8,
    SLUICE_U8,
    SLUICE_I16
} sluice_type;

enum { SLUICE_MAX_RANK = 16, SLUICE_UNKNOWN_SIZE = -1 };

/* A view of the caller's memory, which is dense, row-major and aligned like its elements. */
typedef struct sluice_tensor {
    void *data;
    sluice_type type;
    int rank;
    int64_t shape[SLUICE_MAX_RANK];
} sluice_tensor;

/* The bytes that the tensor's data takes, or SIZE_MAX if no such tensor can exist. */
size_t sluice_tensor_size(const sluice_tensor *tensor);

/* Options */

/* Wherever a function takes options, NULL stands for none. It copies what it needs of them. */
typedef struct sluice_options sluice_options;

sluice_error *sluice_options_create(sluice_options **options);
void sluice_options_free(sluice_options *options);

/* `name` is a flag of the command without its dashes, such as "define" or "target". `value` is NULL
 * for a switch. An option that is a list grows with each call; otherwise the last value counts. */
sluice_error *sluice_options_set(sluice_options *options, const char *name, const char *value);

/* Gives a parameter from memory, in place of what any file or earlier call gives it. The data isn't
 * copied here: each function that loads, compiles or sets weights with these options reads it. */
sluice_error *sluice_options_set_weight(sluice_options *options, const char *name,
                                        const sluice_tensor *tensor);

/* Descriptions. Each lives as long as the handle that gave it, and a later release may add fields
 * at the end of these structures. */

typedef struct sluice_dimension_info {
    const char *name;
    int64_t least, most;
} sluice_dimension_info;

typedef struct sluice_tensor_info {
    const char *name;
    const char *type_text; /* as in "f32[B, T, 64]" */
    sluice_type type;
    int rank;
    const int64_t *shape; /* SLUICE_UNKNOWN_SIZE where an extent depends on a dimension */
    int streamed_axis;    /* the axis along the streamed dimension, or -1 */
} sluice_tensor_info;

typedef struct sluice_entry_info {
    const char *name;
    const char *signature; /* as in "forward(x: f32[T, 4]) -> (y: f32[T, 8])" */
    int dimension_count, argument_count, result_count;
    const sluice_dimension_info *const *dimensions;
    const sluice_tensor_info *const *arguments, *const *results;
    int streamed_dimension; /* its position, in a program that streams this entry; otherwise -1 */
    int64_t sample_rate;    /* in hertz, or 0 if the model has none */
    int own_result_count;   /* the results after these are counts: see sluice_fit_results */
} sluice_entry_info;

typedef struct sluice_description {
    int entry_count, parameter_count;
    const sluice_entry_info *const *entries;
    const sluice_tensor_info *const *parameters;
} sluice_description;

/* Models */

/* A model's source, which has been checked, with its options. A function that takes a model and
 * more options applies those after the model's own. */
typedef struct sluice_model sluice_model;

/* Loads a .slc file, an .onnx file, a Hugging Face folder or a file of tensor IR. */
sluice_error *sluice_load_file(const char *path, const sluice_options *options,
                               sluice_model **model);
/* Loads the same from memory, which it copies. `path` needn't exist: it is for messages, and the
 * model's imports are looked for beside it. */
sluice_error *sluice_load_text(const char *path, const void *text, size_t size,
                               const sluice_options *options, sluice_model **model);
void sluice_model_free(sluice_model *model);

const sluice_description *sluice_model_describe(const sluice_model *model);
/* The model's text. For an ONNX model, that is its translation into the language. */
const char *sluice_model_source(const sluice_model *model);

/* Makes a model that also has the gradient of each entry, as ENTRY_vjp. The results that take a
 * cotangent are those that are named, or all the float results if `count` is 0. */
sluice_error *sluice_differentiate(const sluice_model *model, const char *const *results, int count,
                                   sluice_model **gradient);

/* Gives what `sluice explain` prints, for the caller to free with sluice_text_free. */
sluice_error *sluice_explain(const sluice_model *model, const sluice_options *options, char **text);
void sluice_text_free(char *text);

/* These write the files that `sluice emit -o PATH` and `sluice build -o PATH` do. */
sluice_error *sluice_emit(const sluice_model *model, const sluice_options *options,
                          const char *path);
sluice_error *sluice_build(const sluice_model *model, const sluice_options *options,
                           const char *path);

/* Programs */

/* A model as machine code in this process, with its packed weights and its threads. */
typedef struct sluice_program sluice_program;

sluice_error *sluice_compile(const sluice_model *model, const sluice_options *options,
                             sluice_program **program);
void sluice_program_free(sluice_program *program);

const sluice_description *sluice_program_describe(const sluice_program *program);
/* What the command would have noted while compiling, such as unused weights; or NULL. */
const char *sluice_program_note(const sluice_program *program);

/* The option `device`, such as "cuda", or NULL if the program runs on the CPU. */
const char *sluice_program_device(const sluice_program *program);
/* On CUDA, a tensor's data may be the device's own memory, which is then used in place. A call
 * whose results all lie there may return before they are ready. This queues the calling thread's
 * later calls on a CUstream, where NULL is the default stream. */
void sluice_program_set_cuda_stream(const sluice_program *program, void *stream);

/* Reads and packs the weights again, without compiling. Those in `options` take the place of the
 * program's own. Calls that are under way finish on the old weights, which also stay after an
 * error. The program's streams must be reset afterwards. */
sluice_error *sluice_program_set_weights(sluice_program *program, const sluice_options *options);

/* In the functions below, `entry` is a name, or NULL for `forward` or the only entry. `dimensions`,
 * `arguments` and `results` have one element for each that the entry has, in its order. */

/* Fills in each dimension that is SLUICE_UNKNOWN_SIZE and that the arguments' shapes determine. An
 * argument that is all zeros counts as left out. A stream's dimensions can be found this way. */
sluice_error *sluice_infer_dimensions(const sluice_program *program, const char *entry,
                                      const sluice_tensor *arguments, int64_t *dimensions);

/* The next two infer a dimension from the tensors' shapes if it is SLUICE_UNKNOWN_SIZE, and infer
 * all of them if `dimensions` is NULL. */

/* Sets the type and the shape of each result, and leaves its `data` alone. */
sluice_error *sluice_result_shapes(const sluice_program *program, const char *entry,
                                   const int64_t *dimensions, const sluice_tensor *arguments,
                                   sluice_tensor *results);
/* Runs the entry on the caller's memory, without copies. No result may overlap an argument. */
sluice_error *sluice_call(const sluice_program *program, const char *entry,
                          const int64_t *dimensions, const sluice_tensor *arguments,
                          const sluice_tensor *results);
/* A size that the data decides is a dimension that bounds it, which is 0 if it is unknown, and a
 * result "count.NAME". After a call, this sets `*fits` to whether every count is within its bound,
 * and raises those in `dimensions` that aren't, for another call. If all fit, each bound becomes
 * its count, and the results are cut to that, in place. */
sluice_error *sluice_fit_results(const sluice_program *program, const char *entry,
                                 int64_t *dimensions, const sluice_tensor *arguments,
                                 sluice_tensor *results, bool *fits);

/* Streams */

/* The state of one entry's stream, in a program that was compiled with the option "stream". */
typedef struct sluice_stream sluice_stream;

/* The streamed dimension's size is ignored, and `dimensions` may be NULL if there is no other.
 * `capacity` is the most positions that the stream will take, or 0 if its state has a fixed size.
 * A new stream must be reset or restored. */
sluice_error *sluice_stream_create(const sluice_program *program, const char *entry,
                                   const int64_t *dimensions, int64_t capacity,
                                   sluice_stream **stream);
/* Makes a stream that goes on independently from the same state. */
sluice_error *sluice_stream_copy(const sluice_stream *stream, sluice_stream **copy);
void sluice_stream_free(sluice_stream *stream);

/* Like sluice_result_shapes. A streamed result gets room for a push of up to `length` positions,
 * and for the flush. */
sluice_error *sluice_stream_result_shapes(sluice_stream *stream, int64_t length,
                                          sluice_tensor *results);

/* A push takes the streamed arguments, and a push and the flush write the streamed results. The
 * reset and a query take the other arguments, and a query writes the other results. Each call
 * ignores the rest, and a list may be NULL if the call uses none of it.
 *
 * A streamed result's shape gives its room. What is written there is a dense tensor with `*written`
 * positions along the streamed axis. `written` may be NULL. */
sluice_error *sluice_stream_reset(sluice_stream *stream, const sluice_tensor *arguments);
sluice_error *sluice_stream_push(sluice_stream *stream, int64_t length,
                                 const sluice_tensor *arguments, const sluice_tensor *results,
                                 int64_t *written);
sluice_error *sluice_stream_flush(sluice_stream *stream, const sluice_tensor *results,
                                  int64_t *written);
sluice_error *sluice_stream_query(sluice_stream *stream, const sluice_tensor *arguments,
                                  const sluice_tensor *results);

/* The state is plain bytes, which change with the stream's next call. They can be restored, in any
 * process, into a stream of the same model, options, weights, dimensions and capacity. If a GPU
 * fails to give them back, the size is 0. */
const void *sluice_stream_state(const sluice_stream *stream, size_t *size);
sluice_error *sluice_stream_restore(sluice_stream *stream, const void *state, size_t size);

#if defined(__GNUC__)
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
