/* Classifies objects, and describes them for messages and strings. */
#include "frontend/slc/object.h"

#include "frontend/slc/builtin.h"
#include "support/real.h"

enum { SHOWN_DEPTH = 3, SHOWN_ITEMS = 16 };

bool object_is_number(const Object *object) {
    return object->kind == OBJECT_BOOL || object->kind == OBJECT_INTEGER ||
           object->kind == OBJECT_REAL;
}

bool object_is_constant(const Object *object) {
    return object->kind == OBJECT_INTEGER ? size_is_constant(object->size)
                                          : object_is_number(object);
}

bool object_is_numeric(const Object *object) {
    return object_is_number(object) || object->kind == OBJECT_TENSOR;
}

bool object_is_arithmetic(const Object *object) {
    return object_is_numeric(object) || object->kind == OBJECT_COMPLEX;
}

bool object_is_tensor(const Object *object) {
    return (object->kind == OBJECT_COMPLEX ? object->parts[PART_REAL] : object)->kind ==
           OBJECT_TENSOR;
}

Parameter *object_parameter(const Object *object) {
    return object_is_tensor(object) ? object->parameter : NULL;
}

static const char *real_text(Arena *arena, double real) {
    Text text = {.arena = arena};
    text_append_real(&text, real);
    return text_string(&text);
}

static const char *complex_text(Arena *arena, const Object *object) {
    const Object *real = object->parts[PART_REAL], *imaginary = object->parts[PART_IMAGINARY];
    if (object_is_tensor(object))
        return string_format(arena, COMPLEX_NAME "%s",
                             shape_string(arena, &real->value->type.shape));
    const char *second = real_text(arena, imaginary->real);
    return string_format(arena, "%s%s%sj", real_text(arena, real->real), *second == '-' ? "" : "+",
                         second);
}

static const char *text_at_depth(Arena *arena, const Object *object, int depth);

static const char *list_text(Arena *arena, Objects items, int depth) {
    Text text = {.arena = arena};
    int shown = depth < SHOWN_DEPTH ? SHOWN_ITEMS : 0;
    for (int i = 0; i < items.count && i <= shown; i++)
        text_format(&text, "%s%s", i ? ", " : "",
                    i < shown ? text_at_depth(arena, items.items[i], depth + 1) : "...");
    return string_format(arena, "[%s]", text_string(&text));
}

static const char *text_at_depth(Arena *arena, const Object *object, int depth) {
    switch (object->kind) {
    case OBJECT_NONE: return "none";
    case OBJECT_BOOL: return object->truth ? "true" : "false";
    case OBJECT_INTEGER: return size_string(object->size);
    case OBJECT_REAL: return real_text(arena, object->real);
    case OBJECT_TENSOR: return type_string(arena, &object->value->type);
    case OBJECT_COMPLEX: return complex_text(arena, object);
    case OBJECT_STRING: return depth ? string_format(arena, "\"%s\"", object->text) : object->text;
    case OBJECT_LIST: return list_text(arena, object->items, depth);
    case OBJECT_ELEMENT: return object->is_complex ? COMPLEX_NAME : element_name(object->element);
    case OBJECT_BUILTIN: return object->builtin->name;
    case OBJECT_CLOSURE:
    case OBJECT_INSTANCE: return object->definition->name;
    case OBJECT_FILE: return "a file";
    case OBJECT_UNUSABLE: break;
    }
    return object->text;
}

const char *object_text(Arena *arena, const Object *object) {
    return text_at_depth(arena, object, 0);
}

const char *object_describe(Arena *arena, const Object *object) {
    const char *text = object_text(arena, object);
    switch (object->kind) {
    case OBJECT_INTEGER:
        return string_format(arena, "the %s %s",
                             object_is_constant(object) ? "integer" : "run-time size", text);
    case OBJECT_REAL: return string_format(arena, "the float %s", text);
    case OBJECT_TENSOR: return string_format(arena, "a tensor %s", text);
    case OBJECT_COMPLEX:
        return string_format(
            arena, object_is_tensor(object) ? "a tensor %s" : "the complex number %s", text);
    case OBJECT_STRING: return string_format(arena, "the string \"%s\"", text);
    case OBJECT_LIST: return string_format(arena, "the list %s", text);
    case OBJECT_ELEMENT: return string_format(arena, "the type %s", text);
    case OBJECT_BUILTIN:
    case OBJECT_CLOSURE: return string_format(arena, "the function `%s`", text);
    case OBJECT_INSTANCE: return string_format(arena, "a module `%s`", text);
    default: return text;
    }
}
