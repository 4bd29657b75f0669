/* How generated code keeps a long history in a stream's state, without moving it.
 *
 * In the tensor IR a push joins the history and its piece, and keeps the end of that window:
 *
 *     window = concat history, piece                next = window[T : T + H]
 *
 * In memory the window slides along a longer buffer, from a cursor that wraps around at the period
 * H + 1. The piece is written after the history, where nothing is lost if the push fails. Once it
 * has succeeded, the piece is also copied one period back, where a later window will find it:
 *
 *     | . . . c | history | piece | . . .           c is the cursor
 *     | . . . piece | history | piece | .           the next cursor is c + T
 *
 * A piece that is longer than the history, or much longer than usual, has its window in the
 * workspace. It then repays copying the history there and back. */
#ifndef SLUICE_IR_INTERFACE_HISTORY_H
#define SLUICE_IR_INTERFACE_HISTORY_H

#include "ir/tensor/tensor.h"

typedef struct Sliding {
    int axis;
    int64_t period;        /* 0 for a part of the state that doesn't slide */
    int64_t longest_piece; /* that the buffer has room for */
    Type type;             /* of the whole buffer */
} Sliding;

/* Returns the concatenation that makes this slot's window in a streaming form, or NULL. */
const Op *window_of_slot(const Function *form, int slot);
/* An entry's general push decides this for all its forms. */
Sliding sliding_of_slot(const Function *push, int slot);

#endif
