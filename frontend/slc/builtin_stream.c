/* `stream`: a function's streaming form, inside the language.
 *
 * The function is elaborated on its own, and the stream pass derives its forms at once, since the
 * state's shapes must be known. Each call then inlines a form. The state is a list: the position,
 * and the forms' tensors. */
#include "frontend/slc/builtin.h"
#include "ir/tensor/rewrite.h"

typedef struct Stream {
    const Function *whole, *forms[ROLE_COUNT];
    const Object *result; /* the function's result, kept for its nested structure */
    const Size *capacity; /* or NULL */
} Stream;

/* A field of the record that `stream` gives. */
typedef struct StreamCall {
    Builtin builtin; /* first, so that a pointer to it also points to this record */
    const Stream *stream;
} StreamCall;

static Objects declare_arguments(Elaborator *e, const Object *closure, Function *function) {
    Objects arguments = {0};
    const Scope *scope = scope_create(e->arena, closure->view);
    EACH (i, closure->definition->arguments) {
        const Formal *formal = &closure->definition->arguments.items[i];
        if (!formal->type)
            reject(e, "`stream` needs the type of each argument, as in `%s: f32[B, T]`",
                   formal->name);
        PUSH(e->arena, arguments, declare_argument(e, scope, formal));
        PUSH(e->arena, function->argument_names, formal->name);
        if (LAST(arguments)->kind == OBJECT_COMPLEX)
            PUSH(e->arena, function->complex_names, formal->name);
    }
    return arguments;
}

/* Copies a block so that it captures nothing: it gets its own copy of the weights and constants
 * that it uses. */
static Block *close_block(Elaborator *e, const Block *open) {
    Rewriter copier = {.builder = &e->builder};
    Values captures = block_captures(e->arena, open);
    block_begin_closed(&e->builder);
    Values arguments = block_arguments_like(&e->builder, open->arguments);
    EACH (i, captures)
        rewrite_early(&copier, captures.items[i]);
    Block *closed = block_end(&e->builder, rewrite_inline(&copier, open, arguments));
    if (block_captures(e->arena, closed).count)
        reject(e, "a streamed function can use weights and constants from outside, but no other "
                  "tensors; make those its arguments");
    return closed;
}

/* Moves the requirements on the streamed dimension from the enclosing entry to the streamed
 * function. */
static void take_requirements(Elaborator *e, Facts before, Function *function, const Size *along) {
    Facts after = e->facts;
    e->facts = (Facts){.zeros = before.zeros};
    EACH (i, after.requirements) {
        Requirement requirement = after.requirements.items[i];
        bool is_along = size_mentions(requirement.margin, along);
        if (is_along) PUSH(e->arena, function->requirements, requirement);
        if (!is_along || i < before.requirements.count)
            PUSH(e->arena, e->facts.requirements, requirement);
    }
}

/* Names the tensors in the function's result, and returns them. Complex ones become pairs. */
static Values declare_results(Elaborator *e, const Object *result, Function *function) {
    Objects leaves = leaves_of(e, result);
    Values values = {0};
    EACH (i, leaves) {
        const Object *leaf = leaves.items[i];
        if (!object_is_tensor(leaf)) continue;
        PUSH(e->arena, function->result_names, string_format(e->arena, "result.%d", values.count));
        PUSH(e->arena, values, leaf->kind == OBJECT_COMPLEX ? to_pairs(e, leaf) : leaf->value);
        if (leaf->kind == OBJECT_COMPLEX)
            PUSH(e->arena, function->complex_names, LAST(function->result_names));
    }
    return values;
}

static void derive_forms(Elaborator *e, Stream *stream, const Object *closure, const Size *along) {
    Function *function = NEW(e->arena, Function);
    *function = (Function){closure->definition->name, ROLE_WHOLE, e->module->dimensions,
                           .span = e->builder.span};
    Facts before = e->facts;
    block_begin(&e->builder);
    stream->result = call_quietly(e, closure, declare_arguments(e, closure, function));
    function->body =
        close_block(e, block_end(&e->builder, declare_results(e, stream->result, function)));
    check_no_draws(e, function->body);
    take_requirements(e, before, function, along);
    stream->whole = function;
    Error refusal = {.arena = e->arena};
    if (!e->options->derive_stream) reject(e, "this program was built without the stream pass");
    if (!e->options->derive_stream(e->options->stream_context, e->module, function, along,
                                   stream->forms, &refusal))
        bail_out(&e->bailout, refusal.span, "%s", refusal.message);
    const Function *flush = stream->forms[ROLE_FLUSH], *push = stream->forms[ROLE_PUSH];
    if (push->written &&
        (!size_is(flush->written, 0) || size_mentions(push->written, push->position)))
        reject(e, "this function's results are delayed or strided, so a push's would have no fixed "
                  "shape");
    if (push->capacity && !stream->capacity)
        reject(e, "this function keeps a cache, so its stream needs a `capacity`");
}

/* One call of a streaming form, with the sizes that replace the form's variables. */
typedef struct Inlining {
    const Function *form;
    const Size *variables[3], *substitutes[3];
} Inlining;

/* Substitutes the variables in order, since a later substitute may mention an earlier variable. */
static const Size *substituted(const Inlining *inlining, const Size *size) {
    for (int i = 0; i < COUNT_OF(inlining->variables); i++)
        if (inlining->variables[i] && inlining->substitutes[i])
            size = size_substitute(size, inlining->variables[i], inlining->substitutes[i]);
    return size;
}

static Values inline_form(Elaborator *e, const Inlining *inlining, Values arguments) {
    const Function *form = inlining->form;
    const Block *body = form->body;
    for (int i = 0; i < COUNT_OF(inlining->variables); i++) {
        Rewriter rewriter = {&e->builder, .variable = inlining->variables[i],
                             .substitute = inlining->substitutes[i]};
        if (rewriter.variable && rewriter.substitute) body = rewrite_block(&rewriter, body);
    }
    EACH (i, arguments) {
        const Type *wanted = &body->arguments.items[i]->type;
        if (arguments.items[i]->type.element != wanted->element ||
            !shapes_known_equal(e, &arguments.items[i]->type.shape, &wanted->shape))
            reject(e, "the stream's `%s` is %s, but is given %s", form->argument_names.items[i],
                   type_string(e->arena, wanted), type_text(e, arguments.items[i]));
        arguments.items[i] = stretch(e, arguments.items[i], wanted->shape);
    }
    EACH (i, form->requirements)
        if (!assume_at_most(e, constant_size(e, 0),
                            substituted(inlining, form->requirements.items[i].margin)))
            reject(e, "the stream needs %s", form->requirements.items[i].text);
    return rewrite_inline(&(Rewriter){.builder = &e->builder}, body, arguments);
}

/* Picks the inputs that a form reads. A push is given the arguments that have the streamed
 * dimension, and the other forms the rest. */
static Values choose_inputs(Elaborator *e, const Stream *stream, Role role, Objects given) {
    const Function *whole = stream->whole, *form = stream->forms[role];
    Values inputs = {0};
    int count = 0;
    EACH (i, whole->body->arguments) {
        if (shape_mentions(&whole->body->arguments.items[i]->type.shape, form->along) !=
            (role == ROLE_PUSH))
            continue;
        const char *name = whole->argument_names.items[i];
        if (count < given.count && strings_contain(form->argument_names, name))
            PUSH(e->arena, inputs,
                 function_is_complex(whole, name)
                     ? to_pairs(e, given.items[count])
                     : expect_tensor(e, given.items[count], "an argument"));
        count++;
    }
    if (count != given.count)
        reject(e, "`%s` takes the function's %d argument%s %s %s, but is given %d", role_name(role),
               count, count == 1 ? "" : "s", role == ROLE_PUSH ? "with" : "without",
               size_string(form->along), given.count);
    return inputs;
}

static const Object *make_state(Elaborator *e, Value *position, Values tensors) {
    Objects state = {0};
    PUSH(e->arena, state, make_tensor(e, position));
    EACH (i, tensors)
        PUSH(e->arena, state, make_tensor(e, tensors.items[i]));
    return make_list(e, state);
}

static const Object *builtin_reset(Elaborator *e, const Builtin *builtin,
                                   const Object *const *arguments) {
    const Stream *stream = ((const StreamCall *)builtin)->stream;
    const Function *form = stream->forms[ROLE_RESET];
    Inlining inlining = {
        form, {form->capacity, form->position}, {stream->capacity, constant_size(e, 0)}};
    Values state =
        inline_form(e, &inlining, choose_inputs(e, stream, ROLE_RESET, arguments[0]->items));
    return make_state(e, build_size(&e->builder, constant_size(e, 0)), state);
}

static const Size *length_pushed(Elaborator *e, const Function *push, Values pieces) {
    if (!pieces.count)
        reject(e, "the function has no argument along %s to push", size_string(push->along));
    const Value *declared = push->body->arguments.items[0];
    int axis = 0;
    while (value_extent(declared, axis) != push->along)
        axis++;
    if (value_rank(pieces.items[0]) != value_rank(declared))
        reject(e, "%s is no piece of %s", type_text(e, pieces.items[0]), type_text(e, declared));
    const Size *length = value_extent(pieces.items[0], axis);
    if (!assume_at_most(e, constant_size(e, push->along->range.least), length))
        reject(e, "this piece is shorter than %s may be", size_string(push->along));
    return length;
}

/* Arranges a form's results. If they are all of the function's results, they keep its structure.
 * Otherwise they are a flat list, or a single tensor. */
static const Object *arrange_results(Elaborator *e, const Stream *stream, const Function *form,
                                     Values values) {
    Objects items = {0};
    EACH (i, values)
        PUSH(e->arena, items,
             function_is_complex(stream->whole, form->result_names.items[i])
                 ? from_pairs(e, values.items[i], NULL)
                 : make_tensor(e, values.items[i]));
    if (values.count == stream->whole->body->results.count)
        return with_tensors(e, stream->result, tensors_in(e, make_list(e, items)));
    return items.count == 1 ? items.items[0] : make_list(e, items);
}

static const Object *builtin_push_or_query(Elaborator *e, const Builtin *builtin,
                                           const Object *const *arguments) {
    const Stream *stream = ((const StreamCall *)builtin)->stream;
    Role role = (Role)builtin->variant;
    const Function *form = stream->forms[role];
    Values state = tensors_in(e, arguments[0]),
           inputs = choose_inputs(e, stream, role, arguments[1]->items);
    if (state.count != form->state_count + 1)
        reject_kind(e, "`state`", "this stream's state", arguments[0]);
    const Size *length = role == ROLE_PUSH ? length_pushed(e, form, inputs) : constant_size(e, 0);
    values_append(e->arena, &inputs, values_part(state, 1, state.count));
    if (!form->body->results.count) reject(e, "this stream has no results to %s", role_name(role));
    const Size *most = constant_size(e, form->along->range.most);
    if (form->capacity) most = size_min(most, stream->capacity);
    Bind position =
        begin_sized(e, make_tensor(e, state.items[0]), size_subtract(most, length),
                    "the stream is full: it would take more positions than its capacity");
    Inlining inlining = {form,
                         {form->along, form->capacity, form->position},
                         {length, stream->capacity, position.size}};
    Values results = end_sized(e, position, inline_form(e, &inlining, inputs));
    int outputs = function_output_count(form);
    const Object *given = arrange_results(e, stream, form, values_part(results, 0, outputs));
    if (role == ROLE_QUERY) return given;
    Value *next =
        build_binary(&e->builder, SCALAR_ADD, state.items[0], build_size(&e->builder, length));
    return make_pair(e, make_state(e, next, values_part(results, outputs, results.count)), given);
}

static const Object *builtin_stream(Elaborator *e, const Builtin *builtin,
                                    const Object *const *arguments) {
    static const Builtin calls[] = {
        {"reset", "...inputs", builtin_reset, ROLE_RESET},
        {"push", "state ...pieces", builtin_push_or_query, ROLE_PUSH},
        {"query", "state ...inputs", builtin_push_or_query, ROLE_QUERY}};
    (void)builtin;
    if (!e->is_in_entry) reject(e, "`stream` belongs inside an entry");
    if (arguments[0]->kind != OBJECT_CLOSURE)
        reject_kind(e, "`function`", "a function or an entry", arguments[0]);
    const Size *along = expect_size(e, arguments[1], "`along`");
    if (!size_is_variable(along)) reject_kind(e, "`along`", "a run-time dimension", arguments[1]);
    Stream *stream = NEW(e->arena, Stream);
    if (arguments[2]) stream->capacity = expect_extent(e, arguments[2], "`capacity`");
    derive_forms(e, stream, arguments[0], along);
    Names names = {0};
    Objects fields = {0};
    for (int i = 0; i < COUNT_OF(calls); i++) {
        const StreamCall *call =
            arena_copy(e->arena, &(StreamCall){calls[i], stream}, sizeof(StreamCall));
        PUSH(e->arena, names, calls[i].name);
        PUSH(e->arena, fields, make_builtin(e, &call->builtin));
    }
    return make_record(e, names, fields);
}

const Builtin stream_builtins[] = {
    {"stream", "function along capacity?", builtin_stream, 0},
    {0},
};
