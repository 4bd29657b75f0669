/* Loads, stores, fields and the stack. Variables are stack slots too, until LLVM promotes them. */
#include "codegen/llvm/translator.h"

LLVMValueRef build_slot(Translator *translator, LLVMTypeRef type) {
    const Llvm *llvm = translator->llvm;
    LLVMBuilderRef builder = translator->builder;
    LLVMBasicBlockRef current = llvm->GetInsertBlock(builder);
    LLVMBasicBlockRef entry = llvm->GetEntryBasicBlock(translator->definition);
    llvm->PositionBuilderBefore(builder, llvm->GetBasicBlockTerminator(entry));
    LLVMValueRef slot = llvm->BuildAlloca(builder, type, "");
    llvm->PositionBuilderAtEnd(builder, current);
    return slot;
}

static LLVMValueRef local(Translator *translator, const LoopOp *op) {
    const Llvm *llvm = translator->llvm;
    if (op->record) return build_slot(translator, translate_record(translator, op->record));
    LLVMTypeRef type = llvm->ArrayType2(translator->types[op->type.pointee], (uint64_t)op->number);
    LLVMValueRef slot = build_slot(translator, type);
    unsigned lanes = (unsigned)translator->function->target->lanes;
    if (lanes > 1)
        llvm->SetAlignment(
            slot, lanes * (op->type.pointee == MACHINE_F64 ? sizeof(double) : sizeof(float)));
    return slot;
}

LLVMValueRef field_address(Translator *translator, const LoopOp *op) {
    return translator->llvm->BuildStructGEP2(
        translator->builder, translate_record(translator, op->record),
        translate_operand(translator, op, 0), (unsigned)op->number, "");
}

static LLVMValueRef element_address(Translator *translator, const LoopOp *op) {
    LLVMValueRef index = translate_operand(translator, op, 1);
    LLVMTypeRef element = translator->types[op->operands.items[0]->type.pointee];
    return translator->llvm->BuildInBoundsGEP2(translator->builder, element,
                                               translate_operand(translator, op, 0), &index, 1, "");
}

/* The lanes below the count, which is the last operand. */
static LLVMValueRef counted_lanes(Translator *translator, const LoopOp *op) {
    const Llvm *llvm = translator->llvm;
    LLVMValueRef count = llvm->BuildCast(translator->builder, LLVMTrunc,
                                         translate_operand(translator, op, op->operands.count - 1),
                                         translator->types[MACHINE_I32], "");
    return llvm->BuildICmp(translator->builder, LLVMIntSLT,
                           constant_lanes(translator, translator->function->target->lanes, -1, 0),
                           splat_lanes(translator, count), "");
}

static const char *masked_name(Translator *translator, const char *stem, LoopType type) {
    return string_format(translator->arena, "%s.p0", overload_name(translator, stem, type));
}

static LLVMValueRef load_widened(Translator *translator, const LoopOp *op) {
    const Llvm *llvm = translator->llvm;
    Machine pointee = op->operands.items[0]->type.pointee;
    bool is_float = op->type.machine == MACHINE_F32;
    LLVMTypeRef element =
        is_float ? llvm->HalfTypeInContext(translator->context) : translator->types[pointee];
    LLVMTypeRef type = llvm->VectorType(element, (unsigned)translator->function->target->lanes);
    LLVMValueRef narrow =
        llvm->BuildLoad2(translator->builder, type, element_address(translator, op), "");
    llvm->SetAlignment(narrow, (unsigned)machine_bytes(pointee));
    LLVMOpcode extension = pointee <= MACHINE_U16 ? LLVMZExt : LLVMSExt;
    return llvm->BuildCast(translator->builder, is_float ? LLVMFPExt : extension, narrow,
                           translate_type(translator, op->type), "");
}

static LLVMValueRef load(Translator *translator, const LoopOp *op) {
    const Llvm *llvm = translator->llvm;
    if (op->type.is_vector && op->operands.items[0]->type.pointee != op->type.machine)
        return load_widened(translator, op);
    LLVMTypeRef type = translate_type(translator, op->type);
    LLVMValueRef address = element_address(translator, op);
    if (op->operands.count == 3) {
        LLVMValueRef arguments[] = {address,
                                    constant_integer(translator, MACHINE_I32, sizeof(float)),
                                    counted_lanes(translator, op), llvm->ConstNull(type)};
        return build_intrinsic(translator, masked_name(translator, "masked.load", op->type), type,
                               arguments, COUNT_OF(arguments));
    }
    LLVMValueRef value = llvm->BuildLoad2(translator->builder, type, address, "");
    if (op->type.is_vector) llvm->SetAlignment(value, sizeof(float));
    return value;
}

static LLVMValueRef prefetch(Translator *translator, const LoopOp *op) {
    enum { FOR_READING = 0, INTO_EVERY_CACHE = 3, OF_DATA = 1 };
    LLVMValueRef arguments[] = {element_address(translator, op),
                                constant_integer(translator, MACHINE_I32, FOR_READING),
                                constant_integer(translator, MACHINE_I32, INTO_EVERY_CACHE),
                                constant_integer(translator, MACHINE_I32, OF_DATA)};
    return build_intrinsic(translator, "llvm.prefetch.p0", translator->types[MACHINE_VOID],
                           arguments, COUNT_OF(arguments));
}

/* A masked store of AVX2 takes some processors a dozen cycles. That of AVX-512 is quick, but stalls
 * a load from the lanes that it leaves out, such as that of a matrix's next row. */
static bool avoids_mask(const Target *target, const LoopOp *store) {
    return target->instruction_set == ISA_AVX2 || (target->instruction_set == ISA_AVX512 &&
                                                   store->operands.items[3]->kind == LOOP_CONSTANT);
}

/* Each bit of the count stores that many lanes, and a bit that is clear sends them to the stack. */
static LLVMValueRef store_in_pieces(Translator *translator, const LoopOp *op) {
    const Llvm *llvm = translator->llvm;
    LLVMBuilderRef builder = translator->builder;
    LLVMValueRef value = translate_operand(translator, op, 2),
                 address = element_address(translator, op);
    LLVMValueRef count = translate_operand(translator, op, 3),
                 none = llvm->GetPoison(llvm->TypeOf(value));
    LLVMValueRef discarded = build_slot(translator, llvm->TypeOf(value)), stored = NULL;
    int lanes = translator->function->target->lanes;
    for (int width = lanes; width; width /= 2) {
        LLVMValueRef bit = llvm->BuildBinOp(builder, LLVMAnd, count,
                                            constant_integer(translator, MACHINE_I64, width), "");
        LLVMValueRef is_set =
            llvm->BuildICmp(builder, LLVMIntNE, bit, llvm->ConstNull(llvm->TypeOf(bit)), "");
        LLVMValueRef piece = llvm->BuildShuffleVector(builder, value, none,
                                                      constant_lanes(translator, width, -1, 0), "");
        stored = llvm->BuildStore(builder, piece,
                                  llvm->BuildSelect(builder, is_set, address, discarded, ""));
        llvm->SetAlignment(stored, sizeof(float));
        if (width == lanes) continue;
        LLVMValueRef rest = llvm->BuildShuffleVector(
            builder, value, none, constant_lanes(translator, lanes, -1, width), "");
        value = llvm->BuildSelect(builder, is_set, rest, value, "");
        address = llvm->BuildGEP2(builder, translator->types[op->operands.items[0]->type.pointee],
                                  address, &bit, 1, "");
    }
    return stored;
}

static LLVMValueRef store(Translator *translator, const LoopOp *op) {
    const Llvm *llvm = translator->llvm;
    if (op->operands.count == 4 && avoids_mask(translator->function->target, op))
        return store_in_pieces(translator, op);
    LoopType type = op->operands.items[2]->type;
    LLVMValueRef value = translate_operand(translator, op, 2);
    LLVMValueRef address = element_address(translator, op);
    if (op->operands.count == 4) {
        LLVMValueRef arguments[] = {value, address,
                                    constant_integer(translator, MACHINE_I32, sizeof(float)),
                                    counted_lanes(translator, op)};
        return build_intrinsic(translator, masked_name(translator, "masked.store", type),
                               translator->types[MACHINE_VOID], arguments, COUNT_OF(arguments));
    }
    Machine pointee = op->operands.items[0]->type.pointee;
    if (pointee != type.machine)
        value = llvm->BuildCast(translator->builder, LLVMTrunc, value,
                                translate_type(translator, loop_vector_type(pointee)), "");
    LLVMValueRef instruction = llvm->BuildStore(translator->builder, value, address);
    if (type.is_vector) llvm->SetAlignment(instruction, (unsigned)machine_bytes(pointee));
    return instruction;
}

static LLVMValueRef variable(Translator *translator, const LoopOp *op) {
    LLVMValueRef slot = build_slot(translator, translate_type(translator, op->type));
    translator->llvm->BuildStore(translator->builder, translate_operand(translator, op, 0), slot);
    return slot;
}

LLVMValueRef translate_access(Translator *translator, const LoopOp *op) {
    const Llvm *llvm = translator->llvm;
    switch (op->kind) {
    case LOOP_LOAD: return load(translator, op);
    case LOOP_STORE: return store(translator, op);
    case LOOP_PREFETCH: return prefetch(translator, op);
    case LOOP_LOCAL: return local(translator, op);
    case LOOP_VARIABLE: return variable(translator, op);
    default: break;
    }
    LLVMValueRef place =
        op->record ? field_address(translator, op) : translate_operand(translator, op, 0);
    if (op->kind == LOOP_SET_FIELD || op->kind == LOOP_ASSIGN)
        return llvm->BuildStore(translator->builder, translate_operand(translator, op, 1), place);
    return llvm->BuildLoad2(translator->builder, translate_type(translator, op->type), place, "");
}
