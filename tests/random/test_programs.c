/* The generated programs themselves: they cover the IR, survive as text, and are well conditioned.
 */
#include "tests/common/ir_text.h"
#include "tests/random/trial.h"

static bool means_the_same_as_text(Subject *subject, void *context) {
    (void)context;
    subject->doing = "printed and parsed";
    Module *module = subject->program.module;
    if (!text_round_trips(subject, module)) return false;
    RandomProgram parsed = {.module = module_of(subject->arena, text_of(module))};
    parsed.batch = parsed.module->dimensions.items[0];
    parsed.time = parsed.module->dimensions.items[1];
    return whole_form_agrees(subject, &parsed, (InterpretOptions){0}, 0);
}

/* With room to spare for the approximations and the other orders of summing that real code has. */
static bool is_well_conditioned(Subject *subject, void *context) {
    (void)context;
    subject->doing = "rounded to float32";
    return whole_form_agrees(subject, &subject->program, (InterpretOptions){.rounds = true},
                             FLOAT32_TOLERANCE / 4);
}

static void programs_survive_as_text(void **state) {
    (void)state;
    check_programs(means_the_same_as_text, NULL, false, 150);
    check_programs_like(means_the_same_as_text, NULL, ALL_TYPES(false), 40);
}

static void programs_are_well_conditioned(void **state) {
    (void)state;
    check_programs(is_well_conditioned, NULL, false, 150);
    check_programs(is_well_conditioned, NULL, true, 100);
    check_programs_like(is_well_conditioned, NULL, ALL_TYPES(false), 40);
}

typedef struct Coverage {
    int kinds[OP_KIND_COUNT];
    int scalars[SCALAR_OP_COUNT][TENSOR_ELEMENT_COUNT];
    int reversed_count, nested_count;
} Coverage;

static void cover(Coverage *coverage, const Block *block, bool is_in_loop) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        coverage->kinds[op->kind]++;
        if (op->kind == OP_ELEMENTWISE)
            coverage->scalars[op->attributes.scalar][LAST(op->operands)->type.element]++;
        coverage->reversed_count += op->kind == OP_RECUR && op->attributes.reverse;
        coverage->nested_count += op->kind == OP_RECUR && is_in_loop;
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            cover(coverage, op->regions[region], is_in_loop || op->kind == OP_RECUR);
    }
}

static void programs_cover_every_operation_and_type(void **state) {
    (void)state;
    Coverage coverage = {0};
    for (uint64_t seed = 1; seed <= 1000; seed++) {
        Arena arena = {0};
        const Module *module = program_generate(&arena, (ProgramOptions){.seed = seed}).module;
        cover(&coverage, module->functions.items[0]->body, false);
        arena_release(&arena);
    }
    /* The interpreter doesn't run a `grad`; test_gradients.c puts one around each program.
     * The optimising passes never meet a `print`, and only they make an `attempt`. */
    for (OpKind kind = 0; kind < OP_KIND_COUNT; kind++)
        if (kind != OP_GRAD && kind != OP_PRINT && kind != OP_ATTEMPT && !coverage.kinds[kind])
            FAIL_TEST("no program has a %s", op_info(kind)->name);
    for (ScalarOp op = 0; op < SCALAR_OP_COUNT; op++)
        for (Element element = 0; element < ELEMENT_BOOL + 1; element++)
            if ((scalar_info(op)->takes >> element & 1) && !coverage.scalars[op][element])
                FAIL_TEST("no program has %s on %s", scalar_info(op)->name, element_name(element));
    assert_true(coverage.reversed_count > 0 && coverage.nested_count > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(programs_cover_every_operation_and_type),
        cmocka_unit_test(programs_survive_as_text),
        cmocka_unit_test(programs_are_well_conditioned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
