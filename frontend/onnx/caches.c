/* State that grows with each call, as a decoder's keys and values do:
 *
 *     present = Concat(past, keys of the S new positions)
 *
 * If S is a run-time dimension, the graph already takes a sequence, and needs no loop over steps.
 * Its past is made empty, S becomes the whole length, and the stream pass derives a cache that is
 * written in place. If S is a constant, cached_steps.c writes the loop. */
#include "frontend/onnx/writer.h"

#include <string.h>

bool may_have_caches(const Signature *signature) {
    EACH (i, signature->inputs) {
        const Input *input = &signature->inputs.items[i];
        for (int axis = 0; input->next && axis < input->shape.count; axis++)
            if (input->shape.items[axis]->variable) return true;
    }
    return false;
}

/* What the file calls an axis of an output, or NULL. */
static const char *declared_name(Importer *importer, long output, int axis) {
    const Onnx__TypeProto *type = importer->model->graph->output[output]->type;
    if (!type || type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE) return NULL;
    const Onnx__TensorShapeProto *shape = type->tensor_type->shape;
    if (!shape || (size_t)axis >= shape->n_dim ||
        shape->dim[axis]->value_case != ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM)
        return NULL;
    return printable(importer, shape->dim[axis]->dim_param);
}

/* An attention mask covers the past and the new positions. A graph may only gather from it, which
 * shows nothing of its length, so that is told by its name: the grown cache's, or a sum such as
 * "past_length + 1". */
static void mark_totals(Signature *signature, const char *past, const char *grown) {
    Dimension *sequence = signature->growth.sequence;
    EACH (i, signature->dimensions) {
        Dimension *dimension = signature->dimensions.items[i];
        const char *name = dimension->name;
        if (!name || dimension == sequence || string_equal(name, past)) continue;
        if (!string_equal(name, grown) && !(past && strchr(name, '+') && strstr(name, past)))
            continue;
        if (sequence)
            dimension->same = sequence;
        else
            dimension->is_total = true;
    }
}

static void empty_cache(Importer *importer, const Growth *growth, Dimension **past) {
    /* A careless file gives the past and the new positions one name. */
    if (settled(*past) == growth->sequence) *past = NEW(importer->arena, Dimension);
    (*past)->size = 0;
}

/* A size that the user gave the past is the caches' capacity. */
static void open_cache(Growth *growth, Dimension *past) {
    if (past->size != NO_SIZE) growth->capacity = past->size;
    past->size = NO_SIZE;
    if (!growth->past) growth->past = past;
    if (settled(past) != growth->past) past->same = growth->past;
}

/* How much a call adds to this axis of the state; NULL if it adds nothing. */
static const Size *added_by(const Signature *signature, const Function *call, int input, int axis) {
    const Input *state = &signature->inputs.items[input];
    const Shape *before = &call->body->arguments.items[input]->type.shape;
    const Shape *after =
        &call->body->results.items[state->next - signature->outputs.items]->type.shape;
    if (before->rank != after->rank || !state->shape.items[axis]->variable) return NULL;
    const Size *added = size_subtract(after->extents[axis], before->extents[axis]);
    bool grows = size_is_constant(added) ? size_value(added) > 0 : size_is_variable(added);
    return grows ? added : NULL;
}

static void note_growth(Importer *importer, Signature *signature, const Input *cache,
                        const Size *added) {
    Growth *growth = &signature->growth;
    Dimension *sequence = open_dimension(signature, added);
    int64_t step = sequence ? 0 : size_value(added);
    if ((growth->sequence || growth->step) && step != growth->step)
        refuse(importer, "--state: `%s` grows by %s with each call, unlike the other caches",
               cache->wire->name, size_string(added));
    growth->step = step;
    if (!growth->sequence) growth->sequence = sequence;
    if (sequence && sequence != growth->sequence) sequence->same = growth->sequence;
}

static void find_caches(Importer *importer, Signature *signature, const Function *call) {
    EACH (i, signature->inputs) {
        Input *input = &signature->inputs.items[i];
        for (int axis = 0; input->next && axis < input->shape.count; axis++) {
            const Size *added = added_by(signature, call, i, axis);
            if (!added) continue;
            note_growth(importer, signature, input, added);
            input->is_cache = true;
            input->time_axis = axis;
        }
    }
}

void take_caches(Importer *importer, Signature *signature, const Function *call) {
    Growth *growth = &signature->growth;
    growth->capacity = NO_SIZE;
    find_caches(importer, signature, call);
    if (growth->step && signature->shows_state)
        refuse(importer, "--show-state can't show a cache that grows with each step");
    if (growth->sequence) {
        signature->steps->size = 1;
        signature->steps = NULL;
    }
    for (int i = 0; i < signature->inputs.count && !signature->shows_state; i++) {
        Input *input = &signature->inputs.items[i];
        if (!input->is_cache) continue;
        if (input->wire->initial && input->wire->initial->constant->count)
            refuse(importer, "--state: the cache `%s` must start empty, but has a default",
                   input->wire->name);
        Dimension **past = &input->shape.items[input->time_axis];
        mark_totals(
            signature, (*past)->name,
            declared_name(importer, input->next - signature->outputs.items, input->time_axis));
        if (growth->sequence)
            empty_cache(importer, growth, past);
        else
            open_cache(growth, *past);
    }
}

/* Marks `total` if the graph needs it to be the past's length and one step more. */
static void learn_total(Signature *signature, const Size *total, const Size *value) {
    Dimension *dimension = open_dimension(signature, total);
    const Size *past = size_offset(value, -signature->growth.step);
    if (dimension && open_dimension(signature, past) == signature->growth.past)
        dimension->is_total = true;
}

static void find_time_axis(Importer *importer, const Growth *growth, Input *input) {
    EACH (axis, input->shape) {
        const Dimension *dimension = settled(input->shape.items[axis]);
        if (dimension != growth->past && !dimension->is_total) continue;
        if (input->is_cache && axis == input->time_axis) continue;
        if (input->is_cache || input->next || !dimension->is_total)
            refuse(importer, "--state: axis %d of `%s` grows with the caches, but nothing fills it",
                   axis, input->wire->name);
        input->is_cache = true;
        input->time_axis = axis;
    }
}

void settle_growth(Importer *importer, Signature *signature) {
    Growth *growth = &signature->growth;
    growth->past = settled(growth->past);
    if (growth->past->size != NO_SIZE)
        refuse(importer, "--state: the graph needs %s to be %lld, so its caches can't grow",
               growth->past->variable, (long long)growth->past->size);
    if (growth->capacity == NO_SIZE && is_streamed_input(importer, signature->steps))
        refuse(importer,
               "a stream needs the most positions that its caches will hold: give -D %s=N",
               growth->past->variable);
    EACH (i, signature->dimensions)
        if (signature->dimensions.items[i]->is_total)
            settled(signature->dimensions.items[i])->is_total = true;
    EACH (i, signature->equalities) {
        Equality equality = signature->equalities.items[i];
        learn_total(signature, equality.left, equality.right);
        learn_total(signature, equality.right, equality.left);
    }
    EACH (i, signature->inputs)
        find_time_axis(importer, growth, &signature->inputs.items[i]);
}

bool varies_by_step(const Signature *signature, const Dimension *dimension) {
    return signature->steps &&
           (dimension->is_total || dimension == settled(signature->growth.past));
}
