#include "runtime/run/appended.h"

#include <string.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096 };

static const char MARK[] = "end of a Sluice model's weights";
static const char OWN_FILE[] = "/proc/self/exe";

void append_weights(FILE *file, size_t program_size, const void *weights, size_t size) {
    for (; program_size % PAGE_BYTES; program_size++)
        fputc(0, file);
    fwrite(weights, 1, size, file);
    fwrite(MARK, 1, sizeof MARK, file);
}

const void *find_appended_weights(TensorStore *store, const char *program, size_t size,
                                  Error *error) {
    FileContents file;
    if (!file_load(access(OWN_FILE, F_OK) ? program : OWN_FILE, &file, error)) return NULL;
    PUSH(store->arena, store->files, file);
    size_t start = file.size - sizeof MARK - size;
    if (file.size > sizeof MARK + size && start % PAGE_BYTES == 0 &&
        !memcmp(file.bytes + start + size, MARK, sizeof MARK))
        return file.bytes + start;
    fail_as(error, FAULT_INPUT,
            "the weights at the end of %s are gone; was it stripped, or copied in part?", program);
    return NULL;
}
