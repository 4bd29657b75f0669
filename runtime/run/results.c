/* Delivers an entry's results: to files, or to a reader. */
#include "runtime/files/complex.h"
#include "runtime/files/tensor_file.h"
#include "runtime/run/request.h"

#include <inttypes.h>
#include <math.h>

enum { SHOWN_IN_FULL = 100, SHOWN_AT_EACH_END = 4 };

static bool check_output(const ModelEntry *entry, Assignment given, Error *error) {
    const char *names = model_tensor_names(error->arena, entry->results, entry->result_count);
    FileFormat format = FORMAT_UNKNOWN;
    if (given.name && model_tensor_find(entry->results, entry->result_count, given.name) < 0)
        return fail_as(error, FAULT_USAGE, "`%s` has no result `%s`; it has %s", entry->name,
                       given.name, names);
    if (!tensor_file_output_format(given.value, &format, error)) return false;
    return given.name || format_has_names(format) || entry->result_count == 1 ||
           fail_as(error, FAULT_USAGE, "%s holds one tensor: choose among %s, as -o NAME=FILE",
                   given.value, names);
}

bool check_outputs(const ModelEntry *entry, Strings outputs, Error *error) {
    Claims claims = {0};
    Strings files = {0}; /* results that are sent to the same file share it */
    EACH (i, outputs) {
        Assignment given =
            split_for_tensors(error->arena, outputs.items[i], entry->results, entry->result_count);
        if (!check_output(entry, given, error)) return false;
        if (strings_contain(files, given.value)) continue;
        if (!tensor_file_claim(&claims, given.value, error)) return false;
        PUSH(error->arena, files, given.value);
    }
    return true;
}

bool write_results(const ModelEntry *entry, const HostTensor *results, Strings outputs,
                   Error *error) {
    Arena *arena = error->arena;
    VECTOR(TensorFile *) files = {0};
    Map by_path = {0}; /* results that are sent to the same file share it */
    EACH (i, outputs) {
        Assignment given =
            split_for_tensors(arena, outputs.items[i], entry->results, entry->result_count);
        TensorFile *file = map_get_string(&by_path, given.value);
        if (!file) {
            file = NEW(arena, TensorFile);
            file->path = given.value;
            map_set_string(arena, &by_path, given.value, file);
            PUSH(arena, files, file);
        }
        for (int j = 0; j < entry->result_count; j++)
            if (!given.name || string_equal(given.name, results[j].name))
                tensor_file_add(arena, file, &results[j]);
    }
    Outputs staged = {.arena = arena};
    bool ok = true;
    for (int i = 0; ok && i < files.count; i++)
        ok = tensor_file_stage(&staged, files.items[i]->path, files.items[i], error);
    ok = ok && outputs_commit(&staged, error);
    outputs_discard(&staged);
    return ok;
}

static void print_element(const HostTensor *tensor, int64_t index) {
    if (tensor->is_complex) {
        const float *parts = (const float *)tensor->data + COMPLEX_PARTS * index;
        printf("%.7g%+.7gj", parts[0], parts[1]);
        return;
    }
    switch (tensor->type) {
    case ELEMENT_I32: printf("%" PRId32, ((const int32_t *)tensor->data)[index]); break;
    case ELEMENT_I64: printf("%" PRId64, ((const int64_t *)tensor->data)[index]); break;
    case ELEMENT_BOOL:
        fputs(((const uint8_t *)tensor->data)[index] ? "true" : "false", stdout);
        break;
    default: printf("%.7g", ((const float *)tensor->data)[index]); break;
    }
}

static void print_elements(const HostTensor *tensor, int64_t first, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (i) putchar(' ');
        print_element(tensor, first + i);
    }
}

static void print_in_full(const HostTensor *tensor, int64_t count) {
    int rank = tensor_outer_rank(tensor);
    int64_t width = rank ? tensor->shape[rank - 1] : 1;
    for (int64_t first = 0; first < count; first += width) {
        fputs(count == width ? " = " : "\n  ", stdout);
        print_elements(tensor, first, width);
    }
    putchar('\n');
}

/* Of complex numbers, these are the magnitudes' statistics. */
static void print_statistics(const HostTensor *wide, int64_t count) {
    const double *values = wide->data;
    double least = INFINITY, most = -INFINITY, sum = 0;
    int64_t finite = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = wide->is_complex ? hypot(values[2 * i], values[2 * i + 1]) : values[i];
        if (!isfinite(value)) continue;
        least = fmin(least, value);
        most = fmax(most, value);
        sum += value;
        finite++;
    }
    if (finite)
        printf(", %sfrom %.7g to %.7g, mean %.7g", wide->is_complex ? "magnitudes " : "", least,
               most, sum / (double)finite);
    if (finite < count) printf(", %" PRId64 " not finite", count - finite);
}

bool print_result(TensorStore *store, const HostTensor *result, Error *error) {
    int64_t count = tensor_element_count(result) / (result->is_complex ? COMPLEX_PARTS : 1);
    HostTensor wide;
    if (!tensor_convert(store, result, ELEMENT_F64, &wide, error)) return false;
    printf("%s: %s%s", result->name, tensor_element_name(result),
           tensor_outer_rank(result) ? tensor_shape_text(store->arena, result) : "");
    if (count <= SHOWN_IN_FULL) {
        print_in_full(result, count);
        return true;
    }
    print_statistics(&wide, count);
    fputs("\n  ", stdout);
    print_elements(result, 0, SHOWN_AT_EACH_END);
    fputs(" ... ", stdout);
    print_elements(result, count - SHOWN_AT_EACH_END, SHOWN_AT_EACH_END);
    putchar('\n');
    return true;
}
