/* The elaborator runs a model's source. Numbers, lists, modules, calls and loops are worked out on
 * the spot; each operation on a tensor is checked, then recorded in the tensor IR.
 *
 * A file's top level may compute tensors too, so it is run again at the start of each entry. The
 * runs agree on the parameters and dimensions, which only the first creates.
 *
 * No function here returns after an error: see bailout.h. */
#ifndef SLUICE_FRONTEND_SLC_ELABORATOR_H
#define SLUICE_FRONTEND_SLC_ELABORATOR_H

#include "frontend/c/import.h"
#include "frontend/contents.h"
#include "frontend/frontend.h"
#include "frontend/slc/object.h"
#include "ir/tensor/build.h"

/* What is kept of an ONNX file, beside the text that it was translated to. */
typedef struct Network {
    const Source *bytes;
    const Import *first_use; /* the statement whose settings it was translated with */
    Definition definition;   /* as a module; its name starts the names of its weights */
    Map weights;             /* the elements of each, by its name in the file */
} Network;

typedef struct File {
    const Source *source;
    const char *identity; /* its real path */
    Statements statements;
    const Scope *scope; /* once it has been run */
    bool is_running;
    bool is_c;        /* a C file has no statements, and one scope serves every run */
    Network *network; /* or NULL */
} File;

/* What is taken to be true of the run-time dimensions. Both lists only grow, so assigning an
 * earlier copy forgets what was added since. */
typedef struct Facts {
    VECTOR(Requirement) requirements;
    SizeList zeros; /* for each two sizes that must be equal, their difference */
} Facts;

/* What `use ... with` gives a constant in place of its default. */
typedef struct Setting {
    const char *name;
    const Object *value;
    Span span;
    bool is_taken;
} Setting;
typedef VECTOR(Setting) Settings;

/* A size that the data decides. */
typedef struct Decided {
    const Size *variable;
    const Size *most;    /* or NULL */
    const Size *unknown; /* what frontend/contents.h has for its count */
    Value *count;
    Span span;
} Decided;

typedef struct Elaborator {
    Arena *arena;
    Bailout bailout;
    const FrontendOptions *options;
    Module *module;
    Builder builder; /* its span is where errors point */

    VECTOR(File *) files; /* the model's own is first */
    const Scope *prelude; /* the parent of each file's scope */
    CImports imports;
    CSources c_sources; /* the imported C files, and their non-system headers */
    Names constant_names;
    Names overrides;         /* NAME=VALUE, for each default that -D or a config changed */
    Map setting_uses;        /* the uses of settings that the module has recorded */
    Settings settings;       /* for the file that is running */
    int parameters_declared; /* the count so far in this run of the top level */
    Map draws;               /* the set of parameters that `uniform` and `normal` have made */
    int64_t print_count;     /* the prints that have been met, recorded or not */
    int quiet_depth;         /* above 0 where prints are left out */
    bool is_in_entry;
    const struct BuildScope *entry_scope; /* of the entry's own block */
    VECTOR(Decided) decided;
    Map selections; /* see decided.c */
    Facts facts;
    Inspector inspector;

    const Span *caller;
    const char *scalar_carry; /* a carry whose shape isn't settled, for a hint in errors */
    int complex_depth;        /* above 0 while work is done on complex operands' parts, likewise */
    int depth;
    int64_t steps;
} Elaborator;

/* elaborator.c: errors, limits, and objects to and from C values. `what` names the thing that was
 * expected, as in "`axis`" or "an extent". */
_Noreturn void reject(Elaborator *e, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void reject_kind(Elaborator *e, const char *what, const char *wanted, const Object *got);
void point_at(Elaborator *e, Span span);
void spend_steps(Elaborator *e, int64_t count);
/* Any recursion whose depth the model controls goes between these two calls, which limit that
 * depth. */
void descend(Elaborator *e);
void ascend(Elaborator *e);

const Size *constant_size(Elaborator *e, int64_t value);
const Object *make_object(Elaborator *e, Object object);
const Object *make_none(void);
const Object *make_bool(bool truth);
const Object *make_size(Elaborator *e, const Size *size);
const Object *make_integer(Elaborator *e, int64_t integer);
const Object *make_real(Elaborator *e, double real);
const Object *make_list(Elaborator *e, Objects items);
const Object *make_pair(Elaborator *e, const Object *first, const Object *second);
const Object *make_tensor(Elaborator *e, Value *value);
const Object *make_element(Elaborator *e, Element element, bool is_complex);

bool expect_bool(Elaborator *e, const Object *object, const char *what);
const Size *expect_size(Elaborator *e, const Object *object, const char *what);
int64_t expect_integer(Elaborator *e, const Object *object, const char *what);
double expect_real(Elaborator *e, const Object *object, const char *what);
const char *expect_string(Elaborator *e, const Object *object, const char *what);
Objects expect_list(Elaborator *e, const Object *object, const char *what);
/* A number becomes a scalar tensor. */
Value *expect_tensor(Elaborator *e, const Object *object, const char *what);
/* Like expect_tensor, but it may be complex. */
const Object *as_tensor(Elaborator *e, const Object *object, const char *what);

/* suggest.c. A suggestion is "; did you mean `x`?", or empty. */
const char *suggest_among(Elaborator *e, const char *name, Names candidates);
void collect_names(Elaborator *e, const Scope *scope, Names *names);
/* Joins names into a text such as "a, b and c". */
const char *join_names(Elaborator *e, Names names);

/* digest.c */
void note_override(Elaborator *e, const char *name, const Object *value, const Object *fallback);
uint64_t digest_model(Elaborator *e);

/* evaluate.c */
const Object *evaluate(Elaborator *e, const Scope *scope, const Expression *expression);
/* Appends the item's value, or the values that it spreads. */
void evaluate_item(Elaborator *e, const Scope *scope, const Expression *item, Objects *values);
const Object *instance_field(Elaborator *e, const Object *instance, const char *name);
const Object *make_closure(Elaborator *e, const Scope *scope, const Definition *definition);

/* execute.c */
typedef struct Outcome {
    const Object *result; /* given by `return` or `next`; NULL if the block ran to its end */
    Span span;
} Outcome;

/* The variable that `yield` assigns, which no model can name. */
#define YIELDED "yield"
/* The prefix for the variable of an entry that shares its name with a constant. */
#define HIDDEN_ENTRY "entry "

Outcome execute(Elaborator *e, Scope *scope, Statements statements);
void assign_pattern(Elaborator *e, Scope *scope, const Expression *pattern, const Object *object);
void declare(Elaborator *e, Scope *scope, const char *name, const Object *object, Origin origin);

/* call.c */
typedef struct Arguments {
    Objects positional, keyword;
    Names keywords;
} Arguments;

const Object *call_object(Elaborator *e, const Object *callee, Arguments arguments);
/* Runs an entry's body in a scope that holds its arguments, and returns its named results. */
Objects run_entry_body(Elaborator *e, const Scope *arguments, const Definition *entry);

/* annotation.c */
/* Gives the type's unknown names the tensor's extents. */
void bind_extents(Elaborator *e, Scope *scope, const Expression *type, const Object *object);
const Object *check_type(Elaborator *e, const Scope *scope, const Expression *type,
                         const Object *object, const char *what);
/* Adds an argument of this type to the open block. A complex one is passed as pairs. */
const Object *declare_argument(Elaborator *e, const Scope *scope, const Formal *formal);

/* facts.c. To `assume` something is to prove it, or else to have it checked on entry; the answer is
 * false if it can never hold. */
bool assume_at_most(Elaborator *e, const Size *left, const Size *right);
bool known_equal(Elaborator *e, const Size *left, const Size *right);
/* Like known_equal, for extents that have to be equal. A trial run assumes that they are, and so
 * does any run if the data decides one. */
bool extents_agree(Elaborator *e, const Size *left, const Size *right);
void execute_require(Elaborator *e, const Scope *scope, const Statement *statement);

/* shapes.c */
const char *type_text(Elaborator *e, const Value *value);
void check_size(Elaborator *e, const Size *size);
void check_rank(Elaborator *e, int rank);
void check_shape(Elaborator *e, const Shape *shape);
const Size *expect_extent(Elaborator *e, const Object *object, const char *what);
Shape expect_shape(Elaborator *e, const Object *object);
/* Reads one of `rank` axes. A negative number counts from the end. */
int expect_axis(Elaborator *e, const Object *object, int rank);
/* An axis or a list of distinct axes, in the order given. */
Axes expect_axes(Elaborator *e, const Object *object, int rank);
const Object *make_shape(Elaborator *e, const Shape *shape, int first, int end);
bool shapes_known_equal(Elaborator *e, const Shape *left, const Shape *right);
/* Widens `shape` by NumPy's rule, if the two fit. */
bool broadcast_with(Elaborator *e, Shape *shape, const Shape *other);
/* Like broadcast_with, for two shapes that one variable may have, after an `if` or in a loop. */
bool join_alternatives(Elaborator *e, Shape *shape, const Shape *other);
/* The shape that numbers and tensors broadcast to together. */
Shape common_shape(Elaborator *e, Objects operands, const char *what);
bool broadcasts_to(Elaborator *e, const Shape *from, const Shape *to);
/* Broadcasts a value to a shape, which it must fit. */
Value *stretch(Elaborator *e, Value *value, Shape shape);

/* promotion.c */
Element wider_element(Element left, Element right);
/* Whether it is a number, or a tensor that stands for one; and whether that is a float. */
bool acts_as_number(const Object *object);
bool acts_as_real(const Object *object);
/* A tensor that stands for a number. If `as_double` is NULL, `value` has all of its digits. */
const Object *make_number_tensor(Elaborator *e, Value *value, Value *as_double);
/* An f32 tensor, which stands for a number if it is made from one. */
const Object *to_float_tensor(Elaborator *e, const Object *numeric);
/* The element type that numbers and tensors are promoted to together. */
Element common_element(Elaborator *e, Objects operands, const char *what);
/* The element type of a number or a tensor, real or complex, as an object. */
const Object *element_of(Elaborator *e, const Object *arithmetic);
/* False for an integer that would wrap, and for a finite number that overflows a half. */
bool holds_constant(Element element, const Object *constant);
Scalar constant_scalar(Elaborator *e, const Object *constant, Element element);
Value *to_element(Elaborator *e, const Object *numeric, Element element);
/* Converts to f32, for work that has no other type. An f64 is refused, since it would lose digits.
 */
Value *to_single(Elaborator *e, const Object *numeric, const char *what);
Shape shape_of(const Object *arithmetic);

#define OBJECTS(...)                                                                               \
    ((Objects){(const Object *[]){__VA_ARGS__},                                                    \
               sizeof((const Object *[]){__VA_ARGS__}) / sizeof(const Object *), 0})

/* trees.c. The leaves of nested lists are their items, at any depth, that aren't lists. */
Objects leaves_of(Elaborator *e, const Object *object);
const Object *with_leaves(Elaborator *e, const Object *object, Objects leaves);
/* The same, with a complex leaf's two parts in its place. */
Objects real_leaves_of(Elaborator *e, const Object *object);
const Object *with_real_leaves(Elaborator *e, const Object *object, Objects leaves);
/* The tensors among the real leaves. */
Values tensors_in(Elaborator *e, const Object *object);
/* The object with the first of `values` in place of its tensors. */
const Object *with_tensors(Elaborator *e, const Object *object, Values values);
const Object *call_in_region(Elaborator *e, const Object *function, Objects arguments);
typedef VECTOR(Op *) Ops;
/* All the operations that the values are computed from, in the order in which they were built. */
Ops ops_behind(Elaborator *e, Values values);

/* builtin_control.c. Between these two, a count from the data is a size; the call fails with the
 * message unless it is in 0..most. */
Bind begin_sized(Elaborator *e, const Object *count, const Size *most, const char *message);
Values end_sized(Elaborator *e, Bind bind, Values results);

/* decided.c. The size that an unknown integer has been made, or NULL. */
const Size *decided_size_of(const Elaborator *e, Number number);
bool mentions_decided(const Elaborator *e, const Size *size);
/* sized_regions.c: ends the entry's block, and makes that the function's body. */
void end_entry(Elaborator *e, Function *function, Values results);

/* arithmetic.c: elementwise operations on numbers and tensors. `what` names the operation. */
const Object *apply_unary(Elaborator *e, ScalarOp op, const Object *operand, const char *what);
const Object *apply_binary(Elaborator *e, ScalarOp op, const Object *left, const Object *right,
                           const char *what);
const Object *apply_power(Elaborator *e, const Object *base, const Object *exponent);
const Object *apply_select(Elaborator *e, const Object *condition, const Object *if_true,
                           const Object *if_false);

/* complex.c */
/* The parts are real numbers or tensors, which are broadcast together. */
const Object *make_complex(Elaborator *e, const Object *real, const Object *imaginary);
/* One part of a number or a tensor, real or complex, or of each one in nested lists. */
const Object *complex_part(Elaborator *e, const Object *object, Part part);
/* The cast `c64(x)`. */
const Object *to_complex(Elaborator *e, const Object *object);
/* In memory, a complex tensor is an f32 tensor with a last axis for the two parts. `parameter` is
 * the one that the pairs are, or NULL. */
Shape shape_of_pairs(Elaborator *e, Shape shape);
Value *to_pairs(Elaborator *e, const Object *object);
const Object *from_pairs(Elaborator *e, Value *pairs, Parameter *parameter);
/* These give NULL unless an operand is complex and the operation has a meaning for it. */
const Object *call_on_complex(Elaborator *e, const Object *callee, const Object *const *arguments);
const Object *apply_to_complex(Elaborator *e, TokenKind op, Objects operands, const char *what);

/* operators.c */
const Object *apply_prefix(Elaborator *e, TokenKind op, const Object *operand);
const Object *apply_infix(Elaborator *e, TokenKind op, const Object *left, const Object *right);

/* indexing.c */
const Object *evaluate_index(Elaborator *e, const Scope *scope, const Expression *expression);
Value *merge_at(Elaborator *e, ScalarOp merge, Value *table, Value *indices, const Object *updates,
                int axis);
Value *take_along(Elaborator *e, Value *table, Value *indices, int axis);

/* contraction.c */
Value *contract_matrices(Elaborator *e, const Object *left, const Object *right);
Value *contract_by_formula(Elaborator *e, const char *formula, Objects operands);

/* recur.c and branch.c */
Value *expect_condition(Elaborator *e, const Object *condition);
const Object *evaluate_recur(Elaborator *e, const Scope *scope, const Recur *recur);
/* `rest` is what follows the statement in its block. */
Outcome execute_if(Elaborator *e, Scope *scope, const Statement *statement, Statements rest);
const Object *evaluate_conditional(Elaborator *e, const Scope *scope, const Expression *expression);

/* files.c */
/* Runs the prelude and the model's top level, in the block that is open. */
const Scope *run_model_file(Elaborator *e);
const Scope *run_library_file(Elaborator *e, const char *name);
/* Given the real path of a file in the standard library or the zoo, returns a name such as
 * "std/nn.slc". Otherwise NULL. */
const char *path_in_library(Elaborator *e, const char *identity);
/* `use` is the statement that asks for the file, or NULL. */
File *add_file(Elaborator *e, const Source *source, const Import *use, Settings settings);
void execute_use(Elaborator *e, Scope *scope, const Import *import);
const Object *exported_object(Elaborator *e, const Scope *file, const char *name);

/* networks.c */
/* Sets the file's `network`, and returns the text that stands for its bytes. */
const Source *translate_network(Elaborator *e, File *file, const Import *use, Settings settings);
/* Makes a module of the file, which has been run, and gives its parameters their values. */
const Object *make_network(Elaborator *e, const File *file);

/* foreign.c */
bool is_c_path(const char *path);
const Scope *import_c_file(Elaborator *e, const Source *source);

/* settings.c */
void check_constant(Elaborator *e, const Object *value, const char *what);
/* Reads a constant's value from text, as the type of its default. `file` is where the text comes
 * from, or NULL for -D. */
const Object *read_define(Elaborator *e, const Define *define, const Object *fallback,
                          const char *file);
void execute_const(Elaborator *e, Scope *scope, const Statement *statement);
void execute_dim(Elaborator *e, Scope *scope, const Statement *statement);
Settings evaluate_settings(Elaborator *e, const Scope *scope, Expressions given);
void check_settings_taken(Elaborator *e, Settings settings, const Scope *file);
void check_defines(Elaborator *e);
Bindings fixed_dimensions(Elaborator *e);

/* builtin_config.c. Returns the config's setting, or `absent` if the config lacks it, or `fallback`
 * if there is no config. */
const Object *configured_value(Elaborator *e, const char *pattern, const Object *fallback,
                               const Object *absent, const Object *null);
const char *setting_text(Elaborator *e, const Object *value);

/* initial.c. A distribution is a parameter with just a name, a type and an initializer. */
Value *make_draw(Elaborator *e, Parameter distribution);
void check_no_draws(Elaborator *e, const Block *block);
void set_initial_values(Elaborator *e, Parameter *parameter, const Object *init);

/* builtin_print.c. If a statement is a call of `print`, this runs it and returns true. Unless the
 * print is recorded, its arguments aren't evaluated, so they leave no trace in the module. */
bool execute_print(Elaborator *e, const Scope *scope, const Expression *call);
/* Like call_in_region, but the function's prints are left out. */
const Object *call_quietly(Elaborator *e, const Object *function, Objects arguments);
/* Calls the function again for its prints alone, if `print_count` has grown from `before`. */
void repeat_for_prints(Elaborator *e, const Object *function, Objects arguments, int64_t before);

/* parameters.c. `init` may be NULL. */
const Object *declare_parameter(Elaborator *e, Parameter parameter, const Object *init);
const Object *respell(Elaborator *e, const Object *object, const Object *spellings);
void name_parameters(Elaborator *e);

/* builtin_known.c */
_Noreturn void reject_unknown(Elaborator *e, const char *what, const Contents *contents);
/* Whether this is a trial run, and is currently in the model's own file rather than the library. */
bool is_in_trial_run(const Elaborator *e);
void note_trial_assignment(Elaborator *e, const char *name, const Object *object);

/* builtin_record.c. Of two fields with one name, the last counts. */
const Object *make_record(Elaborator *e, Names names, Objects values);
const Object *call_record(Elaborator *e, Arguments arguments);

/* update.c. This also ends the block in which the file has just been run. */
Function *elaborate_update(Elaborator *e, const Scope *file);

/* entry.c and specialize.c */
void elaborate_entries(Elaborator *e);
/* Adds the variables that the sizes in a block mention. */
void collect_block_variables(const Block *block, SizeList *variables);
void specialize_module(Elaborator *e, Bindings fixed);

#endif
