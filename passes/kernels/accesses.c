/* Lists what a finished kernel reads, writes and sums, for the schedule, the workspace and
 * `explain`. */
#include "passes/analysis/work.h"
#include "passes/kernels/planner.h"

typedef struct Collector {
    const KernelFunction *kernels;
    const Target *target;
    Kernel *kernel;
    Map seen;
} Collector;

/* Describes the sums that enclose an element: the innermost counter, and their total trip count. */
typedef struct Nesting {
    const Size *summed, *trips;
    bool is_write;
    bool is_looked_up;  /* in a gather's table */
    bool is_in_readout; /* the only sum is a sweep's readout */
} Nesting;

static void add_reference(Collector *collector, const Storage *storage, const Index *index,
                          Nesting nesting) {
    Kernel *kernel = collector->kernel;
    const Size *address = storage_address(storage, index);
    bool is_per_term =
        nesting.summed && (!nesting.is_in_readout || size_mentions(address, nesting.summed));
    bool is_streamed = !is_per_term && !nesting.is_looked_up;
    for (int axis = 0; axis < kernel->point.rank; axis++)
        is_streamed &=
            size_is(kernel->point.at[axis], 0) || size_mentions(address, kernel->point.at[axis]);
    PUSH(collector->kernels->module->arena, kernel->references,
         (Reference){storage->buffer, address, nesting.summed, size_typical(nesting.trips),
                     is_streamed, nesting.is_write});
    kernel->has_doubles |= storage->buffer->element == ELEMENT_F64;
    if (!nesting.summed)
        kernel->cost = size_offset(kernel->cost, collector->target->rates->far_access);
}

static bool is_per_row(const Kernel *kernel, const Index *index) {
    return kernel->has_row_sums && !index_mentions(index, kernel->point.at[kernel->inner_axis]);
}

static void visit(Collector *collector, const Value *value, const Index *index, Nesting nesting);

static void visit_operands(Collector *collector, const Op *op, const Index *index,
                           Nesting nesting) {
    Module *module = collector->kernels->module;
    Kernel *kernel = collector->kernel;
    Shape extents = summed_shape(op);
    Index summed = index_of_counters(&extents);
    if (is_long_sum(op) && !nesting.summed) PUSH(module->arena, kernel->sums, (Sum){op, *index});
    if (is_long_sum(op) && is_per_row(kernel, index)) {
        /* This sum runs once for each row, so its cost is spread over the row's columns. */
        nesting = (Nesting){summed.at[summed.rank - 1], size_constant(&module->sizes, 1),
                            .is_looked_up = nesting.is_looked_up};
        kernel->cost = size_offset(kernel->cost, 1);
    } else {
        const Size *cost = size_multiply(nesting.trips, element_cost(module, op));
        kernel->cost = size_add(kernel->cost, cost);
        if (is_long_sum(op) || size_typical(nesting.trips) >= line_floats(collector->target))
            kernel->summed_cost += size_typical(cost);
        if (extents.rank)
            nesting = (Nesting){summed.at[summed.rank - 1],
                                size_multiply(nesting.trips, shape_count(&module->sizes, &extents)),
                                .is_looked_up = nesting.is_looked_up};
    }
    for (int i = 0; i < operands_read(op); i++) {
        Index inner = operand_index(op, i, index, &summed);
        Nesting around = nesting;
        if (op->kind == OP_GATHER && i == 0) {
            /* The position depends on data, so a non-linear function of the indices stands for
             * it. */
            const Size *position = size_constant(&module->sizes, 0);
            for (int axis = 0; axis < inner.rank; axis++)
                position = size_add(position, size_multiply(inner.at[axis], inner.at[axis]));
            inner = table_index(op, index, position);
            around.is_looked_up = true;
        }
        visit(collector, op_operand(op, i), &inner, around);
        around.is_write = true;
        EACH (j, kernel->outputs)
            if (is_written_as_term(&kernel->outputs.items[j], op, i))
                add_reference(collector, &kernel->outputs.items[j].storage, &inner, around);
    }
}

static void visit(Collector *collector, const Value *value, const Index *index, Nesting nesting) {
    ElementKey key = element_key(value, index, NULL);
    if (map_get(&collector->seen, key.words, key.size)) return;
    map_set(collector->kernels->module->arena, &collector->seen, key.words, key.size, value);
    collector->kernel->has_doubles |= value->type.element == ELEMENT_F64;
    const Placement *placement = placement_of(collector->kernels, collector->kernel, value);
    if (placement && placement->sequence) {
        Index longer = index_prepend(placement->step, index);
        visit(collector, placement->sequence, &longer, nesting);
    } else if (placement) {
        add_reference(collector, &placement->storage, index, nesting);
    } else if (value_defined_by(value, OP_IOTA)) {
        PUSH(collector->kernels->module->arena, collector->kernel->positions, index->at[0]);
    } else if (value->op && !op_is_control(value->op)) {
        visit_operands(collector, value->op, index, nesting);
    }
}

static void visit_sweep(Collector *collector, const Sweep *sweep, Nesting outside) {
    const Op *loop = sweep->loop;
    if (sweep->readout)
        outside =
            (Nesting){sweep->readout->summed.at[0],
                      .trips = summed_shape(sweep->readout->sum).extents[0], .is_in_readout = true};
    Index lane = index_rest(&sweep->index);
    EACH (i, loop->operands) {
        if (i < loop->attributes.count)
            add_reference(collector, &sweep->carries[i], &lane, outside);
        else
            visit(collector, op_operand(loop, i), &sweep->index, outside);
    }
    EACH (i, loop->regions[0]->results)
        visit(collector, loop->regions[0]->results.items[i], &lane, outside);
}

static void remark_on_kernel(const KernelFunction *kernels, const Kernel *kernel) {
    if (kernel->ops.count < 2 || kernels->function->role == ROLE_PREPARE) return;
    Map seen = {0};
    int products = 0, sums = 0, others = 0;
    const Op *anchor = kernel->ops.items[0];
    EACH (i, kernel->ops) {
        const Op *op = kernel->ops.items[i];
        if (set_has(&seen, op)) continue;
        set_add(kernels->module->arena, &seen, op);
        products += op->kind == OP_CONTRACT;
        sums += op->kind == OP_REDUCE || op->kind == OP_THRESHOLD;
        others += op->kind != OP_CONTRACT && op->kind != OP_REDUCE && !op->regions[0];
        if (op->kind == OP_CONTRACT) anchor = op;
    }
    const struct {
        int count;
        const char *noun;
    } parts[] = {{products, "product"},
                 {sums, "reduction"},
                 {others, "elementwise operation"},
                 {kernel->sweeps.count, "sweep"}};
    Text text = {.arena = kernels->module->arena};
    for (int i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].count)
            text_format(&text, "%s%d %s%s", text.length ? ", " : "", parts[i].count, parts[i].noun,
                        parts[i].count == 1 ? "" : "s");
    if (seen.count > 1)
        module_remark(kernels->module, "fuse", kernels->function, anchor->span,
                      "fused into one kernel: %s", text_string(&text));
}

void collect_accesses(const Planner *planner, Kernel *kernel) {
    const KernelFunction *kernels = planner->kernels;
    Sizes *sizes = &kernels->module->sizes;
    Collector collector = {kernels, planner->target, .kernel = kernel};
    Nesting outside = {.trips = size_constant(sizes, 1)};
    kernel->cost = size_constant(sizes, 0);
    EACH (i, kernel->sweeps)
        visit_sweep(&collector, &kernel->sweeps.items[i], outside);
    EACH (i, kernel->outputs) {
        const Output *output = &kernel->outputs.items[i];
        if (output->sum) continue;
        add_reference(&collector, &output->storage, &output->index,
                      (Nesting){.trips = outside.trips, .is_write = true});
        visit(&collector, output->value, &output->index, outside);
    }
    EACH (i, kernel->ops)
        map_set_pointer(kernels->module->arena, &kernels->module->kernel_of_op,
                        kernel->ops.items[i], kernel);
    remark_on_kernel(kernels, kernel);
}
