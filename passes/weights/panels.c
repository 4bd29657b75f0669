#include "passes/weights/panels.h"

Value *store_in_panels(Builder *builder, Value *value, int place, int panel) {
    Sizes *sizes = &builder->module->sizes;
    int last = value_rank(value) - 1;
    if (panel == 1)
        return build_move_axis(builder,
                               build_store(builder, build_move_axis(builder, value, last, place)),
                               place, last);
    const Size *width = size_constant(sizes, panel), *columns = value_extent(value, last);
    const Size *panels = size_ceildiv(columns, width);
    Value *padded = build_extend(builder, value, last, size_multiply(panels, width));
    Shape cut = shape_insert(shape_with(value->type.shape, last, width), last, panels);
    Value *stored = build_store(
        builder, build_move_axis(builder, build_reshape(builder, padded, cut), last, place));
    Value *joined =
        build_reshape(builder, build_move_axis(builder, stored, place, last), padded->type.shape);
    return build_slice(builder, joined, last, size_constant(sizes, 0), columns, 1);
}
