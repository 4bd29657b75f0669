/* Matches the tensors of input files to an entry's arguments, and finds its dimensions from them.
 */
#include "runtime/files/complex.h"
#include "runtime/run/bounds.h"
#include "runtime/run/random.h"
#include "runtime/run/request.h"
#include "runtime/run/sample_rate.h"
#include "runtime/text/lexicon.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

typedef struct Input {
    const HostTensor *tensor; /* as its file has it; NULL until one is found */
    const char *path;
    bool is_table; /* time by channels, whatever the argument's rank */
    bool is_sound;
    bool is_promoted; /* real data for a complex argument */
    bool is_absent;   /* a cotangent or a key that isn't given */
    RowQueue *queue;  /* of a table that is read in pieces, or NULL */
} Input;

typedef struct Binder {
    TensorStore *store;
    const ModelEntry *entry;
    const Request *request;
    Input *inputs;
    HostTensor *arguments;
    int64_t *dimensions;
    const char **origins;  /* the argument that gave each dimension */
    const char *idle_file; /* one that gives no argument, or NULL */
    SampleRate rate;
    RowQueue **queues; /* NULL unless the run is a stream */
    int streamed;      /* the dimension of that stream, or -1 */
    Error *error;
} Binder;

/* A file, and the reader of its rows if those are still to be read. */
typedef struct InputFile {
    TensorFile contents;
    TableReader *reader;
} InputFile;

static InputFile *open_file(const Binder *binder, const char *argument) {
    TensorStore *store = binder->store;
    InputFile *file = NEW(store->arena, InputFile);
    bool ok = binder->queues
                  ? tensor_file_open(store, argument, &file->contents, &file->reader, binder->error)
                  : tensor_file_read(store, argument, &file->contents, binder->error);
    return ok && input_file_tokenize(&file->contents, &binder->request->weights, binder->error)
               ? file
               : NULL;
}

static bool resample_input(const Binder *binder, Input *input) {
    TensorStore *store = binder->store;
    int64_t rate = binder->entry->sample_rate;
    const char *note = resampling_note(store->arena, input->path, input->tensor, rate);
    if (!note) return true;
    HostTensor *resampled = arena_copy(store->arena, input->tensor, sizeof *resampled);
    input->tensor = resampled;
    if (!tensor_resample(store, resampled, rate, binder->error)) return false;
    print_note(note);
    return true;
}

static bool assign(Binder *binder, int argument, const TensorFile *file, TableReader *reader,
                   const HostTensor *tensor) {
    const ModelEntry *entry = binder->entry;
    Input *input = &binder->inputs[argument];
    if (input->tensor)
        return fail_as(binder->error, FAULT_USAGE, "the input `%s` is given twice: by %s and by %s",
                       entry->arguments[argument].name, input->path, file->path);
    *input = (Input){tensor, file->path, .is_table = format_is_table(file->format),
                     .is_sound = format_is_sound(file->format)};
    print_notes(file->notes);
    if (!reader) return resample_input(binder, input);
    input->queue = row_queue_create(binder->store, reader, file, entry->arguments[argument].type,
                                    entry->sample_rate, binder->error);
    return input->queue != NULL;
}

static const char *argument_names(const Binder *binder) {
    const ModelEntry *entry = binder->entry;
    return model_tensor_names(binder->store->arena, entry->arguments, entry->argument_count);
}

static bool read_named(Binder *binder, Assignment given) {
    const ModelEntry *entry = binder->entry;
    int argument = model_tensor_find(entry->arguments, entry->argument_count, given.name);
    if (argument < 0)
        return fail_as(binder->error, FAULT_USAGE, "`%s` has no argument `%s`; it has %s",
                       entry->name, given.name, argument_names(binder));
    const InputFile *opened = open_file(binder, given.value);
    if (!opened) return false;
    const TensorFile *file = &opened->contents;
    const HostTensor *tensor =
        file->tensors.count == 1 ? file->tensors.items[0] : tensor_file_find(file, given.name);
    if (!tensor)
        return fail_as(binder->error, FAULT_INPUT, "%s has no tensor `%s`", file->path, given.name);
    return assign(binder, argument, file, opened->reader, tensor);
}

/* A file may hold more than the arguments, but not an input that can no longer change. One that is
 * also a checkpoint gives such a tensor as a weight. */
static bool check_defaulted(const Binder *binder, const char *path, const TensorFile *file) {
    const Request *request = binder->request;
    EACH (i, request->weights.files)
        if (string_equal(request->weights.files.items[i], path)) return true;
    EACH (i, request->defaulted_inputs) {
        const char *name = request->defaulted_inputs.items[i];
        if (tensor_file_find(file, name))
            return fail_as(binder->error, FAULT_INPUT,
                           "%s gives the input `%s`, but the model is compiled with that input's "
                           "default; compile it with -D %s=...",
                           file->path, name, name);
    }
    return true;
}

static bool needs_one_argument(const ModelEntry *entry) {
    for (int i = 1; i < entry->argument_count; i++)
        if (!is_cotangent_name(entry->arguments[i].name) &&
            !model_tensor_is_key(&entry->arguments[i]))
            return false;
    return entry->argument_count > 0;
}

/* What was given by name stands, so that one tensor of a file can be replaced. */
static bool read_unnamed(Binder *binder, const char *path, const bool *is_named) {
    const ModelEntry *entry = binder->entry;
    const InputFile *opened = open_file(binder, path);
    if (!opened) return false;
    const TensorFile *file = &opened->contents;
    if (!format_has_names(file->format)) {
        if (needs_one_argument(entry))
            return assign(binder, 0, file, opened->reader, file->tensors.items[0]);
        return fail_as(binder->error, FAULT_USAGE,
                       "say which argument %s is, as -i NAME=FILE; `%s` has %s", file->path,
                       entry->name, argument_names(binder));
    }
    bool is_used = !entry->argument_count && !file->tensors.count;
    for (int i = 0; i < entry->argument_count; i++) {
        const HostTensor *tensor = tensor_file_find(file, entry->arguments[i].name);
        if (tensor && !is_named[i] && !assign(binder, i, file, NULL, tensor)) return false;
        is_used |= tensor != NULL;
    }
    if (!is_used) binder->idle_file = file->path;
    return check_defaulted(binder, path, file);
}

static bool read_files(Binder *binder, Strings inputs) {
    Arena *arena = binder->store->arena;
    const ModelEntry *entry = binder->entry;
    Strings unnamed = {0};
    EACH (i, inputs) {
        Assignment given =
            split_for_tensors(arena, inputs.items[i], entry->arguments, entry->argument_count);
        if (!given.name)
            PUSH(arena, unnamed, given.value);
        else if (!read_named(binder, given))
            return false;
    }
    bool *is_named = NEW_ARRAY(arena, bool, entry->argument_count + 1);
    for (int i = 0; i < entry->argument_count; i++)
        is_named[i] = binder->inputs[i].tensor != NULL;
    EACH (i, unnamed)
        if (!read_unnamed(binder, unnamed.items[i], is_named)) return false;
    return true;
}

static bool take_cotangents(Binder *binder) {
    GivenCotangents cotangents = binder->request->cotangents;
    if (!cotangents.count && !binder->request->draws_cotangents) return true;
    for (int i = 0; i < binder->entry->argument_count; i++) {
        const char *name = binder->entry->arguments[i].name;
        const GivenCotangent *given = find_cotangent(cotangents, name);
        if (given && !assign(binder, i, given->file, NULL, given->tensor)) return false;
        binder->inputs[i].is_absent = is_cotangent_name(name) && !binder->inputs[i].tensor;
    }
    return true;
}

/* Gives `fitted` the argument's rank, if these extents can be its last ones. The others are 1,
 * which only the first axis, the batch, may take without saying so. */
static bool fit_extents(const ModelTensor *argument, const int64_t *extents, int count,
                        HostTensor *fitted) {
    int absent = argument->rank - count;
    if (absent < 0) return false;
    fitted->rank = argument->rank;
    for (int axis = 0; axis < argument->rank; axis++) {
        const Formula *extent = &argument->shape[axis];
        fitted->shape[axis] = axis < absent ? 1 : extents[axis - absent];
        if (extent->kind == FORMULA_CONSTANT ? extent->value != fitted->shape[axis]
                                             : axis > 0 && axis < absent)
            return false;
    }
    return true;
}

/* A table has two axes even when it holds a vector or a number. */
static bool fit_shape(const ModelTensor *argument, const Input *input, HostTensor *fitted) {
    const int64_t *shape = input->tensor->shape;
    bool is_row = input->is_table && shape[0] == 1, is_column = input->is_table && shape[1] == 1;
    *fitted = *input->tensor;
    return (is_column && fit_extents(argument, shape, 1, fitted)) ||
           fit_extents(argument, shape, input->tensor->rank, fitted) ||
           (is_row && fit_extents(argument, shape + 1, 1, fitted)) ||
           (is_row && is_column && fit_extents(argument, shape, 0, fitted));
}

static bool report_mismatch(const Binder *binder, int index) {
    Arena *arena = binder->store->arena;
    const ModelEntry *entry = binder->entry;
    const ModelTensor *argument = &entry->arguments[index];
    Text known = {.arena = arena};
    for (int i = 0; i < entry->dimension_count; i++) {
        if (binder->dimensions[i] == UNKNOWN_SIZE || model_tensor_axis(argument, i) < 0) continue;
        text_format(&known, "%s %s = %" PRId64, known.length ? "," : " with",
                    entry->dimensions[i].name, binder->dimensions[i]);
        if (binder->origins[i]) text_format(&known, " (from `%s`)", binder->origins[i]);
    }
    const Input *input = &binder->inputs[index];
    if (input->is_sound && input->tensor->shape[1] > 1)
        text_format(&known, "; the sound has %" PRId64 " channels", input->tensor->shape[1]);
    return fail_as(binder->error, FAULT_INPUT,
                   "the input `%s` has the shape %s in %s, but `%s` takes %s%s", argument->name,
                   tensor_shape_text(arena, input->tensor), input->path, entry->name,
                   argument->type_text, text_string(&known));
}

static bool is_batch(const ModelDimension *dimension) {
    return string_equal(dimension->name, "B") || !strncasecmp(dimension->name, "batch", 5);
}

/* One column suits both [B, T] and [T, C], so something else must say which axis is the long one.
 */
static bool orient_column(Binder *binder, int index) {
    const ModelEntry *entry = binder->entry;
    const ModelTensor *argument = &entry->arguments[index];
    const Input *input = &binder->inputs[index];
    int64_t length = input->tensor->shape[0];
    if (!input->is_table || input->tensor->shape[1] != 1 || length == 1 || argument->rank != 2 ||
        argument->shape[0].kind != FORMULA_DIMENSION ||
        argument->shape[1].kind != FORMULA_DIMENSION)
        return true;
    int64_t first = argument->shape[0].value, second = argument->shape[1].value;
    const int64_t *sizes = binder->dimensions;
    bool is_known = length != UNKNOWN_EXTENT;
    bool runs_down = (is_known && sizes[first] == length) || sizes[second] == 1;
    bool runs_across = sizes[first] == 1 || (is_known && sizes[second] == length);
    if (!runs_down && !runs_across && !is_batch(&entry->dimensions[first])) {
        runs_down = first == binder->streamed;
        runs_across = second == binder->streamed;
    }
    if (runs_down) binder->arguments[index] = *input->tensor;
    if (runs_down || runs_across || is_batch(&entry->dimensions[first])) return true;
    return fail_as(
        binder->error, FAULT_USAGE,
        "%s has one column, which could lie along either axis of `%s` (%s); add --dim %s=1 "
        "or --dim %s=1",
        input->path, argument->name, argument->type_text, entry->dimensions[second].name,
        entry->dimensions[first].name);
}

/* Real data is taken as pairs if it has the axis for them, and otherwise as the real parts. */
static bool fit_complex(Binder *binder, int index) {
    ModelTensor outer = binder->entry->arguments[index];
    Input input = binder->inputs[index];
    HostTensor given = *input.tensor, *fitted = &binder->arguments[index];
    bool has_pairs = given.is_complex ||
                     (given.rank == outer.rank && given.shape[given.rank - 1] == COMPLEX_PARTS);
    input.is_table &= !has_pairs;
    input.tensor = &given;
    given.rank -= has_pairs;
    outer.rank--;
    if (!fit_shape(&outer, &input, fitted)) return report_mismatch(binder, index);
    binder->inputs[index].is_promoted = !has_pairs;
    bool has_data = input.tensor->shape[0] != UNKNOWN_EXTENT;
    if (!has_pairs && has_data)
        return tensor_promote_to_complex(binder->store, fitted, fitted, binder->error);
    tensor_declare_complex(fitted);
    return true;
}

/* The frames of a sound are never a batch, and its channels are never time. */
static bool is_sound_sideways(const Binder *binder, int index) {
    const ModelTensor *argument = &binder->entry->arguments[index];
    const Input *input = &binder->inputs[index];
    if (!input->is_sound || input->tensor->shape[1] == 1 || argument->rank < 2) return false;
    const Formula *frames = &argument->shape[argument->rank - 2], *channels = frames + 1;
    return formula_mentions(channels, binder->streamed) ||
           (frames->kind == FORMULA_DIMENSION && channels->kind == FORMULA_DIMENSION &&
            is_batch(&binder->entry->dimensions[frames->value]));
}

static bool fit_input(Binder *binder, int index) {
    const ModelTensor *argument = &binder->entry->arguments[index];
    if (argument->is_complex) return fit_complex(binder, index);
    if (!fit_shape(argument, &binder->inputs[index], &binder->arguments[index]) ||
        is_sound_sideways(binder, index))
        return report_mismatch(binder, index);
    return orient_column(binder, index);
}

/* Fits the rows that the queue has, as all of them if it has ended, and else as the start of many.
 */
static bool fit_rows(Binder *binder, int index, int64_t count) {
    Input *input = &binder->inputs[index];
    if (!row_queue_fill(input->queue, count, binder->error)) return false;
    HostTensor *rows = arena_copy(binder->store->arena, &input->queue->rows, sizeof *rows);
    if (!input->queue->has_ended) rows->shape[0] = UNKNOWN_EXTENT;
    input->tensor = rows;
    return fit_input(binder, index);
}

/* A table stays in its queue if its rows are the stream's positions, and is otherwise read to its
 * end. One that no number of rows would make fit is refused at once, since it may never end. */
static bool fit_queue(Binder *binder, int index) {
    const ModelTensor *argument = &binder->entry->arguments[index];
    const Input *input = &binder->inputs[index];
    RowQueue *queue = input->queue;
    int axis = model_tensor_axis(argument, binder->streamed);
    bool has_time_across =
        axis == argument->rank - 1 && queue->rows.shape[1] > 1 && !input->is_sound;
    if (axis < 0 || (has_time_across && axis > 0)) return fit_rows(binder, index, INT64_MAX);
    if (!fit_rows(binder, index, has_time_across ? 2 : 1)) return false;
    if (queue->has_ended) return true;
    bool needs_length = binder->entry->has_capacity && !binder->request->capacity;
    if (binder->arguments[index].shape[axis] == UNKNOWN_EXTENT && !needs_length) {
        binder->queues[index] = queue;
        return !input->is_promoted || row_queue_promote(queue, binder->error);
    }
    if (needs_length && queue->reader->is_piped)
        print_note("the state grows with the input, so that is read to its end first; with "
                   "--capacity N the stream starts at once");
    return fit_rows(binder, index, INT64_MAX);
}

static bool fit_argument(Binder *binder, int index, bool has_inputs) {
    const ModelTensor *argument = &binder->entry->arguments[index];
    Input *input = &binder->inputs[index];
    input->is_absent |= !input->tensor && model_tensor_is_key(argument);
    if (input->is_absent) return true;

    if (!input->tensor)
        return fail_as(binder->error, has_inputs ? FAULT_INPUT : FAULT_USAGE,
                       "no input gives `%s` (%s); add -i %s=FILE", argument->name,
                       argument->type_text, argument->name);
    if (!model_tensor_check_meaning(argument, input->tensor, binder->error)) return false;
    return input->queue ? fit_queue(binder, index) : fit_input(binder, index);
}

/* Finds one more dimension, from an extent that is just that, or else (`any`) from any. */
static bool infer_one(Binder *binder, bool any) {
    for (int i = 0; i < binder->entry->argument_count; i++) {
        const ModelTensor *argument = &binder->entry->arguments[i];
        if (binder->inputs[i].is_absent) continue;
        int found = infer_dimension(binder->entry, argument, binder->arguments[i].shape, any,
                                    binder->dimensions);
        if (found < 0) continue;
        binder->origins[found] = argument->name;
        return true;
    }
    return false;
}

static bool is_queued(const Binder *binder, int index) {
    return binder->queues && binder->queues[index];
}

static bool infer_dimensions(Binder *binder) {
    int open_ended = -1;
    for (int i = 0; i < binder->entry->argument_count; i++)
        if (is_queued(binder, i)) open_ended = binder->streamed;
    while (infer_one(binder, false) || infer_one(binder, true))
        continue;
    for (int i = 0; i < binder->entry->dimension_count; i++) {
        const char *name = binder->entry->dimensions[i].name;
        if (binder->dimensions[i] == UNKNOWN_SIZE && entry_count_of(binder->entry, i) >= 0)
            binder->dimensions[i] = 0;
        if (binder->dimensions[i] == UNKNOWN_SIZE && i != open_ended)
            return fail_as(binder->error, FAULT_USAGE,
                           "the inputs don't determine %s; add --dim %s=SIZE", name, name);
    }
    return true;
}

static bool make_absent(Binder *binder, int index) {
    HostTensor *tensor = &binder->arguments[index];
    *tensor = model_tensor_at(&binder->entry->arguments[index], binder->dimensions);
    if (binder->request->draws_cotangents && is_cotangent_name(tensor->name))
        return tensor_draw(binder->store, tensor, DRAW_NORMAL, (double[]){0, 1},
                           binder->request->weights.seed, binder->error);
    void *data = tensor_allocate(binder->store, tensor, binder->error);
    size_t size = 0;
    if (data && tensor_byte_size(tensor, &size)) memset(data, 0, size);
    return data != NULL;
}

static bool finish_argument(Binder *binder, int index) {
    if (binder->inputs[index].is_absent) return make_absent(binder, index);
    const ModelTensor *argument = &binder->entry->arguments[index];
    HostTensor *tensor = &binder->arguments[index];
    if (!sample_rate_agree(&binder->rate, tensor, binder->error)) return false;
    for (int axis = 0; axis < argument->rank; axis++)
        if (tensor->shape[axis] != UNKNOWN_EXTENT &&
            formula_evaluate(&argument->shape[axis], binder->dimensions) != tensor->shape[axis])
            return report_mismatch(binder, index);
    tensor->name = argument->name;
    return is_queued(binder, index) ||
           tensor_convert(binder->store, tensor, argument->type, tensor, binder->error);
}

HostTensor *bind_stream_inputs(TensorStore *store, const ModelEntry *entry, const Request *request,
                               int64_t *dimensions, RowQueue **queues, Error *error) {
    Binder binder = {.store = store, .entry = entry, .request = request, .error = error};
    binder.inputs = NEW_ARRAY(store->arena, Input, entry->argument_count + 1);
    binder.arguments = NEW_ARRAY(store->arena, HostTensor, entry->argument_count + 1);
    binder.dimensions = dimensions;
    binder.queues = queues;
    binder.streamed = queues ? entry->streamed : -1;
    binder.rate.hertz = entry->sample_rate;
    binder.origins = NEW_ARRAY(store->arena, const char *, entry->dimension_count + 1);
    bool ok = read_files(&binder, request->inputs) && take_cotangents(&binder);
    for (int i = 0; ok && i < entry->argument_count; i++)
        ok = fit_argument(&binder, i, request->inputs.count > 0);
    if (ok && binder.idle_file)
        ok = fail_as(error, FAULT_INPUT, "%s has no tensor for an argument of `%s`",
                     binder.idle_file, entry->name);
    ok = ok && infer_dimensions(&binder);
    for (int i = 0; ok && i < entry->argument_count; i++)
        ok = finish_argument(&binder, i);
    return ok ? binder.arguments : NULL;
}

HostTensor *bind_inputs(TensorStore *store, const ModelEntry *entry, const Request *request,
                        int64_t *dimensions, Error *error) {
    return bind_stream_inputs(store, entry, request, dimensions, NULL, error);
}
