/* The parts of a GPU's source that plain C lacks. */
#include "codegen/c/printer.h"
#include "codegen/gpu.h"

/* OpenCL takes only the start of a buffer, so each pointer comes as that and an offset. Other names
 * end in an underscore, and so differ from these. */
void print_kernel_head(FunctionPrinter *printer) {
    static const char *const places[GPU_ARGUMENTS] = {
        [GPU_THREAD] = "THREAD", [GPU_GROUP] = "GROUP"};
    Arena *arena = printer->arena;
    const LoopFunction *kernel = printer->function;
    Names parameters = {0}, lines = {0};
    EACH (i, kernel->arguments) {
        const LoopOp *argument = kernel->arguments.items[i];
        const char *type = c_type(printer, argument->type), *name = c_name_value(printer, argument);
        const char *declaration = spell_declaration(arena, type, name);
        if (i < GPU_ARGUMENTS) {
            if (argument->uses)
                PUSH(arena, lines, string_format(arena, "%s = %s;", declaration, places[i]));
        } else if (argument->type.machine == MACHINE_POINTER) {
            PUSH(arena, parameters,
                 string_format(arena, "%s%sbuffer",
                               argument->type.is_const ? "const GLOBAL char *restrict "
                                                       : "GLOBAL char *",
                               name));
            PUSH(arena, parameters, string_format(arena, "int64_t %soffset", name));
            PUSH(arena, lines,
                 string_format(arena, "%s = (%s)(%sbuffer + %soffset);", declaration, type, name,
                               name));
        } else {
            PUSH(arena, parameters, declaration);
        }
    }
    print_signature(printer->out, string_format(arena, "KERNEL void %s", kernel->name),
                    parameters.items, parameters.count);
    text_append(printer->out, " {\n");
    EACH (i, lines)
        c_line(printer, "%s", lines.items[i]);
}

const char *emit_gpu_kernels(Arena *arena, const LoopModule *module) {
    Text source = {.arena = arena};
    print_module(&source, &source, module->kernels, (EmbeddedWeights){0});
    return text_string(&source);
}
