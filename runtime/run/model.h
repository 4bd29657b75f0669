/* A plain description of a model: what the runner needs to feed it, with nothing of the compiler.
 * The `sluice` command builds one in memory, and a standalone executable holds one as constants. */
#ifndef SLUICE_RUNTIME_RUN_MODEL_H
#define SLUICE_RUNTIME_RUN_MODEL_H

#include "runtime/files/tensor.h"
#include "support/recipe.h"

typedef enum FormulaKind {
    FORMULA_CONSTANT,  /* `value` */
    FORMULA_DIMENSION, /* the entry's dimension number `value` */
    FORMULA_ADD,
    FORMULA_MULTIPLY,
    FORMULA_FLOORDIV, /* left / max(right, 1), rounded down */
    FORMULA_MIN,
    FORMULA_MAX
} FormulaKind;

/* An integer that depends on an entry's run-time dimensions. */
typedef struct Formula {
    FormulaKind kind;
    int64_t value;
    const struct Formula *left, *right;
} Formula;

/* Overflow saturates. */
int64_t formula_evaluate(const Formula *formula, const int64_t *dimensions);
bool formula_mentions(const Formula *formula, int dimension);
bool formula_equal(const Formula *left, const Formula *right);

typedef struct ModelDimension {
    const char *name;
    int64_t least, most;
} ModelDimension;

/* Met when `margin` isn't negative. */
typedef struct ModelRequirement {
    Formula margin;
    const char *text;
    const char *where; /* "file:line", or NULL */
} ModelRequirement;

/* An argument or a result, as a whole run has it. */
typedef struct ModelTensor {
    const char *name;
    const char *type_text; /* "f32[B, T, 64]" */
    Element type;
    int rank;
    const Formula *shape;
    bool is_complex; /* the last axis of its shape holds real and imaginary parts */
} ModelTensor;

typedef enum CallKind {
    CALL_WHOLE,
    CALL_RESET,
    CALL_PUSH,
    CALL_FLUSH,
    CALL_QUERY,
    CALL_COUNT
} CallKind;

/* Which of the entry's arguments and results one generated function takes, in its order. */
typedef struct ModelCall {
    bool exists;
    int input_count, output_count;
    const int *inputs, *outputs;
    Formula most_written; /* push and flush: the longest piece of a result */
} ModelCall;

typedef struct ModelEntry {
    const char *name;
    int dimension_count, requirement_count, argument_count, result_count;
    const ModelDimension *dimensions;
    const ModelRequirement *requirements;
    const ModelTensor *arguments, *results;
    int streamed; /* the dimension that it streams along, or -1 */
    ModelCall calls[CALL_COUNT];
    int64_t sample_rate; /* that sound must have, or 0 */
    bool has_capacity; /* its stream's state grows with the length, which the reset must be told */
} ModelEntry;

typedef enum Distribution { DRAW_CONSTANT, DRAW_UNIFORM, DRAW_NORMAL } Distribution;

typedef struct ModelParameter {
    ModelTensor tensor; /* of a constant shape */
    int alias_count;
    const char *const *aliases;
    Distribution initializer;
    double initial[2]; /* the value; the two ends; or the mean and the deviation */
    Recipe recipe;     /* if it has any steps, it replaces the initializer */
    const void
        *stored;      /* elements that came with the model, which a checkpoint replaces; or NULL */
    bool is_narrowed; /* it is declared f32, but compiled for a checkpoint that holds halves */
} ModelParameter;

/* What the model made of the settings of a checkpoint's config whose names fit a shell pattern. */
typedef struct ModelSetting {
    const char *pattern;
    const char *value;  /* that it is compiled for; NULL if any will do */
    const char *absent; /* what a config without such a setting means */
    const char *null;   /* what it means as a null, or NULL if that is the same as `absent` */
} ModelSetting;

/* A stored tensor that no parameter takes is an error if the last pattern that it fits claims it.
 */
typedef struct ModelClaim {
    const char *pattern;
    bool is_claimed;
} ModelClaim;

typedef struct Model {
    int entry_count, parameter_count;
    const ModelEntry *entries;
    const ModelParameter *parameters; /* those that the entries read, in the order of `prepare` */
    int setting_count;
    const ModelSetting *settings;
    int claim_count;
    const ModelClaim *claims;
} Model;

/* The entry of this name; without a name, `forward` or the only one. NULL after an error. */
const ModelEntry *model_choose_entry(const Model *model, const char *name, Error *error);

/* Each gives a position, or -1. */
int entry_find_dimension(const ModelEntry *entry, const char *name);
int model_tensor_find(const ModelTensor *tensors, int count, const char *name);
int model_tensor_axis(const ModelTensor *tensor, int dimension);

/* Whether the argument is a random key, which is 0 if the caller doesn't give it. */
bool model_tensor_is_key(const ModelTensor *argument);

/* The tensor at these dimensions, without data. */
HostTensor model_tensor_at(const ModelTensor *tensor, const int64_t *dimensions);

/* Refuses data that would convert to the argument's type, but can't be meant for it. */
bool model_tensor_check_meaning(const ModelTensor *argument, const HostTensor *given, Error *error);

enum { UNKNOWN_SIZE = UNKNOWN_EXTENT };
/* A length that shows how a formula grows in the long run. The usual strides all divide it. */
#define LONG_DIMENSION ((int64_t)44100 << 18)

/* A copy of the entry's dimensions, in which one has another size. */
int64_t *entry_dimensions_with(Arena *arena, const ModelEntry *entry, const int64_t *dimensions,
                               int dimension, int64_t size);

/* Fills in one dimension that is UNKNOWN_SIZE from the shape that a tensor is given with, and
 * returns its position, or -1. Without `from_any_extent`, it uses only an extent that is just a
 * dimension. */
int infer_dimension(const ModelEntry *entry, const ModelTensor *tensor, const int64_t *shape,
                    bool from_any_extent, int64_t *dimensions);

/* Checks the declared bounds and the requirements. The bound of a dimension that is streamed limits
 * each push, not their total, so `streamed` (or -1) names one to excuse. While that is
 * UNKNOWN_SIZE, all that depends on it is excused. */
bool entry_check_dimensions(const ModelEntry *entry, const int64_t *dimensions, int streamed,
                            Error *error);

/* As in "B = 2, T = 7", "`x`, `h0`" and "forward(x: f32[T, 4]) -> (y: f32[T, 8])". */
const char *entry_dimensions_text(Arena *arena, const ModelEntry *entry, const int64_t *dimensions);
const char *model_tensor_names(Arena *arena, const ModelTensor *tensors, int count);
const char *entry_signature(Arena *arena, const ModelEntry *entry);

#endif
