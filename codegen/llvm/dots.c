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

LLVMValueRef translate_dot(Translator *translator, Dot dot, const LLVMValueRef *operands) {
    const Spelling *spelling = &spellings[dot];
    InstructionSet set = translator->function->target->instruction_set;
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
