/* Chooses a file's format, and keeps its table of tensors. */
#include "runtime/files/format/format.h"

#include <strings.h>
#include <sys/stat.h>

static const struct {
    const char *name, *extensions[2];
    bool (*read)(Reading *reading);
    bool (*write)(const Writing *writing);
} FORMATS[FORMAT_COUNT] = {
    [FORMAT_SAFETENSORS] = {"safetensors", {".safetensors"}, safetensors_read, safetensors_write},
    [FORMAT_NPZ] = {"npz", {".npz"}, npz_read, npz_write},
    [FORMAT_NPY] = {"npy", {".npy"}, npy_read, npy_write},
    [FORMAT_CSV] = {"csv", {".csv", ".tsv"}, csv_read, csv_write},
    [FORMAT_WAV] = {"wav", {".wav", ".wave"}, wav_read, wav_write},
    [FORMAT_TEXT] = {"text", {".txt"}, bytes_read, bytes_write},
    [FORMAT_IDX] = {"idx", {".idx"}, idx_read, idx_write},
};

bool format_has_names(FileFormat format) {
    return format == FORMAT_SAFETENSORS || format == FORMAT_NPZ;
}

/* The table of tensors */

HostTensor *tensor_file_add(Arena *arena, TensorFile *file, const HostTensor *tensor) {
    if (tensor->name && map_get_string(&file->by_name, tensor->name)) return NULL;
    HostTensor *copy = arena_copy(arena, tensor, sizeof *tensor);
    if (tensor->name) map_set_string(arena, &file->by_name, tensor->name, copy);
    PUSH(arena, file->tensors, copy);
    return copy;
}

const char *tensor_file_metadata(const TensorFile *file, const char *key) {
    EACH (i, file->metadata)
        if (string_equal(file->metadata.items[i].key, key)) return file->metadata.items[i].value;
    return NULL;
}

const HostTensor *tensor_file_find(const TensorFile *file, const char *name) {
    const HostTensor *tensor = map_get_string(&file->by_name, name);
    const char *kept = tensor ? NULL : tensor_file_metadata(file, name);
    return kept ? map_get_string(&file->by_name, kept) : tensor;
}

/* Arguments */

typedef struct Location {
    FileFormat format;
    const char *path, *columns;
    bool has_prefix;
} Location;

mode_t file_mode(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_mode : 0;
}

FileFormat format_by_extension(const char *path) {
    const char *extension = strrchr(path, '.');
    for (FileFormat format = 0; extension && format < FORMAT_COUNT; format++)
        for (int i = 0; i < COUNT_OF(FORMATS[format].extensions); i++) {
            const char *known = FORMATS[format].extensions[i];
            if (known && strcasecmp(extension, known) == 0) return format;
        }
    return FORMAT_UNKNOWN;
}

static Location take_format_prefix(const char *argument) {
    for (FileFormat format = FORMAT_UNKNOWN + 1; format < FORMAT_COUNT; format++) {
        size_t length = strlen(FORMATS[format].name);
        if (strncmp(argument, FORMATS[format].name, length) == 0 && argument[length] == ':')
            return (Location){format, argument + length + 1, .has_prefix = true};
    }
    return (Location){.path = argument};
}

size_t format_prefix_length(const char *argument) {
    return (size_t)(take_format_prefix(argument).path - argument);
}

/* Paths and column names may both have colons, so the path ends where it names a file. */
static void take_columns(Arena *arena, Location *location) {
    const char *whole = location->path;
    for (const char *colon = strchr(whole, ':'); colon; colon = strchr(colon + 1, ':')) {
        const char *path = string_copy(arena, whole, (size_t)(colon - whole));
        mode_t mode = file_mode(path);
        if (mode ? !S_ISDIR(mode) : string_equal(path, "-") || format_by_extension(path)) {
            location->path = path;
            location->columns = colon + 1;
            return;
        }
    }
}

const char *checkpoint_in_folder(Arena *arena, const char *folder) {
    const char *whole = string_format(arena, "%s/model.safetensors", folder);
    const char *index = string_format(arena, "%s.index.json", whole);
    return file_mode(whole) ? whole : file_mode(index) ? index : folder;
}

static Location locate_input(Arena *arena, const char *argument) {
    Location location = {.path = string_copy(arena, argument, strlen(argument))};
    if (!file_mode(location.path)) location = take_format_prefix(location.path);
    if (!file_mode(location.path)) take_columns(arena, &location);
    if (S_ISDIR(file_mode(location.path)))
        location.path = checkpoint_in_folder(arena, location.path);
    if (!location.format) location.format = format_by_extension(location.path);
    return location;
}

/* Reading */

static FileFormat format_by_contents(const Reading *reading) {
    if (reading_has(reading, 0, "\x93NUMPY")) return FORMAT_NPY;
    if (reading_has(reading, 0, "PK\3\4") || reading_has(reading, 0, "PK\5\6")) return FORMAT_NPZ;
    if (reading_has(reading, 8, "WAVE") &&
        (reading_has(reading, 0, "RIF") || reading_has(reading, 2, "64")))
        return FORMAT_WAV;
    if (reading_has(reading, 8, "{") && load_little_endian(reading->bytes + 4, 4) == 0)
        return FORMAT_SAFETENSORS;
    if (idx_recognise(reading)) return FORMAT_IDX;
    return reading->columns ? FORMAT_CSV : FORMAT_TEXT;
}

/* Files that people mistake for data, which would otherwise be read as bytes or called damaged. */
static bool check_not_mistaken(Reading *reading) {
    static const char *const MISTAKES[][2] = {
        {"version https://git-lfs.", "a Git LFS pointer, not the data; run `git lfs pull`"},
        {"\x1f\x8b\x08", "compressed with gzip; decompress it first"},
        {"\x89HDF\r\n", "an HDF5 file; save its arrays as .safetensors or .npz"},
        {"\xd0\xcf\x11\xe0\xa1\xb1", "an Office file; save it as CSV"},
        {"\x80\x02\x8a\x0a", "a PyTorch pickle; save it with safetensors.torch.save_file"},
        {"GGUF\3", "a GGUF file; use the model's .safetensors"},
        {"fLaC", "a FLAC file; convert it to WAV"},
        {"OggS", "an Ogg file; convert it to WAV"},
        {"ID3\3", "an MP3 file; convert it to WAV"},
        {"ID3\4", "an MP3 file; convert it to WAV"},
    };
    FileFormat format = format_by_contents(reading);
    if (format == FORMAT_SAFETENSORS || format == FORMAT_IDX) return true;
    for (int i = 0; i < COUNT_OF(MISTAKES); i++)
        if (reading_has(reading, 0, MISTAKES[i][0]))
            return reading_fail(reading, "this is %s", MISTAKES[i][1]);
    return true;
}

bool tensor_file_read(TensorStore *store, const char *argument, TensorFile *file, Error *error) {
    Location location = locate_input(store->arena, argument);
    Reading reading = {.store = store, .error = error, .file = file, .columns = location.columns};
    *file = (TensorFile){0};
    if (S_ISDIR(file_mode(location.path)))
        return fail_as(
            error, FAULT_INPUT,
            "%s is a folder, but has no model.safetensors or model.safetensors.index.json",
            location.path);
    if (!reading_load(&reading, location.path)) return false;
    bool takes_any_bytes = location.format == FORMAT_TEXT || location.format == FORMAT_IDX;
    if (!takes_any_bytes && !check_not_mistaken(&reading)) return false;
    bool is_index = !location.format && string_ends_with(location.path, ".index.json");
    if (is_index) location.format = FORMAT_SAFETENSORS;
    file->path = reading.path;
    file->format = location.format ? location.format : format_by_contents(&reading);
    if (location.columns && file->format != FORMAT_CSV)
        return fail_as(error, FAULT_USAGE, "%s: only a CSV file has columns to choose", argument);
    if (is_index) return safetensors_read_shards(&reading, location.path);
    if (!FORMATS[file->format].read(&reading)) return false;
    if (file->format == FORMAT_TEXT)
        file->tensors.items[0]->is_taken_as_text = !location.has_prefix;
    return true;
}

/* Writing */

static bool locate_output(const char *argument, Location *location, Error *error) {
    *location = take_format_prefix(argument);
    if (!location->format) location->format = format_by_extension(location->path);
    mode_t mode = file_mode(location->path);
    bool is_stream = string_equal(location->path, "-") ||
                     string_equal(location->path, "/dev/stdout") || S_ISCHR(mode) || S_ISFIFO(mode);
    if (!location->format && is_stream) location->format = FORMAT_CSV;
    return location->format ||
           fail_as(error, FAULT_USAGE,
                   "can't tell the format of %s: end it in .safetensors, .npz, .npy, .csv, .wav "
                   "or .txt",
                   argument);
}

bool tensor_file_output_format(const char *argument, FileFormat *format, Error *error) {
    Location location;
    bool ok = locate_output(argument, &location, error);
    *format = location.format;
    return ok;
}

bool tensor_file_claim(Claims *claims, const char *argument, Error *error) {
    return claim_output(claims, take_format_prefix(argument).path, error);
}

static bool check_writable(const Writing *writing, FileFormat format) {
    const TensorFile *file = writing->file;
    if (!format_has_names(format) && file->tensors.count != 1)
        return writing_fail(writing,
                            "this format holds one tensor, not %d; use .safetensors or .npz",
                            file->tensors.count);
    EACH (i, file->tensors) {
        const HostTensor *tensor = file->tensors.items[i];
        if (format_has_names(format) && !tensor->name)
            return writing_fail(writing, "this format needs a name for each tensor");
        if (tensor->refusal)
            return writing_fail(writing, "%s %s", tensor_label(writing->error->arena, tensor),
                                tensor->refusal);
    }
    return true;
}

bool tensor_file_stage(Outputs *outputs, const char *argument, const TensorFile *file,
                       Error *error) {
    Location location;
    if (!locate_output(argument, &location, error)) return false;
    const char *path = string_equal(location.path, "-") ? "standard output" : location.path;
    Writing writing = {.error = error, .file = file, .path = path};
    if (!check_writable(&writing, location.format)) return false;
    writing.stream = outputs_open(outputs, location.path, error);
    return writing.stream && FORMATS[location.format].write(&writing);
}

bool tensor_file_write(const char *argument, const TensorFile *file, Error *error) {
    Outputs outputs = {.arena = error->arena};
    bool ok = tensor_file_stage(&outputs, argument, file, error) && outputs_commit(&outputs, error);
    outputs_discard(&outputs);
    return ok;
}
