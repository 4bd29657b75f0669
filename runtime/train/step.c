/* A step takes the next batches in order: rank 0's first, then rank 1's. So ranks and accumulation
 * are two ways to cut up one large batch. */
#include "runtime/train/step.h"

#include "runtime/files/element.h"
#include "support/integer.h"

#include <inttypes.h>

static void add_names(Measures *measures, Arena *arena, const BoundCall *call) {
    EACH (i, call->metrics)
        PUSH(arena, measures->names, call->metrics.items[i].name);
    measures->values = NEW_ARRAY(arena, double, measures->names.count + 1);
}

static bool add_buffer(Stepper *stepper, Variable *variable, Error *error) {
    TensorStore *store = stepper->machine.store;
    size_t count = (size_t)tensor_element_count(&variable->tensor);
    SharedBuffer buffer = {variable, store_allocate(store, variable->size, error),
                           store_allocate(store, 2 * count * sizeof(double), error)};
    PUSH(store->arena, stepper->buffers, buffer);
    return buffer.before && buffer.sums;
}

bool stepper_create(Stepper *stepper, const Model *model, const Model *weights,
                    const TrainSettings *settings, Error *error) {
    Machine *machine = &stepper->machine;
    Arena *arena = machine->store->arena;
    const ModelEntry *gradient = model_choose_entry(model, "gradient", error);
    const ModelEntry *update = model_choose_entry(model, "update", error);
    const int64_t *dimensions = update ? parse_dimensions(update, (Strings){0}, error) : NULL;
    stepper->accumulate = settings->accumulate;
    machine->steps = settings->steps;
    if (!gradient || !dimensions ||
        !state_create(&machine->state, machine->store, weights, update, error) ||
        !gradients_create(&machine->gradients, machine->store, gradient, settings->accumulate > 1,
                          error) ||
        !feeds_create(&stepper->training, &stepper->validation, machine, model, settings, error) ||
        !call_bind(&stepper->update, machine, update, dimensions, NULL, error))
        return false;
    add_names(&stepper->trained, arena, &stepper->training.call);
    add_names(&stepper->trained, arena, &stepper->update);
    add_names(&stepper->validated, arena, &stepper->validation.call);
    for (int i = 0; stepper->team->size > 1 && i < stepper->training.call.replaced.count; i++)
        if (!add_buffer(stepper, stepper->training.call.replaced.items[i], error)) return false;
    return true;
}

int64_t stepper_batch_size(const Stepper *stepper) {
    return stepper->training.batch.size * stepper->accumulate * stepper->team->size;
}

static void set_element(Variable *variable, size_t index, double value) {
    Element type = variable->tensor.type;
    if (type != ELEMENT_BOOL && !element_is_float(type)) value = round(value);
    scalar_store(type, variable->now, (int64_t)index, scalar_from_double(type, value));
}

/* Each element becomes its mean over the ranks that changed it. So running statistics are averaged,
 * and a table with a row for each example keeps every rank's rows. */
static void merge_buffer(const SharedBuffer *buffer, const Team *team) {
    HostTensor now = buffer->variable->tensor;
    now.data = buffer->variable->now;
    size_t count = (size_t)tensor_element_count(&now), size = element_bytes(now.type);
    double *sums = buffer->sums, *changes = sums + count;
    for (size_t i = 0; i < count; i++) {
        changes[i] =
            memcmp((const char *)now.data + i * size, (char *)buffer->before + i * size, size) != 0;
        sums[i] = changes[i] > 0 ? host_element_real(host_element(&now, i)) : 0;
    }
    team->sum_doubles(sums, 2 * count);
    for (size_t i = 0; i < count; i++)
        if (changes[i] > 0) set_element(buffer->variable, i, sums[i] / changes[i]);
}

static void clear(Measures *measures) {
    memset(measures->values, 0, (size_t)measures->names.count * sizeof *measures->values);
}

static void add_metrics(double *values, const BoundCall *call, double weight) {
    EACH (i, call->metrics)
        values[i] += weight * *call->metrics.items[i].value;
}

static void fail_broken(const Stepper *stepper, const char *what, const char *how, Error *error) {
    fail_as(error, FAULT_INPUT, "%s is %s at step %" PRId64, what, how,
            stepper->machine.state.position.step + 1);
}

static void sum_gradients(Stepper *stepper, Error *error) {
    Machine *machine = &stepper->machine;
    int64_t size = stepper->training.batch.size, batches = stepper->accumulate;
    int64_t first = machine->state.position.drawn + stepper->team->rank * batches * size;
    clear(&stepper->trained);
    for (int64_t i = 0; i < batches; i++) {
        if (!feed_run(&stepper->training, machine, first + i * size, size, error)) return;
        gradients_add(&machine->gradients, i == 0);
        add_metrics(stepper->trained.values, &stepper->training.call,
                    1 / (double)(batches * stepper->team->size));
    }
}

bool stepper_advance(Stepper *stepper, Error *error) {
    Machine *machine = &stepper->machine;
    const Team *team = stepper->team;
    double *values = stepper->trained.values;
    int own_count = stepper->training.call.metrics.count;
    EACH (i, stepper->buffers) {
        const SharedBuffer *buffer = &stepper->buffers.items[i];
        memcpy(buffer->before, buffer->variable->now, buffer->variable->size);
    }
    sum_gradients(stepper, error);
    if (!team_agree(team, error)) return false;
    team->sum_doubles(values, (size_t)own_count);
    gradients_average(&machine->gradients, team, stepper->accumulate);
    EACH (i, stepper->buffers)
        merge_buffer(&stepper->buffers.items[i], team);

    const Variable *broken = gradients_find_broken(&machine->gradients);
    if (!isfinite(values[0]))
        fail_broken(stepper, "the loss", isnan(values[0]) ? "NaN" : "infinite", error);
    else if (broken)
        fail_broken(stepper,
                    string_format(error->arena, "the gradient of `%s`",
                                  after_prefix(broken->tensor.name, "grad.")),
                    "NaN or infinite", error);
    else
        call_run(&stepper->update, machine, error);
    if (!team_agree(team, error)) return false;
    add_metrics(values + own_count, &stepper->update, 1);
    machine->state.position.step++;
    machine->state.position.drawn += stepper_batch_size(stepper);
    return true;
}

bool stepper_validate(Stepper *stepper, Error *error) {
    Feed *feed = &stepper->validation;
    const Team *team = stepper->team;
    Measures *measures = &stepper->validated;
    int64_t size = feed->batch.size;
    clear(measures);
    for (int64_t first = team->rank * size; first < feed->count; first += team->size * size) {
        int64_t count = smaller(size, feed->count - first);
        if (!feed_run(feed, &stepper->machine, first, count, error)) break;
        add_metrics(measures->values, &feed->call, (double)count);
    }
    if (!team_agree(team, error)) return false;
    team->sum_doubles(measures->values, (size_t)measures->names.count);
    EACH (i, measures->names)
        measures->values[i] /= (double)feed->count;
    if (isnan(measures->values[0]))
        fail_as(error, FAULT_INPUT, "the validation loss is NaN after step %" PRId64,
                stepper->machine.state.position.step);
    return team_agree(team, error);
}
