/* Names the values that the model has no name for, so that emitted code can be read.
 *
 *     %1 = multiply %vector, 16                 at = vector * 16
 *     %2 = load %bias, %1                       bias_value = bias[at]
 *     %3 = add %2, %sum               ->        z = bias_value + sum
 *     %4.z = call sigmoid %3                    z = sigmoid(z)
 *     %5 = multiply %4.z, %4.z                  new_y = z * z
 *     store %y, %1, %5                          y[at] = new_y
 *
 * A back end tells equal names apart by numbering them. */
#include "ir/loop/loop.h"

#include <string.h>

typedef struct Namer {
    Arena *arena;
    const char **names; /* by id */
} Namer;

/* The name of the pointer from which this one was derived. */
static const char *memory_name(const LoopOp *pointer) {
    while (!pointer->name && pointer->operands.count)
        pointer = pointer->operands.items[0];
    return pointer->name ? pointer->name : "memory";
}

/* A pointer is named after the whole path of a weight, and its values after only the end. */
static const char *last_part(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot ? dot + 1 : path;
}

/* The name that follows from what the operation reads, or NULL. */
static const char *name_from_source(const Namer *namer, const LoopOp *op) {
    const LoopOp *first = op->operands.count ? op->operands.items[0] : NULL;
    if (op->name || !first) return op->name;
    switch (op->kind) {
    case LOOP_LOAD: return string_format(namer->arena, "%s_value", last_part(memory_name(first)));
    case LOOP_OFFSET:
    case LOOP_ADVANCE: return string_format(namer->arena, "%s_part", last_part(memory_name(first)));
    case LOOP_READ:
    case LOOP_SPLAT: return namer->names[first->id];
    default: return NULL;
    }
}

static void name_forwards(const Namer *namer, const LoopOps *block) {
    EACH (i, *block) {
        const LoopOp *op = block->items[i];
        namer->names[op->id] = name_from_source(namer, op);
        if (op->counter)
            namer->names[op->counter->id] = op->counter->name ? op->counter->name : "i";
        name_forwards(namer, &op->blocks[0]);
        name_forwards(namer, &op->blocks[1]);
    }
}

/* The name that follows from being the user's operand at `position`. */
static const char *name_from_use(const Namer *namer, const LoopOp *user, int position) {
    const LoopOp *first = user->operands.items[0];
    const char *name = NULL;
    switch (user->kind) {
    case LOOP_STORE:
        if (position == 2 && first->kind == LOOP_LOCAL) return "part";
        if (position == 2)
            return string_format(namer->arena, "new_%s", last_part(memory_name(first)));
        return position == 1 ? "at" : "lanes";
    case LOOP_LOAD: return position == 1 ? "at" : "lanes";
    case LOOP_PREFETCH:
    case LOOP_OFFSET:
    case LOOP_ADVANCE: return "at";
    case LOOP_FOR:
        return string_format(namer->arena, "%s_%s", position ? "end" : "first",
                             namer->names[user->counter->id]);
    case LOOP_ASSIGN: name = namer->names[first->id]; break;
    case LOOP_SET_FIELD: name = user->record->fields.items[user->number].name; break;
    case LOOP_CALL:
        if (!loop_is_pure(user)) name = user->function->arguments.items[position]->name;
        break;
    case LOOP_DIVIDE:
        name = position && user->type.machine == MACHINE_I64 ? "divisor" : NULL;
        break;
    case LOOP_IF: name = "condition"; break;
    default: break;
    }
    if (user->type.machine == MACHINE_BOOL && first->type.machine == MACHINE_I64) return "bound";
    if (user->type.machine == MACHINE_BOOL && first->type.machine == MACHINE_SIZE) return "bytes";
    return name ? name : namer->names[user->id];
}

static void name_backwards(const Namer *namer, const LoopOps *block) {
    for (int i = block->count - 1; i >= 0; i--) {
        const LoopOp *op = block->items[i];
        name_backwards(namer, &op->blocks[1]);
        name_backwards(namer, &op->blocks[0]);
        if (!namer->names[op->id]) namer->names[op->id] = "term";
        EACH (j, op->operands) {
            const LoopOp *operand = op->operands.items[j];
            if (!namer->names[operand->id] && operand->kind > LOOP_ARGUMENT)
                namer->names[operand->id] = name_from_use(namer, op, j);
        }
    }
}

const char **loop_value_names(Arena *arena, const LoopFunction *function) {
    Namer namer = {arena, NEW_ARRAY(arena, const char *, function->op_count + 1)};
    EACH (i, function->arguments) {
        const LoopOp *argument = function->arguments.items[i];
        namer.names[argument->id] = argument->name ? argument->name : "argument";
    }
    name_forwards(&namer, &function->body);
    name_backwards(&namer, &function->body);
    return namer.names;
}
