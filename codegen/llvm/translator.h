/* What the parts of the LLVM back end share. */
#ifndef SLUICE_CODEGEN_LLVM_TRANSLATOR_H
#define SLUICE_CODEGEN_LLVM_TRANSLATOR_H

#include "codegen/llvm.h"
#include "codegen/llvm/library.h"

/* One module on its way to machine code. */
#define EXTERNAL_SLOT_SUFFIX ".address"

typedef struct Translator {
    Arena *arena;
    const Llvm *llvm;
    const LoopModule *source;
    LlvmOptions options; /* with the triple filled in */
    bool is_text;        /* The output is IR, with the values' names, rather than an object. */
    /* Code for the JIT knows this processor. It calls each external function through a variable,
     * which has the function's name and EXTERNAL_SLOT_SUFFIX, and which the JIT fills in. */
    bool runs_here;

    const char *tuning; /* the processor to schedule for, or NULL */
    LLVMTargetMachineRef machine;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTypeRef types[MACHINE_COUNT];

    /* The function that is being translated. */
    const LoopFunction *function;
    LLVMValueRef definition;
    LLVMValueRef *values; /* by id */
    LLVMBasicBlockRef after_loop;
} Translator;

/* Builds, verifies, optimises and writes the module. The caller sets the fields from `source` to
 * `runs_here`. */
bool translate_module(FILE *out, Translator translator, Error *error);

/* LLVM would make several copies of embedded weights, so it gets a placeholder of their size. These
 * make that, and write LLVM's output with the weights in its place. */
LLVMValueRef weights_placeholder(const Translator *translator);
bool write_with_weights(FILE *out, const Translator *translator, const char *output, size_t size,
                        Error *error);

/* Settles the triple, and creates the target machine. */
bool choose_machine(Translator *translator, Error *error);
bool is_bare_metal(const Translator *translator);

/* Adds a function with the attributes that every definition has. */
LLVMValueRef define_function(Translator *translator, const char *name, LLVMTypeRef type,
                             const Target *target);
void translate_function(Translator *translator, const LoopFunction *function);
void translate_data(Translator *translator);
/* A private constant. */
LLVMValueRef define_constant(Translator *translator, const char *name, LLVMValueRef contents);
LLVMValueRef define_string(Translator *translator, const char *text);

LLVMTypeRef translate_type(const Translator *translator, LoopType type);
LLVMTypeRef translate_record(const Translator *translator, const Record *record);
LLVMValueRef translate_operand(Translator *translator, const LoopOp *op, int index);
LLVMValueRef translate_pure(Translator *translator, const LoopOp *op);
/* Loads, stores, fields, locals and variables. */
LLVMValueRef translate_access(Translator *translator, const LoopOp *op);
LLVMValueRef field_address(Translator *translator, const LoopOp *op);
LLVMValueRef translate_dot(Translator *translator, Dot dot, const LLVMValueRef *operands);
/* LOOP_SUPPORTS, LOOP_SUPPORTS_HALVES, and the two ends of the flushing mode. */
LLVMValueRef translate_processor(Translator *translator, const LoopOp *op);

LLVMValueRef constant_integer(const Translator *translator, Machine machine, int64_t value);
/* The I32 vector whose lane i is (i & mask) ^ flip. */
LLVMValueRef constant_lanes(const Translator *translator, int count, int mask, int flip);
LLVMValueRef splat_lanes(Translator *translator, LLVMValueRef scalar);
/* Stack memory, allocated on entry. */
LLVMValueRef build_slot(Translator *translator, LLVMTypeRef type);
/* `name` is whole, as in llvm.fma.v8f32; overload_name gives such names their types. */
LLVMValueRef build_intrinsic(Translator *translator, const char *name, LLVMTypeRef result,
                             LLVMValueRef *arguments, int count);
const char *overload_name(const Translator *translator, const char *stem, LoopType type);

#endif
