/* The two containers of torch.save, as torch/serialization.py writes them.
 *
 * Since PyTorch 1.6 it is a zip archive, with FOLDER/data.pkl and a FOLDER/data/KEY for each
 * storage. The legacy format has five pickles: a magic number, a version, a description of the
 * machine, the object, and the storages' keys. Then comes each storage, after its length. */
#include "runtime/files/format/pytorch.h"

#include "support/path.h"

#define MAGIC_NUMBER "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"

/* The magic number follows the protocol, and from protocol 4 on also a frame's header. */
enum { AFTER_PROTOCOL = 2, AFTER_FRAME = 11, LEGACY_VERSION = 1001, LENGTH_SIZE = 8 };
enum { LEGACY_MAGIC, LEGACY_FORMAT, LEGACY_MACHINE, LEGACY_OBJECT, LEGACY_KEYS, LEGACY_PICKLES };

static bool declare_storages(TorchFile *file, const Pickle *pickle) {
    if (!torch_check_calls(file->reading, pickle)) return false;
    EACH (i, pickle->externals) {
        const Pickled *value = pickle->externals.items[i];
        if (is_torch_storage(value) && !torch_storage(file, value)) return false;
    }
    return true;
}

/* The archive */

static const ZipMember *find_pickle(ZipMembers members) {
    EACH (i, members)
        if (string_equal(strchr(members.items[i].name, '/'), "/data.pkl")) return &members.items[i];
    return NULL;
}

bool pytorch_is_archive(ZipMembers members) {
    return find_pickle(members) != NULL;
}

static bool check_byte_order(Reading *reading, const ZipMember *member) {
    const unsigned char *order = zip_extract(reading, member);
    return order && (bytes_start_with(order, member->size, "little") ||
                     reading_fail(reading, "it was saved on a big-endian machine; save it again "
                                           "on a little-endian one"));
}

/* `name` is the member's, without the archive's folder. */
static bool read_member(TorchFile *file, const ZipMember *member, const char *name) {
    static const char STORAGES[] = "data/";
    if (string_equal(name, "byteorder")) return check_byte_order(file->reading, member);
    if (strncmp(name, STORAGES, strlen(STORAGES)) != 0) return true;
    TorchStorage *storage = map_get_string(&file->storages, name + strlen(STORAGES));
    if (!storage) return true;
    if (storage->bytes || storage->size != member->size)
        return reading_fail(file->reading, "%s doesn't fit its pickle", member->name);
    storage->bytes = zip_extract(file->reading, member);
    return storage->bytes != NULL;
}

static bool read_archived_pickle(Reading *reading, const ZipMember *member, Pickle *pickle) {
    Reading inner = *reading;
    inner.bytes = zip_extract(reading, member);
    inner.size = member->size;
    return inner.bytes && pickle_read(&inner, &(size_t){0}, pickle);
}

bool pytorch_read_archive(Reading *reading, ZipMembers members) {
    reading->file->format = FORMAT_PYTORCH;
    /* PyTorch can be told to leave the checksums out. */
    EACH (i, members)
        members.items[i].is_unchecked = !members.items[i].checksum || reading->store->is_peeking;
    const ZipMember *data = find_pickle(members);
    if (!data) return reading_fail(reading, "this archive is not from torch.save");
    size_t folder = (size_t)(path_name(data->name) - data->name);
    EACH (i, members)
        if (string_equal(path_name(members.items[i].name), "constants.pkl"))
            return reading_fail(reading, "this is a TorchScript program; " SAVE_STATE_DICT);
    TorchFile file = {.reading = reading};
    Pickle pickle;
    if (!read_archived_pickle(reading, data, &pickle) || !declare_storages(&file, &pickle))
        return false;
    EACH (i, members) {
        const ZipMember *member = &members.items[i];
        if (!strncmp(member->name, data->name, folder) &&
            !read_member(&file, member, member->name + folder))
            return false;
    }
    return torch_add_tensors(&file, pickle.root);
}

/* The legacy format, whose storages are little-endian from any machine. */

bool pytorch_is_legacy(const Reading *reading) {
    return reading_has(reading, 0, "\x80") && (reading_has(reading, AFTER_PROTOCOL, MAGIC_NUMBER) ||
                                               reading_has(reading, AFTER_FRAME, MAGIC_NUMBER));
}

static bool read_legacy_storage(TorchFile *file, const Pickled *key, size_t *offset) {
    Reading *reading = file->reading;
    if (!reading_require(reading, *offset, LENGTH_SIZE, "its storages")) return false;
    uint64_t length = load_little_endian(reading->bytes + *offset, LENGTH_SIZE);
    *offset += LENGTH_SIZE;
    TorchStorage *storage =
        key->kind == PICKLE_STRING ? map_get_string(&file->storages, key->text) : NULL;
    if (!storage || storage->bytes || length != storage->size / (uint64_t)storage->type->bytes)
        return reading_fail(reading, "the file is damaged: its storages don't fit its pickle");
    if (!reading_require(reading, *offset, storage->size, "its storages")) return false;
    storage->bytes = reading->bytes + *offset;
    *offset += storage->size;
    return true;
}

static bool read_legacy(Reading *reading) {
    Pickle pickles[LEGACY_PICKLES];
    size_t offset = 0;
    for (int i = 0; i < LEGACY_PICKLES; i++)
        if (!pickle_read(reading, &offset, &pickles[i])) return false;
    if (pickles[LEGACY_FORMAT].root->integer != LEGACY_VERSION)
        return reading_fail(reading, "this is an unknown version of PyTorch's format");
    TorchFile file = {.reading = reading};
    if (!declare_storages(&file, &pickles[LEGACY_OBJECT])) return false;
    PickledList keys = pickles[LEGACY_KEYS].root->items;
    EACH (i, keys)
        if (!read_legacy_storage(&file, keys.items[i], &offset)) return false;
    if (offset < reading->size)
        return reading_fail(reading, "the file is damaged: %zu bytes follow its last storage",
                            reading->size - offset);
    return torch_add_tensors(&file, pickles[LEGACY_OBJECT].root);
}

bool pytorch_read(Reading *reading) {
    if (pytorch_is_legacy(reading)) return read_legacy(reading);
    if (!reading_may_have(reading, 0, "PK"))
        return reading_fail(reading, "this file is not from torch.save");
    ZipMembers members = {0};
    return zip_read_directory(reading, &members) && pytorch_read_archive(reading, members);
}

bool pytorch_write(const Writing *writing) {
    return writing_fail(writing, "PyTorch's format is only read; use .safetensors");
}
