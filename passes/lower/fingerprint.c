/* The hash is of the tensors as they are given, since packing may round differently on each target.
 * A tensor's elements are dealt to a few chains, whose multiplications the processor overlaps. The
 * chains, and then the elements that are left over, are mixed into the hash so far. Each step can
 * be undone, so a change of one element always changes the result. */
#include "passes/lower/fingerprint.h"

#include <string.h>

/* These are parameters of the hash, so changing them changes the fingerprints. */
enum { CHAINS = 4, HALF_WIDTH = 32 };
#define MULTIPLIER INT64_C(0x2545f4914f6cdd1d)

static int64_t element_count(const Parameter *parameter) {
    int64_t count = 1;
    for (int axis = 0; axis < parameter->type.shape.rank; axis++)
        count *= size_value(parameter->type.shape.extents[axis]);
    return count;
}

/* In this process */

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * MULTIPLIER;
    return hash ^ hash >> HALF_WIDTH;
}

/* The integer type as which generated code reads an element's bits. */
static Element word_type(Element stored) {
    if (element_is_half(stored)) return ELEMENT_U16;
    if (element_is_float(stored)) return stored == ELEMENT_F32 ? ELEMENT_I32 : ELEMENT_I64;
    return stored == ELEMENT_BOOL ? ELEMENT_U8 : stored;
}

static uint64_t word_at(const void *tensor, Element type, int64_t index) {
    /* Nearly all weights are of the first two types, which are spared the call. */
    int32_t word;
    uint16_t half;
    const char *bytes = tensor;
    if (type == ELEMENT_I32) return memcpy(&word, bytes + index * 4, sizeof word), (uint64_t)word;
    if (type == ELEMENT_U16) return memcpy(&half, bytes + index * 2, sizeof half), half;
    return (uint64_t)scalar_load(type, tensor, index).integer;
}

static uint64_t mix_tensor(uint64_t hash, const Parameter *parameter, const void *tensor) {
    Element stored = word_type(parameter_storage(parameter));
    int64_t count = element_count(parameter), dealt = count & -CHAINS;
    uint64_t chains[CHAINS];
    for (int i = 0; i < CHAINS; i++)
        chains[i] = MULTIPLIER;
    for (int64_t i = 0; i < dealt; i++)
        chains[i % CHAINS] = mix(chains[i % CHAINS], word_at(tensor, stored, i));
    for (int i = 0; i < CHAINS; i++)
        hash = mix(hash, chains[i]);
    for (int64_t i = dealt; i < count; i++)
        hash = mix(hash, word_at(tensor, stored, i));
    return hash;
}

int64_t weights_fingerprint(const Interface *interface, const void *const *tensors) {
    uint64_t hash = 0;
    EACH (i, interface->parameters)
        hash = mix_tensor(hash, interface->parameters.items[i], tensors[i]);
    return (int64_t)hash;
}

/* In generated code */

/* Returns the generated function that computes what `mix` does. */
static const LoopFunction *word_mixer(const LoopBuilder *caller) {
    LoopModule *module = caller->module;
    const char *name = string_format(module->arena, "%s_mix_", module->interface->prefix);
    const LoopFunction *known = loop_module_find(module, name);
    if (known) return known;
    LoopType type = loop_type(MACHINE_I64);
    LoopBuilder builder =
        loop_function_begin(module, caller->function->target, name, LINKAGE_INLINE, type);
    LoopOp *hash = loop_argument(&builder, type, "hash"),
           *word = loop_argument(&builder, type, "word");
    hash = loop_wrapping(&builder, LOOP_MULTIPLY, loop_binary(&builder, LOOP_XOR, hash, word),
                         loop_i64(&builder, MULTIPLIER));
    LoopOp *upper = loop_binary(&builder, LOOP_SHIFT_RIGHT, loop_named(hash, "product"),
                                loop_i64(&builder, HALF_WIDTH));
    loop_return(&builder, loop_binary(&builder, LOOP_XOR, hash, upper));
    return loop_module_add(module, loop_function_end(&builder));
}

static void emit_mix(LoopBuilder *builder, LoopOp *variable, LoopOp *word) {
    loop_assign(
        builder, variable,
        loop_call(builder, word_mixer(builder), LOOP_OPS(loop_read(builder, variable), word)));
}

static LoopOp *emit_word(LoopBuilder *builder, LoopOp *tensor, LoopOp *index) {
    LoopOp *element = loop_load(builder, tensor, index);
    if (machine_is_float(element->type.machine)) element = loop_bitcast(builder, element);
    return loop_convert(builder, element, MACHINE_I64);
}

static void emit_tensor_mix(LoopBuilder *builder, LoopOp *hash, LoopOp *tensor, LoopOp *count) {
    LoopOp *dealt = loop_binary(builder, LOOP_AND, count, loop_i64(builder, -CHAINS));
    LoopOp *chains[CHAINS];
    for (int i = 0; i < CHAINS; i++)
        chains[i] = loop_variable(builder, loop_i64(builder, MULTIPLIER), "chain");
    LoopOp *first = loop_for(builder, "first", loop_i64(builder, 0), dealt, CHAINS)->counter;
    for (int i = 0; i < CHAINS; i++)
        emit_mix(builder, chains[i],
                 emit_word(builder, tensor,
                           loop_binary(builder, LOOP_ADD, first, loop_i64(builder, i))));
    loop_close(builder);
    for (int i = 0; i < CHAINS; i++)
        emit_mix(builder, hash, loop_read(builder, chains[i]));
    LoopOp *rest = loop_for(builder, "rest", dealt, count, 1)->counter;
    emit_mix(builder, hash, emit_word(builder, tensor, rest));
    loop_close(builder);
}

/* Returns the generated function that computes what `mix_tensor` does, for one type of element. */
static const LoopFunction *tensor_mixer(Lowering *lowering, Machine element) {
    const char *name = private_name(
        lowering, lowering->interface->prefix,
        string_format(lowering->module->arena, "fingerprint_%s", machine_name(element)));
    const LoopFunction *known = loop_module_find(lowering->loops, name);
    if (known) return known;
    LoopBuilder builder = loop_function_begin(lowering->loops, baseline_target(lowering), name,
                                              LINKAGE_PRIVATE, loop_type(MACHINE_I64));
    LoopOp *before = loop_argument(&builder, loop_type(MACHINE_I64), "before");
    LoopOp *tensor = loop_argument(&builder, loop_pointer_type(element, true), "tensor");
    LoopOp *count = loop_argument(&builder, loop_type(MACHINE_I64), "count");
    LoopOp *hash = loop_variable(&builder, before, "hash");
    emit_tensor_mix(&builder, hash, tensor, count);
    loop_return(&builder, loop_read(&builder, hash));
    return loop_module_add(lowering->loops, loop_function_end(&builder));
}

LoopOp *emit_weights_fingerprint(Lowering *lowering, LoopBuilder *builder, LoopOp *tensors) {
    LoopOp *zero = loop_i64(builder, 0), *hash = zero;
    EACH (i, lowering->interface->parameters) {
        const Parameter *parameter = lowering->interface->parameters.items[i];
        Machine element = machine_storing(parameter_storage(parameter));
        LoopOp *tensor = loop_offset(builder, loop_load(builder, tensors, loop_i64(builder, i)),
                                     zero, loop_pointer_type(element, true));
        hash = loop_call(builder, tensor_mixer(lowering, element),
                         LOOP_OPS(hash, tensor, loop_i64(builder, element_count(parameter))));
        loop_named(hash, "hash");
    }
    return hash;
}
