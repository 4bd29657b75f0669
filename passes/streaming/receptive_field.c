#include "passes/streaming/receptive_field.h"

#include <inttypes.h>
#include <math.h>

/* Position i of a sequence reads the input from i * spacing + first to i * spacing + last. */
typedef struct Window {
    double first, last;
    bool is_recurrent;
} Window;

static double spacing(const StreamInfo *info) {
    return (double)info->complete.divisor / (double)info->complete.scale;
}

static void widen(Window **window, Window other, Arena *arena) {
    if (!*window) *window = arena_copy(arena, &other, sizeof other);
    **window = (Window){fmin((*window)->first, other.first), fmax((*window)->last, other.last),
                        (*window)->is_recurrent || other.is_recurrent};
}

/* How an operation reads one of its operands, allowing for the parts before it in a
 * concatenation. */
static Reading reading_with_padding(const StreamAnalysis *analysis, const Op *op, int operand) {
    Reading reading = reading_of(analysis, op);
    if (op->kind != OP_CONCAT ||
        op->attributes.axis != stream_info(analysis, op_operand(op, operand))->axis)
        return reading;
    for (int i = 0; i < operand; i++) {
        const Size *extent = value_extent(op_operand(op, i), op->attributes.axis);
        if (size_is_constant(extent)) reading.start -= size_value(extent);
    }
    return reading;
}

/* The input positions that the operation's result depends on, or NULL if it depends on none. */
static Window *window_of_op(const StreamAnalysis *analysis, const Map *windows, const Op *op) {
    Window *window = NULL;
    EACH (i, op->operands) {
        const Window *own = map_get_pointer(windows, op_operand(op, i));
        if (!own) continue;
        Reading reading = reading_with_padding(analysis, op, i);
        double apart = spacing(stream_info(analysis, op_operand(op, i)));
        double phase = reading.spread > 1 ? 1 - 1 / (double)reading.spread : 0;
        bool carries = (op->kind == OP_RECUR || op->kind == OP_SCAN) && op->attributes.count &&
                       size_mentions(op->attributes.length, analysis->dimension);
        widen(&window,
              (Window){own->first + ((double)reading.start - phase) * apart,
                       own->last + (double)(reading.start + reading.reach) * apart,
                       own->is_recurrent || carries},
              analysis->module->arena);
    }
    return window;
}

static bool is_sequence(const StreamAnalysis *analysis, const Value *value) {
    const StreamInfo *info = stream_info(analysis, value);
    return info && info->kind == STREAM_SEQUENCE;
}

ReceptiveField receptive_field_of(const StreamAnalysis *analysis) {
    Arena *arena = analysis->module->arena;
    const Block *body = analysis->function->body;
    Map windows = {0};
    EACH (i, body->arguments)
        if (is_sequence(analysis, body->arguments.items[i]))
            map_set_pointer(arena, &windows, body->arguments.items[i], NEW(arena, Window));
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        EACH (j, op->results) {
            const Value *result = op->results.items[j];
            if (!is_sequence(analysis, result)) continue;
            if (stream_info(analysis, result)->look_back) return (ReceptiveField){0};
            map_set_pointer(arena, &windows, result, window_of_op(analysis, &windows, op));
        }
    }
    Window *all = NULL;
    EACH (i, body->results) {
        const Window *window = map_get_pointer(&windows, body->results.items[i]);
        if (window) widen(&all, *window, arena);
    }
    if (!all) return (ReceptiveField){0};
    return (ReceptiveField){(int64_t)floor(all->last - all->first) + 1,
                            (int64_t)ceil(fmax(-all->first, 0)), all->is_recurrent};
}

const char *receptive_field_text(Arena *arena, ReceptiveField field) {
    if (field.size <= 1 && !field.warm_up) return NULL;
    Text text = {.arena = arena};
    text_format(&text, "has a receptive field of %" PRId64 " position%s%s", field.size,
                field.size == 1 ? "" : "s",
                field.is_recurrent ? ", besides what its loops carry" : "");
    if (field.warm_up)
        text_format(&text, "; it reads padding unless it has a warm-up of %" PRId64, field.warm_up);
    return text_string(&text);
}
