/* LLVM's C interface, loaded on first use. Linking it would add its start-up, which takes longer
 * than emitting C does, to every command, and would stop `sluice` from running without it. */
#ifndef SLUICE_CODEGEN_LLVM_LIBRARY_H
#define SLUICE_CODEGEN_LLVM_LIBRARY_H

#include "support/diagnostic.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Support.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

/* The functions that the back end calls, less their prefix. */
// clang-format off
#define LLVM_FUNCTIONS(X) \
    X(ABISizeOfType) X(AddAttributeAtIndex) X(AddCallSiteAttribute) X(AddFunction) X(AddGlobal) \
    X(AddIncoming) X(AddTargetDependentFunctionAttr) X(AppendExistingBasicBlock) X(ArrayType2) \
    X(BuildAlloca) X(BuildBinOp) X(BuildBr) X(BuildCall2) X(BuildCast) X(BuildCondBr) \
    X(BuildExtractElement) X(BuildFCmp) X(BuildFNeg) X(BuildFence) X(BuildGEP2) X(BuildICmp) \
    X(BuildInBoundsGEP2) X(BuildInsertElement) X(BuildLoad2) X(BuildNSWAdd) X(BuildNSWMul) \
    X(BuildNSWSub) X(BuildPhi) X(BuildRet) X(BuildRetVoid) X(BuildSelect) X(BuildShuffleVector) \
    X(BuildStore) X(BuildStructGEP2) X(BuildUnreachable) X(ByteOrder) X(ConstArray2) X(ConstInt) \
    X(ConstNull) X(ConstReal) X(ConstStringInContext2) X(ConstStructInContext) X(ConstVector) \
    X(ConsumeError) X(ContextCreate) X(ContextDispose) X(ContextSetDiscardValueNames) \
    X(CreateBasicBlockInContext) X(CreateBuilderInContext) X(CreateEnumAttribute) \
    X(CreatePassBuilderOptions) X(CreateTargetDataLayout) X(CreateTargetMachine) X(DisposeBuilder) \
    X(DisposeErrorMessage) X(DisposeMemoryBuffer) X(DisposeMessage) X(DisposePassBuilderOptions) \
    X(DisposeTargetData) X(DisposeTargetMachine) X(DoubleTypeInContext) X(FloatTypeInContext) \
    X(FunctionType) X(GetBasicBlockTerminator) X(GetBufferSize) X(GetBufferStart) X(GetCastOpcode) \
    X(GetDefaultTargetTriple) X(GetEntryBasicBlock) X(GetEnumAttributeKindForName) \
    X(GetErrorMessage) X(GetHostCPUName) X(GetInsertBlock) X(GetMDKindIDInContext) \
    X(GetModuleDataLayout) X(GetNamedFunction) X(GetNamedGlobal) X(GetParam) X(GetPoison) \
    X(GetTargetFromTriple) X(GetTypeByName2) X(IntPtrTypeInContext) X(IntTypeInContext) \
    X(IsConstant) X(MDNodeInContext2) X(MDStringInContext2) X(MetadataAsValue) \
    X(MetadataReplaceAllUsesWith) X(ModuleCreateWithNameInContext) X(NormalizeTargetTriple) \
    X(OrcCreateLLJIT) X(OrcDisposeLLJIT) X(OrcLLJITAddObjectFile) X(OrcLLJITGetMainJITDylib) \
    X(OrcLLJITLookup) X(ParseCommandLineOptions) X(PointerSize) X(PointerTypeInContext) \
    X(PositionBuilderAtEnd) X(PositionBuilderBefore) X(PrintModuleToString) X(RunPasses) \
    X(SetAlignment) X(SetGlobalConstant) X(SetInitializer) X(SetLinkage) X(SetMetadata) \
    X(SetModuleDataLayout) X(SetTarget) X(SetUnnamedAddress) X(SetValueName2) X(StructCreateNamed) \
    X(StructSetBody) X(TargetMachineEmitToMemoryBuffer) X(TemporaryMDNode) X(TypeOf) \
    X(ValueAsMetadata) X(VectorType) X(VerifyModule) X(VoidTypeInContext) X(HalfTypeInContext) \
    X(GetInlineAsm) X(CreateMemoryBufferWithMemoryRangeCopy)
// clang-format on

typedef struct Llvm {
    void *handle;
#define X(name) __typeof__(LLVM##name) *(name);
    LLVM_FUNCTIONS(X)
#undef X
} Llvm;

bool library_load(Llvm *llvm, Error *error);
/* Does the work while no other thread does such work. LLVM's table of targets and its switches
 * belong to the whole process, so whatever sets or reads them goes through here. */
void library_serialize(void (*work)(void *context), void *context);
/* Makes every processor family available. Doing so again is harmless. */
void library_register_targets(const Llvm *llvm, Arena *arena);
/* A copy of one of LLVM's strings, which is freed. */
const char *library_take_message(const Llvm *llvm, Arena *arena, char *message);
/* Whether the result is a success. If not, it becomes the error. */
bool library_check(const Llvm *llvm, LLVMErrorRef result, Error *error);

#endif
