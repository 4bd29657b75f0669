/* Joins the code of several targets into one source and one header. The header numbers the part
 * that suits the compiler, and each stretch that differs between parts tests that number. */
#include "codegen/c/printer.h"

#include <string.h>

static const char *part_macro(Arena *arena, const SourcePart *parts) {
    return string_format(arena, "%s_PART_", parts->module->interface->macro_prefix);
}

static void print_test(Text *out, const SourcePart *parts, int index, bool is_first) {
    text_format(out, "#%s %s == %d /* %s */\n", is_first ? "if" : "elif",
                part_macro(out->arena, parts), index + 1, parts[index].module->platform.name);
}

/* Prints each part's text, where it has any, for that part alone. */
static void print_choice(Text *out, const SourcePart *parts, const Text *texts, int count) {
    bool is_first = true;
    for (int i = 0; i < count; i++) {
        if (!texts[i].length) continue;
        print_test(out, parts, i, is_first);
        text_append_bytes(out, texts[i].data, texts[i].length);
        is_first = false;
    }
    if (!is_first) text_append(out, "#endif\n");
}

/* The header */

static void print_numbering(Text *out, const SourcePart *parts, int count) {
    text_append(
        out, "/* The source has a part for each of these, and some sizes depend on the part. */\n");
    for (int i = 0; i < count; i++)
        text_format(out, "#%s%s\n#define %s %d /* %s */\n",
                    !parts[i].condition ? "else"
                    : i                 ? "elif "
                                        : "if ",
                    parts[i].condition ? parts[i].condition : "", part_macro(out->arena, parts),
                    i + 1, parts[i].module->platform.name);
    text_append(out, "#endif\n");
}

static size_t line_length(const char *text) {
    size_t length = strcspn(text, "\n");
    return length + (text[length] != '\0');
}

static bool agree_on_line(const char *const *texts, int count) {
    for (int i = 1; i < count; i++)
        if (strncmp(texts[0], texts[i], line_length(texts[0])) != 0) return false;
    return true;
}

/* Whether the headers have the same lines, but for the definitions of macros. */
static bool differ_only_in_macros(const char *const *headers, int count) {
    for (int i = 1; i < count; i++) {
        const char *pair[] = {headers[0], headers[i]};
        for (; *pair[0] || *pair[1];
             pair[0] += line_length(pair[0]), pair[1] += line_length(pair[1]))
            if (!*pair[0] || (!agree_on_line(pair, 2) && (strncmp(pair[0], "#define ", 8) != 0 ||
                                                          strncmp(pair[1], "#define ", 8) != 0)))
                return false;
    }
    return true;
}

/* Takes from every header the next lines on which they disagree, or all the rest. */
static void print_disagreement(Text *out, const SourcePart *parts, const char **headers, int count,
                               bool takes_rest) {
    Text texts[MOST_SOURCE_PARTS];
    for (int i = 0; i < count; i++)
        texts[i] = (Text){.arena = out->arena};
    do {
        for (int i = 0; i < count; i++) {
            size_t length = takes_rest ? strlen(headers[i]) : line_length(headers[i]);
            text_append_bytes(&texts[i], headers[i], length);
            headers[i] += length;
        }
    } while (!agree_on_line(headers, count));
    print_choice(out, parts, texts, count);
}

void emit_header_of_parts(Text *out, const SourcePart *parts, int count) {
    const char *headers[MOST_SOURCE_PARTS] = {""};
    for (int i = 0; i < count; i++) {
        Text header = {.arena = out->arena};
        emit_header(&header, parts[i].module->interface, parts[i].weights != NULL);
        headers[i] = text_string(&header);
    }
    bool shares_lines = differ_only_in_macros(headers, count);
    for (int line = 0; *headers[0]; line++) {
        if (line == 1 && count > 1) print_numbering(out, parts, count);
        if (!agree_on_line(headers, count) || (line && !shares_lines)) {
            print_disagreement(out, parts, headers, count, !shares_lines);
            continue;
        }
        size_t length = line_length(headers[0]);
        text_append_bytes(out, headers[0], length);
        for (int i = 0; i < count; i++)
            headers[i] += length;
    }
}

/* The source */

bool part_owns_weights(const SourcePart *parts, int index) {
    for (int i = 0; i < index; i++)
        if (parts[i].weights == parts[index].weights) return false;
    return parts[index].weights != NULL;
}

static void print_shared_weights(Text *out, const SourcePart *parts, int count, int owner,
                                 EmbeddedWeights weights) {
    Arena *arena = out->arena;
    Text users = {.arena = arena}, data = {.arena = arena};
    for (int i = owner; i < count; i++)
        if (parts[i].weights == weights.bytes)
            text_format(&users, "%s%s == %d", i > owner ? " || " : "", part_macro(arena, parts),
                        i + 1);
    Unit unit = {arena, parts[owner].module, parts[owner].module->interface, &(Dialect){0},
                 .serves_any_compiler = true};
    print_embedded_weights(&data, &unit, weights);
    text_format(out, "\n#if %s\n%s", text_string(&users),
                unit.needs_math_header ? "#include <math.h>\n" : "");
    text_append_bytes(out, data.data, data.length);
    text_append(out, "#endif\n");
}

void emit_c_of_parts(Text *out, const SourcePart *parts, int count, const char *header_name,
                     bool weights_in_separate_file) {
    if (count == 1) {
        emit_c(out, parts->module, header_name,
               (EmbeddedWeights){parts->weights, .in_separate_file = weights_in_separate_file});
        return;
    }
    Text codes[MOST_SOURCE_PARTS], assemblies[MOST_SOURCE_PARTS];
    for (int i = 0; i < count; i++) {
        codes[i] = assemblies[i] = (Text){.arena = out->arena};
        print_module(&codes[i], &assemblies[i], parts[i].module, (EmbeddedWeights){0});
    }
    print_title(out, parts->module->interface, "portable", header_name);
    print_choice(out, parts, codes, count);
    int64_t start = 0;
    for (int i = count - 1; i >= 0; i--) {
        if (!part_owns_weights(parts, i)) continue;
        print_shared_weights(
            out, parts, count, i,
            (EmbeddedWeights){parts[i].weights, weights_in_separate_file, start, i > 0});
        start += parts[i].module->interface->packed_size;
    }
    print_choice(out, parts, assemblies, count);
}
