/* Writes tensor IR as a model in the language, which is how a user gets to read and edit a model
 * that a pass has changed. */
#include "frontend/frontend.h"
#include "frontend/slc/write/author.h"
#include "ir/interface/interface.h"

/* The functions that the text calls, besides the reserved words and the scalar operations. */
static const char *const functions[] = {"all",
                                        "any",
                                        "argsort",
                                        "ceil_log",
                                        "concat",
                                        "custom_gradient",
                                        "einsum",
                                        "ensure",
                                        "flip",
                                        "index_add",
                                        "index_max",
                                        "index_min",
                                        "index_multiply",
                                        "index_put",
                                        "maximum",
                                        "minimum",
                                        "permute",
                                        "prod",
                                        "reshape",
                                        "stop_gradient",
                                        "sum",
                                        "take_along_axis",
                                        "update",
                                        "windows"};

static void reserve_names(Author *author, const Module *module) {
    Names words = reserved_words(author->arena);
    EACH (i, words)
        map_set_string(author->arena, &author->taken, words.items[i], author);
    for (int i = 0; i < COUNT_OF(functions); i++)
        map_set_string(author->arena, &author->taken, functions[i], author);
    for (ScalarOp op = 0; op < SCALAR_OP_COUNT; op++)
        if (scalar_info(op)->arity == 1)
            map_set_string(author->arena, &author->taken, scalar_info(op)->name, author);
    EACH (i, module->dimensions)
        map_set_string(author->arena, &author->taken, size_string(module->dimensions.items[i]),
                       author);
}

static void write_declarations(Author *author, const Module *module) {
    Arena *arena = author->arena;
    if (module->sample_rate)
        add_line(author, NULL, "const sample_rate = %s", integer_text(arena, module->sample_rate));
    Names dimensions = {0};
    EACH (i, module->dimensions)
        PUSH(arena, dimensions, size_string(module->dimensions.items[i]));
    if (dimensions.count) add_line(author, NULL, "dim %s", join_texts(arena, dimensions));
    EACH (i, module->parameters) {
        const Parameter *parameter = module->parameters.items[i];
        const char *variable = unique_identifier(arena, &author->taken, parameter->name),
                   *shape = extents_list_text(arena, &parameter->type.shape);
        Element element = parameter->type.element;
        bool is_trained = !parameter->is_buffer && element_is_float(element);
        const char *call =
            is_trained && element == ELEMENT_F32
                ? string_format(arena, "param(%s)", shape)
                : string_format(arena, "%s(%s, 0, %s)", is_trained ? "param" : "buffer", shape,
                                element_name(element));
        map_set_pointer(arena, &author->parameters, parameter, variable);
        add_line(author, NULL, "%s = %s", variable,
                 string_equal(variable, parameter->name)
                     ? call
                     : string_format(arena, "%s as %s", call, string_text(arena, parameter->name)));
    }
    if (author->text.length) add_line(author, NULL, "%s", "");
}

/* The terms of a size that have this sign, with that sign taken off. */
static const char *side_text(const Author *author, const Size *size, int sign) {
    const Size *side = size_constant(author->sizes, 0);
    EACH (i, *size)
        if (size->terms[i].coefficient * sign > 0)
            side = size_add(side, size_scale(size_of_term(author->sizes, size->terms[i]), sign));
    return size_text(author->arena, side);
}

/* Two opposite requirements are an equality, on which shapes may rely. */
static void write_requirements(Author *author, const Function *function) {
    EACH (i, function->requirements) {
        const Size *margin = function->requirements.items[i].margin;
        int opposite = -1;
        EACH (j, function->requirements)
            if (function->requirements.items[j].margin == size_scale(margin, -1)) opposite = j;
        if (opposite < 0 || opposite > i)
            add_line(author, NULL, "require %s %s %s", side_text(author, margin, 1),
                     opposite < 0 ? ">=" : "==", side_text(author, margin, -1));
    }
}

static const char *arguments_text(Author *author, const Function *function) {
    Arena *arena = author->arena;
    Names arguments = {0};
    EACH (i, function->body->arguments) {
        const Value *argument = function->body->arguments.items[i];
        const char *name = function->argument_names.items[i];
        Variable variable = {.name = unique_identifier(arena, &author->taken, name)};
        map_set_pointer(arena, &author->variables, argument,
                        arena_copy(arena, &variable, sizeof variable));
        PUSH(arena, arguments,
             string_format(arena, "%s: %s%s", named_text(arena, variable.name, name),
                           element_name(argument->type.element),
                           value_rank(argument) ? extents_list_text(arena, &argument->type.shape)
                                                : ""));
    }
    return join_texts(arena, arguments);
}

static void write_entry(Author *author, const Function *function) {
    Arena *arena = author->arena;
    const char *arguments = arguments_text(author, function);
    Names results = {0};
    EACH (i, function->result_names) {
        const char *name = function->result_names.items[i];
        PUSH(arena, results,
             named_text(arena, unique_identifier(arena, &author->taken, name), name));
    }
    add_line(author, NULL, "entry %s(%s) -> (%s) {", function->name, arguments,
             join_texts(arena, results));
    author->depth++;
    author->uses = uses_find(arena, function->body);
    write_requirements(author, function);
    write_statements(author, function->body);
    add_line(author, NULL, "return %s", values_text(author, function->body->results));
    author->depth--;
    add_line(author, NULL, "}");
}

const char *frontend_write_slc(Module *module) {
    Author author = {module->arena, &module->sizes, .text = {.arena = module->arena}};
    reserve_names(&author, module);
    write_declarations(&author, module);
    EACH (i, module->functions)
        write_entry(&author, module->functions.items[i]);
    return author.has_failed ? NULL : text_string(&author.text);
}
