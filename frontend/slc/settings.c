/* `const` and `dim`, and what overrides them: options and a checkpoint's config, which go by name
 * across all files, and `use ... with`, which changes the defaults of one file. */
#include "frontend/slc/elaborator.h"

#include <errno.h>
#include <stdlib.h>

static bool read_integer(const char *text, int64_t *integer) {
    char *rest;
    errno = 0;
    *integer = strtoll(text, &rest, 10);
    return rest != text && !*rest && errno != ERANGE;
}

static bool read_real(const char *text, double *real) {
    char *rest;
    *real = strtod(text, &rest);
    return rest != text && !*rest;
}

const Object *read_define(Elaborator *e, const Define *define, const Object *fallback,
                          const char *file) {
    const char *text = define->value, *wanted = "true or false";
    int64_t integer;
    double real;
    switch (fallback->kind) {
    case OBJECT_STRING: return make_object(e, (Object){OBJECT_STRING, .text = text});
    case OBJECT_INTEGER:
        if (read_integer(text, &integer)) return make_integer(e, integer);
        wanted = "an integer";
        break;
    case OBJECT_REAL:
        if (read_real(text, &real)) return make_real(e, real);
        wanted = "a number";
        break;
    default:
        if (string_equal(text, "true") || string_equal(text, "false"))
            return make_bool(string_equal(text, "true"));
    }
    if (file) reject(e, "%s sets `%s` to %s, but it must be %s", file, define->name, text, wanted);
    reject(e, "-D %s=%s: this constant must be %s", define->name, text, wanted);
}

Settings evaluate_settings(Elaborator *e, const Scope *scope, Expressions given) {
    Settings settings = {0};
    EACH (i, given) {
        const Expression *item = given.items[i];
        EACH (j, settings)
            if (string_equal(settings.items[j].name, item->text))
                bail_out(&e->bailout, item->span, "`%s` is set twice", item->text);
        PUSH(e->arena, settings,
             (Setting){item->text, evaluate(e, scope, item->left), .span = item->span});
    }
    return settings;
}

void check_settings_taken(Elaborator *e, Settings settings, const Scope *file) {
    EACH (i, settings) {
        const Setting *setting = &settings.items[i];
        if (!setting->is_taken)
            bail_out(&e->bailout, setting->span, "that file has no constant `%s`%s", setting->name,
                     scope_find(file, setting->name)
                         ? ""
                         : suggest_among(e, setting->name, e->constant_names));
    }
}

static const Object *take_setting(Elaborator *e, Setting *setting, const Object *fallback) {
    static const char *const kinds[] = {[OBJECT_BOOL] = "true or false",
                                        [OBJECT_INTEGER] = "an integer",
                                        [OBJECT_REAL] = "a number",
                                        [OBJECT_STRING] = "a string"};
    const Object *value = setting->value;
    setting->is_taken = true;
    if (fallback->kind == OBJECT_REAL && value->kind == OBJECT_INTEGER && object_is_constant(value))
        return make_real(e, (double)size_value(value->size));
    if (value->kind != fallback->kind ||
        (value->kind == OBJECT_INTEGER && !object_is_constant(value)))
        bail_out(&e->bailout, setting->span, "the constant `%s` must be %s, but is given %s",
                 setting->name, kinds[fallback->kind], object_describe(e->arena, value));
    return value;
}

void check_constant(Elaborator *e, const Object *value, const char *what) {
    if (!object_is_constant(value) && value->kind != OBJECT_STRING)
        reject_kind(e, what, "a number, a bool or a string", value);
}

/* Takes the model's sample rate, which may be written as 16000 or as 16e3. A fraction is ignored,
 * since it means something else, such as a probability. */
static void take_sample_rate(Elaborator *e, const Object *value) {
    if (value->kind == OBJECT_INTEGER) e->module->sample_rate = size_value(value->size);
    if (value->kind == OBJECT_REAL && value->real > 1 && value->real <= INT32_MAX &&
        value->real == (double)(int64_t)value->real)
        e->module->sample_rate = (int64_t)value->real;
}

void execute_const(Elaborator *e, Scope *scope, const Statement *statement) {
    const Object *value = evaluate(e, scope, statement->value);
    check_constant(e, value, "a constant");
    EACH (i, e->settings)
        if (string_equal(e->settings.items[i].name, statement->name))
            value = take_setting(e, &e->settings.items[i], value);
    value = configured_value(e, statement->name, value, value, NULL);
    const Define *chosen = NULL;
    EACH (i, e->options->defines)
        if (string_equal(e->options->defines.items[i].name, statement->name))
            chosen = &e->options->defines.items[i];
    if (chosen) {
        const Object *fallback = value;
        value = read_define(e, chosen, fallback, NULL);
        note_override(e, statement->name, value, fallback);
    }
    if (string_equal(statement->name, "sample_rate")) take_sample_rate(e, value);
    if (!strings_contain(e->constant_names, statement->name))
        PUSH(e->arena, e->constant_names, statement->name);
    declare(e, scope, statement->name, value, ORIGIN_DECLARED);
}

static const Size *find_dimension(const Elaborator *e, const char *name) {
    EACH (i, e->module->dimensions)
        if (string_equal(size_atom(e->module->dimensions.items[i])->name, name))
            return e->module->dimensions.items[i];
    return NULL;
}

static Range evaluate_bounds(Elaborator *e, const Scope *scope, const Statement *statement) {
    Range range = {0, DIMENSION_LIMIT};
    if (statement->least)
        range.least = expect_integer(e, evaluate(e, scope, statement->least), "a bound");
    if (statement->most)
        range.most = expect_integer(e, evaluate(e, scope, statement->most), "a bound");
    if (range.least < 0 || range.least > range.most || range.most > DIMENSION_LIMIT)
        reject(e, "`%s` can't range over %lld..%lld: bounds must be in order, within 0..%d",
               statement->name, (long long)range.least, (long long)range.most, DIMENSION_LIMIT);
    return range;
}

void execute_dim(Elaborator *e, Scope *scope, const Statement *statement) {
    Module *module = e->module;
    Range declared = evaluate_bounds(e, scope, statement);
    bool is_streamed = string_equal(statement->name, e->options->streamed_dimension);
    const Size *dimension = find_dimension(e, statement->name);
    if (!dimension) {
        dimension = size_variable(&module->sizes, statement->name,
                                  is_streamed ? (Range){0, DIMENSION_LIMIT} : declared);
        PUSH(e->arena, module->dimensions, dimension);
        if (is_streamed) {
            module->streamed = dimension;
            module->longest_push = declared.most;
        }
    }
    Range known = is_streamed ? (Range){declared.least, module->longest_push} : dimension->range;
    if ((known.least != declared.least || known.most != declared.most) &&
        (statement->least || statement->most))
        reject(e, "`%s` is already declared with other bounds", statement->name);
    assume_at_most(e, constant_size(e, declared.least), dimension);
    declare(e, scope, statement->name, make_size(e, dimension), ORIGIN_DECLARED);
}

void check_defines(Elaborator *e) {
    EACH (i, e->options->defines) {
        const char *name = e->options->defines.items[i].name;
        if (strings_contain(e->constant_names, name)) continue;
        if (find_dimension(e, name))
            bail_out(&e->bailout, (Span){0}, "-D %s: that is a dimension, which --dim sets", name);
        bail_out(&e->bailout, (Span){0}, "-D %s: the model has no such constant; it has %s", name,
                 join_names(e, e->constant_names));
    }
}

static Binding read_fixed_dimension(Elaborator *e, const Define *define) {
    Binding binding = {.variable = find_dimension(e, define->name)};
    if (!binding.variable) {
        Names known = {0};
        EACH (i, e->module->dimensions)
            PUSH(e->arena, known, size_atom(e->module->dimensions.items[i])->name);
        bail_out(&e->bailout, (Span){0}, "--dim %s: the model has no such dimension; it has %s",
                 define->name, join_names(e, known));
    }
    Range range = binding.variable->range;
    if (!read_integer(define->value, &binding.value) || binding.value < range.least ||
        binding.value > range.most)
        bail_out(&e->bailout, (Span){0}, "--dim %s=%s: the size must be an integer in %lld..%lld",
                 define->name, define->value, (long long)range.least, (long long)range.most);
    return binding;
}

Bindings fixed_dimensions(Elaborator *e) {
    Bindings fixed = {0};
    EACH (i, e->options->fixed_dimensions)
        PUSH(e->arena, fixed, read_fixed_dimension(e, &e->options->fixed_dimensions.items[i]));
    return fixed;
}
