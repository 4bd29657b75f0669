/* Writes source or object code for the user's own build, with its header. */
#include "codegen/c.h"
#include "codegen/gpu.h"
#include "codegen/llvm.h"
#include "compiler/artifact.h"
#include "compiler/depfile.h"
#include "compiler/own_files.h"
#include "compiler/parts.h"
#include "support/path.h"

#include <string.h>

/* What --to chooses. C has no `write`, since it may hold several parts. */
typedef struct Form {
    const char *name, *suffix;
    bool (*write)(FILE *out, const LoopModule *module, LlvmOptions options, Error *error);
} Form;

static bool write_kernels(FILE *out, const LoopModule *module, LlvmOptions options, Error *error) {
    (void)options;
    if (!module->kernels) return fail_as(error, FAULT_USAGE, "--to kernels needs --device");
    fprintf(out, "/* The kernels of the model `%s`. " GENERATED_MARK " */\n%s",
            module->interface->prefix, emit_gpu_kernels(error->arena, module));
    return true;
}

static const Form forms[] = {{"c", ".c", NULL},
                             {"llvm", ".ll", emit_llvm},
                             {"obj", ".o", emit_object},
                             {"kernels", ".cu", write_kernels}};

/* Bytes of weights that are spelled out in C. Generic code has no other way to embed them. */
enum { SPELLED_LIMIT = 256 << 10, GENERIC_SPELLED_LIMIT = 16 << 20 };

/* The paths of the outputs. */
typedef struct Files {
    const char *code, *header;
    const char *weights; /* NULL unless they have a file of their own */
} Files;

static bool is_generic(const Artifact *artifact) {
    return artifact->loops->platform.targets[0]->instruction_set == ISA_GENERIC;
}

static size_t embedded_size(const Artifact *artifact) {
    return artifact->weights ? (size_t)artifact->loops->interface->packed_size : 0;
}

static Files name_files(const ArtifactOptions *options, const Form *form, const char *stem,
                        const Artifact *artifact, Arena *arena) {
    Files files = {string_format(arena, "%s%s", stem, form->suffix),
                   string_format(arena, "%s.h", stem), NULL};
    if (!form->write && !is_generic(artifact) && !options->inlines_weights &&
        embedded_size(artifact) > SPELLED_LIMIT)
        files.weights = string_format(arena, "%s" WEIGHTS_FILE_SUFFIX, files.code);
    return files;
}

/* -o names the code only if it has the extension too. */
static bool check_files(const ArtifactOptions *options, const Form *form, Files files,
                        Error *error) {
    Claims claims = {0};
    Recogniser *recognise =
        form->write && form->write != write_kernels ? is_emitted_code : is_emitted_c;
    return (string_equal(options->output, files.code)
                ? claim_output(&claims, files.code, error)
                : claim_unnamed_output(&claims, files.code, recognise, error)) &&
           claim_unnamed_output(&claims, files.header, is_emitted_c, error) &&
           (!files.weights ||
            claim_unnamed_output(&claims, files.weights, is_emitted_weights, error)) &&
           (!options->depfile || claim_output(&claims, options->depfile, error));
}

static bool stage_packed_weights(Outputs *outputs, const char *path, const Parts *parts,
                                 Error *error) {
    FILE *file = outputs_open(outputs, path, error);
    if (!file) return false;
    for (int i = parts->count - 1; i >= 0; i--)
        if (part_owns_weights(parts->items, i))
            fwrite(parts->items[i].weights, 1,
                   (size_t)parts->items[i].module->interface->packed_size, file);
    fputs(WEIGHTS_FILE_MARK, file);
    return true;
}

static bool stage_c(Outputs *outputs, Files files, const Parts *parts, Error *error) {
    const Artifact *artifact = &parts->first;
    if (is_generic(artifact) && embedded_size(artifact) > GENERIC_SPELLED_LIMIT)
        return fail_as(
            error, FAULT_INPUT,
            "--target generic embeds at most %d MiB of weights, and these take %zu bytes; "
            "emit without them, and pass them to the prepare function",
            GENERIC_SPELLED_LIMIT >> 20, embedded_size(artifact));
    Text source = {.arena = error->arena};
    emit_c_of_parts(&source, parts->items, parts->count, path_name(files.header),
                    files.weights != NULL);
    return stage_bytes(outputs, files.code, source.data, source.length, error) &&
           (!files.weights || stage_packed_weights(outputs, files.weights, parts, error));
}

static bool stage_code(Outputs *outputs, const ArtifactOptions *options, const Form *form,
                       Files files, const Parts *parts, Error *error) {
    if (!form->write) return stage_c(outputs, files, parts, error);
    const Artifact *artifact = &parts->first;
    FILE *file = outputs_open(outputs, files.code, error);
    LlvmOptions llvm = {options->triple, options->cpu, artifact->weights};
    return file && form->write(file, artifact->loops, llvm, error);
}

static bool write_files(const ArtifactOptions *options, const Form *form, const char *stem,
                        const Parts *parts, Error *error) {
    const Artifact *artifact = &parts->first;
    Text header = {.arena = error->arena};
    emit_header_of_parts(&header, parts->items, parts->count);
    Files files = name_files(options, form, stem, artifact, error->arena);
    Outputs outputs = {.arena = error->arena};
    bool ok = check_files(options, form, files, error) &&
              stage_bytes(&outputs, files.header, header.data, header.length, error) &&
              stage_code(&outputs, options, form, files, parts, error) &&
              (!options->depfile || stage_depfile(&outputs, options->depfile, files.code, artifact,
                                                  &parts->stores[0], error)) &&
              outputs_commit(&outputs, error);
    outputs_discard(&outputs);
    return ok;
}

static const Form *choose_form(const ArtifactOptions *options, Error *error) {
    const Form *form = options->to ? NULL : forms;
    for (int i = 0; !form && i < COUNT_OF(forms); i++)
        if (string_equal(options->to, forms[i].name)) form = &forms[i];
    if (!form)
        fail_as(error, FAULT_USAGE, "--to takes c, llvm, obj or kernels, not `%s`", options->to);
    else if (!form->write && (options->triple || options->cpu))
        fail_as(error, FAULT_USAGE, "--triple and --cpu are for --to llvm and --to obj");
    return error->fault ? NULL : form;
}

static bool check_stem(const char *stem, Error *error) {
    const char *name = path_name(stem);
    if (!*name || string_equal(stem, "-"))
        return fail_as(error, FAULT_USAGE, "-o takes a path to add extensions to, not `%s`", stem);
    return !strpbrk(name, "\"\\\n") ||
           fail_as(error, FAULT_USAGE, "C can't #include a file named `%s.h`", name);
}

bool emit_artifact(const CompileOptions *given, const ArtifactOptions *wanted, const char **note,
                   Error *error) {
    const Form *form = choose_form(wanted, error);
    if (!form) return false;
    const char *stem = path_without_suffix(error->arena, wanted->output, form->suffix);
    if (!check_stem(stem, error)) return false;
    CompileOptions options = *given;
    if (!options.target) options.target = platform_of_triple(wanted->triple, wanted->cpu);
    if (!options.prefix) options.prefix = path_name(stem);

    Parts parts;
    bool ok = make_parts(&options, !form->write, &parts, error) &&
              write_files(wanted, form, stem, &parts, error);
    if (ok) *note = parts.first.note;
    parts_release(&parts);
    return ok;
}
