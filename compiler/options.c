/* The names of the options, with their help. */
#include "compiler/options.h"

#include "runtime/run/request_flags.h"

#define OPTION(field) offsetof(CompileOptions, field)

static const Flag common[] = {
    {FLAG_LIST, 'e', "entry", "NAME", OPTION(entries), "an entry of the model"},
    {FLAG_LIST, 'D', "define", "NAME=VALUE", OPTION(defines), "override a constant"},
    {FLAG_LIST, 0, "dim", "NAME=SIZE", OPTION(dimensions), "the size of a run-time dimension"},
    WEIGHTS_FLAG(OPTION(weights.files)),
    {FLAG_TEXT, 0, "config", "FILE", OPTION(weights.config),
     "sets constants, in place of a folder's config.json"},
    TOKENIZER_FLAG(OPTION(weights.tokenizer)),
    RANDOM_WEIGHTS_FLAG(OPTION(weights.random)),
    {FLAG_NUMBER, 0, "seed", "N", OPTION(weights.seed),
     "for random weights, inputs and tokens (default 0)"},
    {FLAG_TEXT, 0, "target", "NAME", OPTION(target),
     "native, portable, generic, x86-64, aarch64, wasm, or one such as avx2"},
    {FLAG_TEXT, 0, "device", "NAME", OPTION(device),
     "cpu, or a GPU: cuda or opencl, or a numbered one such as cuda:1"},
    {FLAG_SWITCH, 0, "tf32", NULL, OPTION(allows_tf32),
     "let CUDA's products round their operands to 10 bits"},
    THREADS_FLAG(OPTION(threads)),
    {FLAG_LIST, 0, "enable", "PASS", OPTION(enabled), "run a pass that is off by default"},
    {FLAG_LIST, 0, "disable", "PASS", OPTION(disabled), "leave a pass out"},
    {FLAG_TEXT, 0, "quantize", "MODE", OPTION(quantization),
     "w8a8, w4a8 or int8: compute with fewer bits, which changes results"},
    {FLAG_LIST, 0, "keep-float", "PATTERN", OPTION(kept_float), "don't quantise these weights"},
    {FLAG_LIST, 0, "calibrate", "FILE", OPTION(calibration_files),
     "fix the activations' scales, from these inputs"},
    {FLAG_TEXT, 0, "kv-cache", "TYPE", OPTION(cache_type),
     "hold a stream's keys and values as f16, bf16 or i8"},
    {FLAG_SWITCH, 0, "blas", NULL, OPTION(uses_blas), "call OpenBLAS for large products"},
    {FLAG_LIST, 'I', "include", "DIR", OPTION(include_paths), "where `use` looks for files"},
};

static const Flag onnx[] = {
    {FLAG_LIST, 0, "state", "INPUT=OUTPUT", OPTION(states),
     "feed an output back, to run the model over steps; `*` matches"},
    {FLAG_SWITCH, 0, "show-state", NULL, OPTION(shows_state),
     "keep the first state as arguments, and the last as results"},
    {FLAG_LIST, 0, "shape", "INPUT=EXTENTS", OPTION(shapes),
     "compile a form that takes this shape, as in mask=1,80"},
    {FLAG_SWITCH, 0, "roll", NULL, OPTION(rolls),
     "write steps that were unrolled as loops in the model's text"},
};

FlagGroup common_flags(CompileOptions *options) {
    return (FlagGroup){"Flags of every command", common, COUNT_OF(common), options};
}

FlagGroup onnx_flags(CompileOptions *options) {
    return (FlagGroup){"Flags for ONNX models", onnx, COUNT_OF(onnx), options};
}
