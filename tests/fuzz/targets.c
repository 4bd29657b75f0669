#include "tests/fuzz/targets.h"

#include "frontend/frontend.h"
#include "frontend/onnx/import.h"
#include "ir/tensor/parse.h"
#include "ir/tensor/print.h"
#include "ir/tensor/verify.h"
#include "runtime/files/format/format.h"
#include "runtime/run/config.h"
#include "runtime/text/tokenizer.h"

#include <stdlib.h>

struct FuzzTarget {
    const char *name;
    Module *(*parse)(const Source *source, Error *error); /* one of these three */
    bool (*read)(Reading *reading);
    bool (*accepts)(const Source *source, Error *error);
};

static void require(bool holds, const char *promise, const Error *error) {
    if (holds) return;
    fprintf(stderr, "broken promise: %s\n%s", promise, error->message ? error_render(error) : "");
    abort();
}

/* The passes aren't parsers, and the random programs test them. */
static bool refuse_stream(const void *context, Module *module, Function *whole,
                          const Size *dimension, const Function **forms, Error *error) {
    (void)context, (void)module, (void)whole, (void)dimension, (void)forms;
    return fail_as(error, FAULT_INPUT, "streams are left out");
}

static Module *parse_language(const Source *source, Error *error) {
    FrontendOptions options = {.library_path = "models", .derive_stream = refuse_stream};
    return frontend_compile_slc(error->arena, source, &options, error);
}

static Module *parse_ir(const Source *source, Error *error) {
    return module_parse(error->arena, source, error);
}

static bool accepts_onnx(const Source *source, Error *error) {
    return onnx_import(source, &(OnnxOptions){.library_path = "models"}, &(OnnxImport){0}, error);
}

static bool accepts_config(const Source *source, Error *error) {
    return config_parse(source, &(Config){0}, error);
}

/* A tokenizer may lack a token for some of the text, which is no fault of the parser's. */
static bool accepts_tokenizer(const Source *source, Error *error) {
    static const char sample[] = "ab  ab's \xc3\xa9 11<|end|>\n";
    const Tokenizer *tokenizer = tokenizer_parse(error->arena, source, error);
    if (!tokenizer) return false;
    Tokens tokens = {0};
    tokenizer_encode(tokenizer, &(Source){"sample", sample, sizeof sample - 1, false}, &tokens,
                     &(Error){.arena = error->arena});
    Decoder decoder = {.tokenizer = tokenizer};
    Text text = {.arena = error->arena};
    EACH (i, tokens)
        decoder_push(&decoder, tokens.items[i], &text);
    /* A model may give tokens in an order that no text does. */
    for (int token = 16; token >= 0; token--)
        decoder_push(&decoder, token, &text);
    decoder_flush(&decoder, &text);
    return true;
}

static bool accepts_text(const FuzzTarget *target, const unsigned char *bytes, size_t size,
                         Error *error) {
    Source *source = NEW(error->arena, Source);
    *source = (Source){"input", string_copy(error->arena, (const char *)bytes, size), size, false};
    if (target->accepts) return target->accepts(source, error);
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
    bool ok = target->read(&(Reading){&store, error, &file, "input", bytes, .size = size});
    EACH (i, file.tensors)
        ok = ok &&
             tensor_convert(&store, file.tensors.items[i], ELEMENT_F64, &(HostTensor){0}, error);
    store_release(&store);
    return ok;
}

bool fuzz_parse(const FuzzTarget *target, const unsigned char *bytes, size_t size) {
    Arena arena = {0};
    Error error = {.arena = &arena};
    bool ok = (target->read ? accepts_tensors : accepts_text)(target, bytes, size, &error);
    if (ok)
        require(!error.fault, "success leaves no error", &error);
    else
        require(error.fault == FAULT_INPUT && *error_render(&error), "the input is blamed", &error);
    arena_release(&arena);
    return ok;
}

static bool csv_read(Reading *reading) {
    return table_read_whole(reading, csv_open);
}

static bool wav_read(Reading *reading) {
    return table_read_whole(reading, wav_open);
}

const FuzzTarget *fuzz_target(const char *name) {
    static const FuzzTarget targets[] = {
        {"language", .parse = parse_language},
        {"ir", .parse = parse_ir},
        {"onnx", .accepts = accepts_onnx},
        {"config", .accepts = accepts_config},
        {"tokenizer", .accepts = accepts_tokenizer},
        {"safetensors", .read = safetensors_read},
        {"npy", .read = npy_read},
        {"npz", .read = npz_read},
        {"pytorch", .read = pytorch_read},
        {"csv", .read = csv_read},
        {"wav", .read = wav_read},
        {"idx", .read = idx_read},
    };
    for (int i = 0; name && i < COUNT_OF(targets); i++)
        if (string_equal(name, targets[i].name)) return &targets[i];
    fprintf(stderr, "there is no fuzz target `%s`\n", name ? name : "");
    exit(FAULT_USAGE);
}
