/* Finds the members of a collection, and reads them one at a time. */
#include "runtime/files/collection.h"

#include "runtime/files/encoding.h"
#include "runtime/files/format/format.h"
#include "support/path.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

enum { MOST_NOTES = 8 };

typedef enum Form { FORM_NONE, FORM_FOLDER, FORM_PATTERN, FORM_LIST, FORM_LINES } Form;

typedef struct Gathering {
    TensorStore *store;
    Arena *arena;
    Error *error;
    Collection *collection;
    Form form;
    const char *prefix, *path, *columns; /* the first and the last have their colon, or are empty */
    Strings members;                     /* their paths */
    Strings remarks;                     /* the notes so far, without their paths */
} Gathering;

int compare_naturally(const char *left, const char *right) {
    const char *a = left, *b = right;
    while (*a && (*a == *b || (is_digit(*a) && is_digit(*b)))) {
        if (!is_digit(*a)) {
            a++, b++;
            continue;
        }
        a += strspn(a, "0"), b += strspn(b, "0");
        size_t length = strspn(a, "0123456789"), other = strspn(b, "0123456789");
        if (length != other) return length < other ? -1 : 1;
        int order = strncmp(a, b, length);
        if (order) return order;
        a += length, b += length;
    }
    return *a == *b ? strcmp(left, right) : (unsigned char)*a - (unsigned char)*b;
}

static int by_natural_order(const void *left, const void *right) {
    return compare_naturally(*(const char *const *)left, *(const char *const *)right);
}

/* Arguments */

static Form form_of_path(Arena *arena, const char *path) {
    mode_t mode = file_mode(path);
    if (S_ISDIR(mode)) return checkpoint_in_folder(arena, path) == path ? FORM_FOLDER : FORM_NONE;
    if (string_ends_with(path, ".list") || string_ends_with(path, ".lst")) return FORM_LIST;
    return !mode && strpbrk(path, "*?[") ? FORM_PATTERN : FORM_NONE;
}

static Gathering locate(Arena *arena, const char *argument) {
    Gathering found = {.arena = arena, .prefix = "", .path = argument, .columns = ""};
    if (!file_mode(argument)) {
        size_t length = format_prefix_length(argument);
        found.prefix = string_copy(arena, argument, length);
        if (!strncmp(argument, "list:", strlen("list:"))) found.form = FORM_LIST;
        if (!strncmp(argument, "lines:", strlen("lines:"))) found.form = FORM_LINES;
        found.path = found.form ? strchr(argument, ':') + 1 : argument + length;
    }
    const char *colon = strchr(found.path, ':');
    if (colon && !file_mode(found.path) && found.form != FORM_LINES) {
        found.columns = colon;
        found.path = string_copy(arena, found.path, (size_t)(colon - found.path));
    }
    if (!found.form) found.form = form_of_path(arena, found.path);
    return found;
}

bool is_collection(Arena *arena, const char *argument) {
    return locate(arena, argument).form != FORM_NONE;
}

/* Finding the members */

static void add_note(const Gathering *gathering, const char *note) {
    PUSH(gathering->arena, gathering->collection->file.notes, note);
}

static bool list_folder(Gathering *gathering) {
    Arena *arena = gathering->arena;
    const char *folder = gathering->path, *slash = string_ends_with(folder, "/") ? "" : "/";
    DIR *entries = opendir(folder);
    if (!entries)
        return fail_as(gathering->error, FAULT_INPUT, "can't read %s: %s", folder, strerror(errno));
    const char *other = NULL;
    int others = 0;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (entry->d_name[0] == '.') continue;
        const char *path = string_format(arena, "%s%s%s", folder, slash, entry->d_name);
        if (!S_ISDIR(file_mode(path)) && (*gathering->prefix || format_by_extension(entry->d_name)))
            PUSH(arena, gathering->members, path);
        else if (!others++ || strcmp(path, other) < 0)
            other = path;
    }
    closedir(entries);
    if (others)
        add_note(gathering, string_format(arena,
                                          "%s: left out %d folder%s or file%s of no known "
                                          "format, such as %s",
                                          folder, others, others > 1 ? "s" : "",
                                          others > 1 ? "s" : "", other));
    return gathering->members.count ||
           fail_as(gathering->error, FAULT_INPUT,
                   "%s has no files of a known format; for those in folders within it, give a "
                   "pattern such as '%s%s*/*.wav'",
                   folder, folder, slash);
}

static bool match_pattern(Gathering *gathering) {
    glob_t found = {0};
    int status = glob(gathering->path, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; !status && i < found.gl_pathc; i++)
        if (!S_ISDIR(file_mode(found.gl_pathv[i])))
            PUSH(gathering->arena, gathering->members,
                 string_format(gathering->arena, "%s", found.gl_pathv[i]));
    globfree(&found);
    return gathering->members.count ||
           fail_as(gathering->error, FAULT_INPUT, "no file fits the pattern %s", gathering->path);
}

/* Lines end with LF, CRLF or CR. Empty ones at the end of the file are dropped. */
static bool read_lines(const Gathering *gathering, Strings *lines) {
    Source source = {.path = gathering->path};
    source.text = file_read_text(gathering->arena, source.path, &source.length, gathering->error);
    if (!source.text || !source_decode(&source, gathering->error)) return false;
    if (memchr(source.text, 0, source.length))
        return fail_as(gathering->error, FAULT_INPUT, "%s is not a text file", source.path);
    const char *next = string_copy(gathering->arena, source.text, source.length);
    while (next[strspn(next, "\r\n\x1a")]) {
        size_t length = strcspn(next, "\r\n");
        PUSH(gathering->arena, *lines, string_copy(gathering->arena, next, length));
        next += length;
        next += *next == '\r';
        next += *next == '\n';
    }
    return true;
}

/* Drops the spaces and the quotes around a path, and turns Windows' separators round. */
static const char *plain_path(Arena *arena, const char *line) {
    line += strspn(line, " \t\"");
    size_t length = strlen(line);
    while (length && strchr(" \t\"", line[length - 1]))
        length--;
    char *path = arena_copy(arena, line, length + 1);
    path[length] = '\0';
    for (char *slash = path; !file_mode(path) && (slash = strchr(slash, '\\'));)
        *slash = '/';
    return path;
}

/* A path is looked for beside the list, and then from the current folder. */
static bool read_list(Gathering *gathering) {
    Arena *arena = gathering->arena;
    Strings lines = {0};
    if (!read_lines(gathering, &lines)) return false;
    const char *folder = path_folder(arena, gathering->path);
    EACH (i, lines) {
        const char *path = plain_path(arena, lines.items[i]);
        if (!*path || *path == '#') continue;
        const char *beside = string_format(arena, "%s%s", *path == '/' ? "" : folder, path);
        if (file_mode(beside)) path = beside;
        if (!file_mode(path))
            return fail_as(gathering->error, FAULT_INPUT, "%s, line %d: there is no file `%s`",
                           gathering->path, i + 1, beside);
        PUSH(arena, gathering->members, path);
    }
    return true;
}

/* Reading the members */

/* Alike files have alike notes, which are given once. */
static void take_notes(Gathering *gathering, const TensorFile *member) {
    EACH (i, member->notes) {
        const char *note = member->notes.items[i], *remark = note + strlen(member->path);
        const char *advice = strchr(remark, ';');
        if (advice) remark = string_copy(gathering->arena, remark, (size_t)(advice - remark));
        if (gathering->remarks.count == MOST_NOTES || strings_contain(gathering->remarks, remark))
            continue;
        PUSH(gathering->arena, gathering->remarks, remark);
        add_note(gathering, note);
    }
}

static bool check_alike(const Gathering *gathering, const TensorFile *member) {
    TensorFile *all = &gathering->collection->file;
    const char *first = gathering->members.items[0];
    if (!all->format) {
        all->format = member->format;
        all->header = member->header;
    }
    if (member->format != all->format &&
        !(format_is_sound(member->format) && format_is_sound(all->format)))
        return fail_as(gathering->error, FAULT_INPUT,
                       "%s and %s are of different formats; choose one with a pattern, as in "
                       "'FOLDER/*.npy'",
                       first, member->path);
    return *gathering->columns || !all->header || !member->header ||
           strcasecmp(all->header, member->header) == 0 ||
           fail_as(gathering->error, FAULT_INPUT,
                   "%s has the columns %s, but %s has %s; choose them as in %s:NAME,NAME", first,
                   all->header, member->path, member->header, gathering->path);
}

static const char *stem_of(Arena *arena, const char *path) {
    const char *name = path_name(path), *dot = strrchr(name, '.');
    return dot ? string_copy(arena, name, (size_t)(dot - name)) : name;
}

/* The data is copied, since a process can't keep as many files mapped as a data set may have. */
static bool add_copy(const Gathering *gathering, const HostTensor *tensor, const char *path) {
    Arena *arena = gathering->arena;
    Collection *collection = gathering->collection;
    HostTensor copy = *tensor;
    if (!tensor->refusal && !tensor_keep(gathering->store, &copy, gathering->error)) return false;
    const char *stem = stem_of(arena, path);
    if (tensor->name) copy.name = string_format(arena, "%s/%s", tensor->name, stem);
    while (!tensor_file_add(arena, &collection->file, &copy))
        copy.name = string_format(arena, "%s/%s#%d", tensor->name, stem, collection->names.count);
    PUSH(arena, collection->names, stem);
    return true;
}

static bool read_member(Gathering *gathering, const char *path) {
    TensorStore scratch = {.arena = gathering->arena};
    TensorFile member;
    const char *argument =
        string_format(gathering->arena, "%s%s%s", gathering->prefix, path, gathering->columns);
    bool ok = tensor_file_read(&scratch, argument, &member, gathering->error) &&
              check_alike(gathering, &member);
    for (int i = 0; ok && i < member.tensors.count; i++)
        ok = add_copy(gathering, member.tensors.items[i], path);
    if (ok) take_notes(gathering, &member);
    store_release(&scratch);
    return ok;
}

static bool read_members(Gathering *gathering) {
    Strings *members = &gathering->members;
    if (!(gathering->form == FORM_FOLDER    ? list_folder(gathering)
          : gathering->form == FORM_PATTERN ? match_pattern(gathering)
                                            : read_list(gathering)))
        return false;
    if (gathering->form != FORM_LIST && members->count)
        qsort(members->items, (size_t)members->count, sizeof *members->items, by_natural_order);
    EACH (i, *members)
        if (!read_member(gathering, members->items[i])) return false;
    return true;
}

static bool take_lines(const Gathering *gathering) {
    Arena *arena = gathering->arena;
    TensorFile *file = &gathering->collection->file;
    FileFormat format = format_by_extension(gathering->path);
    if (format && format != FORMAT_TEXT)
        return fail_as(gathering->error, FAULT_USAGE,
                       "`lines:` takes a text, and not numbers such as those in %s", file->path);
    Strings lines = {0};
    if (!read_lines(gathering, &lines)) return false;
    file->format = FORMAT_TEXT;
    EACH (i, lines) {
        HostTensor line = {.origin = string_format(arena, "line %d of %s", i + 1, file->path),
                           .type = ELEMENT_U8,
                           .rank = 1,
                           .shape = {(int64_t)strlen(lines.items[i])},
                           .data = lines.items[i],
                           .is_taken_as_text = true};
        tensor_file_add(arena, file, &line);
    }
    return true;
}

bool collection_read(TensorStore *store, const char *argument, Collection *collection,
                     Error *error) {
    Gathering gathering = locate(store->arena, argument);
    gathering.store = store;
    gathering.error = error;
    gathering.collection = collection;
    *collection =
        (Collection){.file.path = gathering.path,
                     .is_listed = gathering.form == FORM_LIST || gathering.form == FORM_LINES};
    if (!(gathering.form == FORM_LINES ? take_lines(&gathering) : read_members(&gathering)))
        return false;
    return collection->file.tensors.count ||
           fail_as(error, FAULT_INPUT, "%s holds no sequences", gathering.path);
}
