/* LLVM's names for the dot instructions, and the vectors that each takes and gives. */
#include "codegen/llvm/translator.h"

typedef struct Spelling {
    Machine factors, result;
    const char *names[ISA_COUNT];
} Spelling;

static const Spelling spellings[DOT_COUNT] = {
    [DOT_SHORTS] = {MACHINE_I16,
                    MACHINE_I32,
                    {[ISA_SSE2] = "llvm.x86.sse2.pmadd.wd",
                     [ISA_AVX2] = "llvm.x86.avx2.pmadd.wd",
                     [ISA_AVX512] = "llvm.x86.avx512.pmaddw.d.512"}},
    [DOT_ADD_SHORTS] = {MACHINE_I32,
                        MACHINE_I32,
                        {[ISA_AVX2] = "llvm.x86.avx512.vpdpwssd.256",
                         [ISA_AVX512] = "llvm.x86.avx512.vpdpwssd.512"}},
    [DOT_BYTE_PAIRS] = {MACHINE_I8,
                        MACHINE_I16,
                        {[ISA_AVX2] = "llvm.x86.avx2.pmadd.ub.sw",
                         [ISA_AVX512] = "llvm.x86.avx512.pmaddubs.w.512"}},
    [DOT_SUM_SHORTS] = {MACHINE_I16, MACHINE_I16, {0}},
    [DOT_ADD_MIXED_BYTES] = {MACHINE_I32,
                             MACHINE_I32,
                             {[ISA_AVX2] = "llvm.x86.avx512.vpdpbusd.256",
                              [ISA_AVX512] = "llvm.x86.avx512.vpdpbusd.512",
                              [ISA_NEON] = "llvm.aarch64.neon.usdot.v4i32.v16i8"}},
    [DOT_ADD_SIGNED_BYTES] = {MACHINE_I32,
                              MACHINE_I32,
                              {[ISA_NEON] = "llvm.aarch64.neon.sdot.v4i32.v16i8"}},
};

static LLVMTypeRef vector_of(const Translator *translator, Machine machine) {
    int count = translator->function->target->lanes * LANE_BYTES / machine_bytes(machine);
    return translator->llvm->VectorType(translator->types[machine], (unsigned)count);
}

static LLVMValueRef view_as(Translator *translator, LLVMValueRef vector, Machine machine) {
    return translator->llvm->BuildCast(translator->builder, LLVMBitCast, vector,
                                       vector_of(translator, machine), "");
}

/* These take the total last, and flags that say whether the integers are signed. */
static LLVMValueRef translate_cortex_dot(Translator *translator, Dot dot, const LLVMValueRef *x) {
    const Llvm *llvm = translator->llvm;
    LLVMTypeRef word = translator->types[MACHINE_I32];
    LLVMValueRef no = llvm->ConstInt(word, 0, false);
    switch (dot) {
    case DOT_ADD_SHORTS:
        return build_intrinsic(translator, "llvm.arm.smlad", word,
                               (LLVMValueRef[]){x[1], x[2], x[0]}, 3);
    case DOT_EVEN_BYTES:
        return build_intrinsic(translator, "llvm.arm.sxtb16", word, (LLVMValueRef[]){x[0]}, 1);
    case DOT_ODD_BYTES: {
        LLVMValueRef turn[] = {x[0], x[0], llvm->ConstInt(word, 8, false)};
        LLVMValueRef turned = build_intrinsic(translator, "llvm.fshr.i32", word, turn, 3);
        return translate_cortex_dot(translator, DOT_EVEN_BYTES, &turned);
    }
    case DOT_ADD_ACROSS:
        return build_intrinsic(translator, "llvm.arm.mve.vmldava.v16i8", word,
                               (LLVMValueRef[]){no, no, no, x[0],
                                                view_as(translator, x[1], MACHINE_I8),
                                                view_as(translator, x[2], MACHINE_I8)},
                               6);
    default:
        return build_intrinsic(translator, "llvm.arm.mve.vmulh.v4i32",
                               vector_of(translator, MACHINE_I32), (LLVMValueRef[]){x[0], x[1], no},
                               3);
    }
}

LLVMValueRef translate_dot(Translator *translator, Dot dot, const LLVMValueRef *operands) {
    const Spelling *spelling = &spellings[dot];
    InstructionSet set = translator->function->target->instruction_set;
    if (set == ISA_CORTEX_M4 || set == ISA_HELIUM)
        return translate_cortex_dot(translator, dot, operands);
    int count = dot_arity(dot);
    LLVMValueRef views[3] = {operands[0]};
    for (int i = count - 2; i < count; i++)
        views[i] =
            view_as(translator, operands[i], set == ISA_NEON ? MACHINE_I8 : spelling->factors);
    LLVMValueRef result =
        dot == DOT_SUM_SHORTS
            ? translator->llvm->BuildBinOp(translator->builder, LLVMAdd, views[0], views[1], "")
            : build_intrinsic(translator, spelling->names[set],
                              vector_of(translator, spelling->result), views, count);
    return view_as(translator, result, MACHINE_I32);
}
