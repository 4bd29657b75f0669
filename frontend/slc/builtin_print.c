/* `print`. It is only recorded if the options ask for it, so no product and no optimising pass
 * meets one. Nor is it recorded in a region that a pass will take apart, such as a gradient's. */
#include "frontend/slc/builtin.h"

#include <string.h>

static bool records_prints(const Elaborator *e) {
    return e->options->prints && !e->quiet_depth;
}

/* The text between the call's brackets, or NULL if it doesn't end on its line. */
static const char *arguments_text(Elaborator *e) {
    const char *call = span_text(e->arena, e->builder.span), *open = strchr(call, '(');
    if (!open || !string_ends_with(call, ")")) return NULL;
    return string_copy(e->arena, open + 1, strlen(open) - 2);
}

static bool is_run_time(const Object *object) {
    return object_is_numeric(object) && !object_is_constant(object);
}

/* Adds what only run time knows to `values`, and says whether there was any. */
static bool take_values(Elaborator *e, const Object *item, Values *values) {
    Objects leaves = leaves_of(e, item);
    bool has_any = false;
    EACH (i, leaves)
        has_any |= is_run_time(leaves.items[i]);
    EACH (i, leaves)
        if (has_any && object_is_numeric(leaves.items[i]))
            PUSH(e->arena, *values, expect_tensor(e, leaves.items[i], "what is printed"));
    return has_any;
}

static void record_print(Elaborator *e, Objects items) {
    Values values = {0};
    Text words = {.arena = e->arena};
    EACH (i, items)
        if (!take_values(e, items.items[i], &values))
            text_format(&words, "%s%s", words.length ? " " : "",
                        object_text(e->arena, items.items[i]));
    const char *label = words.length ? NULL : arguments_text(e);
    Op pattern = {OP_PRINT, {.text = label ? label : text_string(&words)}, .operands = values};
    build_op(&e->builder, &pattern, &(Type){.element = ELEMENT_BOOL}, 1);
}

static const Object *builtin_print(Elaborator *e, const Builtin *builtin,
                                   const Object *const *arguments) {
    (void)builtin;
    Objects items = arguments[0]->items;
    e->print_count++;
    if (records_prints(e)) record_print(e, items);
    for (int i = items.count - 1; i >= 0; i--)
        if (items.items[i]->kind != OBJECT_STRING) return items.items[i];
    return make_none();
}

bool execute_print(Elaborator *e, const Scope *scope, const Expression *call) {
    const Object *callee =
        call->left->kind == EXPRESSION_NAME ? scope_lookup(scope, call->left->text) : NULL;
    if (!callee || callee->kind != OBJECT_BUILTIN || callee->builtin->run != builtin_print)
        return false;
    if (records_prints(e))
        evaluate(e, scope, call);
    else
        e->print_count++;
    return true;
}

const Object *call_quietly(Elaborator *e, const Object *function, Objects arguments) {
    e->quiet_depth++;
    const Object *result = call_in_region(e, function, arguments);
    e->quiet_depth--;
    return result;
}

void repeat_for_prints(Elaborator *e, const Object *function, Objects arguments, int64_t before) {
    if (records_prints(e) && e->print_count != before) call_in_region(e, function, arguments);
}

const Builtin print_builtins[] = {
    {"print", "...items", builtin_print, 0},
    {0},
};
