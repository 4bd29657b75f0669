/* The verifier refuses each kind of broken module, and names the rule. */
#include "tests/common/ir_text.h"

#include "ir/tensor/verify.h"

static const char *function_with(Arena *arena, const char *ops) {
    return string_format(arena,
                         "sluice-ir dim T variable t parameter w : f32[2]\n"
                         "function f(x, v, i, b) -> () dimensions=[T] {\n"
                         "take %%x : f32[T, 4], %%v : f32[4], %%i : i32[3], %%b : bool[]\n"
                         "%s\nyield }",
                         ops);
}

static void assert_refused(Arena *arena, const char *text, const char *message) {
    Error error = {.arena = arena};
    if (module_parse(arena, source_of(arena, text), &error)) FAIL_TEST("accepted:\n%s", text);
    ASSERT_CONTAINS(error.message, message);
}

static void broken_operations(void **state) {
    static const char *const cases[][2] = {
        {"%0 = parameter name=w : f32[3]", "the result is f32[3], but must be f32[2]"},
        {"%0 = size : i64[]", "'start' is missing"},
        {"%0 = size start=T : i32[]", "must be i64[]"},
        {"%0 = size start=t : i64[]", "'t' is not in scope"},
        {"%0 = iota start=0 : i64[2, 2]", "must be a vector"},
        {"%0 = iota start=0 : i64[-T - 1]", "an extent is negative"},
        {"%0 = add %x, %v : f32[T, 4]", "an operand is f32[T, 4], but must be f32[4]"},
        {"%0 = add %x : f32[T, 4]", "wrong number of operands"},
        {"%0, %1 = negate %v : f32[4], f32[4]", "wrong number of results"},
        {"%0 = exp %i : i32[3]", "i32 operands are not allowed"},
        {"%0 = less %v, %v : f32[4]", "must be bool[4]"},
        {"%0 = select %v, %v, %v : f32[4]", "must be bool[4]"},
        {"%0 = external %v call=g:fi : f32[4]", "must be i32[4]"},
        {"%0 = external %v call=g:fq : f32[4]", "the signature needs"},
        {"%0 = contract %x, %v left=[0, 1] right=[0] axes=[1] : f32[4]", "different extents"},
        {"%0 = contract %x, %v left=[0, 1] right=[1] axes=[] : f32[]", "only one list"},
        {"%0 = contract %x, %v left=[1, 1] right=[1] axes=[] : f32[]", "repeats a label"},
        {"%0 = reduce %x by=subtract axes=[0] : f32[4]", "can't combine"},
        {"%0 = reduce %x by=add axes=[1, 0] : f32[]", "must ascend"},
        {"%0 = reduce %x by=add axes=[2] : f32[T]", "has no axis 2"},
        {"%0 = reshape %x : f32[T, 3]", "number of elements changes"},
        {"%0 = transpose %x axes=[0, 0] : f32[T, T]", "a permutation"},
        {"%0 = broadcast %v axes=[0] : f32[T, 4]", "must be f32[4, 4]"},
        {"%0 = slice %v axis=0 start=2 : f32[3]", "reads outside"},
        {"%0 = slice %v axis=0 start=1 step=-1 : f32[3]", "reads outside"},
        {"%0 = slice %x axis=0 start=T : f32[1, 4]", "reads outside"},
        {"%0 = extend %x axis=0 : f32[9, 5]", "must be f32[T, 5]"},
        {"%0 = window %v axis=0 dilation=2 : f32[3, 2]", "reads outside"},
        {"%0 = window %v axis=0 : f32[1, T]", "must be static"},
        {"%0 = concat %x, %x axis=0 : f32[T, 4]", "must be f32[2*T, 4]"},
        {"%0 = store %v : i32[4]", "must be f32[4]"},
        {"%0 = gather %x, %v axis=0 : f32[4, 4]", "must be integers"},
        {"%0 = gather %x, %i axis=1 count=1 : f32[T]", "paired axes"},
        {"%0 = scatter %v, %i, %v by=add axis=0 : f32[4]", "the third operand"},
        {"%0 = scatter %v, %i, %v by=divide axis=0 : f32[4]", "can't merge"},
        {"%0 = sort %v axis=0 : f32[4]", "must be i64[4]"},
        {"%0, %1 = grad %v : f32[4], f32[4] { take %a : f32[4] yield %a }", "wrong length"},
        {"%0 = custom_gradient %v : f32[4] { take %a : f32[4] yield %a } "
         "backward { take %p : f32[4], %q : f32[4], %r : f32[4] yield %x }",
         "a cotangent"},
        {"%0 = check_index %v length=3 : f32[4]", "f32 operands are not allowed"},
        {"%0 = recur %v count=1 length=T : f32[4] { take %h : f32[4] yield %x }", "a next carry"},
        {"recur %x length=3 { take %s : f32[4] yield }", "a sequence is f32[T, 4]"},
        {"%0 = recur length=3 : f32[T, 4] { yield %v }", "an output is f32[T, 4]"},
        {"%0 = recur length=T : f32[T, 4] { %1 = abs %v : f32[4] yield %1 } %2 = abs %1 : f32[4]",
         "where it is not defined"},
        {"%0 = recur length=T : f32[T] { yield %0 }", "where it is not defined"},
        {"%0 = scan %v count=1 length=T data=0 : f32[4] { take %h : f32[4] yield %h }",
         "each part needs"},
        {"tile start=T length=T piece=4 { yield }", "'T' is bound twice"},
        {"tile start=t length=T piece=0 { yield }", "must be positive"},
        {"%0 = tile axes=[0] start=t length=T piece=4 : f32[t] { yield %v }", "not in scope"},
        {"%0 = if %b : f32[4] { yield %v } else { yield %x }", "a branch's result"},
        {"if %v { yield } else { yield }", "the condition"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(*state, function_with(*state, cases[i][0]), cases[i][1]);
}

static void bounds_that_may_hold_are_accepted(void **state) {
    module_of(*state, function_with(*state, "%0 = slice %x axis=0 start=7 : f32[2, 4]"
                                            "%1 = slice %v axis=0 start=9 : f32[0]"
                                            "%2 = window %x axis=0 : f32[T - 2, 3, 4]"
                                            "%3 = reshape %x : f32[floordiv(T, 2), 8]"));
}

static void broken_signatures(void **state) {
    static const char *const cases[][2] = {
        {"parameter w : f32[] parameter w : f32[]", "'w' is declared twice"},
        {"parameter w : f32[] prepared", "nothing prepares"},
        {"function f() -> () { yield } function f() -> () { yield }", "'f' is defined twice"},
        {"function f(x) -> () { yield }", "needs one name"},
        {"function f(x) -> () { take %x : f32[T] yield }", "'T' is not in scope"},
        {"function f() -> () dimensions=[T] along=T { yield }", "only a streaming form"},
        {"function f() -> () role=reset { yield }", "a dimension to run along"},
        {"function f(x) -> (y) role=push dimensions=[T] along=T { take %x : f32[T] yield %x }",
         "how much it writes"},
        {"function f() -> () role=query dimensions=[T] along=T state=1 { yield }", "is missing"},
        {"function f() -> () role=flush dimensions=[T] along=T written=0 state=1 {"
         "take %s : f32[] %0 = convert %s : i32[] yield %0 }",
         "disagree about the state"},
        {"function p() -> (w) role=prepare { %0 = size start=1 : i64[] yield %0 }",
         "'w' is not a prepared parameter"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(*state, string_format(*state, "sluice-ir dim T %s", cases[i][0]),
                       cases[i][1]);
}

/* Faults that text can't express, but a pass can commit. */
static void broken_links_are_internal_faults(void **state) {
    static const char *const messages[] = {"share an id", "out of range", "point back",
                                           "where it is not defined"};
    for (int fault = 0; fault < COUNT_OF(messages); fault++) {
        Module *module =
            module_of(*state, function_with(*state, "%0 = abs %v : f32[4] %1 = exp %0 : f32[4]"));
        Op **ops = module->functions.items[0]->body->ops.items;
        if (fault == 0) op_result(ops[1])->id = op_result(ops[0])->id;
        if (fault == 1) module->value_count--;
        if (fault == 2) op_result(ops[1])->op = ops[0];
        if (fault == 3) ops[0] = ops[1];
        Error error = {.arena = *state};
        assert_false(module_verify(module, &error));
        assert_int_equal(error.fault, FAULT_INTERNAL);
        ASSERT_CONTAINS(error.message, messages[fault]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(broken_operations),
        ARENA_TEST(bounds_that_may_hold_are_accepted),
        ARENA_TEST(broken_signatures),
        ARENA_TEST(broken_links_are_internal_faults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
