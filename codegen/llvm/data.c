/* Constant data: strings, the parameter table and the embedded weights. */
#include "codegen/llvm/translator.h"

#include <string.h>

LLVMValueRef define_constant(Translator *translator, const char *name, LLVMValueRef contents) {
    const Llvm *llvm = translator->llvm;
    /* The dot keeps a constant's name apart from every function's. */
    name = string_format(translator->arena, "%s.%s", translator->source->interface->prefix, name);
    LLVMValueRef global = llvm->AddGlobal(translator->module, llvm->TypeOf(contents), name);
    llvm->SetInitializer(global, contents);
    llvm->SetGlobalConstant(global, true);
    llvm->SetLinkage(global, LLVMPrivateLinkage);
    llvm->SetUnnamedAddress(global, LLVMGlobalUnnamedAddr);
    return global;
}

LLVMValueRef define_string(Translator *translator, const char *text) {
    return define_constant(
        translator, "text",
        translator->llvm->ConstStringInContext2(translator->context, text, strlen(text), false));
}

static void define_getter(Translator *translator, const char *suffix, LLVMValueRef data) {
    const Llvm *llvm = translator->llvm;
    const char *name =
        string_format(translator->arena, "%s_%s", translator->source->interface->prefix, suffix);
    LLVMTypeRef type = llvm->FunctionType(translator->types[MACHINE_POINTER], NULL, 0, false);
    LLVMValueRef getter = define_function(translator, name, type, target_for(ISA_GENERIC));
    LLVMBasicBlockRef entry = llvm->CreateBasicBlockInContext(translator->context, "entry");
    llvm->AppendExistingBasicBlock(getter, entry);
    llvm->PositionBuilderAtEnd(translator->builder, entry);
    llvm->BuildRet(translator->builder, data);
}

static LLVMValueRef parameter_row(Translator *translator, const Parameter *parameter) {
    const Llvm *llvm = translator->llvm;
    const Shape *shape = &parameter->type.shape;
    LLVMValueRef extents[MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        extents[axis] = constant_integer(translator, MACHINE_I64, size_value(shape->extents[axis]));
    LLVMValueRef list =
        llvm->ConstArray2(translator->types[MACHINE_I64], extents, (uint64_t)shape->rank);
    LLVMValueRef fields[4];
    fields[0] = define_string(translator, parameter->name);
    fields[1] = define_string(translator, element_name(parameter_storage(parameter)));
    fields[2] = constant_integer(translator, MACHINE_I32, shape->rank);
    fields[3] = define_constant(translator, "shape", list);
    return llvm->ConstStructInContext(translator->context, fields, COUNT_OF(fields), false);
}

static LLVMValueRef parameter_table(Translator *translator) {
    const Llvm *llvm = translator->llvm;
    const Interface *interface = translator->source->interface;
    int count = interface->parameters.count;
    LLVMValueRef *rows = NEW_ARRAY(translator->arena, LLVMValueRef, count + 1);
    for (int i = 0; i < count; i++)
        rows[i] = parameter_row(translator, interface->parameters.items[i]);
    LLVMTypeRef row = count ? llvm->TypeOf(rows[0]) : translator->types[MACHINE_POINTER];
    return define_constant(translator, "parameters", llvm->ConstArray2(row, rows, (uint64_t)count));
}

void translate_data(Translator *translator) {
    const Llvm *llvm = translator->llvm;
    define_getter(translator, "parameters", parameter_table(translator));
    if (!translator->options.weights) return;
    LLVMValueRef weights = define_constant(translator, "weights", weights_placeholder(translator));
    llvm->SetAlignment(weights, BUFFER_ALIGNMENT);
    /* LLVM could otherwise merge the weights as a string. */
    llvm->SetUnnamedAddress(weights, LLVMNoUnnamedAddr);
    define_getter(translator, "embedded_weights", weights);
}
