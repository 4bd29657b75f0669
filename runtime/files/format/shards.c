/* A sharded checkpoint: an index in JSON, whose `weight_map` names each tensor's file. */
#include "runtime/files/format/format.h"
#include "runtime/files/json.h"
#include "support/path.h"

#include <unistd.h>

static bool read_shard(Reading *index, const char *index_path, const char *name) {
    Arena *arena = index->store->arena;
    Reading shard = *index;
    const char *path = string_format(arena, "%s%s", path_folder(arena, index_path), name);
    if (access(path, F_OK))
        return reading_fail(index, "the shard %s is missing from the folder", name);
    if (!reading_load(&shard, path) || !check_not_mistaken(&shard)) return false;
    FileFormat format = format_by_contents(&shard);
    bool is_pytorch = format == FORMAT_PYTORCH || format == FORMAT_NPZ;
    return is_pytorch ? pytorch_read(&shard) : safetensors_read(&shard);
}

static bool read_weight_map(Reading *index, const char *index_path, json_t *weight_map) {
    if (!json_is_object(weight_map)) return reading_fail(index, "the index has no weight_map");
    Map done = {0};
    const char *name;
    json_t *value;
    json_object_foreach(weight_map, name, value) {
        const char *shard = json_string_value(value);
        if (!shard || strchr(shard, '/') || string_equal(shard, "-"))
            return reading_fail(index, "tensor '%s' is not in a file of the index's folder", name);
        if (!map_get_string(&done, shard) && !read_shard(index, index_path, shard)) return false;
        map_set_string(index->store->arena, &done, shard, shard);
        if (!tensor_file_find(index->file, name))
            return reading_fail(index, "tensor '%s' should be in %s, but isn't", name, shard);
    }
    return true;
}

bool shards_read(Reading *index, const char *index_path) {
    Source source = {index->path, (const char *)index->bytes, index->size, false};
    json_t *json = json_parse_object(&source, index->error);
    bool ok = json && read_weight_map(index, index_path, json_object_get(json, "weight_map"));
    json_decref(json);
    return ok;
}
