/* A pickle runs on a stack machine. The operations have the names that Python's pickletools.py
 * gives them. */
#include "runtime/files/format/pickle.h"

typedef struct Machine {
    Reading *reading;
    Arena *arena;
    size_t next;
    PickledList stack, externals;
    VECTOR(int) marks; /* heights of the stack */
    Map memo;
} Machine;

typedef struct Operand {
    uint64_t number;
    const unsigned char *bytes; /* `number` of them, if the operation is counted */
} Operand;

typedef struct Operation {
    bool (*run)(Machine *machine, Operand operand);
    unsigned char width;   /* of the number that follows the opcode */
    bool is_counted;       /* that number counts further bytes */
    unsigned char implied; /* the number, if none follows */
} Operation;

enum { STOP = '.' };

static bool fail_damaged(Machine *machine) {
    return reading_fail(machine->reading, "the pickle is damaged before its byte %zu",
                        machine->next);
}

static const unsigned char *take_bytes(Machine *machine, uint64_t size) {
    if (!reading_require(machine->reading, machine->next, size, "its pickle")) return NULL;
    machine->next += size;
    return machine->reading->bytes + machine->next - size;
}

/* The stack */

static bool push(Machine *machine, Pickled value) {
    PUSH(machine->arena, machine->stack, arena_copy(machine->arena, &value, sizeof value));
    if (value.kind == PICKLE_CALL || value.kind == PICKLE_PERSISTENT)
        PUSH(machine->arena, machine->externals, LAST(machine->stack));
    return true;
}

/* Whether there are so many values above the last mark. */
static bool require_values(Machine *machine, int count) {
    int floor = machine->marks.count ? LAST(machine->marks) : 0;
    return machine->stack.count - floor >= count || fail_damaged(machine);
}

/* Removes so many values, or for 0 the last mark and all above it. They stay valid until a push. */
static bool pop(Machine *machine, uint64_t count, PickledList *values) {
    if (!count && !machine->marks.count) return fail_damaged(machine);
    if (!require_values(machine, (int)count)) return false;
    int height =
        count ? machine->stack.count - (int)count : machine->marks.items[--machine->marks.count];
    values->count = machine->stack.count - height;
    values->items = values->count ? machine->stack.items + height : NULL;
    machine->stack.count = height;
    return true;
}

static void append_all(Arena *arena, PickledList *list, PickledList values) {
    EACH (i, values)
        PUSH(arena, *list, values.items[i]);
}

static bool run_nothing(Machine *machine, Operand operand) {
    (void)machine, (void)operand;
    return true;
}

static bool run_mark(Machine *machine, Operand operand) {
    (void)operand;
    PUSH(machine->arena, machine->marks, machine->stack.count);
    return true;
}

static bool run_pop(Machine *machine, Operand operand) {
    return pop(machine, operand.number, &(PickledList){0});
}

static bool run_put(Machine *machine, Operand operand) {
    if (!require_values(machine, 1)) return false;
    map_set(machine->arena, &machine->memo, &operand.number, sizeof operand.number,
            LAST(machine->stack));
    return true;
}

static bool run_memoize(Machine *machine, Operand operand) {
    operand.number = machine->memo.count;
    return run_put(machine, operand);
}

static bool run_get(Machine *machine, Operand operand) {
    Pickled *value = map_get(&machine->memo, &operand.number, sizeof operand.number);
    if (!value) return fail_damaged(machine);
    PUSH(machine->arena, machine->stack, value);
    return true;
}

/* Plain values */

static bool run_other(Machine *machine, Operand operand) {
    (void)operand;
    return push(machine, (Pickled){.kind = PICKLE_OTHER});
}

static bool run_unsigned(Machine *machine, Operand operand) {
    return push(machine, (Pickled){PICKLE_INTEGER, .integer = (int64_t)operand.number});
}

static bool run_signed(Machine *machine, Operand operand) {
    return push(machine, (Pickled){PICKLE_INTEGER, .integer = (int32_t)operand.number});
}

/* The bytes are in two's complement. */
static bool run_long(Machine *machine, Operand operand) {
    size_t size = operand.number;
    if (size > sizeof(int64_t)) return run_other(machine, operand);
    int64_t value = size && operand.bytes[size - 1] >> 7 ? -1 : 0;
    memcpy(&value, operand.bytes, size);
    return push(machine, (Pickled){PICKLE_INTEGER, .integer = value});
}

/* A string with a NUL isn't kept, since C would take it for a shorter one. */
static bool run_string(Machine *machine, Operand operand) {
    if (memchr(operand.bytes, 0, operand.number)) return run_other(machine, operand);
    const char *text = string_copy(machine->arena, (const char *)operand.bytes, operand.number);
    return push(machine, (Pickled){PICKLE_STRING, .text = text});
}

/* Containers */

static bool run_empty(Machine *machine, Operand operand) {
    return push(machine, (Pickled){.kind = (PickleKind)operand.number});
}

static bool run_tuple(Machine *machine, Operand operand) {
    Pickled tuple = {.kind = PICKLE_SEQUENCE};
    PickledList values = {0};
    if (!pop(machine, operand.number, &values)) return false;
    append_all(machine->arena, &tuple.items, values);
    return push(machine, tuple);
}

/* Pops values, and gives what lies under them, which is an object or of this kind; or NULL. */
static Pickled *pop_into(Machine *machine, uint64_t count, PickleKind kind, PickledList *values) {
    if (!pop(machine, count, values) || !require_values(machine, 1)) return NULL;
    Pickled *target = LAST(machine->stack);
    if (target->kind == kind || target->kind == PICKLE_CALL || target->kind == PICKLE_INSTANCE)
        return target;
    fail_damaged(machine);
    return NULL;
}

static bool run_append(Machine *machine, Operand operand) {
    PickledList values = {0};
    Pickled *list = pop_into(machine, operand.number, PICKLE_SEQUENCE, &values);
    if (list) append_all(machine->arena, &list->items, values);
    return list != NULL;
}

static bool run_set_items(Machine *machine, Operand operand) {
    PickledList values = {0};
    Pickled *dictionary = pop_into(machine, operand.number, PICKLE_DICTIONARY, &values);
    if (!dictionary || values.count % 2) return fail_damaged(machine);
    append_all(machine->arena, &dictionary->pairs, values);
    return true;
}

/* Objects */

static bool run_stack_global(Machine *machine, Operand operand) {
    (void)operand;
    PickledList names = {0};
    if (!pop(machine, 2, &names)) return false;
    const Pickled *module = names.items[0], *name = names.items[1];
    if (module->kind != PICKLE_STRING || name->kind != PICKLE_STRING) return fail_damaged(machine);
    const char *text = string_format(machine->arena, "%.200s.%.200s", module->text, name->text);
    return push(machine, (Pickled){PICKLE_GLOBAL, .text = text});
}

static bool push_line(Machine *machine) {
    const Reading *reading = machine->reading;
    const unsigned char *line = reading->bytes + machine->next;
    const unsigned char *end = memchr(line, '\n', reading->size - machine->next);
    size_t length = end ? (size_t)(end - line) : reading->size - machine->next;
    return take_bytes(machine, length + 1) && run_string(machine, (Operand){length, line});
}

static bool run_global(Machine *machine, Operand operand) {
    for (int line = 0; line < 2; line++)
        if (!push_line(machine)) return false;
    return run_stack_global(machine, operand);
}

/* A class may also be given by a persistent value that mentions it. */
static const char *name_of_maker(const Pickled *maker) {
    bool is_mentioned = maker->kind == PICKLE_PERSISTENT && maker->arguments->items.count > 1;
    if (is_mentioned) maker = maker->arguments->items.items[1];
    return maker->kind == PICKLE_GLOBAL ? maker->text : "a computed function";
}

static bool push_object(Machine *machine, PickleKind kind, uint64_t count) {
    PickledList parts = {0};
    if (!pop(machine, count, &parts)) return false;
    Pickled *maker = parts.items[0], *arguments = parts.items[1];
    if (arguments->kind != PICKLE_SEQUENCE) return fail_damaged(machine);
    return push(machine, (Pickled){kind, .text = name_of_maker(maker), .arguments = arguments});
}

static bool run_reduce(Machine *machine, Operand operand) {
    return push_object(machine, PICKLE_CALL, operand.number);
}

static bool run_new(Machine *machine, Operand operand) {
    return push_object(machine, PICKLE_INSTANCE, operand.number);
}

static bool run_build(Machine *machine, Operand operand) {
    PickledList state = {0};
    Pickled *object = pop_into(machine, operand.number, PICKLE_INSTANCE, &state);
    if (object) object->state = state.items[0];
    return object != NULL;
}

static bool run_persistent(Machine *machine, Operand operand) {
    PickledList id = {0};
    if (!pop(machine, operand.number, &id)) return false;
    if (id.items[0]->kind != PICKLE_SEQUENCE) return fail_damaged(machine);
    return push(machine, (Pickled){PICKLE_PERSISTENT, .arguments = id.items[0]});
}

#define COUNTED(bytes) .width = (bytes), .is_counted = true

static const Operation OPERATIONS[UINT8_MAX + 1] = {
    [0x80] = {run_nothing, .width = 1},                /* PROTO */
    [0x95] = {run_nothing, .width = 8},                /* FRAME */
    ['('] = {.run = run_mark},                         /* MARK */
    ['0'] = {run_pop, .implied = 1},                   /* POP */
    ['1'] = {.run = run_pop},                          /* POP_MARK */
    ['q'] = {run_put, .width = 1},                     /* BINPUT */
    ['r'] = {run_put, .width = 4},                     /* LONG_BINPUT */
    [0x94] = {.run = run_memoize},                     /* MEMOIZE */
    ['h'] = {run_get, .width = 1},                     /* BINGET */
    ['j'] = {run_get, .width = 4},                     /* LONG_BINGET */
    ['N'] = {.run = run_other},                        /* NONE */
    ['G'] = {run_other, .width = 8},                   /* BINFLOAT */
    ['C'] = {run_other, COUNTED(1)},                   /* SHORT_BINBYTES */
    ['B'] = {run_other, COUNTED(4)},                   /* BINBYTES */
    [0x8e] = {run_other, COUNTED(8)},                  /* BINBYTES8 */
    [0x96] = {run_other, COUNTED(8)},                  /* BYTEARRAY8 */
    [0x88] = {run_unsigned, .implied = 1},             /* NEWTRUE */
    [0x89] = {.run = run_unsigned},                    /* NEWFALSE */
    ['K'] = {run_unsigned, .width = 1},                /* BININT1 */
    ['M'] = {run_unsigned, .width = 2},                /* BININT2 */
    ['J'] = {run_signed, .width = 4},                  /* BININT */
    [0x8a] = {run_long, COUNTED(1)},                   /* LONG1 */
    [0x8b] = {run_long, COUNTED(4)},                   /* LONG4 */
    ['U'] = {run_string, COUNTED(1)},                  /* SHORT_BINSTRING */
    ['T'] = {run_string, COUNTED(4)},                  /* BINSTRING */
    [0x8c] = {run_string, COUNTED(1)},                 /* SHORT_BINUNICODE */
    ['X'] = {run_string, COUNTED(4)},                  /* BINUNICODE */
    [0x8d] = {run_string, COUNTED(8)},                 /* BINUNICODE8 */
    [')'] = {run_empty, .implied = PICKLE_SEQUENCE},   /* EMPTY_TUPLE */
    [']'] = {run_empty, .implied = PICKLE_SEQUENCE},   /* EMPTY_LIST */
    [0x8f] = {run_empty, .implied = PICKLE_SEQUENCE},  /* EMPTY_SET */
    ['}'] = {run_empty, .implied = PICKLE_DICTIONARY}, /* EMPTY_DICT */
    ['t'] = {.run = run_tuple},                        /* TUPLE */
    [0x91] = {.run = run_tuple},                       /* FROZENSET */
    [0x85] = {run_tuple, .implied = 1},                /* TUPLE1 */
    [0x86] = {run_tuple, .implied = 2},                /* TUPLE2 */
    [0x87] = {run_tuple, .implied = 3},                /* TUPLE3 */
    ['a'] = {run_append, .implied = 1},                /* APPEND */
    ['e'] = {.run = run_append},                       /* APPENDS */
    [0x90] = {.run = run_append},                      /* ADDITEMS */
    ['s'] = {run_set_items, .implied = 2},             /* SETITEM */
    ['u'] = {.run = run_set_items},                    /* SETITEMS */
    ['c'] = {.run = run_global},                       /* GLOBAL */
    [0x93] = {.run = run_stack_global},                /* STACK_GLOBAL */
    ['R'] = {run_reduce, .implied = 2},                /* REDUCE */
    [0x81] = {run_new, .implied = 2},                  /* NEWOBJ */
    [0x92] = {run_new, .implied = 3},                  /* NEWOBJ_EX */
    ['b'] = {run_build, .implied = 1},                 /* BUILD */
    ['Q'] = {run_persistent, .implied = 1},            /* BINPERSID */
};

static bool run(Machine *machine, unsigned char opcode) {
    Operation operation = OPERATIONS[opcode];
    if (!operation.run)
        return reading_fail(machine->reading,
                            "the pickle is damaged, or has an operation that Sluice doesn't read: "
                            "0x%02x at its byte %zu",
                            opcode, machine->next - 1);
    Operand operand = {operation.implied, take_bytes(machine, operation.width)};
    if (!operand.bytes) return false;
    if (operation.width) operand.number = load_little_endian(operand.bytes, operation.width);
    if (operation.is_counted) operand.bytes = take_bytes(machine, operand.number);
    return operand.bytes && operation.run(machine, operand);
}

static bool run_to_stop(Machine *machine) {
    for (int count = 0; count < PICKLE_MOST_OPERATIONS; count++) {
        const unsigned char *opcode = take_bytes(machine, 1);
        if (!opcode) return false;
        if (*opcode == STOP) return require_values(machine, 1);
        if (!run(machine, *opcode)) return false;
    }
    return reading_fail(machine->reading, "the pickle has more than %d operations",
                        PICKLE_MOST_OPERATIONS);
}

bool pickle_read(Reading *reading, size_t *offset, Pickle *pickle) {
    Machine machine = {reading, reading->store->arena, .next = *offset};
    if (!run_to_stop(&machine)) return false;
    *offset = machine.next;
    *pickle = (Pickle){LAST(machine.stack), machine.externals};
    return true;
}
