/* The built-in functions: those that can't be written in the language. The rest are in
 * models/std/prelude.slc. */
#ifndef SLUICE_FRONTEND_SLC_BUILTIN_H
#define SLUICE_FRONTEND_SLC_BUILTIN_H

#include "frontend/slc/elaborator.h"

typedef struct Builtin Builtin;

/* `arguments` are in the signature's order. An optional argument that is missing, or `none`, is
 * NULL. */
typedef const Object *BuiltinFunction(Elaborator *e, const Builtin *builtin,
                                      const Object *const *arguments);

struct Builtin {
    const char *name;
    const char *signature; /* as in "x axis? ...rest" */
    BuiltinFunction *run;  /* NULL for `record`, whose arguments may have any names */
    int variant;           /* tells apart the built-ins that share one `run` */
};

/* Each table ends with a zeroed row. */
extern const Builtin compile_time_builtins[], math_builtins[], tensor_builtins[],
    gradient_builtins[], record_builtins[], control_builtins[], stream_builtins[],
    config_builtins[], known_builtins[], decided_builtins[], print_builtins[], complex_builtins[];

const Object *make_builtin(Elaborator *e, const Builtin *builtin);
const Scope *builtin_scope(Elaborator *e);
/* A cast such as `f32(x)`, where x is a number, a tensor, or nested lists of them. */
Value *cast_object(Elaborator *e, const Object *object, Element element);

#endif
