/* `einsum` and `@`. Both give each axis a label, and then contract the operands two at a time, from
 * the left. An axis that would be broadcast is dropped instead, so a weight is never repeated. */
#include "frontend/slc/elaborator.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

/* A letter is its own label. The axes of an ellipsis are numbered from the right, from 0. */
enum { LABEL_COUNT = 128 };

typedef struct Labelled {
    Value *value;
    Axes labels;
} Labelled;

typedef struct Contraction {
    VECTOR(Labelled) operands;
    Axes result;
    const Size *extents[LABEL_COUNT];
    int batch_rank;         /* the number of axes in the longest ellipsis */
    bool letters_broadcast; /* as in `einsum`, but not in `@` */
} Contraction;

static bool is_batch_label(int label) {
    return label < MAX_RANK;
}

static void push_label(Elaborator *e, Axes *labels, int label) {
    check_rank(e, labels->count + 1);
    axes_push(labels, label);
}

static void push_batch_labels(Elaborator *e, Axes *labels, int count) {
    while (count-- > 0)
        push_label(e, labels, count);
}

static void add_operand(Elaborator *e, Contraction *contraction, Value *value, Axes labels) {
    PUSH(e->arena, contraction->operands, (Labelled){value, labels});
    EACH (i, labels)
        if (is_batch_label(labels.items[i]) && labels.items[i] >= contraction->batch_rank)
            contraction->batch_rank = labels.items[i] + 1;
}

/* Gives each label its extent. Returns a label that has two different extents, or -1. */
static int settle_extents(Elaborator *e, Contraction *contraction) {
    EACH (i, contraction->operands) {
        const Labelled *operand = &contraction->operands.items[i];
        EACH (axis, operand->labels) {
            int label = (unsigned char)operand->labels.items[axis];
            const Size **known = &contraction->extents[label];
            const Size *own = value_extent(operand->value, axis);
            /* The two axes of a diagonal never broadcast against each other. */
            int first = axes_find(&operand->labels, label);
            if (!extents_agree(e, own, value_extent(operand->value, first))) return label;
            bool stretches = is_batch_label(label) || contraction->letters_broadcast;
            if (!*known || (stretches && size_is(*known, 1)))
                *known = own;
            else if (!(stretches && size_is(own, 1)) && !extents_agree(e, *known, own))
                return label;
        }
    }
    return -1;
}

/* Gives the operand exactly its labels' extents, without the axes that only broadcast. */
static Labelled conform(Elaborator *e, const Contraction *contraction, Labelled operand) {
    Shape shape = {0};
    Axes labels = {0};
    EACH (axis, operand.labels) {
        const Size *extent = contraction->extents[(unsigned char)operand.labels.items[axis]];
        if (!known_equal(e, extent, value_extent(operand.value, axis))) continue;
        shape.extents[shape.rank++] = extent;
        axes_push(&labels, operand.labels.items[axis]);
    }
    return (Labelled){build_reshape(&e->builder, operand.value, shape), labels};
}

/* Takes the diagonal of two axes. The diagonal becomes the first axis. */
static Labelled take_diagonal(Elaborator *e, Labelled operand, int first, int second) {
    Axes order = {2, {(signed char)first, (signed char)second}};
    Axes labels = {1, {operand.labels.items[first]}};
    EACH (axis, operand.labels) {
        if (axis == first || axis == second) continue;
        axes_push(&order, axis);
        axes_push(&labels, operand.labels.items[axis]);
    }
    Value *square = build_transpose(&e->builder, operand.value, order);
    Value *positions = build_iota(&e->builder, constant_size(e, 0), value_extent(square, 0));
    return (Labelled){build_gather(&e->builder, square, positions, 1, 1), labels};
}

static Labelled take_diagonals(Elaborator *e, Labelled operand) {
    EACH (axis, operand.labels) {
        int first = axes_find(&operand.labels, operand.labels.items[axis]);
        if (first < axis) return take_diagonals(e, take_diagonal(e, operand, first, axis));
    }
    return operand;
}

/* Whether the result, or an operand from `first` on other than `except`, has the label. */
static bool is_needed(const Contraction *contraction, int label, int first, int except) {
    for (int i = first; i < contraction->operands.count; i++)
        if (i != except && axes_find(&contraction->operands.items[i].labels, label) >= 0)
            return true;
    return axes_find(&contraction->result, label) >= 0;
}

static Labelled sum_own_labels(Elaborator *e, const Contraction *contraction, int index) {
    Labelled operand = contraction->operands.items[index];
    Axes summed = {0}, kept = {0};
    EACH (axis, operand.labels) {
        if (is_needed(contraction, operand.labels.items[axis], 0, index))
            axes_push(&kept, operand.labels.items[axis]);
        else
            axes_push(&summed, axis);
    }
    return (Labelled){build_reduce(&e->builder, SCALAR_ADD, operand.value, summed), kept};
}

/* The labels that remain once `left` is contracted with operand number `index`. */
static Axes surviving_labels(Elaborator *e, const Contraction *contraction, Axes left, int index) {
    if (index == contraction->operands.count - 1) return contraction->result;
    const Axes sides[] = {left, contraction->operands.items[index].labels};
    Axes labels = {0};
    for (int side = 0; side < 2; side++) {
        EACH (axis, sides[side]) {
            int label = (unsigned char)sides[side].items[axis];
            if (is_needed(contraction, label, index + 1, -1) && axes_find(&labels, label) < 0)
                push_label(e, &labels, label);
        }
    }
    return labels;
}

/* Numbers the labels in order of appearance, so that equal contractions are one operation. */
static Value *contract_pair(Elaborator *e, Labelled left, Labelled right, Axes result) {
    Axes *lists[] = {&left.labels, &right.labels, &result};
    signed char numbers[LABEL_COUNT] = {0}, count = 0;
    for (int i = 0; i < COUNT_OF(lists); i++) {
        EACH (axis, *lists[i]) {
            signed char *number = &numbers[(unsigned char)lists[i]->items[axis]];
            if (!*number) *number = ++count;
            lists[i]->items[axis] = (signed char)(*number - 1);
        }
    }
    return build_contract(&e->builder, left.value, left.labels, right.value, right.labels, result);
}

static Value *contract_all(Elaborator *e, Contraction *contraction) {
    Labelled *operands = contraction->operands.items;
    assert(operands);
    EACH (i, contraction->operands)
        operands[i] = take_diagonals(e, conform(e, contraction, operands[i]));
    EACH (i, contraction->operands)
        operands[i] = sum_own_labels(e, contraction, i);
    Labelled product = operands[0];
    for (int i = 1; i < contraction->operands.count; i++) {
        Axes labels = surviving_labels(e, contraction, product.labels, i);
        product = (Labelled){contract_pair(e, product, operands[i], labels), labels};
    }
    Axes order = {0};
    EACH (axis, contraction->result)
        axes_push(&order, axes_find(&product.labels, contraction->result.items[axis]));
    return build_transpose(&e->builder, product.value, order);
}

static Values numeric_operands(Elaborator *e, Objects operands, const char *what) {
    Element element = common_element(e, operands, what);
    if (element == ELEMENT_BOOL) element = ELEMENT_I64;
    Values values = {0};
    EACH (i, operands)
        PUSH(e->arena, values, to_element(e, operands.items[i], element));
    return values;
}

static Axes matrix_labels(Elaborator *e, int rank, int row, int column, int vector) {
    Axes labels = {0};
    push_batch_labels(e, &labels, rank - 2);
    if (rank >= 2) axes_push(&labels, row);
    axes_push(&labels, rank >= 2 ? column : vector);
    return labels;
}

Value *contract_matrices(Elaborator *e, const Object *left, const Object *right) {
    Values values = numeric_operands(e, OBJECTS(left, right), "`@`");
    Value *first = values.items[0], *second = values.items[1];
    Contraction contraction = {0};
    bool has_axes = value_rank(first) && value_rank(second);
    if (has_axes) {
        add_operand(e, &contraction, first, matrix_labels(e, value_rank(first), 'i', 'k', 'k'));
        add_operand(e, &contraction, second, matrix_labels(e, value_rank(second), 'k', 'j', 'k'));
    }
    if (!has_axes || settle_extents(e, &contraction) >= 0)
        reject(e, "`@` can't multiply %s by %s", type_text(e, first), type_text(e, second));
    push_batch_labels(e, &contraction.result, contraction.batch_rank);
    if (value_rank(first) >= 2) axes_push(&contraction.result, 'i');
    if (value_rank(second) >= 2) axes_push(&contraction.result, 'j');
    return contract_all(e, &contraction);
}

/* The labels of one operand or of the result, as written. */
typedef struct LabelList {
    Axes letters;
    int ellipsis; /* how many letters come before it, or -1 if there is none */
} LabelList;

static LabelList read_labels(Elaborator *e, const char **cursor) {
    LabelList list = {.ellipsis = -1};
    for (;; (*cursor)++) {
        unsigned char c = (unsigned char)**cursor;
        if (c < LABEL_COUNT && isalpha(c)) {
            push_label(e, &list.letters, c);
        } else if (!strncmp(*cursor, "...", 3) && list.ellipsis < 0) {
            list.ellipsis = list.letters.count;
            *cursor += 2;
        } else if (c != ' ') {
            return list;
        }
    }
}

static Axes expand_labels(Elaborator *e, LabelList list, int batch_rank) {
    Axes labels = {0};
    for (int i = 0; i <= list.letters.count; i++) {
        if (i == list.ellipsis) push_batch_labels(e, &labels, batch_rank);
        if (i < list.letters.count) push_label(e, &labels, list.letters.items[i]);
    }
    return labels;
}

static void read_result_labels(Elaborator *e, Contraction *contraction, LabelList list) {
    EACH (i, list.letters) {
        int label = (unsigned char)list.letters.items[i];
        if (!contraction->extents[label]) reject(e, "no operand has the result's `%c`", label);
        if (axes_find(&list.letters, label) < i) reject(e, "the result has `%c` twice", label);
    }
    contraction->result = expand_labels(e, list, contraction->batch_rank);
}

static _Noreturn void reject_extents(Elaborator *e, Values values, int label) {
    Names types = {0};
    EACH (i, values)
        PUSH(e->arena, types, type_text(e, values.items[i]));
    reject(e, "`%s` has different extents in %s",
           is_batch_label(label) ? "..." : string_format(e->arena, "%c", label),
           join_names(e, types));
}

Value *contract_by_formula(Elaborator *e, const char *formula, Objects operands) {
    VECTOR(LabelList) lists = {0};
    const char *cursor = formula;
    do {
        PUSH(e->arena, lists, read_labels(e, &cursor));
    } while (*cursor == ',' && cursor++);
    bool has_arrow = !strncmp(cursor, "->", 2);
    if (has_arrow) cursor += 2;
    LabelList result = read_labels(e, &cursor);
    if (!has_arrow || *cursor)
        reject(e, "\"%s\" is not a formula like \"...ik,kj->...ij\"", formula);
    if (lists.count != operands.count)
        reject(e, "the formula has %d operands, but %d are given", lists.count, operands.count);

    Values values = numeric_operands(e, operands, "`einsum`");
    spend_steps(e, (int64_t)values.count * values.count);
    Contraction contraction = {0};
    EACH (i, values) {
        int letters = lists.items[i].letters.count, spare = value_rank(values.items[i]) - letters;
        if (spare < 0 || (spare && lists.items[i].ellipsis < 0))
            reject(e, "operand %d is %s, but the formula names %d of its axes", i + 1,
                   type_text(e, values.items[i]), letters);
        add_operand(e, &contraction, values.items[i], expand_labels(e, lists.items[i], spare));
    }
    contraction.letters_broadcast = true;
    int disputed = settle_extents(e, &contraction);
    if (disputed >= 0) reject_extents(e, values, disputed);
    read_result_labels(e, &contraction, result);
    return contract_all(e, &contraction);
}
