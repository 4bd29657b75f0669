/* Cuts a model at every byte, and changes bytes at random: each is imported or refused, cleanly. */
#include "frontend/onnx/import.h"
#include "support/file.h"
#include "tests/common/random.h"

#include <stdio.h>

enum { CHANGES = 150 };

static bool imports(const char *library, const char *bytes, size_t length, bool *is_sound) {
    Arena arena = {0};
    Error error = {.arena = &arena};
    OnnxImport import;
    Source file = {"damaged.onnx", arena_copy(&arena, bytes, length), .length = length};
    bool ok = onnx_import(&file, &(OnnxOptions){.library_path = library}, &import, &error);
    *is_sound &= ok || error.fault == FAULT_INPUT;
    arena_release(&arena);
    return ok;
}

/* damage LIBRARY MODEL... */
int main(int argc, char **argv) {
    Arena arena = {0};
    Error error = {.arena = &arena};
    bool is_sound = true;
    for (int i = 2; i < argc && is_sound; i++) {
        size_t length = 0;
        char *bytes = (char *)file_read_text(&arena, argv[i], &length, &error);
        if (!bytes) return 77;
        if (!imports(argv[1], bytes, length, &is_sound)) is_sound = false;
        for (size_t cut = 0; cut < length; cut++)
            if (imports(argv[1], bytes, cut, &is_sound)) is_sound = false;
        Random random = {(uint64_t)i};
        for (int change = 0; change < CHANGES; change++) {
            char *byte = &bytes[random_below(&random, (int)length)], before = *byte;
            *byte = (char)(before ^ 1 << random_below(&random, 8));
            imports(argv[1], bytes, length, &is_sound);
            *byte = before;
        }
        if (!is_sound) printf("damage to %s is handled badly\n", argv[i]);
    }
    arena_release(&arena);
    return !is_sound;
}
