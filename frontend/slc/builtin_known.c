/* Turns tensors whose contents are known back into compile-time numbers, for the model and for a
 * trial run (see frontend.h). */
#include "frontend/slc/builtin.h"

/* The number as a compile-time object, or NULL if no such object can express it. */
static const Object *number_object(Elaborator *e, Element element, Number number) {
    bool is_integer = element != ELEMENT_BOOL && !element_is_float(element);
    const Size *decided = number.obstacle && is_integer ? decided_size_of(e, number) : NULL;
    if (decided) return make_size(e, decided);
    if (number.obstacle || (number.size && !is_integer)) return NULL;
    if (number.size) return make_size(e, number.size);
    if (is_integer) return make_integer(e, number.scalar.integer);
    return element == ELEMENT_BOOL ? make_bool(number.scalar.integer)
                                   : make_real(e, number.scalar.real);
}

_Noreturn void reject_unknown(Elaborator *e, const char *what, const Contents *contents) {
    const Value *obstacle = contents_obstacle(contents);
    const char *argument = obstacle && !obstacle->op ? obstacle->name : NULL;
    if (e->options->trial) e->options->trial->deciding_argument = argument;
    reject(e, "%s must be known at compile time, but depends on %s", what,
           argument   ? string_format(e->arena, "`%s`", argument)
           : obstacle ? "data"
                      : "run-time dimensions");
}

static const Object *builtin_known_elements(Elaborator *e, const Builtin *builtin,
                                            const Object *const *arguments) {
    (void)builtin;
    const Contents *contents = contents_of(&e->inspector, expect_tensor(e, arguments[0], "`x`"));
    int count = listed_count(&contents->type.shape);
    Objects items = {0};
    for (int i = 0; i < count; i++) {
        const Object *item =
            number_object(e, contents->type.element, contents->items[contents->is_filled ? 0 : i]);
        if (item) PUSH(e->arena, items, item);
    }
    spend_steps(e, items.count);
    if (items.count == count) return make_list(e, items);
    if (arguments[1]) reject_unknown(e, expect_string(e, arguments[1], "`needed_as`"), contents);
    return make_none();
}

static const Object *builtin_known_fill(Elaborator *e, const Builtin *builtin,
                                        const Object *const *arguments) {
    (void)builtin;
    const Contents *contents = contents_of(&e->inspector, expect_tensor(e, arguments[0], "`x`"));
    const Number *items = contents->items;
    EACH (i, *contents)
        if (items[i].obstacle || items[i].size != items->size ||
            (!items->size && items[i].scalar.integer != items->scalar.integer))
            return make_none();
    const Object *fill = contents->count ? number_object(e, contents->type.element, *items) : NULL;
    return fill ? fill : make_none();
}

static const Object *builtin_known_quotient(Elaborator *e, const Builtin *builtin,
                                            const Object *const *arguments) {
    (void)builtin;
    const Value *x = expect_tensor(e, arguments[0], "`x`");
    if (!value_defined_by(x, OP_ELEMENTWISE) || x->op->attributes.scalar != SCALAR_DIVIDE)
        return make_none();
    return make_pair(e, make_tensor(e, op_operand(x->op, 0)), make_tensor(e, op_operand(x->op, 1)));
}

const Builtin known_builtins[] = {
    {"known_elements", "x needed_as?", builtin_known_elements, 0},
    {"known_fill", "x", builtin_known_fill, 0},
    {"known_quotient", "x", builtin_known_quotient, 0},
    {0},
};

static bool is_worth_noting(const Type *type) {
    int count = listed_count(&type->shape);
    return count >= 0 && count <= (element_is_float(type->element) ? 1 : 2 * MAX_RANK);
}

bool is_in_trial_run(const Elaborator *e) {
    return e->options->trial && e->builder.span.source == e->files.items[0]->source;
}

void note_trial_assignment(Elaborator *e, const char *name, const Object *object) {
    TrialRun *trial = e->options->trial;
    if (!is_in_trial_run(e) || !e->is_in_entry) return;
    bool is_first = !map_get_string(&trial->assigned, name);
    map_set_string(e->arena, &trial->assigned, name, name);
    const Contents *contents =
        is_first && object->kind == OBJECT_TENSOR && is_worth_noting(&object->value->type)
            ? contents_of(&e->inspector, object->value)
            : NULL;
    /* The text has no name for a size that the data decides. */
    for (int i = 0; contents && i < contents->count; i++) {
        const Object *item = number_object(e, contents->type.element, contents->items[i]);
        if (!item || (item->kind == OBJECT_INTEGER && mentions_decided(e, item->size)))
            contents = NULL;
    }
    map_set_string(e->arena, &trial->contents, name, contents);
}
