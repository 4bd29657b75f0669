/* Copies loop IR through a builder, which shares and places the copies as it does new code. */
#ifndef SLUICE_IR_LOOP_COPY_H
#define SLUICE_IR_LOOP_COPY_H

#include "ir/loop/build.h"

typedef struct LoopCopier LoopCopier;
struct LoopCopier {
    LoopBuilder *builder;
    /* Gives what stands for an operand that has no copy yet. If this is NULL, the operand itself is
     * kept. */
    LoopOp *(*import)(LoopCopier *copier, LoopOp *value);
    void *context;
    bool inlines; /* calls of pure inline functions are replaced by their code */
    Map copies;
};

LoopOp *loop_copy_of(LoopCopier *copier, LoopOp *value);
void loop_copy_is(LoopCopier *copier, const LoopOp *value, LoopOp *copy);
/* Copies the operation, with its blocks. */
LoopOp *loop_copy(LoopCopier *copier, const LoopOp *op);
/* Opens a loop like this one, over another range. */
LoopOp *loop_copy_begin(LoopCopier *copier, const LoopOp *loop, LoopOp *first, LoopOp *end);

#endif
