#include "compiler/parts.h"

#include <string.h>
#include <sys/stat.h>

#define GNU_C "(defined(__GNUC__) || defined(__clang__))"

/* The first row whose condition holds is compiled. */
static const struct {
    const char *target, *condition;
} portable[] = {
    {"x86-64", "defined(__x86_64__) && " GNU_C " && !defined(_MSC_VER)"},
    {"aarch64", "defined(__aarch64__) && defined(__ARM_NEON) && " GNU_C},
    {"wasm", "defined(__wasm32__) && defined(__wasm_simd128__) && " GNU_C},
    {"msvc", "defined(_M_X64) && !defined(_M_ARM64EC)"},
    {"generic", NULL},
};
_Static_assert(COUNT_OF(portable) <= MOST_SOURCE_PARTS, "a source holds every part");

static bool is_pipe(const char *path) {
    struct stat status;
    return string_equal(path, "-") ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

/* Each file is FILE or NAME=FILE. */
static bool holds_pipe(Strings files) {
    EACH (i, files) {
        const char *sign = strchr(files.items[i], '=');
        if (is_pipe(files.items[i]) || (sign && is_pipe(sign + 1))) return true;
    }
    return false;
}

static size_t packed_size(const SourcePart *part) {
    return (size_t)part->module->interface->packed_size;
}

/* Processors often pack the weights alike, and then one copy serves them all. */
static void share_weights(Parts *parts, int index) {
    SourcePart *part = &parts->items[index];
    for (int i = 0; part->weights && i < index; i++) {
        const SourcePart *earlier = &parts->items[i];
        if (packed_size(earlier) != packed_size(part) ||
            memcmp(earlier->weights, part->weights, packed_size(part)) != 0)
            continue;
        part->weights = earlier->weights;
        Arena *arena = parts->stores[index].arena;
        store_release(&parts->stores[index]);
        parts->stores[index] = (TensorStore){.arena = arena};
        return;
    }
}

static bool add_part(const CompileOptions *options, const char *condition, Parts *parts,
                     Error *error) {
    int index = parts->count++;
    Artifact artifact;
    parts->stores[index] = (TensorStore){.arena = error->arena};
    if (!make_artifact(options, ARTIFACT_LIBRARY, &parts->stores[index], &artifact, error))
        return false;
    if (!index) parts->first = artifact;
    parts->items[index] = (SourcePart){condition, artifact.loops, artifact.weights};
    share_weights(parts, index);
    return true;
}

bool make_parts(const CompileOptions *given, bool is_c, Parts *parts, Error *error) {
    *parts = (Parts){0};
    bool is_portable = !given->target || string_equal(given->target, "portable");
    /* Every part reads the files again, which a pipe doesn't allow. */
    if (!is_c || !is_portable || given->platform || device_of(given) ||
        holds_pipe(given->weights.files) || holds_pipe(given->calibration_files))
        return add_part(given, NULL, parts, error);
    CompileOptions options = *given;
    for (int i = 0; i < COUNT_OF(portable); i++) {
        options.target = portable[i].target;
        if (!add_part(&options, portable[i].condition, parts, error)) return false;
        options.note = NULL;
    }
    return true;
}

void parts_release(Parts *parts) {
    for (int i = 0; i < parts->count; i++)
        store_release(&parts->stores[i]);
}
