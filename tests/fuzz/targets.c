#include "tests/fuzz/targets.h"

#include "frontend/frontend.h"
#include "ir/parse.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "runtime/host/format/format.h"

#include <stdlib.h>

struct FuzzTarget {
    const char *name;
    Module *(*parse)(const Source *source, Error *error); /* one of these two */
    bool (*read)(Reading *reading);
};

static void require(bool holds, const char *promise, const Error *error) {
    if (holds) return;
    fprintf(stderr, "broken promise: %s\n%s", promise, error->message ? error_render(error) : "");
    abort();
}

/* The passes aren't parsers, and the random programs test them. */
static bool refuse_stream(Module *module, Function *whole, const Size *dimension,
                          const Function **forms, Error *error) {
    (void)module, (void)whole, (void)dimension, (void)forms;
    return fail_as(error, FAULT_INPUT, "streams are left out");
}

static Module *parse_language(const Source *source, Error *error) {
    FrontendOptions options = {.library_path = "models", .derive_stream = refuse_stream};
    return frontend_compile_slc(error->arena, source, &options, error);
}

static Module *parse_ir(const Source *source, Error *error) {
    return module_parse(error->arena, source, error);
}

static bool accepts_text(const FuzzTarget *target, const unsigned char *bytes, size_t size,
                         Error *error) {
    Source *source = NEW(error->arena, Source);
    *source = (Source){"input", string_copy(error->arena, (const char *)bytes, size), size, false};
    Module *module = target->parse(source, error);
    if (!module) return false;
    require(module_verify(module, error), "a module is valid", error);
    Text text = {.arena = error->arena};
    module_print(&text, module);
    Source *printed = NEW(error->arena, Source);
    *printed = (Source){"printed", text_string(&text), text.length, false};
    require(parse_ir(printed, error), "printed IR reads back", error);
    return true;
}

/* Converting a tensor reads it to its end. */
static bool accepts_tensors(const FuzzTarget *target, const unsigned char *bytes, size_t size,
                            Error *error) {
    TensorStore store = {.arena = error->arena};
    TensorFile file = {0};
    bool ok = target->read(&(Reading){&store, error, &file, "input", bytes, size, NULL});
    EACH (i, file.tensors)
        ok = ok && tensor_convert(&store, file.tensors.items[i], HOST_F64, &(HostTensor){0}, error);
    store_release(&store);
    return ok;
}

bool fuzz_parse(const FuzzTarget *target, const unsigned char *bytes, size_t size) {
    Arena arena = {0};
    Error error = {.arena = &arena};
    bool ok = (target->parse ? accepts_text : accepts_tensors)(target, bytes, size, &error);
    if (ok)
        require(!error.fault, "success leaves no error", &error);
    else
        require(error.fault == FAULT_INPUT && *error_render(&error), "the input is blamed", &error);
    arena_release(&arena);
    return ok;
}

const FuzzTarget *fuzz_target(const char *name) {
    static const FuzzTarget targets[] = {
        {"language", parse_language, NULL},
        {"ir", parse_ir, NULL},
        {"safetensors", NULL, safetensors_read},
        {"npy", NULL, npy_read},
        {"npz", NULL, npz_read},
        {"csv", NULL, csv_read},
        {"wav", NULL, wav_read},
        {"idx", NULL, idx_read},
    };
    for (int i = 0; name && i < COUNT_OF(targets); i++)
        if (string_equal(name, targets[i].name)) return &targets[i];
    fprintf(stderr, "there is no fuzz target `%s`\n", name ? name : "");
    exit(FAULT_USAGE);
}
