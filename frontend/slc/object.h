/* What expressions evaluate to, and the scopes that name them. Only a tensor exists at run time:
 * every other object is used up while compiling. Objects never change. */
#ifndef SLUICE_FRONTEND_SLC_OBJECT_H
#define SLUICE_FRONTEND_SLC_OBJECT_H

#include "frontend/slc/syntax.h"
#include "ir/tensor/tensor.h"

typedef struct Object Object;
typedef struct Scope Scope;
typedef VECTOR(const Object *) Objects;

typedef enum ObjectKind {
    OBJECT_NONE,
    OBJECT_BOOL,
    OBJECT_INTEGER, /* a constant, or a size that depends on run-time dimensions */
    OBJECT_REAL,
    OBJECT_TENSOR,
    OBJECT_COMPLEX, /* a complex number or tensor: see complex.c */
    OBJECT_STRING,
    OBJECT_LIST,
    OBJECT_ELEMENT,
    OBJECT_BUILTIN,
    OBJECT_CLOSURE,  /* a function, an entry, or a module yet to be given its arguments */
    OBJECT_INSTANCE, /* a module with its fields */
    OBJECT_FILE,
    OBJECT_UNUSABLE /* held by a name that can't be read; `text` says why */
} ObjectKind;

typedef enum Part { PART_REAL, PART_IMAGINARY, PART_COUNT } Part;

/* The name of the complex element type, which only the front end has. */
#define COMPLEX_NAME "c64"

/* A scope as it was after `time` assignments. */
typedef struct ScopeView {
    const Scope *scope;
    int time;
} ScopeView;

struct Object {
    ObjectKind kind;
    const Names *spellings; /* given by `as`; else NULL */
    union {
        bool truth;
        const Size *size;
        double real;
        const char *text;
        Objects items;
        struct {
            Element element;
            bool is_complex; /* set for c64, whose `element` is that of its parts */
        };
        struct {
            Value *value; /* a complex tensor has one only if it was made from pairs: those */
            /* Set if the tensor stands for a number that only run time knows, such as 1 / T. It is
             * that number in double precision. */
            Value *as_double;
            Parameter *parameter; /* set if the tensor is a parameter, just as it was declared */
            const Object
                *parts[PART_COUNT]; /* if complex: two floats, or f32 tensors of one shape */
        };
        struct {
            const struct Builtin *builtin;
            Formals formals;
        };
        /* A closure's scope is where it was defined; an instance's or a file's holds its fields. */
        struct {
            const Definition *definition;
            ScopeView view;
        };
    };
};

/* Describes an object for a message, as in "the integer 3" or "a tensor f32[B, 4]". */
const char *object_describe(Arena *arena, const Object *object);
/* The object's text when it is interpolated into a string. */
const char *object_text(Arena *arena, const Object *object);
bool object_is_number(const Object *object);   /* a bool, an integer or a real */
bool object_is_constant(const Object *object); /* a number that is known now */
bool object_is_numeric(const Object *object);  /* a number or a tensor */
/* Those three are false for all that is complex, and these aren't. */
bool object_is_arithmetic(const Object *object); /* a number or a tensor */
bool object_is_tensor(const Object *object);
/* The parameter that the object is, just as it was declared, or NULL. */
Parameter *object_parameter(const Object *object);

typedef enum Origin { ORIGIN_ASSIGNED, ORIGIN_DECLARED, ORIGIN_IMPORTED } Origin;

typedef struct Variable {
    const char *name;
    Origin origin;
    VECTOR(struct Assignment) history;
} Variable;

struct Scope {
    ScopeView parent;
    VECTOR(Variable *) variables; /* in order of first assignment */
    Map index;                    /* by name, once there are many */
    int time;
    bool is_file;
};

Scope *scope_create(Arena *arena, ScopeView parent);
ScopeView scope_now(const Scope *scope);
Variable *scope_assign(Arena *arena, Scope *scope, const char *name, const Object *object);
/* These two look at the scope's own variables, and give NULL if there is no such one. */
Variable *scope_find(const Scope *scope, const char *name);
const Object *scope_get(const Scope *scope, const char *name);
/* Looks a name up in the scope and its parents. Inside a function, a name has the value that it had
 * when the function was defined. A variable that is assigned only afterwards is visible if the file
 * has no other of that name, and a function that is defined afterwards is always visible. */
const Object *scope_lookup(const Scope *scope, const char *name);

#endif
