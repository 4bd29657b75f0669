#include "runtime/train/padding.h"

#include "runtime/train/positions.h"
#include "support/integer.h"

#include <string.h>

/* How far a dimension is raised in search of one that meets requirements such as T % 64 == 0. */
enum { SEARCH_LIMIT = 1 << 16 };

/* Raises the track's dimension until its time axis has room, or to that dimension's bound. */
static void make_room(const Sequences *sequences, const Track *track, Batch *batch) {
    int64_t longest = 1, *size = &batch->dimensions[track->dimension];
    EACH (i, sequences->chosen)
        longest = larger(longest, track_length(track, sequences->chosen.items[i]));
    int64_t low = *size, high = batch->entry->dimensions[track->dimension].most;
    while (low < high) {
        *size = low + (high - low) / 2;
        if (formula_evaluate(&track->column->argument->shape[1], batch->dimensions) >= longest)
            high = *size;
        else
            low = *size + 1;
    }
    *size = low;
}

/* Checks the requirements that mention the dimension, or all of them if it is -1. */
static bool meets_requirements(const Batch *batch, int dimension) {
    for (int i = 0; i < batch->entry->requirement_count; i++) {
        const Formula *margin = &batch->entry->requirements[i].margin;
        if ((dimension < 0 || formula_mentions(margin, dimension)) &&
            formula_evaluate(margin, batch->dimensions) < 0)
            return false;
    }
    return true;
}

/* Leaves the dimension as it is if no larger size will do. */
static void raise_to_requirements(const Sequences *sequences, Batch *batch, int dimension) {
    int64_t *size = &batch->dimensions[dimension], least = *size;
    int64_t most = sequences->largest
                       ? sequences->largest[dimension]
                       : smaller(least + SEARCH_LIMIT, batch->entry->dimensions[dimension].most);
    for (; *size <= most; ++*size)
        if (meets_requirements(batch, dimension)) return;
    *size = least;
}

void padding_fit(const Sequences *sequences, Batch *batch) {
    const Track *tracks = sequences->tracks.items, *end = tracks + sequences->tracks.count;
    int counted = batch_dimension(batch->entry);
    if (sequences->largest && counted >= 0) batch->dimensions[counted] = batch->size;
    for (const Track *track = tracks; track < end; track++)
        if (track->dimension >= 0)
            batch->dimensions[track->dimension] =
                larger(batch->entry->dimensions[track->dimension].least, 1);
    for (const Track *track = tracks; track < end; track++)
        if (track->dimension >= 0) make_room(sequences, track, batch);
    for (const Track *track = tracks; track < end; track++)
        if (track->dimension >= 0) raise_to_requirements(sequences, batch, track->dimension);
    if (!sequences->largest || meets_requirements(batch, -1)) return;
    for (const Track *track = tracks; track < end; track++)
        if (track->dimension >= 0)
            batch->dimensions[track->dimension] = sequences->largest[track->dimension];
}

/* Returns whether the row has padding. */
static bool fill_row(const Track *track, int example, int64_t row, Filler filler) {
    const HostTensor *tensor = &track->tensors[example];
    Element type = track->column->argument->type;
    char *to = column_row(track->column, row);
    int64_t length = track_length(track, example);
    size_t used = (size_t)(length * position_size(tensor)) * element_bytes(type);
    size_t size = track->column->row_size;
    if (used) positions_copy(tensor, track->offset, length, type, to);
    memset(to + used, 0, size - used);
    for (size_t i = used; filler == PAD_WITH_REPEATS && used && i < size; i++)
        to[i] = to[i - used];
    return used < size;
}

static void fill_measure(const Measure *measure, int example, int64_t row) {
    const Column *column = measure->column;
    Element type = column->argument->type;
    int64_t length = track_length(measure->track, example);
    for (int64_t i = 0; i < (int64_t)column->row_size / element_bytes(type); i++) {
        Scalar number = {.integer = column->argument->rank == 1 ? length : i < length};
        scalar_store(type, column_row(column, row), i, scalar_convert(ELEMENT_I64, type, number));
    }
}

bool padding_fill(const Sequences *sequences, const Batch *batch, Filler filler) {
    bool has_padding = false;
    EACH (i, sequences->tracks) {
        const Track *track = &sequences->tracks.items[i];
        /* A mask that comes from files must stay false in the padding. */
        Filler own = is_measure(batch, track->column->argument) ? PAD_WITH_ZEROS : filler;
        EACH (row, sequences->chosen)
            has_padding |= fill_row(track, sequences->chosen.items[row], row, own);
    }
    EACH (i, sequences->measures)
        EACH (row, sequences->chosen)
            fill_measure(&sequences->measures.items[i], sequences->chosen.items[row], row);
    return has_padding;
}
