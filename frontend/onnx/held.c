/* Some data types are held in a wider element: halves and smaller floats in f32, uint16 in i32,
 * uint32 and uint64 in i64, and integers of 2 and 4 bits in bytes. This tells which wires have such
 * a type, so that the text can wrap their sums, and round or saturate what is converted to them. */
#include "frontend/onnx/graph.h"

#include <string.h>

/* Operators whose results have a type that doesn't follow from their inputs'. */
static const char own_types[] = " ArgMax ArgMin Cast Equal Greater GreaterOrEqual IsInf IsNaN Less "
                                "LessOrEqual Multinomial NonMaxSuppression NonZero "
                                "OptionalHasElement SequenceLength Shape Size Unpack ";

/* Operators whose results have the type of their second input, and of their third. */
static const char like_second[] = " CastLike DequantizeLinear SequenceInsert Where ";
static const char like_third[] = " GatherBlockQuantized EmbedLayerNormalization "
                                 "MatMulIntegerToFloat OneHot QAttention QuantizeLinear ";

/* Operators whose results only hold elements of their inputs, or zeros. */
static const char rearranging[] =
    " CenterCropPad Clip Concat ConcatFromSequence DepthToSpace Expand Flatten Gather "
    "GatherElements GatherND "
    "Max "
    "MaxPool Min OneHot Pad Relu Reshape ReverseSequence SequenceAt SequenceConstruct "
    "SequenceErase "
    "SequenceInsert Slice SpaceToDepth Split SplitToSequence Squeeze Tile TopK Transpose Trilu "
    "Unsqueeze Where ";

/* Operators whose results can depend sharply on a float's last bits, such as conversions and
 * comparisons. */
static const char rounding_sensitive[] =
    " ArgMax ArgMin Cast CastLike Ceil Equal Floor Greater GreaterOrEqual "
    "IsInf Less LessOrEqual Loop Round Scan Sign TopK ";

/* The list has a space on both sides of each name. */
static bool is_among(const Node *node, const char *list) {
    size_t length = strlen(node->type);
    for (const char *space = list; space[1]; space = strchr(space + 1, ' '))
        if (!strncmp(space + 1, node->type, length) && space[length + 1] == ' ') return true;
    return false;
}

static int type_at(Wires wires, int position) {
    return position < wires.count && wires.items[position] ? wires.items[position]->held_type : 0;
}

static void set_type_at(Wires wires, int position, int type) {
    if (position < wires.count && wires.items[position]) wires.items[position]->held_type = type;
}

int stated_held_type(const Node *node) {
    EACH (i, node->attributes) {
        const Attribute *attribute = &node->attributes.items[i];
        if (attribute->value->t) return held_type_of(attribute->value->t->data_type);
        if (names_data_type(attribute)) return held_type_of((int)attribute->value->i);
    }
    return 0;
}

static int result_type(const Node *node) {
    EACH (i, node->attributes)
        if (names_data_type(&node->attributes.items[i])) return stated_held_type(node);
    if (stated_held_type(node) || is_among(node, own_types)) return stated_held_type(node);
    if (is_among(node, like_third)) return type_at(node->inputs, 2);
    return type_at(node->inputs, is_among(node, like_second));
}

static void mark_all(Wires wires) {
    EACH (i, wires)
        if (wires.items[i]) wires.items[i]->needs_rounding = true;
}

/* Marks the wires whose rounding can be observed. It works backwards from the outputs and the
 * sensitive operators, through the operators that only rearrange. */
static void mark_needs_rounding(const Graph *graph) {
    mark_all(graph->outputs);
    for (int i = graph->nodes.count - 1; i >= 0; i--) {
        const Node *node = graph->nodes.items[i];
        bool passes_on = false;
        EACH (j, node->outputs)
            passes_on |= node->outputs.items[j] && node->outputs.items[j]->needs_rounding;
        if (is_among(node, rounding_sensitive) || (passes_on && is_among(node, rearranging)))
            mark_all(node->inputs);
    }
}

/* A Loop's body gives its condition before the node's outputs. */
static void spread_through(const Node *node, const Graph *graph) {
    EACH (i, graph->inputs)
        set_type_at(graph->inputs, i, type_at(node->inputs, i));
    spread_held_types(graph);
    EACH (i, node->outputs)
        set_type_at(node->outputs, i, type_at(graph->outputs, i + node_is(node, "Loop")));
}

void spread_held_types(const Graph *graph) {
    EACH (i, graph->nodes) {
        const Node *node = graph->nodes.items[i];
        int typed = node_is(node, "Split") ? node->outputs.count : 1;
        for (int j = 0; j < typed; j++)
            set_type_at(node->outputs, j, result_type(node));
        EACH (j, node->attributes)
            if (node->attributes.items[j].graph)
                spread_through(node, node->attributes.items[j].graph);
    }
    mark_needs_rounding(graph);
}

/* Arithmetic on halves keeps f32's precision, so a conversion that only feeds arithmetic
 * needn't round. The passes then recognise half-precision attention just as they do f32
 * attention. */
bool leaves_held_type(const Node *node) {
    int type = type_at(node->outputs, 0);
    if (!type || node->outputs.count != 1) return false;
    if (!element_is_half(element_of_data_type(type))) return !is_among(node, rearranging);
    return is_among(node, " Cast CastLike ") && type != type_at(node->inputs, 0) &&
           node->outputs.items[0]->needs_rounding;
}
