/* Parses IR text. Each function is headed by its rule; `x,*` is a list with commas. */
#include "ir/tensor/parse.h"

#include "ir/tensor/lexer.h"
#include "ir/tensor/print.h"
#include "ir/tensor/recipe_text.h"
#include "ir/tensor/syntax.h"
#include "ir/tensor/verify.h"

#include <limits.h>
#include <string.h>

/* Regions and sizes are read by recursion, and the text must not decide the stack's depth. */
enum { MAX_NESTING = 200 };

typedef struct Parser {
    Arena *arena;
    IrLexer *lexer;
    Module *module;
    Map variables, parameters, externals;
    Map values; /* of this function; the verifier checks their scopes */
    int depth;
} Parser;

/* A value's spelling. `%3` and `%"3"` differ, and only the second has a name. */
typedef struct Label {
    const char *key, *name;
    Span span;
} Label;

static bool enter(Parser *parser) {
    if (++parser->depth > MAX_NESTING)
        ir_fail(parser->lexer, parser->lexer->token.span, "this is nested too deeply");
    return !parser->lexer->failed;
}

static const Size *parse_size(Parser *parser);

/* atom = name | kind "(" size "," size ")" */
static const Size *parse_atom(Parser *parser) {
    IrLexer *lexer = parser->lexer;
    Span span = lexer->token.span;
    const char *name = ir_read_name(lexer);
    for (AtomKind kind = ATOM_VARIABLE + 1; kind < ATOM_KIND_COUNT; kind++) {
        if (!string_equal(name, atom_kind_name(kind)) || !ir_accept(lexer, "(")) continue;
        const Size *left = parse_size(parser);
        ir_expect(lexer, ",");
        const Size *right = parse_size(parser);
        ir_expect(lexer, ")");
        if (kind == ATOM_CEIL_LOG && (!size_is_constant(right) || size_value(right) < 2)) {
            ir_fail(lexer, span, "the base of ceil_log is a constant of 2 or more");
            return left;
        }
        bool is_extreme = kind == ATOM_MIN || kind == ATOM_MAX;
        return (is_extreme ? size_extreme_as_written : size_apply)(kind, left, right);
    }
    const Size *variable = map_get_string(&parser->variables, name);
    if (!variable) ir_fail(lexer, span, "the variable '%s' is not declared", name);
    return variable ? variable : size_constant(&parser->module->sizes, 0);
}

/* term = (integer | atom) ("*" (integer | atom))* */
static const Size *parse_term(Parser *parser, bool is_negative) {
    IrLexer *lexer = parser->lexer;
    const Size *product = size_constant(&parser->module->sizes, 1);
    do {
        if (lexer->token.kind == IR_TOKEN_NUMBER) {
            product = size_scale(product, ir_read_digits(lexer, is_negative));
            is_negative = false;
        } else {
            product = size_multiply(product, parse_atom(parser));
        }
    } while (ir_accept(lexer, "*"));
    return is_negative ? size_scale(product, -1) : product;
}

/* size = "-"? term (("+" | "-") term)* */
static const Size *parse_size(Parser *parser) {
    IrLexer *lexer = parser->lexer;
    Span span = lexer->token.span;
    const Size *sum = size_constant(&parser->module->sizes, 0);
    if (!enter(parser)) return sum;
    do
        sum = size_add(sum, parse_term(parser, ir_accept(lexer, "-")));
    while (ir_sees(lexer, "-") || ir_accept(lexer, "+"));
    if (parser->module->sizes.overflowed) ir_fail(lexer, span, "this size doesn't fit in 64 bits");
    parser->depth--;
    return sum;
}

static bool has_room_for_axis(Parser *parser, int count) {
    if (count < MAX_RANK) return true;
    ir_fail(parser->lexer, parser->lexer->token.span, "there can be at most %d axes", MAX_RANK);
    return false;
}

/* type = element "[" size,* "]" */
static Type parse_type(Parser *parser) {
    IrLexer *lexer = parser->lexer;
    Type type = {0};
    while (type.element < ELEMENT_COUNT && !ir_accept(lexer, element_name(type.element)))
        type.element++;
    if (type.element == ELEMENT_COUNT) ir_fail_expected(lexer, "a type");
    ir_expect(lexer, "[");
    Shape *shape = &type.shape;
    while (ir_list_continues(lexer, shape->rank, "]") && has_room_for_axis(parser, shape->rank))
        shape->extents[shape->rank++] = parse_size(parser);
    return type;
}

/* axes = "[" integer,* "]" */
static Axes parse_axes(Parser *parser) {
    Axes axes = {0};
    ir_expect(parser->lexer, "[");
    while (ir_list_continues(parser->lexer, axes.count, "]") &&
           has_room_for_axis(parser, axes.count))
        axes_push(&axes, (int)ir_read_integer(parser->lexer, 0, SCHAR_MAX));
    return axes;
}

static LoopForm parse_loop_form(Parser *parser) {
    for (LoopForm form = 0; form < LOOP_FORM_COUNT; form++)
        if (ir_accept(parser->lexer, loop_form_name(form))) return form;
    ir_fail_expected(parser->lexer, "the form of a loop");
    return LOOP_FORM_OPEN;
}

static Packing parse_packing(Parser *parser) {
    for (Packing packing = 0; packing < PACKING_COUNT; packing++)
        if (ir_accept(parser->lexer, packing_info(packing)->name)) return packing;
    ir_fail_expected(parser->lexer, "a packing");
    return PACKING_NONE;
}

/* names = name,* */
static Names parse_names(Parser *parser, const char *opener, const char *closer) {
    Names names = {0};
    ir_expect(parser->lexer, opener);
    while (ir_list_continues(parser->lexer, names.count, closer))
        PUSH(parser->arena, names, ir_read_name(parser->lexer));
    return names;
}

/* label = "%" (integer | name) */
static Label parse_label(Parser *parser) {
    IrLexer *lexer = parser->lexer;
    Label label = {.span = lexer->token.span};
    ir_expect(lexer, "%");
    label.span.length += lexer->token.span.length;
    if (lexer->token.kind == IR_TOKEN_NUMBER) {
        label.key = string_format(parser->arena, "%%%lld", (long long)ir_read_digits(lexer, false));
    } else {
        label.name = ir_read_name(lexer);
        bool is_bare = starts_word(label.name[0]);
        label.key = string_format(parser->arena, is_bare ? "%%%s" : "%%\"%s\"", label.name);
    }
    return label;
}

static void define(Parser *parser, Label label, Type type, Op *op, Values *values) {
    if (map_get_string(&parser->values, label.key))
        ir_fail(parser->lexer, label.span, "%s is defined twice", label.key);
    Value *value = NEW(parser->arena, Value);
    *value = (Value){type, parser->module->value_count++, op, values->count, label.name};
    map_set_string(parser->arena, &parser->values, label.key, value);
    PUSH(parser->arena, *values, value);
}

/* uses = label,* */
static Values parse_uses(Parser *parser) {
    Values values = {0};
    if (!ir_sees(parser->lexer, "%")) return values;
    do {
        Label label = parse_label(parser);
        Value *value = map_get_string(&parser->values, label.key);
        if (!value) ir_fail(parser->lexer, label.span, "%s is not defined", label.key);
        PUSH(parser->arena, values, value);
    } while (ir_accept(parser->lexer, ","));
    return values;
}

/* The types that say how to read the data come after it, so this first skips it and counts its
 * scalars. */
static int skip_data(IrLexer *lexer) {
    bool is_list = ir_accept(lexer, "[");
    int count = 0;
    for (; is_list ? ir_list_continues(lexer, count, "]") : !count; count++) {
        ir_accept(lexer, "-");
        ir_advance(lexer);
    }
    return count;
}

static bool data_count_fits(const Op *op, int count) {
    if (op->kind == OP_SCAN) return count == op->attributes.count && count <= op->results.count;
    if (op->results.count != 1 || !shape_is_static(&op_result(op)->type.shape)) return false;
    double elements = 1; /* a double, so that the product can't overflow */
    for (int i = 0; i < value_rank(op_result(op)); i++)
        elements *= (double)size_value(value_extent(op_result(op), i));
    return elements == count;
}

/* data = scalar | "[" scalar,* "]" */
static void parse_data(Parser *parser, Op *op, IrLexer at_data, int count) {
    if (!data_count_fits(op, count)) {
        ir_fail(parser->lexer, op->span, "%s: the data doesn't match the result types",
                op_name(op));
        return;
    }
    Scalar *data = NEW_ARRAY(parser->arena, Scalar, count + 1);
    ir_accept(&at_data, "[");
    for (int i = 0; i < count; i++) {
        if (i) ir_expect(&at_data, ",");
        data[i] = ir_read_scalar(&at_data, op_data_element(op, i));
    }
    if (at_data.failed) *parser->lexer = at_data;
    op->attributes.data = data;
}

/* external = name ":" name */
static const External *parse_external(Parser *parser) {
    const char *symbol = ir_read_name(parser->lexer);
    ir_expect(parser->lexer, ":");
    const char *signature = ir_read_name(parser->lexer);
    External *external = map_get_string(&parser->externals, symbol);
    if (external && string_equal(external->signature, signature)) return external;
    external = NEW(parser->arena, External);
    *external = (External){symbol, signature[0] ? (int)strlen(signature) - 1 : 0, signature};
    map_set_string(parser->arena, &parser->externals, symbol, external);
    return external;
}

static const Parameter *parse_parameter_name(Parser *parser) {
    Span span = parser->lexer->token.span;
    const char *name = ir_read_name(parser->lexer);
    const Parameter *parameter = map_get_string(&parser->parameters, name);
    if (!parameter) ir_fail(parser->lexer, span, "the parameter '%s' is not declared", name);
    return parameter;
}

static const AttributeInfo *accept_attribute(IrLexer *lexer, const Op *op) {
    for (int i = 0; i < ATTRIBUTE_COUNT; i++) {
        const AttributeInfo *attribute = &attribute_table[i];
        if (!(op_written_attributes(op) & attribute->bit) || !ir_accept(lexer, attribute->name))
            continue;
        if (attribute->form != FORM_FLAG) ir_expect(lexer, "=");
        return attribute;
    }
    if (lexer->token.kind == IR_TOKEN_WORD)
        ir_fail(lexer, lexer->token.span, "%s has no such attribute", op_name(op));
    return NULL;
}

/* attributes = (flag | key "=" value)*
 * Returns the number of scalars in the data, which starts at `at_data`. */
static int parse_attributes(Parser *parser, Op *op, IrLexer *at_data) {
    IrLexer *lexer = parser->lexer;
    unsigned allowed = op_written_attributes(op);
    if (allowed & HAS_STEP) op->attributes.step = 1;
    if (allowed & HAS_DILATION) op->attributes.dilation = 1;
    int data_count = 0;
    for (const AttributeInfo *attribute; (attribute = accept_attribute(lexer, op));) {
        void *field = (char *)&op->attributes + attribute->offset;
        switch (attribute->form) {
        case FORM_SCALAR_OP:
            if (!ir_accept_scalar_op(lexer, field)) ir_fail_expected(lexer, "a scalar operation");
            break;
        case FORM_INT: *(int *)field = (int)ir_read_integer(lexer, 0, INT_MAX / 2); break;
        case FORM_STRIDE: *(int64_t *)field = ir_read_integer(lexer, -INT64_MAX, INT64_MAX); break;
        case FORM_FLAG: *(bool *)field = true; break;
        case FORM_LOOP_FORM: op->attributes.form = parse_loop_form(parser); break;
        case FORM_PACKING: op->attributes.packing = parse_packing(parser); break;
        case FORM_AXES: *(Axes *)field = parse_axes(parser); break;
        case FORM_SIZE: *(const Size **)field = parse_size(parser); break;
        case FORM_PARAMETER: op->attributes.parameter = parse_parameter_name(parser); break;
        case FORM_EXTERNAL: op->attributes.external = parse_external(parser); break;
        case FORM_TEXT: op->attributes.text = ir_read_name(lexer); break;
        case FORM_DATA:
            *at_data = *lexer;
            data_count = skip_data(lexer);
            break;
        }
    }
    return data_count;
}

static void parse_op_name(IrLexer *lexer, Op *op) {
    op->span = lexer->token.span;
    for (op->kind = 0; op->kind < OP_KIND_COUNT; op->kind++)
        if (op->kind != OP_ELEMENTWISE && ir_accept(lexer, op_info(op->kind)->name)) return;
    op->kind = OP_ELEMENTWISE;
    if (!ir_accept_scalar_op(lexer, &op->attributes.scalar))
        ir_fail_expected(lexer, "an operation");
}

static Block *parse_block(Parser *parser);

/* op = (label,* "=")? kind uses attributes (":" type,*)? (block (word block)?)? */
static Op *parse_op(Parser *parser) {
    IrLexer *lexer = parser->lexer;
    VECTOR(Label) labels = {0};
    if (ir_sees(lexer, "%"))
        while (ir_list_continues(lexer, labels.count, "="))
            PUSH(parser->arena, labels, parse_label(parser));
    Op *op = NEW(parser->arena, Op);
    parse_op_name(lexer, op);
    op->operands = parse_uses(parser);
    IrLexer at_data = *lexer;
    int data_count = parse_attributes(parser, op, &at_data);
    EACH (i, labels) {
        ir_expect(lexer, i ? "," : ":");
        define(parser, labels.items[i], parse_type(parser), op, &op->results);
    }
    const OpInfo *info = op_info(op->kind);
    if ((info->attributes & HAS_DATA) && !lexer->failed)
        parse_data(parser, op, at_data, data_count);
    for (int i = 0; i < info->region_count; i++) {
        if (i) ir_expect(lexer, word_between_regions(op));
        op->regions[i] = parse_block(parser);
    }
    return op;
}

/* block = "{" ("take" (label ":" type),*)? op* "yield" uses "}" */
static Block *parse_block(Parser *parser) {
    IrLexer *lexer = parser->lexer;
    Block *block = NEW(parser->arena, Block);
    ir_expect(lexer, "{");
    if (!enter(parser)) return block;
    for (const char *lead = "take"; ir_accept(lexer, lead); lead = ",") {
        Label label = parse_label(parser);
        ir_expect(lexer, ":");
        define(parser, label, parse_type(parser), NULL, &block->arguments);
    }
    while (!lexer->failed && !ir_accept(lexer, "yield"))
        PUSH(parser->arena, block->ops, parse_op(parser));
    block->results = parse_uses(parser);
    ir_expect(lexer, "}");
    parser->depth--;
    return block;
}

static bool accept_key(IrLexer *lexer, const char *key) {
    if (!ir_accept(lexer, key)) return false;
    ir_expect(lexer, "=");
    return true;
}

static Role parse_role(IrLexer *lexer) {
    for (Role role = 0; role < ROLE_COUNT; role++)
        if (ir_accept(lexer, role_name(role))) return role;
    ir_fail_expected(lexer, "a role");
    return ROLE_WHOLE;
}

/* requirement = "require" "(" size "," name ")" */
static Requirement parse_requirement(Parser *parser) {
    Requirement requirement = {.span = parser->lexer->token.span};
    ir_expect(parser->lexer, "require");
    ir_expect(parser->lexer, "(");
    requirement.margin = parse_size(parser);
    ir_expect(parser->lexer, ",");
    requirement.text = ir_read_name(parser->lexer);
    ir_expect(parser->lexer, ")");
    return requirement;
}

/* function = "function" name "(" names ")" "->" "(" names ")" (key "=" value)* requirement* block
 * The keys are all optional, but come in this order. */
static Function *parse_function(Parser *parser) {
    IrLexer *lexer = parser->lexer;
    Function *function = NEW(parser->arena, Function);
    function->span = lexer->token.span;
    function->name = ir_read_name(lexer);
    function->argument_names = parse_names(parser, "(", ")");
    ir_expect(lexer, "->");
    function->result_names = parse_names(parser, "(", ")");
    if (accept_key(lexer, "complex")) function->complex_names = parse_names(parser, "[", "]");
    if (accept_key(lexer, "role")) function->role = parse_role(lexer);
    if (accept_key(lexer, "dimensions")) {
        ir_expect(lexer, "[");
        while (ir_list_continues(lexer, function->dimensions.count, "]"))
            PUSH(parser->arena, function->dimensions, parse_size(parser));
    }
    if (accept_key(lexer, "along")) function->along = parse_size(parser);
    if (accept_key(lexer, "position")) function->position = parse_size(parser);
    if (accept_key(lexer, "capacity")) function->capacity = parse_size(parser);
    if (accept_key(lexer, "written")) function->written = parse_size(parser);
    if (accept_key(lexer, "rows")) function->rows = parse_size(parser);
    if (accept_key(lexer, "when")) function->when = parse_size(parser);
    if (accept_key(lexer, "state")) function->state_count = (int)ir_read_integer(lexer, 0, INT_MAX);
    while (ir_sees(lexer, "require"))
        PUSH(parser->arena, function->requirements, parse_requirement(parser));
    parser->values = (Map){0};
    function->body = parse_block(parser);
    return function;
}

/* initializer = "constant" "(" real ")" | ("uniform" | "normal") "(" real "," real ")"
 *             | "computed" recipe */
static void parse_initializer(IrLexer *lexer, Parameter *parameter) {
    int kind = 0;
    while (kind < INITIALIZER_COUNT && !ir_accept(lexer, initializer_name((Initializer)kind)))
        kind++;
    if (kind == INITIALIZER_COUNT) ir_fail_expected(lexer, "an initializer");
    parameter->initializer = (Initializer)kind;
    if (kind == INITIAL_COMPUTED) {
        parameter->recipe = recipe_parse(lexer, &parameter->type);
        return;
    }
    for (int i = 0; i < (kind == INITIAL_CONSTANT ? 1 : 2); i++) {
        ir_expect(lexer, i ? "," : "(");
        parameter->initial[i] = ir_read_real(lexer);
    }
    ir_expect(lexer, ")");
}

/* parameter = "parameter" name ":" type ("initial" "=" initializer)?
 *             ("aliases" "=" "[" names "]")? ("f16" | "bf16")? "complex"? "buffer"? "prepared"? */
static Parameter *parse_parameter(Parser *parser) {
    IrLexer *lexer = parser->lexer;
    Parameter *parameter = NEW(parser->arena, Parameter);
    parameter->span = lexer->token.span;
    parameter->name = ir_read_name(lexer);
    ir_expect(lexer, ":");
    parameter->type = parse_type(parser);
    if (accept_key(lexer, "initial")) parse_initializer(lexer, parameter);
    Names aliases = accept_key(lexer, "aliases") ? parse_names(parser, "[", "]") : (Names){0};
    EACH (i, aliases)
        PUSH(parser->arena, parameter->aliases, aliases.items[i]);
    for (Element narrow = 0; narrow < ELEMENT_COUNT; narrow++)
        if (element_is_narrow(narrow) && ir_accept(lexer, element_name(narrow)))
            parameter->precision = narrow;
    parameter->is_complex = ir_accept(lexer, "complex");
    parameter->is_buffer = ir_accept(lexer, "buffer");
    parameter->is_prepared = ir_accept(lexer, "prepared");
    map_set_string(parser->arena, &parser->parameters, parameter->name, parameter);
    return parameter;
}

/* variable = ("dim" | "variable") name ("in" "[" integer "," integer "]")? */
static const Size *parse_variable(Parser *parser, int64_t least, int64_t most) {
    IrLexer *lexer = parser->lexer;
    Span span = lexer->token.span;
    const char *name = ir_read_name(lexer);
    Range range = {0, DIMENSION_LIMIT};
    if (ir_accept(lexer, "in")) {
        ir_expect(lexer, "[");
        range.least = ir_read_integer(lexer, least, most);
        ir_expect(lexer, ",");
        range.most = ir_read_integer(lexer, range.least, most);
        ir_expect(lexer, "]");
    }
    if (map_get_string(&parser->variables, name))
        ir_fail(lexer, span, "the variable '%s' is declared twice", name);
    const Size *variable = size_variable(&parser->module->sizes, name, range);
    map_set_string(parser->arena, &parser->variables, name, variable);
    return variable;
}

/* definition = "size" name "=" size */
static void parse_definition(Parser *parser) {
    Span span = parser->lexer->token.span;
    const char *name = ir_read_name(parser->lexer);
    if (map_get_string(&parser->variables, name))
        ir_fail(parser->lexer, span, "the variable '%s' is declared twice", name);
    ir_expect(parser->lexer, "=");
    map_set_string(parser->arena, &parser->variables, name, parse_size(parser));
}

static bool accept_mark(IrLexer *lexer) {
    size_t length = strlen(IR_TEXT_MARK);
    const char *start = lexer->token.start;
    if (strncmp(start, IR_TEXT_MARK, length) != 0 || continues_word(start[length])) return false;
    lexer->next = start + length;
    ir_advance(lexer);
    return true;
}

/* module = "sluice-ir" ("sample_rate" integer)?
 *          (variable | definition | parameter | function)* */
static void parse_module(Parser *parser) {
    IrLexer *lexer = parser->lexer;
    Module *module = parser->module;
    if (!accept_mark(lexer)) ir_fail_expected(lexer, "'" IR_TEXT_MARK "'");
    if (ir_accept(lexer, "sample_rate"))
        module->sample_rate = ir_read_integer(lexer, INT64_MIN, INT64_MAX);
    while (lexer->token.kind != IR_TOKEN_END) {
        if (ir_accept(lexer, "dim"))
            PUSH(parser->arena, module->dimensions, parse_variable(parser, 0, DIMENSION_LIMIT));
        else if (ir_accept(lexer, "variable"))
            parse_variable(parser, INT64_MIN, INT64_MAX);
        else if (ir_accept(lexer, "size"))
            parse_definition(parser);
        else if (ir_accept(lexer, "parameter"))
            PUSH(parser->arena, module->parameters, parse_parameter(parser));
        else if (ir_accept(lexer, "function"))
            PUSH(parser->arena, module->functions, parse_function(parser));
        else
            ir_fail_expected(lexer, "'dim', 'variable', 'size', 'parameter' or 'function'");
    }
}

bool is_ir_text(const Source *source) {
    Arena scratch = {0};
    Error ignored = {.arena = &scratch};
    IrLexer lexer = ir_lexer_start(&scratch, source, &ignored);
    bool is_marked = accept_mark(&lexer);
    arena_release(&scratch);
    return is_marked;
}

Module *module_parse(Arena *arena, const Source *source, Error *error) {
    IrLexer lexer = ir_lexer_start(arena, source, error);
    Parser parser = {.arena = arena, .lexer = &lexer, .module = module_create(arena)};
    PUSH(arena, parser.module->source_paths, source->path);
    parse_module(&parser);
    if (lexer.failed) return NULL;
    Error broken_rule = {.arena = error->arena};
    if (module_verify(parser.module, &broken_rule)) return parser.module;
    fail(error, broken_rule.span, "%s", broken_rule.message); /* here, the text is to blame */
    return NULL;
}
