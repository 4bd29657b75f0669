/* The loop IR as text:
 *
 *   private avx2 scale(%0.x: const f32*, %1.y: f32*, %2.n: i64) distinct {
 *     for %3.i = i64 0, %2.n step 8 {
 *       %4 = load %0.x, %3.i invariant : <f32>
 *       %5 = multiply %4, <f32> 0.5 : <f32>
 *       store %1.y, %3.i, %5
 *     }
 *   }
 *
 * Equal kernels are found by comparing this text, so it shows all that affects behaviour, and the
 * common paths stay clear of printf. */
#include "ir/loop/loop.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

typedef struct Printer {
    Text *out;
    bool with_names;
    int *numbers; /* by id */
    int count;
} Printer;

static void print_integer(Text *out, int64_t value) {
    char digits[20], *first = digits + sizeof digits;
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        *--first = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (value < 0) text_append(out, "-");
    text_append_bytes(out, first, (size_t)(digits + sizeof digits - first));
}

static void print_labelled(Text *out, const char *label, int64_t value) {
    text_append(out, label);
    print_integer(out, value);
}

static void print_type(Text *out, LoopType type) {
    if (type.machine == MACHINE_POINTER) {
        if (type.is_const) text_append(out, "const ");
        text_append(out, machine_name(type.pointee));
        text_append(out, "*");
    } else {
        if (type.is_vector) text_append(out, "<");
        text_append(out, machine_name(type.machine));
        if (type.is_vector) text_append(out, ">");
    }
    if (type.spelling) text_format(out, " as \"%s\"", type.spelling);
}

static void print_constant(Text *out, const LoopOp *op) {
    print_type(out, op->type);
    if (!machine_is_float(op->type.machine))
        print_labelled(out, " ", op->constant.integer);
    else if (isnan(op->constant.real))
        text_format(out, " nan(%llx)", (unsigned long long)op->constant.integer);
    else
        text_format(out, " %.*g", op->type.machine == MACHINE_F32 ? 9 : 17, op->constant.real);
}

static void print_value(Printer *printer, const LoopOp *op) {
    Text *out = printer->out;
    switch (op->kind) {
    case LOOP_CONSTANT: print_constant(out, op); return;
    case LOOP_LANES: text_append(out, "lanes"); return;
    case LOOP_KERNELS: text_append(out, "kernels"); return;
    case LOOP_STRING: text_append_quoted(out, op->text); return;
    case LOOP_ADDRESS: text_format(out, "&%s", op->function->name); return;
    default: break;
    }
    if (!printer->numbers[op->id]) printer->numbers[op->id] = ++printer->count;
    print_labelled(out, "%", printer->numbers[op->id] - 1);
    if (!printer->with_names || !op->name) return;
    text_append(out, ".");
    for (const char *next = op->name; *next; next++)
        text_append_bytes(out, isalnum((unsigned char)*next) ? next : "_", 1);
}

static void print_attributes(Text *out, const LoopOp *op) {
    switch (op->kind) {
    case LOOP_SHUFFLE:
        text_format(out, " lanes %" PRIx64 " of %" PRIx64, (uint64_t)op->number,
                    (uint64_t)op->constant.integer);
        break;
    case LOOP_SWAP_LANES: print_labelled(out, " distance ", op->number); break;
    case LOOP_DOT: text_format(out, " %s", dot_name(op->number)); break;
    case LOOP_SUPPORTS: text_format(out, " %s", target_for((int)op->number)->name); break;
    case LOOP_SIZE_OF:
    case LOOP_LOCAL:
        if (op->record)
            text_format(out, " %s", op->record->name);
        else
            print_labelled(out, " ", op->number);
        break;
    case LOOP_GET_FIELD:
    case LOOP_SET_FIELD:
    case LOOP_CALL_FIELD:
        /* The header's records aren't printed, so only this tells where a field lies. */
        text_format(out, " %s.%s@%d", op->record->name, op->record->fields.items[op->number].name,
                    (int)op->number);
        break;
    case LOOP_FOR:
        print_labelled(out, " step ", op->number);
        if (op->unroll != 1) print_labelled(out, " unroll ", op->unroll);
        break;
    default: break;
    }
    if (op->is_short) text_append(out, " short");
    if (op->is_shared) text_append(out, " shared");
    if (op->wraps) text_append(out, " wraps");
    if (op->is_invariant) text_append(out, " invariant");
}

static void indent(Text *out, int depth) {
    for (int i = 0; i < depth; i++)
        text_append_bytes(out, "  ", 2);
}

static void print_block(Printer *printer, const LoopOps *block, int depth);

static void print_op(Printer *printer, const LoopOp *op, int depth) {
    Text *out = printer->out;
    bool has_value = op->type.machine != MACHINE_VOID;
    indent(out, depth);
    if (has_value) {
        print_value(printer, op);
        text_append(out, " = ");
    }
    text_append(out, loop_info(op->kind)->name);
    if (op->kind == LOOP_CALL) text_format(out, " %s", op->function->name);
    if (op->kind == LOOP_FOR) {
        text_append(out, " ");
        print_value(printer, op->counter);
        text_append(out, " =");
    }
    EACH (i, op->operands) {
        text_append(out, i ? ", " : " ");
        print_value(printer, op->operands.items[i]);
    }
    print_attributes(out, op);
    if (has_value) {
        text_append(out, " : ");
        print_type(out, op->type);
    }
    if (op->kind == LOOP_FOR || op->kind == LOOP_IF) print_block(printer, &op->blocks[0], depth);
    if (op->blocks[1].count) {
        text_append(out, " else");
        print_block(printer, &op->blocks[1], depth);
    }
    text_append(out, "\n");
}

static void print_block(Printer *printer, const LoopOps *block, int depth) {
    text_append(printer->out, " {\n");
    EACH (i, *block)
        print_op(printer, block->items[i], depth + 1);
    indent(printer->out, depth);
    text_append(printer->out, "}");
}

static void print_comment(Text *out, const char *comment) {
    text_append(out, "# ");
    for (; *comment; comment++)
        text_append_bytes(out, (unsigned char)*comment < ' ' ? " " : comment, 1);
    text_append(out, "\n");
}

void loop_function_print(Text *out, const LoopFunction *function, bool with_names) {
    static const char *const linkages[] = {"exported", "private", "inline", "external"};
    bool is_external = function->linkage == LINKAGE_EXTERNAL;
    Printer printer = {out, with_names, NEW_ARRAY(out->arena, int, function->op_count + 1), 0};
    if (with_names)
        EACH (i, function->comments)
            print_comment(out, function->comments.items[i]);
    text_format(out, "%s %s %s(", linkages[function->linkage],
                is_external ? "c" : function->target->name,
                with_names || is_external ? function->name : "");
    EACH (i, function->arguments) {
        if (i) text_append(out, ", ");
        print_value(&printer, function->arguments.items[i]);
        text_append(out, ": ");
        print_type(out, function->arguments.items[i]->type);
    }
    text_append(out, function->pointers_are_distinct ? ") distinct" : ")");
    if (function->result.machine != MACHINE_VOID) {
        text_append(out, " -> ");
        print_type(out, function->result);
    }
    if (!is_external) print_block(&printer, &function->body, 0);
    text_append(out, "\n");
}

static void print_record(Text *out, const Record *record) {
    text_format(out, "\nrecord %s {\n", record->name);
    EACH (i, record->fields) {
        text_format(out, "  %s: ", record->fields.items[i].name);
        print_type(out, record->fields.items[i].type);
        text_append(out, "\n");
    }
    text_append(out, "}\n");
}

void loop_module_print(Text *out, const LoopModule *module) {
    text_format(out, "sluice-loops %s\n", module->platform.name);
    EACH (i, module->records)
        print_record(out, module->records.items[i]);
    EACH (i, module->functions) {
        text_append(out, "\n");
        loop_function_print(out, module->functions.items[i], true);
    }
    if (!module->kernels) return;
    text_append(out, "\n");
    loop_module_print(out, module->kernels);
}
