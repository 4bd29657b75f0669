/* Embedded weights, which go around LLVM rather than through it.
 *
 * LLVM holds no memory for a constant of zeros. In IR text, the weights then replace that
 * constant's `zeroinitializer`. In an object, a marker in front of the zeros shows which bytes they
 * replace. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for memmem */
#include "codegen/llvm/translator.h"

#include <string.h>

/* No string of a model can hold this, because of its NULs. */
static const char MARKER[] = "\0Sluice\0puts its weights here\0";
static const char ZEROS[] = "zeroinitializer";

static size_t weights_size(const Translator *translator) {
    return translator->options.weights ? (size_t)translator->source->interface->packed_size : 0;
}

static bool has_placeholder(const Translator *translator) {
    return weights_size(translator) > sizeof MARKER;
}

static LLVMValueRef zeros(const Translator *translator, size_t size) {
    const Llvm *llvm = translator->llvm;
    return llvm->ConstNull(llvm->ArrayType2(translator->types[MACHINE_U8], size));
}

LLVMValueRef weights_placeholder(const Translator *translator) {
    const Llvm *llvm = translator->llvm;
    size_t size = weights_size(translator);
    if (!has_placeholder(translator))
        return llvm->ConstStringInContext2(translator->context, translator->options.weights, size,
                                           true);
    if (translator->is_text) return zeros(translator, size);
    LLVMValueRef parts[] = {
        llvm->ConstStringInContext2(translator->context, MARKER, sizeof MARKER, true),
        zeros(translator, size - sizeof MARKER)};
    return llvm->ConstStructInContext(translator->context, parts, COUNT_OF(parts), true);
}

static const char *find_in_text(const Translator *translator, const char *text) {
    const char *prefix = translator->source->interface->prefix;
    const char *line = strstr(text, string_format(translator->arena, "\n@%s.weights = ", prefix));
    return line ? strstr(line, ZEROS) : NULL;
}

/* Spells the bytes as LLVM's own printer does. */
static void write_string(FILE *out, const unsigned char *bytes, size_t size) {
    flockfile(out);
    fputs("c\"", out);
    for (const unsigned char *next = bytes; next < bytes + size; next++) {
        bool is_plain = *next >= ' ' && *next <= '~' && *next != '"';
        if (!is_plain || *next == '\\') putc_unlocked('\\', out);
        if (!is_plain) putc_unlocked("0123456789ABCDEF"[*next >> 4], out);
        putc_unlocked(is_plain ? *next : "0123456789ABCDEF"[*next & 15], out);
    }
    fputc('"', out);
    funlockfile(out);
}

bool write_with_weights(FILE *out, const Translator *translator, const char *output, size_t size,
                        Error *error) {
    if (!has_placeholder(translator)) {
        fwrite(output, 1, size, out);
        return true;
    }
    const char *place = translator->is_text ? find_in_text(translator, output)
                                            : memmem(output, size, MARKER, sizeof MARKER);
    size_t replaced = translator->is_text ? strlen(ZEROS) : weights_size(translator);
    if (!place || replaced > size - (size_t)(place - output))
        return fail_as(error, FAULT_INTERNAL, "LLVM's output has no place for the weights");
    fwrite(output, 1, (size_t)(place - output), out);
    if (translator->is_text)
        write_string(out, translator->options.weights, weights_size(translator));
    else
        fwrite(translator->options.weights, 1, replaced, out);
    fwrite(place + replaced, 1, size - (size_t)(place - output) - replaced, out);
    return true;
}
