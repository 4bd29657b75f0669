/* Translates types, constants and pure operations to LLVM's. */
#include "codegen/gpu.h"
#include "codegen/llvm/translator.h"

#include <assert.h>

enum { MOST_INTRINSIC_ARGUMENTS = 6 };

static int lanes_of(const Translator *translator) {
    return translator->function->target->lanes;
}

LLVMTypeRef translate_type(const Translator *translator, LoopType type) {
    LLVMTypeRef element = translator->types[type.machine];
    return type.is_vector ? translator->llvm->VectorType(element, lanes_of(translator)) : element;
}

LLVMTypeRef translate_record(const Translator *translator, const Record *record) {
    const Llvm *llvm = translator->llvm;
    LLVMTypeRef type = llvm->GetTypeByName2(translator->context, record->name);
    if (type) return type;
    LLVMTypeRef *fields = NEW_ARRAY(translator->arena, LLVMTypeRef, record->fields.count + 1);
    fields[0] = translator->types[MACHINE_U8]; /* C has no empty structures */
    EACH (i, record->fields)
        fields[i] = translate_type(translator, record->fields.items[i].type);
    type = llvm->StructCreateNamed(translator->context, record->name);
    llvm->StructSetBody(type, fields, record->fields.count ? record->fields.count : 1, false);
    return type;
}

LLVMValueRef constant_integer(const Translator *translator, Machine machine, int64_t value) {
    return translator->llvm->ConstInt(translator->types[machine], (uint64_t)value, true);
}

LLVMValueRef constant_lanes(const Translator *translator, int count, int mask, int flip) {
    LLVMValueRef lanes[MOST_LANES];
    assert(count <= MOST_LANES);
    for (int i = 0; i < count; i++)
        lanes[i] = constant_integer(translator, MACHINE_I32, (i & mask) ^ flip);
    return translator->llvm->ConstVector(lanes, (unsigned)count);
}

static LLVMValueRef shuffled_lanes(const Translator *translator, const LoopOp *op) {
    LLVMValueRef lanes[MOST_LANES];
    int count = lanes_of(translator);
    for (int i = 0; i < count; i++)
        lanes[i] = constant_integer(translator, MACHINE_I32, loop_source_lane(op, i, count));
    return translator->llvm->ConstVector(lanes, (unsigned)count);
}

LLVMValueRef splat_lanes(Translator *translator, LLVMValueRef scalar) {
    const Llvm *llvm = translator->llvm;
    LLVMValueRef none =
        llvm->GetPoison(llvm->VectorType(llvm->TypeOf(scalar), lanes_of(translator)));
    LLVMValueRef first = llvm->BuildInsertElement(translator->builder, none, scalar,
                                                  constant_integer(translator, MACHINE_I32, 0), "");
    return llvm->BuildShuffleVector(translator->builder, first, none,
                                    constant_lanes(translator, lanes_of(translator), 0, 0), "");
}

const char *overload_name(const Translator *translator, const char *stem, LoopType type) {
    const char *element = machine_name(type.machine);
    if (!type.is_vector) return string_format(translator->arena, "llvm.%s.%s", stem, element);
    return string_format(translator->arena, "llvm.%s.v%d%s", stem, lanes_of(translator), element);
}

LLVMValueRef build_intrinsic(Translator *translator, const char *name, LLVMTypeRef result,
                             LLVMValueRef *arguments, int count) {
    const Llvm *llvm = translator->llvm;
    LLVMTypeRef types[MOST_INTRINSIC_ARGUMENTS];
    assert(count <= MOST_INTRINSIC_ARGUMENTS);
    for (int i = 0; i < count; i++)
        types[i] = llvm->TypeOf(arguments[i]);
    LLVMTypeRef type = llvm->FunctionType(result, types, (unsigned)count, false);
    LLVMValueRef callee = llvm->GetNamedFunction(translator->module, name);
    if (!callee) callee = llvm->AddFunction(translator->module, name, type);
    return llvm->BuildCall2(translator->builder, type, callee, arguments, (unsigned)count, "");
}

static bool is_real(LoopType type) {
    return machine_is_float(type.machine);
}

static bool is_signed(LoopType type) {
    return type.machine >= MACHINE_I8 && type.machine <= MACHINE_I64;
}

static LLVMValueRef constant(Translator *translator, const LoopOp *op) {
    const Llvm *llvm = translator->llvm;
    LLVMTypeRef element = translator->types[op->type.machine];
    if (op->type.machine == MACHINE_POINTER) return llvm->ConstNull(element);
    LLVMValueRef scalar =
        is_real(op->type) ? llvm->ConstReal(element, op->constant.real)
                          : constant_integer(translator, op->type.machine, op->constant.integer);
    return op->type.is_vector ? splat_lanes(translator, scalar) : scalar;
}

LLVMValueRef translate_operand(Translator *translator, const LoopOp *op, int index) {
    const LoopOp *operand = op->operands.items[index];
    LLVMValueRef *value = &translator->values[operand->id];
    if (!*value) *value = translate_pure(translator, operand); /* it is in no block */
    return *value;
}

static LLVMValueRef arithmetic(Translator *translator, const LoopOp *op, LLVMValueRef left,
                               LLVMValueRef right) {
    static const struct {
        LLVMOpcode real, with_sign, without_sign;
    } opcodes[LOOP_KIND_COUNT] = {[LOOP_ADD] = {LLVMFAdd, LLVMAdd, LLVMAdd},
                                  [LOOP_SUBTRACT] = {LLVMFSub, LLVMSub, LLVMSub},
                                  [LOOP_MULTIPLY] = {LLVMFMul, LLVMMul, LLVMMul},
                                  [LOOP_DIVIDE] = {LLVMFDiv, LLVMSDiv, LLVMUDiv},
                                  [LOOP_AND] = {0, LLVMAnd, LLVMAnd},
                                  [LOOP_OR] = {0, LLVMOr, LLVMOr},
                                  [LOOP_XOR] = {0, LLVMXor, LLVMXor},
                                  [LOOP_SHIFT_LEFT] = {0, LLVMShl, LLVMShl},
                                  [LOOP_SHIFT_RIGHT] = {0, LLVMLShr, LLVMLShr},
                                  [LOOP_SHIFT_SIGNED] = {0, LLVMAShr, LLVMLShr}};
    const Llvm *llvm = translator->llvm;
    LLVMBuilderRef builder = translator->builder;
    if (is_signed(op->type) && !op->wraps) {
        if (op->kind == LOOP_ADD) return llvm->BuildNSWAdd(builder, left, right, "");
        if (op->kind == LOOP_SUBTRACT) return llvm->BuildNSWSub(builder, left, right, "");
        if (op->kind == LOOP_MULTIPLY) return llvm->BuildNSWMul(builder, left, right, "");
    }
    LLVMOpcode opcode = is_real(op->type)     ? opcodes[op->kind].real
                        : is_signed(op->type) ? opcodes[op->kind].with_sign
                                              : opcodes[op->kind].without_sign;
    return llvm->BuildBinOp(builder, opcode, left, right, "");
}

static LLVMValueRef compare(Translator *translator, LoopKind kind, LoopType type, LLVMValueRef left,
                            LLVMValueRef right) {
    static const struct {
        LLVMRealPredicate real;
        LLVMIntPredicate with_sign, without_sign;
    } predicates[LOOP_KIND_COUNT] = {[LOOP_EQUAL] = {LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ},
                                     [LOOP_NOT_EQUAL] = {LLVMRealUNE, LLVMIntNE, LLVMIntNE},
                                     [LOOP_LESS] = {LLVMRealOLT, LLVMIntSLT, LLVMIntULT},
                                     [LOOP_LESS_EQUAL] = {LLVMRealOLE, LLVMIntSLE, LLVMIntULE},
                                     [LOOP_MIN] = {LLVMRealOLT, LLVMIntSLT, LLVMIntULT},
                                     [LOOP_MAX] = {LLVMRealOGT, LLVMIntSGT, LLVMIntUGT}};
    const Llvm *llvm = translator->llvm;
    if (is_real(type))
        return llvm->BuildFCmp(translator->builder, predicates[kind].real, left, right, "");
    LLVMIntPredicate predicate =
        is_signed(type) ? predicates[kind].with_sign : predicates[kind].without_sign;
    return llvm->BuildICmp(translator->builder, predicate, left, right, "");
}

/* x86 has instructions with exactly the meaning of LOOP_MIN and LOOP_MAX. If they were written as a
 * select, LLVM would merge that with a surrounding test for NaN, into a chain three times as
 * long. */
static LLVMValueRef extreme(Translator *translator, const LoopOp *op, LLVMValueRef left,
                            LLVMValueRef right) {
    enum { CURRENT_ROUNDING = 4 };
    static const char *const names[ISA_COUNT][2] = {
        [ISA_SSE2] = {"llvm.x86.sse.min.ps", "llvm.x86.sse.max.ps"},
        [ISA_AVX2] = {"llvm.x86.avx.min.ps.256", "llvm.x86.avx.max.ps.256"},
        [ISA_AVX512] = {"llvm.x86.avx512.min.ps.512", "llvm.x86.avx512.max.ps.512"}};
    InstructionSet set = translator->function->target->instruction_set;
    const char *name = names[set][op->kind == LOOP_MAX];
    if (!name || !op->type.is_vector || op->type.machine != MACHINE_F32 ||
        target_has_wide_lanes(translator->function->target))
        return translator->llvm->BuildSelect(translator->builder,
                                             compare(translator, op->kind, op->type, left, right),
                                             left, right, "");
    LLVMValueRef arguments[] = {left, right,
                                constant_integer(translator, MACHINE_I32, CURRENT_ROUNDING)};
    return build_intrinsic(translator, name, translate_type(translator, op->type), arguments,
                           set == ISA_AVX512 ? 3 : 2);
}

static LLVMValueRef convert(Translator *translator, LLVMValueRef value, LoopType from,
                            LoopType to) {
    const Llvm *llvm = translator->llvm;
    LLVMBuilderRef builder = translator->builder;
    LLVMTypeRef type = translate_type(translator, to);
    LLVMOpcode opcode = llvm->GetCastOpcode(value, is_signed(from), type, is_signed(to));
    return llvm->BuildCast(builder, opcode, value, type, "");
}

LLVMValueRef translate_pure(Translator *translator, const LoopOp *op) {
    const Llvm *llvm = translator->llvm;
    LLVMBuilderRef builder = translator->builder;
    LLVMTypeRef type = translate_type(translator, op->type);
    LLVMValueRef values[3] = {0};
    assert(op->operands.count <= COUNT_OF(values));
    EACH (i, op->operands)
        values[i] = translate_operand(translator, op, i);
    LLVMValueRef a = values[0], b = values[1];
    LoopType from = op->operands.count ? op->operands.items[0]->type : op->type;

    switch (op->kind) {
    case LOOP_CONSTANT: return constant(translator, op);
    case LOOP_LANES: return constant_lanes(translator, lanes_of(translator), -1, 0);
    case LOOP_STRING: return define_string(translator, op->text);
    case LOOP_KERNELS:
        return define_string(translator, emit_gpu_kernels(translator->arena, translator->source));
    case LOOP_ADDRESS: return llvm->GetNamedFunction(translator->module, op->function->name);
    case LOOP_NEGATE: return llvm->BuildFNeg(builder, a, "");
    case LOOP_SQRT:
    case LOOP_ROUND:
    case LOOP_FMA:
        return build_intrinsic(translator,
                               overload_name(translator, loop_info(op->kind)->name, op->type), type,
                               values, op->operands.count);
    case LOOP_DOT: return translate_dot(translator, op->number, values);
    case LOOP_MIN:
    case LOOP_MAX: return extreme(translator, op, a, b);
    case LOOP_EQUAL:
    case LOOP_NOT_EQUAL:
    case LOOP_LESS:
    case LOOP_LESS_EQUAL: return compare(translator, op->kind, from, a, b);
    case LOOP_SELECT: return llvm->BuildSelect(builder, a, b, values[2], "");
    case LOOP_CONVERT: return convert(translator, a, from, op->type);
    case LOOP_BITCAST: return llvm->BuildCast(builder, LLVMBitCast, a, type, "");
    case LOOP_SPLAT: return splat_lanes(translator, a);
    case LOOP_SWAP_LANES:
        return llvm->BuildShuffleVector(
            builder, a, llvm->GetPoison(type),
            constant_lanes(translator, lanes_of(translator), -1, (int)op->number), "");
    case LOOP_SHUFFLE:
        return llvm->BuildShuffleVector(builder, a, b, shuffled_lanes(translator, op), "");
    case LOOP_FIRST_LANE:
        return llvm->BuildExtractElement(builder, a, constant_integer(translator, MACHINE_I32, 0),
                                         "");
    case LOOP_OFFSET: return llvm->BuildGEP2(builder, translator->types[MACHINE_U8], a, &b, 1, "");
    case LOOP_ADVANCE:
        return llvm->BuildGEP2(builder, translator->types[op->type.pointee], a, &b, 1, "");
    case LOOP_SIZE_OF:
        return llvm->ConstInt(type,
                              llvm->ABISizeOfType(llvm->GetModuleDataLayout(translator->module),
                                                  translate_record(translator, op->record)),
                              false);
    case LOOP_SUPPORTS_HALVES:
    case LOOP_SUPPORTS: return translate_processor(translator, op);
    default: return arithmetic(translator, op, a, b);
    }
}
