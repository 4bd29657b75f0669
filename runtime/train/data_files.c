/* Reads a trainer's inputs, finds the sequences in archives, and offers tensors to arguments. */
#include "runtime/train/data_files.h"

#include "runtime/files/collection.h"
#include "runtime/files/resampler.h"
#include "runtime/text/lexicon.h"
#include "runtime/train/state.h"

#include <stdlib.h>
#include <string.h>

static bool read_data(TensorStore *store, const char *argument, DataFile *data, Error *error) {
    if (!is_collection(store->arena, argument))
        return tensor_file_read(store, argument, &data->file, error);
    Collection collection;
    if (!collection_read(store, argument, &collection, error)) return false;
    data->file = collection.file;
    data->names = collection.names;
    data->is_listed = collection.is_listed;
    data->is_gathered = true;
    data->holds_sequences = !format_has_names(data->file.format);
    return true;
}

static bool match_sample_rate(DataFile *data, TensorStore *store, HostTensor *tensor,
                              SampleRate *rate, Error *error) {
    int64_t model_rate = rate->origin ? 0 : rate->hertz;
    const char *note = resampling_note(store->arena, data->file.path, tensor, model_rate);
    if (!note) return sample_rate_agree(rate, tensor, error);
    data_file_note(data, store->arena, note);
    return tensor_resample(store, tensor, model_rate, error);
}

bool data_files_read(DataFiles *files, TensorStore *store, Strings inputs,
                     const WeightSources *sources, SampleRate *rate, Error *error) {
    EACH (i, inputs) {
        Assignment given = assignment_split(store->arena, inputs.items[i]);
        DataFile data = {.argument = given.name};
        if (!read_data(store, given.value, &data, error) ||
            !input_file_tokenize(&data.file, sources, error))
            return false;
        EACH (j, data.file.tensors)
            if (!match_sample_rate(&data, store, data.file.tensors.items[j], rate, error))
                return false;
        PUSH(store->arena, *files, data);
    }
    return true;
}

void data_file_note(DataFile *data, Arena *arena, const char *note) {
    if (!strings_contain(data->file.notes, note)) PUSH(arena, data->file.notes, note);
}

bool data_files_report(const DataFiles *files, Error *error) {
    EACH (i, *files) {
        const TensorFile *file = &files->items[i].file;
        if (!files->items[i].is_used)
            return fail_as(error, FAULT_USAGE, "no argument takes its data from %s", file->path);
        print_notes(file->notes);
    }
    return true;
}

/* Sequences in archives */

/* What follows the argument's name in `x/first`, `x.3` or `x_3`; else NULL. */
static const char *sequence_name(const char *tensor, const char *argument) {
    const char *rest = after_prefix(tensor, argument);
    if (!rest || !*rest) return NULL;
    return *rest == '/' || (strchr("._-", *rest) && is_digit(rest[1])) ? rest + 1 : NULL;
}

static int by_name(const void *left, const void *right) {
    return compare_naturally((*(HostTensor *const *)left)->name,
                             (*(HostTensor *const *)right)->name);
}

/* The archive's sequences for an argument, or all its tensors if that is NULL. A safetensors file
 * doesn't keep the order that its tensors were given in, so their names decide. */
static DataFile sequences_in(Arena *arena, const DataFile *archive, const char *argument) {
    DataFile data = {argument ? argument : archive->argument,
                     {.path = archive->file.path, .format = archive->file.format},
                     .holds_sequences = true,
                     .is_listed = archive->is_listed};
    TensorFile *file = &data.file;
    EACH (i, archive->file.tensors) {
        HostTensor *tensor = archive->file.tensors.items[i];
        if (!argument || sequence_name(tensor->name, argument)) PUSH(arena, file->tensors, tensor);
    }
    if (file->format == FORMAT_SAFETENSORS && !archive->is_gathered && file->tensors.count)
        qsort(file->tensors.items, (size_t)file->tensors.count, sizeof(HostTensor *), by_name);
    EACH (i, file->tensors) {
        const char *name = file->tensors.items[i]->name;
        PUSH(arena, data.names,
             argument               ? sequence_name(name, argument)
             : archive->is_gathered ? archive->names.items[i]
                                    : name);
    }
    return data;
}

static bool is_given(const DataFiles *files, const char *argument, const DataFile *except) {
    EACH (i, *files)
        if (&files->items[i] != except && string_equal(files->items[i].argument, argument))
            return true;
    return false;
}

/* Adds a file for each argument whose sequences the archive holds under that argument's name.
 * Returns whether the archive has anything at all that is named for an argument. */
static bool split_archive(DataFiles *files, Arena *arena, int position, const Batch *batch) {
    bool has_any = false;
    EACH (i, batch->columns) {
        DataFile *archive = &files->items[position];
        const char *name = batch->columns.items[i].argument->name;
        if (archive->argument && !string_equal(archive->argument, name)) continue;
        DataFile data = sequences_in(arena, archive, name);
        bool has_rows = tensor_file_find(&archive->file, name) != NULL;
        has_any |= has_rows || data.names.count;
        if (has_rows || !data.names.count || is_given(files, name, archive)) continue;
        if (archive->argument) {
            *archive = data;
            break;
        }
        archive->is_used = true;
        PUSH(arena, *files, data);
    }
    return has_any;
}

/* Gathered files that each hold one tensor, whatever it is called. */
static bool has_one_name(const DataFile *archive) {
    const char *first = archive->file.tensors.items[0]->name;
    EACH (i, archive->file.tensors)
        if (strncmp(archive->file.tensors.items[i]->name, first, strcspn(first, "/") + 1) != 0)
            return false;
    return true;
}

bool data_files_find_sequences(DataFiles *files, Arena *arena, const Batch *batch,
                               bool takes_lengths) {
    bool has_any = false;
    EACH (i, *files) {
        bool is_archive =
            !files->items[i].holds_sequences && format_has_names(files->items[i].file.format);
        bool is_nameless = is_archive && !split_archive(files, arena, i, batch);
        DataFile *data = &files->items[i];
        if (is_nameless && !data->is_used &&
            (data->is_gathered ? has_one_name(data)
                               : takes_lengths && data->file.tensors.count > 1))
            *data = sequences_in(arena, data, NULL);
        has_any |= data->holds_sequences;
    }
    return has_any;
}

/* Offers */

bool data_file_is_shared(const DataFile *data) {
    return !data->argument && (data->holds_sequences || !format_has_names(data->file.format));
}

static const HostTensor *tensor_for(const DataFile *data, const char *name) {
    const TensorFile *file = &data->file;
    if (data->argument && !string_equal(data->argument, name)) return NULL;
    bool is_first = data->holds_sequences || data_file_is_shared(data) ||
                    (data->argument && file->tensors.count == 1);
    return is_first ? file->tensors.items[0] : tensor_file_find(file, name);
}

static int precedence(const DataFile *data) {
    return data->argument ? 2 : !data_file_is_shared(data);
}

bool data_files_search(const DataFiles *files, const char *name, Offer *offer, Error *error) {
    *offer = (Offer){0};
    EACH (i, *files) {
        DataFile *data = &files->items[i];
        const HostTensor *tensor = tensor_for(data, name);
        if (!tensor && data->argument && string_equal(data->argument, name))
            return fail_as(error, FAULT_INPUT, "%s has no tensor `%s`%s", data->file.path, name,
                           data->is_gathered ? ""
                                             : "; if each of its tensors is a sequence, the loss "
                                               "needs an argument `lengths` or `mask`");
        if (!tensor || (offer->source && precedence(offer->source) > precedence(data))) continue;
        if (offer->source && precedence(offer->source) == precedence(data))
            return fail_as(error, FAULT_USAGE, "the input `%s` is given twice: by %s and by %s",
                           name, offer->source->file.path, data->file.path);
        *offer = (Offer){data, tensor};
    }
    return true;
}
