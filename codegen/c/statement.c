/* Functions, their statements and their local names. */
#include "codegen/c/printer.h"

#include "support/integer.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

/* A longer expression gets a name even when it has one use. */
enum { LONGEST_FOLDED = 64 };
enum { INDENT = 4 };

static void line(FunctionPrinter *printer, int depth, const char *format, ...) PRINTF_LIKE(3);

/* How much of a long line fits in `room`: up to the last space that follows a comma or an operator
 * of the outermost parentheses that have one. 0 if there is none. */
static size_t break_position(const char *text, size_t room) {
    size_t best = 0;
    int nesting = 0, best_nesting = INT_MAX;
    for (size_t i = 1; i <= room && text[i - 1] != '"'; i++) {
        nesting += (text[i - 1] == '(' || text[i - 1] == '[') - (text[i] == ')' || text[i] == ']');
        if (text[i] != ' ' || !strchr(",+-|&?:;", text[i - 1]) || nesting > best_nesting) continue;
        best = i;
        best_nesting = nesting;
    }
    return best;
}

static void line(FunctionPrinter *printer, int depth, const char *format, ...) {
    Text whole = {.arena = printer->arena};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&whole, format, arguments);
    va_end(arguments);
    const char *text = text_string(&whole);
    int margin = INDENT * (depth + 1);
    size_t room = (size_t)larger(LINE_WIDTH - margin, LINE_WIDTH / 2), length;
    while (strlen(text) > room && (length = break_position(text, room))) {
        text_format(printer->out, "%*s%.*s\n", margin, "", (int)length, text);
        text += length + 1;
        margin = INDENT * (depth + 3);
        room = (size_t)larger(LINE_WIDTH - margin, LINE_WIDTH / 2);
    }
    text_format(printer->out, "%*s%s\n", margin, "", text);
}

static bool has_prefix(const char *name, const char *prefix) {
    size_t length = strlen(prefix);
    return strncmp(name, prefix, length) == 0 && name[length] == '_';
}

/* A legal name that no macro, and no helper that is yet to be named, can have. */
static const char *local_stem(FunctionPrinter *printer, const char *hint) {
    Map none = {0};
    const char *legal = unique_identifier(printer->arena, &none, hint);
    char *stem = arena_copy(printer->arena, legal, strlen(legal) + 1);
    if (isupper((unsigned char)stem[0]) && strlen(stem) > 2)
        for (char *letter = stem; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
    legal = unique_identifier(printer->arena, &(Map){0}, stem);
    bool is_ours = has_prefix(legal, printer->unit->interface->prefix);
    return is_ours ? string_format(printer->arena, "the_%s", legal) : legal;
}

static bool is_taken(const FunctionPrinter *printer, const char *name) {
    return map_get_string(&printer->taken, name) || map_get_string(&printer->unit->taken, name);
}

typedef struct Repeats {
    const char *stem;
    int count;
} Repeats;

static const char *name_from_hint(FunctionPrinter *printer, const char *hint) {
    Repeats *repeats = map_get_string(&printer->repeats, hint);
    if (!repeats) {
        repeats = NEW(printer->arena, Repeats);
        repeats->stem = local_stem(printer, hint);
        map_set_string(printer->arena, &printer->repeats, hint, repeats);
    }
    if (!repeats->count++) return repeats->stem;
    return string_format(printer->arena, "%s_%d", repeats->stem, repeats->count);
}

static const char *name_value(FunctionPrinter *printer, const LoopOp *op, const char *fallback) {
    const char *hint = op->name ? op->name : fallback, *name;
    do
        name = hint ? name_from_hint(printer, hint)
                    : string_format(printer->arena, "v%d", ++printer->temporaries);
    while (is_taken(printer, name));
    map_set_string(printer->arena, &printer->taken, name, name);
    printer->values[op->id] = (Expression){name, .precedence = PRECEDENCE_PRIMARY};
    return name;
}

static void declare(FunctionPrinter *printer, const LoopOp *op, const char *value) {
    const char *name = name_value(printer, op, NULL);
    line(printer, op->depth, "%s = %s;",
         spell_declaration(printer->arena, c_type(printer, op->type), name), value);
}

static void print_value(FunctionPrinter *printer, const LoopOp *op) {
    Expression value = c_compute(printer, op);
    if (!op->uses)
        line(printer, op->depth, "%s;", value.text);
    else if (printer->folds[op->id] && strlen(value.text) <= LONGEST_FOLDED)
        printer->values[op->id] = value;
    else
        declare(printer, op, value.text);
}

static bool only_writes(const LoopOp *user, int position) {
    return position == 0 &&
           (user->kind == LOOP_ASSIGN || user->kind == LOOP_STORE || user->kind == LOOP_SET_FIELD);
}

static void mark_reads(const LoopOps *block, bool *is_read) {
    EACH (i, *block) {
        const LoopOp *op = block->items[i];
        EACH (j, op->operands)
            is_read[op->operands.items[j]->id] |= !only_writes(op, j);
        mark_reads(&op->blocks[0], is_read);
        mark_reads(&op->blocks[1], is_read);
    }
}

static void print_local(FunctionPrinter *printer, const LoopOp *op) {
    Arena *arena = printer->arena;
    const char *name = name_value(printer, op, "local");
    if (op->record) {
        line(printer, op->depth, "%s %s;", op->record->name, name);
        printer->values[op->id] =
            (Expression){string_format(arena, "&%s", name), PRECEDENCE_UNARY, false,
                         string_format(arena, "%s *", op->record->name)};
        return;
    }
    int lanes = printer->function->target->lanes;
    LoopType element = {op->type.pointee, .is_const = true};
    line(printer, op->depth, "%s[%" PRId64 "]%s;",
         spell_declaration(arena, c_type(printer, element), name), op->number,
         lanes > 1 ? string_format(arena, " __attribute__((aligned(%d)))", 4 * lanes) : "");
}

static void print_store(FunctionPrinter *printer, const LoopOp *op) {
    const LoopOp *stored = op->operands.items[2];
    const char *value = c_operand(printer, stored, PRECEDENCE_CONDITIONAL);
    if (stored->type.machine == MACHINE_POINTER)
        value = string_format(printer->arena, "(const void *)%s",
                              c_operand(printer, stored, PRECEDENCE_UNARY));
    if (!stored->type.is_vector)
        line(printer, op->depth, "%s = %s;", c_element(printer, op), value);
    else if (op->operands.count == 3)
        line(printer, op->depth, "%s(%s, %s);", c_helper(printer, "store", stored->type),
             c_address(printer, op), value);
    else
        line(printer, op->depth, "%s(%s, %s, %s);", c_helper(printer, "store_first", stored->type),
             c_address(printer, op), value,
             c_operand(printer, op->operands.items[3], PRECEDENCE_CONDITIONAL));
}

static void print_assignment(FunctionPrinter *printer, const LoopOp *op) {
    const LoopOp *place = op->operands.items[0], *value = op->operands.items[1];
    if (op->kind == LOOP_SET_FIELD) {
        line(printer, op->depth, "%s = %s;", c_field(printer, op),
             c_coerce(printer, value, op->record->fields.items[op->number].type));
        return;
    }
    const char *name = printer->values[place->id].text;
    const char *text = c_coerce(printer, value, place->type);
    if (!string_equal(name, text)) line(printer, op->depth, "%s = %s;", name, text);
}

static bool holds_loop(const LoopOps *block) {
    EACH (i, *block) {
        const LoopOp *op = block->items[i];
        if (op->kind == LOOP_FOR || holds_loop(&op->blocks[0]) || holds_loop(&op->blocks[1]))
            return true;
    }
    return false;
}

static void print_block(FunctionPrinter *printer, const LoopOps *block);

static void print_unrolling(FunctionPrinter *printer, const LoopOp *op) {
    /* Compilers unroll only the innermost loops, and those of a known length. */
    bool is_at_risk = op->operands.items[1]->kind == LOOP_CONSTANT || !holds_loop(&op->blocks[0]);
    if (op->unroll > 1)
        line(printer, op->depth, "%s(%d)", unit_helper(printer->unit, "unroll"), op->unroll);
    else if (is_at_risk)
        line(printer, op->depth, "%s", unit_helper(printer->unit, "no_unroll"));
}

static void print_loop(FunctionPrinter *printer, const LoopOp *op) {
    const LoopOp *end = op->operands.items[1];
    if (!unit_is_generic(printer->unit)) print_unrolling(printer, op);
    const char *counter = name_value(printer, op->counter, "i");
    line(printer, op->depth, "for (int64_t %s = %s; %s < %s; %s%s) {", counter,
         c_operand(printer, op->operands.items[0], PRECEDENCE_CONDITIONAL), counter,
         c_operand(printer, end, PRECEDENCE_SUM), counter,
         op->number == 1 ? "++" : string_format(printer->arena, " += %" PRId64, op->number));
    print_block(printer, &op->blocks[0]);
    line(printer, op->depth, "}");
}

static void print_if(FunctionPrinter *printer, const LoopOp *op) {
    line(printer, op->depth, "if (%s) {",
         c_operand(printer, op->operands.items[0], PRECEDENCE_CONDITIONAL));
    print_block(printer, &op->blocks[0]);
    if (op->blocks[1].count) line(printer, op->depth, "} else {");
    print_block(printer, &op->blocks[1]);
    line(printer, op->depth, "}");
}

static void print_statement(FunctionPrinter *printer, const LoopOp *op) {
    const LoopOp *first = op->operands.count ? op->operands.items[0] : op;
    switch (op->kind) {
    case LOOP_STORE: print_store(printer, op); break;
    case LOOP_PREFETCH:
        line(printer, op->depth, "__builtin_prefetch(%s);", c_address(printer, op));
        break;
    case LOOP_LOCAL: print_local(printer, op); break;
    case LOOP_VARIABLE: declare(printer, op, c_coerce(printer, first, op->type)); break;
    case LOOP_SET_FIELD:
    case LOOP_ASSIGN: print_assignment(printer, op); break;
    case LOOP_FOR: print_loop(printer, op); break;
    case LOOP_IF: print_if(printer, op); break;
    case LOOP_RETURN:
        line(printer, op->depth, "return%s%s;", op->operands.count ? " " : "",
             op->operands.count ? c_coerce(printer, first, printer->function->result) : "");
        break;
    case LOOP_BREAK: line(printer, op->depth, "break;"); break;
    case LOOP_LEAVE_FLUSH:
        line(printer, op->depth, "%s(%s);", unit_helper(printer->unit, "leave_flush"),
             c_operand(printer, first, PRECEDENCE_CONDITIONAL));
        break;
    default: print_value(printer, op);
    }
}

static void mark_as_used(FunctionPrinter *printer, const LoopOp *op) {
    line(printer, op->depth, "(void)%s;", printer->values[op->id].text);
}

static void print_block(FunctionPrinter *printer, const LoopOps *block) {
    EACH (i, *block) {
        const LoopOp *op = block->items[i];
        print_statement(printer, op);
        if ((op->kind == LOOP_VARIABLE || op->kind == LOOP_LOCAL) && !printer->is_read[op->id])
            mark_as_used(printer, op);
    }
}

static void print_comments(Text *out, const LoopFunction *function) {
    EACH (i, function->comments)
        text_format(out, "%s %s%s\n", i ? " *" : "/*",
                    spell_comment(out->arena, function->comments.items[i]),
                    i + 1 == function->comments.count ? " */" : "");
}

static const char *declare_argument(FunctionPrinter *printer, const LoopOp *argument) {
    const LoopFunction *function = printer->function;
    const char *type = c_type(printer, argument->type);
    if (function->linkage == LINKAGE_EXTERNAL) return type;
    bool is_pointer = argument->type.machine == MACHINE_POINTER;
    const char *name = name_value(printer, argument, NULL);
    /* A task has exactly the type that the pool calls, and int32_t isn't int everywhere. */
    if (map_get_pointer(&printer->unit->tasks, function))
        type = printer->values[argument->id].pointer_type = is_pointer ? "void *" : "int";
    if (is_pointer && function->pointers_are_distinct)
        type = string_format(printer->arena, "%srestrict", type);
    return spell_declaration(printer->arena, type, name);
}

/* Prints the line of attributes, if there is one, and returns the storage class. */
static const char *print_attributes(FunctionPrinter *printer) {
    static const char *const roles[] = {"exported", "kernel", "inline"};
    static const char *const classes[] = {"", "static ", "static inline ", ""};
    const LoopFunction *function = printer->function;
    if (function->linkage != LINKAGE_EXTERNAL && !unit_is_generic(printer->unit)) {
        InstructionSet set = function->target->instruction_set;
        text_append(printer->out,
                    unit_helper(printer->unit,
                                function->is_dispatcher ? "glue" : roles[function->linkage]));
        if (set == ISA_AVX2 || set == ISA_AVX512) {
            const char *name = string_format(printer->arena, "for_%s", function->target->name);
            text_format(printer->out, " %s", unit_helper(printer->unit, name));
        }
        text_append(printer->out, "\n");
    }
    return classes[function->linkage];
}

static void print_head(FunctionPrinter *printer) {
    const LoopFunction *function = printer->function;
    Arena *arena = printer->arena;
    const char *storage = print_attributes(printer);
    const char *start = spell_declaration(arena, c_type(printer, function->result), function->name);
    Names arguments = {0};
    EACH (i, function->arguments)
        PUSH(arena, arguments, declare_argument(printer, function->arguments.items[i]));
    print_signature(printer->out, string_format(arena, "%s%s", storage, start), arguments.items,
                    arguments.count);
}

void print_function(Text *out, Unit *unit, const LoopFunction *function) {
    Arena scratch = {0};
    bool *is_read = NEW_ARRAY(&scratch, bool, function->op_count + 1);
    mark_reads(&function->body, is_read);
    FunctionPrinter printer = {unit,
                               &scratch,
                               out,
                               function,
                               NEW_ARRAY(&scratch, Expression, function->op_count + 1),
                               plan_folding(&scratch, function),
                               .is_read = is_read};
    text_append(out, "\n");
    print_comments(out, function);
    print_head(&printer);
    if (function->linkage == LINKAGE_EXTERNAL) {
        text_append(out, ";\n");
    } else {
        text_append(out, " {\n");
        EACH (i, function->arguments)
            if (!function->arguments.items[i]->uses)
                mark_as_used(&printer, function->arguments.items[i]);
        print_block(&printer, &function->body);
        text_append(out, "}\n");
    }
    arena_release(&scratch);
}
