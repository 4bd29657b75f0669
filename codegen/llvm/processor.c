/* What code asks of the processor itself: its features, and its floating-point mode. */
#include "codegen/llvm/translator.h"

#include "ir/target/features.h"

/* These modes round to nearest and mask traps. The flushing ones also flush denormals to zero. */
enum { DEFAULT_MXCSR = 0x1f80, FLUSHING_MXCSR = 0x9fc0, DEFAULT_FPCR = 0, FLUSHING_FPCR = 1 << 24 };

/* The word of __cpu_model that has the features, which libgcc and compiler-rt fill in at start. */
enum { FEATURE_WORD = 3 };
#define OR_BIT(name, bit) | 1 << (bit)

static LLVMValueRef runtime_global(Translator *translator, const char *name, LLVMTypeRef type) {
    LLVMValueRef global = translator->llvm->GetNamedGlobal(translator->module, name);
    return global ? global : translator->llvm->AddGlobal(translator->module, type, name);
}

/* Whether the runtime's word at this place has all the bits. */
static LLVMValueRef has_bits(Translator *translator, const char *name, int place, int bits) {
    const Llvm *llvm = translator->llvm;
    LLVMBuilderRef builder = translator->builder;
    LLVMTypeRef word = translator->types[MACHINE_I32];
    LLVMValueRef words = runtime_global(translator, name, llvm->ArrayType2(word, place + 1));
    LLVMValueRef index = constant_integer(translator, MACHINE_I32, place);
    LLVMValueRef address = llvm->BuildInBoundsGEP2(builder, word, words, &index, 1, "");
    LLVMValueRef wanted = constant_integer(translator, MACHINE_I32, bits);
    LLVMValueRef present = llvm->BuildBinOp(
        builder, LLVMAnd, llvm->BuildLoad2(builder, word, address, ""), wanted, "");
    return llvm->BuildICmp(builder, LLVMIntEQ, present, wanted, "");
}

static LLVMValueRef supports(Translator *translator, int number) {
    static const int features[ISA_COUNT] = {[ISA_AVX2] = 0 AVX2_FEATURES(OR_BIT),
                                            [ISA_AVX512] =
                                                0 AVX2_FEATURES(OR_BIT) AVX512_FEATURES(OR_BIT)};
    const Target *target = target_for(number);
    int wanted = features[target->instruction_set];
    if (!wanted) return constant_integer(translator, MACHINE_BOOL, true);
    if (translator->runs_here)
        return constant_integer(translator, MACHINE_BOOL, target_runs_here(target));
    LLVMValueRef has_set = has_bits(translator, "__cpu_model", FEATURE_WORD, wanted);
    if (number != TARGET_AVX512_VNNI) return has_set;
    return translator->llvm->BuildBinOp(
        translator->builder, LLVMAnd, has_set,
        has_bits(translator, "__cpu_features2", 0, 0 AVX512_VNNI_FEATURES(OR_BIT)), "");
}

/* Older runtimes don't note F16C in __cpu_features2. So if its bit there is clear, the answer comes
 * from cpuid, which is slow. */
static LLVMValueRef supports_halves(Translator *translator) {
    static const char code[] = "btl $$" BIT_TEXT(
        F16C_NOTED_BIT) ", $1; jc 1f; movl $$1, %eax; cpuid; "
                        "btl $$" BIT_TEXT(F16C_CPUID_BIT) ", %ecx; 1: sbbl $0, $0";
    static const char constraints[] = "={ax},r,~{bx},~{cx},~{dx},~{flags}";
    /* In the JIT, `supports` has asked this processor about F16C already. */
    if (translator->runs_here) return constant_integer(translator, MACHINE_BOOL, true);
    const Llvm *llvm = translator->llvm;
    LLVMTypeRef word = translator->types[MACHINE_I32],
                type = llvm->FunctionType(word, &word, 1, false);
    LLVMValueRef noted = llvm->BuildLoad2(translator->builder, word,
                                          runtime_global(translator, "__cpu_features2", word), "");
    LLVMValueRef assembly =
        llvm->GetInlineAsm(type, code, sizeof code - 1, constraints, sizeof constraints - 1, true,
                           false, LLVMInlineAsmDialectATT, false);
    LLVMValueRef mask = llvm->BuildCall2(translator->builder, type, assembly, &noted, 1, "");
    return llvm->BuildICmp(translator->builder, LLVMIntNE, mask,
                           constant_integer(translator, MACHINE_I32, 0), "");
}

static void call_procedure(Translator *translator, const char *name, LLVMValueRef argument) {
    build_intrinsic(translator, name, translator->types[MACHINE_VOID], &argument, 1);
}

static LLVMValueRef read_x86_mode(Translator *translator) {
    const Llvm *llvm = translator->llvm;
    LLVMValueRef slot = build_slot(translator, translator->types[MACHINE_I32]);
    call_procedure(translator, "llvm.x86.sse.stmxcsr", slot);
    LLVMValueRef mode =
        llvm->BuildLoad2(translator->builder, translator->types[MACHINE_I32], slot, "");
    return llvm->BuildCast(translator->builder, LLVMZExt, mode, translator->types[MACHINE_I64], "");
}

static void write_x86_mode(Translator *translator, LLVMValueRef mode) {
    const Llvm *llvm = translator->llvm;
    LLVMTypeRef word = translator->types[MACHINE_I32];
    LLVMValueRef slot = build_slot(translator, word);
    llvm->BuildStore(translator->builder,
                     llvm->BuildCast(translator->builder, LLVMTrunc, mode, word, ""), slot);
    call_procedure(translator, "llvm.x86.sse.ldmxcsr", slot);
}

static LLVMValueRef with_constant(Translator *translator, LLVMOpcode opcode, LLVMValueRef value,
                                  int64_t constant) {
    return translator->llvm->BuildBinOp(translator->builder, opcode, value,
                                        constant_integer(translator, MACHINE_I64, constant), "");
}

/* Returns FPSR in the upper half of a word, and FPCR in the lower. */
static LLVMValueRef read_arm_mode(Translator *translator) {
    LLVMTypeRef type = translator->types[MACHINE_I64];
    LLVMValueRef control = build_intrinsic(translator, "llvm.aarch64.get.fpcr", type, NULL, 0);
    LLVMValueRef status = build_intrinsic(translator, "llvm.aarch64.get.fpsr", type, NULL, 0);
    return translator->llvm->BuildBinOp(translator->builder, LLVMOr, control,
                                        with_constant(translator, LLVMShl, status, 32), "");
}

static void write_arm_mode(Translator *translator, LLVMValueRef mode) {
    call_procedure(translator, "llvm.aarch64.set.fpcr",
                   with_constant(translator, LLVMAnd, mode, UINT32_MAX));
    call_procedure(translator, "llvm.aarch64.set.fpsr",
                   with_constant(translator, LLVMLShr, mode, 32));
}

LLVMValueRef translate_processor(Translator *translator, const LoopOp *op) {
    if (op->kind == LOOP_SUPPORTS) return supports(translator, (int)op->number);
    if (op->kind == LOOP_SUPPORTS_HALVES) return supports_halves(translator);
    bool is_arm = translator->function->target->instruction_set == ISA_NEON;
    LLVMValueRef saved = NULL, mode;
    if (op->kind == LOOP_ENTER_FLUSH) {
        saved = is_arm ? read_arm_mode(translator) : read_x86_mode(translator);
        int keeping = is_arm ? DEFAULT_FPCR : DEFAULT_MXCSR;
        int flushing = is_arm ? FLUSHING_FPCR : FLUSHING_MXCSR;
        mode = constant_integer(translator, MACHINE_I64,
                                translator->source->keeps_denormals ? keeping : flushing);
    } else {
        mode = translate_operand(translator, op, 0);
    }
    (is_arm ? write_arm_mode : write_x86_mode)(translator, mode);
    return saved;
}
