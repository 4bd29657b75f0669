#include "compiler/own_files.h"

#include "codegen/c.h"
#include "support/file.h"
#include "support/path.h"

#include <string.h>

bool is_emitted_c(const char *path, const unsigned char *bytes, size_t size, Arena *arena) {
    (void)path, (void)arena;
    const unsigned char *line_end = memchr(bytes, '\n', size);
    return line_end && bytes_contain(bytes, (size_t)(line_end - bytes), GENERATED_MARK);
}

/* LLVM IR and objects have no comment to go by, but every model has the texts of the statuses. */
bool is_emitted_code(const char *path, const unsigned char *bytes, size_t size, Arena *arena) {
    (void)path, (void)arena;
    return bytes_contain(bytes, size, status_text(STATUS_SHORT_BUFFER)) &&
           bytes_contain(bytes, size, "_status_text");
}

/* Release 0.1.0 left no mark on the weights, but its source includes them and checks their size. */
static bool is_unmarked_weights(const char *path, size_t size, Arena *arena) {
    const char *source = path_without_suffix(arena, path, WEIGHTS_FILE_SUFFIX);
    if (!file_is_recognised(source, is_emitted_c)) return false;
    const char *text = file_read_text(arena, source, NULL, &(Error){.arena = arena});
    return text && strstr(text, ".incbin \\\"\" __FILE__") &&
           strstr(text, string_format(arena, " - %zu\\n", size));
}

bool is_emitted_weights(const char *path, const unsigned char *bytes, size_t size, Arena *arena) {
    size_t length = strlen(WEIGHTS_FILE_MARK);
    return (size >= length && !memcmp(bytes + size - length, WEIGHTS_FILE_MARK, length)) ||
           is_unmarked_weights(path, size, arena);
}
