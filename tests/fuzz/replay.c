/* replay TARGET FILE...: gives the parser each file, whole and cut at every byte. It must accept
 * the whole file, unless that is named *.refused, which it must refuse. */
#include "tests/fuzz/targets.h"

#include "support/file.h"

#include <stdlib.h>
#include <string.h>

/* The copy ends where its allocation does, so the sanitizer sees any read beyond it. */
static bool accepts(const FuzzTarget *target, const char *bytes, size_t size) {
    unsigned char *copy = malloc(size + 1);
    if (!copy) abort();
    bool ok = fuzz_parse(target, memcpy(copy + 1, bytes, size), size);
    free(copy);
    return ok;
}

static bool replay(const FuzzTarget *target, const char *path, Error *error) {
    size_t size = 0;
    const char *bytes = file_read_text(error->arena, path, &size, error);
    if (!bytes) return false;
    bool is_valid = !string_ends_with(path, ".refused");
    for (size_t cut = 0; is_valid && cut < size; cut++)
        accepts(target, bytes, cut);
    return accepts(target, bytes, size) == is_valid ||
           fail_as(error, FAULT_INPUT, "%s was %s", path, is_valid ? "refused" : "accepted");
}

int main(int argc, char **argv) {
    Arena arena = {0};
    Error error = {.arena = &arena};
    if (argc < 3) fail_as(&error, FAULT_USAGE, "usage: replay TARGET FILE...");
    for (int i = 2; i < argc; i++)
        replay(fuzz_target(argv[1]), argv[i], &error);
    if (error.fault) fputs(error_render(&error), stderr);
    arena_release(&arena);
    return (int)error.fault;
}
