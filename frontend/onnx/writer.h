/* The text that stands for a graph. */
#ifndef SLUICE_FRONTEND_ONNX_WRITER_H
#define SLUICE_FRONTEND_ONNX_WRITER_H

#include "frontend/onnx/graph.h"

enum { NO_SIZE = -1 };

/* An extent of an input. */
typedef struct Dimension {
    const char *name, *variable; /* the file's name for it may be NULL */
    int64_t size;                /* or NO_SIZE */
    struct Dimension *same;      /* one that it turned out to equal */
} Dimension;

typedef struct Output {
    const char *name;
    Wire *wire;
    bool is_state;
} Output;

typedef struct Input {
    Wire *wire;
    Element element;
    VECTOR(Dimension *) shape;
    Output *next; /* if it is state */
} Input;

typedef struct Signature {
    VECTOR(Dimension *) dimensions; /* those that the file leaves open */
    VECTOR(Input) inputs;           /* without those that are given */
    VECTOR(Output) outputs;
    const Dimension *steps; /* if there is state */
    int64_t sample_rate;    /* or 0 */
    Names reserved;         /* no variable may have these names */
    VECTOR(Equality) equalities;
} Signature;

typedef struct Writer {
    Importer *importer;
    Arena *arena;
    const Signature *signature;
    Text body;
    int depth;
    Map taken, used;            /* variables' names, and the library's functions */
    VECTOR(const Node *) lines; /* each line's node, or NULL */
    int header_lines;           /* before those */
} Writer;

/* signature.c */
Signature read_signature(Importer *importer);
/* Whether that made one dimension another, or a constant. Otherwise it is kept as a requirement. */
bool learn_equality(Importer *importer, Signature *signature, Equality equality);
/* One that only the state has, and that equals no other, is a batch of 1. False if there is none.
 */
bool fix_hidden_dimensions(const Importer *importer, Signature *signature);
/* Sets the import's `open_axes`. */
void list_open_axes(Importer *importer, const Signature *signature);
/* As in `B, 4`. */
const char *extents_text(Arena *arena, const Input *input);

/* literal.c */
const char *size_text(Arena *arena, const Size *size);
const char *string_text(Arena *arena, const char *text);
/* A tensor; or if `is_plain` and it has at most one axis, a number or a list of them. */
const char *literal_text(Arena *arena, const Contents *literal, bool is_plain);
const char *attribute_text(Importer *importer, const Attribute *attribute);
/* An expression for a constant that has one value up to a diagonal and another beyond; or NULL. */
const char *triangle_text(Arena *arena, const OnnxTensor *constant);
const char *shape_text(Arena *arena, const OnnxTensor *constant);

/* write.c. It sets the import's source and weights. */
Writer write_model(Importer *importer, const Signature *signature);
void write_line(Writer *writer, const Node *node, const char *format, ...) PRINTF_LIKE(3);
void write_nodes(Writer *writer, const Graph *graph);
void need_wire(Wire *wire);
/* Goes backwards, from the wires that are needed already. */
void need_inputs(Importer *importer, const Graph *graph);
const char *new_variable(Writer *writer, const char *name);
/* What reads the wire, and what assigns it. Both take NULL. */
const char *wire_text(Writer *writer, const Wire *wire);
const char *target_text(const Wire *wire);
/* The name of a function of the library, which the text will `use`. */
const char *library_name(Writer *writer, const char *name);
const char *join_texts(Arena *arena, Names texts);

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

#endif
