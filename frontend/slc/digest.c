/* Hashes what the user wrote and set, by which a checkpoint knows its model. Nothing here may
 * depend on the compiler's version, on the library's text, or on where the files lie. */
#include "support/digest.h"

#include "frontend/slc/elaborator.h"
#include "frontend/slc/lexer.h"

#include <ctype.h>
#include <string.h>

static uint64_t digest_tokens(Elaborator *e, uint64_t digest, Source source) {
    source_skip_byte_order_mark(&source);
    Tokens tokens = slc_lex(e->arena, &e->bailout, (Span){.source = &source}, source.text,
                            source.text + source.length);
    EACH (i, tokens) {
        Token token = tokens.items[i];
        if (token.kind != TOKEN_NEWLINE && token.kind != TOKEN_SEMICOLON)
            digest = digest_bytes(digest, token.start, (size_t)token.span.length);
    }
    return digest;
}

/* The length of the comment or the space that C text starts with, or 0. */
static size_t c_gap_length(const char *text) {
    if (!strncmp(text, "//", 2)) return strcspn(text, "\n");
    const char *end = strncmp(text, "/*", 2) ? NULL : strstr(text + 2, "*/");
    if (end) return (size_t)(end + 2 - text);
    return isspace((unsigned char)*text) || *text == '\\';
}

/* The length of a quoted literal, a word, an operator such as `++`, or else one character. */
static size_t c_piece_length(const char *text) {
    size_t length = 0;
    if (*text == '"' || *text == '\'') {
        for (length = 1; text[length] && text[length] != *text && text[length] != '\n'; length++)
            length += text[length] == '\\' && text[length + 1];
        return length + (text[length] == *text);
    }
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length ? length : 1 + (size_t)(strchr("+-&|", *text) && text[1] == *text);
}

static uint64_t digest_c(uint64_t digest, const char *text) {
    while (*text) {
        size_t gap = c_gap_length(text), length = gap ? gap : c_piece_length(text);
        if (!gap) digest = digest_bytes(digest, text, length);
        text += length;
    }
    return digest;
}

/* Adds a file to the hash. A library file's text is never hashed. Its name is hashed only if it is
 * the model's own file, since otherwise a `use` names it. */
static uint64_t digest_file(Elaborator *e, uint64_t digest, const File *file) {
    const char *shipped = path_in_library(e, file->identity);
    if (shipped) return file == e->files.items[0] ? digest_string(digest, shipped) : digest;
    const Source *bytes = file->network ? file->network->bytes : NULL;
    if (bytes) return digest_bytes(digest, bytes->text, bytes->length);
    return file->is_c ? digest : digest_tokens(e, digest, *file->source);
}

void note_override(Elaborator *e, const char *name, const Object *value, const Object *fallback) {
    const char *text = setting_text(e, value);
    if (string_equal(text, setting_text(e, fallback))) return;
    const char *override = string_format(e->arena, "%s=%s", name, text);
    if (!strings_contain(e->overrides, override)) PUSH(e->arena, e->overrides, override);
}

uint64_t digest_model(Elaborator *e) {
    uint64_t digest = EMPTY_DIGEST;
    EACH (i, e->files)
        digest = digest_file(e, digest, e->files.items[i]);
    EACH (i, e->c_sources)
        digest = digest_c(digest, e->c_sources.items[i]->text);
    /* A sum doesn't depend on the order in which the library declares its constants. */
    EACH (i, e->overrides)
        digest += digest_string(EMPTY_DIGEST, e->overrides.items[i]);
    return digest;
}
