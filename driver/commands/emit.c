/* sluice emit: source or object code for the user's own build, with its header. */
#include "codegen/c.h"
#include "driver/backend.h"
#include "driver/path.h"
#include "driver/product.h"

#include <string.h>

/* Bytes of weights that are spelled out in C. Generic code has no other way to embed them. */
enum { SPELLED_LIMIT = 256 << 10, GENERIC_SPELLED_LIMIT = 16 << 20 };

static bool stage_c(Outputs *outputs, const char *stem, const Product *product, Error *error) {
    Arena *arena = error->arena;
    size_t size = product->weights ? (size_t)product->loops->interface->packed_size : 0;
    bool is_generic = product->loops->platform.targets[0]->instruction_set == ISA_GENERIC;
    if (is_generic && size > GENERIC_SPELLED_LIMIT)
        return fail_as(
            error, FAULT_INPUT,
            "--target generic embeds at most %d MiB of weights, and these take %zu bytes; "
            "emit without them, and pass them to the prepare function",
            GENERIC_SPELLED_LIMIT >> 20, size);
    EmbeddedWeights weights = {product->weights, !is_generic && size > SPELLED_LIMIT};
    Text source = {.arena = arena};
    emit_c(&source, product->loops, string_format(arena, "%s.h", path_name(stem)), weights);
    const char *path = string_format(arena, "%s.c", stem);
    return stage_bytes(outputs, path, source.data, source.length, error) &&
           (!weights.in_separate_file ||
            stage_bytes(outputs, string_format(arena, "%s" WEIGHTS_FILE_SUFFIX, path),
                        weights.bytes, size, error));
}

static bool check_stem(const char *stem, Error *error) {
    const char *name = path_name(stem);
    if (!*name || string_equal(stem, "-"))
        return fail_as(error, FAULT_USAGE, "-o takes a path to add .c and .h to, not `%s`", stem);
    return !strpbrk(name, "\"\\\n") ||
           fail_as(error, FAULT_USAGE, "C can't #include a file named `%s.h`", name);
}

static bool emit(const Options *options, Error *error) {
    Arena *arena = error->arena;
    if (!options->output) return fail_as(error, FAULT_USAGE, "emit needs -o PATH");
    const char *to = options->to ? options->to : "c";
    if (string_equal(to, "llvm") || string_equal(to, "obj")) return backend_find("llvm", error);
    if (!string_equal(to, "c"))
        return fail_as(error, FAULT_USAGE, "--to takes c, llvm or obj, not `%s`", to);
    const char *stem = path_without_suffix(arena, options->output, ".c");
    if (!check_stem(stem, error)) return false;

    TensorStore store = {.arena = arena};
    Outputs outputs = {.arena = arena};
    Product product;
    const char *prefix = options->prefix ? options->prefix : path_name(stem);
    bool ok = make_product(options, prefix, &store, &product, error) &&
              stage_c(&outputs, stem, &product, error) &&
              stage_header(&outputs, string_format(arena, "%s.h", stem), &product, error) &&
              outputs_commit(&outputs, error);
    if (ok) print_note(product.note);
    outputs_discard(&outputs);
    store_release(&store);
    return ok;
}

static const Flag flags[] = {
    {'o', "output", "PATH", FLAG_TEXT, OPTION(output), "writes PATH.c and PATH.h"},
    {0, "to", "KIND", FLAG_TEXT, OPTION(to), "c (the default), llvm (PATH.ll) or obj (PATH.o)"},
    PREFIX_FLAG,
    STREAM_FLAG("add the streaming calls along DIM"),
};

const Command emit_command = {
    .name = "emit",
    .summary = "write a model as C source and a header",
    .usage = "MODEL -o PATH [FLAGS]",
    .description = "Writes code for every entry, or for each -e. With -w or --random-weights, the\n"
                   "weights are embedded. The default target is `portable`.\n",
    .example = "gru.slc -w gru.safetensors --stream T -o src/gru",
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .run = emit,
};
