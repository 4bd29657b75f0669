/* What the files of the sparsify pass share. sparsify.c has a map of them. */
#ifndef SLUICE_PASSES_SPARSITY_SPARSIFY_ROUTING_H
#define SLUICE_PASSES_SPARSITY_SPARSIFY_ROUTING_H

#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"
#include "passes/analysis/weights.h"
#include "passes/sparsity/masks.h"

enum { WHOLE = -1 };

/* How the open positions of a gate are visited: one `group` after another, such as an expert or a
 * sequence, and within a group all the open `rows` at once. Both are axes of the gate. */
typedef struct Route {
    const Gate *gate;
    int group; /* WHOLE if there is no loop over groups */
    Axes rows;
    const Op *product;   /* its first, whose line the remarks go to */
    const char *refusal; /* why its work stays dense, if it does */
    bool is_being_visited;
} Route;

/* For each axis of a tensor, or iterator of a domain, the gate's axis that it follows, or WHOLE. */
typedef struct GateAxes {
    signed char of[MOST_ITERATORS];
} GateAxes;

/* A product that a gate masks, or masked work that follows from one. */
typedef struct Member {
    Route *route;
    GateAxes gate_axes; /* of its domain */
    bool is_exit;       /* readers of its whole value get that from a gated region */
} Member;

typedef enum NodeKind {
    NODE_INPUT,     /* gathered from the whole value */
    NODE_OPERATION, /* computed from the nodes of its operands */
    NODE_GATE       /* a view of the gate itself, which is `open` throughout */
} NodeKind;

/* A value inside a gated region, computed only at the open positions. */
typedef struct Node {
    NodeKind kind;
    Value *value;
    GateAxes gate_axes;
    VECTOR(struct Node *) operands;
    Scalar open;
    int level;          /* the level of the first region that can compute it, or -1 */
    struct Node *later; /* the same value, for a gated region at a later level */
    bool is_live;
} Node;
typedef VECTOR(Node *) Nodes;

/* A sum that gated regions add their rows into, in place of a tree of additions. */
typedef struct Total {
    Value *root;
    Value *running; /* new IR: the sum so far */
} Total;

/* A value that leaves a gated region, scattered back to its whole shape. */
typedef struct Exit {
    Node *node;
    Scalar fill;  /* what the closed positions hold */
    Total *total; /* the sum that it is a term of, if any */
} Exit;

/* An input with one number for each row. A closed row is computed after all if applying `use` to
 * zero and that number gives NaN. */
typedef struct Guard {
    const Node *input;
    ScalarOp use;
} Guard;

typedef struct GatedRegion GatedRegion;
typedef VECTOR(GatedRegion *) GatedRegions;

/* A gated region is the work on one route that is done between one gather of the open rows and one
 * scatter. Regions of the same `level` don't depend on each other, and only read those of lower
 * levels. */
struct GatedRegion {
    Route *route;
    int level;
    Nodes nodes; /* operands first */
    VECTOR(Exit) exits;
    VECTOR(Guard) guards;
    GatedRegions *family; /* this region, and those that differ only in their inputs */
};

/* One block's analysis, and then its plan. */
typedef struct Routing {
    Module *module;
    Arena *arena;
    const WeightValues *weights;
    const Block *block;
    Map own_ops;
    Masks masks;
    Uses uses;
    VECTOR(Route *) routes;
    Map route_of_gate;

    /* These are recomputed whenever a route is refused. */
    Map members; /* by operation */
    Map nodes;   /* by route, value and gate axes */
    Map levels;  /* by operation: the level at which its whole result is available */
    Map readers; /* by value that is needed whole: its Users, with NULL for a gated region */
    Map regions_by_exit, totals_by_sum;
    GatedRegions regions;
} Routing;

/* routes.c */
void find_routes(Routing *routing);
void find_members(Routing *routing);
const Member *member_of(const Routing *routing, const Value *value);
GateAxes gate_axes_at(const GateAxes *domain, const Axes *iterators);
/* The gate axes of an operation's result, given those of its domain. */
GateAxes gate_axes_of_result(const GateAxes *domain, const Op *op);
/* The first axis that follows `gate_axis`. Returns WHOLE if none does, or if `gate_axis` is
 * WHOLE. */
int gate_axes_find(const GateAxes *gate_axes, int gate_axis);
/* How many axes follow the route's rows. Attention's scores have two: the queries and the keys. */
int gate_axes_row_count(const GateAxes *gate_axes, const Route *route);
bool gate_axes_follow(const GateAxes *gate_axes, const Route *route, const Mask *mask);
/* Whether the operation can run on the open positions alone, given its domain's gate axes. */
bool gate_axes_suit(const GateAxes *gate_axes, const Route *route, const Op *op);
bool sums_over_group(const Member *member, const Op *op);
/* Whether the value has more elements than the gate has positions. */
bool outgrows_gate(const Value *value, const GateAxes *gate_axes, const Route *route);
/* Whether a zero in the place of an operand can't give a NaN or an infinity. */
bool tolerates_zero(const Op *op, const Value *operand);

/* gated_regions.c. Plans again until no route is refused, so the plan is ready to emit. */
void plan_gated_regions(Routing *routing);

/* review.c. Returns whether it refused a route. */
bool review_gated_regions(Routing *routing);
Share share_of(const Gate *gate);
/* The share of the gate that is open, as a number. It is a guess if nothing limits the gate. */
double expected_share(const Gate *gate);

/* guards.c */
void find_guards(Routing *routing);

/* families.c */
void find_totals(Routing *routing);
void find_families(Routing *routing);

/* near_misses.c */
void remark_on_refusals(const Routing *routing, const Function *function);
void remark_on_unrouted_gates(Routing *routing, const Function *function);

/* emit.c. The inputs and gates of the family are already rewritten. */
void emit_family(Rewriter *rewriter, GatedRegions family);

#endif
