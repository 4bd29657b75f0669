/* Makes a model's WebAssembly, with the ES module that calls it and that module's types. */
#include "codegen/c.h"
#include "compiler/backend.h"
#include "compiler/home.h"
#include "compiler/own_files.h"
#include "compiler/toolchain.h"
#include "compiler/web_source.h"
#include "support/path.h"

typedef struct WebBuild {
    const CompileOptions *options;
    const char *folder, *code, *module, *types;
    Artifact artifact;
    Outputs outputs;
    Error *error;
} WebBuild;

static bool check_flags(const CompileOptions *options, const ArtifactOptions *wanted,
                        Error *error) {
    if (options->backend && !string_equal(options->backend, "c"))
        return fail_as(error, FAULT_USAGE, "the target wasm has only the C back end");
    const char *other = wanted->is_shared    ? "--shared"
                        : wanted->is_static  ? "--static"
                        : wanted->is_trainer ? "--trainer"
                        : options->uses_blas ? "--blas"
                                             : NULL;
    return !other || fail_as(error, FAULT_USAGE, "--target wasm and %s exclude each other", other);
}

/* -o names the WebAssembly only if it has the extension too. */
static bool name_files(WebBuild *build, const char *output) {
    Error *error = build->error;
    const char *stem = path_without_suffix(error->arena, output, ".wasm");
    if (!*path_name(stem) || string_equal(stem, "-"))
        return fail_as(error, FAULT_USAGE, "-o takes a path to add extensions to, not `%s`", stem);
    build->code = string_format(error->arena, "%s.wasm", stem);
    build->module = string_format(error->arena, "%s.mjs", stem);
    build->types = string_format(error->arena, "%s.d.mts", stem);
    Claims claims = {0};
    return (string_equal(output, build->code)
                ? claim_output(&claims, build->code, error)
                : claim_unnamed_output(&claims, build->code, is_emitted_code, error)) &&
           claim_unnamed_output(&claims, build->module, is_emitted_c, error) &&
           claim_unnamed_output(&claims, build->types, is_emitted_c, error);
}

static const char *write_description(const WebBuild *build) {
    Text json = {.arena = build->error->arena}, source = {.arena = build->error->arena};
    emit_web_description(&json, &build->artifact);
    text_append(&source, "const char *" WEB_DESCRIPTION_SYMBOL "(void) {\n    return ");
    text_append_quoted(&source, text_string(&json));
    text_append(&source, ";\n}\n");
    return scratch_write(build->folder, "description.c", source.data, source.length, build->error);
}

/* The stack comes first in memory, so that it can't grow into the weights. */
static bool link_code(const WebBuild *build, const char *result) {
    Error *error = build->error;
    Strings command = wasm_compiler_command(error->arena);
    if (!find_program(error->arena, command.items[0]))
        return fail_as(
            error, FAULT_INTERNAL,
            "can't find `%s`: WebAssembly needs Clang and wasm-ld ($WASM_CC names Clang)",
            command.items[0]);
    const char *source =
        write_c_sources(build->artifact.loops, build->artifact.weights, build->folder, error);
    const char *description = source ? write_description(build) : NULL;
    if (!description) return false;
    APPEND_WORDS(error->arena, &command, "--target=wasm32", "-O2", "-msimd128", "-mbulk-memory",
                 "-mnontrapping-fptoint", "-msign-ext", "-ffreestanding", "-nostdlib",
                 "-fvisibility=default", "-Wl,--no-entry,--export-dynamic,--export=__heap_base",
                 "-Wl,--strip-all,--stack-first,-z,stack-size=262144", source, description, "-o",
                 result);
    if (!links_append(&command, links_of(build->options), error)) return false;
    PUSH(error->arena, command, "-fno-pic"); /* It overrides what linked sources usually get. */
    return run_tool(command, error);
}

static bool stage_code(WebBuild *build) {
    const char *result = string_format(build->error->arena, "%s/result.wasm", build->folder);
    if (!link_code(build, result)) return false;
    FileContents contents;
    Error cause = {.arena = build->error->arena};
    if (!file_load(result, &contents, &cause)) return fail_in_scratch(&cause, build->error);
    bool ok =
        stage_bytes(&build->outputs, build->code, contents.bytes, contents.size, build->error);
    file_unload(&contents);
    return ok;
}

/* Writes the part that is the model's own, and then a file of runtime/web/. */
static bool stage_script(WebBuild *build, const char *path, const Text *own, const char *fixed) {
    Error *error = build->error;
    const char *home = find_home_folder(error->arena, HOME_HEADERS);
    if (!home)
        return fail_as(error, FAULT_INTERNAL,
                       "can't find %s beside the sluice command or library, or above it; was that "
                       "moved?",
                       HOME_HEADERS);
    const char *rest = file_read_text(
        error->arena, string_format(error->arena, "%s/runtime/web/%s", home, fixed), NULL, error);
    if (!rest) return false;
    Text text = {.arena = error->arena};
    text_format(&text, "// " GENERATED_MARK "\n%s\n%s", text_string(own), rest);
    return stage_bytes(&build->outputs, path, text.data, text.length, error);
}

static bool stage_scripts(WebBuild *build) {
    Text name = {.arena = build->error->arena}, types = {.arena = build->error->arena};
    text_append(&name, "const WASM_NAME = ");
    emit_json_string(&name, path_name(build->code));
    text_append(&name, ";\n");
    emit_web_types(&types, &build->artifact);
    return stage_script(build, build->module, &name, "module.mjs") &&
           stage_script(build, build->types, &types, "module.d.mts");
}

bool build_for_web(const CompileOptions *given, const ArtifactOptions *wanted, const char **note,
                   Error *error) {
    if (!check_flags(given, wanted, error)) return false;
    CompileOptions options = *given;
    if (!options.prefix) options.prefix = "model";
    TensorStore store = {.arena = error->arena};
    WebBuild build = {&options, scratch_create(error), .outputs = {.arena = error->arena},
                      .error = error};
    bool ok = build.folder &&
              make_artifact(&options, ARTIFACT_LIBRARY, &store, &build.artifact, error) &&
              name_files(&build, wanted->output) && stage_code(&build) && stage_scripts(&build) &&
              outputs_commit(&build.outputs, error);
    if (ok) *note = build.artifact.note;
    outputs_discard(&build.outputs);
    scratch_remove(error->arena, build.folder);
    store_release(&store);
    return ok;
}
