/* Finding, reading and running a model's files. */
#include "frontend/slc/builtin.h"

#include "support/file.h"
#include "support/path.h"

#include <string.h>
#include <sys/stat.h>

#define LIBRARY_FOLDER "std/"

static const char *real_path(Arena *arena, const char *path) {
    const char *resolved = path_resolve(arena, path);
    return resolved ? resolved : path;
}

File *add_file(Elaborator *e, const Source *source, const Import *use, Settings settings) {
    File *file = NEW(e->arena, File);
    file->source = source;
    file->identity = real_path(e->arena, source->path);
    file->is_c = use && is_c_path(source->path);
    PUSH(e->arena, e->files, file);
    PUSH(e->arena, e->module->source_paths, source->path);
    if (use && is_onnx(source)) file->source = translate_network(e, file, use, settings);
    if (file->is_c)
        file->scope = import_c_file(e, source);
    else
        file->statements = slc_parse(e->arena, &e->bailout, file->source);
    return file;
}

static const char *path_in(Elaborator *e, const char *folder, const char *path) {
    if (!*folder || *path == '/') return path;
    return string_format(e->arena, "%s%s%s", folder, string_ends_with(folder, "/") ? "" : "/",
                         path);
}

/* A real path relative to the folder, or NULL if the file lies elsewhere. */
static const char *path_below(Elaborator *e, const char *folder, const char *identity) {
    const char *start = path_in(e, real_path(e->arena, folder), "");
    return strncmp(identity, start, strlen(start)) ? NULL : identity + strlen(start);
}

static bool is_in_standard_library(Elaborator *e, const char *identity) {
    const char *library = e->options->library_path;
    return library && path_below(e, path_in(e, library, LIBRARY_FOLDER), identity);
}

const char *path_in_library(Elaborator *e, const char *identity) {
    return e->options->library_path ? path_below(e, e->options->library_path, identity) : NULL;
}

static File *load_file(Elaborator *e, const char *path, const Import *use, Settings settings) {
    const char *identity = real_path(e->arena, path);
    EACH (i, e->files)
        if (string_equal(e->files.items[i]->identity, identity)) return e->files.items[i];
    Source *source = NEW(e->arena, Source);
    Error error = {.arena = e->arena};
    source->path = path;
    source->text = file_read_text(e->arena, path, &source->length, &error);
    source->is_library = is_in_standard_library(e, identity);
    if (!source->text) reject(e, "%s", error.message);
    return add_file(e, source, use, settings);
}

static File *find_file(Elaborator *e, const Import *use, Settings settings) {
    const char *path = use->path;
    const FrontendOptions *options = e->options;
    Names folders = {0};
    PUSH(e->arena, folders, path_folder(e->arena, e->builder.span.source->path));
    EACH (i, options->include_paths)
        PUSH(e->arena, folders, options->include_paths.items[i]);
    if (options->library_path) PUSH(e->arena, folders, options->library_path);
    EACH (i, folders) {
        const char *candidate = path_in(e, folders.items[i], path);
        struct stat status;
        if (stat(candidate, &status) == 0) return load_file(e, candidate, use, settings);
    }
    reject(e, "there is no %s beside this file, in a folder given by -I, or in the library", path);
}

static const Scope *run_file(Elaborator *e, File *file, Settings settings) {
    if (file->is_running)
        reject(e, "%s is still being read: files can't use each other in a circle",
               file->source->path);
    if (file->scope && settings.count)
        reject(e, "%s %s", file->source->path,
               file->is_c ? "is C, and has no constants to set"
                          : "is already in use; `with` belongs on its first `use`");
    if (file->scope) return file->scope;
    Scope *scope = scope_create(e->arena, scope_now(e->prelude));
    scope->is_file = true;
    file->is_running = true;
    Settings outer = e->settings;
    e->settings = settings;
    execute(e, scope, file->statements);
    e->settings = outer;
    check_settings_taken(e, settings, scope);
    file->is_running = false;
    file->scope = scope;
    return scope;
}

const Scope *run_library_file(Elaborator *e, const char *name) {
    if (!e->options->library_path) reject(e, "the standard library can't be found");
    const char *folder = path_in(e, e->options->library_path, LIBRARY_FOLDER);
    File *file = load_file(e, path_in(e, folder, name), NULL, (Settings){0});
    return run_file(e, file, (Settings){0});
}

static bool is_exported(const Variable *variable) {
    return variable->origin != ORIGIN_IMPORTED && variable->name[0] != '_';
}

static void add_prelude(Elaborator *e) {
    Scope *names = scope_create(e->arena, scope_now(e->prelude));
    const Scope *file = run_library_file(e, "prelude.slc");
    EACH (i, file->variables) {
        const Variable *variable = file->variables.items[i];
        if (is_exported(variable))
            scope_assign(e->arena, names, variable->name, scope_get(file, variable->name));
    }
    e->prelude = names;
}

const Scope *run_model_file(Elaborator *e) {
    EACH (i, e->files)
        if (!e->files.items[i]->is_c) e->files.items[i]->scope = NULL;
    e->prelude = builtin_scope(e);
    if (e->options->library_path) add_prelude(e);
    return run_file(e, e->files.items[0], (Settings){0});
}

const Object *exported_object(Elaborator *e, const Scope *file, const char *name) {
    const Variable *variable = scope_find(file, name);
    if (variable && is_exported(variable)) return scope_get(file, name);
    if (variable && variable->origin != ORIGIN_IMPORTED)
        reject(e, "`%s` is private to its file, since it starts with `_`", name);
    if (scope_lookup(e->prelude, name)) reject(e, "`%s` is built in, and needs no `use`", name);
    Names known = {0};
    EACH (i, file->variables)
        if (is_exported(file->variables.items[i]))
            PUSH(e->arena, known, file->variables.items[i]->name);
    reject(e, "that file defines no `%s`%s", name, suggest_among(e, name, known));
}

void execute_use(Elaborator *e, Scope *scope, const Import *import) {
    Settings settings = evaluate_settings(e, scope, import->settings);
    File *found = find_file(e, import, settings);
    bool are_taken = found->network && found->network->first_use == import;
    const Scope *file = run_file(e, found, are_taken ? (Settings){0} : settings);
    const Object *whole = found->network
                              ? make_network(e, found)
                              : make_object(e, (Object){OBJECT_FILE, .view = scope_now(file)});
    if (import->local_name) declare(e, scope, import->local_name, whole, ORIGIN_IMPORTED);
    EACH (i, import->names) {
        const ImportedName *name = &import->names.items[i];
        point_at(e, name->span);
        declare(e, scope, name->local_name, exported_object(e, file, name->name), ORIGIN_IMPORTED);
    }
}
