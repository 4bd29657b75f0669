#include "runtime/run/results.h"

#include "runtime/files/complex.h"
#include "runtime/run/bounds.h"
#include "runtime/run/sample_rate.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum { SHOWN_IN_FULL = 100, SHOWN_AT_EACH_END = 4 };

static ResultFile *find_file(ResultFiles *files, Claims *claims, const char *argument,
                             Error *error) {
    EACH (i, *files)
        if (string_equal(files->items[i].argument, argument)) return &files->items[i];
    ResultFile file = {.argument = argument};
    if (!tensor_file_plan(argument, &file.plan, error) ||
        !tensor_file_claim(claims, argument, error))
        return NULL;
    PUSH(error->arena, *files, file);
    return &LAST(*files);
}

static bool send_results(const ModelEntry *entry, const char *name, ResultFile *file,
                         Error *error) {
    for (int i = 0; i < entry_own_results(entry); i++) {
        bool is_new = !name || string_equal(name, entry->results[i].name);
        EACH (j, file->results)
            is_new &= file->results.items[j] != i;
        if (is_new) PUSH(error->arena, file->results, i);
    }
    return format_has_names(file->plan.format) || file->results.count == 1 ||
           fail_as(error, FAULT_USAGE, "%s holds one tensor: choose among %s, as -o NAME=FILE",
                   file->argument,
                   model_tensor_names(error->arena, entry->results, entry_own_results(entry)));
}

bool plan_result_files(const ModelEntry *entry, Strings outputs, ResultFiles *files, Error *error) {
    Claims claims = {0};
    *files = (ResultFiles){0};
    EACH (i, outputs) {
        Assignment given = split_for_tensors(error->arena, outputs.items[i], entry->results,
                                             entry_own_results(entry));
        if (given.name &&
            model_tensor_find(entry->results, entry_own_results(entry), given.name) < 0)
            return fail_as(
                error, FAULT_USAGE, "`%s` has no result `%s`; it has %s", entry->name, given.name,
                model_tensor_names(error->arena, entry->results, entry_own_results(entry)));
        ResultFile *file = find_file(files, &claims, given.value, error);
        if (!file || !send_results(entry, given.name, file, error)) return false;
    }
    return true;
}

bool check_outputs(const ModelEntry *entry, Strings outputs, Error *error) {
    return plan_result_files(entry, outputs, &(ResultFiles){0}, error);
}

/* A result with twice its input's positions may be resampled, or may be played twice. Only a rate
 * in the file's prefix says that it is the first. */
void add_result(TensorFile *contents, const Job *job, const ResultFile *file, int position,
                const HostTensor *tensor) {
    Arena *arena = job->store->arena;
    HostTensor *added = tensor_file_add(arena, contents, tensor);
    if (!added || !format_is_sound(file->plan.format)) return;
    int usual = job_sample_rate(job),
        fitting = rate_of_equal_duration(job, &job->entry->results[position]);
    added->sample_rate = file->plan.sample_rate ? fitting : usual;
    if (added->sample_rate != fitting && file->plan.format != FORMAT_RAW)
        PUSH(arena, contents->notes,
             string_format(arena,
                           "`%s` is written at %d Hz; for it to last as long as the input, use the "
                           "prefix `%s,%dhz:`",
                           added->name, usual, format_name(file->plan.format), fitting));
}

bool stage_results(Outputs *staged, const Job *job, const ResultFile *file,
                   const HostTensor *results, Error *error) {
    TensorFile contents = {0};
    EACH (i, file->results)
        add_result(&contents, job, file, file->results.items[i], &results[file->results.items[i]]);
    if (!tensor_file_stage(staged, file->argument, &contents, error)) return false;
    print_notes(contents.notes);
    return true;
}

bool write_results(const Job *job, const HostTensor *results, Strings outputs, Error *error) {
    ResultFiles files;
    Outputs staged = {.arena = error->arena};
    bool ok = plan_result_files(job->entry, outputs, &files, error);
    for (int i = 0; ok && i < files.count; i++)
        ok = stage_results(&staged, job, &files.items[i], results, error);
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
    Scalar value = scalar_load(tensor->type, tensor->data, index);
    if (element_is_float(tensor->type))
        printf("%.*g", tensor->type == ELEMENT_F64 ? DBL_DIG : FLT_DIG + 1, value.real);
    else if (tensor->type == ELEMENT_BOOL)
        fputs(value.integer ? "true" : "false", stdout);
    else
        printf("%" PRId64, value.integer);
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

static bool print_result(TensorStore *store, const HostTensor *result, Error *error) {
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

bool print_results(const Job *job, const HostTensor *results, Error *error) {
    for (int i = 0; i < entry_own_results(job->entry); i++)
        if (!print_result(job->store, &results[i], error)) return false;
    return true;
}
