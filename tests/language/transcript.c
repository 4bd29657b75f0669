/* Prints a file of cases with what each of them really gives, for `diff` to compare with the file.
 *
 *     === a title
 *     the source of a model
 *     --- options
 *     its error, or each entry's requirements and results
 *
 * The options are `-DNAME=VALUE`, `--dim=NAME=SIZE`, `-eENTRY`, `NAME=SIZE` for the size to run a
 * dimension at (3 otherwise), `parameters` to list those, `training` to add the
 * optimiser's `update`, `--freeze=PATTERN`, and `gradient` to run a trainer's entries for the first
 * one. The elements of each argument count up from 0, and those of each parameter that starts at
 * random, or from computed values, from 1. */
#include "frontend/frontend.h"
#include "ir/interpret/interpret.h"
#include "ir/tensor/recipe_text.h"
#include "ir/tensor/verify.h"
#include "passes/autodiff/training.h"
#include "passes/pipeline.h"
#include "support/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SIZE = 3 };

typedef struct Case {
    Arena *arena;
    FrontendOptions options;
    VECTOR(Define) sizes;
    bool lists_parameters, derives_gradient;
    Error error;
} Case;

static Define split_define(Arena *arena, const char *text) {
    size_t length = strcspn(text, "=");
    return (Define){string_copy(arena, text, length), text + length + (text[length] == '=')};
}

static void read_option(Case *test, const char *word) {
    Arena *arena = test->arena;
    if (!strncmp(word, "-D", 2))
        PUSH(arena, test->options.defines, split_define(arena, word + 2));
    else if (!strncmp(word, "--dim=", 6))
        PUSH(arena, test->options.fixed_dimensions, split_define(arena, word + 6));
    else if (!strncmp(word, "-e", 2))
        PUSH(arena, test->options.entries, word + 2);
    else if (!strncmp(word, "--freeze=", 9))
        PUSH(arena, test->options.frozen, word + 9);
    else if (string_equal(word, "training"))
        test->options.is_training = true;
    else if (string_equal(word, "gradient"))
        test->derives_gradient = true;
    else if (string_equal(word, "parameters"))
        test->lists_parameters = true;
    else
        PUSH(arena, test->sizes, split_define(arena, word));
}

static void read_options(Case *test, const char *line) {
    test->options.library_path = "models";
    PUSH(test->arena, test->options.include_paths, "tests/language");
    while (*line == ' ') {
        size_t length = strcspn(++line, " \n");
        read_option(test, string_copy(test->arena, line, length));
        line += length;
    }
}

static void print_parameter(Arena *arena, const Parameter *parameter) {
    static const char *const kinds[] = {"constant", "uniform", "normal"};
    printf("%s %s", parameter->is_buffer ? "buffer" : "parameter", parameter->name);
    EACH (i, parameter->aliases)
        printf(" | %s", parameter->aliases.items[i]);
    if (parameter->initializer == INITIAL_COMPUTED) {
        Text steps = {.arena = arena};
        recipe_print(&steps, &parameter->recipe);
        printf(": %s = computed%s\n", type_string(arena, &parameter->type), text_string(&steps));
        return;
    }
    printf(": %s = %s(%g", type_string(arena, &parameter->type), kinds[parameter->initializer],
           parameter->initial[0]);
    if (parameter->initializer != INITIAL_CONSTANT) printf(", %g", parameter->initial[1]);
    puts(")");
}

static Array filled(Case *test, const Type *type, const Bindings *bindings, double first,
                    double step) {
    Array array = array_of_type(type, bindings);
    if (!array_allocate(&array, &test->error)) abort();
    for (int64_t i = 0; i < array_count(&array); i++)
        array.data[i] = scalar_from_double(array.element, first + step * (double)i);
    return array;
}

static void print_result(Arena *arena, const char *name, const Array *array) {
    printf("%s: %s =", name, array_type_string(arena, array));
    for (int64_t i = 0; i < array_count(array); i++) {
        Scalar scalar = array->data[i];
        if (array->element == ELEMENT_BOOL)
            printf(" %s", scalar.integer ? "true" : "false");
        else if (!element_is_float(array->element))
            printf(" %lld", (long long)scalar.integer);
        else if (isnan(scalar.real))
            printf(" nan");
        else
            printf(" %.5g", scalar.real == 0 ? 0 : scalar.real);
    }
    puts("");
}

static Bindings bind_dimensions(const Case *test, const Function *function) {
    Bindings bindings = {0};
    EACH (i, function->dimensions) {
        Binding binding = {function->dimensions.items[i], DEFAULT_SIZE};
        EACH (j, test->sizes)
            if (string_equal(test->sizes.items[j].name, size_string(binding.variable)))
                binding.value = strtoll(test->sizes.items[j].value, NULL, 10);
        PUSH(test->arena, bindings, binding);
    }
    return bindings;
}

static bool run_function(Case *test, const Module *module, const Function *function) {
    Bindings bindings = bind_dimensions(test, function);
    Values inputs = function->body->arguments;
    int parameter_count = module->parameters.count, result_count = function->result_names.count;
    Array *parameters =
        NEW_ARRAY(test->arena, Array, parameter_count + inputs.count + result_count);
    Array *arguments = parameters + parameter_count, *results = arguments + inputs.count;
    EACH (i, module->parameters) {
        const Parameter *parameter = module->parameters.items[i];
        bool is_random = parameter->initializer != INITIAL_CONSTANT;
        parameters[i] = filled(test, &parameter->type, &bindings,
                               is_random ? 1 : parameter->initial[0], is_random);
    }
    EACH (i, inputs)
        arguments[i] = filled(test, &inputs.items[i]->type, &bindings, 0, 1);
    EACH (i, function->requirements)
        printf("requires %s\n", function->requirements.items[i].text);
    bool ran =
        interpret(module, function, &bindings, parameters, arguments, results, NULL, &test->error);
    for (int i = 0; ran && i < result_count; i++)
        print_result(test->arena, function->result_names.items[i], &results[i]);
    arrays_free(parameters, parameter_count + inputs.count + result_count);
    return ran;
}

static bool derive_training(Case *test, Module *module) {
    const Function *loss = module->functions.items[0];
    Function *gradient = module->functions.items[0] = derive_gradient(module, loss, &test->error);
    if (gradient)
        PUSH(test->arena, module->functions, derive_evaluation(module, loss, &test->error));
    return gradient != NULL;
}

static bool run_model(Case *test, const char *text) {
    Source source = {"case.slc", text, strlen(text), false};
    const Source *lasting = arena_copy(test->arena, &source, sizeof source);
    Module *module = frontend_compile_slc(test->arena, lasting, &test->options, &test->error);
    if (!module || (test->derives_gradient && !derive_training(test, module)) ||
        !module_verify(module, &test->error) ||
        !run_named_passes(module, (Names){&(const char *){"grad"}, 1, 0}, &(PassOptions){0},
                          &test->error))
        return false;
    if (test->lists_parameters)
        EACH (i, module->parameters)
            print_parameter(test->arena, module->parameters.items[i]);
    EACH (i, module->functions)
        if (!run_function(test, module, module->functions.items[i])) return false;
    return true;
}

static void run_case(const char *source, size_t length, const char *options) {
    Arena arena = {0};
    Case test = {.arena = &arena, .error = {.arena = &arena}};
    read_options(&test, options);
    if (!run_model(&test, string_copy(&arena, source, length))) {
        /* Without the library's own lines, which move whenever it is edited. */
        test.error.span = span_in_user_code(test.error.span);
        printf("%s%s", test.error.fault == FAULT_INPUT ? "" : "NOT THE INPUT'S FAULT: ",
               error_render(&test.error));
    }
    arena_release(&arena);
}

static const char *after_line(const char *text) {
    text += strcspn(text, "\n");
    return *text ? text + 1 : text;
}

int main(int count, char **arguments) {
    Arena arena = {0};
    Error error = {.arena = &arena};
    const char *next = count == 2 ? file_read_text(&arena, arguments[1], NULL, &error) : NULL;
    for (const char *divider; next && (divider = strstr(next, "\n---"));) {
        const char *source = after_line(next), *expected = after_line(divider + 1);
        fwrite(next, 1, (size_t)(expected - next), stdout);
        fflush(stdout);
        run_case(source, (size_t)(divider + 1 - source), divider + strlen("\n---"));
        next = strstr(divider, "\n=== ");
        if (next) putchar(*next++);
    }
    arena_release(&arena);
    return count == 2 && !error.fault ? EXIT_SUCCESS : EXIT_FAILURE;
}
