/* A whole module: translated, verified, optimised, and written as text or as an object file. */
#include "codegen/llvm/translator.h"

#include <string.h>

/* The lowering has done the loop transformations. What is left is to inline the maths, put
 * variables in registers, tidy up and unroll as asked. */
#define PIPELINE                                                                                   \
    "function(sroa,early-cse,simplifycfg),always-inline,globaldce,"                                \
    "function(early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,"                      \
    "loop-mssa(licm,indvars),loop-unroll<O2>,sroa,instcombine<no-verify-fixpoint>,"                \
    "loop-mssa(licm),simplifycfg),constmerge"

static void create_types(Translator *translator, LLVMTargetDataRef layout) {
    static const unsigned widths[MACHINE_COUNT] = {
        [MACHINE_BOOL] = 1, [MACHINE_U8] = 8,   [MACHINE_U16] = 16, [MACHINE_I8] = 8,
        [MACHINE_I16] = 16, [MACHINE_I32] = 32, [MACHINE_I64] = 64};
    const Llvm *llvm = translator->llvm;
    LLVMContextRef context = translator->context;
    LLVMTypeRef *types = translator->types;
    for (Machine machine = 0; machine < MACHINE_COUNT; machine++)
        if (widths[machine]) types[machine] = llvm->IntTypeInContext(context, widths[machine]);
    types[MACHINE_VOID] = llvm->VoidTypeInContext(context);
    types[MACHINE_SIZE] = llvm->IntPtrTypeInContext(context, layout);
    types[MACHINE_F32] = llvm->FloatTypeInContext(context);
    types[MACHINE_F64] = llvm->DoubleTypeInContext(context);
    types[MACHINE_POINTER] = llvm->PointerTypeInContext(context, 0);
}

static bool create_module(Translator *translator, Error *error) {
    const Llvm *llvm = translator->llvm;
    translator->context = llvm->ContextCreate();
    llvm->ContextSetDiscardValueNames(translator->context, !translator->is_text);
    translator->builder = llvm->CreateBuilderInContext(translator->context);
    translator->module = llvm->ModuleCreateWithNameInContext(translator->source->interface->prefix,
                                                             translator->context);
    llvm->SetTarget(translator->module, translator->options.triple);
    LLVMTargetDataRef layout = llvm->CreateTargetDataLayout(translator->machine);
    llvm->SetModuleDataLayout(translator->module, layout);
    create_types(translator, layout);
    bool is_usual = llvm->ByteOrder(layout) == LLVMLittleEndian && llvm->PointerSize(layout) >= 4;
    llvm->DisposeTargetData(layout);
    return is_usual || fail_as(error, FAULT_USAGE,
                               "`%s` is big-endian or narrower than 32 bits; emit C for it instead",
                               translator->options.triple);
}

static bool verify(const Translator *translator, Error *error) {
    const Llvm *llvm = translator->llvm;
    char *message = NULL;
    bool is_broken = llvm->VerifyModule(translator->module, LLVMReturnStatusAction, &message);
    const char *reason = library_take_message(llvm, translator->arena, message);
    return !is_broken || fail_as(error, FAULT_INTERNAL, "invalid LLVM IR: %s", reason);
}

static bool build_module(Translator *translator, Error *error) {
    const Llvm *llvm = translator->llvm;
    if (!choose_machine(translator, error) || !create_module(translator, error)) return false;
    EACH (i, translator->source->functions)
        translate_function(translator, translator->source->functions.items[i]);
    translate_data(translator);
    if (!verify(translator, error)) return false;
    LLVMPassBuilderOptionsRef options = llvm->CreatePassBuilderOptions();
    LLVMErrorRef result =
        llvm->RunPasses(translator->module, PIPELINE, translator->machine, options);
    llvm->DisposePassBuilderOptions(options);
    return library_check(llvm, result, error);
}

static void end_translation(Translator *translator) {
    const Llvm *llvm = translator->llvm;
    if (translator->builder) llvm->DisposeBuilder(translator->builder);
    if (translator->context) llvm->ContextDispose(translator->context); /* and its module */
    if (translator->machine) llvm->DisposeTargetMachine(translator->machine);
}

static bool write_text(FILE *out, const Translator *translator, Error *error) {
    char *text = translator->llvm->PrintModuleToString(translator->module);
    bool ok = write_with_weights(out, translator, text, strlen(text), error);
    translator->llvm->DisposeMessage(text);
    return ok;
}

static bool write_object(FILE *out, const Translator *translator, Error *error) {
    const Llvm *llvm = translator->llvm;
    LLVMMemoryBufferRef object = NULL;
    char *message = NULL;
    if (llvm->TargetMachineEmitToMemoryBuffer(translator->machine, translator->module,
                                              LLVMObjectFile, &message, &object))
        return fail_as(error, FAULT_INTERNAL, "LLVM: %s",
                       library_take_message(llvm, translator->arena, message));
    bool ok = write_with_weights(out, translator, llvm->GetBufferStart(object),
                                 llvm->GetBufferSize(object), error);
    llvm->DisposeMemoryBuffer(object);
    return ok;
}

typedef struct Emission {
    FILE *out;
    Translator *translator;
    Error *error;
    bool succeeded;
} Emission;

static void emit(void *context) {
    Emission *emission = context;
    Translator *translator = emission->translator;
    emission->succeeded = build_module(translator, emission->error) &&
                          (translator->is_text ? write_text : write_object)(
                              emission->out, translator, emission->error);
    end_translation(translator);
}

bool translate_module(FILE *out, Translator translator, Error *error) {
    Llvm llvm;
    if (!library_load(&llvm, error)) return false;
    Arena arena = {0};
    translator.arena = &arena;
    translator.llvm = &llvm;
    Emission emission = {out, &translator, error, false};
    library_serialize(emit, &emission);
    arena_release(&arena);
    return emission.succeeded;
}

bool emit_llvm(FILE *out, const LoopModule *module, LlvmOptions options, Error *error) {
    return translate_module(out, (Translator){.source = module, options, .is_text = true}, error);
}

bool emit_object(FILE *out, const LoopModule *module, LlvmOptions options, Error *error) {
    return translate_module(out, (Translator){.source = module, .options = options}, error);
}
