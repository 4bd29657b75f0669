#include "support/overwrite.h"

#include "support/file.h"
#include "support/path.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file that doesn't exist yet is known by its folder and its name there. */
typedef struct FileIdentity {
    dev_t device;
    ino_t inode;
    const char *new_name; /* empty if the file exists */
} FileIdentity;

typedef struct FileRead {
    FileIdentity identity;
    const char *name;
    const struct FileRead *next;
} FileRead;

typedef struct Claim {
    FileIdentity identity;
    const char *name;
    bool is_standard;
} Claim;

static FileIdentity identity_of(const struct stat *status, const char *new_name) {
    return (FileIdentity){status->st_dev, status->st_ino, new_name};
}

static bool same_file(FileIdentity left, FileIdentity right) {
    return left.device == right.device && left.inode == right.inode &&
           string_equal(left.new_name, right.new_name);
}

static void note(Arena *job, const struct stat *status, const char *name) {
    FileRead *file = NEW(job, FileRead);
    *file =
        (FileRead){identity_of(status, ""), string_copy(job, name, strlen(name)), job->files_read};
    job->files_read = file;
}

void note_file_read(Arena *job, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0) note(job, &status, path);
}

void note_descriptor_read(Arena *job, int descriptor, const char *name) {
    struct stat status;
    if (fstat(descriptor, &status) == 0) note(job, &status, name);
}

/* False for a pipe or a device, where writing replaces nothing, and where no file can be made. */
static bool identify_output(Arena *arena, const char *path, FileIdentity *identity) {
    struct stat status;
    if ((path_is_standard_output(path) ? fstat(STDOUT_FILENO, &status) : stat(path, &status)) ==
        0) {
        *identity = identity_of(&status, "");
        return S_ISREG(status.st_mode);
    }
    const char *target = path_follow_links(arena, path);
    if (stat(string_format(arena, "%s.", path_folder(arena, target)), &status) != 0) return false;
    *identity = identity_of(&status, path_name(target));
    return true;
}

static bool check_unread(const Claim *claim, Error *error) {
    const FileRead *file = error->arena->files_read;
    while (file && !same_file(file->identity, claim->identity))
        file = file->next;
    if (!file) return true;
    if (string_equal(file->name, claim->name))
        return fail_as(error, FAULT_USAGE, "%s won't be overwritten, since this command reads it",
                       claim->name);
    return fail_as(error, FAULT_USAGE,
                   "%s won't be overwritten, since this command reads the same file as %s",
                   claim->name, file->name);
}

/* What goes to standard output is written in turn, so nothing is lost there. */
static bool check_unclaimed(const Claims *claims, const Claim *claim, Error *error) {
    EACH (i, *claims) {
        const Claim *other = claims->items[i];
        if (!same_file(other->identity, claim->identity) ||
            (other->is_standard && claim->is_standard))
            continue;
        if (string_equal(other->name, claim->name))
            return fail_as(error, FAULT_USAGE, "%s is named as an output twice", claim->name);
        return fail_as(error, FAULT_USAGE, "one file is named as an output twice: as %s and as %s",
                       other->name, claim->name);
    }
    return true;
}

bool claim_output(Claims *claims, const char *path, Error *error) {
    Claim *claim = NEW(error->arena, Claim);
    claim->is_standard = path_is_standard_output(path);
    claim->name = claim->is_standard ? "standard output" : path;
    if (!identify_output(error->arena, path, &claim->identity)) return true;
    if (!check_unread(claim, error) || !check_unclaimed(claims, claim, error)) return false;
    PUSH(error->arena, *claims, claim);
    return true;
}

static bool holds_data(const char *path) {
    struct stat status;
    return !path_is_standard_output(path) && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_size > 0;
}

bool file_is_recognised(const char *path, Recogniser *recognise) {
    Arena scratch = {0};
    FileContents contents = {0};
    bool is_known = holds_data(path) && file_load(path, &contents, &(Error){.arena = &scratch}) &&
                    recognise(path, contents.bytes, contents.size, &scratch);
    file_unload(&contents);
    arena_release(&scratch);
    return is_known;
}

bool file_is_replaceable(const char *path, Recogniser *recognise) {
    return !holds_data(path) || file_is_recognised(path, recognise);
}

bool claim_unnamed_output(Claims *claims, const char *path, Recogniser *recognise, Error *error) {
    return claim_output(claims, path, error) &&
           (file_is_replaceable(path, recognise) ||
            fail_as(error, FAULT_INPUT,
                    "%s exists and won't be overwritten, since it isn't as Sluice made it; "
                    "move it, or choose another -o",
                    path));
}
