/* nvrtc_check ARCHITECTURE FILE...: compiles kernels with NVRTC, and prints the assembler's report
 * on each. The status is 77 without NVRTC. */
#include "runtime/device/driver.h"
#include "support/file.h"

#include <stdio.h>

typedef struct Nvrtc {
    int (*create)(void **, const char *, const char *, int, const char *const *,
                  const char *const *);
    int (*compile)(void *, int, const char *const *);
    int (*log_size)(void *, size_t *);
    int (*log)(void *, char *);
    int (*destroy)(void **);
} Nvrtc;

static bool compile(const Nvrtc *nvrtc, const char *architecture, const char *path, Error *error) {
    FileContents contents;
    if (!file_load(path, &contents, error)) return false;
    const char *source = string_copy(error->arena, (const char *)contents.bytes, contents.size);
    file_unload(&contents);
    const char *options[] = {string_format(error->arena, "--gpu-architecture=%s", architecture),
                             "--fmad=false", "--ptxas-options=-v"};
    void *program = NULL;
    size_t size = 0;
    if (nvrtc->create(&program, source, path, 0, NULL, NULL)) return false;
    bool ok = !nvrtc->compile(program, COUNT_OF(options), options);
    nvrtc->log_size(program, &size);
    char *log = NEW_ARRAY(error->arena, char, size + 1);
    nvrtc->log(program, log);
    fputs(log, stdout);
    nvrtc->destroy(&program);
    return ok;
}

int main(int argc, char **argv) {
    static const Symbol symbols[] = {{"nvrtcCreateProgram", offsetof(Nvrtc, create)},
                                     {"nvrtcCompileProgram", offsetof(Nvrtc, compile)},
                                     {"nvrtcGetProgramLogSize", offsetof(Nvrtc, log_size)},
                                     {"nvrtcGetProgramLog", offsetof(Nvrtc, log)},
                                     {"nvrtcDestroyProgram", offsetof(Nvrtc, destroy)},
                                     {0}};
    Nvrtc nvrtc;
    if (!sluice_driver_load((const char *[]){"libnvrtc.so.13", "libnvrtc.so.12", NULL}, symbols,
                            &nvrtc, "", &(Failure){0}))
        return 77;
    int status = 0;
    for (int i = 2; i < argc; i++) {
        Arena arena = {0};
        if (!compile(&nvrtc, argv[1], argv[i], &(Error){.arena = &arena})) {
            fprintf(stderr, "%s doesn't compile for %s\n", argv[i], argv[1]);
            status = 1;
        }
        arena_release(&arena);
    }
    return status;
}
