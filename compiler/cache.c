/* An entry is a file that is named by its key in hexadecimal, and holds a Header and then the code.
 *
 * It is written under a temporary name and renamed, so other processes see all of it or none. It is
 * read into memory and checked there, so the bytes that are used are those that were checked. Its
 * time of modification is that of its last use. */
#include "compiler/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_MEBIBYTES = 512, NAME_LENGTH = 2 * sizeof(CacheKey), PRIVATE_MODE = 0700 };

typedef struct Header {
    CacheKey key;
    Sha256 checksum; /* of the code */
} Header;

void recipe_add_file(Text *recipe, const char *path) {
    struct stat status;
    if (!path || stat(path, &status) != 0) return;
    text_format(recipe, "\nfile %s %jd %jd.%ld %jd.%ld\n", path, (intmax_t)status.st_size,
                (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

CacheKey recipe_key(const Text *recipe) {
    return sha256(text_string(recipe), recipe->length);
}

static const char *entry_name(Arena *arena, CacheKey key) {
    Text name = {.arena = arena};
    for (size_t i = 0; i < sizeof key.bytes; i++)
        text_format(&name, "%02x", key.bytes[i]);
    return text_string(&name);
}

/* The folder */

/* NULL if the cache is turned off, or has no place. */
static const char *cache_root(Arena *arena) {
    const char *chosen = getenv("SLUICE_CACHE");
    if (chosen && *chosen) return string_equal(chosen, "off") ? NULL : chosen;
    const char *caches = getenv("XDG_CACHE_HOME");
    if (caches && *caches == '/') return string_format(arena, "%s/sluice", caches);
    const char *home = getenv("HOME");
    return home && *home == '/' ? string_format(arena, "%s/.cache/sluice", home) : NULL;
}

static void make_folders(Arena *arena, const char *path) {
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/'))
        mkdir(string_copy(arena, path, (size_t)(slash - path)), PRIVATE_MODE);
    mkdir(path, PRIVATE_MODE);
}

/* Gives a descriptor of the entries' folder, or -1. Whoever can write there can have us run any
 * code, so it has to be the user's alone. */
static int open_folder(Arena *arena, bool creates) {
    const char *root = cache_root(arena);
    if (!root) return -1;
    const char *path = string_format(arena, "%s/compiled", root);
    if (creates) make_folders(arena, path);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0) return -1;
    struct stat status;
    if (fstat(folder, &status) == 0 && status.st_uid == geteuid() &&
        !(status.st_mode & (S_IRWXG | S_IRWXO)))
        return folder;
    close(folder);
    return -1;
}

static int64_t size_limit(void) {
    const char *text = getenv("SLUICE_CACHE_SIZE");
    char *end = NULL;
    double mebibytes = text ? strtod(text, &end) : 0;
    if (!text || end == text || *end || !(mebibytes >= 0 && mebibytes <= INT32_MAX))
        mebibytes = DEFAULT_MEBIBYTES;
    return (int64_t)(mebibytes * (1 << 20));
}

/* Loading */

/* Gives a stream on the descriptor, which may be -1; or closes that and gives NULL. */
static FILE *stream_on(int descriptor, const char *mode) {
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, mode);
    if (!file && descriptor >= 0) close(descriptor);
    return file;
}

static bool read_entry(FILE *file, CacheKey key, Text *code) {
    struct stat status;
    Header header;
    if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size <= (off_t)sizeof header || status.st_size > size_limit() ||
        fread(&header, sizeof header, 1, file) != 1 || memcmp(&header.key, &key, sizeof key) != 0)
        return false;
    size_t size = (size_t)status.st_size - sizeof header;
    void *bytes = malloc(size);
    bool is_intact = bytes && fread(bytes, 1, size, file) == size;
    if (is_intact) {
        Sha256 checksum = sha256(bytes, size);
        is_intact = memcmp(&header.checksum, &checksum, sizeof checksum) == 0;
    }
    if (is_intact) text_append_bytes(code, bytes, size);
    free(bytes);
    return is_intact;
}

bool cache_load(CacheKey key, Text *code) {
    int folder = open_folder(code->arena, false);
    if (folder < 0) return false;
    int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    FILE *file = stream_on(openat(folder, entry_name(code->arena, key), flags), "rb");
    close(folder);
    if (!file) return false;
    bool is_found = read_entry(file, key, code);
    if (is_found) futimens(fileno(file), NULL);
    fclose(file);
    return is_found;
}

/* Storing */

static void write_entry(int folder, CacheKey key, const Text *code) {
    const char *name = entry_name(code->arena, key);
    const char *temporary = string_format(code->arena, "%s.%jd", name, (intmax_t)getpid());
    /* If the name is taken, another thread is storing the same code. */
    int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    FILE *file = stream_on(openat(folder, temporary, flags, S_IRUSR | S_IWUSR), "wb");
    if (!file) return;
    Header header = {key, sha256(code->data, code->length)};
    bool is_whole = fwrite(&header, sizeof header, 1, file) == 1 &&
                    fwrite(code->data, code->length, 1, file) == 1;
    is_whole &= fclose(file) == 0;
    if (!is_whole || renameat(folder, temporary, folder, name) != 0) unlinkat(folder, temporary, 0);
}

typedef struct StoredFile {
    const char *name;
    int64_t size;
    struct timespec used;
} StoredFile;
typedef VECTOR(StoredFile) StoredFiles;

static int latest_first(const void *left, const void *right) {
    struct timespec a = ((const StoredFile *)left)->used, b = ((const StoredFile *)right)->used;
    return a.tv_sec != b.tv_sec ? (a.tv_sec < b.tv_sec) - (a.tv_sec > b.tv_sec)
                                : (a.tv_nsec < b.tv_nsec) - (a.tv_nsec > b.tv_nsec);
}

/* The entries, and the temporary files of writers that are at work or were killed. */
static StoredFiles list_files(Arena *arena, DIR *listing) {
    StoredFiles files = {0};
    for (const struct dirent *found = readdir(listing); found; found = readdir(listing)) {
        struct stat status;
        const char *name = found->d_name;
        if (strspn(name, "0123456789abcdef") == NAME_LENGTH &&
            fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            PUSH(arena, files,
                 (StoredFile){string_copy(arena, name, strlen(name)), status.st_size,
                              status.st_mtim});
    }
    return files;
}

static void evict(Arena *arena, DIR *listing) {
    StoredFiles files = list_files(arena, listing);
    if (files.count) qsort(files.items, (size_t)files.count, sizeof *files.items, latest_first);
    int64_t room = size_limit();
    EACH (i, files) {
        room -= files.items[i].size;
        if (room < 0) unlinkat(dirfd(listing), files.items[i].name, 0);
    }
}

void cache_store(CacheKey key, const Text *code) {
    int folder = open_folder(code->arena, true);
    if (folder < 0) return;
    if ((int64_t)(sizeof(Header) + code->length) <= size_limit()) write_entry(folder, key, code);
    DIR *listing = fdopendir(folder);
    if (!listing) {
        close(folder);
        return;
    }
    evict(code->arena, listing);
    closedir(listing);
}
