/* The kernel IR as text:
 *
 *   function forward workspace=0 {
 *     buffer x : f32[8*T] argument
 *     buffer y : f32[T] argument
 *     kernel i0 < T {
 *       %0 = reduce by=add axes=[1] over k0 < 8 {
 *         %1 = x[8*i0 + k0]
 *         %2 = exp %1
 *         yield %2
 *       }
 *       y[i0] = %0
 *     }
 *   }
 *
 * Views don't appear, since they are the arithmetic in the addresses. */
#include "ir/tensor/print.h"
#include "ir/kernel/kernel.h"

typedef struct Printer {
    Text *out;
    Arena *arena;
    const KernelFunction *kernels;
    bool with_names;
    int depth;
    Map buffer_names, taken_names;

    /* These are reset for each kernel. */
    const Kernel *kernel;
    Index point; /* the named counters that stand for the kernel's own */
    Map elements;
    int value_count, sum_count;
} Printer;

static void start_line(const Printer *printer) {
    text_format(printer->out, "%*s", 2 * printer->depth, "");
}

#define LINE(printer, ...) (start_line(printer), text_format((printer)->out, __VA_ARGS__))

static void open_block(Printer *printer) {
    text_append(printer->out, " {\n");
    printer->depth++;
}

static void close_block(Printer *printer) {
    printer->depth--;
    LINE(printer, "}\n");
}

static const char *buffer_name(Printer *printer, const Buffer *buffer) {
    const char *name = map_get_pointer(&printer->buffer_names, buffer);
    if (name) return name;
    const char *stem = printer->with_names ? buffer->name : "buffer";
    name = stem;
    for (int copy = 1; map_get_string(&printer->taken_names, name); copy++)
        name = string_format(printer->arena, "%s.%d", stem, copy);
    map_set_string(printer->arena, &printer->taken_names, name, buffer);
    map_set_pointer(printer->arena, &printer->buffer_names, buffer, name);
    return name;
}

static const char *element_text(Printer *printer, const Storage *storage, const Index *index) {
    return string_format(printer->arena, "%s[%s]", buffer_name(printer, storage->buffer),
                         size_string(storage_address(storage, index)));
}

/* Makes a counter for each axis, and adds "i0 < B, i1 < T" to the text. */
static Index name_counters(Printer *printer, const Shape *shape, char letter, int first,
                           Text *text) {
    Index index = {.rank = shape->rank};
    for (int axis = 0; axis < shape->rank; axis++) {
        const char *name = string_format(printer->arena, "%c%d", letter, first + axis);
        index.at[axis] = counter_below(shape->extents[axis], name);
        if (!size_is(index.at[axis], 0))
            text_format(text, "%s%s < %s", text->length ? ", " : " ", name,
                        size_string(shape->extents[axis]));
    }
    return index;
}

static const char *new_label(Printer *printer) {
    return string_format(printer->arena, "%%%d", printer->value_count++);
}

static void remember(Printer *printer, const Value *value, const Index *index, const char *label) {
    ElementKey key = element_key(value, index, NULL);
    map_set(printer->arena, &printer->elements, key.words, key.size, label);
}

static const char *define(Printer *printer, const char *definition) {
    const char *label = new_label(printer);
    LINE(printer, "%s = %s\n", label, definition);
    return label;
}

static const char *print_element(Printer *printer, const Value *value, const Index *index);

/* Prints the operands' elements that this element of the result reads, and returns their labels. */
static const char *print_operands(Printer *printer, const Op *op, const Index *index,
                                  const Index *summed) {
    Text labels = {.arena = printer->arena};
    for (int i = 0; i < operands_read(op); i++) {
        Index inner = operand_index(op, i, index, summed);
        const char *label = print_element(printer, op_operand(op, i), &inner);
        text_format(&labels, "%s%s", i ? ", " : " ", label);
        EACH (j, printer->kernel->outputs) {
            const Output *output = &printer->kernel->outputs.items[j];
            if (is_written_as_term(output, op, i))
                LINE(printer, "%s = %s\n", element_text(printer, &output->storage, &inner), label);
        }
    }
    return text_string(&labels);
}

static void print_sweep(Printer *printer, const Sweep *sweep, const Index *index) {
    const Op *loop = sweep->loop;
    const Block *body = loop->regions[0];
    int carries = loop->attributes.count;
    Index element = index_rest(index);
    LINE(printer, "%s", op_info(loop->kind)->name);
    open_block(printer);
    EACH (i, body->arguments)
        remember(printer, body->arguments.items[i], &element,
                 i < carries ? define(printer, element_text(printer, &sweep->carries[i], &element))
                             : print_element(printer, op_operand(loop, i), index));
    EACH (i, loop->results) {
        const char *next = print_element(printer, loop_yield(loop, i), &element);
        if (i < carries)
            LINE(printer, "%s = %s\n", element_text(printer, &sweep->carries[i], &element), next);
        else
            remember(printer, loop->results.items[i], index, next);
    }
    close_block(printer);
}

/* Prints the sweeps that step inside this sum, or outside any if it is NULL. */
static void print_sweeps(Printer *printer, const Op *sum, const Index *summed) {
    const Kernel *kernel = printer->kernel;
    for (int i = kernel ? kernel->sweeps.count - 1 : -1; i >= 0; i--) {
        const Sweep *sweep = &kernel->sweeps.items[i];
        if ((sweep->readout ? sweep->readout->sum : NULL) != sum) continue;
        Index index = index_at(&sweep->index, &kernel->point, &printer->point);
        if (sum) index = index_at(&index, &sweep->readout->summed, summed);
        print_sweep(printer, sweep, &index);
    }
}

static const char *print_sum(Printer *printer, const Op *op, const Index *index) {
    Shape extents = summed_shape(op);
    Text counters = {.arena = printer->arena};
    Index summed = name_counters(printer, &extents, 'k', printer->sum_count, &counters);
    printer->sum_count += extents.rank;
    const char *label = new_label(printer);
    LINE(printer, "%s = %s over%s", label,
         op->kind == OP_REDUCE ? scalar_info(op->attributes.scalar)->name : op_info(op->kind)->name,
         text_string(&counters));
    open_block(printer);
    print_sweeps(printer, op, &summed);
    const char *terms = print_operands(printer, op, index, &summed);
    LINE(printer, "yield%s\n", terms);
    close_block(printer);
    return label;
}

/* Prints the index that is read from the indices, and then uses its label in the table's
 * address. */
static const char *print_gather(Printer *printer, const Op *op, const Index *index) {
    Index among_indices = operand_index(op, 1, index, NULL);
    const char *position = print_element(printer, op_operand(op, 1), &among_indices);
    const Size *extent = value_extent(op_operand(op, 0), op->attributes.axis);
    Index in_table = table_index(op, index, counter_below(extent, position));
    return print_element(printer, op_operand(op, 0), &in_table);
}

static const char *print_computation(Printer *printer, const Op *op, const Index *index) {
    if (op_forwards(op)) {
        Index inner = operand_index(op, 0, index, NULL);
        return print_element(printer, op_operand(op, 0), &inner);
    }
    if (op->kind == OP_GATHER) return print_gather(printer, op, index);
    if (summed_shape(op).rank) return print_sum(printer, op, index);
    if (op->kind == OP_IOTA)
        return define(printer, size_string(size_add(op->attributes.start, index->at[0])));
    Text text = {.arena = printer->arena};
    if (op->kind == OP_CONTRACT)
        text_append(&text, scalar_info(SCALAR_MULTIPLY)->name);
    else
        op_print_summary(&text, op);
    text_append(&text, print_operands(printer, op, index, &(Index){0}));
    return define(printer, text_string(&text));
}

static const char *print_element(Printer *printer, const Value *value, const Index *index) {
    ElementKey key = element_key(value, index, NULL);
    const char *label = map_get(&printer->elements, key.words, key.size);
    if (label) return label;
    const Placement *placement = placement_of(printer->kernels, printer->kernel, value);
    if (placement && placement->sequence) {
        Index longer = index_prepend(placement->step, index);
        return print_element(printer, placement->sequence, &longer);
    }
    label = placement ? define(printer, element_text(printer, &placement->storage, index))
                      : print_computation(printer, value->op, index);
    remember(printer, value, index, label);
    return label;
}

static void begin_step(Printer *printer, const Kernel *kernel) {
    printer->kernel = kernel;
    printer->elements = (Map){0};
    printer->value_count = printer->sum_count = 0;
}

static void print_kernel(Printer *printer, const Kernel *kernel) {
    Text counters = {.arena = printer->arena};
    printer->point = name_counters(printer, &kernel->domain, 'i', 0, &counters);
    LINE(printer, "%s%s", kernel->library_product ? "library" : "kernel", text_string(&counters));
    if (kernel->time_axis != NO_AXIS)
        text_format(printer->out, " time=i%d%s", kernel->time_axis,
                    kernel->runs_backwards ? " reverse" : "");
    open_block(printer);
    print_sweeps(printer, NULL, NULL);
    for (int i = kernel->outputs.count - 1; i >= 0; i--) {
        const Output *output = &kernel->outputs.items[i];
        if (output->sum) continue;
        Index index = index_at(&output->index, &kernel->point, &printer->point);
        const char *label = print_element(printer, output->value, &index);
        LINE(printer, "%s = %s%s%s\n", element_text(printer, &output->storage, &index),
             output->update ? scalar_info(output->update->attributes.scalar)->name : "",
             output->update ? " into it " : "", label);
    }
    close_block(printer);
}

/* Starts the line of a step that isn't a kernel, with the buffers that it reads and writes. */
static void print_operation(Printer *printer, const Step *step) {
    start_line(printer);
    if (step->storage.buffer && step->kind != STEP_LOOP)
        text_format(printer->out, "%s = ", buffer_name(printer, step->storage.buffer));
    op_print_summary(printer->out, step->op);
    for (int i = step->kind == STEP_SCATTER;
         step->kind != STEP_LOOP && i < step->op->operands.count; i++) {
        const Buffer *buffer = buffer_beneath(printer->kernels, op_operand(step->op, i));
        if (buffer) text_format(printer->out, " %s", buffer_name(printer, buffer));
    }
}

static void print_steps(Printer *printer, Steps steps) {
    EACH (i, steps) {
        const Step *step = steps.items[i];
        begin_step(printer, step->kernel);
        if (step->kernel) {
            print_kernel(printer, step->kernel);
            continue;
        }
        print_operation(printer, step);
        int body_count = step->kind == STEP_IF ? 2 : step->kind == STEP_LOOP;
        if (!body_count) text_append(printer->out, "\n");
        for (int body = 0; body < body_count; body++) {
            if (body) LINE(printer, "else");
            open_block(printer);
            print_steps(printer, step->bodies[body]);
            close_block(printer);
        }
    }
}

static void print_buffer(Printer *printer, const Buffer *buffer) {
    static const char *const kinds[] = {[BUFFER_TENSOR] = "argument",
                                        [BUFFER_STATE] = "state",
                                        [BUFFER_WEIGHT] = "weight",
                                        [BUFFER_PARAMETER] = "parameter",
                                        [BUFFER_SCRATCH] = "scratch"};
    LINE(printer, "buffer %s : %s[%s] %s", buffer_name(printer, buffer),
         element_name(buffer->element), size_string(buffer->count), kinds[buffer->kind]);
    if (buffer->offset) text_format(printer->out, " at %s", size_string(buffer->offset));
    if (buffer->otherwise)
        text_format(printer->out, " if %s, else %s", size_string(buffer->is_used),
                    buffer_name(printer, buffer->otherwise));
    if (buffer->area) text_format(printer->out, " of %s", buffer_name(printer, buffer->area));
    text_append(printer->out, "\n");
}

static void print_function(Printer *printer) {
    const KernelFunction *kernels = printer->kernels;
    LINE(printer, "\nfunction %s role=%s workspace=%s",
         printer->with_names ? kernels->function->name : "_", role_name(kernels->function->role),
         size_string(kernels->workspace_size));
    if (kernels->function->when)
        text_format(printer->out, " when=%s", size_string(kernels->function->when));
    open_block(printer);
    EACH (i, kernels->buffers)
        if (kernels->buffers.items[i]->kind != BUFFER_SCRATCH || kernels->buffers.items[i]->offset)
            print_buffer(printer, kernels->buffers.items[i]);
    print_steps(printer, kernels->steps);
    close_block(printer);
}

void kernel_module_print(Text *out, const KernelModule *kernels, bool with_names) {
    text_append(out, "sluice-kernels\n");
    EACH (i, kernels->functions)
        print_function(&(Printer){out, kernels->module->arena, kernels->functions.items[i],
                                  .with_names = with_names});
}
