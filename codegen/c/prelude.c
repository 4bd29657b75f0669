/* The top of an emitted file: what it asks of the compiler, and the helpers that its code used. */
#include "codegen/c/printer.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

const char *unit_claim_name(Unit *unit, const char *stem) {
    const char *name = string_format(unit->arena, "%s_%s", unit->interface->prefix, stem);
    return unique_identifier(unit->arena, &unit->taken, name);
}

/* One helper, at one type. */
typedef struct Instance {
    const Helper *helper;
    const char *name, *type;
} Instance;

/* The types of vectors and the macros on them are most of a kernel's text. They are no symbols, and
 * mean the same in every emitted file, so they go without the prefix. That leaves out the macros
 * that call a function, which has the prefix. */
static bool is_vector_shorthand(const Helper *helper, const char *type) {
    bool is_type = strncmp(helper->body, "typedef", strlen("typedef")) == 0;
    return strchr(type, 'x') &&
           (is_type || (helper->parameters && !strstr(helper->body, "$select") &&
                        !strstr(helper->body, "$mask(")));
}

static Instance find_instance(Unit *unit, const char *name) {
    const char *gap = strrchr(name, '_'), *type = gap ? gap + 1 : name;
    const char *operation = string_copy(unit->arena, name, gap ? (size_t)(gap - name) : 0);
    const Helper *helper = helper_find(unit->dialect, operation, type);
    if (!helper) helper = helper_find(unit->dialect, name, type = "");
    assert(helper);
    bool is_bare = is_vector_shorthand(helper, type);
    return (Instance){helper,
                      is_bare ? unique_identifier(unit->arena, &unit->taken, name)
                              : unit_claim_name(unit, name),
                      type};
}

static bool skip(const char **text, const char *word) {
    if (strncmp(*text, word, strlen(word)) != 0) return false;
    *text += strlen(word);
    return true;
}

static const char *element_of(Arena *arena, const char *type) {
    for (Machine machine = MACHINE_U8; machine <= MACHINE_F64; machine++)
        if (skip(&type, machine_name(machine))) return spell_type(arena, loop_type(machine));
    return skip(&type, "u64") ? "uint64_t" : skip(&type, "bool") ? "int32_t" : "uint32_t";
}

/* The bits of one lane, which are 32 for a mask. */
static int bits_of(const char *type) {
    int bits = *type ? (int)strtol(type + 1, NULL, 10) : 0;
    return bits ? bits : 32;
}

/* Appends the text, up to its closing brace, once for each lane. Returns what follows. */
static const char *repeat_for_lanes(Text *out, const char *text, int lanes) {
    const char *end = strchr(text, '}');
    int before = (int)strcspn(text, "#");
    for (int lane = 0; lane < lanes; lane++)
        text_format(out, "%s%.*s%d%.*s", lane ? ", " : "", before, text, lane,
                    (int)(end - text) - before - 1, text + before + 1);
    return end + 1;
}

/* The bits of the smallest register that holds the lanes. */
static int register_width(const char *type, int lanes) {
    return bits_of(type) * lanes > 128 ? bits_of(type) * lanes : 128;
}

static const char *intrinsic_suffix(const char *type) {
    if (*type == 'f') return bits_of(type) == 64 ? "pd" : "ps";
    return bits_of(type) == 64 ? "epi64" : "epi32";
}

static const char *fill_in_type(Arena *arena, const char *text, const char *type) {
    Text out = {.arena = arena};
    int lanes = strchr(type, 'x') ? (int)strtol(strchr(type, 'x') + 1, NULL, 10) : 1;
    while (*text) {
        if (skip(&text, "{type}"))
            text_append(&out, type);
        else if (skip(&text, "{element}"))
            text_append(&out, element_of(arena, type));
        else if (skip(&text, "{lanes}"))
            text_format(&out, "%d", lanes);
        else if (skip(&text, "{bits}"))
            text_format(&out, "%d", bits_of(type));
        else if (skip(&text, "{bytes}"))
            text_format(&out, "%d", bits_of(type) / 8 * lanes);
        else if (skip(&text, "{mm}"))
            text_append(&out, register_width(type, lanes) > 128 ? "_mm256" : "_mm");
        else if (skip(&text, "{width}"))
            text_format(&out, "%d", register_width(type, lanes));
        else if (skip(&text, "{suffix}"))
            text_append(&out, intrinsic_suffix(type));
        else if (skip(&text, "{each:"))
            text = repeat_for_lanes(&out, text, lanes);
        else
            text_append_bytes(&out, text++, 1);
    }
    return text_string(&out);
}

/* The helpers that the text names are defined as a side effect, and so come first. */
static const char *expand(Unit *unit, const Instance *instance, const char *pattern) {
    Text out = {.arena = unit->arena};
    const char *text = fill_in_type(unit->arena, pattern, instance->type);
    while (*text) {
        if (skip(&text, "$$")) {
            text_append(&out, instance->name);
        } else if (skip(&text, "$")) {
            size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_");
            text_append(&out, unit_helper(unit, string_copy(unit->arena, text, length)));
            text += length;
        } else {
            text_append_bytes(&out, text++, 1);
        }
    }
    return text_string(&out);
}

/* Continues a macro on a new line before each && whose operand wouldn't fit. */
static const char *wrap_conditions(Arena *arena, const char *macro) {
    Text out = {.arena = arena};
    for (size_t line_start = 0; *macro;) {
        const char *next = strstr(macro + 1, " && ");
        size_t length = next ? (size_t)(next - macro) : strlen(macro);
        if (out.length && out.length - line_start + length + strlen(" \\") > LINE_WIDTH) {
            text_append(&out, " \\\n");
            line_start = out.length;
            text_append(&out, "   ");
        }
        text_append_bytes(&out, macro, length);
        macro += length;
    }
    return text_string(&out);
}

static const char *define(Unit *unit, const Instance *instance, const char *pattern) {
    const char *body = expand(unit, instance, pattern), *parameters = instance->helper->parameters;
    if (!parameters) return body;
    return wrap_conditions(unit->arena,
                           string_format(unit->arena, "#define %s%s%s%s", instance->name,
                                         parameters, *body ? " " : "", body));
}

const char *unit_helper(Unit *unit, const char *name) {
    const char *known = map_get_string(&unit->helper_names, name);
    if (known) return known;
    Instance instance = find_instance(unit, name);
    const Helper *helper = instance.helper;
    const char *text = define(unit, &instance, helper->body);
    const char *other = helper->condition ? define(unit, &instance, helper->alternative) : NULL;
    if (!other) {
        text_format(&unit->helpers, "%s\n", text);
    } else if (string_equal(helper->condition, CLANG)) {
        text_format(&unit->for_clang, "%s\n", other);
        text_format(&unit->for_gcc, "%s\n", text);
    } else {
        const char *condition = expand(unit, &instance, helper->condition);
        text_format(&unit->helpers, "#if %s\n%s\n#else\n%s\n#endif\n", condition, other, text);
    }
    if (helper->assembly)
        text_format(&unit->assembly, "%s\n", expand(unit, &instance, helper->assembly));
    map_set_string(unit->arena, &unit->helper_names, name, instance.name);
    return instance.name;
}

static void print_checks(Text *out, const Unit *unit) {
    text_append(out, "\n#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || "
                     "defined(_M_FP_FAST) || \\\n"
                     "    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)\n"
                     "#error \"compile this file without -ffast-math or -Ofast: it relies on "
                     "infinities, NaN and exact rounding\"\n"
                     "#endif\n");
    if (unit_is_generic(unit)) {
        text_append(out, "#if defined(FLT_EVAL_METHOD) && FLT_EVAL_METHOD == 2\n"
                         "#error \"this file relies on floats being rounded as floats: on 32-bit "
                         "x86, compile it with -msse2 -mfpmath=sse\"\n"
                         "#endif\n");
        return;
    }
    const Dialect *dialect = unit->dialect;
    text_format(out,
                "#if !%s%s\n#error \"this file needs %s%s: emit the model again with another "
                "--target, such as generic\"\n#endif\n",
                dialect->condition,
                dialect->is_gnu ? " || !(defined(__GNUC__) || defined(__clang__))" : "",
                dialect->is_gnu ? "GCC or Clang on " : "", dialect->processor);
}

static void print_gcc_tuning(Text *out, const Unit *unit) {
    if (unit->dialect->keeps_all_passes) return;
    text_append(out,
                "/* The loops are already vectorised, and their tiles just fit the registers. */\n"
                "#pragma GCC optimize(\"no-tree-vectorize\", \"no-unswitch-loops\", "
                "\"no-split-loops\", \"ira-loop-pressure\")\n"
                "/* These passes take a third of the compile time, and gain nothing here. */\n"
                "#pragma GCC optimize(\"no-tree-vrp\", \"no-thread-jumps\", \"no-gcse\", "
                "\"no-cse-follow-jumps\")\n");
    text_format(out, "#pragma GCC optimize(\"no-rerun-cse-after-loop\", \"no-tree-reassoc\"%s)\n",
                unit->dialect->gcc_scheduling ? unit->dialect->gcc_scheduling
                                              : ", \"no-schedule-insns2\"");
}

/* No macro tells of Clang's -funsafe-math-optimizations, so it is undone rather than refused. */
static void print_pragmas(Text *out, const Unit *unit) {
    text_append(out, "\n/* Every operation rounds as it is written, and conditions on sizes may be "
                     "constant. */\n"
                     "#if defined(__clang__)\n"
                     "#pragma clang diagnostic ignored \"-Wignored-pragmas\"\n"
                     "#pragma float_control(precise, on)\n"
                     "#pragma clang fp reassociate(off)\n"
                     "#pragma STDC FP_CONTRACT OFF\n"
                     "#pragma clang diagnostic ignored \"-Wtautological-compare\"\n");
    if (!unit_is_generic(unit))
        text_append(out, "#pragma clang diagnostic ignored \"-Wpass-failed\"\n");
    text_append(out, "#elif defined(__GNUC__)\n"
                     "#pragma GCC optimize(\"fp-contract=off\", "
                     "\"no-tree-loop-distribute-patterns\")\n"
                     "#pragma GCC diagnostic ignored \"-Wtautological-compare\"\n"
                     "#pragma GCC diagnostic ignored \"-Wtype-limits\"\n");
    print_gcc_tuning(out, unit);
    if (!unit->dialect->is_gnu)
        text_append(out, "#elif defined(_MSC_VER)\n"
                         "#pragma fp_contract(off)\n"
                         "#else\n"
                         "#pragma STDC FP_CONTRACT OFF\n");
    text_append(out, "#endif\n");
    if (unit->module->kernels)
        text_append(out, "#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n");
}

void print_title(Text *out, const Interface *interface, const char *target,
                 const char *header_name) {
    text_format(out,
                "/* The model `%s`, for the target %s. " GENERATED_MARK " */\n#include \"%s\"\n\n",
                interface->prefix, target, header_name);
}

static void print_cpu_preamble(Text *out, const Unit *unit) {
    if (unit_is_generic(unit)) text_append(out, "#include <float.h>\n");
    if (unit->needs_math_header) text_append(out, "#include <math.h>\n");
    text_append(out, "#include <stdbool.h>\n");
    print_checks(out, unit);
    print_pragmas(out, unit);
}

void print_prelude(Text *out, const Unit *unit) {
    if (!unit->dialect->is_gpu) print_cpu_preamble(out, unit);
    if (unit->dialect->headers) text_append(out, unit->dialect->headers);
    if (unit->for_gcc.length)
        text_format(out, "\n#if " CLANG "\n%s#else\n%s#endif\n", text_string(&unit->for_clang),
                    text_string(&unit->for_gcc));
    if (unit->helpers.length) text_format(out, "\n%s", text_string(&unit->helpers));
}

/* GCC copies a source's path, without escapes, in front of each inline assembly statement. So those
 * come last, where the source can take another name. */
void print_assembly_helpers(Text *out, const Unit *unit) {
    if (!unit->assembly.length) return;
    text_format(out,
                "\n/* GCC's assembly output breaks on a quote in this file's own path. */\n"
                "#line 1 \"%s-assembly\"\n%s",
                unit->interface->prefix, text_string(&unit->assembly));
}
