/* NumPy's .npz: a zip archive of .npy files. */
#include "runtime/files/format/pytorch.h"

static const char SUFFIX[] = ".npy", FINDER_FOLDER[] = "__MACOSX/";

static bool read_array(Reading *reading, const ZipMember *member) {
    Arena *arena = reading->store->arena;
    Reading array = *reading;
    array.path = string_format(arena, "%s in %s", member->name, reading->path);
    array.bytes = zip_extract(reading, member);
    array.size = member->size;
    const char *name = string_copy(arena, member->name, strlen(member->name) - strlen(SUFFIX));
    HostTensor tensor = {.name = name};
    return array.bytes && npy_parse(&array, &tensor) && reading_add(reading, tensor);
}

static bool read_member(Reading *reading, const ZipMember *member) {
    const char *name = member->name;
    if (string_equal(name, "[Content_Types].xml") || string_equal(name, "content.xml"))
        return reading_fail(reading, "this is an office document; save it as CSV");
    if (strncmp(name, FINDER_FOLDER, strlen(FINDER_FOLDER)) == 0) return true;
    return !string_ends_with(name, SUFFIX) || read_array(reading, member);
}

bool npz_read(Reading *reading) {
    if (!reading_may_have(reading, 0, "PK"))
        return reading_fail(reading, "this is not a .npz file");
    ZipMembers members = {0};
    if (!zip_read_directory(reading, &members)) return false;
    /* Only an archive's directory tells PyTorch's files from NumPy's. */
    if (pytorch_is_archive(members)) return pytorch_read_archive(reading, members);
    EACH (i, members)
        if (!read_member(reading, &members.items[i])) return false;
    return !members.count || reading->file->tensors.count ||
           reading_fail(reading, "the archive has no .npy files");
}

bool npz_write(const Writing *writing) {
    Arena *arena = writing->error->arena;
    ZipWriter zip = {.stream = writing->stream, .directory = {.arena = arena}};
    EACH (i, writing->file->tensors) {
        const HostTensor *tensor = writing->file->tensors.items[i];
        const char *name = string_format(arena, "%s%s", tensor->name, SUFFIX);
        if (strlen(name) > UINT16_MAX) return writing_fail(writing, "a tensor's name is too long");
        Text header = {.arena = arena};
        if (!npy_header(writing, tensor, &header)) return false;
        zip_add(&zip, name, &header, tensor->data, tensor_data_size(tensor));
    }
    zip_finish(&zip);
    return true;
}
