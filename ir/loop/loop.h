/* The loop IR: a whole program, exported functions included, as structured code over scalars,
 * vectors and memory. Every decision has been made; a back end only spells it.
 *
 * Values are in SSA form. What changes from one iteration to the next lives in a variable. */
#ifndef SLUICE_IR_LOOP_LOOP_H
#define SLUICE_IR_LOOP_LOOP_H

#include "ir/target/target.h"
#include "support/map.h"
#include "support/scalar.h"
#include "support/vector.h"

typedef enum Machine {
    MACHINE_VOID,
    MACHINE_BOOL, /* a condition, or a mask of lanes; never in memory */
    MACHINE_U8,
    MACHINE_U16,
    MACHINE_I8,
    MACHINE_I16,
    MACHINE_I32,
    MACHINE_I64,
    MACHINE_SIZE, /* size_t: unsigned, and as wide as a pointer */
    MACHINE_F32,
    MACHINE_F64,
    MACHINE_POINTER,
    MACHINE_COUNT
} Machine;

/* Vectors are of F32, I32 or BOOL, and on a target with wide lanes also of F64 or I64. They have
 * exactly their function's target's lanes. */
typedef struct LoopType {
    Machine machine;
    bool is_vector;
    /* The remaining fields are for pointers. A pointee of VOID can't be loaded, and one of POINTER
     * is `const void *`. */
    Machine pointee;
    bool is_const;
    const char *spelling; /* the type's name in C, where the header has its own; else NULL */
} LoopType;

typedef struct Field {
    const char *name; /* an identifier of C and C++ */
    LoopType type;
    const char *comment; /* any text, or NULL */
} Field;

/* A C structure. */
typedef struct Record {
    const char *name;
    VECTOR(Field) fields;
} Record;

typedef struct LoopOp LoopOp;
typedef struct LoopFunction LoopFunction;
typedef VECTOR(LoopOp *) LoopOps;

/* A list that lives to the end of the enclosing block, and is copied if it grows. */
#define LOOP_OPS(...)                                                                              \
    ((LoopOps){(LoopOp *[]){__VA_ARGS__}, sizeof((LoopOp *[]){__VA_ARGS__}) / sizeof(LoopOp *), 0})

/* Operands are listed in (parentheses) and other fields in `backquotes`. Unless it says otherwise,
 * an operation's operands all have its own type. Indices and counts are I64. */
typedef enum LoopKind {
    /* Values that are in no block. */
    LOOP_CONSTANT, /* `constant` in every lane; an F32 is already rounded; a pointer is null */
    LOOP_LANES,    /* the I32 vector 0, 1, 2, ... */
    LOOP_STRING,   /* `text` */
    LOOP_KERNELS,  /* the source of the module's `kernels`, as a string */
    LOOP_ADDRESS,  /* of `function` */
    LOOP_ARGUMENT, /* of the function, or the counter of a loop */

    /* Pure operations. Floats follow IEEE 754, and nothing is contracted or reordered. Integers
     * wrap if `wraps`, and otherwise never overflow. */
    LOOP_ADD,
    LOOP_SUBTRACT,
    LOOP_MULTIPLY,
    LOOP_DIVIDE, /* integers: scalar only, towards zero, and never by zero or overflowing */
    LOOP_NEGATE, /* floats */
    LOOP_SQRT,
    LOOP_ROUND, /* a vector of F32, to the nearest integers, ties to even; only if the target has it
                 */
    LOOP_FMA,   /* (a, b, c): a * b + c, rounded once; only if the target has it */
    LOOP_DOT,   /* the Dot `number` on I32; only if the target has it */
    LOOP_MIN,   /* (a, b): a < b ? a : b, exactly so */
    LOOP_MAX,   /* (a, b): a > b ? a : b, exactly so */
    LOOP_AND,   /* these three: integers or BOOL */
    LOOP_OR,
    LOOP_XOR,
    LOOP_SHIFT_LEFT,   /* these three: by less than the width; bits may fall off */
    LOOP_SHIFT_RIGHT,  /* brings in zeros */
    LOOP_SHIFT_SIGNED, /* brings in the sign */
    LOOP_EQUAL,        /* these four give BOOL; pointers may be compared for equality */
    LOOP_NOT_EQUAL,
    LOOP_LESS,
    LOOP_LESS_EQUAL,
    LOOP_SELECT, /* (BOOL of the same width, if true, if false) */
    /* By value, between number types or from a pointer to SIZE. A float that becomes an integer
     * fits, and is truncated; an integer that doesn't fit wraps. Never to or from BOOL. */
    LOOP_CONVERT,
    LOOP_BITCAST,    /* between F32 and I32, or F64 and I64 */
    LOOP_SPLAT,      /* (scalar) in every lane */
    LOOP_SWAP_LANES, /* (vector): lane i is the operand's lane i ^ `number` */
    LOOP_SHUFFLE, /* (two F32 vectors): each lane is the one of theirs that loop_source_lane gives
                   */
    LOOP_FIRST_LANE,      /* (vector) */
    LOOP_OFFSET,          /* (any pointer, bytes), as a pointer of this operation's type */
    LOOP_ADVANCE,         /* (pointer, elements) */
    LOOP_SIZE_OF,         /* `record`, as a SIZE */
    LOOP_SUPPORTS,        /* BOOL: whether the processor runs the target `number` */
    LOOP_SUPPORTS_HALVES, /* BOOL: whether an x86 processor has F16C, to load vectors of F16 */

    /* Memory, aligned to its element only. A vector is consecutive elements. With a
     * count, from 1 to the lanes, only that many are touched and the rest load as zero. A whole
     * vector of I32 may also be loaded from integers of 8 or 16 bits, and be stored in them, which
     * wraps. One of F32 may be loaded from the U16s of halves, if the target has them. */
    LOOP_LOAD,     /* (pointer, index[, count]); if `is_invariant`, no store here changes it */
    LOOP_STORE,    /* (pointer, index, value[, count]) */
    LOOP_PREFETCH, /* (pointer, index): a hint that this element is wanted soon; not on the generic
                      target */
    /* A pointer to `number` elements, or one `record`, on the stack. If it `is_shared`, it is in a
     * GPU kernel's own block, and the threads of a group all have the same one. */
    LOOP_LOCAL,
    LOOP_GET_FIELD, /* (pointer to `record`): field `number` */
    LOOP_SET_FIELD, /* (pointer to `record`, value): field `number` */
    LOOP_VARIABLE,  /* (first value); only read and assigned */
    LOOP_READ,      /* (variable) */
    LOOP_ASSIGN,    /* (variable, value) */

    /* (first, end): `counter` goes from first, by `number` > 0, while below end. The body should be
     * unrolled `unroll` times, and otherwise left alone: neither vectorised nor unrolled. If
     * `is_short`, the counter and the end fit 32 bits. */
    LOOP_FOR,
    LOOP_IF,           /* (scalar BOOL); the second block may be empty */
    LOOP_CALL,         /* `function` (arguments) */
    LOOP_CALL_FIELD,   /* (pointer to `record`, arguments): the function in field `number` */
    LOOP_CALL_POINTER, /* (pointer to a function with the signature of `function`, arguments) */
    LOOP_RETURN,       /* ([value]), last in its block */
    LOOP_BREAK,        /* leaves the innermost loop; last in its block */
    /* Saves the floating-point environment as an I64, then rounds to nearest and masks traps. It
     * flushes denormal operands and results to zero, unless the module `keeps_denormals`. Only if
     * the target can. */
    LOOP_ENTER_FLUSH,
    LOOP_LEAVE_FLUSH, /* (what was saved): restores it, exception flags included */
    /* Waits for the other threads of a GPU's group, which must all get here. Each then sees what
     * the others have written. */
    LOOP_BARRIER,
    LOOP_KIND_COUNT
} LoopKind;

typedef struct LoopInfo {
    const char *name;
    bool is_pure;     /* depends on its operands alone */
    bool has_effects; /* stays although its value is unused */
} LoopInfo;

const LoopInfo *loop_info(LoopKind kind);

struct LoopOp {
    LoopKind kind;
    LoopType type;
    int id;    /* unique in its function, and less than its op_count */
    int uses;  /* how many times it is an operand */
    int depth; /* the depth of the block that holds it; 0 is the function's own */
    LoopOps operands;
    const char *name; /* a hint for readers: any text, or NULL */

    int64_t number;
    Scalar constant;
    bool wraps, is_invariant, is_shared;
    const char *text;
    const Record *record;
    const LoopFunction *function;

    LoopOp *counter;
    int unroll;
    bool is_short;
    LoopOps blocks[2];
};

typedef enum Linkage {
    LINKAGE_EXPORTED,
    LINKAGE_PRIVATE, /* never inlined: kernels are shared, and keep inside the flushing mode */
    LINKAGE_INLINE, /* private and always inlined, and pure if it has a result; only such a function
                       takes or returns vectors */
    LINKAGE_EXTERNAL, /* the user's; it has no body */
} Linkage;

struct LoopFunction {
    const char *name; /* the whole symbol */
    Linkage linkage;
    const Target *target;
    LoopType result;
    LoopOps arguments;
    bool pointers_are_distinct; /* what is written through one argument, no other reaches */
    bool is_dispatcher; /* mostly calls others, so optimising it would cost much and gain nothing */
    LoopOps body;
    int op_count;
    VECTOR(const char *) comments; /* lines of any text, on where it came from */
};

/* The type that C calls `name`: a pointer to a function with the same signature as `example`. */
typedef struct FunctionType {
    const char *name;
    const LoopFunction *example;
} FunctionType;

/* A step of profiled code. When the step ends, the code calls the pool's `run` with a null task,
 * with SITE_WORDS I64 words as the argument, and with the site's number as the count. */
typedef struct ProfileSite {
    Span span;
    const char *text;
} ProfileSite;
#define OUTSIDE_KERNELS "outside the kernels"
enum { SITE_FLOPS, SITE_BYTES, SITE_WORDS };

/* An exported function of a GPU is a kernel. It takes these, then pointers, and then sizes. */
enum { GPU_THREAD, GPU_GROUP, GPU_ARGUMENTS };

typedef struct LoopModule {
    Arena *arena;
    Platform platform;
    const struct Interface *interface;
    VECTOR(FunctionType) function_types;
    VECTOR(const Record *) records;   /* the records that the header doesn't declare */
    VECTOR(LoopFunction *) functions; /* each function comes before its callers */
    Map functions_by_name;
    VECTOR(ProfileSite) sites;
    struct LoopModule *kernels; /* what the platform's device runs, or NULL without one */
    bool keeps_denormals; /* the model has a denormal constant, and so means to compute with it */
    const char *clash; /* a name that both an external function and a generated one have, or NULL */
} LoopModule;

/* Whether the operation depends on its operands alone, which a call may do too. */
bool loop_is_pure(const LoopOp *op);
/* The lane that a shuffle takes for this one, counting through both its operands. */
int loop_source_lane(const LoopOp *shuffle, int lane, int lanes);
/* By id, a name for every value of the function. A value that the lowering left unnamed is named
 * after what it reads or what it is computed for. The names may be any text, and may repeat. */
const char **loop_value_names(Arena *arena, const LoopFunction *function);

LoopType loop_type(Machine machine);
LoopType loop_vector_type(Machine machine);
LoopType loop_pointer_type(Machine pointee, bool is_const);
/* A pointer that C knows as `spelling`. */
LoopType loop_named_pointer_type(const char *spelling, bool is_const);
bool loop_type_equal(LoopType left, LoopType right);
/* The type that an element is computed in. */
Machine machine_of(Element element);
/* The type in memory. Bools and halves are held as unsigned integers. */
Machine machine_storing(Element element);
const char *machine_name(Machine machine);
int machine_bytes(Machine machine);

static inline bool machine_is_float(Machine machine) {
    return machine == MACHINE_F32 || machine == MACHINE_F64;
}

static inline bool machine_is_narrow(Machine machine) {
    return machine >= MACHINE_U8 && machine <= MACHINE_I16;
}

/* Without `with_names`, functions that differ only in names and comments print alike. */
void loop_function_print(Text *out, const LoopFunction *function, bool with_names);
void loop_module_print(Text *out, const LoopModule *module);
bool loop_module_verify(const LoopModule *module, Error *error);

#endif
