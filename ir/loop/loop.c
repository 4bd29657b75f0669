#include "ir/loop/loop.h"

const LoopInfo *loop_info(LoopKind kind) {
    static const LoopInfo table[LOOP_KIND_COUNT] = {
        [LOOP_CONSTANT] = {"constant", .is_pure = true},
        [LOOP_LANES] = {"lanes", .is_pure = true},
        [LOOP_STRING] = {"string", .is_pure = true},
        [LOOP_KERNELS] = {"kernels", .is_pure = true},
        [LOOP_ADDRESS] = {"address", .is_pure = true},
        [LOOP_ARGUMENT] = {.name = "argument"},
        [LOOP_ADD] = {"add", .is_pure = true},
        [LOOP_SUBTRACT] = {"subtract", .is_pure = true},
        [LOOP_MULTIPLY] = {"multiply", .is_pure = true},
        [LOOP_DIVIDE] = {"divide", .is_pure = true},
        [LOOP_NEGATE] = {"negate", .is_pure = true},
        [LOOP_SQRT] = {"sqrt", .is_pure = true},
        [LOOP_ROUND] = {"roundeven", .is_pure = true},
        [LOOP_FMA] = {"fma", .is_pure = true},
        [LOOP_DOT] = {"dot", .is_pure = true},
        [LOOP_MIN] = {"min", .is_pure = true},
        [LOOP_MAX] = {"max", .is_pure = true},
        [LOOP_AND] = {"and", .is_pure = true},
        [LOOP_OR] = {"or", .is_pure = true},
        [LOOP_XOR] = {"xor", .is_pure = true},
        [LOOP_SHIFT_LEFT] = {"shift_left", .is_pure = true},
        [LOOP_SHIFT_RIGHT] = {"shift_right", .is_pure = true},
        [LOOP_SHIFT_SIGNED] = {"shift_signed", .is_pure = true},
        [LOOP_EQUAL] = {"equal", .is_pure = true},
        [LOOP_NOT_EQUAL] = {"not_equal", .is_pure = true},
        [LOOP_LESS] = {"less", .is_pure = true},
        [LOOP_LESS_EQUAL] = {"less_equal", .is_pure = true},
        [LOOP_SELECT] = {"select", .is_pure = true},
        [LOOP_CONVERT] = {"convert", .is_pure = true},
        [LOOP_BITCAST] = {"bitcast", .is_pure = true},
        [LOOP_SPLAT] = {"splat", .is_pure = true},
        [LOOP_SWAP_LANES] = {"swap_lanes", .is_pure = true},
        [LOOP_SHUFFLE] = {"shuffle", .is_pure = true},
        [LOOP_FIRST_LANE] = {"first_lane", .is_pure = true},
        [LOOP_OFFSET] = {"offset", .is_pure = true},
        [LOOP_ADVANCE] = {"advance", .is_pure = true},
        [LOOP_SIZE_OF] = {"size_of", .is_pure = true},
        [LOOP_SUPPORTS] = {"supports", .is_pure = true},
        [LOOP_SUPPORTS_HALVES] = {"supports_halves", .is_pure = true},
        [LOOP_LOAD] = {.name = "load"},
        [LOOP_STORE] = {"store", .has_effects = true},
        [LOOP_PREFETCH] = {"prefetch", .has_effects = true},
        [LOOP_LOCAL] = {.name = "local"},
        [LOOP_GET_FIELD] = {.name = "get_field"},
        [LOOP_SET_FIELD] = {"set_field", .has_effects = true},
        [LOOP_VARIABLE] = {.name = "variable"},
        [LOOP_READ] = {.name = "read"},
        [LOOP_ASSIGN] = {"assign", .has_effects = true},
        [LOOP_FOR] = {"for", .has_effects = true},
        [LOOP_IF] = {"if", .has_effects = true},
        [LOOP_CALL] = {"call", .has_effects = true},
        [LOOP_CALL_FIELD] = {"call_field", .has_effects = true},
        [LOOP_CALL_POINTER] = {"call_pointer", .has_effects = true},
        [LOOP_RETURN] = {"return", .has_effects = true},
        [LOOP_BREAK] = {"break", .has_effects = true},
        [LOOP_ENTER_FLUSH] = {"enter_flush", .has_effects = true},
        [LOOP_LEAVE_FLUSH] = {"leave_flush", .has_effects = true},
        [LOOP_BARRIER] = {"barrier", .has_effects = true},
    };
    return &table[kind];
}

bool loop_is_pure(const LoopOp *op) {
    if (op->kind != LOOP_CALL) return loop_info(op->kind)->is_pure;
    return op->function->linkage == LINKAGE_INLINE && op->type.machine != MACHINE_VOID;
}

LoopType loop_type(Machine machine) {
    return (LoopType){.machine = machine};
}

LoopType loop_vector_type(Machine machine) {
    return (LoopType){machine, .is_vector = true};
}

LoopType loop_pointer_type(Machine pointee, bool is_const) {
    return (LoopType){MACHINE_POINTER, .pointee = pointee, .is_const = is_const};
}

LoopType loop_named_pointer_type(const char *spelling, bool is_const) {
    return (LoopType){MACHINE_POINTER, .is_const = is_const, .spelling = spelling};
}

bool loop_type_equal(LoopType left, LoopType right) {
    return left.machine == right.machine && left.is_vector == right.is_vector;
}

Machine machine_of(Element element) {
    if (element == ELEMENT_BOOL) return MACHINE_BOOL;
    if (element_is_float(element)) return element == ELEMENT_F64 ? MACHINE_F64 : MACHINE_F32;
    return element_bytes(element) > LANE_BYTES ? MACHINE_I64 : MACHINE_I32;
}

Machine machine_storing(Element element) {
    bool is_signed = element_kind(element) == KIND_SIGNED;
    switch (element_bytes(element)) {
    case 1: return is_signed ? MACHINE_I8 : MACHINE_U8;
    case 2: return is_signed ? MACHINE_I16 : MACHINE_U16;
    default: return machine_of(element);
    }
}

const char *machine_name(Machine machine) {
    static const char *const names[MACHINE_COUNT] = {
        "void", "bool", "u8", "u16", "i8", "i16", "i32", "i64", "size", "f32", "f64", "pointer"};
    return names[machine];
}

/* A mask of lanes counts as an I32, and a pointer or a SIZE as the widest that there is. */
int machine_bytes(Machine machine) {
    static const int bytes[MACHINE_COUNT] = {0, 4, 1, 2, 1, 2, 4, 8, 8, 4, 8, 8};
    return bytes[machine];
}

/* `number` has a hexadecimal digit for each lane, and `constant` a bit that chooses the operand. */
int loop_source_lane(const LoopOp *shuffle, int lane, int lanes) {
    return (int)((uint64_t)shuffle->number >> 4 * lane & 15) +
           (int)(shuffle->constant.integer >> lane & 1) * lanes;
}
