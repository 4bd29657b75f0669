/* Chooses a file's format, and keeps its table of tensors. */
#include "runtime/files/format/format.h"
#include "support/path.h"

#include <strings.h>
#include <sys/stat.h>

#define IN_SNDFILE .open = sndfile_open, .encoder = &sndfile_encoder

/* A format has either the first two functions, or those of a table. `.raw` is no extension of raw
 * sound, since texts have it too. PyTorch's files have all sorts, and are known by their contents.
 */
static const struct {
    const char *name, *title, *extensions[3];
    bool (*read)(Reading *reading);
    bool (*write)(const Writing *writing);
    bool (*open)(TableReader *reader);
    const TableEncoder *encoder;
} FORMATS[FORMAT_COUNT] = {
    [FORMAT_SAFETENSORS] = {"safetensors",
                            "safetensors",
                            {".safetensors"},
                            safetensors_read,
                            .write = safetensors_write},
    [FORMAT_NPZ] = {"npz", "npz", {".npz"}, npz_read, .write = npz_write},
    [FORMAT_PYTORCH] = {"pytorch", "PyTorch", {NULL}, pytorch_read, .write = pytorch_write},
    [FORMAT_NPY] = {"npy", "npy", {".npy"}, npy_read, .write = npy_write},
    [FORMAT_TEXT] = {"text", "text", {".txt"}, bytes_read, .write = bytes_write},
    [FORMAT_IDX] = {"idx", "IDX", {".idx"}, idx_read, .write = idx_write},
    [FORMAT_CSV] = {"csv", "CSV", {".csv", ".tsv"}, .open = csv_open, &csv_encoder},
    [FORMAT_WAV] = {"wav", "WAV", {".wav", ".wave"}, .open = wav_open, &wav_encoder},
    [FORMAT_RAW] = {"raw", "raw", {".pcm"}, .open = raw_open, &raw_encoder},
    [FORMAT_FLAC] = {"flac", "FLAC", {".flac"}, IN_SNDFILE},
    [FORMAT_OGG] = {"ogg", "Ogg", {".ogg", ".oga"}, IN_SNDFILE},
    [FORMAT_OPUS] = {"opus", "Opus", {".opus"}, IN_SNDFILE},
    [FORMAT_MP3] = {"mp3", "MP3", {".mp3"}, IN_SNDFILE},
    [FORMAT_AIFF] = {"aiff", "AIFF", {".aiff", ".aif", ".aifc"}, IN_SNDFILE},
    [FORMAT_AU] = {"au", "AU", {".au", ".snd"}, IN_SNDFILE},
    [FORMAT_CAF] = {"caf", "CAF", {".caf"}, IN_SNDFILE},
    [FORMAT_W64] = {"w64", "Wave64", {".w64"}, IN_SNDFILE},
    [FORMAT_SPHERE] = {"sph", "NIST SPHERE", {".sph"}, IN_SNDFILE},
};

const char *format_name(FileFormat format) {
    return FORMATS[format].name;
}

const char *format_title(FileFormat format) {
    return FORMATS[format].title;
}

bool format_has_names(FileFormat format) {
    return format == FORMAT_SAFETENSORS || format == FORMAT_NPZ || format == FORMAT_PYTORCH;
}

bool format_is_sound(FileFormat format) {
    return format >= FORMAT_WAV;
}

bool format_is_table(FileFormat format) {
    return FORMATS[format].open != NULL;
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
    const char *details; /* what follows the name in a prefix; NULL without a prefix */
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
        if (strncmp(argument, FORMATS[format].name, length) != 0) continue;
        const char *details = argument + length, *colon = strchr(details, ':');
        if (colon && (colon == details || *details == ','))
            return (Location){format, colon + 1, .details = details};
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
    static const char *const NAMES[] = {"model.safetensors", "model.safetensors.index.json",
                                        "pytorch_model.bin", "pytorch_model.bin.index.json"};
    for (int i = 0; i < COUNT_OF(NAMES); i++) {
        const char *path = string_format(arena, "%s/%s", folder, NAMES[i]);
        if (file_mode(path)) return path;
    }
    return folder;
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

bool tensor_file_is_on_disk(Arena *arena, const char *argument) {
    const char *path = locate_input(arena, argument).path;
    return !string_equal(path, "-") && (S_ISREG(file_mode(path)) || S_ISDIR(file_mode(path)));
}

/* Reading */

static bool take_details(Location location, bool is_written, const char *argument,
                         SoundDetails *details, Error *error) {
    return sound_details_parse(location.details ? location.details : "", location.format,
                               is_written, argument, details, error);
}

static bool is_shard_index(Location location) {
    return !location.format && string_ends_with(location.path, ".index.json");
}

/* Sound is often misnamed, so its first bytes overrule anything but a prefix for something else. */
static FileFormat choose_format(const Reading *reading, Location location) {
    FileFormat found = format_by_contents(reading), named = location.format;
    if (named == FORMAT_RAW || (location.details && !format_is_sound(named))) return named;
    if (format_is_sound(found)) return found;
    if (is_shard_index(location)) return FORMAT_SAFETENSORS;
    return named ? named : found ? found : location.columns ? FORMAT_CSV : FORMAT_TEXT;
}

static bool settle_format(Reading *reading, Location location, const char *argument) {
    FileFormat format = choose_format(reading, location);
    *reading->file = (TensorFile){reading->path, .format = format};
    if (format == FORMAT_RAW && format_by_contents(reading) == FORMAT_WAV)
        return reading_fail(reading, "this is a WAV file, and not raw sound");
    bool takes_any_bytes =
        format == FORMAT_RAW || location.format == FORMAT_IDX || location.format == FORMAT_TEXT;
    if (!takes_any_bytes && !check_not_mistaken(reading)) return false;
    return !location.columns || format == FORMAT_CSV || format_has_names(format) ||
           fail_as(reading->error, FAULT_USAGE, "%s: only a CSV file has columns to choose",
                   argument);
}

static bool start_reading(Reading *reading, Location location, const char *argument) {
    reading->columns = location.columns;
    *reading->file = (TensorFile){0};
    if (S_ISDIR(file_mode(location.path)))
        return fail_as(
            reading->error, FAULT_INPUT,
            "%s is a folder, but has no model.safetensors or pytorch_model.bin, or index of either",
            location.path);
    return take_details(location, false, argument, &reading->details, reading->error) &&
           reading_open(reading, location.path);
}

static bool choose_part(Reading *reading, const char *part) {
    Arena *arena = reading->store->arena;
    const char *prefix = string_format(arena, "%s%s", part, string_ends_with(part, ".") ? "" : ".");
    *reading->file = tensor_file_part(arena, reading->file, prefix);
    return reading->file->tensors.count ||
           reading_fail(reading, "no tensor's name starts with `%s`", prefix);
}

static bool read_whole(Reading *reading, Location location, const char *argument) {
    if (!reading_load_rest(reading) || !settle_format(reading, location, argument)) return false;
    FileFormat format = reading->file->format;
    if (format_is_table(format)) return table_read_whole(reading, FORMATS[format].open);
    bool is_index = is_shard_index(location);
    if (!(is_index ? shards_read(reading, location.path) : FORMATS[format].read(reading)))
        return false;
    if (location.columns) return choose_part(reading, location.columns);
    if (format == FORMAT_TEXT)
        reading->file->tensors.items[0]->is_taken_as_text = !location.details;
    return true;
}

FileFormat tensor_file_format(Arena *arena, const char *argument) {
    return locate_input(arena, argument).format;
}

bool tensor_file_read(TensorStore *store, const char *argument, TensorFile *file, Error *error) {
    Location location = locate_input(store->arena, argument);
    Reading reading = {.store = store, .error = error, .file = file};
    return start_reading(&reading, location, argument) && read_whole(&reading, location, argument);
}

/* A stream of numbers may start with less than a signature, and must not be kept waiting. */
bool tensor_file_open(TensorStore *store, const char *argument, TensorFile *file,
                      TableReader **reader, Error *error) {
    Location location = locate_input(store->arena, argument);
    Reading *reading = NEW(store->arena, Reading);
    *reading = (Reading){.store = store, .error = error, .file = file};
    *reader = NULL;
    bool is_terse =
        location.format == FORMAT_CSV || location.format == FORMAT_RAW || location.columns;
    if (!start_reading(reading, location, argument) ||
        !reading_wait(reading, is_terse ? 1 : SIGNATURE_SIZE))
        return false;
    if (!format_is_table(choose_format(reading, location)))
        return read_whole(reading, location, argument);
    if (settle_format(reading, location, argument))
        *reader = table_open(reading, FORMATS[file->format].open);
    return *reader && reading_add(reading, (*reader)->table);
}

/* Writing */

static bool locate_output(const char *argument, Location *location, SoundDetails *details,
                          Error *error) {
    *location = take_format_prefix(argument);
    if (!location->format) location->format = format_by_extension(location->path);
    mode_t mode = file_mode(location->path);
    bool is_stream = string_equal(location->path, "-") ||
                     string_equal(location->path, "/dev/stdout") || S_ISCHR(mode) || S_ISFIFO(mode);
    if (!location->format && is_stream) location->format = FORMAT_CSV;
    if (location->format) return take_details(*location, true, argument, details, error);
    return fail_as(error, FAULT_USAGE,
                   "can't tell the format of %s: end it in .safetensors, .npz, .npy, .csv, .txt, "
                   ".wav, .flac, .ogg or the like",
                   argument);
}

bool tensor_file_plan(const char *argument, OutputPlan *plan, Error *error) {
    Location location;
    SoundDetails details = {0};
    bool ok = locate_output(argument, &location, &details, error);
    *plan = (OutputPlan){location.format, details.rate, path_is_standard_output(location.path)};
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

static bool start_writing(Writing *writing, Outputs *outputs, const char *argument) {
    Location location;
    if (!locate_output(argument, &location, &writing->details, writing->error)) return false;
    writing->path = string_equal(location.path, "-") ? "standard output" : location.path;
    writing->format = location.format;
    if (!check_writable(writing, location.format)) return false;
    writing->stream = outputs_open(outputs, location.path, writing->error);
    return writing->stream != NULL;
}

TableWriter *table_create(TensorStore *store, Outputs *outputs, const char *argument,
                          TensorFile *file, Error *error) {
    Writing writing = {.error = error, .file = file};
    if (!start_writing(&writing, outputs, argument)) return NULL;
    return table_start(store, writing, FORMATS[writing.format].encoder);
}

bool tensor_file_stage(Outputs *outputs, const char *argument, TensorFile *file, Error *error) {
    Writing writing = {.error = error, .file = file};
    if (!start_writing(&writing, outputs, argument)) return false;
    if (!format_is_table(writing.format)) return FORMATS[writing.format].write(&writing);
    const HostTensor *tensor = file->tensors.items[0];
    TensorStore store = {.arena = error->arena};
    TableWriter *writer = table_start(&store, writing, FORMATS[writing.format].encoder);
    bool ok = writer && table_write(writer, tensor->data, (size_t)tensor_element_count(tensor)) &&
              table_finish(writer);
    store_release(&store);
    return ok;
}

bool tensor_file_write(const char *argument, const TensorFile *file, Error *error) {
    Outputs outputs = {.arena = error->arena};
    TensorFile copy = *file;
    bool ok =
        tensor_file_stage(&outputs, argument, &copy, error) && outputs_commit(&outputs, error);
    outputs_discard(&outputs);
    return ok;
}
