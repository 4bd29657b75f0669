/* Compares the entry with the shapes that it is about to be called with. ONNX Runtime ignores the
 * names of dimensions, and broadcasts any axis that happens to be 1. The general form of a model
 * does neither, so a call that needs one of them gets a narrower form: see OnnxFit. */
#include "frontend/onnx/writer.h"

int64_t given_extent(const Importer *importer, const Wire *input, int from_end, bool is_guess) {
    const OnnxOptions *options = importer->options;
    OnnxShape shape;
    if (!options->find_shape ||
        !options->find_shape(options->shapes, input->name, is_guess, &shape))
        return NO_SIZE;
    if (from_end <= shape.rank) return shape.extents[shape.rank - from_end];
    return is_guess ? NO_SIZE : 1;
}

/* The given extent of an axis that the file leaves open, or NO_SIZE. */
static int64_t given_for(const Importer *importer, const Signature *signature, const Input *input,
                         int axis, bool is_guess) {
    if (!input->shape.items[axis]->variable || (input->next && !signature->shows_state))
        return NO_SIZE;
    return given_extent(importer, input->wire, input->shape.count - axis, is_guess);
}

static int count_axes(const Signature *signature, const Dimension *dimension) {
    int count = 0;
    EACH (i, signature->inputs)
        EACH (axis, signature->inputs.items[i].shape)
            count += settled(signature->inputs.items[i].shape.items[axis]) == dimension;
    return count;
}

/* Whether the axes that are this dimension are all given one extent, which is its size if it has
 * one. That extent goes in `size`, which may be left as NO_SIZE. */
static bool find_size(const Importer *importer, const Signature *signature,
                      const Dimension *dimension, bool is_guess, int64_t *size) {
    *size = dimension->size;
    EACH (i, signature->inputs) {
        const Input *input = &signature->inputs.items[i];
        EACH (axis, input->shape) {
            if (settled(input->shape.items[axis]) != dimension) continue;
            int64_t extent = given_for(importer, signature, input, axis, is_guess);
            if (extent == NO_SIZE) continue;
            if (*size != NO_SIZE && extent != *size) return false;
            *size = extent;
        }
    }
    return true;
}

/* A dimension that is open and has only one axis can't disagree, so its file isn't read. */
static bool axes_agree(const Importer *importer, const Signature *signature) {
    EACH (i, signature->dimensions) {
        const Dimension *dimension = signature->dimensions.items[i];
        if (dimension->size == NO_SIZE && count_axes(signature, dimension) < 2) continue;
        if (!find_size(importer, signature, dimension, false, &(int64_t){0})) return false;
    }
    return true;
}

static bool meets_requirements(const Importer *importer, const Signature *signature,
                               const Function *entry) {
    if (!entry->requirements.count) return true;
    Bindings given = {0};
    EACH (i, entry->dimensions) {
        const Dimension *dimension = open_dimension(signature, entry->dimensions.items[i]);
        int64_t size = NO_SIZE;
        if (dimension && !is_streamed_input(importer, dimension) &&
            find_size(importer, signature, dimension, true, &size) && size != NO_SIZE)
            PUSH(importer->arena, given, (Binding){entry->dimensions.items[i], size});
    }
    EACH (i, entry->requirements) {
        const Size *margin = entry->requirements.items[i].margin;
        EACH (j, given)
            margin = size_substitute(margin, given.items[j].variable,
                                     size_constant(margin->owner, given.items[j].value));
        if (margin->range.most < 0) return false;
    }
    return true;
}

bool takes_given_shapes(const Importer *importer, const Signature *signature,
                        const Function *entry) {
    return axes_agree(importer, signature) && meets_requirements(importer, signature, entry);
}
