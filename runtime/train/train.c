/* Takes steps until the run is done or asked to stop. All ranks take the same decisions, and rank 0
 * alone prints and writes. */
#include "runtime/train/train.h"

#include "runtime/run/interrupt.h"
#include "runtime/train/goal.h"
#include "runtime/train/progress.h"
#include "runtime/train/records.h"

#include <inttypes.h>

typedef enum Ending { NOT_YET, FINISHED, GOALS_MET, OUT_OF_TIME, INTERRUPTED } Ending;

typedef struct Run {
    const TrainSettings *settings;
    const Team *team;
    bool leads;
    Stepper stepper;
    State *state;
    Goals goals;
    Records records;
    Progress progress;
    Ending ending;
    int64_t validated_step; /* or -1 */
    Error *error;
} Run;

static bool validates(const Run *run) {
    return run->stepper.validated.names.count > 0;
}

static void print_plan(const Run *run) {
    Arena *arena = run->error->arena;
    const Stepper *stepper = &run->stepper;
    int64_t trained = 0;
    EACH (i, stepper->machine.gradients.variables)
        trained += tensor_element_count(&stepper->machine.gradients.variables.items[i]->tensor);
    fprintf(stderr, "training %" PRId64 " parameters on %s, %" PRId64 " a step", trained,
            feed_text(arena, &stepper->training), stepper_batch_size(stepper));
    if (run->team->size > 1) fprintf(stderr, " over %d ranks", run->team->size);
    if (validates(run))
        fprintf(stderr, "; validating on %s", feed_text(arena, &stepper->validation));
    fputc('\n', stderr);
    if (run->state->position.step)
        fprintf(stderr, "resuming %s at step %" PRId64 "\n", run->settings->checkpoint,
                run->state->position.step);
}

static bool load_state(Run *run, const Trainable *trainable) {
    const TrainSettings *settings = run->settings;
    return records_resume(&run->records, run->state, run->error) &&
           (run->state->position.step ||
            state_initialise(run->state, trainable->weights, &settings->weights, run->error)) &&
           records_check_writable(&run->records, run->error) &&
           journal_open(&run->records.journal, settings->metrics, &run->stepper, run->error);
}

static bool start(Run *run, const Trainable *trainable) {
    const Engine *engine = run->stepper.machine.engine;
    Error *error = run->error;
    const void *no_weights[1] = {NULL};
    if (stepper_create(&run->stepper, trainable->model, trainable->weights, run->settings, error) &&
        goals_parse(&run->goals, run->settings, run->stepper.validated.names, error))
        engine->load_weights(engine->self, no_weights, error);
    if (!team_agree(run->team, error)) return false;
    if (run->leads) load_state(run, trainable);
    if (!team_agree(run->team, error)) return false;
    state_share(run->state, run->team);
    state_keep(run->state, engine->device, error);
    if (!team_agree(run->team, error)) return false;
    interrupt_listen(false);
    if (run->leads) print_plan(run);
    progress_start(&run->progress, run->state->position.step, run->settings->steps);
    return true;
}

static bool validate(Run *run) {
    if (!stepper_validate(&run->stepper, run->error)) return false;
    run->validated_step = run->state->position.step;
    if (goals_are_met(run->goals, &run->stepper.validated)) run->ending = GOALS_MET;
    return true;
}

/* A run that had met its goals stays done. */
static bool check_already_done(Run *run) {
    int64_t step = run->state->position.step;
    if (step >= run->settings->steps) run->ending = FINISHED;
    bool is_due =
        run->ending || (step && run->goals.count && step % run->settings->validate_every == 0);
    return !is_due || !validates(run) || validate(run);
}

/* Ranks differ in their clocks, and a signal may reach just one. */
static Ending requested_ending(const Run *run) {
    double limit = run->settings->time_limit;
    double votes[] = {interrupt_is_pending(),
                      limit > 0 && progress_seconds(&run->progress) >= limit};
    run->team->sum_doubles(votes, COUNT_OF(votes));
    return votes[0] > 0 ? INTERRUPTED : votes[1] > 0 ? OUT_OF_TIME : NOT_YET;
}

/* The best weights are written before the checkpoint that counts them as written. */
static bool record_step(Run *run) {
    Records *records = &run->records;
    Position *position = &run->state->position;
    const Stepper *stepper = &run->stepper;
    const Measures *validated = run->validated_step == position->step ? &stepper->validated : NULL;
    journal_add(&records->journal, stepper, progress_seconds(&run->progress), validated != NULL);
    if (progress_step(&run->progress, position->step, stepper->trained.values[0], validated) &&
        !journal_flush(&records->journal, run->error))
        return false;
    if (validated && validated->values[0] < position->best_loss) {
        position->best_loss = validated->values[0];
        if (!records_save_weights(records, run->settings->best, run->state, run->error))
            return false;
    }
    bool is_due = run->ending || position->step % run->settings->checkpoint_every == 0;
    return !is_due || records_save(records, run->state, run->error);
}

static bool take_step(Run *run) {
    if (!stepper_advance(&run->stepper, run->error)) return false;
    int64_t step = run->state->position.step;
    run->ending = step == run->settings->steps ? FINISHED : requested_ending(run);
    bool is_due = run->ending == FINISHED || run->ending == OUT_OF_TIME ||
                  step % run->settings->validate_every == 0;
    if (is_due && validates(run) && !validate(run)) return false;
    if (run->leads) record_step(run);
    return team_agree(run->team, run->error);
}

static void print_ending(const Run *run) {
    static const char *const texts[] = {[FINISHED] = "finished",
                                        [GOALS_MET] = "reached the target",
                                        [OUT_OF_TIME] = "reached the time limit",
                                        [INTERRUPTED] = "interrupted"};
    const Measures *validated = &run->stepper.validated;
    int64_t step = run->state->position.step;
    fprintf(stderr, "%s at step %" PRId64 "; the checkpoint is %s\n", texts[run->ending], step,
            run->settings->checkpoint);
    printf("step %" PRId64 "\n", step);
    for (int i = 0; run->validated_step == step && i < validated->names.count; i++)
        printf("validation_%s %.6g\n", validated->names.items[i], validated->values[i]);
}

/* Says what a failed run leaves, and draws how it got there. */
static void report_failure(Run *run) {
    Error *error = run->error;
    int64_t saved = run->records.saved_step;
    if (run->leads) records_plot(&run->records, &(Error){.arena = error->arena});
    run->team->broadcast(&saved, sizeof saved);
    if (error->message && saved)
        error->message = string_format(error->arena, "%s; %s keeps step %" PRId64, error->message,
                                       run->settings->checkpoint, saved);
}

static bool run_to_end(Run *run) {
    bool ok = check_already_done(run);
    while (ok && !run->ending)
        ok = take_step(run);
    progress_clear(&run->progress);
    if (!ok) {
        report_failure(run);
        return false;
    }
    if (run->leads &&
        records_save_weights(&run->records, run->settings->exported, run->state, run->error))
        print_ending(run);
    return team_agree(run->team, run->error);
}

bool train(const Trainable *trainable, const Engine *engine, const TrainSettings *settings,
           const Team *team, Error *error) {
    TensorStore store = {.arena = error->arena};
    Run *run = NEW(error->arena, Run);
    *run = (Run){.settings = settings,
                 .team = team,
                 .leads = team->rank == 0,
                 .stepper = {.team = team, .machine = {.engine = engine, .store = &store}},
                 .state = &run->stepper.machine.state,
                 .records = {.settings = settings,
                             .identity = {trainable->fingerprint, settings->weights.seed}},
                 .validated_step = -1,
                 .error = error};
    bool ok = start(run, trainable) && run_to_end(run);
    journal_close(&run->records.journal);
    store_release(&store);
    return ok;
}
