/* Turns the names of values, which may be any text, into the distinct identifiers of a function. */
#include "codegen/c/printer.h"

#include <ctype.h>
#include <string.h>

static bool has_prefix(const char *name, const char *prefix) {
    size_t length = strlen(prefix);
    return strncmp(name, prefix, length) == 0 && name[length] == '_';
}

static bool mentions_vector_type(const char *name) {
    return strstr(name, "32x") || strstr(name, "boolx");
}

/* A legal name that no macro, and no helper that is yet to be named, can have. */
static const char *local_stem(FunctionPrinter *printer, const char *hint) {
    Map none = {0};
    const char *legal = unique_identifier(printer->arena, &none, hint);
    char *stem = arena_copy(printer->arena, legal, strlen(legal) + 1);
    if (isupper((unsigned char)stem[0]) && strlen(stem) > 2)
        for (char *letter = stem; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
    legal = unique_identifier(printer->arena, &(Map){0}, stem);
    bool is_ours =
        has_prefix(legal, printer->unit->interface->prefix) || mentions_vector_type(legal);
    return is_ours ? string_format(printer->arena, "the_%s_value", legal) : legal;
}

static bool is_taken(const FunctionPrinter *printer, const char *name) {
    return map_get_string(&printer->taken, name) || map_get_string(&printer->unit->taken, name);
}

/* The names that are made from one hint. */
typedef struct Repeats {
    const char *stem;
    int count;
} Repeats;

struct Local {
    const char *name;
    Repeats *repeats;
    int count_before;
    Local *previous;
};

static Repeats *repeats_of(FunctionPrinter *printer, const char *hint) {
    Repeats *repeats = map_get_string(&printer->repeats, hint);
    if (repeats) return repeats;
    repeats = NEW(printer->arena, Repeats);
    repeats->stem = local_stem(printer, hint);
    map_set_string(printer->arena, &printer->repeats, hint, repeats);
    return repeats;
}

const char *c_name_value(FunctionPrinter *printer, const LoopOp *op) {
    Arena *arena = printer->arena;
    Repeats *repeats = repeats_of(printer, printer->hints[op->id]);
    Local local = {NULL, repeats, repeats->count, printer->newest};
    do {
        local.name = repeats->count++ ? string_format(arena, "%s_%d", repeats->stem, repeats->count)
                                      : repeats->stem;
        /* CUDA and OpenCL each have hundreds of names of their own, but none that ends so. */
        if (printer->unit->dialect->is_gpu) local.name = string_format(arena, "%s_", local.name);
    } while (is_taken(printer, local.name));
    map_set_string(arena, &printer->taken, local.name, local.name);
    printer->newest = arena_copy(arena, &local, sizeof local);
    printer->values[op->id] = (Expression){local.name, .precedence = PRECEDENCE_PRIMARY};
    return local.name;
}

void c_end_scope(FunctionPrinter *printer, const Local *outside) {
    for (; printer->newest != outside; printer->newest = printer->newest->previous) {
        printer->newest->repeats->count = printer->newest->count_before;
        map_set_string(printer->arena, &printer->taken, printer->newest->name, NULL);
    }
}
