/* Checks the rules of loop.h that a back end relies on: scoping, use counts and types. */
#include "ir/loop/loop.h"

typedef struct Verifier {
    Arena *arena;
    Map defined; /* the functions so far */
    const LoopFunction *function;
    const LoopOp **in_scope; /* by id */
    int *uses;               /* by id */
    Error *error;
} Verifier;

/* Sets of machine types. */
enum {
    INTEGERS = 1 << MACHINE_U8 | 1 << MACHINE_U16 | 1 << MACHINE_I8 | 1 << MACHINE_I16 |
               1 << MACHINE_I32 | 1 << MACHINE_I64 | 1 << MACHINE_SIZE,
    FLOAT = 1 << MACHINE_F32 | 1 << MACHINE_F64,
    NUMBERS = INTEGERS | FLOAT,
    BITS = INTEGERS | 1 << MACHINE_BOOL,
    WIDE = 1 << MACHINE_F64 | 1 << MACHINE_I64,
    LANES = FLOAT | WIDE | 1 << MACHINE_I32 | 1 << MACHINE_BOOL,
    VALUES = NUMBERS | 1 << MACHINE_BOOL | 1 << MACHINE_POINTER
};

static bool is_in(LoopType type, unsigned set) {
    return set >> type.machine & 1;
}

static bool is_scalar(LoopType type, Machine machine) {
    return type.machine == machine && !type.is_vector;
}

static LoopType operand_type(const LoopOp *op, int index) {
    return index < op->operands.count ? op->operands.items[index]->type : loop_type(MACHINE_VOID);
}

/* Whether there are `count` operands, which from `first` on have this type. */
static bool operands_are(const LoopOp *op, int first, int count, LoopType type) {
    for (int i = first; i < count; i++)
        if (!loop_type_equal(operand_type(op, i), type)) return false;
    return op->operands.count == count;
}

static bool is_uniform(const LoopOp *op, int count, unsigned set) {
    return is_in(op->type, set) && operands_are(op, 0, count, op->type);
}

static bool is_comparison(const LoopOp *op, unsigned set) {
    LoopType compared = operand_type(op, 0);
    return is_in(compared, set) && operands_are(op, 0, 2, compared) &&
           op->type.machine == MACHINE_BOOL && op->type.is_vector == compared.is_vector;
}

static bool is_conversion(const LoopOp *op) {
    LoopType from = operand_type(op, 0), to = op->type;
    if (op->operands.count != 1 || from.is_vector != to.is_vector) return false;
    if (op->kind == LOOP_BITCAST)
        return is_in(from, LANES & NUMBERS) && is_in(to, LANES & NUMBERS) &&
               is_in(from, FLOAT) != is_in(to, FLOAT) && is_in(from, WIDE) == is_in(to, WIDE);
    if (from.machine == MACHINE_POINTER) return to.machine == MACHINE_SIZE;
    return is_in(from, NUMBERS) && is_in(to, NUMBERS);
}

/* Whether the operands are (pointer, index, ...[, count]), with `plain_count` of them before the
 * count. */
static bool is_access(const LoopOp *op, LoopType value, int plain_count) {
    LoopType pointer = operand_type(op, 0), index = loop_type(MACHINE_I64);
    bool resizes = machine_is_narrow(pointer.pointee) && op->operands.count == plain_count &&
                   loop_type_equal(value, loop_vector_type(MACHINE_I32));
    return pointer.machine == MACHINE_POINTER && (pointer.pointee == value.machine || resizes) &&
           is_in(value, NUMBERS | 1 << MACHINE_POINTER) &&
           loop_type_equal(operand_type(op, 1), index) &&
           (op->operands.count == plain_count ||
            (value.is_vector && operands_are(op, plain_count, plain_count + 1, index)));
}

static bool names_field(const LoopOp *op) {
    return op->record && op->number >= 0 && op->number < op->record->fields.count &&
           operand_type(op, 0).machine == MACHINE_POINTER;
}

static bool names_variable(const LoopOp *op) {
    return op->operands.count && op->operands.items[0]->kind == LOOP_VARIABLE;
}

static bool is_call(const Verifier *verifier, const LoopOp *op) {
    const LoopFunction *callee = op->function;
    int first = op->kind == LOOP_CALL_POINTER;
    if (op->operands.count - first != callee->arguments.count) return false;
    EACH (i, callee->arguments)
        if (!loop_type_equal(operand_type(op, first + i), callee->arguments.items[i]->type))
            return false;
    /* What is inlined takes on its caller's instruction set. */
    if (callee->linkage == LINKAGE_INLINE && callee->target != verifier->function->target)
        return false;
    return loop_type_equal(op->type, callee->result);
}

static bool is_valid_dot(const LoopOp *op, const Target *target) {
    if (op->number < 0 || op->number >= DOT_COUNT || !target_has_dot(target, op->number) ||
        op->operands.count != dot_arity(op->number))
        return false;
    LoopType words = {MACHINE_I32, .is_vector = target->lanes > 1};
    LoopType result = op->number == DOT_ADD_ACROSS ? loop_type(MACHINE_I32) : words;
    EACH (i, op->operands)
        if (!loop_type_equal(op->operands.items[i]->type, i ? words : result)) return false;
    return loop_type_equal(op->type, result);
}

static bool pure_types_agree(const Target *target, const LoopOp *op) {
    LoopType type = op->type, first = operand_type(op, 0);
    switch (op->kind) {
    case LOOP_ADD:
    case LOOP_SUBTRACT:
    case LOOP_MULTIPLY:
    case LOOP_MIN:
    case LOOP_MAX: return is_uniform(op, 2, NUMBERS);
    case LOOP_DIVIDE: return is_uniform(op, 2, type.is_vector ? FLOAT : NUMBERS);
    case LOOP_NEGATE:
    case LOOP_SQRT: return is_uniform(op, 1, FLOAT);
    case LOOP_ROUND:
        return is_uniform(op, 1, FLOAT) && loop_type_equal(type, loop_vector_type(MACHINE_F32)) &&
               target_rounds_vectors(target);
    case LOOP_FMA: return is_uniform(op, 3, FLOAT) && target->has_fused_multiply_add;
    case LOOP_DOT: return is_valid_dot(op, target);
    case LOOP_AND:
    case LOOP_OR:
    case LOOP_XOR: return is_uniform(op, 2, BITS);
    case LOOP_SHIFT_LEFT:
    case LOOP_SHIFT_RIGHT:
    case LOOP_SHIFT_SIGNED: return is_uniform(op, 2, INTEGERS);
    case LOOP_EQUAL:
    case LOOP_NOT_EQUAL: return is_comparison(op, VALUES);
    case LOOP_LESS:
    case LOOP_LESS_EQUAL: return is_comparison(op, NUMBERS);
    case LOOP_SELECT:
        return first.machine == MACHINE_BOOL && first.is_vector == type.is_vector &&
               operands_are(op, 1, 3, type);
    case LOOP_CONVERT:
    case LOOP_BITCAST: return is_conversion(op);
    case LOOP_SPLAT: return type.is_vector && operands_are(op, 0, 1, loop_type(type.machine));
    case LOOP_SWAP_LANES:
        return type.is_vector && is_uniform(op, 1, LANES) && op->number >= 0 &&
               op->number < target->lanes;
    case LOOP_SHUFFLE:
        return type.is_vector && type.machine == MACHINE_F32 && is_uniform(op, 2, LANES);
    case LOOP_FIRST_LANE:
        return !type.is_vector && operands_are(op, 0, 1, loop_vector_type(type.machine));
    case LOOP_ADVANCE:
    case LOOP_OFFSET:
        return type.machine == MACHINE_POINTER && first.machine == MACHINE_POINTER &&
               operands_are(op, 1, 2, loop_type(MACHINE_I64));
    case LOOP_SIZE_OF: return op->record && is_scalar(type, MACHINE_SIZE);
    case LOOP_SUPPORTS_HALVES: return is_scalar(type, MACHINE_BOOL);
    case LOOP_SUPPORTS:
        return is_scalar(type, MACHINE_BOOL) && op->number >= 0 && op->number < TARGET_COUNT;
    default: return false;
    }
}

static bool types_agree(const Verifier *verifier, const LoopOp *op) {
    const LoopFunction *function = verifier->function;
    LoopType type = op->type, first = operand_type(op, 0), index = loop_type(MACHINE_I64);
    switch (op->kind) {
    case LOOP_LOAD:
        if (first.pointee == MACHINE_U16 && loop_type_equal(type, loop_vector_type(MACHINE_F32)))
            return is_access(op, loop_type(MACHINE_U16), 2) && function->target->has_halves;
        return is_access(op, type, 2);
    case LOOP_PREFETCH: return is_access(op, loop_type(first.pointee), 2);
    case LOOP_STORE: return is_access(op, operand_type(op, 2), 3) && !first.is_const;
    case LOOP_LOCAL:
        if (op->is_shared && (op->depth || !function->target->is_gpu)) return false;
        return type.machine == MACHINE_POINTER && op->number > 0 &&
               (op->record || (type.pointee != MACHINE_VOID && type.pointee != MACHINE_BOOL));
    case LOOP_GET_FIELD:
        return names_field(op) && op->operands.count == 1 &&
               loop_type_equal(type, op->record->fields.items[op->number].type);
    case LOOP_SET_FIELD:
        return names_field(op) && operands_are(op, 1, 2, op->record->fields.items[op->number].type);
    case LOOP_VARIABLE: return is_uniform(op, 1, VALUES);
    case LOOP_READ: return names_variable(op) && is_uniform(op, 1, VALUES);
    case LOOP_ASSIGN: return names_variable(op) && operands_are(op, 1, 2, first);
    case LOOP_FOR:
        return operands_are(op, 0, 2, index) && op->number > 0 && op->unroll > 0 && op->counter &&
               !op->blocks[1].count;
    case LOOP_IF: return operands_are(op, 0, 1, loop_type(MACHINE_BOOL));
    case LOOP_CALL: return is_call(verifier, op);
    case LOOP_CALL_FIELD: return names_field(op);
    case LOOP_CALL_POINTER: return first.machine == MACHINE_POINTER && is_call(verifier, op);
    case LOOP_RETURN:
        return operands_are(op, 0, function->result.machine != MACHINE_VOID, function->result);
    case LOOP_BREAK: return op->depth > 0;
    case LOOP_BARRIER: return function->target->is_gpu;
    case LOOP_ENTER_FLUSH:
        return function->target->can_flush_denormals && is_scalar(type, MACHINE_I64);
    case LOOP_LEAVE_FLUSH:
        return function->target->can_flush_denormals && operands_are(op, 0, 1, index);
    default: return pure_types_agree(function->target, op);
    }
}

static bool reject(const Verifier *verifier, const LoopOp *op, const char *problem) {
    Text types = {.arena = verifier->arena};
    EACH (i, op->operands)
        text_format(&types, "%s%s%s", i ? ", " : "", operand_type(op, i).is_vector ? "vector " : "",
                    machine_name(operand_type(op, i).machine));
    return fail_as(verifier->error, FAULT_INTERNAL, "invalid loop IR in %s: `%s` (%s) -> %s%s %s",
                   verifier->function->name, loop_info(op->kind)->name, text_string(&types),
                   op->type.is_vector ? "vector " : "", machine_name(op->type.machine), problem);
}

/* Checks the rules that hold for every value, whether or not it is in a block. */
static bool verify_value(const Verifier *verifier, const LoopOp *op) {
    if (op->id < 0 || op->id >= verifier->function->op_count)
        return reject(verifier, op, "belongs to another function");
    const Target *target = verifier->function->target;
    unsigned lanes = target_has_wide_lanes(target) ? LANES : LANES & ~WIDE;
    if (op->type.is_vector && (!is_in(op->type, lanes) || target->lanes == 1))
        return reject(verifier, op, "is a vector that the target doesn't have");
    if ((op->kind == LOOP_CALL || op->kind == LOOP_ADDRESS) &&
        !map_get_pointer(&verifier->defined, op->function))
        return reject(verifier, op, "names a function that doesn't come earlier in the module");
    return true;
}

static bool verify_operands(Verifier *verifier, const LoopOp *op) {
    EACH (i, op->operands) {
        const LoopOp *operand = op->operands.items[i];
        if (!verify_value(verifier, operand)) return false;
        if (operand->kind >= LOOP_ARGUMENT && verifier->in_scope[operand->id] != operand)
            return reject(verifier, op, "has an operand that is out of scope");
        bool takes_variable = i == 0 && (op->kind == LOOP_READ || op->kind == LOOP_ASSIGN);
        if (operand->kind == LOOP_VARIABLE && !takes_variable)
            return reject(verifier, op, "uses a variable without reading it");
        verifier->uses[operand->id]++;
    }
    return true;
}

static bool enter_scope(Verifier *verifier, const LoopOp *op, int depth) {
    if (!verify_value(verifier, op)) return false;
    if (verifier->in_scope[op->id]) return reject(verifier, op, "is defined twice");
    if (op->depth != depth) return reject(verifier, op, "has the wrong depth");
    verifier->in_scope[op->id] = op;
    return true;
}

static bool leave_scope(Verifier *verifier, const LoopOp *op) {
    verifier->in_scope[op->id] = NULL;
    return verifier->uses[op->id] == op->uses || reject(verifier, op, "has the wrong use count");
}

static bool verify_block(Verifier *verifier, const LoopOps *block, int depth) {
    EACH (i, *block) {
        const LoopOp *op = block->items[i];
        if (!verify_value(verifier, op) || !verify_operands(verifier, op)) return false;
        if (!types_agree(verifier, op)) return reject(verifier, op, "breaks its kind's rules");
        if ((op->kind == LOOP_RETURN || op->kind == LOOP_BREAK) && i != block->count - 1)
            return reject(verifier, op, "isn't last in its block");
        if (op->counter && !enter_scope(verifier, op->counter, depth + 1)) return false;
        if (!verify_block(verifier, &op->blocks[0], depth + 1)) return false;
        if (!verify_block(verifier, &op->blocks[1], depth + 1)) return false;
        if (op->counter && !leave_scope(verifier, op->counter)) return false;
        if (!enter_scope(verifier, op, depth)) return false;
    }
    EACH (i, *block)
        if (!leave_scope(verifier, block->items[i])) return false;
    return true;
}

static bool always_returns(const LoopOps *block) {
    if (!block->count) return false;
    const LoopOp *last = LAST(*block);
    return last->kind == LOOP_RETURN ||
           (last->kind == LOOP_IF && always_returns(&last->blocks[0]) &&
            always_returns(&last->blocks[1]));
}

static bool verify_function(Verifier *verifier, const LoopFunction *function) {
    if (function->linkage == LINKAGE_EXTERNAL) return true;
    verifier->function = function;
    verifier->in_scope = NEW_ARRAY(verifier->arena, const LoopOp *, function->op_count + 1);
    verifier->uses = NEW_ARRAY(verifier->arena, int, function->op_count + 1);
    bool passes_vectors = function->result.is_vector;
    EACH (i, function->arguments) {
        passes_vectors |= function->arguments.items[i]->type.is_vector;
        if (!enter_scope(verifier, function->arguments.items[i], 0)) return false;
    }
    const char *problem = NULL;
    if (passes_vectors && function->linkage != LINKAGE_INLINE)
        problem = "passes vectors, but isn't inline";
    if (function->result.machine != MACHINE_VOID && !always_returns(&function->body))
        problem = "may end without returning";
    if (problem)
        return fail_as(verifier->error, FAULT_INTERNAL, "invalid loop IR: %s %s", function->name,
                       problem);
    return verify_block(verifier, &function->body, 0);
}

bool loop_module_verify(const LoopModule *module, Error *error) {
    Arena scratch = {0};
    Verifier verifier = {&scratch, .error = error};
    bool is_valid = true;
    for (int i = 0; is_valid && i < module->functions.count; i++) {
        const LoopFunction *function = module->functions.items[i];
        is_valid = verify_function(&verifier, function);
        map_set_pointer(&scratch, &verifier.defined, function, function);
    }
    arena_release(&scratch);
    return is_valid && (!module->kernels || loop_module_verify(module->kernels, error));
}
