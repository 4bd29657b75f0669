/* Prints the tensor IR. The grammar is in parse.c. */
#include "ir/tensor/print.h"

#include "ir/tensor/recipe_text.h"
#include "ir/tensor/syntax.h"
#include "support/real.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Gives each value or variable a unique spelling. */
typedef struct Namer {
    Map spellings; /* of each thing */
    Map suffixes;  /* for each name that is taken, the last suffix tried after it */
    int unnamed_count;
} Namer;

typedef struct Printer {
    Arena *scratch;
    Text *out;
    PrintOptions options;
    Namer values, variables;
    SizeList variable_order;
    Text *definitions; /* where bounded sizes, which are long, are given names; or NULL */
    int depth;
} Printer;

static void print_name(Text *out, const char *name) {
    bool is_word = starts_word(name[0]);
    for (const char *next = name; *next; next++)
        is_word = is_word && continues_word(*next);
    if (is_word)
        text_append(out, name);
    else
        text_append_quoted(out, name);
}

static const char *spell_uniquely(Arena *scratch, Namer *namer, const char *hint) {
    const char *name = hint;
    int *suffix = map_get_string(&namer->suffixes, hint);
    while (suffix && map_get_string(&namer->suffixes, name))
        name = string_format(scratch, "%s.%d", hint, ++*suffix);
    map_set_string(scratch, &namer->suffixes, name, NEW(scratch, int));
    Text spelling = {.arena = scratch};
    print_name(&spelling, name);
    return text_string(&spelling);
}

static const char *spell(Arena *scratch, Namer *namer, const void *thing, const char *hint) {
    const char *spelling = map_get_pointer(&namer->spellings, thing);
    if (spelling) return spelling;
    spelling = hint ? spell_uniquely(scratch, namer, hint)
                    : string_format(scratch, "%d", namer->unnamed_count++);
    map_set_pointer(scratch, &namer->spellings, thing, spelling);
    return spelling;
}

static void separate(Text *out, int64_t index) {
    if (index) text_append(out, ", ");
}

/* Sizes are ordered by their text here, since the order of their atoms doesn't survive parsing. */

typedef struct TermText {
    const Term *term;
    const char *factors;
} TermText;

static const char *size_text(Printer *printer, const Size *size);

static int compare_strings(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int compare_terms(const void *left_term, const void *right_term) {
    const TermText *left = left_term, *right = right_term;
    if (left->term->degree != right->term->degree) return right->term->degree - left->term->degree;
    int sign_order = (left->term->coefficient < 0) - (right->term->coefficient < 0);
    return sign_order ? sign_order : strcmp(left->factors, right->factors);
}

static const char *atom_text(Printer *printer, const Atom *atom) {
    if (atom->kind == ATOM_VARIABLE) {
        if (!map_get_pointer(&printer->variables.spellings, atom))
            PUSH(printer->scratch, printer->variable_order, atom->size);
        return spell(printer->scratch, &printer->variables, atom, atom->name ? atom->name : "v");
    }
    const char *known = map_get_pointer(&printer->variables.spellings, atom), *sides[2];
    if (known) return known;
    sides[0] = size_text(printer, atom->left);
    sides[1] = size_text(printer, atom->right);
    if (atom->kind == ATOM_MIN || atom->kind == ATOM_MAX)
        qsort(sides, 2, sizeof *sides, compare_strings);
    const char *text = string_format(printer->scratch, "%s(%s, %s)", atom_kind_name(atom->kind),
                                     sides[0], sides[1]);
    if (atom->kind != ATOM_BOUNDED || !printer->definitions) return text;
    const char *name = spell(printer->scratch, &printer->variables, atom, "n");
    text_format(printer->definitions, "size %s = %s\n", name, text);
    return name;
}

static const char *factors_text(Printer *printer, const Term *term) {
    const char **factors = NEW_ARRAY(printer->scratch, const char *, term->degree + 1);
    for (int i = 0; i < term->degree; i++)
        factors[i] = atom_text(printer, term->factors[i]);
    qsort(factors, (size_t)term->degree, sizeof *factors, compare_strings);
    Text text = {.arena = printer->scratch};
    for (int i = 0; i < term->degree; i++)
        text_format(&text, "%s%s", i ? "*" : "", factors[i]);
    return text_string(&text);
}

static void print_term(Text *out, TermText text, bool is_first) {
    int64_t coefficient = text.term->coefficient;
    uint64_t magnitude = coefficient < 0 ? -(uint64_t)coefficient : (uint64_t)coefficient;
    if (coefficient < 0) text_append(out, is_first ? "-" : " - ");
    if (coefficient >= 0 && !is_first) text_append(out, " + ");
    if (magnitude != 1 || !text.term->degree)
        text_format(out, "%" PRIu64 "%s", magnitude, text.term->degree ? "*" : "");
    text_append(out, text.factors);
}

static const char *size_text(Printer *printer, const Size *size) {
    if (size_is_constant(size))
        return string_format(printer->scratch, "%" PRId64, size_value(size));
    TermText *terms = NEW_ARRAY(printer->scratch, TermText, size->count);
    for (int i = 0; i < size->count; i++)
        terms[i] = (TermText){&size->terms[i], factors_text(printer, &size->terms[i])};
    qsort(terms, (size_t)size->count, sizeof *terms, compare_terms);
    Text text = {.arena = printer->scratch};
    for (int i = 0; i < size->count; i++)
        print_term(&text, terms[i], i == 0);
    return text_string(&text);
}

static void print_sizes(Printer *printer, const Size *const *sizes, int count) {
    text_append(printer->out, "[");
    for (int i = 0; i < count; i++) {
        separate(printer->out, i);
        text_append(printer->out, size_text(printer, sizes[i]));
    }
    text_append(printer->out, "]");
}

static void print_type(Printer *printer, const Type *type) {
    text_append(printer->out, element_name(type->element));
    print_sizes(printer, type->shape.extents, type->shape.rank);
}

static void print_value(Printer *printer, const Value *value) {
    text_format(printer->out, "%%%s",
                spell(printer->scratch, &printer->values, value, value->name));
}

static void print_values(Printer *printer, const char *prefix, Values values) {
    EACH (i, values) {
        text_append(printer->out, i ? ", " : prefix);
        print_value(printer, values.items[i]);
    }
}

static void print_names(Text *out, const char *const *names, int count) {
    for (int i = 0; i < count; i++) {
        separate(out, i);
        print_name(out, names[i]);
    }
}

static void print_axes(Text *out, const Axes *axes) {
    text_append(out, "[");
    for (int i = 0; i < axes->count; i++)
        text_format(out, "%s%d", i ? ", " : "", axes->items[i]);
    text_append(out, "]");
}

static void print_data(Text *out, const Op *op) {
    int64_t count = op_data_count(op);
    if (count != 1) text_append(out, "[");
    for (int64_t i = 0; i < count; i++) {
        separate(out, i);
        ir_print_scalar(out, op_data_element(op, i), op->attributes.data[i]);
    }
    if (count != 1) text_append(out, "]");
}

static void print_external(Text *out, const External *external) {
    print_name(out, external->symbol);
    text_append(out, ":");
    print_name(out, external->signature);
}

static bool is_left_out(const Op *op, const AttributeInfo *attribute) {
    const void *field = attribute_field(op, attribute);
    switch (attribute->form) {
    case FORM_INT: return attribute->bit != HAS_AXIS && *(const int *)field == 0;
    case FORM_STRIDE: return *(const int64_t *)field == 1;
    case FORM_LOOP_FORM: return *(const LoopForm *)field == LOOP_FORM_OPEN;
    case FORM_PACKING: return *(const Packing *)field == PACKING_NONE;
    case FORM_FLAG: return !*(const bool *)field;
    case FORM_SIZE: return !*(const Size *const *)field;
    default: return false;
    }
}

static void print_attribute(Printer *printer, const Op *op, const AttributeInfo *attribute) {
    Text *out = printer->out;
    const void *field = attribute_field(op, attribute);
    text_format(out, " %s%s", attribute->name, attribute->form == FORM_FLAG ? "" : "=");
    switch (attribute->form) {
    case FORM_SCALAR_OP: text_append(out, scalar_info(op->attributes.scalar)->name); break;
    case FORM_INT: text_format(out, "%d", *(const int *)field); break;
    case FORM_STRIDE: text_format(out, "%" PRId64, *(const int64_t *)field); break;
    case FORM_FLAG: break;
    case FORM_LOOP_FORM: text_append(out, loop_form_name(op->attributes.form)); break;
    case FORM_PACKING: text_append(out, packing_info(op->attributes.packing)->name); break;
    case FORM_AXES: print_axes(out, field); break;
    case FORM_SIZE: text_append(out, size_text(printer, *(const Size *const *)field)); break;
    case FORM_DATA: print_data(out, op); break;
    case FORM_PARAMETER: print_name(out, op->attributes.parameter->name); break;
    case FORM_EXTERNAL: print_external(out, op->attributes.external); break;
    case FORM_TEXT: text_append_quoted(out, op->attributes.text); break;
    }
}

static void print_attributes(Printer *printer, const Op *op) {
    for (int i = 0; i < ATTRIBUTE_COUNT; i++) {
        const AttributeInfo *attribute = &attribute_table[i];
        if ((op_written_attributes(op) & attribute->bit) && !is_left_out(op, attribute))
            print_attribute(printer, op, attribute);
    }
}

static void print_source_line(Printer *printer, Span span) {
    span = span_in_user_code(span);
    if (!printer->options.source_lines || !span.source) return;
    const char *line = span_line_text(printer->scratch, span);
    text_format(printer->out, "  # %d: %s", span.line, line + strspn(line, " \t"));
}

static void start_line(Printer *printer) {
    text_format(printer->out, "\n%*s", 2 * printer->depth, "");
}

static void print_block(Printer *printer, const Block *block, Span span);

static void print_op(Printer *printer, const Op *op) {
    start_line(printer);
    print_values(printer, "", op->results);
    text_format(printer->out, "%s%s", op->results.count ? " = " : "", op_name(op));
    print_values(printer, " ", op->operands);
    print_attributes(printer, op);
    EACH (i, op->results) {
        text_append(printer->out, i ? ", " : " : ");
        print_type(printer, &op->results.items[i]->type);
    }
    int region_count = op_info(op->kind)->region_count;
    if (!region_count) print_source_line(printer, op->span);
    for (int i = 0; i < region_count; i++) {
        if (i) text_format(printer->out, " %s", word_between_regions(op));
        print_block(printer, op->regions[i], i ? (Span){0} : op->span);
    }
}

static void print_block(Printer *printer, const Block *block, Span span) {
    text_append(printer->out, " {");
    print_source_line(printer, span);
    printer->depth++;
    if (block->arguments.count) start_line(printer);
    EACH (i, block->arguments) {
        text_append(printer->out, i ? ", " : "take ");
        print_value(printer, block->arguments.items[i]);
        text_append(printer->out, " : ");
        print_type(printer, &block->arguments.items[i]->type);
    }
    EACH (i, block->ops)
        print_op(printer, block->ops.items[i]);
    start_line(printer);
    text_append(printer->out, "yield");
    print_values(printer, " ", block->results);
    printer->depth--;
    start_line(printer);
    text_append(printer->out, "}");
}

static void print_size_field(Printer *printer, const char *name, const Size *size) {
    if (size) text_format(printer->out, " %s=%s", name, size_text(printer, size));
}

static void print_function_fields(Printer *printer, const Function *function) {
    Text *out = printer->out;
    if (function->complex_names.count) {
        text_append(out, " complex=[");
        print_names(out, function->complex_names.items, function->complex_names.count);
        text_append(out, "]");
    }
    if (function->role != ROLE_WHOLE) text_format(out, " role=%s", role_name(function->role));
    if (function->dimensions.count) {
        text_append(out, " dimensions=");
        print_sizes(printer, function->dimensions.items, function->dimensions.count);
    }
    print_size_field(printer, "along", function->along);
    print_size_field(printer, "position", function->position);
    print_size_field(printer, "capacity", function->capacity);
    print_size_field(printer, "written", function->written);
    print_size_field(printer, "rows", function->rows);
    print_size_field(printer, "when", function->when);
    if (function->state_count) text_format(out, " state=%d", function->state_count);
    EACH (i, function->requirements) {
        const Requirement *requirement = &function->requirements.items[i];
        text_format(out, "\n    require(%s, ", size_text(printer, requirement->margin));
        text_append_quoted(out, requirement->text);
        text_append(out, ")");
    }
}

static void print_function(Printer *printer, const Function *function) {
    Text *out = printer->out;
    printer->values = (Namer){0};
    text_append(out, "function ");
    print_name(out, function->name);
    text_append(out, "(");
    print_names(out, function->argument_names.items, function->argument_names.count);
    text_append(out, ") -> (");
    print_names(out, function->result_names.items, function->result_names.count);
    text_append(out, ")");
    print_function_fields(printer, function);
    print_block(printer, function->body, (Span){0});
    text_append(out, "\n");
}

static void print_initializer(Text *out, const Parameter *parameter) {
    text_format(out, " initial=%s", initializer_name(parameter->initializer));
    if (parameter->initializer == INITIAL_COMPUTED) {
        recipe_print(out, &parameter->recipe);
        return;
    }
    for (int i = 0; i < (parameter->initializer == INITIAL_CONSTANT ? 1 : 2); i++) {
        text_append(out, i ? ", " : "(");
        text_append_real(out, parameter->initial[i]);
    }
    text_append(out, ")");
}

static void print_parameter(Printer *printer, const Parameter *parameter) {
    Text *out = printer->out;
    text_append(out, "parameter ");
    print_name(out, parameter->name);
    text_append(out, " : ");
    print_type(printer, &parameter->type);
    print_initializer(out, parameter);
    if (parameter->aliases.count) {
        text_append(out, " aliases=[");
        print_names(out, parameter->aliases.items, parameter->aliases.count);
        text_append(out, "]");
    }
    if (element_is_narrow(parameter->precision))
        text_format(out, " %s", element_name(parameter->precision));
    if (parameter->is_complex) text_append(out, " complex");
    if (parameter->is_buffer) text_append(out, " buffer");
    if (parameter->is_prepared) text_append(out, " prepared");
    text_append(out, "\n");
}

static void print_variable(Printer *printer, const char *keyword, const Size *variable) {
    Range range = size_atom(variable)->range;
    text_format(printer->out, "%s %s", keyword, size_text(printer, variable));
    if (range.least != 0 || range.most != DIMENSION_LIMIT)
        text_format(printer->out, " in [%" PRId64 ", %" PRId64 "]", range.least, range.most);
    text_append(printer->out, "\n");
}

/* Dimensions are named first, so that they keep their own names. */
static void name_dimensions(Printer *printer, const Module *module) {
    EACH (i, module->dimensions)
        size_text(printer, module->dimensions.items[i]);
}

void module_print_with(Text *out, const Module *module, PrintOptions options) {
    Arena scratch = {0};
    Text functions = {.arena = &scratch}, definitions = {.arena = &scratch};
    Printer printer = {
        .scratch = &scratch, .out = &functions, .options = options, .definitions = &definitions};
    name_dimensions(&printer, module);
    /* The functions come last, but printing them is what finds the variables to declare. */
    EACH (i, module->functions) {
        text_append(&functions, "\n");
        print_function(&printer, module->functions.items[i]);
    }

    printer.out = out;
    text_append(out, IR_TEXT_MARK "\n");
    if (module->sample_rate) text_format(out, "sample_rate %" PRId64 "\n", module->sample_rate);
    EACH (i, printer.variable_order)
        print_variable(&printer, i < module->dimensions.count ? "dim" : "variable",
                       printer.variable_order.items[i]);
    text_append(out, text_string(&definitions));
    EACH (i, module->parameters)
        print_parameter(&printer, module->parameters.items[i]);
    text_append(out, text_string(&functions));
    arena_release(&scratch);
}

void module_print(Text *out, const Module *module) {
    module_print_with(out, module, (PrintOptions){0});
}

void function_print(Text *out, const Module *module, const Function *function) {
    Arena scratch = {0};
    Printer printer = {.scratch = &scratch, .out = out};
    name_dimensions(&printer, module);
    print_function(&printer, function);
    arena_release(&scratch);
}

void op_print_summary(Text *out, const Op *op) {
    Arena scratch = {0};
    Printer printer = {.scratch = &scratch, .out = out};
    text_append(out, op_name(op));
    print_attributes(&printer, op);
    arena_release(&scratch);
}
