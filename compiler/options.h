/* What to compile, and how. The command fills these in from its flags, and the library from a
 * sluice_options. */
#ifndef SLUICE_COMPILER_OPTIONS_H
#define SLUICE_COMPILER_OPTIONS_H

#include "ir/target/target.h"
#include "runtime/run/request.h"

/* A zeroed field stands for its default. Messages name a field by its flag. */
typedef struct CompileOptions {
    /* What is loaded. */
    Source source; /* It is read only once, since it may come from a pipe. */
    Strings entries, include_paths;
    Strings defines, dimensions; /* NAME=VALUE */
    WeightSources weights;
    const char *stream; /* the dimension to derive streaming forms along */
    bool derives_vjp;
    Strings cotangents; /* the cotangent arguments that gradients take; all, if none is named */
    Strings frozen;     /* for training: patterns of parameter names */

    /* These are for ONNX models, and translate_if_onnx sets the last three. */
    Strings states;
    Strings shapes; /* INPUT=EXTENTS */
    bool shows_state;
    bool rolls;
    Strings data_paths;                        /* the files that hold the model's external data */
    Strings defaulted_inputs;                  /* as in a Request */
    const struct CompileOptions *untranslated; /* the options before the model became text */

    /* How it is compiled. */
    const char *target;
    const Platform *platform; /* a description to compile for, in place of a named target */
    const char *backend, *quantization;
    Strings calibration_files;
    const char *cache_type;  /* of a stream's keys and values */
    int survey;              /* a Survey, which only quantization.c asks for */
    const char *import_note; /* what the user should know of an ONNX model's translation, or NULL */
    const char **note;  /* gets anything that the user should know of the passes; may be NULL */
    Strings kept_float; /* patterns of the weights that aren't quantised */
    const char *prefix; /* of generated symbols */
    Strings enabled, disabled; /* passes */
    Strings linked;            /* what defines the C functions that the model calls */
    bool uses_blas;
    const char *device; /* NULL or "cpu" for none */
    bool allows_tf32;
    int64_t threads;
    bool streams_only;      /* An entry that streams loses its whole-sequence form. */
    bool relies_on_weights; /* The passes may read the weights, and specialise the code to them. */
    bool verifies;          /* The IR is verified after every pass, rather than only the last. */
    bool profiles;          /* The code reports the end of each kernel to its pool. */
} CompileOptions;

/* The mode of --quantize that an ONNX model may ask for itself. A gradient leaves it out. */
#define QUANTIZE_AS_GIVEN "given"

static inline bool is_quantized_as_given(const CompileOptions *options) {
    return string_equal(options->quantization, QUANTIZE_AS_GIVEN);
}

static inline const char *device_of(const CompileOptions *options) {
    return string_equal(options->device, "cpu") ? NULL : options->device;
}

/* The options that every subcommand takes, and that the library takes under the same names. */
FlagGroup common_flags(CompileOptions *options);
FlagGroup onnx_flags(CompileOptions *options);

#endif
