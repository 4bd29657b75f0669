/* Prints functions and their statements. */
#include "codegen/c/printer.h"

#include "ir/loop/build.h"

#include <inttypes.h>
#include <string.h>

/* A longer expression gets a name even when it has one use. */
enum { LONGEST_FOLDED = 56 };

static bool is_zero_vector(const LoopOp *op) {
    return op->kind == LOOP_CONSTANT && op->type.is_vector && op->constant.integer == 0;
}

/* Integers, pointers and empty totals are declared several to a line. */
static void declare(FunctionPrinter *printer, const LoopOp *op, const char *value) {
    Arena *arena = printer->arena;
    bool is_empty = op->kind == LOOP_VARIABLE && is_zero_vector(op->operands.items[0]);
    const char *type = c_type(printer, op->type);
    size_t base = strcspn(type, "*");
    bool has_star = type[base] && !type[base + 1];
    const char *name = c_name_value(printer, op);
    Joinable line = {
        has_star ? string_copy(arena, type, base) : spell_declaration(arena, type, ""),
        string_format(arena, "%s%s = %s", has_star ? "*" : "", name, is_empty ? "{0}" : value), ";",
        ", "};
    if (is_empty || has_star || op->type.machine == MACHINE_I64)
        c_joinable_line(printer, line);
    else
        c_line(printer, "%s%s;", line.head, line.item);
}

/* Whether the statement does nothing but put the value somewhere, or test it. */
static bool only_passes_on(const LoopOp *statement, const LoopOp *value) {
    LoopKind kind = statement ? statement->kind : LOOP_CONSTANT;
    bool passes =
        kind == LOOP_ASSIGN || kind == LOOP_STORE || kind == LOOP_RETURN || kind == LOOP_IF;
    return passes && statement->operands.count && LAST(statement->operands) == value;
}

/* `next` is the operation that follows in the block, or NULL. */
static void print_value(FunctionPrinter *printer, const LoopOp *op, const LoopOp *next) {
    Expression value = c_compute(printer, op);
    if (!op->uses)
        c_line(printer, "%s;", value.text);
    else if (printer->folds[op->id] &&
             (strlen(value.text) <= LONGEST_FOLDED || only_passes_on(next, op)))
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

static void print_local(FunctionPrinter *printer, const LoopOp *op, const char *initializer) {
    Arena *arena = printer->arena;
    const char *name = c_name_value(printer, op);
    if (op->record) {
        c_line(printer, "%s %s%s;", op->record->name, name, initializer);
        printer->values[op->id] =
            (Expression){string_format(arena, "&%s", name), PRECEDENCE_UNARY, false,
                         string_format(arena, "%s *", op->record->name)};
        return;
    }
    int lanes = printer->function->target->lanes;
    LoopType element = {op->type.pointee, .is_const = true};
    c_line(printer, "%s%s[%" PRId64 "]%s%s;", op->is_shared ? "SHARED " : "",
           spell_declaration(arena, c_type(printer, element), name), op->number,
           lanes > 1 && op->type.pointee != MACHINE_I64 && !unit_uses_intrinsics(printer->unit)
               ? string_format(arena, " __attribute__((aligned(%d)))", 4 * lanes)
               : "",
           initializer);
}

static void print_store(FunctionPrinter *printer, const LoopOp *op) {
    const LoopOp *stored = op->operands.items[2];
    const char *value = c_operand(printer, stored, PRECEDENCE_CONDITIONAL);
    if (stored->type.machine == MACHINE_POINTER)
        value = string_format(printer->arena, "(const void *)%s",
                              c_operand(printer, stored, PRECEDENCE_UNARY));
    /* A register tile's sums are stored as they were declared, several to a line. */
    if (!stored->type.is_vector)
        c_line(printer, "%s = %s;", c_element(printer, op), value);
    else if (machine_is_narrow(op->operands.items[0]->type.pointee))
        c_line(printer, "%s(%s, %s);", c_resizing_helper(printer, "store", op, stored->type),
               c_address(printer, op), value);
    else if (op->operands.count == 3 && stored->kind == LOOP_READ)
        c_joinable_line(printer, (Joinable){"",
                                            string_format(printer->arena, "%s(%s, %s)",
                                                          c_helper(printer, "store", stored->type),
                                                          c_address(printer, op), value),
                                            ";", ", "});
    else if (op->operands.count == 3)
        c_line(printer, "%s(%s, %s);", c_helper(printer, "store", stored->type),
               c_address(printer, op), value);
    else
        c_line(printer, "%s(%s, %s, %s);", c_helper(printer, "store_first", stored->type),
               c_address(printer, op), value,
               c_operand(printer, op->operands.items[3], PRECEDENCE_CONDITIONAL));
}

static const char *field_value(FunctionPrinter *printer, const LoopOp *op) {
    return c_coerce(printer, op->operands.items[1], op->record->fields.items[op->number].type);
}

/* The value that the operation gives to the local's field or element `index`, or NULL. */
static const char *initial_value(FunctionPrinter *printer, const LoopOp *local, int index,
                                 const LoopOp *op) {
    if (!op->operands.count || op->operands.items[0] != local) return NULL;
    if (op->kind == LOOP_SET_FIELD && op->number == index) return field_value(printer, op);
    bool sets_element = op->kind == LOOP_STORE && local->type.pointee == MACHINE_I64 &&
                        !op->operands.items[2]->type.is_vector &&
                        loop_is_integer(op->operands.items[1], index);
    return sets_element ? c_operand(printer, op->operands.items[2], PRECEDENCE_CONDITIONAL) : NULL;
}

/* Prints the local with which `ops` begin. The operations behind it that set its first fields or
 * elements become its initialiser. Returns how many of those there are. */
static int print_filled_local(FunctionPrinter *printer, LoopOps ops) {
    const LoopOp *local = ops.items[0];
    Text initializer = {.arena = printer->arena};
    int count = 0;
    const char *value;
    while (count + 1 < ops.count &&
           (value = initial_value(printer, local, count, ops.items[count + 1])))
        text_format(&initializer, "%s%s", count++ ? ", " : " = {", value);
    if (count) text_append(&initializer, "}");
    print_local(printer, local, text_string(&initializer));
    return count;
}

static void print_assignment(FunctionPrinter *printer, const LoopOp *op) {
    const LoopOp *place = op->operands.items[0], *value = op->operands.items[1];
    if (op->kind == LOOP_SET_FIELD) {
        c_line(printer, "%s = %s;", c_field(printer, op), field_value(printer, op));
        return;
    }
    const char *name = printer->values[place->id].text;
    const char *text = c_coerce(printer, value, place->type);
    if (!string_equal(name, text)) c_line(printer, "%s = %s;", name, text);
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

/* Whether the block's one statement is neither a declaration nor a block itself. */
static bool is_one_simple_statement(const FunctionPrinter *printer, const LoopOps *block,
                                    size_t start) {
    return block->count && printer->last.start == start && LAST(*block)->kind != LOOP_IF &&
           LAST(*block)->kind != LOOP_FOR;
}

/* Prints `head {` and the block, and leaves the brace open. A block of one statement needs no
 * braces, so if `may_shorten`, all is taken back and the statement is returned. */
static const char *open_block(FunctionPrinter *printer, const char *head, const LoopOps *block,
                              bool may_shorten) {
    LastLine before = printer->last;
    size_t start = printer->out->length;
    c_line(printer, "%s {", head);
    size_t inside = printer->out->length;
    const Local *outside = printer->newest;
    printer->depth++;
    print_block(printer, block);
    printer->depth--;
    c_end_scope(printer, outside);
    const char *statement = printer->last.text;
    if (!may_shorten || !is_one_simple_statement(printer, block, inside)) return NULL;
    c_take_back(printer, start);
    printer->last = before;
    return statement;
}

static bool fits_beside(FunctionPrinter *printer, const char *head, const char *statement) {
    return c_fits(printer->depth, string_format(printer->arena, "%s %s", head, statement));
}

static void print_below(FunctionPrinter *printer, const char *head, const char *statement) {
    c_line(printer, "%s", head);
    printer->depth++;
    c_line(printer, "%s", statement);
    printer->depth--;
}

/* The pragma that goes in front of the loop, or NULL. */
static const char *unrolling_of(FunctionPrinter *printer, const LoopOp *op) {
    if (!printer->unit->dialect->is_gnu && !printer->unit->dialect->is_gpu) return NULL;
    if (op->unroll > 1)
        return string_format(printer->arena, "%s(%d)", unit_helper(printer->unit, "unroll"),
                             op->unroll);
    /* Compilers unroll only the innermost loops, and those of a known length. */
    bool is_at_risk = op->operands.items[1]->kind == LOOP_CONSTANT || !holds_loop(&op->blocks[0]);
    return is_at_risk ? unit_helper(printer->unit, "rolled") : NULL;
}

static const char *loop_bound(FunctionPrinter *printer, const LoopOp *loop, int side,
                              Precedence least) {
    const LoopOp *bound = loop->operands.items[side];
    if (!loop->is_short || bound->kind == LOOP_CONSTANT) return c_operand(printer, bound, least);
    return string_format(printer->arena, "(int32_t)%s",
                         c_operand(printer, bound, PRECEDENCE_UNARY));
}

static void print_loop(FunctionPrinter *printer, const LoopOp *op) {
    Arena *arena = printer->arena;
    const Local *outside = printer->newest;
    const char *pragma = unrolling_of(printer, op), *counter = c_name_value(printer, op->counter);
    printer->values[op->counter->id].is_narrow = op->is_short;
    const char *head =
        string_format(arena, "for (int%d_t %s = %s; %s < %s; %s%s)", op->is_short ? 32 : 64,
                      counter, loop_bound(printer, op, 0, PRECEDENCE_CONDITIONAL), counter,
                      loop_bound(printer, op, 1, PRECEDENCE_SUM), counter,
                      op->number == 1 ? "++" : string_format(arena, " += %" PRId64, op->number));
    if (pragma && c_fits(printer->depth, string_format(arena, "%s %s {", pragma, head)))
        head = string_format(arena, "%s %s", pragma, head);
    else if (pragma)
        c_line(printer, "%s", pragma);
    const char *statement = open_block(printer, head, &op->blocks[0], true);
    if (statement)
        print_below(printer, head, statement);
    else
        c_line(printer, "}");
    c_end_scope(printer, outside);
}

/* Guards that leave in the same way share a line, since || stops at the first that holds. */
static void print_short_if(FunctionPrinter *printer, const LoopOp *op, const char *condition,
                           const char *statement) {
    const LoopOp *test = op->operands.items[0];
    LoopKind kind = LAST(op->blocks[0])->kind;
    bool can_join =
        test->kind == LOOP_OR || printer->values[test->id].precedence > PRECEDENCE_LOGICAL;
    const char *head = string_format(printer->arena, "if (%s)", condition);
    if (!fits_beside(printer, head, statement))
        print_below(printer, head, statement);
    else if (can_join && (kind == LOOP_RETURN || kind == LOOP_BREAK))
        c_joinable_line(printer,
                        (Joinable){"if (", condition,
                                   string_format(printer->arena, ") %s", statement), " || "});
    else
        c_line(printer, "%s %s", head, statement);
}

/* The `if` that is all there is to print in the block, or NULL. */
static const LoopOp *sole_if(const LoopOps *block) {
    if (!block->count || LAST(*block)->kind != LOOP_IF) return NULL;
    const LoopOp *branch = LAST(*block), *first = block->items[0];
    bool tests_processor =
        first->kind == LOOP_SUPPORTS && first == branch->operands.items[0] && first->uses == 1;
    return block->count == 1 + tests_processor ? branch : NULL;
}

static void print_if(FunctionPrinter *printer, const LoopOp *op) {
    const char *condition = c_operand(printer, op->operands.items[0], PRECEDENCE_CONDITIONAL);
    const char *statement = open_block(printer, string_format(printer->arena, "if (%s)", condition),
                                       &op->blocks[0], !op->blocks[1].count);
    if (statement) {
        print_short_if(printer, op, condition, statement);
        return;
    }
    while (sole_if(&op->blocks[1])) {
        op = sole_if(&op->blocks[1]);
        condition = c_operand(printer, op->operands.items[0], PRECEDENCE_CONDITIONAL);
        open_block(printer, string_format(printer->arena, "} else if (%s)", condition),
                   &op->blocks[0], false);
    }
    if (op->blocks[1].count) open_block(printer, "} else", &op->blocks[1], false);
    c_line(printer, "}");
}

static void print_prefetch(FunctionPrinter *printer, const LoopOp *op) {
    Unit *unit = printer->unit;
    c_line(printer, "%s(%s);",
           unit_uses_intrinsics(unit) ? unit_helper(unit, "prefetch") : "__builtin_prefetch",
           c_address(printer, op));
}

static void print_statement(FunctionPrinter *printer, const LoopOp *op, const LoopOp *next) {
    const LoopOp *first = op->operands.count ? op->operands.items[0] : op;
    switch (op->kind) {
    case LOOP_STORE: print_store(printer, op); break;
    case LOOP_PREFETCH: print_prefetch(printer, op); break;
    case LOOP_VARIABLE: declare(printer, op, c_coerce(printer, first, op->type)); break;
    case LOOP_SET_FIELD:
    case LOOP_ASSIGN: print_assignment(printer, op); break;
    case LOOP_FOR: print_loop(printer, op); break;
    case LOOP_IF: print_if(printer, op); break;
    case LOOP_RETURN:
        c_line(printer, "return%s%s;", op->operands.count ? " " : "",
               op->operands.count ? c_coerce(printer, first, printer->function->result) : "");
        break;
    case LOOP_BARRIER: c_line(printer, "BARRIER();"); break;
    case LOOP_BREAK: c_line(printer, "break;"); break;
    case LOOP_LEAVE_FLUSH:
        c_line(printer, "%s(%s);", unit_helper(printer->unit, "leave_flush"),
               c_operand(printer, first, PRECEDENCE_CONDITIONAL));
        break;
    default: print_value(printer, op, next);
    }
}

static void mark_as_used(FunctionPrinter *printer, const LoopOp *op) {
    c_joinable_line(printer, (Joinable){"(void)", printer->values[op->id].text, ";", ", (void)"});
}

static void print_block(FunctionPrinter *printer, const LoopOps *block) {
    EACH (i, *block) {
        const LoopOp *op = block->items[i];
        if (op->kind == LOOP_LOCAL)
            i += print_filled_local(printer, (LoopOps){&block->items[i], block->count - i, 0});
        else
            print_statement(printer, op, i + 1 < block->count ? block->items[i + 1] : NULL);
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
    const char *name = c_name_value(printer, argument);
    /* A task has exactly the type that the pool calls, and int32_t isn't int everywhere. */
    if (map_get_pointer(&printer->unit->tasks, function))
        type = printer->values[argument->id].pointer_type = is_pointer ? "void *" : "int";
    if (is_pointer && function->pointers_are_distinct)
        type = string_format(printer->arena, "%srestrict", type);
    return spell_declaration(printer->arena, type, name);
}

/* The macros that go in front of the function, each followed by a space. */
static const char *attributes_of(FunctionPrinter *printer) {
    static const char *const roles[] = {"exported", "kernel", "inline"};
    const LoopFunction *function = printer->function;
    if (function->linkage == LINKAGE_EXTERNAL || unit_is_generic(printer->unit)) return "";
    if (printer->unit->dialect->is_gpu) return "INLINE ";
    InstructionSet set = function->target->instruction_set;
    const char *role = unit_helper(
        printer->unit, function->is_dispatcher ? "dispatcher" : roles[function->linkage]);
    if (set != ISA_AVX2 && set != ISA_AVX512) return string_format(printer->arena, "%s ", role);
    const char *target =
        string_format(printer->arena, "for_%s", target_for(target_number(function->target))->name);
    return string_format(printer->arena, "%s %s ", role, unit_helper(printer->unit, target));
}

/* The attributes have a line of their own unless the head is shorter without that. */
static void print_head(FunctionPrinter *printer) {
    static const char *const storage_classes[] = {"", "static ", "static inline ", ""};
    const LoopFunction *function = printer->function;
    Arena *arena = printer->arena;
    const char *attributes = attributes_of(printer);
    const char *start = string_format(
        arena, "%s%s", printer->unit->dialect->is_gpu ? "" : storage_classes[function->linkage],
        spell_declaration(arena, c_type(printer, function->result), function->name));
    Names arguments = {0};
    EACH (i, function->arguments)
        PUSH(arena, arguments, declare_argument(printer, function->arguments.items[i]));
    Text joined = {.arena = arena}, apart = {.arena = arena};
    const char *whole_start = string_format(arena, "%s%s", attributes, start);
    int joined_lines = print_signature(&joined, whole_start, arguments.items, arguments.count);
    if (*attributes) text_format(&apart, "%.*s\n", (int)strlen(attributes) - 1, attributes);
    int apart_lines = print_signature(&apart, start, arguments.items, arguments.count) + 1;
    bool joins = joined_lines < apart_lines && strlen(whole_start) < LINE_WIDTH;
    text_append(printer->out, text_string(joins ? &joined : &apart));
}

static void open_function(FunctionPrinter *printer) {
    const LoopOps *arguments = &printer->function->arguments;
    print_head(printer);
    text_append(printer->out, " {\n");
    EACH (i, *arguments)
        if (!arguments->items[i]->uses) mark_as_used(printer, arguments->items[i]);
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
                               .is_read = is_read,
                               .hints = loop_value_names(&scratch, function)};
    text_append(out, "\n");
    print_comments(out, function);
    if (function->linkage == LINKAGE_EXTERNAL) {
        print_head(&printer);
        text_append(out, ";\n");
    } else {
        bool is_kernel = unit->dialect->is_gpu && function->linkage == LINKAGE_EXPORTED;
        (is_kernel ? print_kernel_head : open_function)(&printer);
        print_block(&printer, &function->body);
        text_append(out, "}\n");
    }
    arena_release(&scratch);
}
