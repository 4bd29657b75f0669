/* Values as C expressions. Operators serve scalars and vectors alike; the rest are helpers. */
#include "codegen/c/printer.h"

#include "codegen/gpu.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

static Expression compose(FunctionPrinter *printer, Precedence precedence, const char *format, ...)
    PRINTF_LIKE(3);

static Expression compose(FunctionPrinter *printer, Precedence precedence, const char *format,
                          ...) {
    Text text = {.arena = printer->arena};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&text, format, arguments);
    va_end(arguments);
    return (Expression){text_string(&text), .precedence = precedence};
}

static const char *enclose(FunctionPrinter *printer, Expression expression, Precedence least) {
    if (expression.precedence >= least) return expression.text;
    return string_format(printer->arena, "(%s)", expression.text);
}

static Expression cast(FunctionPrinter *printer, const char *type, Expression expression) {
    return compose(printer, PRECEDENCE_UNARY, "(%s)%s", type,
                   enclose(printer, expression, PRECEDENCE_UNARY));
}

static const char *type_suffix(FunctionPrinter *printer, LoopType type) {
    if (!type.is_vector) return machine_name(type.machine);
    return string_format(printer->arena, "%sx%d", machine_name(type.machine),
                         printer->function->target->lanes);
}

const char *c_type(FunctionPrinter *printer, LoopType type) {
    if (type.is_vector) return unit_helper(printer->unit, type_suffix(printer, type));
    if (type.machine == MACHINE_POINTER && printer->unit->dialect->is_gpu)
        return string_format(printer->arena, "%sGLOBAL %s *", type.is_const ? "const " : "",
                             spell_type(printer->arena, loop_type(type.pointee)));
    return spell_type(printer->arena, type);
}

const char *c_helper(FunctionPrinter *printer, const char *operation, LoopType type) {
    return unit_helper(printer->unit, string_format(printer->arena, "%s_%s", operation,
                                                    type_suffix(printer, type)));
}

const char *c_resizing_helper(FunctionPrinter *printer, const char *verb, const LoopOp *access,
                              LoopType type) {
    const char *narrow = machine_name(access->operands.items[0]->type.pointee);
    return c_helper(printer, string_format(printer->arena, "%s_%s", verb, narrow), type);
}

const char *spell_any_real(Unit *unit, double value, Machine machine) {
    if (isfinite(value)) return spell_real(unit->arena, value, machine);
    const char *name = isnan(value) ? "__builtin_nanf(\"\")" : "__builtin_inff()";
    if (machine == MACHINE_F64) name = isnan(value) ? "__builtin_nan(\"\")" : "__builtin_inf()";
    if (!unit->dialect->is_gnu) {
        unit->needs_math_header = true;
        name = isnan(value) ? "NAN" : "INFINITY";
    }
    return string_format(unit->arena, "%s%s", signbit(value) ? "-" : "", name);
}

static Expression literal(const char *text, bool is_narrow) {
    return (Expression){text, *text == '-' ? PRECEDENCE_UNARY : PRECEDENCE_PRIMARY, is_narrow,
                        NULL};
}

/* The name of the status that the constant is, or NULL. */
static const char *status_constant(FunctionPrinter *printer, const LoopOp *op) {
    const Interface *interface = printer->unit->interface;
    const char *type = op->type.spelling;
    if (!type || !string_equal(type, interface->status_type.spelling)) return NULL;
    return string_format(printer->arena, "%s_%s", interface->macro_prefix,
                         status_name((Status)op->constant.integer));
}

/* Limits are easier to recognise by name, or as powers of two, than by their digits. */
static Expression wide_integer(FunctionPrinter *printer, int64_t value) {
    if (value == INT32_MAX) return literal("INT32_MAX", true);
    if (value > INT32_MAX && !(value & (value - 1)))
        return compose(printer, PRECEDENCE_BITWISE, "INT64_C(1) << %d",
                       __builtin_ctzll((uint64_t)value));
    return literal(spell_integer(printer->arena, value), true);
}

/* A constant's value in one lane. */
static Expression scalar_constant(FunctionPrinter *printer, const LoopOp *op) {
    int64_t value = op->constant.integer;
    Machine machine = op->type.machine;
    switch (machine) {
    case MACHINE_F32:
    case MACHINE_F64:
        return literal(spell_any_real(printer->unit, op->constant.real, machine), false);
    case MACHINE_BOOL: return literal(value ? "true" : "false", false);
    case MACHINE_POINTER: return (Expression){"NULL", PRECEDENCE_PRIMARY, false, "void *"};
    case MACHINE_SIZE:
        if (value >= 0 && value <= INT32_MAX)
            return literal(string_format(printer->arena, "%" PRId64 "u", value), true);
        return cast(printer, "size_t", literal(spell_integer(printer->arena, value), false));
    case MACHINE_I64: return wide_integer(printer, value);
    case MACHINE_I32:
        if (status_constant(printer, op)) return literal(status_constant(printer, op), false);
        if (value == INT32_MIN) return literal("INT32_MIN", false);
        /* Large I32 constants are the bits of floats, which read better in hexadecimal. */
        if (value >= 1 << 20)
            return literal(string_format(printer->arena, "0x%" PRIx64, value), false);
        break;
    default: break;
    }
    return literal(spell_integer(printer->arena, value), false);
}

static Expression value_of(FunctionPrinter *printer, const LoopOp *op) {
    Expression *value = &printer->values[op->id];
    if (!value->text) *value = c_compute(printer, op); /* it is in no block */
    return *value;
}

const char *c_operand(FunctionPrinter *printer, const LoopOp *op, Precedence least) {
    return enclose(printer, value_of(printer, op), least);
}

static const char *whole(FunctionPrinter *printer, const LoopOp *op) {
    return value_of(printer, op).text;
}

static const char *pointer_type_of(FunctionPrinter *printer, const LoopOp *op) {
    const char *type = value_of(printer, op).pointer_type;
    return type ? type : c_type(printer, op->type);
}

static bool is_const_pointer(const char *type) {
    return strncmp(type, "const ", strlen("const ")) == 0;
}

static Expression pointer_as(FunctionPrinter *printer, const LoopOp *op, const char *type) {
    Expression value = value_of(printer, op);
    return string_equal(pointer_type_of(printer, op), type) ? value : cast(printer, type, value);
}

static bool converts_silently(const char *from, const char *to) {
    bool is_single = strchr(to, '*') == strrchr(to, '*');
    if (string_equal(from, "void *") || string_equal(to, "const void *")) return true;
    if (string_equal(to, "void *")) return !is_const_pointer(from);
    return is_single && is_const_pointer(to) &&
           (string_equal(from, "const void *") || string_equal(from, to + strlen("const ")));
}

const char *c_coerce(FunctionPrinter *printer, const LoopOp *op, LoopType type) {
    if (type.machine != MACHINE_POINTER || op->kind == LOOP_ADDRESS) return whole(printer, op);
    const char *wanted = c_type(printer, type);
    if (converts_silently(pointer_type_of(printer, op), wanted)) return whole(printer, op);
    return pointer_as(printer, op, wanted).text;
}

static Expression indexed_pointer(FunctionPrinter *printer, const LoopOp *pointer) {
    LoopType type = pointer->type;
    if (type.pointee != MACHINE_POINTER) type.spelling = NULL;
    return pointer_as(printer, pointer, c_type(printer, type));
}

const char *c_element(FunctionPrinter *printer, const LoopOp *access) {
    Expression pointer = indexed_pointer(printer, access->operands.items[0]);
    return string_format(printer->arena, "%s[%s]", enclose(printer, pointer, PRECEDENCE_PRIMARY),
                         whole(printer, access->operands.items[1]));
}

const char *c_address(FunctionPrinter *printer, const LoopOp *access) {
    const LoopOp *index = access->operands.items[1];
    if (index->kind == LOOP_CONSTANT && !index->constant.integer)
        return indexed_pointer(printer, access->operands.items[0]).text;
    return string_format(printer->arena, "&%s", c_element(printer, access));
}

const char *c_field(FunctionPrinter *printer, const LoopOp *op) {
    const LoopOp *pointer = op->operands.items[0];
    const char *field = op->record->fields.items[op->number].name;
    if (pointer->kind == LOOP_LOCAL && pointer->record == op->record)
        return string_format(printer->arena, "%s.%s", whole(printer, pointer) + strlen("&"), field);
    bool is_const =
        op->kind != LOOP_SET_FIELD && is_const_pointer(pointer_type_of(printer, pointer));
    const char *type =
        string_format(printer->arena, "%s%s *", is_const ? "const " : "", op->record->name);
    return string_format(printer->arena, "%s->%s",
                         enclose(printer, pointer_as(printer, pointer, type), PRECEDENCE_PRIMARY),
                         field);
}

/* `operation` applied to all the operands, for values of `type`. */
static Expression call_helper(FunctionPrinter *printer, const char *operation, LoopType type,
                              const LoopOp *op) {
    Text text = {.arena = printer->arena};
    text_append(&text, c_helper(printer, operation, type));
    EACH (i, op->operands) {
        text_append(&text, i ? ", " : "(");
        text_append(&text, whole(printer, op->operands.items[i]));
    }
    text_append(&text, ")");
    return literal(text_string(&text), false);
}

static const char *callee_of(FunctionPrinter *printer, const LoopOp *call) {
    if (call->kind == LOOP_CALL) return call->function->name;
    if (call->kind == LOOP_CALL_FIELD) return c_field(printer, call);
    return c_operand(printer, call->operands.items[0], PRECEDENCE_PRIMARY);
}

static Expression call_function(FunctionPrinter *printer, const LoopOp *op) {
    Text text = {.arena = printer->arena};
    int first = op->kind != LOOP_CALL;
    text_format(&text, "%s(", callee_of(printer, op));
    for (int i = first; i < op->operands.count; i++) {
        const LoopOp *argument = op->operands.items[i];
        LoopType type = op->function ? op->function->arguments.items[i - first]->type
                                     : loop_type(argument->type.machine);
        if (!i && map_get_pointer(&printer->unit->tasks, op->function))
            type = loop_pointer_type(MACHINE_VOID, false);
        text_format(&text, "%s%s", i > first ? ", " : "", c_coerce(printer, argument, type));
    }
    text_append(&text, ")");
    return literal(text_string(&text), false);
}

/* C splats a scalar that stands beside a vector. */
static bool is_spelled_as_scalar(const LoopOp *op, int side) {
    const LoopOp *operand = op->operands.items[side];
    if (operand->kind != LOOP_CONSTANT) return false;
    if (!operand->type.is_vector) return true;
    return operand->type.machine != MACHINE_BOOL &&
           op->operands.items[!side]->kind != LOOP_CONSTANT;
}

static Expression side_of(FunctionPrinter *printer, const LoopOp *op, int side) {
    const LoopOp *operand = op->operands.items[side];
    return is_spelled_as_scalar(op, side) ? scalar_constant(printer, operand)
                                          : value_of(printer, operand);
}

static Expression infix(FunctionPrinter *printer, Expression left, const char *symbol,
                        Expression right, Precedence precedence) {
    Precedence left_least = precedence, right_least = precedence + 1;
    if (precedence == PRECEDENCE_BITWISE) left_least = right_least = PRECEDENCE_UNARY;
    if (precedence == PRECEDENCE_LOGICAL || precedence == PRECEDENCE_COMPARISON)
        left_least = right_least;
    if (precedence == PRECEDENCE_COMPARISON && *left.text == '!') left_least = PRECEDENCE_PRIMARY;
    return compose(printer, precedence, "%s %s %s", enclose(printer, left, left_least), symbol,
                   enclose(printer, right, right_least));
}

static const char *unsigned_type(FunctionPrinter *printer, LoopType type) {
    if (!type.is_vector) return type.machine == MACHINE_I64 ? "uint64_t" : "uint32_t";
    return unit_helper(printer->unit,
                       string_format(printer->arena, "u%dx%d", 8 * machine_bytes(type.machine),
                                     printer->function->target->lanes));
}

static Expression unsigned_side(FunctionPrinter *printer, const LoopOp *op, int side) {
    if (!is_spelled_as_scalar(op, side))
        return cast(printer, unsigned_type(printer, op->type), side_of(printer, op, side));
    Expression constant = side_of(printer, op, side);
    bool is_plain = side == 1 && op->operands.items[1]->constant.integer >= 0;
    return is_plain ? constant
                    : cast(printer, unsigned_type(printer, loop_type(op->type.machine)), constant);
}

static Expression arithmetic(FunctionPrinter *printer, const LoopOp *op, const char *symbol,
                             Precedence precedence) {
    Machine machine = op->type.machine;
    bool is_shift = op->kind >= LOOP_SHIFT_LEFT && op->kind <= LOOP_SHIFT_SIGNED;
    bool is_modular = op->wraps || (is_shift && op->kind != LOOP_SHIFT_SIGNED);
    const char *type = c_type(printer, op->type);
    if (is_modular && (machine == MACHINE_I32 || machine == MACHINE_I64)) {
        Expression left = unsigned_side(printer, op, 0), right = unsigned_side(printer, op, 1);
        return cast(printer, type, infix(printer, left, symbol, right, precedence));
    }
    Expression left = side_of(printer, op, 0), right = side_of(printer, op, 1);
    if (left.is_narrow && (right.is_narrow || is_shift)) left = cast(printer, type, left);
    if (op->kind == LOOP_ADD && *right.text == '-' && is_spelled_as_scalar(op, 1) &&
        !machine_is_float(machine)) {
        symbol = "-";
        right.text++;
    }
    Expression result = infix(printer, left, symbol, right, precedence);
    return machine == MACHINE_U8 ? cast(printer, type, result) : result;
}

/* A kernel of f64 has eight lanes, and shares AVX2's helpers for its conditions. */
static bool has_mask_registers(const FunctionPrinter *printer) {
    const Target *target = printer->function->target;
    return target->instruction_set == ISA_AVX512 && !target_has_wide_lanes(target);
}

static Expression logic(FunctionPrinter *printer, const LoopOp *op, const char *bitwise,
                        const char *logical) {
    if (op->type.machine != MACHINE_BOOL || op->type.is_vector)
        return arithmetic(printer, op, bitwise, PRECEDENCE_BITWISE);
    Expression left = side_of(printer, op, 0), right = side_of(printer, op, 1);
    if (op->kind != LOOP_XOR && op->operands.items[0]->kind == op->kind)
        left.precedence = PRECEDENCE_PRIMARY; /* a || b || c needs no parentheses */
    if (op->kind != LOOP_XOR) return infix(printer, left, logical, right, PRECEDENCE_LOGICAL);
    if (string_equal(right.text, "true"))
        return compose(printer, PRECEDENCE_UNARY, "!%s", enclose(printer, left, PRECEDENCE_UNARY));
    return infix(printer, left, logical, right, PRECEDENCE_COMPARISON);
}

static Expression comparison(FunctionPrinter *printer, const LoopOp *op, const char *symbol) {
    const LoopOp *first = op->operands.items[0], *second = op->operands.items[1];
    if (op->type.is_vector &&
        (has_mask_registers(printer) || printer->unit->dialect->compares_by_helpers))
        return call_helper(printer, loop_info(op->kind)->name, first->type, op);
    Expression left = side_of(printer, op, 0), right = side_of(printer, op, 1);
    if (first->type.machine == MACHINE_POINTER && second->kind != LOOP_CONSTANT)
        right = pointer_as(printer, second, pointer_type_of(printer, first));
    Expression result =
        first->kind == LOOP_CONSTANT && *symbol == '<'
            ? infix(printer, right, op->kind == LOOP_LESS ? ">" : ">=", left, PRECEDENCE_COMPARISON)
            : infix(printer, left, symbol, right, PRECEDENCE_COMPARISON);
    if (!op->type.is_vector || machine_bytes(first->type.machine) == LANE_BYTES) return result;
    return compose(printer, PRECEDENCE_PRIMARY, "__builtin_convertvector(%s, %s)", result.text,
                   c_type(printer, op->type));
}

static Expression selection(FunctionPrinter *printer, const LoopOp *op) {
    if (op->type.is_vector) return call_helper(printer, "select", op->type, op);
    Expression arms[2];
    for (int i = 0; i < 2; i++) {
        const LoopOp *arm = op->operands.items[i + 1];
        arms[i] = op->type.machine == MACHINE_POINTER
                      ? pointer_as(printer, arm, c_type(printer, op->type))
                      : value_of(printer, arm);
    }
    const LoopOp *condition = op->operands.items[0];
    Expression result = compose(printer, PRECEDENCE_CONDITIONAL, "%s ? %s : %s",
                                c_operand(printer, condition, PRECEDENCE_LOGICAL),
                                enclose(printer, arms[0], PRECEDENCE_LOGICAL),
                                enclose(printer, arms[1], PRECEDENCE_LOGICAL));
    result.is_narrow = arms[0].is_narrow && arms[1].is_narrow;
    return result;
}

static Expression conversion(FunctionPrinter *printer, const LoopOp *op) {
    Expression operand = value_of(printer, op->operands.items[0]);
    if (op->kind == LOOP_CONVERT && op->type.is_vector)
        return compose(printer, PRECEDENCE_PRIMARY, "__builtin_convertvector(%s, %s)", operand.text,
                       c_type(printer, op->type));
    /* Between these two, C converts by itself where it must. */
    Machine from = op->operands.items[0]->type.machine;
    if (op->kind == LOOP_CONVERT &&
        (op->type.machine == MACHINE_I64
             ? from == MACHINE_I32
             : op->type.machine == MACHINE_I32 && operand.is_narrow && from == MACHINE_I64))
        return (Expression){operand.text, operand.precedence,
                            .is_narrow = op->type.machine == MACHINE_I64};
    if (op->kind == LOOP_BITCAST && !op->type.is_vector)
        return call_helper(printer, "bits_as", op->type, op);
    return cast(printer, c_type(printer, op->type), operand);
}

static Expression offset(FunctionPrinter *printer, const LoopOp *op) {
    const LoopOp *pointer = op->operands.items[0], *bytes = op->operands.items[1];
    const char *type = c_type(printer, op->type);
    if (bytes->kind == LOOP_CONSTANT && !bytes->constant.integer)
        return pointer_as(printer, pointer, type);
    Expression start =
        pointer_as(printer, pointer,
                   string_format(printer->arena, "%s%schar *", op->type.is_const ? "const " : "",
                                 printer->unit->dialect->is_gpu ? "GLOBAL " : ""));
    return cast(printer, type,
                infix(printer, start, "+", value_of(printer, bytes), PRECEDENCE_SUM));
}

static Expression load(FunctionPrinter *printer, const LoopOp *op) {
    if (!op->type.is_vector) {
        Expression element = literal(c_element(printer, op), false);
        if (op->type.machine != MACHINE_POINTER ||
            string_equal(c_type(printer, op->type), "const void *"))
            return element;
        return cast(printer, c_type(printer, op->type), element);
    }
    Machine pointee = op->operands.items[0]->type.pointee;
    const char *helper = machine_is_narrow(pointee)
                             ? c_resizing_helper(printer, "load", op, op->type)
                             : c_helper(printer, "load", op->type);
    if (op->operands.count == 2)
        return compose(printer, PRECEDENCE_PRIMARY, "%s(%s)", helper, c_address(printer, op));
    return compose(printer, PRECEDENCE_PRIMARY, "%s(%s, %s)",
                   c_helper(printer, "load_first", op->type), c_address(printer, op),
                   whole(printer, op->operands.items[2]));
}

static Expression shuffle(FunctionPrinter *printer, const LoopOp *op) {
    Text sources = {.arena = printer->arena};
    for (int i = 0, lanes = printer->function->target->lanes; i < lanes; i++)
        text_format(&sources, ", %d", loop_source_lane(op, i, lanes));
    const char *first = whole(printer, op->operands.items[0]);
    return compose(printer, PRECEDENCE_PRIMARY, "%s(%s, %s%s)",
                   c_helper(printer, "shuffle", op->type), first,
                   whole(printer, op->operands.items[1]), text_string(&sources));
}

static Expression constant(FunctionPrinter *printer, const LoopOp *op) {
    if (!op->type.is_vector) return scalar_constant(printer, op);
    return compose(printer, PRECEDENCE_PRIMARY, "%s(%s)", c_helper(printer, "splat", op->type),
                   scalar_constant(printer, op).text);
}

static Expression string(FunctionPrinter *printer, const LoopOp *op) {
    Text text = {.arena = printer->arena};
    text_append_quoted(&text, op->text);
    return literal(text_string(&text), false);
}

/* A literal for each line keeps the source readable. */
static Expression kernel_source(FunctionPrinter *printer) {
    Text text = {.arena = printer->arena};
    for (const char *line = emit_gpu_kernels(printer->arena, printer->unit->module); *line;) {
        size_t length = strcspn(line, "\n");
        if (text.length) text_append(&text, "\n");
        text_append_quoted(&text, string_copy(printer->arena, line, length));
        text_append(&text, " \"\\n\"");
        line += length + (line[length] != 0);
    }
    return literal(text_string(&text), false);
}

static Expression supports(FunctionPrinter *printer, const Target *target) {
    InstructionSet set = target->instruction_set;
    if (set != ISA_AVX2 && set != ISA_AVX512) return literal("true", false);
    const char *name = string_format(printer->arena, "supports_%s", target->name);
    return compose(printer, PRECEDENCE_PRIMARY, "%s()", unit_helper(printer->unit, name));
}

/* The helper that stands for an operator or a cast where vectors have none, or NULL. */
static const char *operator_helper(FunctionPrinter *printer, const LoopOp *op) {
    static const struct {
        LoopKind kind;
        const char *name;
    } names[] = {{LOOP_ADD, "add"},
                 {LOOP_SUBTRACT, "subtract"},
                 {LOOP_MULTIPLY, "multiply"},
                 {LOOP_DIVIDE, "divide"},
                 {LOOP_NEGATE, "negate"},
                 {LOOP_AND, "and"},
                 {LOOP_OR, "or"},
                 {LOOP_XOR, "xor"},
                 {LOOP_SHIFT_LEFT, "shift_left"},
                 {LOOP_SHIFT_RIGHT, "shift_right"},
                 {LOOP_SHIFT_SIGNED, "shift_signed"},
                 {LOOP_EQUAL, "equal"},
                 {LOOP_NOT_EQUAL, "not_equal"},
                 {LOOP_LESS, "less"},
                 {LOOP_LESS_EQUAL, "less_equal"},
                 {LOOP_BITCAST, "bits_as"}};
    if (!op->type.is_vector || !unit_uses_intrinsics(printer->unit)) return NULL;
    if (op->kind == LOOP_CONVERT)
        return string_format(printer->arena, "from_%s",
                             machine_name(op->operands.items[0]->type.machine));
    for (int i = 0; i < COUNT_OF(names); i++)
        if (names[i].kind == op->kind) return names[i].name;
    return NULL;
}

static Expression call_for_operator(FunctionPrinter *printer, const char *name, const LoopOp *op) {
    const LoopOp *first = op->operands.items[0], *last = LAST(op->operands);
    bool is_shift = op->kind >= LOOP_SHIFT_LEFT && op->kind <= LOOP_SHIFT_SIGNED;
    if (is_shift && last->kind == LOOP_CONSTANT) {
        name = string_format(printer->arena, "shift_all%s", name + strlen("shift"));
        return compose(printer, PRECEDENCE_PRIMARY, "%s(%s, %d)", c_helper(printer, name, op->type),
                       whole(printer, first), (int)last->constant.integer);
    }
    if (op->kind == LOOP_BITCAST &&
        machine_is_float(first->type.machine) == machine_is_float(op->type.machine))
        return value_of(printer, first);
    bool is_cast = op->kind == LOOP_BITCAST || op->kind == LOOP_CONVERT;
    return call_helper(printer, name, is_cast ? op->type : first->type, op);
}

Expression c_compute(FunctionPrinter *printer, const LoopOp *op) {
    const char *helper = operator_helper(printer, op);
    if (helper) return call_for_operator(printer, helper, op);
    const LoopOp *first = op->operands.count ? op->operands.items[0] : op;
    switch (op->kind) {
    case LOOP_CONSTANT: return constant(printer, op);
    case LOOP_LANES: return literal(c_helper(printer, "lanes", op->type), false);
    case LOOP_STRING: return string(printer, op);
    case LOOP_KERNELS: return kernel_source(printer);
    case LOOP_ADDRESS: return literal(op->function->name, false);
    case LOOP_ADD: return arithmetic(printer, op, "+", PRECEDENCE_SUM);
    case LOOP_SUBTRACT: return arithmetic(printer, op, "-", PRECEDENCE_SUM);
    case LOOP_MULTIPLY: return arithmetic(printer, op, "*", PRECEDENCE_PRODUCT);
    case LOOP_DIVIDE: return arithmetic(printer, op, "/", PRECEDENCE_PRODUCT);
    case LOOP_SHIFT_LEFT: return arithmetic(printer, op, "<<", PRECEDENCE_BITWISE);
    case LOOP_SHIFT_RIGHT:
    case LOOP_SHIFT_SIGNED: return arithmetic(printer, op, ">>", PRECEDENCE_BITWISE);
    case LOOP_NEGATE:
        return compose(printer, PRECEDENCE_UNARY, "-%s",
                       c_operand(printer, first, PRECEDENCE_PRIMARY));
    case LOOP_SQRT:
        printer->unit->needs_math_header |= unit_is_generic(printer->unit);
        return call_helper(printer, "sqrt", op->type, op);
    case LOOP_FMA:
    case LOOP_MIN:
    case LOOP_MAX:
    case LOOP_ROUND:
    case LOOP_SPLAT: return call_helper(printer, loop_info(op->kind)->name, op->type, op);
    case LOOP_DOT: return call_helper(printer, dot_name(op->number), op->type, op);
    case LOOP_AND: return logic(printer, op, "&", "&&");
    case LOOP_OR: return logic(printer, op, "|", "||");
    case LOOP_XOR: return logic(printer, op, "^", "!=");
    case LOOP_EQUAL: return comparison(printer, op, "==");
    case LOOP_NOT_EQUAL: return comparison(printer, op, "!=");
    case LOOP_LESS: return comparison(printer, op, "<");
    case LOOP_LESS_EQUAL: return comparison(printer, op, "<=");
    case LOOP_SELECT: return selection(printer, op);
    case LOOP_CONVERT:
    case LOOP_BITCAST: return conversion(printer, op);
    case LOOP_SWAP_LANES:
        return compose(printer, PRECEDENCE_PRIMARY, "%s(%s, %d)",
                       c_helper(printer, "swap_lanes", op->type), whole(printer, first),
                       (int)op->number);
    case LOOP_SHUFFLE: return shuffle(printer, op);
    case LOOP_FIRST_LANE: return call_helper(printer, "first_lane", first->type, op);
    case LOOP_OFFSET: return offset(printer, op);
    case LOOP_ADVANCE:
        return infix(printer, value_of(printer, first), "+",
                     value_of(printer, op->operands.items[1]), PRECEDENCE_SUM);
    case LOOP_SIZE_OF: return compose(printer, PRECEDENCE_UNARY, "sizeof(%s)", op->record->name);
    case LOOP_SUPPORTS: return supports(printer, target_for((int)op->number));
    case LOOP_SUPPORTS_HALVES:
        return compose(printer, PRECEDENCE_PRIMARY, "%s()",
                       unit_helper(printer->unit, "supports_f16c"));
    case LOOP_LOAD: return load(printer, op);
    case LOOP_GET_FIELD: return literal(c_field(printer, op), false);
    case LOOP_READ: return value_of(printer, first);
    case LOOP_CALL:
    case LOOP_CALL_POINTER:
    case LOOP_CALL_FIELD: return call_function(printer, op);
    default:
        assert(op->kind == LOOP_ENTER_FLUSH);
        return compose(printer, PRECEDENCE_PRIMARY, "%s(%d)",
                       unit_helper(printer->unit, "enter_flush"),
                       !printer->unit->module->keeps_denormals);
    }
}
