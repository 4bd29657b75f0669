/* The files of --vjp, which name each cotangent after its result. */
#include "runtime/run/request.h"

#include <string.h>

#define PREFIX "cotangent."

const char *cotangent_name(Arena *arena, const char *result) {
    return string_format(arena, PREFIX "%s", result);
}

bool is_cotangent_name(const char *argument) {
    return strncmp(argument, PREFIX, strlen(PREFIX)) == 0;
}

const GivenCotangent *find_cotangent(GivenCotangents cotangents, const char *argument) {
    EACH (i, cotangents)
        if (string_equal(cotangents.items[i].argument, argument)) return &cotangents.items[i];
    return NULL;
}

static bool add_cotangent(const ModelEntry *entry, const char *name, const TensorFile *file,
                          const HostTensor *tensor, GivenCotangents *cotangents, Error *error) {
    Arena *arena = error->arena;
    int result = model_tensor_find(entry->results, entry->result_count, name);
    if (result < 0)
        return fail_as(error, FAULT_INPUT,
                       "%s gives a cotangent for `%s`, but the results of `%s` are %s", file->path,
                       name, entry->name,
                       model_tensor_names(arena, entry->results, entry->result_count));
    if (!element_is_float(entry->results[result].type))
        return fail_as(error, FAULT_INPUT,
                       "%s gives a cotangent for `%s`, but only floats have one, not %s",
                       file->path, name, entry->results[result].type_text);
    GivenCotangent given = {cotangent_name(arena, name), tensor, file};
    if (find_cotangent(*cotangents, given.argument))
        return fail_as(error, FAULT_USAGE, "the cotangent of `%s` is given twice", name);
    PUSH(arena, *cotangents, given);
    return true;
}

static bool read_source(TensorStore *store, const ModelEntry *entry, Assignment given,
                        GivenCotangents *cotangents, Error *error) {
    TensorFile *file = NEW(error->arena, TensorFile);
    if (!tensor_file_read(store, given.value, file, error)) return false;
    if (!given.name && format_has_names(file->format)) {
        EACH (i, file->tensors) {
            const HostTensor *tensor = file->tensors.items[i];
            if (!add_cotangent(entry, tensor->name, file, tensor, cotangents, error)) return false;
        }
        return file->tensors.count ||
               fail_as(error, FAULT_INPUT, "%s holds no cotangent", file->path);
    }
    if (!given.name && entry->result_count != 1)
        return fail_as(error, FAULT_USAGE,
                       "say which result %s is for, as --vjp NAME=FILE; `%s` has %s", file->path,
                       entry->name,
                       model_tensor_names(error->arena, entry->results, entry->result_count));
    const char *name = given.name ? given.name : entry->results[0].name;
    const HostTensor *tensor =
        file->tensors.count == 1 ? file->tensors.items[0] : tensor_file_find(file, name);
    if (!tensor) return fail_as(error, FAULT_INPUT, "%s has no tensor `%s`", file->path, name);
    return add_cotangent(entry, name, file, tensor, cotangents, error);
}

bool read_cotangents(TensorStore *store, const ModelEntry *entry, Request *request, Error *error) {
    if (request->stream)
        return fail_as(error, FAULT_USAGE,
                       "a gradient runs backwards, so --vjp can't go with --stream");
    EACH (i, request->cotangent_files) {
        Assignment given = assignment_split(error->arena, request->cotangent_files.items[i]);
        if (!read_source(store, entry, given, &request->cotangents, error)) return false;
    }
    return true;
}
