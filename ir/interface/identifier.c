/* Turns users' names into identifiers. */
#include "ir/interface/interface.h"

#include <ctype.h>
#include <string.h>

static bool is_reserved(Arena *arena, const char *name) {
    static const char words[] =
        /* C and C++ */
        " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl"
        " concept const const_cast consteval constexpr constinit continue co_await co_return"
        " co_yield decltype default delete do double dynamic_cast else enum explicit export extern"
        " false float for friend goto if inline int long mutable namespace new noexcept not not_eq"
        " nullptr operator or or_eq private protected public register reinterpret_cast requires"
        " restrict return short signed sizeof static static_assert static_cast struct switch"
        " template this thread_local throw true try typedef typeid typename typeof union unsigned"
        " using virtual void volatile while xor xor_eq"
        /* What compilers and standard headers define, or generated code calls. */
        " main linux unix i386 near far errno assert stdin stdout stderr complex imaginary noreturn"
        " offsetof memcpy memset sqrtf expf I NULL NAN INFINITY HUGE EOF DOMAIN OVERFLOW UNDERFLOW"
        " sluice_pool ";
    size_t length = strlen(name);
    bool looks_standard = string_ends_with(name, "_MAX") || string_ends_with(name, "_MIN") ||
                          (length > 3 && string_ends_with(name, "_t") &&
                           (isdigit((unsigned char)name[length - 3]) || strstr(name, "size_t")));
    return looks_standard || strstr(words, string_format(arena, " %s ", name));
}

static bool is_ascii_word(char byte) {
    return (unsigned char)byte < 128 && isalnum((unsigned char)byte);
}

/* Keeps underscores single and off the ends of the name, since C and C++ reserve other uses. */
static const char *legalize(Arena *arena, const char *text) {
    Text name = {.arena = arena};
    for (bool gap = false; *text; text++) {
        if (is_ascii_word(*text)) {
            if (!name.length && isdigit((unsigned char)*text)) text_append(&name, "n");
            if (name.length && gap) text_append(&name, "_");
            text_append_bytes(&name, text, 1);
        }
        gap = !is_ascii_word(*text);
    }
    return name.length ? text_string(&name) : "unnamed";
}

const char *unique_identifier(Arena *arena, Map *taken, const char *text) {
    const char *stem = legalize(arena, text), *name = stem;
    if (is_reserved(arena, stem)) name = string_format(arena, "%s_1", stem);
    for (int number = 2; map_get_string(taken, name); number++)
        name = string_format(arena, "%s_%d", stem, number);
    map_set_string(arena, taken, name, name);
    return name;
}
