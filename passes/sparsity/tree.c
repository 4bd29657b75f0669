/* tree: scores only those keys that can pass a threshold, or be among the top k.
 *
 *     s = contract q, K                     cells = K in clusters, each within a ball
 *     p = max(s - threshold(s), 0)    ->    few = the keys of the cells that q can't rule out
 *     y = contract p, V                     if they are few: the same, with K[few] and V[few]
 *                                           else: the same, as it was
 *
 * The tree is a ball tree with one level of cells over the keys. It is built by the prepare
 * function if the keys are weights, by the reset if a stream keeps them, and otherwise by a call
 * that has enough queries.
 *
 *     tree/threshold_slice.c   which operations need only the high scores
 *     tree/build.c             the cells and their bounds
 *     tree/search.c            the keys that a query has to score
 *     tree/listed.c            those operations, on those keys alone */
#include "passes/sparsity/tree/tree.h"
#include "passes/analysis/below.h"
#include "passes/analysis/weights.h"
#include "passes/passes.h"

/* Scoring a listed key costs several times as much as scoring one in a dense product. Building the
 * tree costs about as much as a product with one query for each cell, so a call needs several
 * queries for each cell to repay it. */
enum { KEYS_PER_LISTED = 8, QUERIES_PER_CELL = 4 };

typedef enum Lifetime { LIFETIME_NONE, LIFETIME_CALL, LIFETIME_STREAM, LIFETIME_WEIGHTS } Lifetime;

/* A matrix of keys, and the tree that all searches of it share. */
typedef struct KeySet {
    Value *keys;
    int axis; /* the axis that runs over the keys */
    Lifetime lifetime;
    const Size *queries; /* a lower bound on the queries in one call */
    Values tree;
} KeySet;

typedef struct TreePass {
    Module *module;
    Function *function;
    SliceAnalysis analysis;
    WeightValues weights;
    Map outermost; /* the values of the function's own block */
    VECTOR(KeySet *) key_sets;
    Map key_set_of; /* by threshold slice */
    bool has_selections;
} TreePass;

/* The slot of the state that holds the value, if no push changes that; else -1. */
static int unchanging_slot(const Function *function, const Value *value) {
    int slot = values_find(function->body->arguments, value) - function_input_count(function);
    if (function->role != ROLE_PUSH || slot < 0) return -1;
    return function->body->results.items[function_output_count(function) + slot] == value ? slot
                                                                                          : -1;
}

static Lifetime lifetime_of(const TreePass *pass, const Value *keys) {
    const Function *function = pass->function;
    if (is_weight(&pass->weights, keys)) return LIFETIME_WEIGHTS;
    if (unchanging_slot(function, keys) >= 0 &&
        !module_find_function(pass->module, function->name, ROLE_RESET_ROW))
        return LIFETIME_STREAM;
    bool is_known = set_has(&pass->outermost, keys) && function->role == ROLE_WHOLE;
    return is_known ? LIFETIME_CALL : LIFETIME_NONE;
}

static const Size *count_queries(const TreePass *pass, const ThresholdSlice *slice) {
    Sizes *sizes = &pass->module->sizes;
    const Value *scores = op_result(slice->product);
    Shape rows = shape_remove(scores->type.shape, last_axis(scores));
    const Size *count = shape_count(sizes, &rows);
    SizeList variables = {0};
    EACH (i, pass->function->dimensions)
        size_collect_variables(pass->function->dimensions.items[i], &variables);
    int dimensions = variables.count;
    size_collect_variables(count, &variables);
    return variables.count == dimensions ? count : size_constant(sizes, 1);
}

static KeySet *key_set_for(TreePass *pass, KeySet wanted) {
    EACH (i, pass->key_sets) {
        KeySet *set = pass->key_sets.items[i];
        if (set->keys != wanted.keys || set->axis != wanted.axis) continue;
        set->queries = size_add(set->queries, wanted.queries);
        return set;
    }
    PUSH(pass->module->arena, pass->key_sets,
         arena_copy(pass->module->arena, &wanted, sizeof wanted));
    return LAST(pass->key_sets);
}

static void consider(TreePass *pass, const ThresholdSlice *slice) {
    static const char *const builders[] = {
        [LIFETIME_CALL] = "each call builds, if it has several queries for each cell; keep the "
                          "keys in weights or in a stream to build it once",
        [LIFETIME_STREAM] = "the reset builds",
        [LIFETIME_WEIGHTS] = "is built once, with the weights"};
    Module *module = pass->module;
    const Op *product = slice->product;
    Value *keys = op_operand(product, slice->key_side);
    KeySet wanted = {
        keys, axes_find(operand_labels(product, slice->key_side), LAST(product->attributes.axes)),
        lifetime_of(pass, keys), .queries = count_queries(pass, slice)};
    const char *objection = NULL;
    if (!wanted.lifetime) objection = "the keys change from one search to the next";
    if (value_extent(keys, wanted.axis)->range.most < FEWEST_KEYS)
        objection = "there are too few keys";
    if (slice->obstacle)
        objection =
            string_format(module->arena, "the low scores matter too, at %s",
                          span_place(module->arena, span_in_user_code(slice->obstacle->span)));
    pass->has_selections = true;
    if (objection) {
        module_remark(module, "tree", pass->function, product->span, "scores every key: %s",
                      objection);
        return;
    }
    module_remark(module, "tree", pass->function, product->span,
                  "scores only the keys that can %s, found with a tree that %s",
                  slice->selection->kind == OP_THRESHOLD ? "pass the threshold"
                                                         : "be among the top",
                  builders[wanted.lifetime]);
    map_set_pointer(module->arena, &pass->key_set_of, slice, key_set_for(pass, wanted));
    EACH (i, slice->ops)
        map_set_pointer(module->arena, &pass->analysis.slices, slice->ops.items[i], slice);
}

static void find_slices(TreePass *pass, const Block *block) {
    for (int i = block->ops.count - 1; i >= 0; i--) {
        const Op *op = block->ops.items[i];
        for (int region = 0; op_is_control(op) && region < op_info(op->kind)->region_count;
             region++)
            find_slices(pass, op->regions[region]);
        const ThresholdSlice *slice = threshold_slice_find(&pass->analysis, block, i);
        if (slice) consider(pass, slice);
    }
}

/* Whether the tree exists, as a bool scalar; NULL if it always does. */
static Value *build_has_tree(Builder *builder, const KeySet *set) {
    const Size *keys = value_extent(set->keys, set->axis),
               *margin = size_offset(keys, -FEWEST_KEYS);
    if (set->lifetime == LIFETIME_CALL)
        margin = size_min(
            margin, size_subtract(set->queries, size_scale(tree_cells(keys), QUERIES_PER_CELL)));
    if (margin->range.least >= 0) return NULL;
    Value *value = build_size(builder, margin);
    return build_binary(builder, SCALAR_LESS_EQUAL, build_number(builder, value, 0), value);
}

static Values build_tree_of(Builder *builder, const KeySet *set, Value *keys) {
    return build_tree(builder, build_move_axis(builder, keys, set->axis, 0),
                      build_has_tree(builder, set));
}

static Block *build_dense(Rewriter *outer, const ThresholdSlice *slice) {
    Rewriter copier = slice_rewriter(slice, outer);
    block_begin(outer->builder);
    EACH (i, slice->ops)
        rewrite_op(&copier, slice->ops.items[i]);
    return block_end(outer->builder, rewritten_all(&copier, slice->results));
}

/* The queries, with their axes in the order of the scores' leading axes, and the features last. */
static Value *build_queries(Rewriter *outer, const ThresholdSlice *slice) {
    const Axes *labels = operand_labels(slice->product, !slice->key_side),
               *result = &slice->product->attributes.axes;
    Axes order = {0};
    for (int axis = 0; axis < result->count - 1; axis++)
        axes_push(&order, axes_find(labels, result->items[axis]));
    EACH (axis, *labels)
        if (axes_find(&order, axis) < 0) axes_push(&order, axis);
    return build_transpose(outer->builder,
                           rewritten(outer, op_operand(slice->product, !slice->key_side)), order);
}

static Values build_search(Rewriter *outer, const ThresholdSlice *slice, const KeySet *set) {
    const TreePass *pass = outer->context;
    Builder *builder = outer->builder;
    Search search = {outer, slice, build_queries(outer, slice),
                     build_move_axis(builder, rewritten(outer, set->keys), set->axis, 0),
                     .tree = set->tree};
    const Size *most = size_floordiv(value_extent(search.keys, 0),
                                     size_constant(&pass->module->sizes, KEYS_PER_LISTED));
    most = size_min(most, size_constant(most->owner, MOST_LISTED));
    Value *count = search_prune(&search);
    Value *are_few = build_binary(builder, SCALAR_LESS_EQUAL, count, build_size(builder, most));
    block_begin(builder);
    Bind bind = bind_begin(builder, count, most, "listed");
    Values results = build_from_listed(&pass->analysis, &search, search_list(&search, bind.size));
    Block *sparse = block_end(builder, bind_end(builder, bind, results));
    return build_if(builder, are_few, sparse, build_dense(outer, slice));
}

static void rewrite_slice(Rewriter *rewriter, const ThresholdSlice *slice) {
    const TreePass *pass = rewriter->context;
    Builder *builder = rewriter->builder;
    const KeySet *set = map_get_pointer(&pass->key_set_of, slice);
    /* What the threshold slice reads has to exist outside the branches. */
    slice_rewriter(slice, rewriter);
    builder->span = slice->product->span;
    Value *has_tree = build_has_tree(builder, set);
    if (has_tree) block_begin(builder);
    Values results = build_search(rewriter, slice, set);
    if (has_tree) {
        Block *searched = block_end(builder, results);
        results = build_if(builder, has_tree, searched, build_dense(rewriter, slice));
    }
    rewrite_set_all(rewriter, slice->results, results);
}

static void build_trees_for(Rewriter *rewriter, Values values) {
    const TreePass *pass = rewriter->context;
    EACH (i, pass->key_sets) {
        KeySet *set = pass->key_sets.items[i];
        if (set->lifetime != LIFETIME_STREAM && values_find(values, set->keys) >= 0)
            set->tree = build_tree_of(rewriter->builder, set, rewritten(rewriter, set->keys));
    }
}

static bool tree_op(Rewriter *rewriter, const Op *op) {
    const TreePass *pass = rewriter->context;
    const ThresholdSlice *slice = map_get_pointer(&pass->analysis.slices, op);
    const Value *first = slice ? slice->results.items[0] : op_result(op);
    if (map_get_pointer(&rewriter->replacements, first)) return true;
    if (slice)
        rewrite_slice(rewriter, slice);
    else
        rewrite_copy(rewriter, op);
    build_trees_for(rewriter, slice ? slice->results : op->results);
    return true;
}

static void name_slots(Module *module, Function *form, int count) {
    for (int i = 0; i < count; i++) {
        const char *name = string_format(module->arena, "state.%d", form->state_count++);
        if (form->role != ROLE_RESET) PUSH(module->arena, form->argument_names, name);
        if (form->role != ROLE_QUERY) PUSH(module->arena, form->result_names, name);
    }
}

/* Adds the tree to the state of the stream's reset, flush and query. Returns the tree that the
 * reset builds. */
static Values keep_in_state(const TreePass *pass, const KeySet *set) {
    static const Role roles[] = {ROLE_RESET, ROLE_FLUSH, ROLE_QUERY};
    Module *module = pass->module;
    int slot = unchanging_slot(pass->function, set->keys);
    Values first = {0};
    for (int i = 0; i < COUNT_OF(roles); i++) {
        Function *form = module_find_function(module, pass->function->name, roles[i]);
        Builder builder = {module, .span = form->span};
        block_begin(&builder);
        Values results = rewrite_inline(&(Rewriter){.builder = &builder}, form->body,
                                        block_arguments_like(&builder, form->body->arguments));
        if (form->role == ROLE_RESET) first = build_tree_of(&builder, set, results.items[slot]);
        Values tree = form->role == ROLE_RESET ? first : block_arguments_like(&builder, first);
        if (form->role != ROLE_QUERY) values_append(module->arena, &results, tree);
        name_slots(module, form, tree.count);
        form->body = block_end(&builder, results);
    }
    return first;
}

static void rewrite_with_trees(TreePass *pass) {
    Module *module = pass->module;
    Function *function = pass->function;
    Builder builder = {module, .span = function->span};
    Rewriter rewriter = {&builder, tree_op, .context = pass};
    block_begin(&builder);
    rewrite_set_all(&rewriter, function->body->arguments,
                    block_arguments_like(&builder, function->body->arguments));
    build_trees_for(&rewriter, function->body->arguments);
    Values added = {0};
    EACH (i, pass->key_sets) {
        KeySet *set = pass->key_sets.items[i];
        if (set->lifetime != LIFETIME_STREAM) continue;
        set->tree = block_arguments_like(&builder, keep_in_state(pass, set));
        values_append(module->arena, &added, set->tree);
    }
    EACH (i, function->body->ops)
        rewrite_op(&rewriter, function->body->ops.items[i]);
    Values results = rewritten_all(&rewriter, function->body->results);
    values_append(module->arena, &results, added);
    name_slots(module, function, added.count);
    function->body = block_end(&builder, results);
}

void search_trees(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    Arena *arena = module->arena;
    const Block *body = function->body;
    TreePass pass = {module,
                     function,
                     {arena, uses_find(arena, body), .below = below_thresholds_find(arena, body)},
                     .weights = weight_values_find(arena, body)};
    set_add_all(arena, &pass.outermost, body->arguments);
    EACH (i, body->ops)
        set_add_all(arena, &pass.outermost, body->ops.items[i]->results);
    find_slices(&pass, body);
    if (!pass.has_selections && (function->role == ROLE_WHOLE || function->role == ROLE_PUSH))
        module_remark(module, "tree", function, function->span,
                      "no product with one matrix of keys leads to a threshold or a top k, through "
                      "scaling and shifting alone");
    if (pass.key_sets.count) rewrite_with_trees(&pass);
}
