/* A file's tensors under other names. */
#include "runtime/files/tensor_file.h"

#include <string.h>

typedef struct Renaming {
    Arena *arena;
    TensorFile file;
    Map copies;    /* by the tensor that each is a copy of */
    Map old_names; /* by the new ones */
} Renaming;

/* Returns false, and refuses the tensor that has the name, if there is one. */
static bool claim_name(Renaming *renaming, const char *name, const char *old_name) {
    HostTensor *holder = map_get_string(&renaming->file.by_name, name);
    if (holder)
        holder->refusal =
            string_format(renaming->arena, "is ambiguous: it may be `%s` or `%s`",
                          (const char *)map_get_string(&renaming->old_names, name), old_name);
    else
        map_set_string(renaming->arena, &renaming->old_names, name, old_name);
    return !holder;
}

static void add_renamed(Renaming *renaming, const HostTensor *tensor, const char *name) {
    if (!name || !claim_name(renaming, name, tensor->name)) return;
    HostTensor renamed = *tensor;
    renamed.name = name;
    map_set_pointer(renaming->arena, &renaming->copies, tensor,
                    tensor_file_add(renaming->arena, &renaming->file, &renamed));
}

/* A tensor that is left out under its own name is kept under a tied one. */
static void add_tie(Renaming *renaming, MetadataEntry tie, const HostTensor *kept,
                    const char *name) {
    const HostTensor *copy = map_get_pointer(&renaming->copies, kept);
    if (!copy)
        add_renamed(renaming, kept, name);
    else if (name && claim_name(renaming, name, tie.key))
        PUSH(renaming->arena, renaming->file.metadata, (MetadataEntry){name, copy->name});
}

TensorFile tensor_file_renamed(Arena *arena, const TensorFile *file, Renamer *rename,
                               const void *context) {
    Renaming renaming = {arena, .file = {file->path, file->format, .notes = file->notes}};
    EACH (i, file->tensors) {
        const HostTensor *tensor = file->tensors.items[i];
        add_renamed(&renaming, tensor, rename(arena, tensor->name, context));
    }
    EACH (i, file->metadata) {
        MetadataEntry entry = file->metadata.items[i];
        const HostTensor *kept = map_get_string(&file->by_name, entry.value);
        if (kept && !map_get_string(&file->by_name, entry.key))
            add_tie(&renaming, entry, kept, rename(arena, entry.key, context));
        else if (!map_get_string(&renaming.file.by_name, entry.value))
            PUSH(arena, renaming.file.metadata, entry);
    }
    EACH (i, file->parts) {
        const char *part = rename(arena, file->parts.items[i], context);
        if (part && *part) PUSH(arena, renaming.file.parts, part);
    }
    return renaming.file;
}

static const char *without_prefix(Arena *arena, const char *name, const void *prefix) {
    (void)arena;
    size_t length = strlen(prefix);
    return strncmp(name, prefix, length) ? NULL : name + length;
}

TensorFile tensor_file_part(Arena *arena, const TensorFile *file, const char *prefix) {
    return tensor_file_renamed(arena, file, without_prefix, prefix);
}
