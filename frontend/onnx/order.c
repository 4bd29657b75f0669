/* Sorts a graph's nodes topologically. The file's own order is kept if it is valid. */
#include "frontend/onnx/graph.h"

enum { UNSEEN, OPEN, PLACED };

typedef struct Visit {
    Node *node;
    int next; /* among its inputs, then its captures */
} Visit;

static Wire *next_need(Visit *visit) {
    const Node *node = visit->node;
    int position = visit->next++;
    return position < node->inputs.count ? node->inputs.items[position]
                                         : node->captures.items[position - node->inputs.count];
}

/* A depth-first search with an explicit stack, since a chain of nodes may be as long as the
 * graph. */
static void place(Importer *importer, Graph *graph, Node *root) {
    VECTOR(Visit) stack = {0};
    root->mark = OPEN;
    PUSH(importer->arena, stack, (Visit){root, 0});
    while (stack.count) {
        Node *node = LAST(stack).node;
        if (LAST(stack).next == node->inputs.count + node->captures.count) {
            node->mark = PLACED;
            PUSH(importer->arena, graph->nodes, node);
            stack.count--;
            continue;
        }
        const Wire *need = next_need(&LAST(stack));
        if (!need || need->graph != graph || need->constant || !need->producer) continue;
        if (need->producer->mark == OPEN)
            refuse(importer, "the graph has a cycle: %s depends on its own output `%s`",
                   node_label(importer, need->producer), need->name);
        if (need->producer->mark == PLACED) continue;
        need->producer->mark = OPEN;
        PUSH(importer->arena, stack, (Visit){need->producer, 0});
    }
}

static void read_originals(Wires wires) {
    EACH (i, wires) {
        Wire *wire = wires.items[i];
        while (wire && wire->alias)
            wire = wire->alias;
        if (wire) wire->readers++;
        wires.items[i] = wire;
    }
}

static bool is_identity(const Node *node) {
    return node_is(node, "Identity") && node->inputs.count == 1 && node->outputs.count == 1;
}

static void order_graph(Importer *importer, Graph *graph) {
    Nodes given = graph->nodes;
    graph->nodes = (Nodes){0};
    EACH (i, given)
        if (given.items[i]->mark == UNSEEN) place(importer, graph, given.items[i]);
}

static void resolve_in(Graph *graph) {
    int kept = 0;
    EACH (i, graph->nodes) {
        Node *node = graph->nodes.items[i];
        if (is_identity(node)) {
            Wire *input = node->inputs.items[0];
            node->outputs.items[0]->alias = input->alias ? input->alias : input;
            continue;
        }
        read_originals(node->inputs);
        EACH (j, node->attributes)
            if (node->attributes.items[j].graph) resolve_in(node->attributes.items[j].graph);
        graph->nodes.items[kept++] = node;
    }
    graph->nodes.count = kept;
    read_originals(graph->outputs);
}

void resolve_aliases(Importer *importer) {
    EACH (i, importer->wires)
        importer->wires.items[i]->readers = 0;
    resolve_in(importer->graph);
}

void order_graphs(Importer *importer) {
    EACH (i, importer->graphs)
        order_graph(importer, importer->graphs.items[i]);
    resolve_aliases(importer);
}
