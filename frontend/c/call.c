/* Calls: inlined, taken from the table of libm, or left to the linker. Also errors and limits. */
#include "frontend/c/libm.h"
#include "frontend/c/translator.h"

#include <string.h>

enum { DEPTH_LIMIT = 2000, STEP_LIMIT = 500 * 1000, VALUE_LIMIT = 1000 * 1000 };

void c_reject(Translator *t, const char *format, ...) {
    Text message = {.arena = t->arena};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&message, format, arguments);
    va_end(arguments);
    bail_out(t->imports->bailout, t->builder->span, "%s", text_string(&message));
}

void c_point_at(Translator *t, Span span) {
    span.caller = t->frame->site;
    t->builder->span = span;
}

void c_spend_steps(Translator *t, int64_t count) {
    t->steps += count;
    if (t->steps > STEP_LIMIT || t->builder->module->value_count > VALUE_LIMIT)
        c_reject(t, "this is too large once its loops are unrolled and its calls inlined");
}

void c_enter(Translator *t, const CNode *node) {
    c_point_at(t, node->span);
    c_spend_steps(t, 1);
    if (node->kind == C_REFUSED) c_reject(t, "%s", node->refusal);
    if (++t->depth > DEPTH_LIMIT) c_reject(t, "calls and expressions are nested too deeply");
}

void c_leave(Translator *t) {
    t->depth--;
}

Value *c_constant(Translator *t, CType type, Scalar value) {
    Element element = c_holder(type);
    if (!element_is_float(element)) value = scalar_convert(ELEMENT_I64, element, value);
    return build_splat(t->builder, (Type){element, t->shape}, value);
}

static bool is_number(CType type) {
    return type.kind != C_OTHER && type.kind != C_VOID;
}

void c_check_signature(CImports *imports, const CFunction *function) {
    Span span = function->span;
    span.caller = arena_copy(imports->builder->module->arena, &imports->builder->span, sizeof span);
    if (function->refusal)
        bail_out(imports->bailout, span, "`%s` %s", function->name, function->refusal);
    if (!is_number(function->result))
        bail_out(imports->bailout, span, "`%s` returns `%s`, but must return a number",
                 function->name, function->result.spelling);
    EACH (i, function->parameters) {
        const CVariable *parameter = function->parameters.items[i];
        if (parameter->refusal)
            bail_out(imports->bailout, span, "argument %d of `%s` %s", i + 1, function->name,
                     parameter->refusal);
    }
}

static char signature_letter(CType type) {
    if (type.kind == C_BOOL) return 'b';
    if (type.kind == C_REAL) return type.bits == 32 ? 'f' : 'd';
    if (type.bits == 8) return type.kind == C_SIGNED ? 'c' : 'C';
    if (type.bits == 16) return type.kind == C_SIGNED ? 's' : 'S';
    return type.bits == 32 ? 'i' : 'l';
}

static const External *declare_external(Translator *t, const CFunction *function) {
    int arity = function->parameters.count;
    if (!arity)
        c_reject(t, "`%s` has no body and no arguments, but may depend on nothing else",
                 function->name);
    char *signature = NEW_ARRAY(t->arena, char, arity + 2);
    signature[0] = signature_letter(function->result);
    EACH (i, function->parameters)
        signature[i + 1] = signature_letter(function->parameters.items[i]->type);
    External *external = map_get_string(&t->imports->externals, function->symbol);
    if (external && !string_equal(external->signature, signature))
        c_reject(t, "another file declares `%s` with other types", function->name);
    if (external) return external;
    external = NEW(t->arena, External);
    *external = (External){function->symbol, arity, signature};
    map_set_string(t->arena, &t->imports->externals, function->symbol, external);
    return external;
}

static Value *inline_body(Translator *t, const CFunction *function, Values arguments) {
    for (const Frame *frame = t->frame; frame; frame = frame->caller)
        if (frame->function == function)
            c_reject(t, "`%s` is recursive, so it can't be translated", function->name);
    c_spend_steps(t, function->slot_count / SLOTS_IN_A_STEP);
    Frame *caller = t->frame;
    Frame frame = {function, arena_copy(t->arena, &t->builder->span, sizeof(Span)), caller,
                   .path = {c_constant(t, C_BOOL_TYPE, (Scalar){.integer = 1}),
                            NEW_ARRAY(t->arena, Value *, function->slot_count + 1)}};
    EACH (i, arguments)
        frame.path.slots[function->parameters.items[i]->slot] = arguments.items[i];
    t->frame = &frame;
    c_execute(t, function->body);
    c_point_at(t, function->span);
    if (frame.path.is_taken) c_reject(t, "`%s` can end without a `return`", function->name);
    Value *result = LAST(frame.exits).result;
    for (int i = frame.exits.count - 2; i >= 0; i--)
        result = c_select(t->builder, frame.exits.items[i].is_taken, frame.exits.items[i].result,
                          result);
    t->frame = caller;
    t->builder->span = *frame.site;
    return result;
}

static CType type_of(const Value *value) {
    Element element = value->type.element;
    if (element == ELEMENT_BOOL) return C_BOOL_TYPE;
    return (CType){element_is_float(element) ? C_REAL : C_SIGNED, 8 * element_bytes(element), NULL};
}

CValue c_invoke(Translator *t, const CFunction *function, const CValue *arguments, int count) {
    if (!function->body) {
        Value *result = c_call_library(t->builder, function->name, arguments, count);
        if (result && is_number(function->result))
            return c_convert(t->builder, (CValue){type_of(result), result}, function->result);
        if (!strncmp(function->name, "__builtin_", strlen("__builtin_")))
            c_reject(t, "`%s` can't be translated", function->name);
    }
    c_check_signature(t->imports, function);
    if (count != function->parameters.count)
        c_reject(t, "`%s` takes %d arguments", function->name, function->parameters.count);
    Values values = {0};
    EACH (i, function->parameters)
        PUSH(t->arena, values,
             c_convert(t->builder, arguments[i], function->parameters.items[i]->type).value);
    return (CValue){function->result,
                    function->body
                        ? inline_body(t, function, values)
                        : build_external(t->builder, declare_external(t, function), values)};
}

Element c_type_element(CType type) {
    if (type.kind == C_SIGNED && type.bits < 32) return type.bits == 8 ? ELEMENT_I8 : ELEMENT_I16;
    if (type.kind == C_UNSIGNED && type.bits == 8) return ELEMENT_U8;
    return type.kind == C_UNSIGNED && type.bits == 32 ? ELEMENT_I64 : c_holder(type);
}

Value *c_call(CImports *imports, const CFunction *function, Shape shape, Values arguments) {
    Builder own = *imports->builder, *builder = &own;
    Translator t = {imports, builder, builder->module->arena, .shape = shape};
    CValue *given = NEW_ARRAY(t.arena, CValue, arguments.count);
    EACH (i, arguments)
        given[i] = c_convert(builder, (CValue){type_of(arguments.items[i]), arguments.items[i]},
                             function->parameters.items[i]->type);
    CValue result = c_invoke(&t, function, given, arguments.count);
    Element element = c_type_element(result.type);
    if (element == ELEMENT_I64) result = c_convert(builder, result, (CType){C_SIGNED, 64, NULL});
    return build_convert(builder, result.value, element);
}
