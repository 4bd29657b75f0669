/* Writes a block as statements. A value that is read once, by the next few operations of the same
 * source line, is spelled out there, and any other gets a variable. */
#include "frontend/slc/write/author.h"
#include "ir/interface/interface.h"

#include <ctype.h>
#include <string.h>

/* A statement has at most this many operations, views and constants aside. */
enum { LONGEST_STATEMENT = 6 };

/* The comment at the end of the operation's line, with the spaces before it. */
static const char *comment_of(const Author *author, const Op *op) {
    const char *comment =
        op ? strstr(span_line_text(author->arena, span_in_user_code(op->span)), "  # ") : NULL;
    return comment ? comment : "";
}

void add_line(Author *author, const Op *origin, const char *format, ...) {
    text_format(&author->text, "%*s", 2 * author->depth, "");
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&author->text, format, arguments);
    va_end(arguments);
    text_format(&author->text, "%s\n", comment_of(author, origin));
}

/* A number at the end of a name tells which step it came from, so it is left out. */
static const char *stem_of(Arena *arena, const char *name) {
    size_t length = name ? strlen(name) : 0;
    while (length && (isdigit((unsigned char)name[length - 1]) || name[length - 1] == '_'))
        length--;
    return length ? string_copy(arena, name, length) : "value";
}

const char *declare_variable(Author *author, const Value *value, const char *hint) {
    Variable *variable = NEW(author->arena, Variable);
    variable->name = unique_identifier(author->arena, &author->taken, stem_of(author->arena, hint));
    map_set_pointer(author->arena, &author->variables, value, variable);
    return variable->name;
}

const char *values_text(Author *author, Values values) {
    Names texts = {0};
    EACH (i, values)
        PUSH(author->arena, texts, value_text(author, values.items[i]));
    return join_texts(author->arena, texts);
}

static Names declare_all(Author *author, Values values, const char *hint) {
    Names names = {0};
    EACH (i, values)
        PUSH(author->arena, names,
             declare_variable(author, values.items[i], hint ? hint : values.items[i]->name));
    return names;
}

/* The left side of an assignment that takes these values as one item. */
static const char *target_of(const Author *author, Names names) {
    if (names.count < 2) return names.count ? names.items[0] : "_";
    return string_format(author->arena, "(%s)", join_texts(author->arena, names));
}

static void write_body(Author *author, const Block *body) {
    author->depth++;
    write_statements(author, body);
}

/* Writes `keyword` and the values as a statement, unless there are none. */
static void write_ending(Author *author, const char *keyword, Values values) {
    if (values.count) add_line(author, NULL, "%s %s", keyword, values_text(author, values));
}

static void end_body(Author *author, const char *ending) {
    author->depth--;
    add_line(author, NULL, "%s", ending);
}

/* Loops */

static const char *carries_text(Author *author, const Op *loop) {
    Names clauses = {0};
    for (int i = 0; i < loop->attributes.count; i++) {
        const char *start = value_text(author, op_operand(loop, i));
        PUSH(author->arena, clauses,
             string_format(author->arena, "%s = %s",
                           declare_variable(author, loop->regions[0]->arguments.items[i], "state"),
                           start));
    }
    return clauses.count
               ? string_format(author->arena, " from %s", join_texts(author->arena, clauses))
               : "";
}

/* Finds the tensor whose axis was moved to the front to make the sequence, and returns that axis.
 */
static int find_time_axis(const Author *author, const Value **sequence) {
    const Op *op =
        set_has(&author->variables, *sequence) ? NULL : value_defined_by(*sequence, OP_TRANSPOSE);
    for (int i = 2; op && i < op->attributes.axes.count; i++)
        if (op->attributes.axes.items[i] < op->attributes.axes.items[i - 1]) return 0;
    if (op) *sequence = op_operand(op, 0);
    return op ? op->attributes.axes.items[0] : 0;
}

static const char *sequences_text(Author *author, const Op *loop, int *first_axis) {
    Arena *arena = author->arena;
    Names clauses = {0};
    for (int i = loop->attributes.count; i < loop->operands.count; i++) {
        const Value *sequence = op_operand(loop, i),
                    *element = loop->regions[0]->arguments.items[i];
        int axis = find_time_axis(author, &sequence);
        const Variable *variable = map_get_pointer(&author->variables, sequence);
        const char *text = variable && !axis ? variable->name : value_text(author, sequence);
        if (variable && !axis) axis = variable->time_axis;
        const Variable *source = map_get_pointer(&author->variables, beneath_views(sequence));
        const char *hint = source ? string_format(arena, "%s_t", stem_of(arena, source->name))
                           : element->type.element == ELEMENT_BOOL ? element->name
                                                                   : "t";
        if (!clauses.count) *first_axis = axis;
        PUSH(arena, clauses,
             string_format(arena, "%s in %s along %d", declare_variable(author, element, hint),
                           text, axis));
    }
    return clauses.count
               ? join_texts(arena, clauses)
               : string_format(arena, "over %s", size_text(arena, loop->attributes.length));
}

static void write_recur(Author *author, const Op *loop) {
    Arena *arena = author->arena;
    const Block *body = loop->regions[0];
    int carries = loop->attributes.count, count = loop->results.count, time_axis = 0;
    const char *sequences = sequences_text(author, loop, &time_axis),
               *starts = carries_text(author, loop);
    Values outputs = values_part(loop->results, carries, count);
    const char *target = target_of(author, declare_all(author, outputs, "steps"));
    EACH (i, outputs) {
        Variable *variable = map_get_pointer(&author->variables, outputs.items[i]);
        variable->time_axis =
            time_axis < value_rank(outputs.items[i]) ? time_axis : value_rank(outputs.items[i]) - 1;
    }
    bool has_final = false;
    for (int i = 0; i < carries; i++)
        has_final |= users_of(&author->uses, loop->results.items[i]).count > 0;
    if (has_final)
        target = string_format(
            arena, "%s, %s", target,
            target_of(author, declare_all(author, values_part(loop->results, 0, carries), "last")));
    add_line(author, loop, "%s = recur %s%s%s%s {", target, sequences,
             loop->attributes.reverse ? " reverse" : "", starts, has_final ? " with final" : "");
    write_body(author, body);
    write_ending(author, "yield", values_part(body->results, carries, count));
    write_ending(author, "next", values_part(body->results, 0, carries));
    end_body(author, "}");
}

static void write_while(Author *author, const Op *loop) {
    const Block *body = loop->regions[0];
    const char *starts = carries_text(author, loop);
    add_line(author, loop, "%s = while %s over %s%s {",
             join_texts(author->arena, declare_all(author, loop->results, "last")),
             value_text(author, body->arguments.items[0]),
             size_text(author->arena, loop->attributes.length), starts);
    write_body(author, body);
    write_ending(author, "next", body->results);
    end_body(author, "}");
}

/* Other operations with regions */

static void write_if(Author *author, const Op *op) {
    const char *targets = join_texts(author->arena, declare_all(author, op->results, NULL));
    add_line(author, op, "if %s {", value_text(author, op_operand(op, 0)));
    for (int side = 0; side < 2; side++) {
        write_body(author, op->regions[side]);
        write_ending(author, string_format(author->arena, "%s =", targets),
                     op->regions[side]->results);
        end_body(author, side ? "}" : "} else {");
    }
}

static const char *write_function(Author *author, const Block *body, const char *hint,
                                  Names arguments) {
    const char *name = unique_identifier(author->arena, &author->taken, hint);
    add_line(author, NULL, "fn %s(%s) {", name, join_texts(author->arena, arguments));
    write_body(author, body);
    write_ending(author, "return", body->results);
    end_body(author, "}");
    return name;
}

static void write_custom_gradient(Author *author, const Op *op) {
    const char *names[2];
    for (int side = 0; side < 2; side++)
        names[side] = write_function(author, op->regions[side], side ? "backward" : "function",
                                     declare_all(author, op->regions[side]->arguments, NULL));
    const char *operands = values_text(author, op->operands);
    add_line(author, op, "%s = custom_gradient(%s, %s, %s)",
             declare_variable(author, op_result(op), op_result(op)->name), names[0], names[1],
             operands);
}

/* Statements */

static bool is_free(const Op *op) {
    return op_info(op->kind)->is_view || op->kind == OP_CHECK_INDEX ||
           (!op->operands.count && !op->regions[0] && op_data_count(op) <= 1);
}

/* The one operation that reads the value, through any views; or NULL. */
static const Op *only_reader(const Author *author, const Value *value) {
    Users users = users_of(&author->uses, value);
    const Op *reader = users.count == 1 ? users.items[0] : NULL;
    return reader && is_free(reader) ? only_reader(author, op_result(reader)) : reader;
}

/* How many operations spelling out the value takes. */
static int count_operations(const Author *author, const Value *value) {
    if (set_has(&author->variables, value)) return 0;
    int count = !is_free(value->op);
    EACH (i, value->op->operands)
        count += count_operations(author, op_operand(value->op, i));
    return count;
}

static bool is_spelled_out(const Author *author, const Op *op, const Map *neighbours) {
    if (is_free(op))
        return op->kind != OP_RESHAPE || users_of(&author->uses, op_result(op)).count == 1;
    const Op *reader = only_reader(author, op_result(op));
    return reader && set_has(neighbours, reader) && !reader->regions[0] &&
           count_operations(author, op_result(op)) < LONGEST_STATEMENT &&
           string_equal(comment_of(author, op), comment_of(author, reader));
}

static void write_op(Author *author, const Op *op) {
    if (op->kind == OP_RECUR) {
        write_recur(author, op);
    } else if (op->kind == OP_WHILE) {
        write_while(author, op);
    } else if (op->kind == OP_IF) {
        write_if(author, op);
    } else if (op->kind == OP_CUSTOM_GRADIENT && op->results.count == 1) {
        write_custom_gradient(author, op);
    } else {
        const char *text = op_phrase(author, op).text;
        add_line(author, op, "%s = %s",
                 join_texts(author->arena, declare_all(author, op->results, NULL)), text);
    }
}

void write_statements(Author *author, const Block *block) {
    Map neighbours = {0};
    EACH (i, block->ops)
        set_add(author->arena, &neighbours, block->ops.items[i]);
    EACH (i, block->ops)
        if (block->ops.items[i]->regions[0] ||
            !is_spelled_out(author, block->ops.items[i], &neighbours))
            write_op(author, block->ops.items[i]);
}
