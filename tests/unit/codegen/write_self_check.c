/* Writes the self-checking module for back_ends.sh: write_self_check PLATFORM FORM, where the form
 * is `spelled` or `included` for C. The files are named probe.* in the working directory. */
#include "support/file.h"
#include "tests/unit/codegen/self_check.h"

static bool write_c(SelfCheck check, Error *error) {
    Text source = {.arena = error->arena};
    emit_c(&source, check.module, "probe.h", check.weights);
    return file_write("probe.c", source.data, source.length, error) &&
           (!check.weights.in_separate_file ||
            file_write("probe.c" WEIGHTS_FILE_SUFFIX, check.weights.bytes,
                       (size_t)check.module->interface->packed_size, error));
}

int main(int count, char **arguments) {
    if (count != 3) return FAULT_USAGE;
    Arena arena = {0};
    Error error = {.arena = &arena};
    SelfCheck check = self_check_create(&arena, arguments[1]);
    check.weights.in_separate_file = string_equal(arguments[2], "included");
    Text header = {.arena = &arena};
    emit_header(&header, check.module->interface, true);
    if (!loop_module_verify(check.module, &error) ||
        !file_write("probe.h", header.data, header.length, &error) || !write_c(check, &error))
        fputs(error_render(&error), stderr);
    arena_release(&arena);
    return (int)error.fault;
}
