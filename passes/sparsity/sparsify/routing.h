/* What the files of the sparsify pass share. sparsify.c has a map of them. */
#ifndef SLUICE_PASSES_SPARSITY_SPARSIFY_ROUTING_H
#define SLUICE_PASSES_SPARSITY_SPARSIFY_ROUTING_H

#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"
#include "passes/analysis/weights.h"
#include "passes/sparsity/masks.h"

enum { WHOLE = -1, TYPICAL_DIMENSION = 64 };

/* How the open positions of a gate are walked: one `group` after another, such as an expert or a
 * sequence, and within it all the open `rows` at once. Both are axes of the gate. */
typedef struct Route {
    const Gate *gate;
    int group; /* or WHOLE */
    Axes rows;
    Span span;           /* of its first product */
    const char *refusal; /* why its work stays dense, if it does */
    bool is_being_visited;
} Route;

/* For each axis of a tensor, or place of a domain: the gate's axis that it follows, or WHOLE. */
typedef struct GateAxes {
    signed char of[MOST_ITERATORS];
} GateAxes;

/* A product that a gate masks, or masked work that follows from one. */
typedef struct Member {
    Route *route;
    GateAxes gate_axes; /* of its domain */
    bool is_exit; /* whoever needs it whole gets it from a gated region, and doesn't compute it */
} Member;

typedef enum NodeKind {
    NODE_INPUT,     /* gathered from the whole value */
    NODE_OPERATION, /* computed from the nodes of its operands */
    NODE_GATE       /* a view of the gate itself, which is `open` throughout */
} NodeKind;

/* A value on the open positions alone. */
typedef struct Node {
    NodeKind kind;
    Value *value;
    GateAxes gate_axes;
    VECTOR(struct Node *) operands;
    Scalar open;
    int level;          /* negative until it is known */
    struct Node *later; /* the same value, for a gated region at a later time */
    bool is_live;
} Node;
typedef VECTOR(Node *) Nodes;

/* A sum that gated regions add their rows into, in place of a tree of additions. */
typedef struct Total {
    Value *root;
    Value *running; /* new IR: the sum so far */
} Total;

typedef struct Exit {
    Node *node;
    Scalar fill;  /* of the closed positions */
    Total *total; /* that it is a term of, if any */
} Exit;

/* An input with one number for each row. A row is opened if `use`, on zero and that number, is NaN.
 */
typedef struct Guard {
    const Node *input;
    ScalarOp use;
} Guard;

typedef struct GatedRegion GatedRegion;
typedef VECTOR(GatedRegion *) GatedRegions;

/* The work on one route that can be done in one go. Gated regions at one `time` don't need each
 * other.
 */
struct GatedRegion {
    Route *route;
    int level;
    Nodes nodes; /* operands first */
    VECTOR(Exit) exits;
    VECTOR(Guard) guards;
    GatedRegions *family; /* those that differ from it only in their inputs, and itself */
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

    /* These start again whenever a route is refused. */
    Map members; /* by operation */
    Map nodes;   /* by route, value and roles */
    Map levels;  /* by value: when it is there whole */
    Map readers; /* by value that is needed whole: its Users, with NULL for a gated region */
    Map regions_by_exit, totals_by_sum;
    GatedRegions regions;
} Routing;

/* routes.c */
void find_routes(Routing *routing);
void find_members(Routing *routing);
const Member *member_of(const Routing *routing, const Value *value);
GateAxes gate_axes_at(const GateAxes *domain, const Axes *iterators);
/* Of an operation's result, from that of its domain. */
GateAxes gate_axes_of_result(const GateAxes *domain, const Op *op);
/* The first axis with this role, or WHOLE; there is none for the role WHOLE. */
int gate_axes_find(const GateAxes *gate_axes, int gate_axis);
/* How many times the rows occur in it, as queries and as keys do. */
int gate_axes_row_count(const GateAxes *gate_axes, const Route *route);
bool gate_axes_follow(const GateAxes *gate_axes, const Route *route, const Mask *mask);
/* Whether the operation can be done with these roles in its domain. */
bool gate_axes_suit(const GateAxes *gate_axes, const Route *route, const Op *op);
bool sums_over_group(const Member *member, const Op *op);
/* Whether the value has more elements than the gate has positions. */
bool outgrows_gate(const Value *value, const GateAxes *gate_axes, const Route *route);
/* Whether a zero in the place of an operand can't give a NaN or an infinity. */
bool tolerates_zero(const Op *op, const Value *operand);

/* gated_regions.c. Leaves the plan that is good to emit. */
void plan_gated_regions(Routing *routing);

/* review.c. Returns whether it refused a route. */
bool review_gated_regions(Routing *routing);
Share share_of(const Gate *gate);
/* As a number, with a guess for a gate that has no limit. */
double expected_share(const Gate *gate);

/* guards.c */
void find_guards(Routing *routing);

/* families.c */
void find_totals(Routing *routing);
void find_families(Routing *routing);

/* emit.c. The inputs and gates of the family are already rewritten. */
void emit_family(Rewriter *rewriter, GatedRegions family);

#endif
