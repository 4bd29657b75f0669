/* Builds tensor IR. Each function infers the result's type and returns an existing value when an
 * equal operation is in scope. Operands must already fit: a front end checks the user's shapes
 * first, and nothing here broadcasts by itself. */
#ifndef SLUICE_IR_TENSOR_BUILD_H
#define SLUICE_IR_TENSOR_BUILD_H

#include "ir/tensor/tensor.h"

typedef struct Builder {
    Module *module;
    Span span; /* given to new operations */
    struct BuildScope *scope;
    /* A front end sets this, so that a model's constants, and each step of its arithmetic on them,
     * are rounded to f32 as its data would be. A pass folds as the interpreter computes. */
    bool rounds_constants;
    /* Equal operations with regions are shared too, which takes a comparison of those regions. */
    bool shares_regions;
} Builder;

/* Starts a block: a function's body, or a region inside the block that is open. */
void block_begin(Builder *builder);
/* Starts a closed block, which shares no operation with the blocks around it. */
void block_begin_closed(Builder *builder);
Value *block_argument(Builder *builder, Type type, const char *name);
/* Ends the open block, without the operations that `results` don't need. */
Block *block_end(Builder *builder, Values results);

/* Builds any operation from a filled-in pattern, whose own results and span are ignored. */
Op *build_op(Builder *builder, const Op *pattern, const Type *result_types, int result_count);
/* Builds an operation without regions from a pattern, and simplifies it by the rules in fold.c. */
Value *build_folded(Builder *builder, const Op *pattern, Type type);

Value *build_constant(Builder *builder, Type type, const Scalar *data);
Value *build_splat(Builder *builder, Type type, Scalar value);
/* Builds a tensor of the type of `like`, filled with `number`. */
Value *build_number(Builder *builder, const Value *like, double number);
Value *build_parameter(Builder *builder, const Parameter *parameter);
Value *build_size(Builder *builder, const Size *size);
Value *build_iota(Builder *builder, const Size *start, const Size *length);

Value *build_elementwise(Builder *builder, ScalarOp op, Values operands, Element result);
Value *build_unary(Builder *builder, ScalarOp op, Value *operand);
Value *build_binary(Builder *builder, ScalarOp op, Value *left, Value *right);
Value *build_with_number(Builder *builder, ScalarOp op, Value *left, double right);
Value *build_select(Builder *builder, Value *condition, Value *if_true, Value *if_false);
Value *build_convert(Builder *builder, Value *operand, Element element);
Value *build_external(Builder *builder, const External *external, Values operands);
Value *build_contract(Builder *builder, Value *left, Axes left_labels, Value *right,
                      Axes right_labels, Axes result_labels);
/* The same, with the labels among any other attributes. */
Value *build_contraction(Builder *builder, Value *left, Value *right, Attributes attributes);
Value *build_reduce(Builder *builder, ScalarOp combiner, Value *operand, Axes axes);
/* `function` is a closed block. */
Value *build_threshold(Builder *builder, Values operands, int axis, Block *function);

Value *build_reshape(Builder *builder, Value *operand, Shape shape);
Value *build_transpose(Builder *builder, Value *operand, Axes permutation);
Value *build_move_axis(Builder *builder, Value *operand, int from, int to);
Value *build_broadcast(Builder *builder, Value *operand, Shape shape, Axes axes);
/* NumPy's rule: axes pair up from the right, and the operand's extents of 1 stretch. */
Value *build_broadcast_to(Builder *builder, Value *operand, Shape shape);
/* Inserts a new axis, along which the operand repeats. */
Value *build_repeat(Builder *builder, Value *operand, int axis, const Size *extent);
Value *build_slice(Builder *builder, Value *operand, int axis, const Size *start,
                   const Size *length, int64_t step);
/* Selects one position along an axis, and removes that axis. */
Value *build_pick(Builder *builder, Value *operand, int axis, const Size *position);
Value *build_reverse(Builder *builder, Value *operand, int axis);
Value *build_extend(Builder *builder, Value *operand, int axis, const Size *length);
/* Builds `length` windows of `width` elements each. */
Value *build_window(Builder *builder, Value *operand, int axis, const Size *length, int64_t width,
                    int64_t step, int64_t dilation);

Value *build_concat(Builder *builder, Values operands, int axis);
Value *build_concat_pair(Builder *builder, Value *first, Value *second, int axis);
Value *build_pad(Builder *builder, Value *operand, int axis, const Size *before, const Size *after,
                 Scalar fill);
Value *build_store(Builder *builder, Value *operand);
Value *build_gather(Builder *builder, Value *table, Value *indices, int axis, int paired_count);
Value *build_scatter(Builder *builder, Value *base, Value *indices, Value *updates, int axis,
                     int paired_count);
Value *build_scatter_by(Builder *builder, ScalarOp merge, Value *base, Value *indices,
                        Value *updates, int axis, int paired_count);
Value *build_update(Builder *builder, ScalarOp merge, Value *base, Value *piece, int axis,
                    const Size *start);
Value *build_append(Builder *builder, Value *base, Value *piece, int axis, const Size *start);
Value *build_sort(Builder *builder, Value *operand, int axis);
/* These transform a signal with one or two parts, and transpose that for a signal of this shape. */
Value *build_fourier(Builder *builder, Value *signal, int axis);
Value *build_fourier_transposed(Builder *builder, Value *spectrum, int axis, Shape signal);
/* The shape of a signal's Fourier transform. */
Shape spectrum_shape(Shape signal, int axis);
Value *build_check_index(Builder *builder, Value *indices, const Size *length);
/* The conditions broadcast to the value. */
Value *build_ensure(Builder *builder, Value *value, Value *conditions, const char *text);

/* `kind` is OP_RECUR, OP_SCAN, OP_TILE or OP_WHILE. */
Values build_loop(Builder *builder, OpKind kind, Attributes attributes, Values operands,
                  Block *body);
/* These return the attributes of a tile loop with no carries or outputs yet, and the length of the
 * part that its current iteration covers. */
Attributes tile_attributes(const Size *length, const Size *piece, const char *name);
const Size *tile_taken(const Attributes *tile);
/* Returns a carry's value before each step, given its first value and its value after each step. */
Value *build_carries_before(Builder *builder, Value *after, Value *first, bool reverse);
Values build_if(Builder *builder, Value *condition, Block *if_true, Block *if_false);

/* Turns a count that is computed from data into a size. The region in which that size is valid is
 * open between bind_begin and bind_end. */
typedef struct Bind {
    Value *count;
    const Size *variable, *most;
    const Size *size; /* for use in the region */
} Bind;
Bind bind_begin(Builder *builder, Value *count, const Size *most, const char *name);
Values bind_end(Builder *builder, Bind bind, Values results);
Values build_bind(Builder *builder, Bind bind, Block *region);
/* Gives the bind or the if that has these results its `share`, and returns them. */
Values with_share(Values results, Share share);

Value *build_stop_gradient(Builder *builder, Value *operand);
Values build_custom_gradient(Builder *builder, Values operands, Block *forward, Block *backward);
Values build_attempt(Builder *builder, Block *fast, Block *exact);
Values build_grad(Builder *builder, Values inputs, Block *function, Values cotangents);

/* The element type that an external function's signature letter stands for. */
Element external_element(char letter);

#endif
