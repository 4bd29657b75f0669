/* Chooses the front end, and keeps the entries that were asked for. */
#include "compiler/load.h"

#include "compiler/checkpoint.h"
#include "compiler/describe.h"
#include "compiler/differentiate.h"
#include "compiler/externals.h"
#include "compiler/home.h"
#include "compiler/prints.h"
#include "compiler/stages.h"
#include "frontend/frontend.h"
#include "ir/tensor/parse.h"

static bool parse_define(const char *text, const char *usage, Define *define, Error *error) {
    Assignment given = assignment_split(error->arena, text);
    *define = (Define){given.name, given.value};
    return (given.name && *given.value) || fail_as(error, FAULT_USAGE, "%s, not `%s`", usage, text);
}

static bool get_frontend_options(const CompileOptions *options, unsigned flags,
                                 FrontendOptions *frontend, Error *error) {
    *frontend = (FrontendOptions){.include_paths = options->include_paths,
                                  .library_path = find_home_folder(error->arena, HOME_MODELS),
                                  .entries = options->entries,
                                  .streamed_dimension = options->stream,
                                  .derive_stream = derive_stream_forms,
                                  .stream_context = options,
                                  .is_training = flags & LOAD_FOR_TRAINING,
                                  .frozen = options->frozen,
                                  .prints = flags & LOAD_WITH_PRINTS};
    Define define;
    EACH (i, options->defines) {
        if (!parse_define(options->defines.items[i], "-D takes NAME=VALUE", &define, error))
            return false;
        PUSH(error->arena, frontend->defines, define);
    }
    EACH (i, options->dimensions) {
        int64_t size = 0;
        if (!parse_define(options->dimensions.items[i], "--dim takes NAME=SIZE", &define, error) ||
            !parse_integer(define.value, 0, DIMENSION_LIMIT, "--dim", &size, error))
            return false;
        if (flags & LOAD_FIXING_DIMENSIONS) PUSH(error->arena, frontend->fixed_dimensions, define);
    }
    return true;
}

static void keep_entries(Module *module, Names names) {
    int kept = 0;
    EACH (i, module->functions) {
        Function *function = module->functions.items[i];
        if (function->role == ROLE_PREPARE || strings_contain(names, function->name))
            module->functions.items[kept++] = function;
    }
    module->functions.count = kept;
}

static Module *load_ir(const Source *source, const FrontendOptions *frontend, Error *error) {
    if (frontend->defines.count || frontend->fixed_dimensions.count) {
        fail_as(error, FAULT_USAGE, "%s is IR, whose constants and dimensions are settled: drop %s",
                source->path, frontend->defines.count ? "-D" : "--dim");
        return NULL;
    }
    Module *module = module_parse(error->arena, source, error);
    const Op *print = module && !frontend->prints ? module_first_print(module) : NULL;
    if (print) {
        fail(error, print->span, "IR that prints can only be run whole, by the interpreter");
        return NULL;
    }
    if (!module || !frontend->entries.count) return module;
    const Model *model = describe_entries(module);
    EACH (i, frontend->entries)
        if (!model_choose_entry(model, frontend->entries.items[i], error)) return NULL;
    keep_entries(module, frontend->entries);
    return module;
}

static bool keep_default_entry(Module *module, Error *error) {
    const ModelEntry *entry = model_choose_entry(describe_entries(module), NULL, error);
    const char *name = entry ? entry->name : NULL;
    if (name) keep_entries(module, (Names){&name, 1, 0});
    return name != NULL;
}

static bool has_dimension(SizeList dimensions, const char *name) {
    EACH (i, dimensions)
        if (string_equal(size_string(dimensions.items[i]), name)) return true;
    return false;
}

static bool check_dimension_names(const Module *module, const CompileOptions *options,
                                  unsigned flags, Error *error) {
    const char *stream = options->stream;
    EACH (i, options->dimensions) {
        const char *name = assignment_split(error->arena, options->dimensions.items[i]).name;
        if (!(flags & LOAD_FIXING_DIMENSIONS) && !has_dimension(module->dimensions, name))
            return fail_as(error, FAULT_INPUT, "the model has no dimension `%s`", name);
        if (flags & LOAD_FIXING_DIMENSIONS && stream && string_equal(name, stream))
            return fail_as(error, FAULT_USAGE, "%s can't be both fixed by --dim and streamed",
                           name);
    }
    if (!stream) return true;
    EACH (i, module->functions)
        if (has_dimension(module->functions.items[i]->dimensions, stream)) return true;
    Text known = {.arena = error->arena};
    EACH (i, module->dimensions)
        text_format(&known, "%s%s", i ? ", " : "; the model has ",
                    size_string(module->dimensions.items[i]));
    return fail_as(error, FAULT_INPUT, "there is no run-time dimension `%s` to stream along%s",
                   stream, text_string(&known));
}

static bool check_options(const CompileOptions *options, unsigned flags, Error *error) {
    if (!check_pass_options(options, error)) return false;
    if (flags & LOAD_ONE_ENTRY && options->entries.count > 1)
        return fail_as(error, FAULT_USAGE, "this takes one entry, but -e is given %d times",
                       options->entries.count);
    if (options->quantization && !is_quantized_as_given(options) &&
        (options->derives_vjp || options->uses_blas || flags & LOAD_FOR_TRAINING))
        return fail_as(error, FAULT_USAGE,
                       "--quantize doesn't go with gradients, training or --blas");
    return true;
}

Module *load_module(const CompileOptions *options, unsigned flags, Error *error) {
    FrontendOptions frontend;
    Config config;
    if (!check_options(options, flags, error) ||
        !get_frontend_options(options, flags, &frontend, error) ||
        !take_config(&options->weights, &config, &frontend, error))
        return NULL;
    const Source *source = arena_copy(error->arena, &options->source, sizeof options->source);
    Module *module = is_ir_text(source)
                         ? load_ir(source, &frontend, error)
                         : frontend_compile_slc(error->arena, source, &frontend, error);
    if (!module || !check_config(module, &config, error)) return NULL;
    bool keeps_halves = !(flags & LOAD_FOR_TRAINING) && !is_ir_text(source);
    if (keeps_halves && !take_precisions(module, &options->weights, error)) return NULL;
    if (flags & LOAD_ONE_ENTRY && !keep_default_entry(module, error)) return NULL;
    EACH (i, options->data_paths)
        PUSH(error->arena, module->source_paths, options->data_paths.items[i]);
    EACH (i, module->source_paths) /* libclang reads the headers of C by itself */
        note_file_read(error->arena, module->source_paths.items[i]);
    links_note_read(links_of(options), error->arena);
    if (options->derives_vjp &&
        !differentiate_entries(module, options, flags & LOAD_BESIDE_VJP, error))
        return NULL;
    return check_dimension_names(module, options, flags, error) ? module : NULL;
}

Module *reload_entry(const CompileOptions *options, const char *entry, const char *stream,
                     Error *error) {
    CompileOptions one = *options;
    one.entries = (Strings){&entry, 1, 0};
    one.stream = stream;
    return load_module(&one, 0, error);
}
