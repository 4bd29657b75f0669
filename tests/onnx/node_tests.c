/* Runs ONNX's own tests: node_tests FOLDER LIBRARY [--least N] [--page PAGE] [--only NAME]
 * [--all-compiled]
 *
 * Each passes or is refused by name; a wrong result fails the run. One that expects NumPy's random
 * numbers is counted apart, once its types and shapes are right, and so is a disputed one that
 * fails. With --only, each test whose name has NAME in it says why it didn't pass. They go through
 * the interpreter, and every COMPILED_EVERY-th through the default back end too. An input that
 * decides a shape is given as a constant. PAGE must name each operator of the library. */
#include "compiler/program.h"
#include "frontend/onnx/graph.h"
#include "ir/tensor/verify.h"
#include "runtime/run/bounds.h"
#include "support/real.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { COMPILED_EVERY = 32 };

typedef enum Verdict { PASSED, REFUSED, RANDOM, DISPUTED, WRONG } Verdict;

static const char *const verdict_names[] = {"passed", "refused", "random", "disputed", "wrong"};

typedef struct Run {
    const char *folder, *library, *page, *only;
    int least;
    bool compiles_all;
    bool is_old; /* the data has no test of Log1p, which came with ONNX 1.24 */
    int counts[WRONG + 1];
} Run;

typedef struct Test {
    const char *folder;
    Error *error;
    Importer reader;
    Source model;
    const Onnx__GraphProto *graph;
    OnnxOptions options;
    OnnxImport import;
    bool has_key, has_drawn; /* the second is set by a result that its key may have decided */
} Test;

static const void *read_message(Test *test, const char *name, Source *file,
                                const ProtobufCMessageDescriptor *descriptor) {
    file->path = string_format(test->error->arena, "%s/%s", test->folder, name);
    file->text = file_read_text(test->error->arena, file->path, &file->length, test->error);
    test->reader.file = &test->model;
    if (!file->text) refuse(&test->reader, "a file of the test is missing");
    return decode_message(&test->reader, descriptor, (const uint8_t *)file->text, file->length,
                          name);
}

static const OnnxTensor *read_tensor(Test *test, const char *kind, int number) {
    Source file;
    const char *name = string_format(test->error->arena, "test_data_set_0/%s_%d.pb", kind, number);
    Onnx__TensorProto proto = *(const Onnx__TensorProto *)read_message(
        test, name, &file, &onnx__tensor_proto__descriptor);
    /* NumPy has no bfloat16, so ONNX 1.12 wrote the bits of those tensors as uint16. */
    if (proto.data_type == ONNX__TENSOR_PROTO__DATA_TYPE__UINT16 &&
        strstr(test->folder, "BFLOAT16"))
        proto.data_type = ONNX__TENSOR_PROTO__DATA_TYPE__BFLOAT16;
    return read_constant(&test->reader, &proto, name);
}

static bool is_initialized(const Onnx__GraphProto *graph, const char *name) {
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (string_equal(graph->initializer[i]->name, name)) return true;
    return false;
}

static const OnnxTensor *read_input(Test *test, const char *name) {
    int number = 0;
    for (size_t i = 0; !string_equal(test->graph->input[i]->name, name); i++)
        number += !is_initialized(test->graph, test->graph->input[i]->name);
    return read_tensor(test, "input", number);
}

static Array array_of(Arena *arena, const OnnxTensor *tensor) {
    Array array = {tensor->element, tensor->rank,
                   .data = NEW_ARRAY(arena, Scalar, tensor->count + 1)};
    memcpy(array.shape, tensor->shape, sizeof array.shape);
    array_read_native(&array, tensor->data);
    return array;
}

static void give_input(Test *test, const char *name) {
    const OnnxTensor *input = read_input(test, name);
    Text text = {.arena = test->error->arena};
    for (int64_t i = 0; i < input->count; i++) {
        if (element_is_float(input->element))
            text_append_real(&text, constant_item(input, i).real);
        else
            text_format(&text, "%lld", (long long)constant_item(input, i).integer);
        text_append(&text, ",");
    }
    PUSH(text.arena, test->options.defines, (Define){name, text_string(&text)});
}

static bool import_model(Test *test) {
    while (!onnx_import(&test->model, &test->options, &test->import, test->error)) {
        if (!test->import.deciding_input) return false;
        give_input(test, test->import.deciding_input);
        *test->error = (Error){.arena = test->error->arena};
    }
    return true;
}

/* With the tolerance of ONNX's own runner, but for an absolute one that allows for f32's sums.
 * Doubles must have more digits than floats. */
static bool matches(Test *test, const Array *got, const OnnxTensor *wanted) {
    Array expected = array_of(test->error->arena, wanted);
    const char *types[] = {array_type_string(test->error->arena, got),
                           array_type_string(test->error->arena, &expected)};
    if (!string_equal(types[0], types[1]))
        return fail_as(test->error, FAULT_INTERNAL, "%s instead of %s", types[0], types[1]);
    double share = got->element == ELEMENT_BF16 ? 0x1p-6 : 1e-3;
    double largest = 0, slack = got->element == ELEMENT_F64 ? 1e-7 : 1;
    for (int64_t i = 0; element_is_float(got->element) && i < wanted->count; i++)
        if (isfinite(expected.data[i].real)) largest = fmax(largest, fabs(expected.data[i].real));
    for (int64_t i = 0; i < wanted->count; i++) {
        double a = scalar_to_double(got->element, got->data[i]),
               b = scalar_to_double(got->element, expected.data[i]);
        bool is_close = element_is_float(got->element) && isfinite(b) &&
                        fabs(a - b) <= slack * (1e-7 + 1e-6 * largest + share * fabs(b));
        if (a == b || is_close || (isnan(a) && isnan(b))) continue;
        test->has_drawn = test->has_key;
        if (!test->has_key)
            return fail_as(test->error, FAULT_INTERNAL, "%s[%lld] is %.9g, not %.9g", wanted->name,
                           (long long)i, a, b);
    }
    return true;
}

static bool run_program(Test *test, Program *program) {
    Arena *arena = test->error->arena;
    const ModelEntry *entry = program->model->entries;
    Array *weights = NEW_ARRAY(arena, Array, test->import.weights.count + 1),
          *arguments = NEW_ARRAY(arena, Array, entry->argument_count + 1),
          *results = NEW_ARRAY(arena, Array, entry->result_count);
    int64_t *dimensions = NEW_ARRAY(arena, int64_t, entry->dimension_count + 1);
    EACH (i, test->import.weights)
        weights[i] = array_of(arena, &test->import.weights.items[i]);
    for (int i = 0; i < entry->argument_count; i++) {
        const OnnxTensor key = {"key", ELEMENT_I64, .count = 1, .data = &(const int64_t){0}};
        test->has_key = model_tensor_is_key(&entry->arguments[i]);
        arguments[i] =
            array_of(arena, test->has_key ? &key : read_input(test, entry->arguments[i].name));
        for (int j = 0; j < entry->dimension_count; j++) {
            int axis = model_tensor_axis(&entry->arguments[i], j);
            if (axis >= 0) dimensions[j] = arguments[i].shape[axis];
        }
    }
    ArrayJob job = {.dimensions = dimensions, .arguments = arguments};
    if (!program_load_arrays(program, weights, test->error) ||
        !program_run_arrays(program, &job, results, test->error))
        return false;
    bool ok = true;
    for (int i = 0; ok && i < entry_own_results(entry); i++)
        ok = matches(test, &results[i], read_tensor(test, "output", i));
    arrays_free(results, entry->result_count);
    return ok;
}

static bool run_on(Test *test, const char *backend) {
    Error *error = test->error;
    FrontendOptions frontend = {.library_path = test->options.library_path};
    CompileOptions options = {.backend = backend, .verifies = true};
    Module *module = frontend_compile_slc(error->arena, &test->import.source, &frontend, error);
    if (!module || !module_verify(module, error)) return false;
    Program *program = program_create(module, &options, error);
    bool ok = program && run_program(test, program);
    program_destroy(program);
    return ok;
}

/* These tests hold a tie that only the rounding of their scale to f32 breaks. The interpreter keeps
 * more digits than that, so they are run compiled instead. */
static bool needs_f32_rounding(const Test *test) {
    return string_ends_with(test->folder, "/test_dynamicquantizelinear") ||
           string_ends_with(test->folder, "/test_dynamicquantizelinear_expanded");
}

static Verdict judge(Test *test, bool compiles) {
    if (setjmp(test->reader.bailout.target)) return WRONG;
    const Onnx__ModelProto *model =
        read_message(test, "model.onnx", &test->model, &onnx__model_proto__descriptor);
    test->graph = model->graph;
    if (!import_model(test)) return test->error->fault == FAULT_INPUT ? REFUSED : WRONG;
    if (needs_f32_rounding(test)) return run_on(test, NULL) ? PASSED : WRONG;
    if (!run_on(test, "interp") || (compiles && !run_on(test, NULL))) return WRONG;
    return test->has_drawn ? RANDOM : PASSED;
}

/* Before ONNX 1.24, some versions of these tests expected what has since been corrected. */
static bool was_corrected(const char *name) {
    static const char *const patterns[] = {
        /* These aligned the corners of a result whose length is a fraction. */
        "test_resize_downsample_scales_*_align_corners",
        /* These truncated, gave an input of another shape than they declare, or made 6 of NaN. */
        "test_cast_*_to_BFLOAT16", "test_castlike_*BFLOAT16*", "test_cast_*_to_FLOAT4E2M1",
        /* This took the indices to count through another shape than the result's. */
        "test_maxunpool_export_with_output_shape",
        /* These wrapped where they should saturate. */
        "test_qlinearmatmul_?D_int8_*",
        /* These mixed up the heads, or added the mask before the soft cap. */
        "test_attention_3d*", "test_attention_4d_gqa*", "test_attention_4d_*qk_matmul_*",
        /* This divided zeros by their length. */
        "test_l2normalization_axis_0"};
    for (int i = 0; i < COUNT_OF(patterns); i++)
        if (!fnmatch(patterns[i], name, 0)) return true;
    return false;
}

/* The one test that is named here counts the taps that `ceil_mode` puts beyond the padding, which
 * neither ONNX Runtime nor PyTorch does. */
static bool is_disputed(const Run *run, const char *name) {
    return (run->is_old && was_corrected(name)) ||
           string_equal(
               name,
               "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True");
}

static void run_test(Run *run, const char *name, int number) {
    Arena arena = {0};
    Error error = {.arena = &arena};
    Test test = {string_format(&arena, "%s/%s", run->folder, name), &error,
                 .reader = {&arena, .bailout.error = &error}, .options.library_path = run->library};
    Verdict verdict = judge(&test, run->compiles_all || number % COMPILED_EVERY == 0);
    if (verdict == WRONG && is_disputed(run, name)) verdict = DISPUTED;
    run->counts[verdict]++;
    if (verdict == WRONG || (verdict != PASSED && run->only))
        printf("%s %s: %s\n", verdict_names[verdict], name,
               verdict == RANDOM ? "its numbers are drawn" : error.message);
    arena_release(&arena);
}

static bool has_word(const char *text, const char *word) {
    for (const char *at = strstr(text, word); at; at = strstr(at + 1, word))
        if (at > text && !isalnum((unsigned char)at[-1]) &&
            !isalnum((unsigned char)at[strlen(word)]))
            return true;
    return false;
}

static bool names_every_operator(const Run *run, Error *error) {
    Importer importer = {error->arena, .bailout.error = error, .file = &(Source){.path = ""},
                         .options = &(OnnxOptions){.library_path = run->library}};
    if (setjmp(importer.bailout.target)) abort();
    load_operators(&importer);
    const char *page = file_read_text(error->arena, run->page, NULL, error);
    bool is_complete = page != NULL;
    for (int i = 0; page && i < importer.operators.count; i++) {
        const Operator *function = importer.operators.items[i];
        const char *name = function->definition->name;
        if (!strncmp(name, "Microsoft", strlen("Microsoft"))) name += strlen("Microsoft");
        if (!isupper((unsigned char)*name) || string_equal(function->file, "torch") ||
            has_word(page, name))
            continue;
        printf("%s doesn't name the operator %s\n", run->page, name);
        is_complete = false;
    }
    return is_complete;
}

static bool check_page(const Run *run) {
    Arena arena = {0};
    bool is_complete = names_every_operator(run, &(Error){.arena = &arena});
    arena_release(&arena);
    return is_complete;
}

static int is_test(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

int main(int argc, char **argv) {
    static Run run;
    if (argc < 3) return 2;
    run.folder = argv[1];
    run.library = argv[2];
    for (int i = 3; i < argc; i++) {
        if (string_equal(argv[i], "--all-compiled")) run.compiles_all = true;
        if (string_equal(argv[i - 1], "--least")) run.least = (int)strtol(argv[i], NULL, 10);
        if (string_equal(argv[i - 1], "--page")) run.page = argv[i];
        if (string_equal(argv[i - 1], "--only")) run.only = argv[i];
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct dirent **entries;
    int count = scandir(run.folder, &entries, is_test, alphasort);
    if (count < 0) return 77;
    run.is_old = true;
    for (int i = 0; i < count; i++)
        run.is_old &= !strstr(entries[i]->d_name, "test_log1p");
    for (int i = 0; i < count; i++) {
        if (!run.only || strstr(entries[i]->d_name, run.only))
            run_test(&run, entries[i]->d_name, i);
        free(entries[i]);
    }
    free((void *)entries);
    for (Verdict verdict = 0; verdict <= WRONG; verdict++)
        printf("%d %s%s", run.counts[verdict], verdict_names[verdict],
               verdict == WRONG ? "\n" : ", ");
    return run.counts[WRONG] || run.counts[PASSED] < run.least || (run.page && !check_page(&run));
}
