/* Functions, their attributes, and control flow. */
#include "codegen/llvm/translator.h"

#include "support/integer.h"

#include <string.h>

enum { ASYNCHRONOUS_UNWIND_TABLE = 2 };

static LLVMAttributeRef attribute(const Translator *translator, const char *name, uint64_t value) {
    const Llvm *llvm = translator->llvm;
    return llvm->CreateEnumAttribute(translator->context,
                                     llvm->GetEnumAttributeKindForName(name, strlen(name)), value);
}

static void add_attribute(const Translator *translator, LLVMValueRef function, int index,
                          const char *name) {
    if (name)
        translator->llvm->AddAttributeAtIndex(function, (LLVMAttributeIndex)index,
                                              attribute(translator, name, 0));
}

static void add_setting(const Translator *translator, LLVMValueRef function, const char *key,
                        const char *value) {
    if (value) translator->llvm->AddTargetDependentFunctionAttr(function, key, value);
}

/* How C's calling conventions widen a small integer, or NULL. */
static const char *extension_of(LoopType type) {
    if (type.is_vector) return NULL;
    if (type.machine >= MACHINE_BOOL && type.machine <= MACHINE_U16) return "zeroext";
    return type.machine >= MACHINE_I8 && type.machine <= MACHINE_I32 ? "signext" : NULL;
}

/* As in "+avx2,+fma", or NULL. LLVM counts 512-bit registers as a feature of their own. */
static const char *features_of(Arena *arena, const Target *target) {
    if (!target->extensions) return NULL;
    Text features = {.arena = arena};
    text_append(&features, "+");
    for (const char *next = target->extensions; *next; next++)
        text_format(&features, "%c%s", *next, *next == ',' ? "+" : "");
    if (target->instruction_set == ISA_AVX512) text_append(&features, ",+evex512");
    return text_string(&features);
}

LLVMValueRef define_function(Translator *translator, const char *name, LLVMTypeRef type,
                             const Target *target) {
    LLVMValueRef function = translator->llvm->AddFunction(translator->module, name, type);
    add_attribute(translator, function, LLVMAttributeFunctionIndex, "nounwind");
    if (!translator->runs_here && !is_bare_metal(translator))
        translator->llvm->AddAttributeAtIndex(
            function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
            attribute(translator, "uwtable", ASYNCHRONOUS_UNWIND_TABLE));
    add_setting(translator, function, "no-builtins", "");
    add_setting(translator, function, "target-cpu", translator->options.cpu);
    add_setting(translator, function, "tune-cpu", translator->tuning);
    add_setting(translator, function, "target-features", features_of(translator->arena, target));
    if (target->instruction_set == ISA_AVX512) {
        add_setting(translator, function, "min-legal-vector-width", "512");
        add_setting(translator, function, "prefer-vector-width", "512");
    }
    return function;
}

static LLVMTypeRef signature(const Translator *translator, LoopType result,
                             LoopOp *const *arguments, int count) {
    LLVMTypeRef *types = NEW_ARRAY(translator->arena, LLVMTypeRef, count + 1);
    for (int i = 0; i < count; i++)
        types[i] = translate_type(translator, arguments[i]->type);
    return translator->llvm->FunctionType(translate_type(translator, result), types,
                                          (unsigned)count, false);
}

static bool has_slot(const Translator *translator, const LoopFunction *function) {
    return translator->runs_here && function->linkage == LINKAGE_EXTERNAL;
}

static const char *slot_name(const Translator *translator, const LoopFunction *function) {
    return string_format(translator->arena, "%s" EXTERNAL_SLOT_SUFFIX, function->name);
}

static void define_slot(Translator *translator, const LoopFunction *function) {
    const Llvm *llvm = translator->llvm;
    LLVMTypeRef pointer = translator->types[MACHINE_POINTER];
    LLVMValueRef slot =
        llvm->AddGlobal(translator->module, pointer, slot_name(translator, function));
    llvm->SetInitializer(slot, llvm->ConstNull(pointer));
}

static LLVMValueRef callee_of(Translator *translator, const LoopOp *op) {
    const Llvm *llvm = translator->llvm;
    LLVMTypeRef pointer = translator->types[MACHINE_POINTER];
    if (op->kind == LOOP_CALL_POINTER) return translate_operand(translator, op, 0);
    if (op->kind == LOOP_CALL_FIELD)
        return llvm->BuildLoad2(translator->builder, pointer, field_address(translator, op), "");
    if (!has_slot(translator, op->function))
        return llvm->GetNamedFunction(translator->module, op->function->name);
    LLVMValueRef slot =
        llvm->GetNamedGlobal(translator->module, slot_name(translator, op->function));
    return llvm->BuildLoad2(translator->builder, pointer, slot, "");
}

static LLVMValueRef translate_call(Translator *translator, const LoopOp *op) {
    const Llvm *llvm = translator->llvm;
    int first = op->kind != LOOP_CALL, count = op->operands.count - first;
    LLVMValueRef *arguments = NEW_ARRAY(translator->arena, LLVMValueRef, count + 1);
    for (int i = 0; i < count; i++)
        arguments[i] = translate_operand(translator, op, first + i);
    LLVMTypeRef type = signature(translator, op->type, op->operands.items + first, count);
    LLVMValueRef call = llvm->BuildCall2(translator->builder, type, callee_of(translator, op),
                                         arguments, (unsigned)count, "");
    for (int i = 0; i < count; i++) {
        const char *extension = extension_of(op->operands.items[first + i]->type);
        if (extension)
            llvm->AddCallSiteAttribute(call, (unsigned)i + 1, attribute(translator, extension, 0));
    }
    return call;
}

static void set_value(Translator *translator, const LoopOp *op, LLVMValueRef value) {
    const Llvm *llvm = translator->llvm;
    translator->values[op->id] = value;
    if (op->name && op->type.machine != MACHINE_VOID && !llvm->IsConstant(value))
        llvm->SetValueName2(value, op->name, strlen(op->name));
}

static LLVMBasicBlockRef create_block(const Translator *translator, const char *name) {
    return translator->llvm->CreateBasicBlockInContext(translator->context, name);
}

static void begin_block(Translator *translator, LLVMBasicBlockRef block) {
    translator->llvm->AppendExistingBasicBlock(translator->definition, block);
    translator->llvm->PositionBuilderAtEnd(translator->builder, block);
}

static bool translate_block(Translator *translator, const LoopOps *block);

static LLVMMetadataRef loop_property(const Translator *translator, const char *name,
                                     LLVMValueRef value) {
    const Llvm *llvm = translator->llvm;
    LLVMMetadataRef parts[] = {llvm->MDStringInContext2(translator->context, name, strlen(name)),
                               value ? llvm->ValueAsMetadata(value) : NULL};
    return llvm->MDNodeInContext2(translator->context, parts, value ? 2 : 1);
}

static void attach(const Translator *translator, LLVMValueRef instruction, const char *kind,
                   LLVMMetadataRef node) {
    const Llvm *llvm = translator->llvm;
    llvm->SetMetadata(instruction,
                      llvm->GetMDKindIDInContext(translator->context, kind, (unsigned)strlen(kind)),
                      llvm->MetadataAsValue(translator->context, node));
}

/* Tells the register allocator how often a loop of known length repeats. */
static void weigh_loop(Translator *translator, LLVMValueRef back_edge, const LoopOp *loop) {
    const Llvm *llvm = translator->llvm;
    const LoopOp *first = loop->operands.items[0], *end = loop->operands.items[1];
    if (first->kind != LOOP_CONSTANT || end->kind != LOOP_CONSTANT) return;
    int64_t trips = ceil_divide(end->constant.integer - first->constant.integer, loop->number);
    int64_t repeats = larger(smaller(trips - 1, INT32_MAX), 1);
    LLVMMetadataRef parts[] = {
        llvm->MDStringInContext2(translator->context, "branch_weights", strlen("branch_weights")),
        llvm->ValueAsMetadata(constant_integer(translator, MACHINE_I32, repeats)),
        llvm->ValueAsMetadata(constant_integer(translator, MACHINE_I32, 1))};
    attach(translator, back_edge, "prof",
           llvm->MDNodeInContext2(translator->context, parts, COUNT_OF(parts)));
}

/* A loop's properties are a node whose first operand is itself. */
static void annotate_loop(Translator *translator, LLVMValueRef back_edge, int unroll) {
    const Llvm *llvm = translator->llvm;
    LLVMValueRef count = constant_integer(translator, MACHINE_I32, unroll);
    LLVMMetadataRef parts[] = {llvm->TemporaryMDNode(translator->context, NULL, 0),
                               loop_property(translator, "llvm.loop.vectorize.width",
                                             constant_integer(translator, MACHINE_I32, 1)),
                               unroll > 1
                                   ? loop_property(translator, "llvm.loop.unroll.count", count)
                                   : loop_property(translator, "llvm.loop.unroll.disable", NULL)};
    LLVMMetadataRef node = llvm->MDNodeInContext2(translator->context, parts, COUNT_OF(parts));
    llvm->MetadataReplaceAllUsesWith(parts[0], node);
    attach(translator, back_edge, "llvm.loop", node);
}

/* The loop has its test at the bottom, as LLVM's loop passes want it. */
static void translate_loop(Translator *translator, const LoopOp *op) {
    const Llvm *llvm = translator->llvm;
    LLVMBuilderRef builder = translator->builder;
    LLVMValueRef first = translate_operand(translator, op, 0);
    LLVMValueRef end = translate_operand(translator, op, 1);
    Machine machine = op->is_short ? MACHINE_I32 : MACHINE_I64;
    first = llvm->BuildCast(builder, LLVMTrunc, first, translator->types[machine], "");
    end = llvm->BuildCast(builder, LLVMTrunc, end, translator->types[machine], "");
    LLVMBasicBlockRef before = llvm->GetInsertBlock(builder);
    LLVMBasicBlockRef body = create_block(translator, "loop");
    LLVMBasicBlockRef after = create_block(translator, "after");
    llvm->BuildCondBr(builder, llvm->BuildICmp(builder, LLVMIntSLT, first, end, ""), body, after);

    begin_block(translator, body);
    LLVMValueRef counter = llvm->BuildPhi(builder, translator->types[machine], "");
    llvm->AddIncoming(counter, &first, &before, 1);
    set_value(translator, op->counter,
              llvm->BuildCast(builder, LLVMSExt, counter, translator->types[MACHINE_I64], ""));
    LLVMBasicBlockRef after_outer = translator->after_loop;
    translator->after_loop = after;
    if (translate_block(translator, &op->blocks[0])) {
        LLVMBasicBlockRef last = llvm->GetInsertBlock(builder);
        LLVMValueRef step = constant_integer(translator, machine, op->number);
        LLVMValueRef next = llvm->BuildNSWAdd(builder, counter, step, "");
        llvm->AddIncoming(counter, &next, &last, 1);
        LLVMValueRef goes_on = llvm->BuildICmp(builder, LLVMIntSLT, next, end, "");
        LLVMValueRef back_edge = llvm->BuildCondBr(builder, goes_on, body, after);
        annotate_loop(translator, back_edge, op->unroll);
        weigh_loop(translator, back_edge, op);
    }
    translator->after_loop = after_outer;
    begin_block(translator, after);
}

static void translate_if(Translator *translator, const LoopOp *op) {
    const Llvm *llvm = translator->llvm;
    LLVMBasicBlockRef arms[] = {create_block(translator, "then"), create_block(translator, "else")};
    LLVMBasicBlockRef after = create_block(translator, "after");
    llvm->BuildCondBr(translator->builder, translate_operand(translator, op, 0), arms[0], arms[1]);
    for (int i = 0; i < COUNT_OF(arms); i++) {
        begin_block(translator, arms[i]);
        if (translate_block(translator, &op->blocks[i])) llvm->BuildBr(translator->builder, after);
    }
    begin_block(translator, after);
}

/* Lifetime markers let the locals of different blocks share the stack. */
static void mark_lifetime(Translator *translator, const LoopOp *local, const char *intrinsic) {
    if (local->kind != LOOP_LOCAL || !local->depth) return;
    LLVMValueRef arguments[] = {constant_integer(translator, MACHINE_I64, -1),
                                translator->values[local->id]};
    build_intrinsic(translator, intrinsic, translator->types[MACHINE_VOID], arguments, 2);
}

static LLVMValueRef translate_op(Translator *translator, const LoopOp *op) {
    switch (op->kind) {
    case LOOP_FOR: translate_loop(translator, op); return NULL;
    case LOOP_IF: translate_if(translator, op); return NULL;
    case LOOP_CALL:
    case LOOP_CALL_POINTER:
    case LOOP_CALL_FIELD: return translate_call(translator, op);
    case LOOP_RETURN:
        if (!op->operands.count) return translator->llvm->BuildRetVoid(translator->builder);
        return translator->llvm->BuildRet(translator->builder,
                                          translate_operand(translator, op, 0));
    case LOOP_BREAK: return translator->llvm->BuildBr(translator->builder, translator->after_loop);
    case LOOP_ENTER_FLUSH:
    case LOOP_LEAVE_FLUSH: return translate_processor(translator, op);
    default:
        return loop_info(op->kind)->is_pure ? translate_pure(translator, op)
                                            : translate_access(translator, op);
    }
}

/* Whether the block is the body of a register tile, which only loads and accumulates. */
static bool only_accumulates(const LoopOps *block) {
    int vectors = 0;
    EACH (i, *block) {
        const LoopOp *op = block->items[i];
        if (op->kind != LOOP_ASSIGN && loop_info(op->kind)->has_effects) return false;
        vectors += op->kind == LOOP_ASSIGN && op->operands.items[0]->type.is_vector;
    }
    return vectors > 1;
}

/* A tile's operations come in an order that just fits the registers, but LLVM would gather its
 * neighbouring loads, and spill. This fence, which is no instruction, keeps them apart. */
static void keep_in_order(Translator *translator, const LoopOp *op) {
    if (op->kind == LOOP_LOAD && op->type.is_vector)
        translator->llvm->BuildFence(translator->builder, LLVMAtomicOrderingAcquireRelease, true,
                                     "");
}

/* Returns false if the block ends with a return or a break. */
static bool translate_block(Translator *translator, const LoopOps *block) {
    bool is_tile = only_accumulates(block);
    EACH (i, *block) {
        const LoopOp *op = block->items[i];
        if (is_tile) keep_in_order(translator, op);
        set_value(translator, op, translate_op(translator, op));
        mark_lifetime(translator, op, "llvm.lifetime.start.p0");
        if (op->kind == LOOP_RETURN || op->kind == LOOP_BREAK) return false;
    }
    EACH (i, *block)
        mark_lifetime(translator, block->items[i], "llvm.lifetime.end.p0");
    return true;
}

static LLVMValueRef declare(Translator *translator, const LoopFunction *function) {
    const Llvm *llvm = translator->llvm;
    LLVMTypeRef type = signature(translator, function->result, function->arguments.items,
                                 function->arguments.count);
    LLVMValueRef value = function->linkage == LINKAGE_EXTERNAL
                             ? llvm->AddFunction(translator->module, function->name, type)
                             : define_function(translator, function->name, type, function->target);
    if (function->linkage == LINKAGE_PRIVATE || function->linkage == LINKAGE_INLINE) {
        llvm->SetLinkage(value, LLVMInternalLinkage);
        add_attribute(translator, value, LLVMAttributeFunctionIndex,
                      function->linkage == LINKAGE_INLINE ? "alwaysinline" : "noinline");
    }
    if (function->is_dispatcher) {
        add_attribute(translator, value, LLVMAttributeFunctionIndex, "noinline");
        add_attribute(translator, value, LLVMAttributeFunctionIndex, "optnone");
    }
    add_attribute(translator, value, LLVMAttributeReturnIndex, extension_of(function->result));
    EACH (i, function->arguments) {
        LoopType argument = function->arguments.items[i]->type;
        add_attribute(translator, value, i + 1, extension_of(argument));
        if (argument.machine == MACHINE_POINTER && function->pointers_are_distinct)
            add_attribute(translator, value, i + 1, "noalias");
    }
    return value;
}

void translate_function(Translator *translator, const LoopFunction *function) {
    const Llvm *llvm = translator->llvm;
    translator->function = function;
    translator->definition = declare(translator, function);
    if (has_slot(translator, function)) define_slot(translator, function);
    if (function->linkage == LINKAGE_EXTERNAL) return;
    translator->values = NEW_ARRAY(translator->arena, LLVMValueRef, function->op_count + 1);
    EACH (i, function->arguments)
        set_value(translator, function->arguments.items[i],
                  llvm->GetParam(translator->definition, (unsigned)i));

    /* The entry block only holds stack slots. */
    LLVMBasicBlockRef start = create_block(translator, "start");
    begin_block(translator, create_block(translator, "entry"));
    llvm->BuildBr(translator->builder, start);
    begin_block(translator, start);
    if (!translate_block(translator, &function->body)) return;
    if (function->result.machine == MACHINE_VOID)
        llvm->BuildRetVoid(translator->builder);
    else
        llvm->BuildUnreachable(translator->builder);
}
