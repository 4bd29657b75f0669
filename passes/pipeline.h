/* The way from a model's tensor IR to its loop IR. */
#ifndef SLUICE_PASSES_PIPELINE_H
#define SLUICE_PASSES_PIPELINE_H

#include "ir/interface/interface.h"
#include "ir/interpret/array.h"
#include "ir/kernel/kernel.h"

/* The model on its way through the passes. The later forms are NULL until a pass has made them. */
typedef struct Snapshot {
    const Module *module;
    const KernelModule *kernels;
    const LoopModule *loops;
} Snapshot;

/* Called after each pass. */
typedef void PassObserver(void *context, const char *pass, Snapshot snapshot);

/* Fills in the `wanted` parameters, by their positions in the module's table, if it can. */
typedef bool WeightReader(const void *context, const Module *module, const Map *wanted,
                          Array *arrays);

typedef enum QuantizeMode {
    QUANTIZE_NONE,
    QUANTIZE_INT8,
    QUANTIZE_GIVEN, /* rounds only what multiplies weights that come as integers in blocks */
    QUANTIZE_W8A8,
    QUANTIZE_W4A8
} QuantizeMode;

/* A survey is a module whose layers print figures about themselves, for the interpreter. */
typedef enum Survey {
    SURVEY_NONE,
    SURVEY_RANGES, /* Nothing is rounded. Each weight's name comes with its input's least and most.
                    */
    SURVEY_ERRORS  /* Each layer's title comes with the sums of its squared errors and results. */
} Survey;

typedef struct ValueRange {
    double least, most;
} ValueRange;

typedef struct Quantization {
    QuantizeMode mode;
    Names exempt; /* shell patterns of parameters' names */
    Survey survey;
    Element cache; /* the type in which streams keep keys and values */
    Map ranges; /* from a weight's name to the ValueRange of its input, where calibration found one
                 */
} Quantization;

typedef struct PassOptions {
    Platform platform;
    const char *prefix;           /* of generated symbols */
    const char *stream_dimension; /* NULL, or the dimension to derive streaming forms along */
    bool streams_only;            /* drops the whole-sequence form of each entry that streams */
    Quantization quantization;
    Names enabled, disabled;
    bool verify; /* after every pass, rather than only the last */
    PassObserver *observer;
    void *observer_context;
    WeightReader *read_weights; /* NULL unless the weights are known already */
    const void *weights_context;
} PassOptions;

typedef struct PassInfo {
    const char *name;
    const char *summary;
    bool is_required; /* can't be disabled */
} PassInfo;

/* The passes in order, the lowering included; NULL past the end. */
const PassInfo *pass_info(int index);

/* Each returns false, or NULL, with an error. An unknown pass name is a usage error. */
bool run_graph_passes(Module *module, const PassOptions *options, Error *error);
/* Just these graph passes, in this order, after `grad`, which the others and the interpreter need.
 */
bool run_named_passes(Module *module, Names names, const PassOptions *options, Error *error);
/* Fills in, by role, the streaming forms of a function, in a module that has no functions yet and
 * is left without any. */
bool stream_function(Module *module, Function *whole, const Size *dimension,
                     const PassOptions *options, const Function **forms, Error *error);
/* Fuses and lowers, after the graph passes. The result's `interface` has its workspace sizes. */
LoopModule *run_lowering(Module *module, const PassOptions *options, Error *error);

#endif
