/* From a platform, a triple and a processor's name to LLVM's target machine. */
#include "codegen/llvm/translator.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool is_bare_metal(const Translator *translator) {
    const char *triple = translator->options.triple;
    return strstr(triple, "-none") || strstr(triple, "-unknown-unknown-e");
}

static bool choose_triple(Translator *translator, Error *error) {
    const Llvm *llvm = translator->llvm;
    const Platform *platform = &translator->source->platform;
    InstructionSet set = platform->targets[0]->instruction_set;
    if (set == ISA_WASM)
        return fail_as(error, FAULT_USAGE, "the target wasm has only the C back end");
    const char *asked = translator->options.triple;
    const char *triple = library_take_message(llvm, translator->arena,
                                              asked ? llvm->NormalizeTargetTriple(asked)
                                                    : llvm->GetDefaultTargetTriple());
    if (asked && !triple_suits(triple, set))
        return fail_as(error, FAULT_USAGE,
                       "code for the target %s can't run on `%s`; the target generic runs anywhere",
                       platform->name, asked);
    if (!triple_suits(triple, set))
        triple = library_take_message(llvm, translator->arena,
                                      llvm->NormalizeTargetTriple(default_triple(set)));
    translator->options.triple = triple;
    /* A microcontroller's extensions come with its processor's name. */
    if (!translator->options.cpu && platform->targets[0]->is_microcontroller)
        translator->options.cpu = default_cpu(set);
    return true;
}

static LLVMTargetMachineRef create_machine(const Translator *translator, LLVMTargetRef target) {
    const char *cpu = translator->options.cpu;
    if (!cpu) cpu = triple_suits(translator->options.triple, ISA_SSE2) ? default_cpu(ISA_SSE2) : "";
    return translator->llvm->CreateTargetMachine(
        target, translator->options.triple, cpu, "", LLVMCodeGenLevelDefault,
        is_bare_metal(translator) ? LLVMRelocStatic : LLVMRelocPIC, LLVMCodeModelDefault);
}

/* LLVM's C interface can't be asked whether it knows a processor. It only complains on standard
 * error, and may abort later, so the complaint is caught in a pipe. */
static bool knows_cpu(const Translator *translator, LLVMTargetRef target) {
    int ends[2];
    if (pipe(ends) != 0) return true;
    int saved = dup(STDERR_FILENO);
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    if (saved >= 0) dup2(ends[1], STDERR_FILENO);
    translator->llvm->DisposeTargetMachine(create_machine(translator, target));
    if (saved >= 0) {
        dup2(saved, STDERR_FILENO);
        close(saved);
    }
    close(ends[1]);
    char complaint;
    bool is_silent = read(ends[0], &complaint, 1) <= 0;
    close(ends[0]);
    return is_silent;
}

/* The lowering orders a tile's operations so that they just fit the registers, and LLVM's scheduler
 * can upset that. Out-of-order processors don't need it. There is only a process-wide switch. */
static void choose_scheduling(const Translator *translator) {
    bool keeps_order = triple_suits(translator->options.triple, ISA_SSE2);
    const char *arguments[] = {"sluice",
                               keeps_order ? "-enable-misched=false" : "-enable-misched=true"};
    translator->llvm->ParseCommandLineOptions(COUNT_OF(arguments), arguments, "");
}

bool choose_machine(Translator *translator, Error *error) {
    const Llvm *llvm = translator->llvm;
    LlvmOptions *options = &translator->options;
    library_register_targets(llvm, translator->arena);
    if (!choose_triple(translator, error)) return false;
    LLVMTargetRef target;
    char *message = NULL;
    if (llvm->GetTargetFromTriple(options->triple, &target, &message)) {
        llvm->DisposeMessage(message);
        return fail_as(error, FAULT_USAGE, "LLVM has no back end for the triple `%s`",
                       options->triple);
    }
    const char *host = library_take_message(llvm, translator->arena, llvm->GetHostCPUName());
    if (string_equal(options->cpu, "native")) options->cpu = host;
    if (options->cpu && (strlen(options->cpu) > 64 || string_equal(options->cpu, "help") ||
                         !knows_cpu(translator, target)))
        return fail_as(error, FAULT_USAGE, "LLVM knows no processor `%s` for the triple `%s`",
                       options->cpu, options->triple);
    if (translator->runs_here)
        translator->tuning = host;
    else if (!options->cpu && triple_suits(options->triple, ISA_SSE2))
        translator->tuning = "generic";
    choose_scheduling(translator);
    translator->machine = create_machine(translator, target);
    return true;
}
