/* A scratch folder for each test of the host runtime, and assertions about the files in it. */
#ifndef SLUICE_TESTS_UNIT_RUNTIME_SCRATCH_H
#define SLUICE_TESTS_UNIT_RUNTIME_SCRATCH_H

#include "runtime/files/tensor_file.h"

#include <dirent.h>
#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

typedef struct Scratch {
    Arena arena;
    TensorStore store;
    Error error;
    TensorFile file; /* the last one read */
    const char *folder;
} Scratch;

/* Returns how many files the folder, which is the current one, had. */
static inline int visit_files(int (*visit)(const char *path)) {
    int count = 0;
    DIR *folder = opendir(".");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (string_equal(entry->d_name, ".") || string_equal(entry->d_name, "..")) continue;
        if (visit) visit(entry->d_name);
        count++;
    }
    if (folder) closedir(folder);
    return count;
}

static inline int enter_scratch(void **state) {
    Scratch *scratch = *state = calloc(1, sizeof(Scratch));
    if (!scratch) return -1;
    scratch->store.arena = scratch->error.arena = &scratch->arena;
    const char *parent = getenv("TMPDIR");
    scratch->folder = mkdtemp(
        (char *)string_format(&scratch->arena, "%s/sluice-test-XXXXXX", parent ? parent : "/tmp"));
    return scratch->folder ? chdir(scratch->folder) : -1;
}

static inline int leave_scratch(void **state) {
    Scratch *scratch = *state;
    visit_files(remove);
    int status = chdir("/") || rmdir(scratch->folder);
    store_release(&scratch->store);
    arena_release(&scratch->arena);
    free(scratch);
    return status;
}

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

static inline void assert_ok(Scratch *scratch, bool ok) {
    if (!ok) fail_msg("%s", scratch->error.message);
}

/* Clears the error afterwards. */
static inline void assert_fails(Scratch *scratch, bool ok, const char *cause) {
    if (ok) fail_msg("expected an error about \"%s\"", cause);
    if (!scratch->error.message || !strstr(scratch->error.message, cause))
        fail_msg("expected \"%s\" in \"%s\"", cause, scratch->error.message);
    scratch->error = (Error){.arena = &scratch->arena};
}

static inline void put_file(Scratch *scratch, const char *path, const void *bytes, size_t size) {
    assert_ok(scratch, file_write(path, bytes, size, &scratch->error));
}

static inline void put_text(Scratch *scratch, const char *path, const char *text) {
    put_file(scratch, path, text, strlen(text));
}

/* A test writes over what it has read, which one job may not do. So each read is a job of its own.
 */
static inline void end_job(Scratch *scratch) {
    scratch->arena.files_read = NULL;
}

static inline Text get_file(Scratch *scratch, const char *path) {
    Text text = {.arena = &scratch->arena};
    text.data = (char *)file_read_text(text.arena, path, &text.length, &scratch->error);
    assert_ok(scratch, text.data);
    end_job(scratch);
    return text;
}

static inline void append_integer(Text *text, uint64_t value, size_t size) {
    text_append_bytes(text, &value, size);
}

static inline bool try_read(Scratch *scratch, const char *argument) {
    bool ok = tensor_file_read(&scratch->store, argument, &scratch->file, &scratch->error);
    end_job(scratch);
    return ok;
}

static inline const HostTensor *read_first(Scratch *scratch, const char *argument) {
    assert_ok(scratch, try_read(scratch, argument));
    return scratch->file.tensors.items[0];
}

/* Reads `argument` while standard input is a pipe that holds the bytes. */
static inline const HostTensor *read_piped(Scratch *scratch, const char *argument, Text bytes) {
    int ends[2], saved = dup(STDIN_FILENO);
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], bytes.data, bytes.length), bytes.length);
    close(ends[1]);
    dup2(ends[0], STDIN_FILENO);
    close(ends[0]);
    const HostTensor *tensor = read_first(scratch, argument);
    dup2(saved, STDIN_FILENO);
    close(saved);
    return tensor;
}

static inline bool try_write(Scratch *scratch, const char *argument, HostTensor tensor) {
    TensorFile file = {0};
    tensor_file_add(&scratch->arena, &file, &tensor);
    return tensor_file_write(argument, &file, &scratch->error);
}

static inline bool try_convert(Scratch *scratch, const HostTensor *tensor, Element type,
                               HostTensor *converted) {
    return tensor_convert(&scratch->store, tensor, type, converted, &scratch->error);
}

/* `expected` is the shape and then the values, as in "[2] 1 0.5". */
static inline void assert_tensor(Scratch *scratch, const HostTensor *tensor, const char *expected) {
    HostTensor reals = {0};
    assert_non_null(tensor);
    HostTensor numbers = *tensor;
    numbers.is_taken_as_text = false;
    assert_ok(scratch, try_convert(scratch, &numbers, ELEMENT_F64, &reals));
    Text text = {.arena = &scratch->arena};
    text_append(&text, tensor_shape_text(text.arena, &reals));
    for (int64_t i = 0; reals.data && i < tensor_element_count(&reals); i++)
        text_format(&text, " %.17g", ((const double *)reals.data)[i]);
    assert_string_equal(text_string(&text), expected);
}

/* Cut at any byte, the sample is reported as truncated; with any byte spoilt, it is either refused
 * or has tensors that can be read to their ends. */
static inline void assert_survives_damage(Scratch *scratch, const char *path, Text sample) {
    for (size_t size = 0; size < sample.length; size++) {
        put_file(scratch, path, sample.data, size);
        assert_fails(scratch, try_read(scratch, path), "truncated");
    }
    for (size_t i = 0; i < 2 * sample.length; i++) {
        char *spoilt = arena_copy(&scratch->arena, sample.data, sample.length);
        spoilt[i / 2] = (char)(i % 2 ? 0xff : spoilt[i / 2] ^ 1);
        put_file(scratch, path, spoilt, sample.length);
        bool ok = try_read(scratch, path);
        EACH (j, scratch->file.tensors)
            ok = ok && try_convert(scratch, scratch->file.tensors.items[j], ELEMENT_F64,
                                   &(HostTensor){0});
        if (!ok) assert_fails(scratch, ok, path);
        store_release(&scratch->store);
    }
}

#endif
