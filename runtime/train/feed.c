/* Chooses between files and the generator, splits off the validation data, and picks examples. */
#include "runtime/train/feed.h"

#include "runtime/train/padding.h"
#include "support/integer.h"

#include <inttypes.h>
#include <math.h>

enum { GENERATED_VALIDATION_SIZE = 256 };

/* A relative change of the loss that rounding can explain. */
static const double PADDING_TOLERANCE = 1e-5;

typedef struct Setup {
    Machine *machine;
    const Model *model;
    const TrainSettings *settings;
    Error *error;
} Setup;

static bool takes_data(const Model *model, const char *name) {
    for (const ModelEntry *entry = model->entries; entry < model->entries + model->entry_count;
         entry++) {
        int found = model_tensor_find(entry->arguments, entry->argument_count, name);
        if (found >= 0 && is_data_argument(&entry->arguments[found])) return true;
    }
    return false;
}

static bool check_names(const Setup *setup, const char *flag, Strings assignments) {
    EACH (i, assignments) {
        const char *name = assignment_split(setup->error->arena, assignments.items[i]).name;
        if (name && !takes_data(setup->model, name))
            return fail_as(setup->error, FAULT_USAGE, "%s: the loss has no batch argument `%s`",
                           flag, name);
    }
    return true;
}

static bool check_flags(const Setup *setup) {
    const TrainSettings *settings = setup->settings;
    EACH (i, settings->offsets)
        if (!assignment_split(setup->error->arena, settings->offsets.items[i]).name)
            return fail_as(setup->error, FAULT_USAGE, "--offset takes NAME=N, not `%s`",
                           settings->offsets.items[i]);
    return check_names(setup, "-i", settings->inputs) &&
           check_names(setup, "--validation-input", settings->validation_inputs) &&
           check_names(setup, "--offset", settings->offsets);
}

static bool find_examples(Feed *feed, const Setup *setup, DataFiles *files) {
    Machine *machine = setup->machine;
    Error *error = setup->error;
    if (files->count) {
        feed->kind = FEED_FILES;
        return sizes_check_columns_fixed(&feed->sizes, &feed->batch, error) &&
               dataset_create(&feed->dataset, &feed->batch, machine->store, files,
                              setup->settings->offsets, error);
    }
    if (!feed->batch.columns.count) return batch_allocate(&feed->batch, machine->store, error);
    const ModelEntry *sample =
        model_choose_entry(setup->model, "sample", &(Error){.arena = error->arena});
    if (!sample)
        return fail_as(error, FAULT_USAGE,
                       "training needs data: files from -i, or an entry `sample` in the model");
    feed->kind = FEED_GENERATOR;
    return generator_create(&feed->generator, &feed->batch, machine, sample, feed->sizes.first,
                            error);
}

static bool create(Feed *feed, const Setup *setup, const char *name, DataFiles *files) {
    const ModelEntry *entry = model_choose_entry(setup->model, name, setup->error);
    Batch *batch = &feed->batch;
    feed->seed = setup->settings->weights.seed;
    return entry &&
           sizes_create(&feed->sizes, setup->machine, setup->model, entry,
                        setup->settings->dimensions, setup->error) &&
           batch_describe(batch, entry, feed->sizes.first, setup->error) &&
           find_examples(feed, setup, files) &&
           call_bind(&feed->call, setup->machine, entry, batch->dimensions, batch, setup->error);
}

static bool count_examples(Feed *feed, Error *error) {
    const Dataset *dataset = &feed->dataset;
    if (feed->kind != FEED_FILES) return true;
    feed->count = dataset_count(dataset, feed->is_validation ? dataset->stride : 1);
    if (!feed->count && dataset->sequences)
        return fail_as(error, FAULT_INPUT, "--validation leaves none of the %d sequences for %s",
                       dataset->sequences->count, feed->is_validation ? "validation" : "training");
    return feed->count ||
           fail_as(error, FAULT_INPUT,
                   "the %s data has %" PRId64 " positions, but one example takes %" PRId64,
                   feed->is_validation ? "validation" : "training", dataset->end - dataset->begin,
                   dataset->span);
}

/* An entry that can't take the last, smaller batch goes without it. */
static bool limit_validation(Feed *feed, int64_t limit, Error *error) {
    if (feed->kind != FEED_FILES) feed->count = limit ? limit : GENERATED_VALIDATION_SIZE;
    if (limit) feed->count = smaller(feed->count, limit);
    int64_t rest = feed->count % feed->batch.size;
    if (!rest || batch_resize(&feed->batch, rest)) return true;
    feed->count -= rest;
    return feed->count ||
           fail_as(error, FAULT_INPUT,
                   "there are %" PRId64 " validation examples, but a batch takes %" PRId64, rest,
                   feed->batch.size);
}

bool feeds_create(Feed *training, Feed *validation, Machine *machine, const Model *model,
                  const TrainSettings *settings, Error *error) {
    Setup setup = {machine, model, settings, error};
    DataFiles files = {0}, others = {0};
    SampleRate rate = {.hertz = model->entries->sample_rate};
    const WeightSources *weights = &settings->weights;
    if (!check_flags(&setup) ||
        !data_files_read(&files, machine->store, settings->inputs, weights, &rate, error) ||
        !data_files_read(&others, machine->store, settings->validation_inputs, weights, &rate,
                         error) ||
        !create(training, &setup, "gradient", &files))
        return false;
    double fraction = settings->validation_fraction;
    if (files.count && !others.count && fraction == 0)
        return data_files_report(&files, error) && count_examples(training, error);

    validation->is_validation = true;
    if (!create(validation, &setup, "evaluate", others.count ? &others : &files) ||
        !data_files_report(&files, error) || !data_files_report(&others, error))
        return false;
    if (fraction > 0) {
        training->dataset.end -= llround(fraction * (double)training->dataset.end);
        validation->dataset.begin = training->dataset.end;
    }
    return count_examples(training, error) && count_examples(validation, error) &&
           limit_validation(validation, settings->validation_size, error);
}

/* A validation on fewer examples than there are spreads them evenly. */
static int64_t position_of(const Feed *feed, int64_t number) {
    const Dataset *dataset = &feed->dataset;
    if (!feed->is_validation) return order_shuffled(feed->seed, feed->count, number);
    int64_t all = dataset_count(dataset, dataset->stride);
    int64_t chosen = number * (all / feed->count) + number * (all % feed->count) / feed->count;
    return dataset->begin + chosen * dataset->stride;
}

static bool draw_sizes(Feed *feed, Machine *machine, int64_t first, Error *error) {
    Purpose purpose = feed->is_validation ? FOR_VALIDATION_SIZES : FOR_TRAINING_SIZES;
    Generator *generator = &feed->generator;
    if (!sizes_draw(&feed->sizes, machine, order_key(feed->seed, purpose, first), error) ||
        !sizes_apply(&feed->sizes, feed->batch.entry, feed->batch.dimensions, error) ||
        !batch_reshape(&feed->batch, machine->store, error))
        return false;
    return feed->kind != FEED_GENERATOR ||
           (sizes_apply(&feed->sizes, generator->call.job.entry, generator->dimensions, error) &&
            generator_reshape(generator, &feed->batch, machine->store, error));
}

/* Notes which sequences the batch takes, and sizes it for them. */
static bool choose_sequences(Feed *feed, TensorStore *store, int64_t first, int64_t count,
                             Error *error) {
    Sequences *sequences = feed->dataset.sequences;
    sequences->chosen.count = 0;
    for (int64_t row = 0; row < count; row++)
        PUSH(store->arena, sequences->chosen, (int)position_of(feed, first + row));
    padding_fit(sequences, &feed->batch);
    return batch_reshape(&feed->batch, store, error);
}

/* Runs the first batch that has padding with other values there too, to see if the loss minds. The
 * trial replaces no buffer, so a run's results don't depend on when it was resumed. */
static bool run_checking_padding(Feed *feed, Machine *machine, Error *error) {
    const float *loss = feed->call.metrics.items[0].value;
    BoundCall trial = feed->call;
    trial.replaced.count = 0;
    feed->has_checked_padding = true;
    padding_fill(feed->dataset.sequences, &feed->batch, PAD_WITH_REPEATS);
    double other = call_run(&trial, machine, &(Error){.arena = error->arena}) ? *loss : NAN;
    padding_fill(feed->dataset.sequences, &feed->batch, PAD_WITH_ZEROS);
    if (!call_run(&feed->call, machine, error)) return false;
    if (fabs(other - *loss) > PADDING_TOLERANCE * fabs((double)*loss))
        print_note(
            string_format(error->arena,
                          "padding enters the %s loss: it is %g with zeros after the ends of "
                          "the sequences, but %g with other values there; mask those positions",
                          feed->is_validation ? "validation" : "training", *loss, other));
    return true;
}

bool feed_run(Feed *feed, Machine *machine, int64_t first, int64_t count, Error *error) {
    Purpose sample = feed->is_validation ? FOR_VALIDATION_SAMPLE : FOR_TRAINING_SAMPLE;
    Purpose loss = feed->is_validation ? FOR_VALIDATION_LOSS : FOR_TRAINING_LOSS;
    if (feed->sizes.drawn.count && !draw_sizes(feed, machine, first, error)) return false;
    const Sequences *sequences = feed->dataset.sequences;
    if (sequences && !choose_sequences(feed, machine->store, first, count, error)) return false;
    for (int64_t row = 0; row < count; row++) {
        if (feed->kind == FEED_FILES)
            dataset_take(&feed->dataset, position_of(feed, first + row), &feed->batch, row);
        else
            batch_set_number(&feed->batch, row, first + row);
    }
    if (feed->kind == FEED_GENERATOR && !generator_fill(&feed->generator, &feed->batch, machine,
                                                        feed->seed, sample, first, count, error))
        return false;
    if (feed->is_validation) batch_resize(&feed->batch, count);
    machine->key = order_key(feed->seed, loss, first);
    if (sequences && padding_fill(sequences, &feed->batch, PAD_WITH_ZEROS) &&
        !feed->has_checked_padding)
        return run_checking_padding(feed, machine, error);
    return call_run(&feed->call, machine, error);
}

const char *feed_text(Arena *arena, const Feed *feed) {
    Text text = {.arena = arena};
    if (feed->count) text_format(&text, "%" PRId64 " ", feed->count);
    if (feed->dataset.sequences) {
        text_append(&text, "sequences");
        if (!feed->is_validation) sequences_describe(&text, feed->dataset.sequences);
        return text_string(&text);
    }
    if (feed->kind != FEED_FILES || feed->dataset.span == 1) {
        text_append(&text, feed->kind == FEED_FILES ? "rows" : "generated examples");
        return text_string(&text);
    }
    text_append(&text, "windows");
    for (int i = 0; !feed->is_validation && i < feed->batch.columns.count; i++) {
        const Window *window = &feed->dataset.windows[i];
        text_format(&text, "%s%s %" PRId64 "..%" PRId64, i ? ", " : " (",
                    feed->batch.columns.items[i].argument->name, window->offset,
                    window->offset + window->length);
    }
    if (!feed->is_validation) text_append(&text, ")");
    return text_string(&text);
}
