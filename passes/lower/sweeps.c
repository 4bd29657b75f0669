/* What a kernel does at one point of its domain: it steps its sweeps, and writes its outputs. */
#include "passes/lower/emitter.h"

static const Storage *carry_of(const Emitter *emitter, const Sweep *sweep, int carry) {
    const Storage *own = map_get_pointer(&emitter->own_carries, &sweep->carries[carry]);
    return own ? own : &sweep->carries[carry];
}

static void emit_sweep_step(Emitter *emitter, const Sweep *sweep, Index index) {
    const Op *loop = sweep->loop;
    const Block *body = loop->regions[0];
    int carries = loop->attributes.count;
    Index lane = index_rest(&index);
    EACH (i, body->arguments)
        remember(emitter, body->arguments.items[i], &lane,
                 i < carries ? emit_load(emitter, carry_of(emitter, sweep, i), &lane)
                             : emit_element(emitter, op_operand(loop, i), &index));
    EACH (i, loop->results) {
        LoopOp *next = emit_element(emitter, loop_yield(loop, i), &lane);
        if (i >= carries) {
            remember(emitter, loop->results.items[i], &index, next);
            continue;
        }
        Storage carry = *carry_of(emitter, sweep, i);
        carry.is_carry = true;
        emit_store(emitter, &carry, &lane, next);
    }
}

void step_readout_sweeps(Emitter *emitter, const Op *sum, const Index *summed) {
    const Kernel *kernel = emitter->kernel;
    for (int i = kernel ? kernel->sweeps.count - 1 : -1; i >= 0; i--) {
        const Sweep *sweep = &kernel->sweeps.items[i];
        if (!sweep->readout || sweep->readout->sum != sum) continue;
        Index index = index_at(&sweep->index, &kernel->point, &emitter->point);
        emit_sweep_step(emitter, sweep, index_at(&index, &sweep->readout->summed, summed));
    }
}

/* Evaluates, ahead of a readout's loop, the parts of a value that are the same for all its terms.
 */
static void evaluate_before_readout(Emitter *emitter, const Readout *readout, const Value *value,
                                    Index index, int depth) {
    const Op *op = value->op;
    if (!index_mentions(&index, readout->summed.at[0])) {
        emit_element(emitter, value, &index);
    } else if (op && depth && (op->kind == OP_ELEMENTWISE || op_forwards(op)) &&
               !placement_of(emitter->kernels, emitter->kernel, value)) {
        for (int i = 0; i < operands_read(op); i++)
            evaluate_before_readout(emitter, readout, op_operand(op, i),
                                    operand_index(op, i, &index, NULL), depth - 1);
    }
}

static void prepare_readout_sweep(Emitter *emitter, const Sweep *sweep) {
    /* This bounds a search, and only limits compile time. */
    enum { DEEPEST_INPUT = 8 };
    Index index = index_at(&sweep->index, &emitter->kernel->point, &emitter->point);
    for (int i = sweep->loop->attributes.count; i < sweep->loop->operands.count; i++)
        evaluate_before_readout(emitter, sweep->readout, op_operand(sweep->loop, i), index,
                                DEEPEST_INPUT);
}

/* A readout is evaluated here, and only recalled later, so that its sweeps step exactly once. */
void step_sweeps(Emitter *emitter, const Index *point) {
    const Kernel *kernel = emitter->kernel;
    emitter->point = *point;
    for (int i = kernel->sweeps.count - 1; i >= 0; i--) {
        const Sweep *sweep = &kernel->sweeps.items[i];
        Index index = index_at(sweep->readout ? &sweep->readout->index : &sweep->index,
                               &kernel->point, point);
        if (sweep->readout) prepare_readout_sweep(emitter, sweep);
        if (!sweep->readout)
            emit_sweep_step(emitter, sweep, index);
        else if (!i || kernel->sweeps.items[i - 1].readout != sweep->readout)
            emit_element(emitter, op_result(sweep->readout->sum), &index);
    }
}

void emit_output(Emitter *emitter, const Output *output, const Index *point) {
    Index index = index_at(&output->index, &emitter->kernel->point, point);
    emit_merged_store(emitter, &output->storage, &index,
                      output->update ? output->update->attributes.scalar : SCALAR_REPLACE,
                      emit_element(emitter, output->value, &index));
}
