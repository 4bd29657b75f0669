/* Decides what rows or windows of the files each argument takes, and copies them. */
#include "runtime/train/dataset.h"

#include "runtime/text/lexicon.h"
#include "support/integer.h"

#include <inttypes.h>
#include <string.h>

enum { NO_OFFSET = -1 };

bool data_files_read(DataFiles *files, TensorStore *store, Strings inputs,
                     const WeightSources *sources, SampleRate *rate, Error *error) {
    EACH (i, inputs) {
        Assignment given = assignment_split(store->arena, inputs.items[i]);
        DataFile data = {.argument = given.name};
        if (!input_file_read(store, given.value, sources, &data.file, error)) return false;
        EACH (j, data.file.tensors)
            if (!sample_rate_agree(rate, data.file.tensors.items[j], error)) return false;
        PUSH(store->arena, *files, data);
    }
    return true;
}

bool data_files_report(const DataFiles *files, Error *error) {
    EACH (i, *files) {
        const TensorFile *file = &files->items[i].file;
        if (!files->items[i].is_used)
            return fail_as(error, FAULT_USAGE, "no argument takes its data from %s", file->path);
        EACH (j, file->notes)
            print_note(file->notes.items[j]);
    }
    return true;
}

/* What is known of a column while it is matched. */
typedef struct Match {
    const ModelTensor *argument;
    DataFile *source;
    const HostTensor *tensor;
    Window *window;
} Match;

/* A file that has no names, and was given without one, serves every argument. */
static bool is_shared(const DataFile *data) {
    return !data->argument && !format_has_names(data->file.format);
}

static const HostTensor *offer(const DataFile *data, const char *name) {
    const TensorFile *file = &data->file;
    if (data->argument && !string_equal(data->argument, name)) return NULL;
    bool is_only = is_shared(data) || (data->argument && file->tensors.count == 1);
    return is_only ? file->tensors.items[0] : tensor_file_find(file, name);
}

static int precedence(const DataFile *data) {
    return data->argument ? 2 : !is_shared(data);
}

/* Leaves the match without a source if no file offers one. */
static bool search_files(Match *match, const DataFiles *files, Error *error) {
    const char *name = match->argument->name;
    EACH (i, *files) {
        DataFile *data = &files->items[i];
        const HostTensor *tensor = offer(data, name);
        if (!tensor && data->argument && string_equal(data->argument, name))
            return fail_as(error, FAULT_INPUT, "%s has no tensor `%s`", data->file.path, name);
        if (!tensor || (match->source && precedence(match->source) > precedence(data))) continue;
        if (match->source && precedence(match->source) == precedence(data))
            return fail_as(error, FAULT_USAGE, "the input `%s` is given twice: by %s and by %s",
                           name, match->source->file.path, data->file.path);
        match->source = data;
        match->tensor = tensor;
    }
    return true;
}

static bool find_source(Match *match, const DataFiles *files, Error *error) {
    const char *name = match->argument->name;
    if (!search_files(match, files, error) || !match->source) {
        fail_as(error, FAULT_INPUT, "no file gives the argument `%s` (%s); name one as %s=FILE",
                name, match->argument->type_text, name);
        return false;
    }
    match->source->is_used = true;
    return match->tensor->rank || fail_as(error, FAULT_INPUT, "%s is one number, and has no rows",
                                          tensor_label(error->arena, match->tensor));
}

static bool find_offset(const Match *match, Strings offsets, Error *error) {
    match->window->offset = NO_OFFSET;
    EACH (i, offsets) {
        Assignment given = assignment_split(error->arena, offsets.items[i]);
        if (given.name && string_equal(given.name, match->argument->name) &&
            !parse_integer(given.value, 0, INT32_MAX, "--offset", &match->window->offset, error))
            return false;
    }
    return true;
}

static bool is_recording(const Match *match) {
    FileFormat format = match->source->file.format;
    return format == FORMAT_TEXT || format == FORMAT_WAV;
}

/* A tensor that is named for its argument holds rows, so that a wrong shape is an error. */
static bool may_be_series(const Match *match) {
    return is_recording(match) || match->source->file.format == FORMAT_CSV ||
           is_shared(match->source) || match->window->offset != NO_OFFSET;
}

/* Takes unknown sizes from the file, aligned at the last axis, but never a window's length. */
static void infer_dimensions(const Match *match, int64_t *dimensions) {
    const ModelTensor *argument = match->argument;
    const HostTensor *tensor = match->tensor;
    int extra = argument->rank - tensor->rank;
    bool is_one_channel = tensor->rank == 2 && tensor->shape[1] == 1 && may_be_series(match);
    if (extra < 0 || extra > may_be_series(match) || (!extra && is_one_channel)) return;
    for (int axis = 1; axis < tensor->rank; axis++) {
        const Formula *size = &argument->shape[axis + extra];
        if (size->kind == FORMULA_DIMENSION && dimensions[size->value] == UNKNOWN_SIZE)
            dimensions[size->value] = tensor->shape[axis];
    }
}

static int64_t position_size(const HostTensor *tensor) {
    int64_t size = 1;
    for (int axis = 1; axis < tensor->rank; axis++)
        size *= tensor->shape[axis];
    return size;
}

/* Whether the axes of `wanted` from `first` on hold one position: they have its sizes, apart from
 * sizes of 1, or are one axis that holds it flat. */
static bool holds_position(const HostTensor *wanted, int first, const HostTensor *tensor) {
    if (wanted->rank == first + 1) return wanted->shape[first] == position_size(tensor);
    for (int left = first, right = 1;; left++, right++) {
        while (left < wanted->rank && wanted->shape[left] == 1)
            left++;
        while (right < tensor->rank && tensor->shape[right] == 1)
            right++;
        if (left >= wanted->rank || right >= tensor->rank)
            return left >= wanted->rank && right >= tensor->rank;
        if (wanted->shape[left] != tensor->shape[right]) return false;
    }
}

static bool find_length(const Match *match, const int64_t *dimensions, Error *error) {
    HostTensor wanted = model_tensor_at(match->argument, dimensions);
    if (holds_position(&wanted, 1, match->tensor)) {
        match->window->length = 1;
        return true;
    }
    bool fits_windows = wanted.rank > 1 && holds_position(&wanted, 2, match->tensor);
    if (fits_windows && may_be_series(match)) {
        match->window->length = wanted.shape[1];
        return true;
    }
    Arena *arena = error->arena;
    const char *hint = string_format(arena, "; for windows, add --offset %s=0", wanted.name);
    return fail_as(error, FAULT_INPUT, "%s has the shape %s, but a batch of `%s` is %s%s",
                   tensor_label(arena, match->tensor), tensor_shape_text(arena, match->tensor),
                   wanted.name, tensor_shape_text(arena, &wanted), fits_windows ? hint : "");
}

/* Of two arguments that share a series, the second is what comes next: the first moved on by one
 * if they are as long, and otherwise what follows it. */
static bool choose_offsets(const Match *matches, int count, Error *error) {
    Window *sharing[2] = {0};
    int sharing_count = 0;
    bool is_given = false;
    for (int i = 0; i < count; i++) {
        Window *window = matches[i].window;
        if (is_shared(matches[i].source)) {
            if (sharing_count < 2) sharing[sharing_count] = window;
            sharing_count++;
            is_given |= window->offset != NO_OFFSET;
        }
        window->offset = larger(window->offset, 0);
    }
    if (is_given || sharing_count < 2) return true;
    if (sharing_count > 2)
        return fail_as(error, FAULT_USAGE,
                       "%d arguments share one file; say where they start with --offset NAME=N",
                       sharing_count);
    sharing[1]->offset = sharing[0]->length == sharing[1]->length ? 1 : sharing[0]->length;
    return true;
}

/* Bytes stay as they are, since a text would grow eightfold. */
static bool convert(const Match *match, TensorStore *store, Error *error) {
    Element type = match->argument->type;
    match->window->tensor = *match->tensor;
    return (match->tensor->type == ELEMENT_U8 && type != ELEMENT_BOOL) ||
           tensor_convert(store, match->tensor, type, &match->window->tensor, error);
}

static bool measure(Dataset *dataset, const Match *matches, int count, Error *error) {
    dataset->end = matches[0].tensor->shape[0];
    for (int i = 0; i < count; i++) {
        const HostTensor *tensor = matches[i].tensor;
        if (tensor->shape[0] != dataset->end)
            return fail_as(error, FAULT_INPUT, "%s has %" PRId64 " rows, but %s has %" PRId64,
                           tensor_label(error->arena, matches[0].tensor), dataset->end,
                           tensor_label(error->arena, tensor), tensor->shape[0]);
        dataset->span =
            larger(dataset->span, matches[i].window->offset + matches[i].window->length);
    }
    dataset->stride = matches[count - 1].window->length;
    return true;
}

bool dataset_create(Dataset *dataset, Batch *batch, TensorStore *store, const DataFiles *files,
                    Strings offsets, Error *error) {
    int count = batch->columns.count;
    if (!count) return fail_as(error, FAULT_USAGE, "the loss takes no data, so it needs no files");
    Match *matches = NEW_ARRAY(store->arena, Match, count);
    Window *windows = NEW_ARRAY(store->arena, Window, count);
    *dataset = (Dataset){.windows = windows};
    for (int i = 0; i < count; i++) {
        matches[i] = (Match){.argument = batch->columns.items[i].argument, .window = &windows[i]};
        if (!find_source(&matches[i], files, error) || !find_offset(&matches[i], offsets, error) ||
            !tensor_check_meaning(matches[i].tensor, matches[i].argument->type, error))
            return false;
        infer_dimensions(&matches[i], batch->dimensions);
    }
    if (!batch_allocate(batch, store, error)) return false;
    for (int i = 0; i < count; i++)
        if (!find_length(&matches[i], batch->dimensions, error) ||
            !convert(&matches[i], store, error))
            return false;
    return choose_offsets(matches, count, error) && measure(dataset, matches, count, error);
}

int64_t dataset_count(const Dataset *dataset, int64_t stride) {
    int64_t room = dataset->end - dataset->begin - dataset->span;
    return room < 0 ? 0 : room / stride + 1;
}

static void widen(const uint8_t *bytes, size_t count, Element type, void *values) {
    for (size_t i = 0; i < count; i++) {
        switch (type) {
        case ELEMENT_I32: ((int32_t *)values)[i] = bytes[i]; break;
        case ELEMENT_I64: ((int64_t *)values)[i] = bytes[i]; break;
        default: ((float *)values)[i] = bytes[i]; break;
        }
    }
}

void dataset_take(const Dataset *dataset, int64_t position, const Batch *batch, int64_t row) {
    EACH (i, batch->columns) {
        const Column *column = &batch->columns.items[i];
        const Window *window = &dataset->windows[i];
        Element type = column->argument->type;
        size_t size = (size_t)position_size(&window->tensor) * element_bytes(window->tensor.type);
        const uint8_t *from = window->tensor.data;
        from += (size_t)(position + window->offset) * size;
        void *to = (char *)column->data + (size_t)row * column->row_size;
        if (window->tensor.type == type)
            memcpy(to, from, column->row_size);
        else
            widen(from, column->row_size / element_bytes(type), type, to);
    }
    batch_set_number(batch, row, position);
}
