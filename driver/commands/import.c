/* sluice import: an ONNX model, as a model in the language and a checkpoint. */
#include "compiler/artifact.h"
#include "compiler/load.h"
#include "driver/options.h"
#include "support/path.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

/* No flag names the two files, and both are there to be changed, so they vouch for each other. The
 * weights hold a hash of the source, and the source's last line says that they do. Release 0.1.0
 * wrote neither, and its files are known by the source's first line. */
#define FIRST_WORDS "# Imported from "
#define LAST_LINE "# The weights are in the .safetensors file of the same name.\n"
#define SOURCE_KEY "sluice.imported_source"

static const char *hash_text(Arena *arena, const void *bytes, size_t size) {
    return string_format(arena, "%016" PRIx64, hash_bytes(bytes, size));
}

static const char *sibling(Arena *arena, const char *path, const char *suffix, const char *other) {
    return string_format(arena, "%s%s", path_without_suffix(arena, path, suffix), other);
}

/* Gives false unless the file is a checkpoint that has the source's hash, or no metadata at all.
 * `hash` may become NULL. */
static bool read_source_hash(const char *path, Arena *arena, const char **hash) {
    struct stat status;
    TensorStore store = {.arena = arena};
    TensorFile file = {0};
    bool ok = !stat(path, &status) && S_ISREG(status.st_mode) &&
              tensor_file_read(&store, path, &file, &(Error){.arena = arena});
    const char *found = ok ? tensor_file_metadata(&file, SOURCE_KEY) : NULL;
    *hash = found ? string_copy(arena, found, strlen(found)) : NULL;
    store_release(&store);
    return ok && (found || !file.metadata.count);
}

static bool is_imported_source(const char *path, const unsigned char *bytes, size_t size,
                               Arena *arena) {
    const char *hash = NULL;
    read_source_hash(sibling(arena, path, ".slc", ".safetensors"), arena, &hash);
    return bytes_start_with(bytes, size, FIRST_WORDS) &&
           (!hash || string_equal(hash, hash_text(arena, bytes, size)));
}

static bool is_older_source(const char *path, const unsigned char *bytes, size_t size,
                            Arena *arena) {
    (void)path, (void)arena;
    return bytes_start_with(bytes, size, FIRST_WORDS) && !bytes_contain(bytes, size, LAST_LINE);
}

static bool is_imported_weights(const char *path, const unsigned char *bytes, size_t size,
                                Arena *arena) {
    (void)bytes, (void)size;
    const char *hash = NULL;
    return read_source_hash(path, arena, &hash) &&
           (hash ||
            file_is_recognised(sibling(arena, path, ".safetensors", ".slc"), is_older_source));
}

static bool write_files(const Options *options, const char *stem, Error *error) {
    Arena *arena = error->arena;
    const char *source = string_format(arena, "%s.slc", stem);
    const char *checkpoint = string_format(arena, "%s.safetensors", stem);
    const char *text = string_format(arena, "%s\n" LAST_LINE, options->compile.source.text);
    TensorFile weights = *options->request.weights.own;
    PUSH(arena, weights.metadata,
         (MetadataEntry){SOURCE_KEY, hash_text(arena, text, strlen(text))});
    Claims claims = {0};
    Outputs outputs = {.arena = arena};
    bool ok = claim_unnamed_output(&claims, source, is_imported_source, error) &&
              claim_unnamed_output(&claims, checkpoint, is_imported_weights, error) &&
              stage_bytes(&outputs, source, text, strlen(text), error) &&
              tensor_file_stage(&outputs, string_format(arena, "safetensors:%s", checkpoint),
                                &weights, error) &&
              outputs_commit(&outputs, error);
    outputs_discard(&outputs);
    if (ok) printf("%s\n%s\n", source, checkpoint);
    return ok;
}

static bool import(const Options *options, Error *error) {
    Arena *arena = error->arena;
    const char *folder = options->artifact.output;
    if (!options->request.weights.own)
        return fail_as(error, FAULT_USAGE, "%s is not an ONNX model", options->compile.source.path);
    if (!folder) return fail_as(error, FAULT_USAGE, "import needs -o DIR");
    if (!load_module(&options->compile, 0, error)) return false;
    if (mkdir(folder, 0777) && errno != EEXIST)
        return fail_as(error, FAULT_INPUT, "can't make the folder %s: %s", folder, strerror(errno));

    const char *name = path_without_suffix(arena, path_name(options->compile.source.path), ".onnx");
    const char *stem =
        string_format(arena, "%s%s%s", folder, string_ends_with(folder, "/") ? "" : "/",
                      string_equal(name, "-") ? "model" : name);
    return write_files(options, stem, error);
}

static const Flag flags[] = {
    {FLAG_TEXT, 'o', "output", "DIR", OPTION(artifact.output),
     "gets MODEL.slc and MODEL.safetensors"},
};

const Command import_command = {
    .name = "import",
    .summary = "write an ONNX model as source and weights",
    .usage = "MODEL.onnx -o DIR [FLAGS]",
    .description =
        "Writes the text that the other commands compile when they are given the .onnx,\n"
        "to read or to change. -D gives the value of an input, which then is a constant.\n",
    .example = "vad.onnx --state state=stateN -D sr=16000 -o vad",
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .run = import,
};
