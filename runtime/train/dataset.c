/* Decides what rows or windows of the files each argument takes, and copies them. */
#include "runtime/train/dataset.h"

#include "runtime/train/positions.h"
#include "support/integer.h"

#include <inttypes.h>

enum { NO_OFFSET = -1 };

/* What is known of a column while it is matched. */
typedef struct Match {
    const ModelTensor *argument;
    DataFile *source;
    const HostTensor *tensor;
    Window *window;
} Match;

static bool find_source(Match *match, Offer offer, Error *error) {
    const char *name = match->argument->name;
    if (!offer.source) {
        fail_as(error, FAULT_INPUT, "no file gives the argument `%s` (%s); name one as %s=FILE",
                name, match->argument->type_text, name);
        return false;
    }
    match->source = offer.source;
    match->tensor = offer.tensor;
    match->source->is_used = true;
    return match->tensor->rank || offer.source->holds_sequences ||
           fail_as(error, FAULT_INPUT, "%s is one number, and has no rows",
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
    return format == FORMAT_TEXT || format_is_sound(format);
}

/* A tensor that is named for its argument holds rows, so that a wrong shape is an error. */
static bool may_be_series(const Match *match) {
    return is_recording(match) || match->source->file.format == FORMAT_CSV ||
           data_file_is_shared(match->source) || match->window->offset != NO_OFFSET;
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
        if (data_file_is_shared(matches[i].source)) {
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

static bool takes_lengths(const Batch *batch) {
    EACH (i, batch->columns)
        if (is_measure(batch, batch->columns.items[i].argument)) return true;
    return false;
}

/* What the columns are matched with, and the matches so far of those that take rows or windows. */
typedef struct Matching {
    Dataset *dataset;
    Batch *batch;
    TensorStore *store;
    const DataFiles *files;
    Strings offsets;
    VECTOR(Match) matches;
    Error *error;
} Matching;

static bool match_column(Matching *matching, Column *column, Window *window) {
    Error *error = matching->error;
    Sequences *sequences = matching->dataset->sequences;
    Match match = {.argument = column->argument, .window = window};
    Offer offer;
    if (!data_files_search(matching->files, match.argument->name, &offer, error)) return false;
    bool is_named = offer.source && !data_file_is_shared(offer.source);
    if (!is_named && is_measure(matching->batch, match.argument)) {
        if (sequences)
            PUSH(matching->store->arena, sequences->measures, (Measure){.column = column});
        return sequences ||
               fail_as(error, FAULT_INPUT,
                       "no file gives the argument `%s` (%s); name one as %s=FILE, or give "
                       "sequences as a folder, a pattern, list:FILE or lines:FILE",
                       match.argument->name, match.argument->type_text, match.argument->name);
    }
    if (!find_source(&match, offer, error) || !find_offset(&match, matching->offsets, error) ||
        !model_tensor_check_meaning(match.argument, match.tensor, error))
        return false;
    if (sequences && match.source->holds_sequences) {
        PUSH(matching->store->arena, sequences->tracks,
             (Track){column, match.source, .offset = window->offset});
        return true;
    }
    infer_dimensions(&match, matching->batch->dimensions);
    PUSH(matching->store->arena, matching->matches, match);
    return true;
}

/* Beside sequences, any other file has a row for each of them. */
static bool check_row_for_each(const Match *match, const Sequences *sequences, Error *error) {
    Arena *arena = error->arena;
    DataFile *first = sequences->tracks.items[0].source;
    const char *label = tensor_label(arena, match->tensor);
    if (match->window->length != 1 || match->window->offset > 0)
        return fail_as(error, FAULT_INPUT, "%s holds sequences, so `%s` can't take windows of %s",
                       first->file.path, match->argument->name, label);
    if (match->tensor->shape[0] != sequences->count)
        return fail_as(error, FAULT_INPUT, "%s has %d sequences, but %s has %" PRId64 " rows",
                       first->file.path, sequences->count, label, match->tensor->shape[0]);
    if (!first->is_listed)
        data_file_note(first, arena,
                       string_format(arena, "the rows of %s go with %s, in that order", label,
                                     first_few(arena, first->names)));
    match->window->offset = 0;
    return true;
}

static bool settle_windows(const Matching *matching) {
    Dataset *dataset = matching->dataset;
    Error *error = matching->error;
    const Match *matches = matching->matches.items;
    int count = matching->matches.count;
    for (int i = 0; i < count; i++)
        if (!find_length(&matches[i], matching->batch->dimensions, error) ||
            !positions_convert(matching->store, matches[i].tensor, matches[i].argument->type,
                               &matches[i].window->tensor, error) ||
            (dataset->sequences && !check_row_for_each(&matches[i], dataset->sequences, error)))
            return false;
    if (!dataset->sequences)
        return count && choose_offsets(matches, count, error) &&
               measure(dataset, matches, count, error);
    dataset->end = dataset->sequences->count;
    dataset->span = dataset->stride = 1;
    return true;
}

bool dataset_create(Dataset *dataset, Batch *batch, TensorStore *store, DataFiles *files,
                    Strings offsets, Error *error) {
    int count = batch->columns.count;
    if (!count) return fail_as(error, FAULT_USAGE, "the loss takes no data, so it needs no files");
    Window *windows = NEW_ARRAY(store->arena, Window, count);
    *dataset = (Dataset){.windows = windows};
    if (data_files_find_sequences(files, store->arena, batch, takes_lengths(batch)))
        dataset->sequences = NEW(store->arena, Sequences);
    Matching matching = {dataset, batch, store, files, offsets, .error = error};
    for (int i = 0; i < count; i++)
        if (!match_column(&matching, &batch->columns.items[i], &windows[i])) return false;
    Sequences *sequences = dataset->sequences;
    if (sequences && !sequences->tracks.count && !sequences->measures.count)
        dataset->sequences = sequences = NULL;
    if (sequences && !sequences_complete(sequences, batch, store, error)) return false;
    return batch_allocate(batch, store, error) && settle_windows(&matching);
}

int64_t dataset_count(const Dataset *dataset, int64_t stride) {
    int64_t room = dataset->end - dataset->begin - dataset->span;
    return room < 0 ? 0 : room / stride + 1;
}

void dataset_take(const Dataset *dataset, int64_t position, const Batch *batch, int64_t row) {
    EACH (i, batch->columns) {
        const Column *column = &batch->columns.items[i];
        const Window *window = &dataset->windows[i];
        if (!window->length) continue;
        positions_copy(&window->tensor, position + window->offset, window->length,
                       column->argument->type, column_row(column, row));
    }
    batch_set_number(batch, row, position);
}
