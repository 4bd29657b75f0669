/* The entry's arguments and results: their dimensions, the inputs that the user gives as constants,
 * and the outputs that are fed back as state. */
#include "frontend/onnx/writer.h"

#include "ir/interface/interface.h"
#include "support/real.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct Reader {
    Importer *importer;
    Signature *signature;
    Map taken;
    Map dimensions; /* by the file's names */
} Reader;

static void reserve(Reader *reader, const char *name) {
    PUSH(reader->importer->arena, reader->signature->reserved, name);
    map_set_string(reader->importer->arena, &reader->taken, name, name);
}

static void reserve_words(Reader *reader) {
    Names words = reserved_words(reader->importer->arena);
    EACH (i, words)
        reserve(reader, words.items[i]);
    EACH (i, reader->importer->operators)
        reserve(reader, reader->importer->operators.items[i]->definition->name);
}

static Dimension *add_dimension(Reader *reader, const char *name, const char *stem) {
    Arena *arena = reader->importer->arena;
    Dimension *dimension = NEW(arena, Dimension);
    *dimension = (Dimension){name, unique_identifier(arena, &reader->taken, stem), .size = NO_SIZE,
                             .given = NO_SIZE};
    reserve(reader, dimension->variable);
    PUSH(arena, reader->signature->dimensions, dimension);
    if (name) map_set_string(arena, &reader->dimensions, name, dimension);
    return dimension;
}

/* Exporters write "-1", "?" or "None" for any axis that is free, so those tell no two apart. */
static bool is_placeholder(const char *name) {
    static const char *const words[] = {"none", "null", "unk", "unknown", "dynamic"};
    for (int i = 0; i < COUNT_OF(words); i++)
        if (!strcasecmp(name, words[i])) return true;
    while (*name && (ispunct((unsigned char)*name) || isdigit((unsigned char)*name)))
        name++;
    return !*name;
}

bool is_streamed_input(const Importer *importer, const Dimension *dimension) {
    return string_equal(dimension->variable, importer->options->streamed_dimension);
}

/* Axes of one name are one dimension, unless they are given different extents. */
static Dimension *named_dimension(Reader *reader, const char *name, int64_t given) {
    Dimension *known = map_get_string(&reader->dimensions, name);
    if (!known) return add_dimension(reader, name, name);
    if (given == NO_SIZE || known->given == NO_SIZE || given == known->given) return known;
    const char *own = string_format(reader->importer->arena, "%s=%lld", name, (long long)given);
    known = map_get_string(&reader->dimensions, own);
    return known ? known : add_dimension(reader, own, name);
}

static Dimension *read_dimension(Reader *reader, const Wire *input, int axis,
                                 const Onnx__TensorShapeProto *shape) {
    Importer *importer = reader->importer;
    const Onnx__TensorShapeProto__Dimension *proto = shape->dim[axis];
    if (proto->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE &&
        proto->dim_value >= 0)
        return arena_copy(importer->arena, &(Dimension){.size = proto->dim_value},
                          sizeof(Dimension));
    bool has_name = proto->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
    const char *name = has_name ? printable(importer, proto->dim_param) : "";
    OnnxFit fit = importer->options->fit;
    int64_t given = fit == FIT_NONE
                        ? NO_SIZE
                        : given_extent(importer, input, (int)shape->n_dim - axis, fit == FIT_ALL);
    Dimension *dimension =
        is_placeholder(name)
            ? add_dimension(reader, NULL,
                            string_format(importer->arena, "%s_%d", input->name, axis))
            : named_dimension(reader, name, given);
    importer->import->has_open_axes = true;
    if (given == NO_SIZE) return dimension;
    dimension->given = given;
    if ((given == 1 || fit == FIT_ALL) && !is_streamed_input(importer, dimension))
        dimension->size = given;
    return dimension;
}

static const Onnx__TypeProto__Tensor *tensor_type(Importer *importer, const Onnx__TypeProto *type,
                                                  const char *role, const char *name) {
    if (!type || type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        refuse(importer, "the %s `%s` is no tensor; sequences, maps and optionals can't be %ss",
               role, name, role);
    int data_type = type->tensor_type->elem_type;
    if (element_of_data_type(data_type) == ELEMENT_COUNT)
        refuse(importer, "the %s `%s` holds %s, which %ss can't", role, name,
               data_type_name(data_type), role);
    return type->tensor_type;
}

static Input read_input(Reader *reader, Wire *wire) {
    Importer *importer = reader->importer;
    const Onnx__TypeProto__Tensor *type = tensor_type(importer, wire->type, "input", wire->name);
    if (!type->shape)
        refuse(importer, "the input `%s` doesn't say how many axes it has", wire->name);
    if (type->shape->n_dim >= MAX_RANK)
        refuse(importer, "the input `%s` has too many axes", wire->name);
    Input input = {wire, .element = element_of_data_type(type->elem_type)};
    for (size_t i = 0; i < type->shape->n_dim; i++)
        PUSH(importer->arena, input.shape, read_dimension(reader, wire, (int)i, type->shape));
    return input;
}

static void read_outputs(Importer *importer, Signature *signature) {
    EACH (i, importer->graph->outputs) {
        const Onnx__ValueInfoProto *proto = importer->model->graph->output[i];
        const char *name = printable(importer, proto->name);
        const Onnx__TypeProto *type = proto->type;
        const Node *producer = importer->graph->outputs.items[i]->producer;
        bool is_table = producer && string_equal(producer->type, "ZipMap"); /* It stays a matrix. */
        bool is_untyped = is_table || !type || !type->value_case ||
                          (type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE &&
                           !type->tensor_type->elem_type);
        Output output = {name, .wire = importer->graph->outputs.items[i]};
        output.held_type =
            is_untyped ? output.wire->held_type
                       : held_type_of(tensor_type(importer, type, "output", name)->elem_type);
        PUSH(importer->arena, signature->outputs, output);
    }
}

static Dimension *find_dimension(const Signature *signature, const char *name) {
    EACH (i, signature->dimensions) {
        Dimension *dimension = signature->dimensions.items[i];
        if (string_equal(dimension->variable, name) || string_equal(dimension->name, name))
            return dimension;
    }
    return NULL;
}

static const char *dimension_names(Arena *arena, const Signature *signature) {
    Names names = {0};
    EACH (i, signature->dimensions)
        PUSH(arena, names, signature->dimensions.items[i]->variable);
    return names.count ? join_texts(arena, names) : "none";
}

static const char *input_names(Arena *arena, const Signature *signature) {
    Names names = {0};
    EACH (i, signature->inputs)
        PUSH(arena, names, signature->inputs.items[i].wire->name);
    return names.count ? join_texts(arena, names) : "none";
}

static bool read_scalar(Arena *arena, Element element, const char *word, Scalar *scalar) {
    if (element_is_float(element)) {
        if (!real_parse(arena, word, strlen(word), &scalar->real)) return false;
        *scalar = scalar_round(element, *scalar);
        return true;
    }
    if (element == ELEMENT_BOOL) {
        scalar->integer = string_equal(word, "true") || string_equal(word, "1");
        return scalar->integer || string_equal(word, "false") || string_equal(word, "0");
    }
    char *rest;
    errno = 0;
    scalar->integer = strtoll(word, &rest, 10);
    return *word && !*rest && !errno &&
           scalar_convert(ELEMENT_I64, element, *scalar).integer == scalar->integer;
}

static void fix_dimension(Importer *importer, const Signature *signature, Define define) {
    Dimension *dimension = find_dimension(signature, define.name);
    Scalar size;
    if (!dimension)
        refuse(importer, "the model has no dimension `%s`; it has %s", define.name,
               dimension_names(importer->arena, signature));
    if (!read_scalar(importer->arena, ELEMENT_I64, define.value, &size) || size.integer < 0 ||
        size.integer > DIMENSION_LIMIT)
        refuse(importer, "%s=%s: a size is an integer in 0..%d", define.name, define.value,
               DIMENSION_LIMIT);
    dimension->size = size.integer;
}

/* How the user spelled a define, for messages. */
static const char *define_word(const Importer *importer) {
    return importer->options->is_function ? "with" : "-D";
}

/* The elements are in row-major order, with or without brackets. */
static void give_input(Importer *importer, const Input *input, Define define) {
    static const char gaps[] = "[], ";
    Arena *arena = importer->arena;
    VECTOR(Number) items = {0};
    for (const char *next = define.value; *(next += strspn(next, gaps));
         next += strcspn(next, gaps)) {
        const char *word = string_copy(arena, next, strcspn(next, gaps));
        PUSH(arena, items, (Number){0});
        if (!read_scalar(arena, input->element, word, &LAST(items).scalar))
            refuse(importer, "%s %s: `%s` is no %s", define_word(importer), define.name, word,
                   element_name(input->element));
    }
    Contents *literal = NEW(arena, Contents);
    *literal = (Contents){{working_element(input->element), {.rank = input->shape.count}},
                          items.count,
                          .items = items.items};
    EACH (axis, input->shape) {
        Dimension *extent = input->shape.items[axis];
        if (extent->size == NO_SIZE) extent->size = input->shape.count == 1 ? items.count : 1;
        literal->type.shape.extents[axis] = size_constant(&importer->sizes, extent->size);
    }
    if (listed_count(&literal->type.shape) != items.count)
        refuse(importer, "%s %s: the input is %s, but %d number%s given", define_word(importer),
               define.name, type_string(arena, &literal->type), items.count,
               items.count == 1 ? " is" : "s are");
    input->wire->literal = literal;
}

/* Reads a sample rate, or returns 0 if the text isn't one. */
static int64_t read_rate(Arena *arena, const char *text) {
    double rate = 0;
    bool is_rate =
        text && real_parse(arena, text, strlen(text), &rate) && rate >= 1 && rate <= INT32_MAX;
    return is_rate ? (int64_t)rate : 0;
}

static int64_t stated_rate(Importer *importer) {
    for (size_t i = 0; i < importer->model->n_metadata_props; i++) {
        const Onnx__StringStringEntryProto *entry = importer->model->metadata_props[i];
        if (string_equal(entry->key, "sample_rate") || string_equal(entry->key, "sampling_rate"))
            return read_rate(importer->arena, entry->value);
    }
    return 0;
}

static void apply_define(Importer *importer, Signature *signature, Define define) {
    EACH (i, signature->inputs) {
        if (!string_equal(signature->inputs.items[i].wire->name, define.name)) continue;
        give_input(importer, &signature->inputs.items[i], define);
        return;
    }
    if (find_dimension(signature, define.name)) {
        fix_dimension(importer, signature, define);
    } else if (string_equal(define.name, "sample_rate")) {
        signature->sample_rate = read_rate(importer->arena, define.value);
        if (!signature->sample_rate)
            refuse(importer, "%s sample_rate: `%s` is no rate", define_word(importer),
                   define.value);
    } else {
        refuse(importer, "%s %s: the model's inputs are %s, and its dimensions %s",
               define_word(importer), define.name, input_names(importer->arena, signature),
               dimension_names(importer->arena, signature));
    }
}

static void check_shaped(Importer *importer, const Signature *signature, const char *name) {
    EACH (i, signature->inputs)
        if (string_equal(signature->inputs.items[i].wire->name, name)) return;
    refuse(importer, "--shape %s: the model's inputs are %s", name,
           input_names(importer->arena, signature));
}

static int tie_matches(Importer *importer, Signature *signature, const char *from, const char *to) {
    int count = 0;
    EACH (i, signature->inputs) {
        Input *input = &signature->inputs.items[i];
        const char *part = match_name(importer->arena, from, input->wire->name);
        for (int j = 0; part && j < signature->outputs.count; j++) {
            Output *output = &signature->outputs.items[j];
            if (!string_equal(part, match_name(importer->arena, to, output->name))) continue;
            if (input->next && input->next != output)
                refuse(importer, "--state ties two outputs to `%s`", input->wire->name);
            input->next = output;
            output->is_state = true;
            count++;
        }
    }
    return count;
}

static void tie_state(Importer *importer, Signature *signature, Define tie) {
    if (tie_matches(importer, signature, tie.name, tie.value) ||
        tie_matches(importer, signature, tie.value, tie.name))
        return;
    Names outputs = {0};
    EACH (i, signature->outputs)
        PUSH(importer->arena, outputs, signature->outputs.items[i].name);
    refuse(importer,
           "--state %s=%s names no input and output; the inputs are %s, and the outputs %s",
           tie.name, tie.value, input_names(importer->arena, signature),
           join_texts(importer->arena, outputs));
}

/* Adds the dimension that counts steps. It goes first among the entry's dimensions, because it is
 * the arguments' first axis. */
static void add_steps(Reader *reader) {
    Signature *signature = reader->signature;
    Dimension *steps =
        add_dimension(reader, NULL, map_get_string(&reader->taken, "T") ? "steps" : "T");
    for (int i = signature->dimensions.count - 1; i > 0; i--)
        signature->dimensions.items[i] = signature->dimensions.items[i - 1];
    signature->steps = signature->dimensions.items[0] = steps;
}

Signature read_signature(Importer *importer) {
    const OnnxOptions *options = importer->options;
    Signature signature = {.sample_rate = stated_rate(importer),
                           .shows_state = options->shows_state};
    Reader reader = {importer, .signature = &signature};
    reserve_words(&reader);
    EACH (i, importer->graph->inputs) {
        Input input = read_input(&reader, importer->graph->inputs.items[i]);
        if (input.wire->role == INPUT_ARGUMENT)
            PUSH(importer->arena, signature.inputs, input);
        else
            PUSH(importer->arena, signature.weights, input);
    }
    add_key(importer, &signature);
    read_outputs(importer, &signature);
    if (options->states.count) add_steps(&reader);
    EACH (i, options->dimensions)
        fix_dimension(importer, &signature, options->dimensions.items[i]);
    EACH (i, options->defines)
        apply_define(importer, &signature, options->defines.items[i]);
    EACH (i, options->shaped_inputs)
        check_shaped(importer, &signature, options->shaped_inputs.items[i]);
    int kept = 0;
    EACH (i, signature.inputs)
        if (!signature.inputs.items[i].wire->literal)
            signature.inputs.items[kept++] = signature.inputs.items[i];
    signature.inputs.count = kept;
    EACH (i, options->states)
        tie_state(importer, &signature, options->states.items[i]);
    return signature;
}

Dimension *settled(Dimension *dimension) {
    while (dimension && dimension->same)
        dimension = dimension->same;
    return dimension;
}

Dimension *open_dimension(const Signature *signature, const Size *size) {
    Dimension *dimension =
        size_is_variable(size) ? settled(find_dimension(signature, size_atom(size)->name)) : NULL;
    return dimension && dimension->size == NO_SIZE ? dimension : NULL;
}

/* Ranks a dimension. Of two equal dimensions, the one that the user is likelier to name is kept. */
static int standing(const Importer *importer, const Dimension *dimension) {
    if (is_streamed_input(importer, dimension)) return 2;
    return dimension->name != NULL;
}

bool learn_equality(Importer *importer, Signature *signature, Equality equality) {
    Dimension *left = open_dimension(signature, equality.left),
              *right = open_dimension(signature, equality.right);
    const Size *other = left ? equality.right : equality.left;
    if (left && right && left != right) {
        int lead = standing(importer, left) - standing(importer, right);
        if (lead > 0 || (!lead && equality.left->id < equality.right->id))
            right->same = left;
        else
            left->same = right;
    } else if ((left || right) && size_is_constant(other)) {
        (left ? left : right)->size = size_value(other);
    } else {
        PUSH(importer->arena, signature->equalities, equality);
        return false;
    }
    return true;
}

static bool is_in_arguments(const Signature *signature, const Dimension *dimension) {
    EACH (i, signature->inputs) {
        const Input *input = &signature->inputs.items[i];
        if (input->next && !signature->shows_state) continue;
        EACH (axis, input->shape)
            if (settled(input->shape.items[axis]) == dimension) return true;
    }
    return dimension == signature->steps || varies_by_step(signature, dimension);
}

bool fix_hidden_dimensions(Signature *signature) {
    bool has_changed = false;
    EACH (i, signature->dimensions) {
        Dimension *dimension = signature->dimensions.items[i];
        if (dimension->size != NO_SIZE || dimension->same || is_in_arguments(signature, dimension))
            continue;
        dimension->size = 1;
        has_changed = true;
    }
    return has_changed;
}

const char *extents_text(Arena *arena, const Input *input) {
    Names extents = {0};
    EACH (axis, input->shape) {
        const Dimension *extent = settled(input->shape.items[axis]);
        PUSH(arena, extents,
             extent->size == NO_SIZE ? extent->variable
                                     : string_format(arena, "%lld", (long long)extent->size));
    }
    return join_texts(arena, extents);
}
