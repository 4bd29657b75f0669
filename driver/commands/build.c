/* sluice build: a standalone executable, or a library and its header. */
#include "codegen/c.h"
#include "driver/backend.h"
#include "driver/home.h"
#include "driver/main_source.h"
#include "driver/native_pack.h"
#include "driver/own_files.h"
#include "driver/toolchain.h"
#include "runtime/host/appended.h"
#include "support/path.h"

#include <string.h>
#include <sys/stat.h>

#ifdef __APPLE__
#define SHRINK_FLAGS "-Wl,-dead_strip"
#define SHARED_FLAGS "-shared"
#else
#define SHRINK_FLAGS "-s", "-Wl,--gc-sections"
#define SHARED_FLAGS "-shared", "-Wl,-Bsymbolic" /* linked functions come before libc's */
#endif

/* Every kind is made as this file in the private folder, and then copied. */
#define RESULT_NAME "result"

typedef struct Build {
    const Options *options;
    Product product;
    const char *folder, *object, *result;
    const void *appended; /* packed weights, or NULL */
    Error *error;
} Build;

static const char *write_main(const Build *build) {
    Text header = {.arena = build->error->arena}, source = {.arena = build->error->arena};
    emit_header(&header, build->product.loops->interface, build->product.weights != NULL);
    emit_main(&source, &build->product, "interface.h", build->options->uses_mpi);
    if (!scratch_write(build->folder, "interface.h", header.data, header.length, build->error))
        return NULL;
    return scratch_write(build->folder, "main.c", source.data, source.length, build->error);
}

static bool link_executable(const Build *build) {
    static const char *const archives[] = {"sluice_runtime", "jansson", "z", "utf8proc"};
    Arena *arena = build->error->arena;
    const char *headers = find_home_folder(arena, build->options->program, HOME_HEADERS);
    const char *folder = find_home_folder(arena, build->options->program, HOME_ARCHIVES);
    if (!headers || !folder)
        return fail_as(
            build->error, FAULT_INTERNAL,
            "can't find %s beside the sluice command or above it; was the command moved?",
            headers ? HOME_ARCHIVES : HOME_HEADERS);
    const char *source = write_main(build);
    if (!source) return false;
    bool uses_mpi = build->options->uses_mpi;
    Strings command = uses_mpi ? mpi_compiler_command(arena) : compiler_command(arena);
    APPEND_WORDS(arena, &command, "-I", headers, source, build->object, "-o", build->result);
    if (!build->product.tokenizes)
        PUSH(arena, command, string_format(arena, "%s/runtime/host/text/absent.c", headers));
    if (uses_mpi)
        PUSH(arena, command, string_format(arena, "%s/runtime/host/train/mpi.c", headers));
    if (!links_append(&command, links_of(build->options), build->error)) return false;
    for (int i = 0; i < COUNT_OF(archives); i++) {
        PUSH(arena, command, string_format(arena, "%s/lib%s.a", folder, archives[i]));
        note_file_read(arena, LAST(command));
    }
    APPEND_WORDS(arena, &command, SHRINK_FLAGS, "-pthread", "-lm", "-ldl");
    return run_tool(command, build->error);
}

static bool link_library(const Build *build) {
    Arena *arena = build->error->arena;
    bool is_shared = build->options->is_shared;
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

/* Names a missing function at its line, which the linker can't. A static library leaves them to its
 * user, and so does one that may be for another machine. */
static bool check_externals(const Build *build) {
    const LoopModule *loops = build->product.loops;
    const Target *plainest = loops->platform.targets[loops->platform.count - 1];
    if (build->options->is_static ||
        (build->options->is_shared &&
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
    FILE *file = outputs_open(outputs, build->options->output, build->error);
    if (file) fwrite(contents.bytes, 1, contents.size, file);
    if (file && build->appended)
        append_weights(file, contents.size, build->appended,
                       (size_t)build->product.loops->interface->packed_size);
    if (file && !build->options->is_static) make_executable(file);
    file_unload(&contents);
    return file != NULL;
}

/* `gru`, for out/libgru.so.1. */
static const char *library_name(Arena *arena, const char *path) {
    const char *name = path_name(path);
    size_t length = strcspn(name, ".");
    size_t skipped = length > 3 && name[length] && !strncmp(name, "lib", 3) ? 3 : 0;
    return length ? string_copy(arena, name + skipped, length - skipped) : "model";
}

static bool check_architecture(const Platform *platform, Error *error) {
    InstructionSet set = platform->targets[0]->instruction_set;
    return set == ISA_GENERIC || target_runs_here(target_for(set == ISA_NEON ? set : ISA_SSE2)) ||
           fail_as(error, FAULT_USAGE,
                   "an executable is for this machine's architecture; for `%s`, use emit, --shared "
                   "or --static",
                   platform->name);
}

/* An executable has no header. */
static bool check_files(const char *output, const char *header, Error *error) {
    Claims claims = {0};
    return claim_output(&claims, output, error) &&
           (!header || claim_unnamed_output(&claims, header, is_emitted_c, error));
}

static bool build_in_folder(Build *build, const Backend *backend, TensorStore *store,
                            Outputs *outputs) {
    const Options *options = build->options;
    Error *error = build->error;
    Product *product = &build->product;
    bool is_library = options->is_shared || options->is_static;
    const char *name = library_name(error->arena, options->output);
    /* An executable exports nothing, and its prefix only has to stay clear of the runtime's names.
     */
    const char *prefix = !is_library ? "built" : options->prefix ? options->prefix : name;
    if (!make_product(options, is_library ? PRODUCT_LIBRARY : PRODUCT_EXECUTABLE, prefix, store,
                      product, error))
        return false;
    if (!is_library && !check_architecture(&product->loops->platform, error)) return false;
    const char *header = is_library
                             ? string_format(error->arena, "%s%s.h",
                                             path_folder(error->arena, options->output), name)
                             : NULL;
    if (!check_files(options->output, header, error) || !check_externals(build)) return false;
    build->result = string_format(error->arena, "%s/" RESULT_NAME, build->folder);
    build->object = backend->compile(product->loops, product->weights, build->folder, error);
    if (!build->object) return false;
    if (product->appends_weights) {
        build->appended =
            pack_natively(product, options, build->object, build->folder, store, error);
        if (!build->appended) return false;
    }
    if (!is_library) return link_executable(build) && stage_result(build, outputs);
    return link_library(build) && stage_result(build, outputs) &&
           stage_header(outputs, header, product, error);
}

static bool check_trainer_flags(const Options *options, Error *error) {
    if (!options->is_trainer)
        return !(options->uses_mpi || options->frozen.count) ||
               fail_as(error, FAULT_USAGE, "%s needs --trainer",
                       options->uses_mpi ? "--mpi" : "--freeze");
    if (weights_given(&options->request.weights) || options->request.weights.seed)
        return fail_as(error, FAULT_USAGE,
                       "a trainer takes its weights and seed when it runs, not when it is built");
    const char *other = options->is_shared        ? "--shared"
                        : options->is_static      ? "--static"
                        : options->request.stream ? "--stream"
                        : options->derives_vjp    ? "--vjp"
                                                  : NULL;
    return !other || fail_as(error, FAULT_USAGE, "--trainer and %s exclude each other", other);
}

static bool run_build(const Options *options, Error *error) {
    if (!options->output) return fail_as(error, FAULT_USAGE, "build needs -o PATH");
    if (options->is_shared && options->is_static)
        return fail_as(error, FAULT_USAGE, "--shared and --static exclude each other");
    if (!check_trainer_flags(options, error)) return false;
    const Backend *backend = backend_find(options->backend ? options->backend : "c", error);
    if (!backend) return false;
    if (!backend->compile) return fail_as(error, FAULT_USAGE, "build takes --backend c or llvm");

    TensorStore store = {.arena = error->arena};
    Outputs outputs = {.arena = error->arena};
    Build build = {.options = options, .folder = scratch_create(error), .error = error};
    bool ok = build.folder && build_in_folder(&build, backend, &store, &outputs) &&
              outputs_commit(&outputs, error);
    if (ok) print_note(build.product.note);
    outputs_discard(&outputs);
    scratch_remove(error->arena, build.folder);
    store_release(&store);
    return ok;
}

static const Flag flags[] = {
    {FLAG_TEXT, 'o', "output", "PATH", OPTION(output), "the executable or the library"},
    {FLAG_SWITCH, 0, "shared", NULL, OPTION(is_shared),
     "a shared library; libgru.so comes with gru.h"},
    {FLAG_SWITCH, 0, "static", NULL, OPTION(is_static),
     "a static library; libgru.a comes with gru.h"},
    {FLAG_SWITCH, 0, "trainer", NULL, OPTION(is_trainer),
     "an executable that does what `sluice train` does"},
    {FLAG_SWITCH, 0, "mpi", NULL, OPTION(uses_mpi),
     "link the trainer with $MPICC or mpicc, for mpirun"},
    FREEZE_FLAG,
    PREFIX_FLAG,
    LINK_FLAG,
    BACKEND_FLAG("c (the default) or llvm"),
    STREAM_FLAG("add the streaming form along DIM"),
    VJP_FLAG("add the gradient of each entry, as ENTRY_vjp"),
};

const Command build_command = {
    .name = "build",
    .summary = "make a standalone executable or a library",
    .usage = "MODEL -o PATH [--shared | --static | --trainer] [FLAGS]",
    .description =
        "Compiles every entry, or each -e. An executable takes the flags of `sluice run`\n"
        "and needs only libc and libm. With -w or --random-weights, the weights are\n"
        "embedded. The default target is `portable`.\n",
    .example = "gru.slc -w gru.safetensors --stream T -o gru",
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .run = run_build,
};
