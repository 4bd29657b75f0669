/* An ONNX model with its names resolved. No function here returns after an error: see bailout.h. */
#ifndef SLUICE_FRONTEND_ONNX_GRAPH_H
#define SLUICE_FRONTEND_ONNX_GRAPH_H

#include "frontend/bailout.h"
#include "frontend/contents.h"
#include "frontend/onnx/import.h"
#include "frontend/slc/syntax.h"

#include <onnx.pb-c.h>

enum { NEWEST_OPSET = 29 };

typedef struct Graph Graph;
typedef struct Node Node;

/* An input whose doc string is "sluice.param" or "sluice.buffer" is a weight without a value. */
typedef enum InputRole { INPUT_ARGUMENT, INPUT_PARAMETER, INPUT_BUFFER } InputRole;

/* A wire is what ONNX calls a value: an edge of the graph. */
typedef struct Wire {
    const char *name;
    const Onnx__TypeProto *type; /* as declared, for a graph's inputs and outputs */
    InputRole role;              /* for the main graph's inputs */
    Graph *graph;
    Node *producer;
    struct Wire *alias;         /* an earlier wire that it equals, and that its readers read */
    const OnnxTensor *constant; /* becomes a weight, unless it has a literal */
    const Contents *literal;    /* if set, the text has this literal in the wire's place */
    struct Wire *initial;       /* for an input whose default is overridden, that default */
    int held_type;              /* its data type, if it is held in a wider element; else 0 */
    bool is_half;               /* a weight or an input of halves, which each reader widens */
    bool needs_rounding;        /* it is converted or compared before any arithmetic */
    int readers;

    /* These two belong to the text that is being written. */
    bool is_needed;
    const char *variable;
} Wire;
typedef VECTOR(Wire *) Wires;

typedef struct Attribute {
    const char *name;
    const Onnx__AttributeProto *value;
    Graph *graph;
} Attribute;

/* The function of the library that implements an operator. */
typedef struct Operator {
    const char *file; /* as in "shapes" */
    const Definition *definition;
} Operator;

struct Node {
    const char *name, *type, *domain; /* each may be empty */
    int64_t opset;
    Wires inputs, outputs; /* NULL for one that is left out */
    VECTOR(Attribute) attributes;
    Wires captures; /* what its graphs read from the graph that it is in */
    int mark;       /* the node's state in the topological sort */
    int draw;       /* its number among the nodes that draw random numbers, from 1; or 0 */
    bool is_open;   /* a Loop whose number of steps turned out to depend on data */
};
typedef VECTOR(Node *) Nodes;

struct Graph {
    Wires inputs, outputs;
    Nodes nodes;
    Graph *parent;
    Node *owner;
    bool draws; /* one of its nodes or its subgraphs' draws random numbers */
};

typedef struct Importer {
    Arena *arena;
    Bailout bailout;
    const Source *file;
    const OnnxOptions *options;
    OnnxImport *import;
    const Onnx__ModelProto *model;
    Sizes sizes;
    Map data_files;

    Graph *graph;
    VECTOR(Graph *) graphs; /* all the graphs, each before its subgraphs */
    Wires wires;
    Nodes nodes;
    VECTOR(Operator *) operators;
    Map operators_by_name;
} Importer;

/* decode.c. Messages start with the file's path. */
_Noreturn void refuse(Importer *importer, const char *format, ...) PRINTF_LIKE(2);
/* `what` is the kind of thing that the bytes should be, as in "an ONNX model". */
void *decode_message(Importer *importer, const ProtobufCMessageDescriptor *descriptor,
                     const uint8_t *bytes, size_t size, const char *what);
typedef VECTOR(const void *) Messages;
/* The messages of a repeated field, whether or not the onnx.proto of this build has that field. */
Messages repeated_field(Importer *importer, const ProtobufCMessage *message, unsigned number,
                        const ProtobufCMessageDescriptor *type);
/* A name from the file, without its control characters. The name may be NULL. */
const char *printable(Importer *importer, const char *name);

/* constant.c */
const char *data_type_name(int data_type);
/* The element type that a tensor of this type is stored as, or ELEMENT_COUNT. */
Element element_of_data_type(int data_type);
/* Whether that element type has just the data type's values. */
bool data_type_is_element(int data_type);
/* The type that the graph's nodes see a stored tensor in. */
Element working_element(Element stored);
/* The data type, if its working element has values that it lacks; else 0. */
int held_type_of(int data_type);
int data_type_bits(int data_type);
bool data_type_is_signed(int data_type);
const OnnxTensor *read_constant(Importer *importer, const Onnx__TensorProto *proto,
                                const char *name);
/* The value of a Constant node, or NULL if it is of a kind that isn't supported. */
const OnnxTensor *read_constant_node(Importer *importer, const Node *node);
Scalar constant_item(const OnnxTensor *constant, int64_t position);
const Contents *constant_contents(Importer *importer, const OnnxTensor *constant);

/* graph.c */
void read_graph(Importer *importer);
bool node_is(const Node *node, const char *type);
const Attribute *node_attribute(const Node *node, const char *name);
/* Names a node for a message, as in "node `/rnn/GRU` (GRU, opset 20)". */
const char *node_label(Importer *importer, const Node *node);
Wire *node_input(const Node *node, int position);

/* defaults.c */
/* What the pattern's `*` stands for in the name: "" if it has none, or NULL if they don't match. */
const char *match_name(Arena *arena, const char *pattern, const char *name);
/* Turns a constant that is an input's default back into an input, if the options ask for that. */
bool override_default(Importer *importer, Wire *wire);

/* Whether the options replace this initializer of floats, so that its value must stay out of the
 * text. */
bool is_replaced(const Importer *importer, const Wire *wire);

/* draws.c */
/* Sets each node's `draw` and each graph's `draws`. */
void number_draws(Importer *importer);

/* held.c */
/* The held type that the node's attributes give its result, or 0. */
int stated_held_type(const Node *node);
/* Follows the held types from the inputs, the constants and the casts to every wire that has one.
 */
void spread_held_types(const Graph *graph);
/* Whether the node's result has a held type, but may have a value that the type lacks. */
bool leaves_held_type(const Node *node);

/* order.c */
void order_graphs(Importer *importer);
/* Drops Identity nodes, has each reader of an alias read its original, and counts the readers. */
void resolve_aliases(Importer *importer);

/* loops.c */
typedef enum CarryKind {
    CARRY_PLAIN,
    CARRY_COUNTER,  /* an integer that goes up by one */
    CARRY_COLLECTOR /* a sequence that each step appends `next` to */
} CarryKind;

typedef struct Carry {
    CarryKind kind;
    Wire *start, *current, *next, *last; /* the last may be NULL */
} Carry;

/* A loop condition of the form `start` + step + `offset` < `limit`. A NULL start stands for 0. */
typedef struct Bound {
    Wire *start, *limit;
    int64_t offset;
} Bound;

/* A Loop node, taken apart. */
typedef struct LoopParts {
    Graph *body;
    VECTOR(Carry) carries;
    Wires yields, stacks;
    bool is_counted; /* its number of steps follows from its trip count and `bounds` */
    VECTOR(Bound) bounds;
} LoopParts;

/* Checks the inputs and outputs of each If, Loop and Scan, and moves out of each Loop what doesn't
 * change in it. */
void prepare_control(Importer *importer);
LoopParts dissect_loop(Importer *importer, const Node *node);
Graph *node_graph(const Node *node, const char *attribute);
int scan_input_count(const Node *node);

/* operators.c */
void load_operators(Importer *importer);
const Operator *find_operator(const Importer *importer, const char *name);
/* The function that implements the node, or NULL. */
const Operator *node_operator(const Importer *importer, const Node *node);
/* The position of the function's argument of this name, or -1. */
int find_formal(const Operator *function, const char *name);
/* The node's infix operator, such as "+", or NULL if it is written as a call. */
const char *infix_symbol(const Node *node);
/* Whether the attribute holds one of ONNX's data types. */
bool names_data_type(const Attribute *attribute);
/* Lists every node that can't be translated. */
void check_operators(Importer *importer);

#endif
