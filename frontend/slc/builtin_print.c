/* `print`. It is only recorded if the options ask for it, so no product and no optimising pass
 * meets one. Nor is it recorded in a region that a pass will take apart, such as a gradient's. */
#include "frontend/slc/builtin.h"

#include <limits.h>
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
    return object_is_tensor(object) || (object_is_numeric(object) && !object_is_constant(object));
}

/* A complex tensor goes as pairs, which are shown as such once the list of positions is full. */
static void add_operand(Elaborator *e, Op *print, const Object *leaf) {
    Axes *complex_positions = &print->attributes.axes;
    bool is_complex = leaf->kind == OBJECT_COMPLEX;
    if (is_complex && complex_positions->count < MAX_RANK && print->operands.count <= SCHAR_MAX)
        axes_push(complex_positions, print->operands.count);
    PUSH(e->arena, print->operands,
         is_complex ? to_pairs(e, leaf) : expect_tensor(e, leaf, "what is printed"));
}

/* Adds what only run time knows to the print's operands, and says whether there was any. */
static bool take_values(Elaborator *e, const Object *item, Op *print) {
    Objects leaves = leaves_of(e, item);
    bool has_any = false;
    EACH (i, leaves)
        has_any |= is_run_time(leaves.items[i]);
    EACH (i, leaves)
        if (has_any && object_is_arithmetic(leaves.items[i]))
            add_operand(e, print, leaves.items[i]);
    return has_any;
}

static void record_print(Elaborator *e, Objects items) {
    Op pattern = {.kind = OP_PRINT};
    Text words = {.arena = e->arena};
    EACH (i, items)
        if (!take_values(e, items.items[i], &pattern))
            text_format(&words, "%s%s", words.length ? " " : "",
                        object_text(e->arena, items.items[i]));
    const char *label = words.length ? NULL : arguments_text(e);
    pattern.attributes.text = label ? label : text_string(&words);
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
