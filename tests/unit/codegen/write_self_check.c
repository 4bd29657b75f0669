/* Writes the self-checking module for back_ends.sh, as probe.* in the working directory:
 * write_self_check PLATFORM FORM. The form is C with `spelled` or `included` weights, `object`, or
 * the triple to make an object for. */
#include "codegen/llvm.h"
#include "support/file.h"
#include "tests/unit/codegen/self_check.h"

static bool write_weights(SelfCheck check, Error *error) {
    Text file = {.arena = error->arena};
    text_append_bytes(&file, check.weights.bytes, (size_t)check.module->interface->packed_size);
    text_append(&file, WEIGHTS_FILE_MARK);
    return file_write("probe.c" WEIGHTS_FILE_SUFFIX, file.data, file.length, error);
}

static bool write_c(SelfCheck check, Error *error) {
    Text source = {.arena = error->arena};
    emit_c(&source, check.module, "probe.h", check.weights);
    return file_write("probe.c", source.data, source.length, error) &&
           (!check.weights.in_separate_file || write_weights(check, error));
}

static bool write_code(SelfCheck check, const char *form, Error *error) {
    check.weights.in_separate_file = string_equal(form, "included");
    if (check.weights.in_separate_file || string_equal(form, "spelled"))
        return write_c(check, error);
    LlvmOptions options = {string_equal(form, "object") ? NULL : form, NULL, check.weights.bytes};
    Outputs outputs = {.arena = error->arena};
    FILE *object = outputs_open(&outputs, "probe.o", error);
    return object && emit_object(object, check.module, options, error) &&
           outputs_commit(&outputs, error);
}

int main(int count, char **arguments) {
    if (count != 3) return FAULT_USAGE;
    Arena arena = {0};
    Error error = {.arena = &arena};
    SelfCheck check = self_check_create(&arena, arguments[1]);
    Text header = {.arena = &arena};
    emit_header(&header, check.module->interface, true);
    if (!loop_module_verify(check.module, &error) ||
        !file_write("probe.h", header.data, header.length, &error) ||
        !write_code(check, arguments[2], &error))
        fputs(error_render(&error), stderr);
    arena_release(&arena);
    return (int)error.fault;
}
