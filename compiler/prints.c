/* Lays tensors out as NumPy does, and sums up the ones that are too large to show in full. */
#include "compiler/prints.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* A tensor of more than MOST_SHOWN elements shows EDGE positions at each end of an axis. */
enum { MOST_SHOWN = 100, EDGE = 3, INDENT = 2 };

const Op *module_first_print(const Module *module) {
    EACH (i, module->functions) {
        const Block *body = module->functions.items[i]->body;
        EACH (j, body->ops)
            if (op_prints(body->ops.items[j])) return body->ops.items[j];
    }
    return NULL;
}

static void append_element(Text *out, Element element, Scalar value) {
    if (element == ELEMENT_BOOL)
        text_append(out, value.integer ? "true" : "false");
    else if (!element_is_float(element))
        text_format(out, "%" PRId64, value.integer);
    else if (isnan(value.real))
        text_append(out, "nan");
    else
        text_format(out, "%.*g", element == ELEMENT_F64 ? DBL_DIG : FLT_DIG, value.real);
}

/* An array as it is shown. A complex one has no axis for the parts, and two scalars for each
 * element. */
typedef struct Shown {
    Array array;
    bool is_complex;
} Shown;

static void append_number(Text *out, const Shown *shown, int64_t position) {
    const Scalar *data = shown->array.data + (shown->is_complex ? 2 * position : position);
    append_element(out, shown->array.element, data[0]);
    if (!shown->is_complex) return;
    text_append(out, data[1].real < 0 ? "-" : "+");
    append_element(out, ELEMENT_F32, (Scalar){.real = fabs(data[1].real)});
    text_append(out, "j");
}

static void append_separator(Text *out, const Array *array, int axis) {
    if (axis == array->rank - 1)
        text_append(out, ", ");
    else
        text_format(out, ",\n%*s", INDENT + axis + 1, "");
}

/* `first` counts the parts of the array that have the axes from `axis` on. */
static void append_part(Text *out, const Shown *shown, int axis, int64_t first) {
    const Array *array = &shown->array;
    if (axis == array->rank) {
        append_number(out, shown, first);
        return;
    }
    int64_t extent = array->shape[axis];
    bool is_abridged = array_count(array) > MOST_SHOWN && extent - EDGE > EDGE;
    text_append(out, "[");
    for (int64_t i = 0; i < extent; i++) {
        if (i) append_separator(out, array, axis);
        if (is_abridged && i == EDGE) {
            text_append(out, "...");
            i = extent - EDGE - 1;
        } else {
            append_part(out, shown, axis + 1, first * extent + i);
        }
    }
    text_append(out, "]");
}

/* A NaN is what one most often looks for, and it could hide in what is left out. */
static void append_summary(Text *out, const Shown *shown) {
    const Array *array = &shown->array;
    double least = INFINITY, most = -INFINITY, total = 0;
    int64_t count = array_count(array), nans = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = shown->is_complex
                           ? hypot(array->data[2 * i].real, array->data[2 * i + 1].real)
                           : scalar_to_double(array->element, array->data[i]);
        nans += isnan(value) != 0;
        total += isnan(value) ? 0 : value;
        least = fmin(least, value);
        most = fmax(most, value);
    }
    if (nans < count)
        text_format(out, ", %smin %g, mean %g, max %g", shown->is_complex ? "magnitudes " : "",
                    least, total / (double)(count - nans), most);
    if (nans) text_format(out, ", %" PRId64 " nan", nans);
}

static void append_array(Text *out, const Array *operand, bool is_complex) {
    Shown shown = {*operand, is_complex};
    shown.array.rank -= is_complex;
    const Array *array = &shown.array;
    int64_t count = array_count(array);
    const char *type = array_type_string(out->arena, array);
    text_format(out, "%s%s", is_complex ? "c64" : element_name(array->element), strchr(type, '['));
    if (!count) return;
    if (count > MOST_SHOWN) append_summary(out, &shown);
    if (array->rank > 1 || count > MOST_SHOWN)
        text_format(out, "\n%*s", INDENT, "");
    else
        text_append(out, " = ");
    append_part(out, &shown, 0, 0);
}

void show_print(void *context, const Op *print, const Array *const *operands) {
    (void)context;
    Arena scratch = {0};
    Text out = {.arena = &scratch};
    const char *place = span_place(&scratch, print->span), *label = print->attributes.text;
    if (!print->operands.count) text_format(&out, "%s: %s\n", place, label);
    EACH (i, print->operands) {
        text_format(&out, "%s: %s", place, label);
        if (print->operands.count > 1) text_format(&out, " (%d)", i + 1);
        if (*label) text_append(&out, ": ");
        append_array(&out, operands[i], axes_find(&print->attributes.axes, i) >= 0);
        text_append(&out, "\n");
    }
    fputs(text_string(&out), stderr);
    arena_release(&scratch);
}
