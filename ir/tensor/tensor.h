/* The tensor IR: pure operations on whole tensors, in SSA form with regions.
 *
 * Operations never change once built. A pass builds a new body (see rewrite.h), and the builder
 * (build.h) shares equal operations as it goes. A region may use any value defined before its
 * operation. */
#ifndef SLUICE_IR_TENSOR_TENSOR_H
#define SLUICE_IR_TENSOR_TENSOR_H

#include "ir/tensor/packing.h"
#include "ir/types/size.h"
#include "support/diagnostic.h"
#include "support/recipe.h"

enum { MAX_RANK = 12 };

typedef struct Shape {
    int rank;
    const Size *extents[MAX_RANK];
} Shape;

typedef struct Type {
    Element element;
    Shape shape;
} Type;

/* A short list of axis numbers, or of a contraction's labels. */
typedef struct Axes {
    int count;
    signed char items[MAX_RANK];
} Axes;

typedef struct Op Op;

typedef struct Value {
    Type type;
    int id;           /* unique in the module, and less than its value_count */
    Op *op;           /* NULL for a block's argument */
    int position;     /* among the results or arguments */
    const char *name; /* the model's name for it, if any: only a hint for readers */
} Value;
typedef VECTOR(Value *) Values;

/* A list that lives to the end of the enclosing block, and is copied if it grows. */
#define VALUES(...)                                                                                \
    ((Values){(Value *[]){__VA_ARGS__}, sizeof((Value *[]){__VA_ARGS__}) / sizeof(Value *), 0})

typedef struct Block {
    Values arguments;
    VECTOR(Op *) ops;
    Values results;
} Block;

/* The attributes that each kind uses are in `backquotes`. "The result type" marks an extent or
 * element type that can't be inferred from the operands. */
typedef enum OpKind {
    OP_CONSTANT,  /* `data`, row-major, of a static shape; mostly a scalar that is broadcast */
    OP_PARAMETER, /* `parameter`, from the module's table */
    OP_SIZE,      /* `start`, as an i64 scalar */
    OP_IOTA,      /* the i64 vector `start`, `start` + 1, ... */
    /* `scalar`, on operands of one shape. An addition that `is_compensated` adds a rounding error.
     */
    OP_ELEMENTWISE,
    OP_EXTERNAL, /* the C function `external` on each element, of operands of one shape */
    /* The sum of products of two operands, whose axes carry the labels `left` and `right`, over the
     * labels that the result's `axes` lack. No list repeats a label, and each label is in at least
     * two lists. With `skips_zeros`, a term whose left factor is zero is left out. With a
     * `packing`, the operands are i32 words of small integers, and a term is the dot product of two
     * words: see packing.h, also for `count`. */
    OP_CONTRACT,
    OP_REDUCE, /* reduces by the combiner `scalar` over the ascending `axes`, and removes them */
    /* (scores, parameters of their shape...): reduces the single axis in `axes` to a t for which
     * f(score - t) adds up to 1 over the scores above t. The greatest score stands for t if it
     * isn't finite. f starts from zero and never falls. The region maps the scalars (x, each
     * parameter) to (f(x), its slope), and uses nothing from outside. */
    OP_THRESHOLD,

    /* Views: each element of the result is one of the operand's. */
    OP_RESHAPE,   /* to the result type, row-major */
    OP_TRANSPOSE, /* result axis i is operand axis `axes`[i] */
    OP_BROADCAST, /* operand axis i is result axis `axes`[i], ascending and of the same extent */
    OP_SLICE,     /* along `axis`, result i is operand `start` + i * `step`; step may be negative */
    /* Along `axis`, result i is operand min(i, extent - 1). The operand can only be empty along it
     * if the result is. */
    OP_EXTEND,
    /* Along `axis`, result (i, k) is operand i * `step` + k * `dilation`. The axis of k, which is
     * static, follows `axis`. A convolution is a contraction with a window, and pooling a
     * reduction of one. */
    OP_WINDOW,

    OP_CONCAT, /* along `axis`; padding is a concatenation with constants */
    OP_STORE,  /* its operand, held in memory in row-major order: how a pass chooses a layout */
    /* (table, indices): the table's `axis` is replaced by the axes of the indices, less their first
     * `count`, which are paired with the table's first `count` axes; count <= axis. An index is
     * clamped into the axis, which isn't empty if there is any index. */
    OP_GATHER,
    /* (base, indices, updates): the base, with each update merged by `scalar` into
     * the element that a gather with the same `axis` and `count` would read for it. The updates are
     * applied in row-major order. If it `is_compensated`, a sum's rounding errors don't build up.
     */
    OP_SCATTER,
    /* (base, part): the base, with the part merged by `scalar` into it from `start` on along
     * `axis`. It works in place if nothing else reads the base. */
    OP_UPDATE,
    /* An update of elements that no earlier reader has relied on, such as those past the end of a
     * cache. It can be written straight into a stream's state, although the call may yet fail. */
    OP_APPEND,
    /* The i64 positions that put the operand in ascending order along `axis`: of equal elements the
     * lowest position first, and NaN last. */
    OP_SORT,
    /* The discrete Fourier transform along the axis after `axis`, without normalisation. `axis`
     * itself holds the real and the imaginary parts. If the operand has only real parts, the n / 2
     * + 1 lowest frequencies are kept. With `reverse` it is that linear map's transpose, from the
     * frequencies to the signal. A second operand holds a weight for each position, by which the
     * first is multiplied. Any further ones are tables that don't change its meaning. */
    OP_FOURIER,
    OP_CHECK_INDEX, /* its integer operand; the call fails unless all are in 0..`length` - 1 */
    /* (value, conditions of its shape): the value; the call fails with `text` unless all hold. */
    OP_ENSURE,
    /* Shows `text` and its operands, and gives a bool scalar that means nothing. It is never shared
     * or dropped. Only modules for the interpreter have it, and never under a `grad`. The operands
     * whose positions are in `axes` are shown as complex, with the parts along their last axis. */
    OP_PRINT,

    /* A loop of `length` steps along the first axis, last step first if `reverse`.
     *   operands: `count` initial carries, then sequences
     *   region:   (carries, one step of each sequence) -> (next carries, outputs)
     *   results:  the last carries, then each output stacked by step
     * Its `form` doesn't change its meaning. */
    OP_RECUR,
    /* A recur whose region is an associative operator on `count`-tuples, with the identity `data`
     * (a scalar for each part). It has `count` sequences, its region gives only the next carries,
     * and these are its outputs too. If it `is_compensated`, it adds: its two parts are a total and
     * that total's rounding error, and the second sequence is zero. */
    OP_SCAN,
    /* A loop over parts of an axis: the variable `start` takes the values 0, `piece`, 2 * `piece`,
     * ... below `length`, the last first if `reverse`. The region slices what it needs from the
     * values outside.
     *   operands: `count` initial carries
     *   region:   (carries) -> (next carries, outputs)
     *   results:  the last carries, output i concatenated along `axes`[i], other outputs stacked
     * In a loop that runs forwards, the first stacked output to give a carry's argument is that
     * carry's history, and has the last carry as one more row. Its `form` may be parallel. */
    OP_TILE,
    OP_IF, /* a bool scalar chooses between two regions without arguments */
    /* A loop of at most `length` steps, which ends once its first carry, a bool scalar, is false.
     *   operands: `count` initial carries
     *   region:   (carries) -> (next carries)
     *   results:  the last carries */
    OP_WHILE,
    /* The results of a region without arguments, in which the variable `start` is the i64 scalar
     * operand, clamped to 0..`length`. This is how data decides a loop's length or a slice's place,
     * though never an allocation: extents have it as bounded(start, length). */
    OP_BIND,

    /* The grad pass runs first, and removes every operation of the kinds below. */
    OP_STOP_GRADIENT, /* its operand, as a constant under differentiation */
    /* The results of its first region, whose derivative in the operands the second one replaces.
     *   first:  (operands) -> (results)
     *   second: (operands, results, the results' cotangents) -> (the operands' cotangents) */
    OP_CUSTOM_GRADIENT,
    /* A fast way to compute something that may go wrong on special values, and an exact way. The
     * gradient is the exact way's too, if the fast way's isn't finite.
     *   first:   () -> (results, values to save for the gradient, whether it went right)
     *   second:  () -> (results)
     *   results: the first region's, with the second's in their place if it went wrong */
    OP_ATTEMPT,
    /* A function's values and its vector-Jacobian product. A cotangent that is a splat of zero, or
     * isn't a float, takes no part.
     *   operands: the region's arguments, then a cotangent for each of its results
     *   results:  the region's results, then a cotangent for each of its arguments */
    OP_GRAD,
    OP_KIND_COUNT
} OpKind;

/* A scalar C function that generated code calls and the user links. */
typedef struct External {
    const char *symbol;
    int arity;
    /* The result's C type, then each argument's: f float, d double, i int32_t, l int64_t, b bool,
     * c int8_t, C uint8_t, s int16_t, S uint16_t. The last four are i32 on the IR's side. */
    const char *signature;
} External;

typedef enum Initializer {
    INITIAL_CONSTANT,
    INITIAL_UNIFORM,
    INITIAL_NORMAL,
    INITIAL_COMPUTED
} Initializer;

typedef struct Parameter {
    const char *name;
    VECTOR(const char *) aliases; /* other names that a checkpoint may hold it under */
    Type type;                    /* static */
    Element precision; /* how an f32 parameter lies in memory; it is f32 to every operation */
    Initializer initializer;
    double initial[2];  /* the value; the two ends; or the mean and the deviation */
    Recipe recipe;      /* in their place, for INITIAL_COMPUTED */
    const void *stored; /* elements of `type` that came with the model; or NULL */
    bool is_buffer;     /* stored with the weights, but not trained */
    bool is_complex;    /* to files and callers; its last axis holds the two parts */
    bool is_prepared;   /* computed by the prepare function, as its result of this name */
    Span span;
} Parameter;

/* Returns the type that the parameter's elements have in memory. */
static inline Element parameter_storage(const Parameter *parameter) {
    return parameter->type.element == ELEMENT_F32 ? parameter->precision : parameter->type.element;
}

/* How much of a gate is open on average: `open` positions in `all`. Zeroed if that isn't known. */
typedef struct Share {
    const Size *open, *all;
} Share;

/* What has been decided about how a loop runs. The passes that restructure loops only work on
 * open ones. */
typedef enum LoopForm {
    LOOP_FORM_OPEN,
    LOOP_FORM_CHUNKED,    /* it has a matrix state, and will become products over chunks */
    LOOP_FORM_SEQUENTIAL, /* it runs as it is written */
    LOOP_FORM_PARALLEL,   /* it has no carries, and threads may share its steps */
    /* Its carries' step is a scan's operator, with a sequence for each, and threads may share its
       steps. */
    LOOP_FORM_ASSOCIATIVE,
    LOOP_FORM_COUNT
} LoopForm;

typedef struct Attributes {
    ScalarOp scalar;
    LoopForm form;
    Packing packing;
    int axis, count;
    Axes axes, left, right;
    const Size *start, *length, *piece;
    int64_t step, dilation;
    bool reverse, skips_zeros, is_compensated;
    const Scalar *data;
    const Parameter *parameter;
    const External *external;
    const char *text;
    Share share; /* for the bind or the if of a gated region; a hint for reports, not printed */
} Attributes;

struct Op {
    OpKind kind;
    Attributes attributes;
    Values operands, results;
    Block *regions[2];
    Span span;
};

/* One bit for each field of Attributes. */
typedef enum AttributeSet {
    HAS_SCALAR = 1 << 0,
    HAS_AXIS = 1 << 1,
    HAS_COUNT = 1 << 2,
    HAS_LEFT = 1 << 3,
    HAS_RIGHT = 1 << 4,
    HAS_AXES = 1 << 5,
    HAS_START = 1 << 6,
    HAS_LENGTH = 1 << 7,
    HAS_PIECE = 1 << 8,
    HAS_STEP = 1 << 9,
    HAS_DILATION = 1 << 10,
    HAS_REVERSE = 1 << 11,
    HAS_DATA = 1 << 12,
    HAS_PARAMETER = 1 << 13,
    HAS_EXTERNAL = 1 << 14,
    HAS_TEXT = 1 << 15,
    HAS_SKIPS_ZEROS = 1 << 16,
    HAS_COMPENSATED = 1 << 17,
    HAS_FORM = 1 << 18,
    HAS_PACKING = 1 << 19
} AttributeSet;

enum { VARIADIC = -1 };

typedef struct OpInfo {
    const char *name;
    int operand_count; /* or VARIADIC */
    int region_count;  /* an operation without regions has exactly one result */
    unsigned attributes;
    bool is_view;
} OpInfo;

const OpInfo *op_info(OpKind kind);

typedef enum Role {
    ROLE_WHOLE,   /* an entry as the user wrote it */
    ROLE_PREPARE, /* no arguments; gives the prepared parameters */
    /* The streaming form of the entry of the same name. State comes after the other arguments and
     * results, in the same order everywhere. */
    ROLE_RESET,     /* (inputs that the state needs) -> (state) */
    ROLE_RESET_ROW, /* (the same inputs, state) -> (state); absent if rows can't restart alone */
    ROLE_PUSH,      /* (pieces of the streamed inputs, state) -> (pieces of results, state) */
    ROLE_FLUSH,     /* (state) -> (the delayed tails of those results, state) */
    ROLE_QUERY,     /* (inputs that the other results need, state) -> (those results) */
    ROLE_COUNT
} Role;

const char *role_name(Role role);

/* A condition on the run-time dimensions, checked on entry: `margin` >= 0. */
typedef struct Requirement {
    const Size *margin;
    const char *text; /* for the user, as in "T >= 3" */
    Span span;
} Requirement;

typedef Strings Names;

/* Describes how much of a stream's input one position of its results depends on, in input
 * positions. */
typedef struct ReceptiveField {
    int64_t size;      /* the span read through windows and delays; 0 if that isn't known */
    int64_t warm_up;   /* how far that span reaches back, and so into the padding at the start */
    bool is_recurrent; /* it reads all of the past too, through a loop's carries */
} ReceptiveField;

typedef struct Function {
    const char *name;
    Role role;
    /* The run-time dimensions, in declaration order. A streaming form has those of its entry. */
    SizeList dimensions;
    VECTOR(Requirement) requirements;
    Names argument_names, result_names;
    /* Those of them that callers see as complex: the last axis holds the real and imaginary parts.
     * A streaming form leaves this to its entry. */
    Names complex_names;
    Block *body;
    Span span;
    bool is_vjp; /* derived from another entry, and so not asked to stream */

    /* These fields are only for streaming forms. */
    const Size *along;    /* the streamed dimension; in a push, the number of positions pushed */
    const Size *position; /* a variable: the positions pushed before; in reset_row, the row */
    const Size *capacity; /* a variable: the most positions in all; NULL if the state is fixed */
    const Size *written;  /* push and flush: the length of the results' pieces */
    /* `written` is constant, or bounded by a size that doesn't mention the position. */
    const Size *rows; /* reset_row: how many rows there are */
    /* If this is set, the function is the special case of the entry's push, and gives the same
     * results whenever this size is zero. */
    const Size *when;
    int state_count;
    ReceptiveField field; /* set for a push only */
} Function;

/* How many results come before the counts of the sizes that the data decides. */
int function_own_results(const Function *function);

/* Something that a pass did to a source line, or could not do. */
typedef struct Remark {
    const char *pass;
    const char *function; /* its name */
    Span span;
    const char *text;
} Remark;

/* Records how the model uses the settings in a checkpoint's config whose names fit a shell
 * pattern. */
typedef struct SettingUse {
    const char *pattern;
    const char *value;  /* the value that the model is compiled for; NULL if any will do */
    const char *absent; /* what a config without such a setting means */
    const char *null;   /* what it means as a null, or NULL if that is the same as `absent` */
} SettingUse;

/* Whether the stored tensors whose names fit a shell pattern must all be parameters. */
typedef struct WeightClaim {
    const char *pattern;
    bool is_claimed;
} WeightClaim;

typedef struct Module {
    Arena *arena;
    Sizes sizes;
    SizeList dimensions; /* variables, whose ranges are the declared bounds */
    VECTOR(Parameter *) parameters;
    VECTOR(Function *) functions;
    VECTOR(Remark) remarks;
    Map kernel_of_op;   /* each operation's kernel after fusion, for drawings */
    Names source_paths; /* every file that was read to make it */
    uint64_t digest;    /* for training: a hash of the user's own code and constants */
    VECTOR(SettingUse) settings;
    VECTOR(WeightClaim) claims; /* the last claim that fits a name decides */
    /* Checks on the weights that the passes relied on, for the prepare function; or NULL. */
    Block *assumptions;
    int64_t sample_rate; /* the model's constant of that name, or 0 */
    bool is_quantized;   /* the quantize pass has rounded something */
    int value_count;
    /* A declared bound on the streamed dimension limits one push, and not the whole stream. So the
     * bound is kept in `longest_push` until the stream pass has run, and nothing is simplified by
     * it. */
    const Size *streamed;
    int64_t longest_push;
} Module;

Module *module_create(Arena *arena);
/* A NULL name matches any. A push comes before its special case, and so is found instead. */
Function *module_find_function(const Module *module, const char *name, Role role);
/* A remark that repeats an earlier one word for word, on the same line, is dropped. */
void module_remark(Module *module, const char *pass, const Function *function, Span span,
                   const char *format, ...) PRINTF_LIKE(5);

/* How many of a function's arguments, and of its results, aren't state. */
int function_input_count(const Function *function);
int function_output_count(const Function *function);

static inline bool function_is_complex(const Function *function, const char *tensor_name) {
    return strings_contain(function->complex_names, tensor_name);
}

static inline Value *op_result(const Op *op) {
    return op->results.items[0];
}

static inline Value *op_operand(const Op *op, int index) {
    return op->operands.items[index];
}

static inline int value_rank(const Value *value) {
    return value->type.shape.rank;
}

static inline bool value_is_float(const Value *value) {
    return element_is_float(value->type.element);
}

static inline const Size *value_extent(const Value *value, int axis) {
    return value->type.shape.extents[axis];
}

/* The labels of a contraction's first or second operand. */
static inline const Axes *operand_labels(const Op *contract, int side) {
    return side ? &contract->attributes.right : &contract->attributes.left;
}

/* Compares all but `data`, whose length depends on the operation. */
bool attributes_equal(const Attributes *a, const Attributes *b);
/* Whether the operation is a loop or a branch. A threshold has a region, but is neither. */
bool op_is_control(const Op *op);
/* Whether the operation is a recur, a tile or a while, whose carries can be treated one by one. A
 * scan's carries only make sense together. */
bool op_has_plain_carries(const Op *op);
/* Whether the operation, or anything in its regions, is a check that can fail the call. */
bool op_can_fail(const Op *op);
/* Whether the operation is a print, or its regions hold one. */
bool op_prints(const Op *op);
bool block_prints(const Block *block);
/* Whether the operation's `start` is a variable that it binds. */
bool op_binds_variable(const Op *op);
/* The defining operation, if it is of this kind; else NULL. */
Op *value_defined_by(const Value *value, OpKind kind);
/* The defining operation, if it is elementwise with this scalar function; else NULL. */
Op *value_computed_by(const Value *value, ScalarOp scalar);
/* The extents that a contraction or a reduction sums over; none for another operation. */
Shape summed_shape(const Op *op);
/* The label of the last of those extents, for a contraction that has any. */
int last_summed_label(const Op *contract);
/* The side of a Fourier transform that is the signal, and not its frequencies. */
const Value *fourier_signal(const Op *fourier);
/* The value of a loop's body that goes into this result. A scan's outputs are its carries. */
Value *loop_yield(const Op *loop, int result);
/* The axis along which a tile loop concatenates this result, or -1 if it stacks it. */
int tile_output_axis(const Op *tile, int result);
/* The carry whose history this result of a loop is, or -1. */
int tile_history_of(const Op *loop, int result);
/* The first extent of a result that a loop stacks. */
const Size *loop_stack_height(const Op *loop, int result);
/* How many times a loop's body runs; for a while, at most. */
const Size *loop_trips(const Op *loop);
/* The value that this one is a view of, through any number of views. */
const Value *beneath_views(const Value *value);
/* Maps a loop body's argument to the sequence that it is a step of. Any other value is returned as
 * it is. */
const Value *loop_input(const Op *loop, const Value *value);
/* What an elementwise operation gives for one element of each operand. */
Scalar op_apply(const Op *op, const Scalar *operands);
/* Whether the value only repeats along the axis, as a broadcast does. */
bool repeats_along(const Value *value, int axis);
/* Whether the value is one constant, broadcast or not; if so, it is left in `scalar`. */
bool value_is_splat(const Value *value, Scalar *scalar);
/* Whether it is the splat of this number. */
bool value_is_number(const Value *value, double number);
/* The number of scalars in the `data` attribute. */
int64_t op_data_count(const Op *op);
/* The operands, then the values from outside that its regions use, each of those once. */
Values op_inputs(Arena *arena, const Op *op);
/* The values from outside that a region uses, each once. */
Values block_captures(Arena *arena, const Block *block);
/* Adds each parameter that a block or its regions read to the keys of the map. */
void block_find_parameters(Arena *arena, const Block *block, Map *read);

/* Returns the items from `first` up to, but not including, `end`. They share the list's memory. */
Values values_part(Values values, int first, int end);
void values_append(Arena *arena, Values *values, Values more);
int values_find(Values values, const Value *value);

bool shape_equal(const Shape *left, const Shape *right);
bool type_equal(const Type *left, const Type *right);
bool shape_is_static(const Shape *shape);
bool shape_mentions(const Shape *shape, const Size *variable);
const Size *shape_count(Sizes *sizes, const Shape *shape);
const Size *type_bytes(Sizes *sizes, const Type *type);
Shape shape_insert(Shape shape, int axis, const Size *extent);
Shape shape_remove(Shape shape, int axis);
Shape shape_with(Shape shape, int axis, const Size *extent);
/* These format a shape as `[B, T, 64]`, and a type as `f32[B, T, 64]`. */
const char *shape_string(Arena *arena, const Shape *shape);
const char *type_string(Arena *arena, const Type *type);

/* Returns the `count` numbers first, first + 1, ... */
Axes axes_range(int first, int count);
/* Where `item` is in the list, or -1. */
int axes_find(const Axes *axes, int item);
bool axes_equal(const Axes *left, const Axes *right);
void axes_push(Axes *axes, int item);
Axes axes_insert(Axes axes, int place, int item);
Axes axes_remove(Axes axes, int place);
/* The permutation that undoes this one. */
Axes axes_invert(const Axes *permutation);

#endif
