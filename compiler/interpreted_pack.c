/* The interpreter holds every element in 8 bytes. So the prepare function is run in slices, one for
 * each packed weight, and only the tensors of one slice are held that way at a time. */
#include "compiler/interpreted_pack.h"

#include "compiler/arrays.h"
#include "ir/interpret/interpret.h"
#include "passes/lower/fingerprint.h"

#include <string.h>

typedef struct Packer {
    const Interface *interface;
    const Function *prepare;
    Map tensors;       /* the data of each parameter */
    Array *parameters; /* by position in the module's table; only one slice's have data */
    Values *inputs;    /* for each operation: its operands, and what its regions capture */
    bool *has_run;     /* for each operation */
    int *slice_of;     /* by a value's id: the number of the latest slice that needs it */
    int slice;
    Error *error;
} Packer;

static Values inputs_of(Arena *arena, const Op *op) {
    Values inputs = {0};
    values_append(arena, &inputs, op->operands);
    for (int i = 0; i < op_info(op->kind)->region_count; i++)
        values_append(arena, &inputs, block_captures(arena, op->regions[i]));
    return inputs;
}

static void need(Packer *packer, Values values) {
    EACH (i, values)
        packer->slice_of[values.items[i]->id] = packer->slice;
}

static bool is_needed(const Packer *packer, const Op *op) {
    EACH (i, op->results)
        if (packer->slice_of[op->results.items[i]->id] == packer->slice) return true;
    return false;
}

/* A block of just the operations that these values depend on. */
static Block slice_for(Packer *packer, Values values, Arena *arena) {
    const Block *body = packer->prepare->body;
    packer->slice++;
    need(packer, values);
    for (int i = body->ops.count - 1; i >= 0; i--)
        if (is_needed(packer, body->ops.items[i])) need(packer, packer->inputs[i]);
    Block slice = {.results = values};
    EACH (i, body->ops) {
        if (!is_needed(packer, body->ops.items[i])) continue;
        PUSH(arena, slice.ops, body->ops.items[i]);
        packer->has_run[i] = true;
    }
    return slice;
}

static bool load_parameters(const Packer *packer, const Block *slice, Arena *arena) {
    const Module *module = packer->interface->module;
    Map read = {0};
    block_find_parameters(arena, slice, &read);
    EACH (i, module->parameters) {
        const Parameter *parameter = module->parameters.items[i];
        if (map_get_pointer(&read, parameter) &&
            !array_from_stored(&packer->parameters[i], parameter,
                               map_get_pointer(&packer->tensors, parameter), packer->error))
            return false;
    }
    return true;
}

/* Rounds to float32 as compiled code does. In float64, a weight that lies half way between two of
 * its quantised levels could go to the other one. The caller frees `result`. */
static bool evaluate(Packer *packer, Value *value, Array *result) {
    const Module *module = packer->interface->module;
    Arena scratch = {0};
    Block slice = slice_for(packer, (Values){&value, 1, 0}, &scratch);
    Function function = *packer->prepare;
    function.body = &slice;
    bool ok = load_parameters(packer, &slice, &scratch) &&
              interpret(module, &function, NULL, packer->parameters, &(Array){0}, result,
                        &(InterpretOptions){.rounds = true}, packer->error);
    arrays_free(packer->parameters, module->parameters.count);
    arena_release(&scratch);
    return ok;
}

/* Copies a weight that is packed just as it is stored, as a table of embeddings is. */
static bool copy_if_unchanged(const Packer *packer, const Value *value, const Parameter *packed,
                              void *memory) {
    const Parameter *given =
        value->op->kind == OP_PARAMETER ? value->op->attributes.parameter : NULL;
    if (!given || given->precision != packed->precision) return false;
    size_t size = (size_t)element_bytes(parameter_storage(given));
    for (int axis = 0; axis < given->type.shape.rank; axis++)
        size *= (size_t)size_value(given->type.shape.extents[axis]);
    memcpy(memory, map_get_pointer(&packer->tensors, given), size);
    return true;
}

static bool pack_weights(Packer *packer, char *packed) {
    EACH (i, packer->interface->weights) {
        PackedWeight weight = packer->interface->weights.items[i];
        Value *value = packer->prepare->body->results.items[i];
        if (copy_if_unchanged(packer, value, weight.parameter, packed + weight.offset)) continue;
        Array result;
        if (!evaluate(packer, value, &result)) return false;
        array_write_stored(&result, weight.parameter, packed + weight.offset);
        array_free(&result);
    }
    return true;
}

/* Runs the checks on the weights that no packed weight depends on. */
static bool run_other_checks(Packer *packer) {
    const Block *body = packer->prepare->body;
    for (int i = body->ops.count - 1; i >= 0; i--) {
        const Op *op = body->ops.items[i];
        if (packer->has_run[i] || op->kind == OP_PARAMETER || !op->results.count) continue;
        Array result;
        if (!evaluate(packer, op->results.items[0], &result)) return false;
        array_free(&result);
    }
    return true;
}

static Packer create_packer(const Interface *interface, const Function *prepare,
                            const void *const *tensors, Arena *arena) {
    const Module *module = interface->module;
    const Block *body = prepare->body;
    Packer packer = {interface,
                     prepare,
                     .parameters = NEW_ARRAY(arena, Array, module->parameters.count),
                     .inputs = NEW_ARRAY(arena, Values, body->ops.count),
                     .has_run = NEW_ARRAY(arena, bool, body->ops.count),
                     .slice_of = NEW_ARRAY(arena, int, module->value_count)};
    EACH (i, interface->parameters)
        map_set_pointer(arena, &packer.tensors, interface->parameters.items[i], tensors[i]);
    EACH (i, body->ops)
        packer.inputs[i] = inputs_of(arena, body->ops.items[i]);
    return packer;
}

bool pack_with_interpreter(const Interface *interface, const void *const *tensors, void *packed,
                           Error *error) {
    const Function *prepare = module_find_function(interface->module, NULL, ROLE_PREPARE);
    if (!prepare) return true;
    memset(packed, 0, (size_t)interface->packed_size);
    Arena arena = {0};
    Packer packer = create_packer(interface, prepare, tensors, &arena);
    packer.error = error;
    bool ok = pack_weights(&packer, packed) && run_other_checks(&packer);
    arena_release(&arena);
    if (ok && interface->fingerprint_offset) {
        int64_t fingerprint = weights_fingerprint(interface, tensors);
        memcpy((char *)packed + interface->fingerprint_offset, &fingerprint, sizeof fingerprint);
    }
    return ok;
}
