/* Makes a standalone executable, or a library and its header. */
#include "codegen/c.h"
#include "compiler/backend.h"
#include "compiler/home.h"
#include "compiler/main_source.h"
#include "compiler/native_pack.h"
#include "compiler/own_files.h"
#include "compiler/toolchain.h"
#include "runtime/run/appended.h"
#include "support/path.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define SHRINK_FLAGS "-Wl,-dead_strip"
#define SHARED_FLAGS "-shared"
#else
#define SHRINK_FLAGS "-s", "-Wl,--gc-sections"
#define SHARED_FLAGS "-shared", "-Wl,-Bsymbolic" /* linked functions come before libc's */
#endif

/* Every kind of artifact is made as this file in the private folder, and then copied. */
#define RESULT_NAME "result"

typedef struct Build {
    const CompileOptions *options;
    const ArtifactOptions *wanted;
    Artifact artifact;
    const char *folder, *object, *result;
    const void *appended; /* packed weights, or NULL */
    Error *error;
} Build;

static const char *write_main(const Build *build) {
    Text header = {.arena = build->error->arena}, source = {.arena = build->error->arena};
    emit_header(&header, build->artifact.loops->interface, build->artifact.weights != NULL);
    emit_main(&source, &build->artifact, "interface.h", build->wanted->uses_mpi);
    if (!scratch_write(build->folder, "interface.h", header.data, header.length, build->error))
        return NULL;
    return scratch_write(build->folder, "main.c", source.data, source.length, build->error);
}

static bool link_executable(const Build *build) {
    static const char *const archives[] = {"sluice_runtime", "jansson", "z", "utf8proc"};
    Arena *arena = build->error->arena;
    const char *headers = find_home_folder(arena, HOME_HEADERS);
    const char *folder = find_home_folder(arena, HOME_ARCHIVES);
    if (!headers || !folder)
        return fail_as(
            build->error, FAULT_INTERNAL,
            "can't find %s beside the sluice command or library, or above it; was that moved?",
            headers ? HOME_ARCHIVES : HOME_HEADERS);
    const char *source = write_main(build);
    if (!source) return false;
    bool uses_mpi = build->wanted->uses_mpi;
    Strings command = uses_mpi ? mpi_compiler_command(arena) : compiler_command(arena);
    APPEND_WORDS(arena, &command, "-I", headers, source, build->object, "-o", build->result);
    if (!build->artifact.tokenizes)
        PUSH(arena, command, string_format(arena, "%s/runtime/text/absent.c", headers));
    if (uses_mpi) PUSH(arena, command, string_format(arena, "%s/runtime/train/mpi.c", headers));
    if (!links_append(&command, links_of(build->options), build->error)) return false;
    for (int i = 0; i < COUNT_OF(archives); i++) {
        /* A system without a library's archive has the shared library. */
        const char *archive = string_format(arena, "%s/lib%s.a", folder, archives[i]);
        bool is_present = access(archive, F_OK) == 0;
        PUSH(arena, command, is_present ? archive : string_format(arena, "-l%s", archives[i]));
        if (is_present) note_file_read(arena, archive);
    }
    APPEND_WORDS(arena, &command, SHRINK_FLAGS, "-pthread", "-lm", "-ldl");
    return run_tool(command, build->error);
}

static bool link_library(const Build *build) {
    Arena *arena = build->error->arena;
    bool is_shared = build->wanted->is_shared;
    Strings command = is_shared ? compiler_command(arena) : archiver_command(arena);
    Links links = links_of(build->options);
    if (is_shared) {
        APPEND_WORDS(arena, &command, SHARED_FLAGS, build->object, "-o", build->result,
                     SHRINK_FLAGS);
        if (!links_append(&command, links, build->error)) return false;
        APPEND_WORDS(arena, &command, "-lm");
    } else {
        APPEND_WORDS(arena, &command, "rcs", build->result, build->object);
        if (!links_append_objects(&command, links, build->folder, build->error)) return false;
    }
    return run_tool(command, build->error);
}

/* Names a missing function at its line, which the linker can't. A static library leaves such
 * functions to its user, and so does one that may be for another machine. */
static bool check_externals(const Build *build) {
    const LoopModule *loops = build->artifact.loops;
    const Target *plainest = loops->platform.targets[loops->platform.count - 1];
    if (build->wanted->is_static ||
        (build->wanted->is_shared &&
         (plainest->instruction_set == ISA_GENERIC || !target_runs_here(plainest))))
        return true;
    Externals externals;
    bool ok = externals_load(&externals, loops->interface->module, links_of(build->options),
                             build->error);
    externals_release(&externals, build->error->arena);
    return ok;
}

/* Whoever may read the file may run it. */
static void make_executable(FILE *file) {
    struct stat status;
    if (file != stdout && !fstat(fileno(file), &status) && S_ISREG(status.st_mode))
        fchmod(fileno(file), (status.st_mode & 0777) | (status.st_mode & 0444) >> 2);
}

static bool stage_result(const Build *build, Outputs *outputs) {
    FileContents contents;
    Error cause = {.arena = build->error->arena};
    if (!file_load(build->result, &contents, &cause))
        return fail_as(build->error, FAULT_INTERNAL, "the toolchain made nothing: %s",
                       cause.message);
    FILE *file = outputs_open(outputs, build->wanted->output, build->error);
    if (file) fwrite(contents.bytes, 1, contents.size, file);
    if (file && build->appended)
        append_weights(file, contents.size, build->appended,
                       (size_t)build->artifact.loops->interface->packed_size);
    if (file && !build->wanted->is_static) make_executable(file);
    file_unload(&contents);
    return file != NULL;
}

/* Gives `gru` for out/libgru.so.1. */
static const char *library_name(Arena *arena, const char *path) {
    const char *name = path_name(path);
    size_t length = strcspn(name, ".");
    size_t skipped = length > 3 && name[length] && !strncmp(name, "lib", 3) ? 3 : 0;
    return length ? string_copy(arena, name + skipped, length - skipped) : "model";
}

static bool check_architecture(const Platform *platform, Error *error) {
    InstructionSet set = platform->targets[0]->instruction_set;
    return target_runs_here(architecture_baseline(set)) ||
           fail_as(error, FAULT_USAGE,
                   "an executable is for this machine's architecture; for `%s`, use emit, --shared "
                   "or --static",
                   platform->name);
}

/* `header` is NULL for an executable. */
static bool check_files(const char *output, const char *header, Error *error) {
    Claims claims = {0};
    return claim_output(&claims, output, error) &&
           (!header || claim_unnamed_output(&claims, header, is_emitted_c, error));
}

static bool lower_artifact(Build *build, const char *name, TensorStore *store) {
    const ArtifactOptions *wanted = build->wanted;
    ArtifactKind kind = wanted->is_trainer                       ? ARTIFACT_TRAINER
                        : wanted->is_shared || wanted->is_static ? ARTIFACT_LIBRARY
                                                                 : ARTIFACT_EXECUTABLE;
    CompileOptions options = *build->options;
    /* An executable exports nothing, so its prefix only has to avoid the runtime's names. */
    options.prefix = kind != ARTIFACT_LIBRARY ? "built" : options.prefix ? options.prefix : name;
    return make_artifact(&options, kind, store, &build->artifact, build->error);
}

static bool build_in_folder(Build *build, const Backend *backend, TensorStore *store,
                            Outputs *outputs) {
    const ArtifactOptions *wanted = build->wanted;
    Error *error = build->error;
    Artifact *artifact = &build->artifact;
    bool is_library = wanted->is_shared || wanted->is_static;
    const char *name = library_name(error->arena, wanted->output);
    if (!lower_artifact(build, name, store)) return false;
    if (!is_library && !check_architecture(&artifact->loops->platform, error)) return false;
    const char *header = is_library ? string_format(error->arena, "%s%s.h",
                                                    path_folder(error->arena, wanted->output), name)
                                    : NULL;
    if (!check_files(wanted->output, header, error) || !check_externals(build)) return false;
    build->result = string_format(error->arena, "%s/" RESULT_NAME, build->folder);
    build->object = backend->compile(artifact->loops, artifact->weights, build->folder, error);
    if (!build->object) return false;
    if (artifact->appends_weights) {
        build->appended =
            pack_natively(artifact, build->options, build->object, build->folder, store, error);
        if (!build->appended) return false;
    }
    if (!is_library) return link_executable(build) && stage_result(build, outputs);
    return link_library(build) && stage_result(build, outputs) &&
           stage_header(outputs, header, artifact, error);
}

static bool check_trainer_flags(const CompileOptions *options, const ArtifactOptions *wanted,
                                Error *error) {
    if (!wanted->is_trainer)
        return !(wanted->uses_mpi || options->frozen.count) ||
               fail_as(error, FAULT_USAGE, "%s needs --trainer",
                       wanted->uses_mpi ? "--mpi" : "--freeze");
    if (weights_given(&options->weights) || options->weights.seed)
        return fail_as(error, FAULT_USAGE,
                       "a trainer takes its weights and seed when it runs, not when it is built");
    const char *other = wanted->is_shared      ? "--shared"
                        : wanted->is_static    ? "--static"
                        : options->stream      ? "--stream"
                        : options->derives_vjp ? "--vjp"
                                               : NULL;
    return !other || fail_as(error, FAULT_USAGE, "--trainer and %s exclude each other", other);
}

bool build_artifact(const CompileOptions *options, const ArtifactOptions *wanted, const char **note,
                    Error *error) {
    if (wanted->is_shared && wanted->is_static)
        return fail_as(error, FAULT_USAGE, "--shared and --static exclude each other");
    if (!check_trainer_flags(options, wanted, error)) return false;
    if (string_equal(options->target, target_for(ISA_WASM)->name))
        return build_for_web(options, wanted, note, error);
    const Backend *backend = backend_find(options->backend ? options->backend : "c", error);
    if (!backend) return false;
    if (!backend->compile) return fail_as(error, FAULT_USAGE, "build takes --backend c or llvm");

    TensorStore store = {.arena = error->arena};
    Outputs outputs = {.arena = error->arena};
    Build build = {options, wanted, .folder = scratch_create(error), .error = error};
    bool ok = build.folder && build_in_folder(&build, backend, &store, &outputs) &&
              outputs_commit(&outputs, error);
    if (ok) *note = build.artifact.note;
    outputs_discard(&outputs);
    scratch_remove(error->arena, build.folder);
    store_release(&store);
    return ok;
}
