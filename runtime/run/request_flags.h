/* Flags that the `sluice` command shares with the programs that it builds. Each takes the offset of
 * the field that it sets. */
#ifndef SLUICE_RUNTIME_RUN_REQUEST_FLAGS_H
#define SLUICE_RUNTIME_RUN_REQUEST_FLAGS_H

#include "runtime/run/flags.h"

#define INPUT_FLAG(at)                                                                             \
    {                                                                                              \
        FLAG_LIST, 'i', "input", "[NAME=]FILE", at,                                                \
            "arguments: .safetensors, .npz, .npy, .csv, sound or text"                             \
    }
#define OUTPUT_FLAG(at)                                                                            \
    { FLAG_LIST, 'o', "output", "[NAME=]FILE", at, "where results go; without it they are printed" }
#define WEIGHTS_FLAG(at)                                                                           \
    {                                                                                              \
        FLAG_LIST, 'w', "weights", "[NAME=]FILE", at,                                              \
            "a checkpoint: .safetensors, .pt, .npz or a Hugging Face folder"                       \
    }
#define TOKENIZER_FLAG(at)                                                                         \
    {                                                                                              \
        FLAG_TEXT, 0, "tokenizer", "FILE", at,                                                     \
            "a tokenizer.json or `bytes`, in place of the checkpoint's"                            \
    }
#define RANDOM_WEIGHTS_FLAG(at)                                                                    \
    { FLAG_SWITCH, 0, "random-weights", NULL, at, "draw the weights that no file gives" }
#define WARM_UP_FLAG(at)                                                                           \
    { FLAG_COUNT, 0, "warm-up", "N", at, "positions of silence to stream first, and drop" }
#define PUSH_FLAG(at)                                                                              \
    { FLAG_COUNT, 0, "chunk", "N", at, "positions in each push (default: those that have arrived)" }
#define CAPACITY_FLAG(at)                                                                          \
    {                                                                                              \
        FLAG_COUNT, 0, "capacity", "N", at,                                                        \
            "the most positions to stream, if the state grows with them"                           \
    }
#define COTANGENTS_FLAG(at)                                                                        \
    {                                                                                              \
        FLAG_LIST, 0, "vjp", "[NAME=]FILE", at,                                                    \
            "cotangents of results; adds the gradients, as grad.NAME"                              \
    }
#define THREADS_FLAG(at)                                                                           \
    { FLAG_COUNT, 0, "threads", "N", at, "default: one for each available CPU" }

#endif
