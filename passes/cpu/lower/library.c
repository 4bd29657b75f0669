/* Products that OpenBLAS computes.
 *
 * The library's number of threads belongs to the whole process, so generated code only reads it. If
 * it is one, the pool's threads each call the library on blocks of rows. Otherwise the caller does
 * all the blocks, so the two never compete for cores. The blocks are the same either way. */
#include "passes/lower/lowering.h"

/* These constants are those of cblas.h. */
enum { CBLAS_ROW_MAJOR = 101, CBLAS_NO_TRANSPOSE = 111 };

static LoopOp *call_library(LoopBuilder *caller, const char *name, Machine result,
                            LoopOps arguments) {
    const LoopFunction *function = loop_module_find(caller->module, name);
    if (!function) {
        LoopBuilder builder = loop_function_begin(caller->module, caller->function->target, name,
                                                  LINKAGE_EXTERNAL, loop_type(result));
        EACH (i, arguments)
            loop_argument(&builder, arguments.items[i]->type, NULL);
        function = loop_module_add(caller->module, loop_function_end(&builder));
    }
    return loop_call(caller, function, arguments);
}

static LoopOp *emit_int(Emitter *emitter, const Size *size) {
    return loop_convert(&emitter->builder, emit_size(emitter, size), MACHINE_I32);
}

/* Returns a pointer to a row of the matrix, which is stored densely. */
static LoopOp *row_pointer(Emitter *emitter, const Value *matrix, const Size *row) {
    const Storage *storage = &placement_of(emitter->kernels, NULL, matrix)->storage;
    const Size *address = size_add(storage->offset, size_multiply(row, value_extent(matrix, 1)));
    LoopOp *pointer = pointer_for(emitter, storage->buffer, &address);
    return loop_advance(&emitter->builder, pointer, emit_size(emitter, address));
}

void emit_library_product(Emitter *emitter, const Size *first_row, const Size *end_row) {
    LoopBuilder *builder = &emitter->builder;
    const Op *op = emitter->kernel->library_product;
    const Value *left = op_operand(op, 0), *right = op_operand(op, 1);
    Counter block = count_from(emitter, "block", first_row, end_row, LIBRARY_BLOCK_ROWS);
    LoopOp *m = emit_int(emitter, size_min(size_subtract(end_row, block.value),
                                           size_constant(emitter->sizes, LIBRARY_BLOCK_ROWS)));
    LoopOp *k = emit_int(emitter, value_extent(right, 0)),
           *n = emit_int(emitter, value_extent(right, 1));
    LoopOp *a = row_pointer(emitter, left, block.value),
           *b = row_pointer(emitter, right, size_constant(emitter->sizes, 0));
    LoopOp *c = row_pointer(emitter, op_result(op), block.value);
    LoopOp *order = loop_i32(builder, CBLAS_ROW_MAJOR),
           *as_it_is = loop_i32(builder, CBLAS_NO_TRANSPOSE);
    LoopOp *one = loop_f32(builder, 1), *zero = loop_f32(builder, 0);
    call_library(builder, "cblas_sgemm", MACHINE_VOID,
                 LOOP_OPS(order, as_it_is, as_it_is, m, n, k, one, a, k, b, n, zero, c, n));
    count_end(emitter, block);
}

LoopOp *pool_beside_library(LoopBuilder *builder, LoopOp *pool) {
    LoopOp *threads = call_library(builder, "openblas_get_num_threads", MACHINE_I32, (LoopOps){0});
    return loop_select(builder, loop_binary(builder, LOOP_EQUAL, threads, loop_i32(builder, 1)),
                       pool, loop_constant(builder, pool->type, (Scalar){0}));
}
