/* Splits a module at the calls that choose an instruction set.
 *
 *     private avx2_kernel               external forward_avx2       private avx2_kernel
 *     private forward_avx2       ->     private forward_sse2    +   exported forward_avx2
 *     private forward_sse2              exported forward
 *     exported forward
 *
 * Neither side is pruned here, since a back end leaves out what no exported function reaches. */
#include "compiler/backend_split.h"

#include "ir/interface/interface.h"

static void mark_callees(Arena *arena, Map *callees, const LoopOps *block) {
    EACH (i, *block) {
        const LoopOp *op = block->items[i];
        if (op->kind == LOOP_CALL) map_set_pointer(arena, callees, op->function, op);
        mark_callees(arena, callees, &op->blocks[0]);
        mark_callees(arena, callees, &op->blocks[1]);
    }
}

static Map called_from_other_targets(const LoopModule *module, const Target *target) {
    Map callees = {0};
    EACH (i, module->functions)
        if (module->functions.items[i]->target != target)
            mark_callees(module->arena, &callees, &module->functions.items[i]->body);
    return callees;
}

/* Gives an exported copy, and leaves a declaration where the callers point. */
static LoopFunction *move_out(Arena *arena, LoopFunction *function) {
    LoopFunction *definition = arena_copy(arena, function, sizeof *function);
    definition->linkage = LINKAGE_EXPORTED;
    function->linkage = LINKAGE_EXTERNAL;
    function->body.count = function->comments.count = 0;
    return definition;
}

static LoopModule *empty_module_like(const LoopModule *module) {
    Interface *interface = arena_copy(module->arena, module->interface, sizeof *interface);
    interface->parameters.count = 0;
    LoopModule empty = {.arena = module->arena,
                        .platform = module->platform,
                        .interface = interface,
                        .function_types = module->function_types,
                        .records = module->records};
    return arena_copy(module->arena, &empty, sizeof empty);
}

LoopModule *split_off_target(LoopModule *module, const Target *target) {
    Map called = called_from_other_targets(module, target);
    LoopModule *part = empty_module_like(module);
    EACH (i, module->functions) {
        LoopFunction *function = module->functions.items[i];
        if (function->linkage == LINKAGE_EXPORTED) continue;
        bool is_way_in = function->target == target && function->linkage == LINKAGE_PRIVATE &&
                         map_get_pointer(&called, function);
        PUSH(module->arena, part->functions,
             is_way_in ? move_out(module->arena, function) : function);
    }
    return part;
}
