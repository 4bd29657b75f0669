/* Places the scratch buffers in one workspace, where those that are never in use together may
 * overlap. A buffer of a constant size takes the lowest gap that it fits, the largest first; or, if
 * that ends lower, they take turns at the workspace's two ends, which suits a chain of layers. The
 * others share slots, each as large as its largest buffer, since a finer packing of symbolic sizes
 * couldn't be proved free of overlaps. */
#include "ir/interface/interface.h"
#include "passes/analysis/work.h"
#include "passes/kernels/planner.h"
#include "support/integer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Large buffers are often a power of two in size. A kernel that walks several of them in step would
 * then use one set of the cache for them all, so an odd number of cache lines lies between them. */
enum { LARGE_BUFFER = 65536, SKEW = 9 * BUFFER_ALIGNMENT };

/* `spans` has the range of step numbers that each enclosing step covers, outermost first. */
typedef struct Timeline {
    KernelFunction *kernels;
    int now;
    VECTOR(Range) spans;
} Timeline;

typedef VECTOR(Buffer *) Buffers;

typedef struct Slot {
    const Size *bytes;
    double typical_bytes;
    int last_step;
    Buffers buffers;
} Slot;
typedef VECTOR(Slot) Slots;

/* The bytes that a buffer of a constant size takes. */
typedef struct Stretch {
    Buffer *buffer;
    int64_t bytes, start;
} Stretch;
typedef VECTOR(Stretch) Stretches;

static int count_steps(const Step *step) {
    int count = 1;
    for (int body = 0; body < 2; body++)
        EACH (i, step->bodies[body])
            count += count_steps(step->bodies[body].items[i]);
    return count;
}

/* Extends the buffer's lifetime to the current step. A buffer from outside a loop lives throughout
 * it. */
static void touch(const Timeline *timeline, Buffer *buffer) {
    if (!buffer || buffer->kind != BUFFER_SCRATCH) return;
    Range span = timeline->spans.items[buffer->depth];
    if (!buffer->first_step) buffer->first_step = (int)span.least;
    buffer->last_step = (int)span.most;
}

static void find_lifetimes(Timeline *timeline, Steps steps) {
    EACH (i, steps) {
        const Step *step = steps.items[i];
        timeline->now++;
        PUSH(timeline->kernels->module->arena, timeline->spans,
             (Range){timeline->now, timeline->now + count_steps(step) - 1});
        if (step->kernel)
            EACH (j, step->kernel->references)
                touch(timeline, step->kernel->references.items[j].buffer);
        /* A scatter's base is already in the step's own storage, so that operand is skipped. */
        if (step->op && step->kind != STEP_LOOP)
            for (int j = step->kind == STEP_SCATTER; j < step->op->operands.count; j++)
                touch(timeline, buffer_beneath(timeline->kernels, op_operand(step->op, j)));
        touch(timeline, step->storage.buffer);
        touch(timeline, step->scratch.buffer);
        find_lifetimes(timeline, step->bodies[0]);
        find_lifetimes(timeline, step->bodies[1]);
        timeline->spans.count--;
    }
}

static int by_first_step(const void *left_buffer, const void *right_buffer) {
    const Buffer *left = *(Buffer *const *)left_buffer, *right = *(Buffer *const *)right_buffer;
    return left->first_step != right->first_step ? left->first_step - right->first_step
                                                 : left->number - right->number;
}

/* Returns the free slot nearest in size, so that a small buffer doesn't tie up a large slot. A slot
 * whose symbolic size can't be compared with the buffer's is left for another buffer. */
static Slot *find_slot(Slots slots, const Buffer *buffer, const Size *bytes) {
    Slot *best = NULL;
    double wanted = size_typical(bytes), least_gap = INFINITY;
    EACH (i, slots) {
        Slot *slot = &slots.items[i];
        if (slot->last_step >= buffer->first_step) continue;
        if (slot->bytes == bytes) return slot;
        double gap = fabs(slot->typical_bytes - wanted);
        if (gap > wanted || gap >= least_gap) continue;
        if (!size_at_most(bytes, slot->bytes) && !size_at_most(slot->bytes, bytes)) continue;
        best = slot;
        least_gap = gap;
    }
    return best;
}

static const Size *bytes_of(const Buffer *buffer) {
    const Size *line = size_constant(buffer->count->owner, BUFFER_ALIGNMENT);
    const Size *bytes = size_scale(size_ceiling(buffer->count), element_bytes(buffer->element));
    return size_multiply(size_ceildiv(bytes, line), line);
}

static void add_to_slot(Arena *arena, Slots *slots, Buffer *buffer) {
    const Size *bytes = bytes_of(buffer);
    Slot *slot = find_slot(*slots, buffer, bytes);
    if (!slot) {
        PUSH(arena, *slots, (Slot){.bytes = bytes});
        slot = &LAST(*slots);
    }
    slot->bytes = size_max(slot->bytes, bytes);
    slot->typical_bytes = size_typical(slot->bytes);
    slot->last_step = buffer->last_step;
    PUSH(arena, slot->buffers, buffer);
}

static int largest_first(const void *left_stretch, const void *right_stretch) {
    const Stretch *left = left_stretch, *right = right_stretch;
    if (left->bytes == right->bytes) return by_first_step(&left->buffer, &right->buffer);
    return left->bytes < right->bytes ? 1 : -1;
}

static bool are_used_together(const Buffer *left, const Buffer *right) {
    return left->first_step <= right->last_step && right->first_step <= left->last_step;
}

static int earliest_first(const void *left, const void *right) {
    return by_first_step(&((const Stretch *)left)->buffer, &((const Stretch *)right)->buffer);
}

/* The first gap that the stretch fits from its own start on, among `count` that are placed. */
static int64_t next_gap(const Stretch *placed, int count, Stretch new) {
    for (int i = 0; i < count && placed[i].start - new.start < new.bytes; i++)
        if (are_used_together(placed[i].buffer, new.buffer))
            new.start = larger(new.start, placed[i].start + placed[i].bytes);
    return new.start;
}

/* Places the stretch that follows `count` placed ones, and keeps those in the order of their
 * starts. One that can't begin the workspace ends at `top`, if it can. Returns its end. */
static int64_t place_in_gap(Stretch *placed, int count, int64_t top) {
    Stretch new = placed[count], high = {new.buffer, new.bytes, top - new.bytes};
    new.start = next_gap(placed, count, (Stretch){new.buffer, new.bytes, 0});
    if (new.start && high.start > new.start &&next_gap(placed, count, high) == high.start)
        new = high;
    int place = count;
    while (place && placed[place - 1].start > new.start)
        place--;
    memmove(&placed[place + 1], &placed[place], (size_t)(count - place) * sizeof new);
    placed[place] = new;
    return new.start + new.bytes;
}

static int64_t place_in_order(Stretches stretches, int (*order)(const void *, const void *),
                              int64_t top) {
    int64_t end = 0;
    qsort(stretches.items, (size_t)stretches.count, sizeof(Stretch), order);
    EACH (i, stretches)
        end = larger(end, place_in_gap(stretches.items, i, top));
    return end;
}

/* The most bytes that are in use at one step. No placing can end lower. */
static int64_t peak_of(Arena *arena, Stretches stretches) {
    int last = 0;
    EACH (i, stretches)
        last = (int)larger(last, stretches.items[i].buffer->last_step);
    int64_t *changes = NEW_ARRAY(arena, int64_t, last + 2), peak = 0, used = 0;
    EACH (i, stretches) {
        changes[stretches.items[i].buffer->first_step] += stretches.items[i].bytes;
        changes[stretches.items[i].buffer->last_step + 1] -= stretches.items[i].bytes;
    }
    for (int step = 0; step <= last; step++)
        peak = larger(peak, used += changes[step]);
    return peak;
}

static int64_t pack_stretches(Module *module, Stretches stretches) {
    if (!stretches.count) return 0;
    int64_t end = place_in_order(stretches, largest_first, 0),
            peak = peak_of(module->arena, stretches);
    if (end > peak) {
        Stretches other = stretches;
        other.items =
            arena_copy(module->arena, stretches.items, (size_t)stretches.count * sizeof(Stretch));
        int64_t other_end = place_in_order(other, earliest_first, peak);
        if (other_end < end) stretches = other;
        end = smaller(end, other_end);
    }
    EACH (i, stretches)
        stretches.items[i].buffer->offset = size_constant(&module->sizes, stretches.items[i].start);
    return end;
}

/* Places the buffers after `bytes` others, and returns the new end. */
static const Size *pack_slots(Arena *arena, Buffers buffers, const Size *bytes) {
    if (buffers.count) qsort(buffers.items, (size_t)buffers.count, sizeof(Buffer *), by_first_step);
    Slots slots = {0};
    EACH (i, buffers)
        add_to_slot(arena, &slots, buffers.items[i]);
    EACH (i, slots) {
        EACH (j, slots.items[i].buffers)
            slots.items[i].buffers.items[j]->offset = bytes;
        bytes = size_add(bytes, slots.items[i].bytes);
        if (slots.items[i].typical_bytes >= LARGE_BUFFER) bytes = size_offset(bytes, SKEW);
    }
    return bytes;
}

/* Places the buffers of one area, or else those of the workspace itself, and returns their bytes.
 * A size so large that sums of it could overflow is left to the slots, whose arithmetic checks. */
static const Size *pack_buffers(KernelFunction *kernels, const Buffer *area) {
    Arena *arena = kernels->module->arena;
    Stretches stretches = {0};
    Buffers others = {0};
    EACH (i, kernels->buffers) {
        Buffer *buffer = kernels->buffers.items[i];
        if (!buffer->first_step || buffer->area != area) continue;
        buffer->number = i;
        const Size *bytes = bytes_of(buffer);
        if (size_is_constant(bytes) && size_value(bytes) < INT64_MAX / 2 / kernels->buffers.count)
            PUSH(arena, stretches,
                 (Stretch){buffer,
                           size_value(bytes) + (size_value(bytes) >= LARGE_BUFFER ? SKEW : 0), 0});
        else
            PUSH(arena, others, buffer);
    }
    return pack_slots(
        arena, others,
        size_constant(&kernels->module->sizes, pack_stretches(kernels->module, stretches)));
}

static void pack_areas(KernelFunction *kernels, Steps steps) {
    EACH (i, steps) {
        Step *step = steps.items[i];
        pack_areas(kernels, step->bodies[0]);
        pack_areas(kernels, step->bodies[1]);
        if (!step->tasks) continue;
        Buffer *area = step->scratch.buffer;
        step->scratch.strides[0] =
            size_floordiv(pack_buffers(kernels, area),
                          size_constant(&kernels->module->sizes, element_bytes(area->element)));
        area->count = size_multiply(step->tasks, step->scratch.strides[0]);
    }
}

void plan_workspace(KernelFunction *kernels) {
    find_lifetimes(&(Timeline){.kernels = kernels}, kernels->steps);
    pack_areas(kernels, kernels->steps);
    kernels->workspace_size = pack_buffers(kernels, NULL);
}
