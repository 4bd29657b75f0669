/* Puts an emitted C file together. */
#include "codegen/c/printer.h"

static void mark_callees(Unit *unit, Map *needed, const LoopOps *block) {
    EACH (i, *block) {
        const LoopOp *op = block->items[i];
        if (op->kind == LOOP_CALL) map_set_pointer(unit->arena, needed, op->function, op);
        EACH (j, op->operands) {
            const LoopOp *operand = op->operands.items[j];
            if (operand->kind != LOOP_ADDRESS) continue;
            map_set_pointer(unit->arena, needed, operand->function, op);
            if (!operand->type.spelling)
                map_set_pointer(unit->arena, &unit->tasks, operand->function, op);
        }
        mark_callees(unit, needed, &op->blocks[0]);
        mark_callees(unit, needed, &op->blocks[1]);
    }
}

/* Finds the functions that an exported function reaches. Any other would draw a warning. */
static Map find_needed_functions(Unit *unit) {
    Map needed = {0};
    for (int i = unit->module->functions.count - 1; i >= 0; i--) {
        const LoopFunction *function = unit->module->functions.items[i];
        if (function->linkage == LINKAGE_EXPORTED)
            map_set_pointer(unit->arena, &needed, function, function);
        if (map_get_pointer(&needed, function)) mark_callees(unit, &needed, &function->body);
    }
    return needed;
}

static void reserve(Unit *unit, const char *name) {
    map_set_string(unit->arena, &unit->taken, name, name);
}

static void reserve_names(Unit *unit) {
    static const char *const standard[] = {"uint8_t", "ptrdiff_t", "math_errhandling"};
    for (int i = 0; i < COUNT_OF(standard); i++)
        reserve(unit, standard[i]);
    EACH (i, unit->module->functions)
        reserve(unit, unit->module->functions.items[i]->name);
    EACH (i, unit->module->records)
        reserve(unit, unit->module->records.items[i]->name);
    EACH (i, unit->module->function_types)
        reserve(unit, unit->module->function_types.items[i].name);
}

static void print_function_type(Text *out, FunctionType type) {
    Arena *arena = out->arena;
    Strings parameters = {0};
    EACH (i, type.example->arguments)
        PUSH(arena, parameters, spell_type(arena, type.example->arguments.items[i]->type));
    text_append(out, "\n");
    print_signature(out,
                    string_format(arena, "typedef %s (*%s)",
                                  spell_type(arena, type.example->result), type.name),
                    parameters.items, parameters.count);
    text_append(out, ";\n");
}

void print_module(Text *out, Text *assembly, const LoopModule *module, EmbeddedWeights weights) {
    Arena arena = {0};
    Unit unit = {&arena,
                 module,
                 module->interface,
                 dialect_of(&module->platform),
                 .helpers = {.arena = &arena},
                 .for_clang = {.arena = &arena},
                 .for_gcc = {.arena = &arena},
                 .assembly = {.arena = &arena}};
    reserve_names(&unit);
    Map needed = find_needed_functions(&unit);

    /* The prelude holds only what the rest uses, so the rest is written first. */
    Text rest = {.arena = &arena};
    EACH (i, module->function_types)
        print_function_type(&rest, module->function_types.items[i]);
    EACH (i, module->records) {
        text_append(&rest, "\n");
        print_record(&rest, module->records.items[i]);
    }
    EACH (i, module->functions)
        if (map_get_pointer(&needed, module->functions.items[i]))
            print_function(&rest, &unit, module->functions.items[i]);
    if (!unit.dialect->is_gpu) print_parameter_table(&rest, &unit);
    if (weights.bytes) print_embedded_weights(&rest, &unit, weights);

    print_prelude(out, &unit);
    text_append_bytes(out, rest.data, rest.length);
    print_assembly_helpers(assembly, &unit);
    arena_release(&arena);
}

void emit_c(Text *out, const LoopModule *module, const char *header_name, EmbeddedWeights weights) {
    print_title(out, module->interface, module->platform.name, header_name);
    print_module(out, out, module, weights);
}
