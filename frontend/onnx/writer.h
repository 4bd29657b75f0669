/* What the files that write a graph as text share. */
#ifndef SLUICE_FRONTEND_ONNX_WRITER_H
#define SLUICE_FRONTEND_ONNX_WRITER_H

#include "frontend/onnx/graph.h"
#include "frontend/slc/write/spelling.h"

enum { NO_SIZE = -1 };

/* An extent of an input. */
typedef struct Dimension {
    const char *name, *variable; /* the file's name for it may be NULL */
    int64_t size;                /* or NO_SIZE */
    struct Dimension *same;      /* a dimension that it turned out to equal */
    int64_t given;               /* the extent that it is being fitted to, or NO_SIZE */
    bool is_total;               /* the positions so far, of a cache that grows by a constant */
} Dimension;

typedef struct Output {
    const char *name;
    Wire *wire;
    int held_type; /* as it is declared, or else the wire's */
    bool is_state;
} Output;

typedef struct Input {
    Wire *wire;
    Element element;
    VECTOR(Dimension *) shape;
    Output *next;  /* for an input that is state, the output that is its next value */
    bool is_cache; /* state that grows, or a mask that grows with it */
    int time_axis; /* the axis that a cache grows along */
} Input;

/* What the caches of a graph grow by. One of the two dimensions is set if there are any. */
typedef struct Growth {
    Dimension *sequence; /* the new positions of a call, if there may be any number */
    Dimension *past;     /* or else the caches' length, which grows by `step` */
    int64_t step;
    int64_t capacity; /* the most that `past` may reach; NO_SIZE for as much as all steps add */
} Growth;

typedef struct Signature {
    VECTOR(Dimension *) dimensions; /* the dimensions that the file gives no size */
    VECTOR(Input) inputs;           /* the inputs, less those that the user gives as constants */
    VECTOR(Input) weights;          /* the inputs that are declared as parameters or buffers */
    VECTOR(Output) outputs;
    Dimension *steps; /* the number of steps, if the graph runs in a loop */
    Growth growth;
    bool shows_state;    /* the first state is an argument, and the last a result */
    Wire *key;           /* the input that is added if the graph draws random numbers */
    int64_t sample_rate; /* or 0 */
    Names reserved;      /* no variable may have these names */
    VECTOR(Equality) equalities;
} Signature;

typedef struct Writer {
    Importer *importer;
    Arena *arena;
    const Signature *signature;
    bool is_function;     /* `forward` takes its dimensions from its arguments, and is no entry */
    Names optional;       /* a function's arguments for the inputs that have defaults */
    const char *step_key; /* in a loop that draws random numbers, the key of its step */
    Text body;
    int depth;
    Map taken, used;            /* variables' names, and the library's functions */
    VECTOR(const Node *) lines; /* each line's node, or NULL */
    int header_lines;           /* how many lines of the text precede `lines` */
} Writer;

/* signature.c */
Signature read_signature(Importer *importer);
/* The dimension that stands for this one and for all that it equals. */
Dimension *settled(Dimension *dimension);
/* The run-time dimension that a trial run's size is, or NULL. */
Dimension *open_dimension(const Signature *signature, const Size *size);
bool is_streamed_input(const Importer *importer, const Dimension *dimension);
/* Applies an equality, and returns whether it merged two dimensions or fixed one. Otherwise the
 * equality is kept as a requirement. */
bool learn_equality(Importer *importer, Signature *signature, Equality equality);
/* Fixes at 1 a dimension that only the hidden state has and that equals no other, since that is a
 * batch. Returns false if there is no such dimension. */
bool fix_hidden_dimensions(Signature *signature);
/* An input's extents as text, such as `B, 4`. */
const char *extents_text(Arena *arena, const Input *input);

/* caches.c */
/* Whether any state has an axis that could grow. */
bool may_have_caches(const Signature *signature);
/* `call` is a trial run of the graph alone, with its state shown. If it shows that some state
 * grows, this sets the signature's `growth`, and removes its `steps` if they aren't needed. */
void take_caches(Importer *importer, Signature *signature, const Function *call);
/* After the trial runs of a graph whose caches grow by a constant, finds what grows with them. */
void settle_growth(Importer *importer, Signature *signature);
/* Whether the dimension has another size in each step. */
bool varies_by_step(const Signature *signature, const Dimension *dimension);

/* fit.c */
/* The extent that an input is about to be given, or NO_SIZE. `from_end` is 1 for the last axis. */
int64_t given_extent(const Importer *importer, const Wire *input, int from_end, bool is_guess);
bool takes_given_shapes(const Importer *importer, const Signature *signature,
                        const Function *entry);

/* literal.c */
/* A literal's text. It is a tensor, or a number or a list of numbers if `is_plain` and it has at
 * most one axis. */
const char *literal_text(Arena *arena, const Contents *literal, bool is_plain);
const char *attribute_text(Importer *importer, const Attribute *attribute);
/* An expression for a constant that has one value up to a diagonal and another beyond; or NULL. */
const char *triangle_text(Arena *arena, const OnnxTensor *constant);
const char *shape_text(Arena *arena, const OnnxTensor *constant);

/* write.c. It sets the import's source and weights. */
Writer write_model(Importer *importer, const Signature *signature, bool is_function);
void write_line(Writer *writer, const Node *node, const char *format, ...) PRINTF_LIKE(3);
void write_nodes(Writer *writer, const Graph *graph);
void need_wire(Wire *wire);
/* Marks the wires that the needed ones depend on, working backwards through the graph. */
void need_inputs(Importer *importer, const Graph *graph);
const char *new_variable(Writer *writer, const char *name);
/* The text that reads a wire, and the text that assigns it. Both accept NULL. */
const char *wire_text(Writer *writer, const Wire *wire);
const char *target_text(const Wire *wire);
/* The number of steps, under --state. */
const char *steps_text(Writer *writer);
const char *output_text(Writer *writer, const Output *output);
void write_requirements(Writer *writer);
/* The name of a function of the library, which the text will `use`. */
const char *library_name(Writer *writer, const char *name);

/* control.c. Both give false for a node that is no If, Loop or Scan. */
bool need_control(Importer *importer, const Node *node);
bool write_control(Writer *writer, const Node *node);

/* The parts of a `recur`. */
typedef struct Recurrence {
    Names sequences, carries; /* clauses, as in `x_t in x along 0` and `h = h0` */
    Names yields, nexts, stacks, lasts;
    const char *length; /* or NULL */
} Recurrence;

void begin_recurrence(Writer *writer, const Node *node, const Recurrence *recurrence);
void end_recurrence(Writer *writer, const Node *node, const Recurrence *recurrence);

/* cached_steps.c */
/* The input as the entry takes it in each step: a mask has just that step's positions. */
Input input_of_step(Writer *writer, const Input *input);
/* Writes the loop over the steps of a graph whose caches grow by a constant. */
void write_cached_steps(Writer *writer, Recurrence steps, const char *step);

/* draws.c */
/* Adds the key to the inputs, if the graph draws random numbers. */
void add_key(Importer *importer, Signature *signature);
/* A key that is derived from a number, and from the key of the entry or of the loop's step. */
const char *derived_key_text(Writer *writer, const char *number);
/* Gives a loop that draws a variable for its step's number. Returns that, or else NULL. */
const char *count_steps(Writer *writer, const Graph *body, Recurrence *recurrence,
                        const char *length);
/* Writes a loop's body, whose draws then depend on the variable `step`. That may be NULL. */
void write_step(Writer *writer, const Graph *body, const char *step);

#endif
