/* Makes one function of kernels with equal code.
 *
 * A kernel takes its pointers and strides from its caller, so the layers of a model often have
 * equal code. Two functions are equal if they print alike without their names.
 *
 * A kernel that works on a piece of longer sequences skips a gap between one sequence's rows and
 * the next's. A stream's push runs the same kernel without the gap. Those two share their text, as
 * an inline function, and the C compiler still makes a version that spends nothing on a zero gap:
 *
 *     inline nest(gap, x) { ... x[row / T * gap + row * 64] ... }
 *     kernel(gap, x) { nest(gap, x) }
 *     kernel_dense(gap, x) { nest(0, x) } */
#include "ir/loop/copy.h"
#include "passes/lower/lowering.h"

/* A function that later ones may equal, perhaps only when some of its arguments are zero. */
typedef struct Shared {
    const LoopFunction *function; /* NULL until a version without gaps is first needed */
    LoopFunction *general;
    const char *stem;   /* of the general function's name */
    const bool *is_gap; /* by argument; NULL for the function as it is */
} Shared;

ArgumentClass argument_class(const LoopOp *argument) {
    if (argument->type.machine != MACHINE_POINTER) return ARGUMENT_SIZE;
    return argument->type.is_const ? ARGUMENT_INPUT : ARGUMENT_OUTPUT;
}

void order_imports(Emitter *emitter) {
    LoopOps *arguments = &emitter->builder.function->arguments;
    Imports ordered = {0};
    arguments->count -= emitter->imports.count;
    for (ArgumentClass wanted = 0; wanted < ARGUMENT_CLASS_COUNT; wanted++)
        EACH (i, emitter->imports) {
            Import import = emitter->imports.items[i];
            if (argument_class(import.argument) != wanted) continue;
            PUSH(emitter->sizes->arena, ordered, import);
            arguments->items[arguments->count++] = import.argument;
        }
    emitter->imports = ordered;
}

Emitter shared_function_begin(Lowering *lowering, Arena *scratch, const KernelFunction *kernels,
                              const Target *target, const Kernel *kernel, Map *locals) {
    LoopBuilder builder = loop_function_begin(lowering->loops, target, "shared", LINKAGE_PRIVATE,
                                              loop_type(MACHINE_VOID));
    builder.function->pointers_are_distinct = true;
    builder.arena = scratch;
    return (Emitter){builder, &lowering->module->sizes, kernels,
                     kernel,  .is_step = !kernel,       .locals = locals};
}

static const char *new_name(Lowering *lowering, const Target *target, const char *stem) {
    Arena *arena = lowering->module->arena;
    stem = unique_identifier(arena, &lowering->stems,
                             string_format(arena, "%s %s", target->name, stem));
    return private_name(lowering, lowering->interface->prefix, stem);
}

static Text code_of(Arena *arena, const LoopFunction *function) {
    Text code = {.arena = arena};
    loop_function_print(&code, function, false);
    return code;
}

static void offer(Lowering *lowering, Map *offers, Text code, Shared shared) {
    Arena *arena = lowering->module->arena;
    if (!map_get(offers, code.data, code.length))
        map_set(arena, offers, code.data, code.length, arena_copy(arena, &shared, sizeof shared));
}

/* Begins a kernel for the same target as this one. */
static LoopBuilder begin_like(Lowering *lowering, const LoopFunction *function, const char *name) {
    LoopBuilder builder = loop_function_begin(lowering->loops, function->target, name,
                                              LINKAGE_PRIVATE, function->result);
    builder.function->pointers_are_distinct = true;
    return builder;
}

/* The code of a copy of the function, with zero for the arguments that `is_gap` marks, if it is
 * given. Copying shares more operations than lowering does, so copies are only compared with
 * copies. */
static Text code_of_copy(Lowering *lowering, Arena *arena, const LoopFunction *function,
                         const bool *is_gap) {
    LoopBuilder builder = begin_like(lowering, function, "copy");
    builder.arena = arena;
    LoopCopier copier = {.builder = &builder};
    EACH (i, function->arguments) {
        const LoopOp *argument = function->arguments.items[i];
        loop_copy_is(&copier, argument,
                     is_gap && is_gap[i] ? loop_i64(&builder, 0)
                                         : loop_argument(&builder, argument->type, NULL));
    }
    EACH (i, function->body)
        loop_copy(&copier, function->body.items[i]);
    return code_of(arena, loop_function_end(&builder));
}

/* Offers the code that the function would have if it had been lowered without its gaps. */
static void offer_without_gaps(Lowering *lowering, LoopFunction *function, Imports imports,
                               const char *stem) {
    int first = function->arguments.count - imports.count;
    bool *is_gap = NEW_ARRAY(lowering->module->arena, bool, function->arguments.count + 1),
         has_gap = false;
    EACH (i, imports)
        has_gap |= is_gap[first + i] = imports.items[i].is_gap;
    if (!has_gap) return;
    Arena scratch = {0};
    offer(lowering, &lowering->by_dense_code, code_of_copy(lowering, &scratch, function, is_gap),
          (Shared){NULL, function, stem, is_gap});
    arena_release(&scratch);
}

/* Only a push is likely to equal a version without gaps, and so is worth the copy. */
static Shared *find_equal(Lowering *lowering, const Emitter *emitter, Text code) {
    Shared *equal = map_get(&lowering->by_code, code.data, code.length);
    if (equal || !emitter->kernel || emitter->kernels->function->role != ROLE_PUSH) return equal;
    Arena scratch = {0};
    Text copied = code_of_copy(lowering, &scratch, emitter->builder.function, NULL);
    equal = map_get(&lowering->by_dense_code, copied.data, copied.length);
    arena_release(&scratch);
    return equal;
}

/* A function with the arguments of `nest`, which calls it with zero for those that `is_gap` marks.
 */
static LoopFunction *wrap(Lowering *lowering, const LoopFunction *nest, const char *name,
                          const bool *is_gap) {
    LoopBuilder builder = begin_like(lowering, nest, name);
    LoopOps arguments = {0};
    EACH (i, nest->arguments) {
        LoopOp *argument =
            loop_argument(&builder, nest->arguments.items[i]->type, nest->arguments.items[i]->name);
        PUSH(builder.arena, arguments, is_gap && is_gap[i] ? loop_i64(&builder, 0) : argument);
    }
    loop_call(&builder, nest, arguments);
    return loop_function_end(&builder);
}

/* Moves the general function's code into an inline function, which both versions call. */
static const LoopFunction *define_without_gaps(Lowering *lowering, const Shared *shared) {
    Arena *arena = lowering->module->arena;
    LoopFunction *general = shared->general, *nest = arena_copy(arena, general, sizeof *general);
    nest->name = new_name(lowering, general->target, string_format(arena, "%s nest", shared->stem));
    nest->linkage = LINKAGE_INLINE;
    nest->pointers_are_distinct = false;
    loop_module_insert(lowering->loops, nest, general);
    const char *name =
        new_name(lowering, general->target, string_format(arena, "%s dense", shared->stem));
    LoopFunction *dense = wrap(lowering, nest, name, shared->is_gap);
    *general = *wrap(lowering, nest, general->name, NULL);
    return loop_module_add(lowering->loops, dense);
}

/* The imports, with a zero in the place of each gap. */
static Imports with_zero_gaps(const Lowering *lowering, const Shared *shared, Imports imports,
                              int first) {
    Import zero = {.size = size_constant(&lowering->module->sizes, 0)};
    Imports all = {0};
    for (int i = first, next = 0; i < shared->general->arguments.count; i++)
        PUSH(lowering->module->arena, all, shared->is_gap[i] ? zero : imports.items[next++]);
    return all;
}

static bool is_only_loaded_from(const LoopOps *block, const LoopOp *pointer) {
    EACH (i, *block) {
        const LoopOp *op = block->items[i];
        if (op->kind != LOOP_LOAD && op->operands.count && op->operands.items[0] == pointer)
            return false;
        if (!is_only_loaded_from(&op->blocks[0], pointer) ||
            !is_only_loaded_from(&op->blocks[1], pointer))
            return false;
    }
    return true;
}

static void mark_invariant_loads(const LoopOps *block) {
    EACH (i, *block) {
        LoopOp *op = block->items[i];
        if (op->kind == LOOP_LOAD) op->is_invariant = op->operands.items[0]->type.is_const;
        mark_invariant_loads(&op->blocks[0]);
        mark_invariant_loads(&op->blocks[1]);
    }
}

void mark_copy_sources(LoopFunction *copy) {
    EACH (i, copy->arguments) {
        LoopOp *argument = copy->arguments.items[i];
        if (argument_class(argument) == ARGUMENT_OUTPUT)
            argument->type.is_const = is_only_loaded_from(&copy->body, argument);
    }
    mark_invariant_loads(&copy->body);
}

LoweredKernel shared_function_end(Lowering *lowering, Emitter *emitter, const char *stem) {
    Arena *scratch = emitter->builder.arena;
    LoopFunction *function = loop_function_end(&emitter->builder);
    Imports imports = emitter->imports;
    Text code = code_of(scratch, function);
    Shared *equal = find_equal(lowering, emitter, code);
    if (equal) {
        if (!equal->function) equal->function = define_without_gaps(lowering, equal);
        if (equal->is_gap)
            imports =
                with_zero_gaps(lowering, equal, imports, function->arguments.count - imports.count);
        arena_release(scratch);
        return (LoweredKernel){equal->function, imports};
    }
    function->name = new_name(lowering, function->target, stem);
    offer(lowering, &lowering->by_code, code, (Shared){.function = function});
    offer_without_gaps(lowering, function, imports, stem);
    arena_adopt(lowering->module->arena, scratch);
    return (LoweredKernel){loop_module_add(lowering->loops, function), imports};
}
