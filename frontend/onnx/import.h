/* Translates an ONNX model into the language, whose library (models/std/onnx/) defines the
 * operators. So whatever the command does with an .onnx is what it would do with the text.
 *
 *     decode.c      the file's bytes to its messages
 *     constant.c    tensors, with their external data
 *     graph.c       names to wires; local functions are inlined
 *     defaults.c    which initializers the options override
 *     order.c       nodes into an order that can run
 *     operators.c   what the library offers, and the list of what it doesn't
 *     held.c        which wires have a type that is held in a wider one
 *     draws.c       the key of a graph that draws random numbers
 *     loops.c       what each carry of a Loop is for, and whether its steps can be counted
 *     signature.c   the entry: dimensions, inputs that are given, state that is fed back
 *     write.c       the text, with control.c for If, Loop and Scan, and literal.c for constants
 *     import.c      makes a trial run of the text, and writes it again with what that shows */
#ifndef SLUICE_FRONTEND_ONNX_IMPORT_H
#define SLUICE_FRONTEND_ONNX_IMPORT_H

#include "frontend/frontend.h"

typedef struct OnnxOptions {
    const char *library_path; /* the folder that holds std/ */
    Defines defines;          /* the elements of an input, or the size of a dimension */
    Defines dimensions;       /* sizes only */
    Defines states;           /* an input, and the output that is its next value */
    Names given_inputs;       /* these are inputs even if they have a default */
    Names given_weights; /* initializers of floats with these names are weights, however simple */
    bool shows_state;    /* the first state stays an argument, and the last a result */
    bool is_function;    /* `forward` is a function for `use`, in place of an entry */
    const char *streamed_dimension;
} OnnxOptions;

typedef struct OnnxTensor {
    const char *name;
    Element element;
    int rank;
    int64_t shape[MAX_RANK], count;
    const void *data; /* aligned, and in this machine's byte order */
} OnnxTensor;

/* An axis of an input that the file gives no size. */
typedef struct OnnxAxis {
    const char *input, *dimension;
    int from_end; /* 1 for the last */
} OnnxAxis;

typedef struct OnnxImport {
    Source source; /* the translated text, under the model's path */
    VECTOR(OnnxTensor) weights;
    Names data_paths;       /* the external files that were read */
    Names defaulted_inputs; /* the inputs that were left as their defaults */
    /* It has MatMulNBits nodes, and they all allow their inputs to be rounded to 8 bits. */
    bool rounds_activations;
    /* After an error: an input whose value decides a shape, if that is the cause. */
    const char *deciding_input;
    VECTOR(OnnxAxis) open_axes; /* set unless the error came before any shape was tried */
    const Function *outline;    /* the trial run's entry, for its requirements on those axes */
} OnnxImport;

/* `file` holds the model's bytes. Everything in the result is allocated in the error's arena. */
bool onnx_import(const Source *file, const OnnxOptions *options, OnnxImport *import, Error *error);

#endif
