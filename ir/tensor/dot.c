/* Draws the tensor IR for Graphviz. An operation with regions is a cluster around them, with a node
 * of its own that its results leave from. In a lowered module, each kernel is a cluster too. */
#include "ir/tensor/dot.h"

#include "ir/tensor/print.h"

#include <string.h>

/* Longer lines, such as a constant's data, are cut. A longer extent is drawn as `~`. */
enum { MAX_LINE_LENGTH = 60, MAX_EXTENT_LENGTH = 20 };

typedef struct Drawing {
    Arena *scratch;
    const Module *module;
    Text *out;
    Text edges; /* written last: an edge inside a cluster would pull its ends into it */
    Map nodes;  /* the name of the node that gives each value */
    int node_count, cluster_count, depth;
} Drawing;

/* One line of a label. Bytes outside printable ASCII are shown as octal, so any name is valid. */
static void append_line(Text *label, const char *line) {
    if (label->length) text_append(label, "\\n");
    size_t length = strlen(line);
    for (size_t i = 0; i < length && i < MAX_LINE_LENGTH; i++) {
        unsigned char byte = (unsigned char)line[i];
        if (byte < ' ' || byte > '~')
            text_format(label, "\\\\%03o", byte);
        else if (byte == '&')
            text_append(label, "&amp;");
        else
            text_format(label, "%s%c", byte == '"' || byte == '\\' ? "\\" : "", byte);
    }
    if (length > MAX_LINE_LENGTH) text_append(label, "...");
}

static void append_value(Text *label, const char *name, const Value *value) {
    Text line = {.arena = label->arena};
    if (name) text_format(&line, "%s : ", name);
    text_format(&line, "%s[", element_name(value->type.element));
    for (int axis = 0; axis < value_rank(value); axis++) {
        const char *extent = size_string(value_extent(value, axis));
        text_format(&line, "%s%s", axis ? ", " : "",
                    strlen(extent) > MAX_EXTENT_LENGTH ? "~" : extent);
    }
    text_append(&line, "]");
    append_line(label, text_string(&line));
}

static const char *draw_node(Drawing *drawing, const Text *label, const char *style) {
    const char *node = string_format(drawing->scratch, "n%d", drawing->node_count++);
    text_format(drawing->out, "%*s%s [label=\"%s\", %s];\n", 2 * drawing->depth, "", node,
                text_string(label), style);
    return node;
}

static const char *node_of(const Drawing *drawing, const Value *value) {
    return map_get_pointer(&drawing->nodes, value);
}

static void draw_edge(Drawing *drawing, const Value *value, const char *to, const char *style) {
    text_format(&drawing->edges, "  %s -> %s [%s", node_of(drawing, value), to, style);
    if (value->op && value->op->results.count > 1)
        text_format(&drawing->edges, " label=\"#%d\"", value->position);
    text_append(&drawing->edges, "];\n");
}

static void open_cluster(Drawing *drawing, const char *title) {
    Text label = {.arena = drawing->scratch};
    append_line(&label, title);
    text_format(drawing->out, "%*ssubgraph cluster_%d { label=\"%s\";\n", 2 * drawing->depth++, "",
                drawing->cluster_count++, text_string(&label));
}

static void close_cluster(Drawing *drawing) {
    text_format(drawing->out, "%*s}\n", 2 * --drawing->depth, "");
}

static const char *draw_port(Drawing *drawing, Names names, int index, const Value *value) {
    Text label = {.arena = drawing->scratch};
    append_value(&label, index < names.count ? names.items[index] : value->name, value);
    return draw_node(drawing, &label, "shape=ellipse, fillcolor=lightyellow");
}

static void draw_op(Drawing *drawing, const Op *op);

/* Graphviz merges clusters of the same name. `clusters` maps each of the block's kernels to the
 * number in its cluster's name. */
static void draw_in_kernel(Drawing *drawing, Map *clusters, const Op *op, const void *kernel) {
    if (!kernel) {
        draw_op(drawing, op);
        return;
    }
    const int *number = map_get_pointer(clusters, kernel);
    if (!number) {
        number = arena_copy(drawing->scratch, &(int){drawing->cluster_count++}, sizeof(int));
        map_set_pointer(drawing->scratch, clusters, kernel, number);
    }
    text_format(drawing->out, "%*ssubgraph cluster_%d { label=kernel; bgcolor=lavender;\n",
                2 * drawing->depth++, "", *number);
    draw_op(drawing, op);
    close_cluster(drawing);
}

/* The kernel of each of the block's operations. A view that only one kernel reads is its index
 * arithmetic, and so part of it. */
static const void **find_kernels(Drawing *drawing, const Block *block) {
    const void **kernels = NEW_ARRAY(drawing->scratch, const void *, block->ops.count + 1);
    Map readers = {0}; /* for each value, the only kernel that reads it, or else the block */
    EACH (i, block->results)
        map_set_pointer(drawing->scratch, &readers, block->results.items[i], block);
    for (int i = block->ops.count - 1; i >= 0; i--) {
        const Op *op = block->ops.items[i];
        const void *kernel = map_get_pointer(&drawing->module->kernel_of_op, op);
        if (!kernel && op_info(op->kind)->is_view)
            kernel = map_get_pointer(&readers, op_result(op));
        kernels[i] = kernel == block ? NULL : kernel;
        Values inputs = op_inputs(drawing->scratch, op);
        EACH (j, inputs) {
            const void *other = map_get_pointer(&readers, inputs.items[j]);
            bool is_alone = kernel && (!other || other == kernel);
            map_set_pointer(drawing->scratch, &readers, inputs.items[j], is_alone ? kernel : block);
        }
    }
    return kernels;
}

static void draw_block(Drawing *drawing, const Block *block, Names argument_names) {
    EACH (i, block->arguments) {
        const Value *argument = block->arguments.items[i];
        map_set_pointer(drawing->scratch, &drawing->nodes, argument,
                        draw_port(drawing, argument_names, i, argument));
    }
    Map clusters = {0};
    const void **kernels = find_kernels(drawing, block);
    EACH (i, block->ops)
        draw_in_kernel(drawing, &clusters, block->ops.items[i], kernels[i]);
}

static const char *op_style(const Op *op) {
    if (op->regions[0]) return "fillcolor=palegreen";
    if (op->kind == OP_CONTRACT) return "fillcolor=lightblue";
    if (op->kind == OP_PARAMETER) return "fillcolor=mistyrose";
    if (op_info(op->kind)->is_view || !op->operands.count) return "color=gray, fontcolor=gray40";
    return "color=black";
}

static const char *draw_op_node(Drawing *drawing, const Op *op) {
    Text summary = {.arena = drawing->scratch}, label = {.arena = drawing->scratch};
    op_print_summary(&summary, op);
    append_line(&label, text_string(&summary));
    EACH (i, op->results)
        append_value(&label, op->results.items[i]->name, op->results.items[i]);
    const char *node = draw_node(drawing, &label, op_style(op));
    EACH (i, op->results)
        map_set_pointer(drawing->scratch, &drawing->nodes, op->results.items[i], node);
    return node;
}

static void draw_loop(Drawing *drawing, const Op *op, const char *node) {
    const Block *body = op->regions[0];
    draw_block(drawing, body, (Names){0});
    EACH (i, op->operands)
        draw_edge(drawing, op_operand(op, i),
                  i < body->arguments.count ? node_of(drawing, body->arguments.items[i]) : node,
                  "");
    EACH (i, body->results) {
        draw_edge(drawing, body->results.items[i], node, "");
        if (i < op->attributes.count)
            draw_edge(drawing, body->results.items[i], node_of(drawing, body->arguments.items[i]),
                      "style=dashed constraint=false");
    }
}

static void draw_branch(Drawing *drawing, const char *title, const Block *branch,
                        const char *node) {
    open_cluster(drawing, title);
    draw_block(drawing, branch, (Names){0});
    close_cluster(drawing);
    EACH (i, branch->results)
        draw_edge(drawing, branch->results.items[i], node, "");
}

static void draw_op(Drawing *drawing, const Op *op) {
    const OpInfo *info = op_info(op->kind);
    if (info->region_count) open_cluster(drawing, info->name);
    const char *node = draw_op_node(drawing, op);
    if (info->region_count == 1) {
        draw_loop(drawing, op, node);
    } else {
        EACH (i, op->operands)
            draw_edge(drawing, op_operand(op, i), node, "");
        static const char *const titles[][2] = {{"forward", "backward"}, {"then", "else"}};
        for (int i = 0; i < info->region_count; i++)
            draw_branch(drawing, titles[op->kind == OP_IF][i], op->regions[i], node);
    }
    if (info->region_count) close_cluster(drawing);
}

static void draw_function(Drawing *drawing, const Function *function) {
    open_cluster(drawing, function->role == ROLE_WHOLE || function->role == ROLE_PREPARE
                              ? function->name
                              : string_format(drawing->scratch, "%s (%s)", function->name,
                                              role_name(function->role)));
    draw_block(drawing, function->body, function->argument_names);
    EACH (i, function->body->results) {
        const Value *result = function->body->results.items[i];
        draw_edge(drawing, result, draw_port(drawing, function->result_names, i, result), "");
    }
    close_cluster(drawing);
}

void module_print_dot(Text *out, const Module *module) {
    Arena scratch = {0};
    Drawing drawing = {.scratch = &scratch,
                       .module = module,
                       .out = out,
                       .edges = {.arena = &scratch},
                       .depth = 1};
    text_append(out, "digraph sluice {\n"
                     "  graph [fontname=Helvetica, labeljust=l, style=rounded];\n"
                     "  node [fontname=Helvetica, fontsize=10, shape=box, style=filled, "
                     "fillcolor=white];\n"
                     "  edge [fontname=Helvetica, fontsize=9];\n");
    EACH (i, module->functions)
        draw_function(&drawing, module->functions.items[i]);
    text_format(out, "%s}\n", text_string(&drawing.edges));
    arena_release(&scratch);
}
