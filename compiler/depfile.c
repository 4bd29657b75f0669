/* One rule, which both Make and Ninja read.
 *
 * Some characters of a path can't be written so that both understand them. A spelling of the path
 * without them is preferred. Failing that, the rule is exact for Make, through its wildcard where
 * it has no escape; Ninja then finds no such file, and so makes the target every time. */
#include "compiler/depfile.h"

#include "support/path.h"

#include <string.h>

#define ESCAPED " #:"
#define WITHOUT_ESCAPE "\n\r\t"
#define WILDCARD_SYNTAX "\\*?["
#define NOT_FOR_BOTH WITHOUT_ESCAPE ";|\\\"'`*?<>^&="

/* Until Make has read a whole prerequisite, it takes a `=` for an assignment. */
typedef enum Place { PLACE_TARGET, PLACE_FIRST, PLACE_LATER } Place;

static bool has_escape(char byte, Place place) {
    return !strchr(WITHOUT_ESCAPE, byte) && (byte != '=' || place == PLACE_LATER);
}

static bool needs_wildcard(const char *path, Place place) {
    for (; *path; path++)
        if (!has_escape(*path, place) || (*path == '\\' && strchr(ESCAPED "\\%;|", path[1])))
            return true;
    return false;
}

/* Make looks for a `;` twice, and takes away half of the backslashes each time. */
static const char *escape_before(char byte, Place place) {
    if (byte == '$') return "$";
    if (byte == ';') return "\\\\\\";
    return strchr(ESCAPED, byte) || byte == (place == PLACE_TARGET ? '%' : '|') ? "\\" : "";
}

static void append_path(Text *rule, const char *path, Place place) {
    bool is_pattern = needs_wildcard(path, place);
    for (; *path; path++) {
        bool is_wild = !has_escape(*path, place) || (is_pattern && strchr(WILDCARD_SYNTAX, *path));
        text_format(rule, "%s%c", escape_before(*path, place), is_wild ? '?' : *path);
    }
}

/* An absolute path holds in any folder, but a rule with a relative target holds in only one anyway.
 * Ninja and CMake take out a `..` without regard to links. */
static const char *choose_spelling(Arena *arena, const char *path, const char *target) {
    const char *absolute = path_absolute(arena, path);
    if (strpbrk(path, NOT_FOR_BOTH) || strstr(path, "/../")) return absolute;
    return *path == '/' || (*target != '/' && strpbrk(absolute, NOT_FOR_BOTH)) ? path : absolute;
}

static void add_prerequisites(Arena *arena, Strings *all, Strings paths, const char *target) {
    EACH (i, paths) {
        if (string_equal(paths.items[i], "-")) continue;
        const char *path = choose_spelling(arena, paths.items[i], target);
        PUSH(arena, *all, path);
        if (!strchr(all->items[0], '=')) continue;
        LAST(*all) = all->items[0];
        all->items[0] = path;
    }
}

bool stage_depfile(Outputs *outputs, const char *path, const char *target, const Artifact *artifact,
                   const TensorStore *store, Error *error) {
    Arena *arena = error->arena;
    Names sources = artifact->loops->interface->module->source_paths;
    Strings prerequisites = {0};
    add_prerequisites(arena, &prerequisites, (Strings){sources.items, sources.count, 0}, target);
    add_prerequisites(arena, &prerequisites, (Strings){store->paths.items, store->paths.count, 0},
                      target);
    Text rule = {.arena = arena};
    append_path(&rule, target, PLACE_TARGET);
    text_append(&rule, ":");
    EACH (i, prerequisites) {
        text_append(&rule, " \\\n  ");
        append_path(&rule, prerequisites.items[i], i ? PLACE_LATER : PLACE_FIRST);
    }
    text_append(&rule, "\n");
    return stage_bytes(outputs, path, rule.data, rule.length, error);
}
