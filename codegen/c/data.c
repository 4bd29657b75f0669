/* The constant data of an emitted file: the parameter table and the embedded weights. */
#include "codegen/c/printer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { ELEMENTS_PER_LINE = 6 };

/* The extents of all the parameters in a row, and a zero so that there is at least one. */
static void print_shapes(Text *out, Unit *unit) {
    const Interface *interface = unit->interface;
    Text extents = {.arena = unit->arena};
    EACH (i, interface->parameters) {
        const Shape *shape = &interface->parameters.items[i]->type.shape;
        for (int axis = 0; axis < shape->rank; axis++)
            text_format(&extents, "%" PRId64 ", ", size_value(shape->extents[axis]));
    }
    c_line(&(FunctionPrinter){unit, unit->arena, .out = out},
           "static const int64_t shapes[] = {%s0};", text_string(&extents));
}

void print_parameter_table(Text *out, Unit *unit) {
    const Interface *interface = unit->interface;
    const char *prefix = interface->prefix;
    text_format(out, "\nconst %s_parameter *%s_parameters(void) {\n", prefix, prefix);
    print_shapes(out, unit);
    text_format(out, "    static const %s_parameter table[] = {\n", prefix);
    int first_extent = 0;
    EACH (i, interface->parameters) {
        const Parameter *parameter = interface->parameters.items[i];
        text_append(out, "        {");
        text_append_quoted(out, parameter->name);
        text_format(out, ", \"%s\", %d, shapes + %d},\n",
                    element_name(parameter_storage(parameter)), parameter->type.shape.rank,
                    first_extent);
        first_extent += parameter->type.shape.rank;
    }
    text_append(out, "        {NULL, NULL, 0, shapes}};\n    return table;\n}\n");
}

/* Prints a float in hexadecimal, which is exact. It doesn't use printf, which would take most of
 * the time of emitting. */
static void print_real(Text *out, Unit *unit, float value) {
    if (!isfinite(value) || value == 0) {
        text_append(out, spell_any_real(unit, value, MACHINE_F32));
        return;
    }
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t fraction = (bits & 0x7fffff) << 1;
    int biased = (int)(bits >> 23 & 0xff), exponent = biased ? biased - 127 : -126;
    char text[] = "-0x1.000000p+000f", *next = text + strlen("-0x");
    *next = biased ? '1' : '0';
    next += strlen("1.");
    for (int shift = 20; shift >= 0; shift -= 4)
        *next++ = "0123456789abcdef"[fraction >> shift & 15];
    next += strlen("p+");
    if (exponent < 0) next[-1] = '-';
    int magnitude = exponent < 0 ? -exponent : exponent;
    for (int place = magnitude >= 100 ? 100 : magnitude >= 10 ? 10 : 1; place; place /= 10)
        *next++ = (char)('0' + magnitude / place % 10);
    *next++ = 'f';
    const char *first = text + (value > 0);
    text_append_bytes(out, first, (size_t)(next - first));
}

static void print_element(Text *out, Unit *unit, const Parameter *parameter,
                          const unsigned char *bytes) {
    Element stored = parameter_storage(parameter);
    Scalar value = scalar_load(element_is_half(stored) ? ELEMENT_U16 : stored, bytes, 0);
    if (stored == ELEMENT_F32)
        print_real(out, unit, (float)value.real);
    else if (stored == ELEMENT_F64)
        text_append(out, spell_any_real(unit, value.real, MACHINE_F64));
    else if (stored == ELEMENT_I64)
        text_append(out, spell_integer(unit->arena, value.integer));
    else
        text_format(out, "%" PRId64, value.integer);
}

/* How many elements lie between this weight and the next, padding included. */
static int64_t padded_count(const Interface *interface, int index) {
    const PackedWeight *weight = &interface->weights.items[index];
    int64_t end = index + 1 < interface->weights.count ? weight[1].offset
                  : interface->fingerprint_offset      ? interface->fingerprint_offset
                                                       : interface->packed_size;
    return (end - weight->offset) / element_bytes(parameter_storage(weight->parameter));
}

/* Prints a member for each weight, so that each is read as the type that it was declared with. */
static void print_members(Text *out, Unit *unit) {
    const Interface *interface = unit->interface;
    EACH (i, interface->weights) {
        const Parameter *parameter = interface->weights.items[i].parameter;
        if (!padded_count(interface, i)) continue;
        text_format(
            out, "    %s part_%d[%" PRId64 "]; /* %s: %s */\n",
            spell_type(unit->arena, loop_type(machine_storing(parameter_storage(parameter)))), i,
            padded_count(interface, i), spell_comment(unit->arena, parameter->name),
            spell_comment(unit->arena, type_string(unit->arena, &parameter->type)));
    }
    if (interface->fingerprint_offset) text_append(out, "    int64_t fingerprint;\n");
    if (!interface->packed_size) text_append(out, "    int64_t unused;\n");
}

static void print_spelled_weights(Text *out, Unit *unit, const char *name,
                                  const unsigned char *bytes) {
    const Interface *interface = unit->interface;
    if (!unit_is_generic(unit) || unit->serves_any_compiler)
        text_format(out,
                    "\n#if defined(__GNUC__) || defined(__clang__)\n__attribute__((aligned(%d)))\n"
                    "#elif defined(_MSC_VER)\n__declspec(align(%d))\n#endif",
                    BUFFER_ALIGNMENT, BUFFER_ALIGNMENT);
    text_append(out, "\nstatic const struct {\n");
    print_members(out, unit);
    text_format(out, "} %s", name);
    text_append(out, interface->packed_size ? " = {\n" : " = {0");
    EACH (i, interface->weights) {
        const PackedWeight *weight = &interface->weights.items[i];
        int width = element_bytes(parameter_storage(weight->parameter));
        int64_t count = padded_count(interface, i);
        for (int64_t j = 0; j < count; j++) {
            text_append(out, !j ? "    {" : j % ELEMENTS_PER_LINE ? ", " : ",\n     ");
            print_element(out, unit, weight->parameter, bytes + weight->offset + j * width);
        }
        if (count) text_append(out, "},\n");
    }
    if (interface->fingerprint_offset) {
        int64_t fingerprint;
        memcpy(&fingerprint, bytes + interface->fingerprint_offset, sizeof fingerprint);
        text_format(out, "    %s,\n", spell_integer(unit->arena, fingerprint));
    }
    text_append(out, "};\n");
}

/* Prints text in which `$` stands for the name. */
static void print_naming(Text *out, const char *text, const char *name) {
    for (; *text; text++)
        text_append_bytes(out, *text == '$' ? name : text, *text == '$' ? strlen(name) : 1);
}

/* How each object format labels constants, and returns to the section that it was in. COFF has no
 * stack of sections, and in Mach-O a label that starts with `L` would be a temporary. */
static const char object_formats[] =
    "#if !defined(__GNUC__) && !defined(__clang__)\n"
    "#error \"this compiler can't include a file of weights: emit the model again with "
    "--inline-weights\"\n"
    "#endif\n"
    "#define $quote(x) #x\n"
    "#define $quote_expanded(x) $quote(x)\n"
    "#if defined(__APPLE__)\n"
    "#define $label \"_$\"\n"
    "#define $open \".pushsection __TEXT,__const\\n.private_extern _$\\n\"\n"
    "#define $close \".popsection\"\n"
    "#elif defined(_WIN32) || defined(__CYGWIN__)\n"
    "#define $label \"$\"\n"
    "#define $open \".section .rdata,\\\"dr\\\"\\n\"\n"
    "#define $close \".text\"\n"
    "#elif defined(__wasm__)\n"
    "#define $label \"$\"\n"
    "#define $open \".section .rodata.$,\\\"\\\",@\\n.hidden $\\n\"\n"
    "#define $close \".size $, . - $\\n.text\"\n"
    "#else\n"
    "#define $label \"$\"\n"
    "#define $open \".pushsection .rodata\\n.hidden $\\n\"\n"
    "#define $close \".popsection\"\n"
    "#endif\n"
    "#if !defined(_WIN32) && !defined(__CYGWIN__)\n"
    "__attribute__((visibility(\"hidden\")))\n"
    "#endif\n"
    "extern const unsigned char $[] __asm__($label);\n";

/* The symbol is hidden rather than local: link-time optimisation may move its one user to another
 * object file. The source's path may hold quotes or backslashes, so the preprocessor quotes it for
 * the assembler, whose .irp then adds the suffix. */
static void print_included_weights(Text *out, Unit *unit, const char *name,
                                   EmbeddedWeights weights) {
    int64_t size = unit->interface->packed_size;
    const char *range = weights.is_followed ? string_format(unit->arena, ", %" PRId64 ", %" PRId64,
                                                            weights.start, size)
                        : weights.start ? string_format(unit->arena, ", %" PRId64, weights.start)
                                        : "";
    const char *statement = string_format(
        unit->arena,
        "__asm__($open \".globl \" $label \"\\n.balign %d\\n\" $label \":\\n\"\n"
        "    \".irp source, \" $quote_expanded(__FILE__) \"\\n\"\n"
        "    \".incbin \\\"\\\\source\\\\()" WEIGHTS_FILE_SUFFIX "\\\"%s\\n\"\n"
        "    \".endr\\n\"\n"
        "#if !defined(__clang__) /* its assembler can't tell the size yet */\n"
        "    \".if . - \" $label \" - %" PRId64 "\\n\"\n"
        "    \".error \\\"the weights file has the wrong size for this model\\\"\\n\"\n"
        "    \".endif\\n\"\n"
        "#endif\n"
        "    $close);\n",
        BUFFER_ALIGNMENT, range,
        size + (weights.is_followed ? 0 : (int64_t)strlen(WEIGHTS_FILE_MARK)));
    text_append(out, "\n/* The weights are in a file beside this one. */\n");
    print_naming(out, object_formats, name);
    print_naming(out, statement, name);
}

void print_embedded_weights(Text *out, Unit *unit, EmbeddedWeights weights) {
    const char *prefix = unit->interface->prefix, *name = unit_claim_name(unit, "weight_data");
    if (weights.in_separate_file)
        print_included_weights(out, unit, name, weights);
    else
        print_spelled_weights(out, unit, name, weights.bytes);
    text_format(out,
                "\nconst %s_weights *%s_embedded_weights(void) {\n"
                "    return (const %s_weights *)&%s;\n}\n",
                prefix, prefix, prefix, name);
}
