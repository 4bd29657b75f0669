/* Interleaves, copies and resets streams, and makes each mistake that has a status. */
#include "other.h"
#include "tests/generated/user.h"

enum { BATCH = 3, LENGTH = 4, WIDTH = 5, ROW = LENGTH * WIDTH, COUNT = BATCH * ROW };

static const int64_t tokens[BATCH * LENGTH] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};

static model_forward_reset_args start(uint64_t seed) {
    return (model_forward_reset_args){random_floats(BATCH * WIDTH, 1, seed)};
}

static model_forward_push_args piece(uint64_t seed) {
    return (model_forward_push_args){random_floats(COUNT, 1, seed), tokens, floats(COUNT)};
}

static Stream begin(uint64_t seed) {
    Stream stream = stream_of((model_forward_dims){BATCH, LENGTH}, NULL);
    model_forward_reset_args args = start(seed);
    CHECK_OK(model_forward_reset(ON(stream, &args), 0));
    return stream;
}

static const float *push(Stream stream, uint64_t seed) {
    model_forward_push_args args = piece(seed);
    CHECK_OK(model_forward_push(ON(stream, &args), NULL));
    return args.y;
}

/* What the second push gives in a stream that nothing disturbs. */
static const float *undisturbed(uint64_t start_seed, uint64_t first, uint64_t second) {
    Stream stream = begin(start_seed);
    push(stream, first);
    return push(stream, second);
}

static void *copy_of(Stream stream) {
    return memcpy(allocate(stream.state_size, sizeof(int64_t)), stream.state, stream.state_size);
}

static void streams_are_independent(void) {
    Stream left = begin(1), right = begin(2);
    right.context = left.context;
    push(left, 3);
    push(right, 4);
    model_forward_reset_args again = start(5);
    CHECK_OK(model_forward_reset(ON(left, &again), 0));
    CHECK(same_bits(push(left, 6), push(begin(5), 6), COUNT));
    CHECK(same_bits(push(right, 7), undisturbed(2, 4, 7), COUNT));
    CHECK(!same_bits(undisturbed(2, 4, 7), undisturbed(2, 3, 7), COUNT));
}

static void a_state_can_be_saved_and_moved(void) {
    Stream stream = begin(1);
    push(stream, 2);
    void *saved = copy_of(stream);
    push(stream, 3);
    memset(stream.state, 0xff, stream.state_size);
    stream.state = saved;
    CHECK(same_bits(push(stream, 4), undisturbed(1, 2, 4), COUNT));
}

static void one_row_can_be_reset(void) {
    Stream stream = begin(1);
    push(stream, 2);
    model_forward_reset_args again = start(3);
    CHECK_OK(model_forward_reset_row(ON(stream, &again), 1));
    const float *y = push(stream, 4), *continued = undisturbed(1, 2, 4), *fresh = push(begin(3), 4);
    for (int row = 0; row < BATCH; row++)
        CHECK(same_bits(y + row * ROW, (row == 1 ? fresh : continued) + row * ROW, ROW));
    CHECK(model_forward_reset_row(ON(stream, &again), -1) == MODEL_BAD_INDEX);
    CHECK(model_forward_reset_row(ON(stream, &again), BATCH) == MODEL_BAD_INDEX);
}

static model_status refused_push(Stream stream, model_forward_push_args args) {
    const void *before = copy_of(stream);
    model_status status = model_forward_push(ON(stream, &args), NULL);
    CHECK(memcmp(before, stream.state, stream.state_size) == 0);
    return status;
}

#define CHECK_REFUSED(stream, change, status)                                                      \
    do {                                                                                           \
        Stream changed = stream;                                                                   \
        changed.change;                                                                            \
        CHECK(refused_push(changed, piece(9)) == (status));                                        \
    } while (0)

static void mistakes_leave_the_state_intact(void) {
    Stream stream = begin(1);
    push(stream, 2);
    CHECK_REFUSED(stream, state_size--, MODEL_SHORT_BUFFER);
    CHECK_REFUSED(stream, context.workspace_size = 1, MODEL_SHORT_BUFFER);
    CHECK_REFUSED(stream, context.workspace = NULL, MODEL_BAD_ARGUMENT);
    CHECK_REFUSED(stream, context.size = 0, MODEL_BAD_ARGUMENT);
    CHECK_REFUSED(stream, dims.T = -1, MODEL_BAD_DIMENSION);
    CHECK_REFUSED(stream, dims.T = INT64_MAX, MODEL_BAD_DIMENSION);
    CHECK_REFUSED(stream, dims.B--, MODEL_BAD_STATE);
    CHECK_REFUSED(stream, dims = ((model_forward_dims){INT32_MAX, INT32_MAX}), MODEL_OVERFLOW);

    model_forward_push_args args = piece(9);
    args.x = NULL;
    CHECK(refused_push(stream, args) == MODEL_BAD_ARGUMENT);
    model_fault fault = {0};
    stream.context.fault = &fault;
    args = piece(9);
    args.tokens = (const int64_t[BATCH * LENGTH]){[BATCH * LENGTH - 1] = 10};
    CHECK(refused_push(stream, args) == MODEL_BAD_INDEX);
    CHECK(fault.index == 10 && fault.limit == 10 && strcmp(fault.where, "model.slc:12") == 0);

    CHECK(same_bits(push(stream, 3), undisturbed(1, 2, 3), COUNT));
}

static void only_a_live_state_of_this_build_is_taken(void) {
    Stream stream = stream_of((model_forward_dims){BATCH, LENGTH}, NULL);
    CHECK(refused_push(stream, piece(1)) == MODEL_BAD_STATE);
    memset(stream.state, 0, stream.state_size);
    CHECK(refused_push(stream, piece(1)) == MODEL_BAD_STATE);

    other_context context = {sizeof context, allocate(1 << 16, 1), 1 << 16, NULL, NULL};
    CHECK(other_forward_reset(other_embedded_weights(), &(other_forward_dims){BATCH, 0},
                              &(other_forward_reset_args){start(1).h0}, &context, stream.state,
                              stream.state_size, 0) == OTHER_OK);
    CHECK(refused_push(stream, piece(1)) == MODEL_BAD_STATE);

    stream = begin(1);
    push(stream, 2);
    model_forward_flush_args tail = {NULL};
    model_forward_query_args before = {floats(BATCH * WIDTH)}, after = {floats(BATCH * WIDTH)};
    CHECK_OK(model_forward_query(ON(stream, &before)));
    CHECK_OK(model_forward_flush(ON(stream, &tail), NULL));
    CHECK(refused_push(stream, piece(3)) == MODEL_BAD_STATE);
    CHECK(model_forward_flush(ON(stream, &tail), NULL) == MODEL_BAD_STATE);
    CHECK_OK(model_forward_query(ON(stream, &after)));
    CHECK(same_bits(before.last, after.last, BATCH * WIDTH));
}

static void sizes_are_checked(void) {
    size_t size = 0;
    model_forward_dims negative = {-1, 1}, huge = {INT32_MAX, INT32_MAX}, fine = {BATCH, LENGTH};
    CHECK(model_forward_workspace_size(&negative, &size) == MODEL_BAD_DIMENSION);
    CHECK(model_forward_state_size(&negative, 0, &size) == MODEL_BAD_DIMENSION);
    CHECK(model_forward_workspace_size(&huge, &size) == MODEL_OVERFLOW);
    CHECK(model_forward_stream_workspace_size(&huge, 0, &size) == MODEL_OVERFLOW);

    const model_weights *weights = model_embedded_weights();
    model_forward_args args = {piece(1).x, tokens, start(2).h0, floats(COUNT), floats(COUNT)};
    model_context context = whole_context(&fine, NULL);
    CHECK(model_forward(weights, &huge, &args, &context) == MODEL_OVERFLOW);
    context.workspace_size--;
    CHECK(model_forward(weights, &fine, &args, &context) == MODEL_SHORT_BUFFER);
    CHECK(model_prepare(NULL, context.workspace, MODEL_WEIGHTS_SIZE - 1, &context, &weights) ==
          MODEL_SHORT_BUFFER);
}

int main(void) {
    streams_are_independent();
    a_state_can_be_saved_and_moved();
    one_row_can_be_reset();
    mistakes_leave_the_state_intact();
    only_a_live_state_of_this_build_is_taken();
    sizes_are_checked();
    return 0;
}
