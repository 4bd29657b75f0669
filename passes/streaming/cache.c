#include "passes/streaming/cache.h"

#include "passes/quantize/levels.h"

static bool only_products_read(const Uses *uses, const Value *value) {
    Users users = users_of(uses, value);
    EACH (i, users) {
        const Op *user = users.items[i];
        if (!user || (user->kind != OP_CONTRACT &&
                      !(op_info(user->kind)->is_view && only_products_read(uses, op_result(user)))))
            return false;
    }
    return true;
}

/* Returns the last axis that holds a vector for each position, or -1. */
static int vector_axis(const Leaf *leaf) {
    for (int axis = value_rank(leaf->value) - 1; axis >= 0; axis--) {
        const Size *extent = value_extent(leaf->value, axis);
        if (axis != leaf->tiling.axes[TILING_COLUMNS] && size_is_constant(extent) &&
            size_value(extent) > 1)
            return axis;
    }
    return -1;
}

Cache cache_for(const Uses *uses, Leaf leaf, Element element, int slot) {
    int axis = vector_axis(&leaf);
    if (leaf.value->type.element != ELEMENT_F32 || axis < 0 ||
        !only_products_read(uses, leaf.value))
        return (Cache){leaf, slot, leaf.value->type.element, -1};
    return (Cache){leaf, slot, element, element == ELEMENT_I8 ? axis : -1};
}

static void append_part(Builder *builder, const Leaf *leaf, Value **slot, Value *piece,
                        const Size *start, const Size *room) {
    Axes order = leaf_layout(leaf);
    int columns = leaf->tiling.axes[TILING_COLUMNS];
    Type type = piece->type;
    type.shape.extents[columns] = leaf->wants_columns_last ? room_for_columns(room) : room;
    if (!*slot) *slot = build_transpose(builder, build_splat(builder, type, (Scalar){0}), order);
    *slot = build_append(builder, *slot, build_transpose(builder, piece, order),
                         axes_find(&order, columns), start);
}

void cache_append(Builder *builder, const Cache *cache, Values state, Value *piece,
                  const Size *start, const Size *room) {
    Value *parts[2] = {build_convert(builder, piece, cache->element)};
    if (cache->scaled_axis >= 0) {
        Levels rounded = round_to_bytes(builder, piece, axes_range(cache->scaled_axis, 1));
        parts[0] = rounded.levels;
        parts[1] = build_repeat(builder, rounded.scales, cache->scaled_axis,
                                size_constant(&builder->module->sizes, 1));
    }
    for (int part = 0; part < cache_parts(cache); part++)
        append_part(builder, &cache->leaf, &state.items[cache->slot + part], parts[part], start,
                    room);
}

static Value *read_part(Builder *builder, const Cache *cache, Value *slot, const ScoreTiler *tiler,
                        Tiling tiling) {
    Axes order = leaf_layout(&cache->leaf);
    return tiler_slice(tiler, build_transpose(builder, slot, axes_invert(&order)), tiling);
}

Value *cache_read(Builder *builder, const Cache *cache, Values state, const ScoreTiler *tiler,
                  Tiling tiling) {
    Value *stored = read_part(builder, cache, state.items[cache->slot], tiler, tiling);
    Value *value = build_convert(builder, stored, cache->leaf.value->type.element);
    if (cache->scaled_axis < 0) return value;
    Value *scales = read_part(builder, cache, state.items[cache->slot + 1], tiler, tiling);
    return build_binary(builder, SCALAR_MULTIPLY, value,
                        build_broadcast_to(builder, scales, value->type.shape));
}
