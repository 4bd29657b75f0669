/* Random steps that scale, read and write a matrix state are chunked, and then agree with the
 * interpreter: whole, streamed and differentiated. */
#include "tests/common/test.h"
#include "tests/random/compiled.h"

#include "passes/pipeline.h"

enum { USUAL_SEEDS = 8 };

static bool is_chunked(Subject *subject) {
    Module *module = subject_copy(subject).module;
    PassOptions options = {.prefix = "random", .verify = true};
    subject->doing = "in the passes";
    if (!platform_from_name("sse2", &options.platform, subject->error) ||
        !run_graph_passes(module, &options, subject->error))
        return false;
    const char *reason = "no reason is given";
    EACH (i, module->remarks) {
        const Remark *remark = &module->remarks.items[i];
        if (string_equal(remark->pass, "chunks")) return true;
        if (string_equal(remark->pass, "matrix-states")) reason = remark->text;
    }
    /* The cost model may prefer steps, though not for the seeds that always run. */
    if (subject->program.options.seed > USUAL_SEEDS && strstr(reason, "steps cost less"))
        return true;
    return fail(subject->error, (Span){0}, "the loop has no chunks: %s", reason);
}

static bool chunks_agree(Subject *subject, void *context) {
    return is_chunked(subject) && compiled_agrees(subject, context);
}

static bool gradient_of_chunks_agrees(Subject *subject, void *context) {
    return subject_differentiate(subject, 1) && chunks_agree(subject, context);
}

static void check_matrices(Property *property, ProgramOptions options, int default_count) {
    options.has_matrix = true;
    check_programs_like(property, NULL, options, default_count);
}

static void whole_runs_agree_with_the_interpreter(void **state) {
    (void)state;
    check_matrices(chunks_agree, (ProgramOptions){0}, USUAL_SEEDS);
}

static void streams_agree_with_the_interpreter(void **state) {
    (void)state;
    check_matrices(chunks_agree, (ProgramOptions){.streams = true}, 6);
}

static void gradients_agree_with_the_interpreter(void **state) {
    (void)state;
    check_matrices(gradient_of_chunks_agrees, (ProgramOptions){0}, 6);
}

static void states_of_doubles_agree(void **state) {
    (void)state;
    check_matrices(chunks_agree, ALL_TYPES(false), 2);
    check_matrices(chunks_agree, ALL_TYPES(true), 1);
    check_matrices(gradient_of_chunks_agrees, ALL_TYPES(false), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_runs_agree_with_the_interpreter),
        cmocka_unit_test(streams_agree_with_the_interpreter),
        cmocka_unit_test(gradients_agree_with_the_interpreter),
        cmocka_unit_test(states_of_doubles_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
