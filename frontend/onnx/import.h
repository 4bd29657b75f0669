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
 *     caches.c      state that grows, as a decoder's does; cached_steps.c writes a loop for it
 *     fit.c         whether the entry takes the shapes that it is about to be given
 *     write.c       the text, with control.c for If, Loop and Scan, and literal.c for constants
 *     import.c      makes a trial run of the text, and writes it again with what that shows */
#ifndef SLUICE_FRONTEND_ONNX_IMPORT_H
#define SLUICE_FRONTEND_ONNX_IMPORT_H

#include "frontend/frontend.h"

typedef struct OnnxShape {
    int rank;
    int64_t extents[MAX_RANK];
} OnnxShape;

/* Finds the shape that an input is about to be given. Some files, such as sound, leave open which
 * axis is which; they count only with `is_guess`. */
typedef bool ShapeFinder(void *shapes, const char *input, bool is_guess, OnnxShape *shape);

/* How closely the entry is fitted to the given shapes. */
typedef enum OnnxFit {
    FIT_NONE,
    FIT_ONES, /* An axis of 1 is fixed, and axes of one name but different extents are told apart.
               */
    FIT_ALL   /* Every axis is fixed. */
} OnnxFit;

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
    Names shaped_inputs;     /* these must be inputs, since the user has stated their shapes */
    ShapeFinder *find_shape; /* or NULL */
    void *shapes;
    OnnxFit fit;
} OnnxOptions;

typedef struct OnnxTensor {
    const char *name;
    Element element;
    int rank;
    int64_t shape[MAX_RANK], count;
    const void *data; /* aligned, and in this machine's byte order */
} OnnxTensor;

typedef struct OnnxImport {
    Source source; /* the translated text, under the model's path */
    VECTOR(OnnxTensor) weights;
    Names data_paths;       /* the external files that were read */
    Names defaulted_inputs; /* the inputs that were left as their defaults */
    const char *note;       /* what the user should know, or NULL */
    /* It has MatMulNBits nodes, and they all allow their inputs to be rounded to 8 bits. */
    bool rounds_activations;
    /* After an error: an input whose value decides a shape, if that is the cause. */
    const char *deciding_input;
    bool has_open_axes; /* It stays false after an error that came before any shape was tried. */
    bool fits;          /* The entry takes the given shapes, as far as they are known. */
    /* The dimension of the positions whose keys and values `states` would have cached, or NULL.
     * The entry takes them all at once, which is right only if it is causal along them. */
    const char *cached_dimension;
} OnnxImport;

/* `file` holds the model's bytes. Everything in the result is allocated in the error's arena. */
bool onnx_import(const Source *file, const OnnxOptions *options, OnnxImport *import, Error *error);

#endif
