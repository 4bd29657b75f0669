/* Writes the model's text: a line for each node that the outputs need, with the node's name as its
 * comment.
 *
 *     use std.onnx.convolution (Conv)
 *     dim B, T
 *     conv_weight = param([8, 4, 3]) as "conv.weight"
 *
 *     entry forward(x: f32[B, 4, T]) -> (y) {
 *       y = Conv(x, conv_weight, pads=[2, 0])  # /conv/Conv
 *       return y
 *     } */
#include "frontend/onnx/writer.h"

#include "ir/interface/interface.h"
#include "support/path.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

void write_line(Writer *writer, const Node *node, const char *format, ...) {
    text_format(&writer->body, "%*s", 2 * writer->depth, "");
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&writer->body, format, arguments);
    va_end(arguments);
    if (node && *node->name && (!writer->lines.count || LAST(writer->lines) != node))
        text_format(&writer->body, "  # %s", node->name);
    text_append(&writer->body, "\n");
    PUSH(writer->arena, writer->lines, node);
}

const char *library_name(Writer *writer, const char *name) {
    map_set_string(writer->arena, &writer->used, name, name);
    return name;
}

const char *new_variable(Writer *writer, const char *name) {
    return unique_identifier(writer->arena, &writer->taken, name);
}

/* Exporters call a node's first output "/model/conv/Conv_output_0", or "model/conv/Conv:0". Two
 * parts of that are enough, since the line's comment has the rest. */
static const char *tidy_name(Arena *arena, const char *name) {
    static const char *const endings[] = {"_output_0", ":0"};
    if (!strncmp(name, "onnx::", strlen("onnx::"))) name += strlen("onnx::");
    const char *last = strrchr(name, '/');
    for (const char *slash = strchr(name, '/'); slash != last; slash = strchr(slash + 1, '/'))
        name = slash + 1;
    char *tidy = arena_copy(arena, name, strlen(name) + 1);
    for (int i = 0; i < COUNT_OF(endings); i++)
        if (string_ends_with(tidy, endings[i])) tidy[strlen(tidy) - strlen(endings[i])] = '\0';
    for (char *c = tidy; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return tidy;
}

const char *wire_text(Writer *writer, const Wire *wire) {
    if (!wire) return "none";
    if (wire->literal) return literal_text(writer->arena, wire->literal, false);
    return wire->is_half ? string_format(writer->arena, "f32(%s)", wire->variable) : wire->variable;
}

const char *output_text(Writer *writer, const Output *output) {
    Element element = element_of_data_type(output->held_type);
    const char *text = wire_text(writer, output->wire);
    if (!element_is_half(element)) return text;
    return string_format(writer->arena, "%s(%s)", element_name(element), text);
}

const char *target_text(const Wire *wire) {
    return wire && wire->is_needed ? wire->variable : "_";
}

void need_wire(Wire *wire) {
    if (wire && !wire->literal) wire->is_needed = true;
}

static bool is_needed(const Node *node) {
    EACH (i, node->outputs)
        if (node->outputs.items[i] && node->outputs.items[i]->is_needed) return true;
    return false;
}

void need_inputs(Importer *importer, const Graph *graph) {
    for (int i = graph->nodes.count - 1; i >= 0; i--) {
        const Node *node = graph->nodes.items[i];
        if (!is_needed(node) || need_control(importer, node)) continue;
        EACH (j, node->inputs)
            need_wire(node->inputs.items[j]);
    }
}

/* Beside a tensor, a plain number takes its type. */
static const char *infix_operand(Writer *writer, const Wire *wire, const Wire *other) {
    bool is_plain = wire->literal && !wire->literal->type.shape.rank && !other->literal &&
                    !wire->literal->items->size &&
                    wire->literal->items->scalar.integer != INT64_MIN;
    return is_plain ? literal_text(writer->arena, wire->literal, true) : wire_text(writer, wire);
}

/* After the first, an argument without a type takes plain integers as well as a tensor. */
static const char *argument_text(Writer *writer, Formals formals, int position, const Wire *wire) {
    bool is_plain = wire && wire->literal && position && position < formals.count &&
                    wire->literal->type.element == ELEMENT_I64 && !formals.items[position].type;
    for (int i = 0; is_plain && i <= position; i++)
        is_plain = !formals.items[i].is_variadic;
    return is_plain ? literal_text(writer->arena, wire->literal, true) : wire_text(writer, wire);
}

/* Adds a keyword argument, unless its value is the default. */
static void add_keyword(Arena *arena, const Operator *function, const char *name, const char *value,
                        Names *arguments) {
    int position = find_formal(function, name);
    if (position < 0) return;
    const Expression *fallback = function->definition->arguments.items[position].fallback;
    if (!fallback || !string_equal(span_text(arena, fallback->span), value))
        PUSH(arena, *arguments, string_format(arena, "%s=%s", name, value));
}

static const char *call_text(Writer *writer, const Node *node) {
    Arena *arena = writer->arena;
    const Operator *function = node_operator(writer->importer, node);
    Names arguments = {0};
    EACH (i, node->inputs)
        PUSH(arena, arguments,
             argument_text(writer, function->definition->arguments, i, node->inputs.items[i]));
    EACH (i, node->attributes)
        add_keyword(arena, function, node->attributes.items[i].name,
                    attribute_text(writer->importer, &node->attributes.items[i]), &arguments);
    if (!node_attribute(node, "opset"))
        add_keyword(arena, function, "opset", string_format(arena, "%" PRId64, node->opset),
                    &arguments);
    if (node_input(node, 0) && node_input(node, 0)->held_type)
        add_keyword(arena, function, "is_packed", "false", &arguments);
    if (node->draw)
        add_keyword(arena, function, "key",
                    derived_key_text(writer, integer_text(arena, node->draw)), &arguments);
    add_keyword(arena, function, "outputs", string_format(arena, "%d", node->outputs.count),
                &arguments);
    return string_format(arena, "%s(%s)", library_name(writer, function->definition->name),
                         join_texts(arena, arguments));
}

static const char *infix_text(Writer *writer, const Node *node) {
    const Wire *left = node_input(node, 0), *right = node_input(node, 1);
    return string_format(writer->arena, "%s %s %s", infix_operand(writer, left, right),
                         infix_symbol(node), infix_operand(writer, right, left));
}

static const char *integers_text(Writer *writer, const char *function, int type, const char *text) {
    return string_format(writer->arena, "%s(%s, bits=%d, is_signed=%s)",
                         library_name(writer, function), text, data_type_bits(type),
                         data_type_is_signed(type) ? "true" : "false");
}

/* Wraps a node's expression so that its values are rounded, saturated or wrapped to its held type.
 */
static const char *held_text(Writer *writer, const Node *node, const char *text) {
    int type = node->outputs.items[0]->held_type;
    Element element = element_of_data_type(type);
    if (element_is_half(element))
        return string_format(writer->arena, "f32(%s(%s))", element_name(element), text);
    const Attribute *saturate = node_attribute(node, "saturate");
    if (element_is_float(element))
        return string_format(
            writer->arena, "%s(%s, \"%s\"%s)", library_name(writer, "round_to_small_float"), text,
            data_type_name(type), saturate && !saturate->value->i ? ", saturate=0" : "");
    if (data_type_bits(type) < 8 && (node_is(node, "Cast") || node_is(node, "CastLike")))
        refuse(writer->importer, "%s gives %s, which only QuantizeLinear can",
               node_label(writer->importer, node), data_type_name(type));
    bool saturates = string_equal(node->type, "QuantizeLinear");
    return integers_text(writer, saturates ? "saturate_integers" : "wrap_integers", type, text);
}

/* An input of integers that are held in a wider element must have only its own type's values. */
static void write_input_checks(Writer *writer) {
    EACH (i, writer->signature->inputs) {
        const Input *input = &writer->signature->inputs.items[i];
        const Wire *wire = input->wire;
        if (wire->held_type && wire->is_needed && !element_is_float(input->element))
            write_line(writer, NULL, "%s = %s", wire->variable,
                       integers_text(writer, "check_integers", wire->held_type, wire->variable));
    }
}

static void write_node(Writer *writer, const Node *node) {
    Names targets = {0};
    EACH (i, node->outputs)
        PUSH(writer->arena, targets, target_text(node->outputs.items[i]));
    const char *text = infix_symbol(node) ? infix_text(writer, node) : call_text(writer, node);
    if (leaves_held_type(node)) text = held_text(writer, node, text);
    write_line(writer, node, "%s = %s", join_texts(writer->arena, targets), text);
}

void write_nodes(Writer *writer, const Graph *graph) {
    if (!graph->parent) write_input_checks(writer);
    EACH (i, graph->nodes) {
        const Node *node = graph->nodes.items[i];
        if (is_needed(node) && !write_control(writer, node)) write_node(writer, node);
    }
}

static void declare_weight(Writer *writer, const char *variable, const char *name,
                           const char *shape, Element element, bool is_trained) {
    Arena *arena = writer->arena;
    const char *kind = is_trained && element_is_float(element) ? "param" : "buffer";
    const char *declaration =
        is_trained && element == ELEMENT_F32
            ? string_format(arena, "param(%s)", shape)
            : string_format(arena, "%s(%s, 0, %s)", kind, shape, element_name(element));
    write_line(writer, NULL, "%s = %s", variable,
               string_equal(variable, name) ? declaration : named_text(arena, declaration, name));
}

static void write_weight_input(Writer *writer, const Input *input) {
    const Wire *wire = input->wire;
    const char *shape = string_format(writer->arena, "[%s]", extents_text(writer->arena, input));
    declare_weight(writer, wire->variable, wire->name, shape, input->element,
                   wire->role == INPUT_PARAMETER);
}

static void write_weight(Writer *writer, const Wire *wire, Map *names) {
    Arena *arena = writer->arena;
    OnnxTensor weight = *wire->constant;
    const char *triangle = triangle_text(arena, &weight), *shape = shape_text(arena, &weight);
    if (triangle && !is_replaced(writer->importer, wire)) {
        write_line(writer, NULL, "%s = %s", wire->variable, triangle);
        return;
    }
    for (int number = 2; map_get_string(names, weight.name); number++)
        weight.name = string_format(arena, "%s.%d", wire->name, number);
    map_set_string(arena, names, weight.name, wire);
    PUSH(arena, writer->importer->import->weights, weight);
    declare_weight(writer, wire->variable, weight.name, shape, weight.element, !wire->producer);
    if (!wire->producer && strings_contain(writer->importer->import->defaulted_inputs, wire->name))
        PUSH(arena, writer->optional,
             string_format(arena, "%s: %s%s = %s", wire->variable, element_name(weight.element),
                           shape, wire->variable));
}

static void write_declarations(Writer *writer) {
    if (writer->signature->sample_rate)
        write_line(writer, NULL, "%ssample_rate = %" PRId64, writer->is_function ? "" : "const ",
                   writer->signature->sample_rate);
    Names dimensions = {0};
    EACH (i, writer->signature->dimensions) {
        const Dimension *dimension = writer->signature->dimensions.items[i];
        if (dimension->size == NO_SIZE && !dimension->same &&
            !varies_by_step(writer->signature, dimension))
            PUSH(writer->arena, dimensions, dimension->variable);
    }
    if (dimensions.count && !writer->is_function)
        write_line(writer, NULL, "dim %s", join_texts(writer->arena, dimensions));
    Map names = {0};
    EACH (i, writer->signature->weights) {
        const Input *input = &writer->signature->weights.items[i];
        map_set_string(writer->arena, &names, input->wire->name, input->wire);
        if (input->wire->is_needed) write_weight_input(writer, input);
    }
    writer->importer->import->weights.count = 0;
    EACH (i, writer->importer->wires) {
        const Wire *wire = writer->importer->wires.items[i];
        if (wire->is_needed && wire->constant) write_weight(writer, wire, &names);
    }
    if (writer->lines.count) write_line(writer, NULL, "%s", "");
}

/* The entry's parts, and the loop around the graph if it has state. */
typedef struct EntryText {
    Names arguments, results, returned;
    Names starts; /* the assignments of hidden state, if there is no loop */
    Recurrence steps;
    const char *step; /* the variable that numbers the steps, or NULL */
} EntryText;

const char *steps_text(Writer *writer) {
    const Dimension *steps = writer->signature->steps;
    return steps->size == NO_SIZE ? steps->variable
                                  : string_format(writer->arena, "%" PRId64, steps->size);
}

static void add_argument(Writer *writer, EntryText *entry, const Input *input, const char *variable,
                         const char *steps) {
    Arena *arena = writer->arena;
    const char *extents = extents_text(arena, input);
    if (steps) extents = string_format(arena, "%s%s%s", steps, *extents ? ", " : "", extents);
    PUSH(arena, entry->arguments,
         string_format(
             arena, "%s: %s%s%s%s",
             writer->is_function ? variable : named_text(arena, variable, input->wire->name),
             element_name(input->element), *extents ? "[" : "", extents, *extents ? "]" : ""));
}

/* State that is hidden starts as its input's default, or else as zeros. */
static const char *hidden_start(Writer *writer, const Input *input) {
    Wire *initial = input->wire->initial;
    if (!initial || input->is_cache)
        return string_format(writer->arena, "zeros([%s], %s)", extents_text(writer->arena, input),
                             element_name(input->element));
    need_wire(initial);
    initial->variable = new_variable(writer, string_format(writer->arena, "%s_0", initial->name));
    return string_format(writer->arena, "broadcast_to(%s, [%s])", wire_text(writer, initial),
                         extents_text(writer->arena, input));
}

/* Under --state, an integer or bool scalar is a setting, which holds for all the steps. */
static void add_input(Writer *writer, EntryText *entry, const Input *input) {
    Arena *arena = writer->arena;
    Wire *wire = input->wire;
    const char *outer = wire->variable = new_variable(writer, wire->name);
    if (writer->is_function && wire == writer->signature->key) {
        PUSH(arena, entry->arguments, string_format(arena, "%s: i64 = i64(0)", outer));
    } else if (!writer->signature->steps && input->next && !writer->signature->shows_state) {
        PUSH(arena, entry->starts,
             string_format(arena, "%s = %s", outer, hidden_start(writer, input)));
    } else if (!writer->signature->steps ||
               (!input->next && !input->shape.count && !element_is_float(input->element))) {
        add_argument(writer, entry, input, outer, NULL);
    } else if (!input->next) {
        wire->variable = new_variable(writer, string_format(arena, "%s_t", outer));
        Input of_step = input_of_step(writer, input);
        add_argument(writer, entry, &of_step, outer, steps_text(writer));
        PUSH(arena, entry->steps.sequences,
             string_format(arena, "%s in %s along 0", wire->variable, outer));
    } else if (!input->is_cache) {
        bool is_shown = writer->signature->shows_state;
        const char *start = is_shown ? outer : hidden_start(writer, input);
        if (is_shown) {
            add_argument(writer, entry, input, outer, NULL);
            wire->variable = new_variable(writer, string_format(arena, "%s_t", outer));
        }
        PUSH(arena, entry->steps.carries, string_format(arena, "%s = %s", wire->variable, start));
    }
}

/* The variable of each result, or NULL for state that isn't shown. */
static Names name_results(Writer *writer, EntryText *entry) {
    Names variables = {0};
    EACH (i, writer->signature->outputs) {
        const Output *output = &writer->signature->outputs.items[i];
        bool is_shown = !output->is_state || writer->signature->shows_state;
        PUSH(writer->arena, variables, is_shown ? new_variable(writer, output->name) : NULL);
        if (!is_shown) continue;
        PUSH(writer->arena, entry->results,
             named_text(writer->arena, LAST(variables), output->name));
        if (!writer->signature->steps && output->wire->producer && !output->wire->constant &&
            !output->wire->variable)
            output->wire->variable = LAST(variables);
    }
    if (!entry->results.count) refuse(writer->importer, "every output is state; add --show-state");
    return variables;
}

static void add_results(Writer *writer, EntryText *entry, Names variables) {
    const Signature *signature = writer->signature;
    Arena *arena = writer->arena;
    EACH (i, signature->outputs) {
        const Output *output = &signature->outputs.items[i];
        if (!variables.items[i] && !signature->steps) continue;
        const char *text = output_text(writer, output);
        if (variables.items[i])
            PUSH(arena, entry->returned, signature->steps ? variables.items[i] : text);
        if (output->is_state) continue;
        PUSH(arena, entry->steps.yields, text);
        PUSH(arena, entry->steps.stacks, variables.items[i]);
    }
    EACH (i, signature->inputs) {
        const Output *next = signature->inputs.items[i].next;
        if (!next || !signature->steps || signature->inputs.items[i].is_cache) continue;
        const char *last = variables.items[next - signature->outputs.items];
        PUSH(arena, entry->steps.nexts, output_text(writer, next));
        PUSH(arena, entry->steps.lasts, last ? last : "_");
    }
}

static EntryText name_wires(Writer *writer) {
    Importer *importer = writer->importer;
    const Signature *signature = writer->signature;
    EACH (i, signature->reserved)
        map_set_string(writer->arena, &writer->taken, signature->reserved.items[i], writer);
    EntryText entry = {0};
    EACH (i, signature->inputs)
        add_input(writer, &entry, &signature->inputs.items[i]);
    Names results = name_results(writer, &entry);
    EACH (i, importer->wires) {
        Wire *wire = importer->wires.items[i];
        if (wire->is_needed && !wire->variable)
            wire->variable = new_variable(writer, tidy_name(writer->arena, wire->name));
    }
    add_results(writer, &entry, results);
    if (!signature->steps) return entry;
    entry.steps.length = steps_text(writer);
    entry.step = count_steps(writer, importer->graph, &entry.steps, entry.steps.length);
    return entry;
}

static void write_heading(Writer *writer, const EntryText *entry) {
    Arena *arena = writer->arena;
    const char *arguments = join_texts(arena, entry->arguments);
    if (writer->is_function)
        write_line(writer, NULL, "fn forward(%s%s%s) {", arguments,
                   *arguments && writer->optional.count ? ", " : "",
                   join_texts(arena, writer->optional));
    else
        write_line(writer, NULL, "entry forward(%s) -> (%s) {", arguments,
                   join_texts(arena, entry->results));
}

void write_requirements(Writer *writer) {
    Arena *arena = writer->arena;
    const Signature *signature = writer->signature;
    EACH (i, signature->equalities)
        write_line(writer, NULL, "require %s == %s",
                   size_text(arena, signature->equalities.items[i].left),
                   size_text(arena, signature->equalities.items[i].right));
}

static void write_entry(Writer *writer, const EntryText *entry) {
    Arena *arena = writer->arena;
    const Signature *signature = writer->signature;
    bool is_cached = signature->steps && signature->growth.past;
    write_heading(writer, entry);
    writer->depth++;
    if (!is_cached) write_requirements(writer);
    EACH (i, entry->starts)
        write_line(writer, NULL, "%s", entry->starts.items[i]);
    if (is_cached) {
        write_cached_steps(writer, entry->steps, entry->step);
    } else {
        if (signature->steps) begin_recurrence(writer, NULL, &entry->steps);
        write_step(writer, writer->importer->graph, entry->step);
        if (signature->steps) end_recurrence(writer, NULL, &entry->steps);
    }
    write_line(writer, NULL, "return %s", join_texts(arena, entry->returned));
    writer->depth--;
    write_line(writer, NULL, "}");
}

static const char *header_text(Writer *writer) {
    Importer *importer = writer->importer;
    Text header = {.arena = writer->arena};
    text_format(&header, "# Imported from %s.\n\n",
                printable(importer, path_name(importer->file->path)));
    Names names = {0};
    EACH (i, importer->operators) {
        const Operator *function = importer->operators.items[i];
        if (map_get_string(&writer->used, function->definition->name))
            PUSH(writer->arena, names, function->definition->name);
        bool ends_file = i + 1 == importer->operators.count ||
                         importer->operators.items[i + 1]->file != function->file;
        if (!ends_file || !names.count) continue;
        text_format(&header, "use std.onnx.%s (%s)\n", function->file,
                    join_texts(writer->arena, names));
        names.count = 0;
    }
    if (writer->used.count) text_append(&header, "\n");
    for (size_t i = 0; i < header.length; i++)
        writer->header_lines += header.data[i] == '\n';
    return text_string(&header);
}

Writer write_model(Importer *importer, const Signature *signature, bool is_function) {
    Arena *arena = importer->arena;
    Writer writer = {importer, arena, signature, is_function, .body = {.arena = arena}};
    EACH (i, importer->wires) {
        importer->wires.items[i]->is_needed = false;
        importer->wires.items[i]->variable = NULL;
    }
    EACH (i, signature->outputs) {
        const Output *output = &signature->outputs.items[i];
        if (!output->is_state || signature->steps || signature->shows_state)
            need_wire(output->wire);
    }
    need_inputs(importer, importer->graph);
    EntryText entry = name_wires(&writer);
    write_declarations(&writer);
    write_entry(&writer, &entry);
    const char *text =
        string_format(arena, "%s%s", header_text(&writer), text_string(&writer.body));
    importer->import->source = (Source){importer->file->path, text, .length = strlen(text)};
    return writer;
}
