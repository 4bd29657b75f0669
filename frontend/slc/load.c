/* The entry points of the language's front end. Every error jumps back to here. */
#include "frontend/slc/elaborator.h"

#include "support/file.h"
#include "support/path.h"

#include <string.h>
#include <strings.h>

/* A model starts with its IR version, as field 1. No text starts with that byte, a backspace. */
enum { IR_VERSION_KEY = 8 };

bool is_onnx(const Source *model) {
    const char *dot = strrchr(path_name(model->path), '.');
    return (dot && !strcasecmp(dot, ".onnx")) || model->text[0] == IR_VERSION_KEY;
}

Module *frontend_compile_slc(Arena *arena, const Source *source, const FrontendOptions *options,
                             Error *error) {
    Elaborator *e = NEW(arena, Elaborator);
    e->arena = arena;
    e->bailout.error = error;
    e->options = options;
    e->module = e->builder.module = module_create(arena);
    e->inspector.module = e->module;
    e->builder.rounds_constants = true;
    e->imports = (CImports){.builder = &e->builder, .bailout = &e->bailout};
    if (setjmp(e->bailout.target)) return NULL;
    add_file(e, source, NULL, (Settings){0});
    elaborate_entries(e);
    if (options->is_training) e->module->digest = digest_model(e);
    return e->module;
}

Module *frontend_load_slc(Arena *arena, const char *path, const FrontendOptions *options,
                          Error *error) {
    Source *source = NEW(arena, Source);
    source->path = path;
    source->text = file_read_text(arena, path, &source->length, error);
    return source->text ? frontend_compile_slc(arena, source, options, error) : NULL;
}
