/* Pairs the arguments' sequences up, and makes sure that the loss is told of any padding. */
#include "runtime/train/sequences.h"

#include "runtime/train/padding.h"
#include "runtime/train/positions.h"
#include "support/integer.h"

#include <inttypes.h>
#include <string.h>

typedef struct Setup {
    Sequences *sequences;
    Batch *batch;
    TensorStore *store;
    Arena *arena;
    Error *error;
} Setup;

static const char *label_of(const Setup *setup, const Track *track, int example) {
    return tensor_label(setup->arena, &track->tensors[example]);
}

/* Names */

static bool is_measure_word(const char *word, int rank) {
    if (rank == 2) return string_equal(word, "mask");
    return rank == 1 && (string_equal(word, "lengths") || string_equal(word, "length"));
}

/* `x_lengths` and `x_mask` measure `x`, and `target_lengths` measures `targets` too. */
static bool is_named_for(const ModelTensor *measure, const char *name) {
    const char *mark = strrchr(measure->name, '_');
    if (!mark || !is_measure_word(mark + 1, measure->rank)) return false;
    size_t length = (size_t)(mark - measure->name);
    return strncmp(measure->name, name, length) == 0 &&
           (!name[length] || string_equal(name + length, "s"));
}

bool is_measure(const Batch *batch, const ModelTensor *argument) {
    EACH (i, batch->columns)
        if (is_named_for(argument, batch->columns.items[i].argument->name)) return true;
    return is_measure_word(argument->name, argument->rank);
}

static bool has_time_axis(const Track *track) {
    return track->column->argument->rank > 1;
}

static bool share_time_axis(const ModelTensor *left, const ModelTensor *right) {
    return left->rank > 1 && right->rank > 1 && formula_equal(&left->shape[1], &right->shape[1]);
}

/* Plain lengths are the first track's, and a plain mask is that of the first track that it fits. */
static const Track *find_measured(const Sequences *sequences, const ModelTensor *measure) {
    EACH (i, sequences->tracks) {
        const Track *track = &sequences->tracks.items[i];
        const ModelTensor *argument = track->column->argument;
        bool fits = measure->rank == 1 ? has_time_axis(track) : share_time_axis(measure, argument);
        if (fits && argument != measure &&
            (is_measure_word(measure->name, measure->rank) ||
             is_named_for(measure, argument->name)))
            return track;
    }
    return NULL;
}

static bool bind_measures(const Setup *setup) {
    EACH (i, setup->sequences->measures) {
        Measure *measure = &setup->sequences->measures.items[i];
        const ModelTensor *argument = measure->column->argument;
        if (argument->rank == 1 && element_is_narrow(argument->type))
            return fail_as(setup->error, FAULT_INPUT,
                           "`%s` is %s, which can't hold every length; make it i32 or i64",
                           argument->name, argument->type_text);
        measure->track = find_measured(setup->sequences, argument);
        if (!measure->track)
            return fail_as(setup->error, FAULT_INPUT,
                           "`%s` (%s) fits none of the arguments that take sequences",
                           argument->name, argument->type_text);
    }
    return true;
}

/* Pairing */

/* For each of the leader's names, the tensor of that name in `data`. Returns how many there are,
 * and leaves a name that has none in `missing`. */
static int pair_by_name(Arena *arena, const DataFile *leader, const DataFile *data,
                        HostTensor **tensors, const char **missing) {
    Map unused = {0};
    int found = 0;
    EACH (i, data->names)
        map_set_string(arena, &unused, data->names.items[i], &data->file.tensors.items[i]);
    bool *is_taken = NEW_ARRAY(arena, bool, data->file.tensors.count);
    EACH (i, leader->names) {
        HostTensor **place = map_get_string(&unused, leader->names.items[i]);
        if (i < data->names.count && string_equal(data->names.items[i], leader->names.items[i]))
            place = &data->file.tensors.items[i];
        if (!place || is_taken[place - data->file.tensors.items]) {
            *missing = leader->names.items[i];
            continue;
        }
        is_taken[place - data->file.tensors.items] = true;
        tensors[i] = *place;
        found++;
    }
    return found;
}

/* A track's tensors in the order of the first track's, or NULL. They go by name, or else in order
 * if a list gives that order or the names have nothing in common. */
static HostTensor *const *pair_up(const Setup *setup, DataFile *data) {
    const DataFile *leader = setup->sequences->tracks.items[0].source;
    int count = setup->sequences->count;
    HostTensor **tensors = NEW_ARRAY(setup->arena, HostTensor *, count);
    const char *missing = NULL;
    int found = pair_by_name(setup->arena, leader, data, tensors, &missing);
    bool is_listed = leader->is_listed || data->is_listed;
    if (found && missing && !is_listed)
        fail_as(setup->error, FAULT_INPUT, "%s has a sequence `%s`, but %s has none to go with it",
                leader->file.path, missing, data->file.path);
    else if (data->file.tensors.count != count)
        fail_as(setup->error, FAULT_INPUT, "%s has %d sequences, but %s has %d", leader->file.path,
                count, data->file.path, data->file.tensors.count);
    if (setup->error->fault) return NULL;
    if (found == count) return tensors;
    if (!is_listed)
        data_file_note(data, setup->arena,
                       string_format(setup->arena, "%s go with %s, in that order",
                                     first_few(setup->arena, data->names),
                                     first_few(setup->arena, leader->names)));
    return data->file.tensors.items;
}

/* A lone number counts as a sequence of one. */
static bool take_tensors(const Setup *setup, Track *track) {
    HostTensor *const *given = pair_up(setup, track->source);
    if (!given) return false;
    track->tensors = NEW_ARRAY(setup->arena, HostTensor, setup->sequences->count);
    for (int i = 0; i < setup->sequences->count; i++) {
        HostTensor *tensor = &track->tensors[i];
        if (!positions_convert(setup->store, given[i], track->column->argument->type, tensor,
                               setup->error))
            return false;
        if (!tensor->rank) tensor->shape[tensor->rank++] = 1;
    }
    return true;
}

/* Of two arguments that share the sequences, the second is the first moved on by one. Arguments
 * with one time axis stay equally long, by all dropping as much as the largest offset. */
static bool settle_offsets(const Setup *setup) {
    Sequences *sequences = setup->sequences;
    Track *last = NULL;
    int sharing = 0;
    bool is_given = false;
    EACH (i, sequences->tracks) {
        Track *track = &sequences->tracks.items[i];
        if (data_file_is_shared(track->source)) {
            last = track;
            sharing++;
            is_given |= track->offset >= 0;
        }
        track->offset = track->dropped = larger(track->offset, 0);
    }
    if (sharing > 2 && !is_given)
        return fail_as(setup->error, FAULT_USAGE,
                       "%d arguments share %s; say where they start with --offset NAME=N", sharing,
                       last->source->file.path);
    if (sharing == 2 && !is_given) last->offset = last->dropped = 1;
    EACH (i, sequences->tracks)
        EACH (j, sequences->tracks) {
            Track *track = &sequences->tracks.items[i], *other = &sequences->tracks.items[j];
            if (track->source == other->source ||
                share_time_axis(track->column->argument, other->column->argument))
                track->dropped = larger(track->dropped, other->offset);
        }
    return true;
}

/* Sizes */

/* Takes the sizes of a position from the first sequence, if their axes correspond. */
static void infer_dimensions(const Track *track, int64_t *dimensions) {
    const ModelTensor *argument = track->column->argument;
    if (argument->rank != track->tensors[0].rank + 1) return;
    for (int axis = 2; axis < argument->rank; axis++) {
        const Formula *size = &argument->shape[axis];
        if (size->kind == FORMULA_DIMENSION && dimensions[size->value] == UNKNOWN_SIZE)
            dimensions[size->value] = track->tensors[0].shape[axis - 1];
    }
}

/* The only unknown dimension in the size of the track's time axis, or -1. */
static int find_open_dimension(const Track *track, const Batch *batch) {
    int found = -1;
    for (int i = 0; has_time_axis(track) && i < batch->entry->dimension_count; i++) {
        if (batch->dimensions[i] != UNKNOWN_SIZE ||
            !formula_mentions(&track->column->argument->shape[1], i))
            continue;
        if (found >= 0) return -1;
        found = i;
    }
    return found;
}

static bool size_batch(const Setup *setup) {
    Sequences *sequences = setup->sequences;
    Batch *batch = setup->batch;
    EACH (i, sequences->tracks)
        infer_dimensions(&sequences->tracks.items[i], batch->dimensions);
    EACH (i, sequences->tracks)
        sequences->tracks.items[i].dimension =
            find_open_dimension(&sequences->tracks.items[i], batch);
    for (int i = 0; i < sequences->count; i++)
        PUSH(setup->arena, sequences->chosen, i);
    padding_fit(sequences, batch);
    size_t size = (size_t)batch->entry->dimension_count * sizeof *batch->dimensions;
    sequences->largest = arena_copy(setup->arena, batch->dimensions, size);
    for (int i = 0; i < batch->entry->dimension_count; i++)
        if (batch->dimensions[i] == UNKNOWN_SIZE)
            return fail_as(setup->error, FAULT_USAGE, "training needs --dim %s=SIZE",
                           batch->entry->dimensions[i].name);
    return true;
}

/* Checks */

static int64_t room_of(const Setup *setup, const Track *track) {
    const ModelTensor *argument = track->column->argument;
    return has_time_axis(track) ? formula_evaluate(&argument->shape[1], setup->batch->dimensions)
                                : 1;
}

/* Only the later tracks may be empty, as the transcript of a silence is. */
static bool check_sequence(const Setup *setup, const Track *track, int example) {
    const ModelTensor *argument = track->column->argument;
    const HostTensor *tensor = &track->tensors[example];
    HostTensor wanted = model_tensor_at(argument, setup->batch->dimensions);
    int64_t length = track_length(track, example), room = room_of(setup, track);
    int64_t least = track == setup->sequences->tracks.items || !has_time_axis(track);
    if (!holds_position(&wanted, 2, tensor))
        return fail_as(setup->error, FAULT_INPUT,
                       "%s has the shape %s, but `%s` is %s, and a sequence's first axis is time",
                       label_of(setup, track, example), tensor_shape_text(setup->arena, tensor),
                       argument->name, argument->type_text);
    if (length >= least && length <= room) return true;
    return fail_as(setup->error, FAULT_INPUT,
                   "%s has the length %" PRId64 ", but `%s` (%s) takes at %s %" PRId64,
                   label_of(setup, track, example), tensor->shape[0], argument->name,
                   argument->type_text, length < least ? "least" : "most",
                   (length < least ? least : room) + track->dropped);
}

/* Lengths or a mask count whether the trainer makes them or a file gives them. */
static bool is_measured(const Setup *setup, const Track *track) {
    EACH (i, setup->batch->columns) {
        const ModelTensor *argument = setup->batch->columns.items[i].argument;
        if (is_measure(setup->batch, argument) &&
            find_measured(setup->sequences, argument) == track)
            return true;
    }
    return false;
}

/* The first track with the same time axis whose lengths the loss is given, or NULL. */
static const Track *find_guide(const Setup *setup, const Track *track) {
    if (is_measured(setup, track)) return track;
    EACH (i, setup->sequences->tracks) {
        const Track *other = &setup->sequences->tracks.items[i];
        if (share_time_axis(track->column->argument, other->column->argument) &&
            is_measured(setup, other))
            return other;
    }
    return NULL;
}

static bool fail_unmeasured(const Setup *setup, const Track *track, int example) {
    const char *name = track->column->argument->name;
    return fail_as(
        setup->error, FAULT_INPUT,
        "%s would be padded from %" PRId64 " to %" PRId64 " positions, and the loss "
        "couldn't tell; give it an argument `%s_lengths: i64[B]` or `%s_mask: bool[B, T]`",
        label_of(setup, track, example), track_length(track, example), room_of(setup, track), name,
        name);
}

static bool check_padding_known(const Setup *setup, const Track *track) {
    const Track *guide = find_guide(setup, track);
    bool is_whole = true;
    for (int i = 0; i < setup->sequences->count; i++) {
        is_whole &= track_length(track, i) == room_of(setup, track);
        if (!guide && !is_whole) return fail_unmeasured(setup, track, i);
    }
    if (is_whole && track->dimension < 0) return true;
    for (int i = 0; guide && i < setup->sequences->count; i++)
        if (track_length(track, i) != track_length(guide, i))
            return fail_as(setup->error, FAULT_INPUT,
                           "%s has the length %" PRId64 ", but %s has %" PRId64
                           "; if they may differ, give the loss an argument `%s_lengths: i64[B]`",
                           label_of(setup, guide, i), guide->tensors[i].shape[0],
                           label_of(setup, track, i), track->tensors[i].shape[0],
                           track->column->argument->name);
    return true;
}

bool sequences_complete(Sequences *sequences, Batch *batch, TensorStore *store, Error *error) {
    Setup setup = {sequences, batch, store, store->arena, error};
    if (!bind_measures(&setup)) return false;
    sequences->count = sequences->tracks.items[0].source->file.tensors.count;
    EACH (i, sequences->tracks)
        if (!take_tensors(&setup, &sequences->tracks.items[i])) return false;
    if (!settle_offsets(&setup) || !size_batch(&setup)) return false;
    EACH (i, sequences->tracks)
        for (int example = 0; example < sequences->count; example++)
            if (!check_sequence(&setup, &sequences->tracks.items[i], example)) return false;
    EACH (i, sequences->tracks)
        if (!check_padding_known(&setup, &sequences->tracks.items[i])) return false;
    return true;
}

void sequences_describe(Text *text, const Sequences *sequences) {
    EACH (i, sequences->tracks) {
        const Track *track = &sequences->tracks.items[i];
        int64_t least = INT64_MAX, most = 0;
        for (int example = 0; example < sequences->count; example++) {
            least = smaller(least, track_length(track, example));
            most = larger(most, track_length(track, example));
        }
        text_format(text, "%s%s of %" PRId64, i ? ", " : " (", track->column->argument->name,
                    least);
        if (most > least) text_format(text, " to %" PRId64, most);
        if (track->offset) text_format(text, " from position %" PRId64, track->offset);
    }
    text_append(text, ")");
}
