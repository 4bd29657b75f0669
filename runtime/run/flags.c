/* The parser of command lines, and the layout of their help. */
#include "runtime/run/flags.h"

#include "support/overwrite.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { HELP_COLUMN = 28 };

bool parse_integer(const char *text, int64_t least, int64_t most, const char *what, int64_t *value,
                   Error *error) {
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (isdigit((unsigned char)*text) && !*end && !errno && *value >= least && *value <= most)
        return true;
    return fail_as(error, FAULT_USAGE,
                   "%s takes a whole number from %" PRId64 " to %" PRId64 ", not `%s`", what, least,
                   most, text);
}

static bool parse_quantity(const char *text, const char *what, double *value, Error *error) {
    char *end = NULL;
    *value = strtod(text, &end);
    return (!*end && *value > 0 && isfinite(*value)) ||
           fail_as(error, FAULT_USAGE, "%s takes a positive number, not `%s`", what, text);
}

Assignment assignment_split(Arena *arena, const char *text) {
    size_t length = strcspn(text, "=/");
    if (!length || text[length] != '=') return (Assignment){NULL, text};
    return (Assignment){string_copy(arena, text, length), text + length + 1};
}

static bool set_field(const Flag *flag, void *field, const char *value, Error *error) {
    const char *what = string_format(error->arena, "--%s", flag->name);
    switch (flag->kind) {
    case FLAG_SWITCH: *(bool *)field = true; return true;
    case FLAG_TEXT: *(const char **)field = value; return true;
    case FLAG_LIST: PUSH(error->arena, *(Strings *)field, value); return true;
    case FLAG_NUMBER: return parse_integer(value, 0, INT64_MAX, what, field, error);
    case FLAG_COUNT: return parse_integer(value, 1, INT32_MAX, what, field, error);
    default: return parse_quantity(value, what, field, error);
    }
}

/* Whether the word is this flag; if it also holds a value, that is left in `value`. */
static bool matches(const Flag *flag, const char *word, const char **value) {
    if (word[1] != '-') {
        *value = word[2] ? word + 2 : NULL;
        return word[1] == flag->letter;
    }
    size_t length = strcspn(word + 2, "=");
    *value = word[2 + length] ? word + 3 + length : NULL;
    return strlen(flag->name) == length && !strncmp(word + 2, flag->name, length);
}

/* Parses the flag at `*next`, and leaves that at its last word. */
static bool parse_flag(const FlagGroup *groups, int group_count, Strings words, int *next,
                       Error *error) {
    const char *word = words.items[*next], *value = NULL;
    for (const FlagGroup *group = groups; group < groups + group_count; group++) {
        EACH (i, *group) {
            const Flag *flag = &group->flags[i];
            if (!matches(flag, word, &value)) continue;
            bool takes_value = flag->kind != FLAG_SWITCH;
            if (!takes_value && value)
                return fail_as(error, FAULT_USAGE, "--%s takes no value", flag->name);
            if (takes_value && !value && *next + 1 < words.count) value = words.items[++*next];
            if (takes_value && (!value || !*value))
                return fail_as(error, FAULT_USAGE, "%s needs a value: %s", word, flag->value);
            return set_field(flag, (char *)group->fields + flag->offset, value, error);
        }
    }
    return fail_as(error, FAULT_USAGE, "unknown flag `%s`; --help lists the flags", word);
}

bool flags_parse(const FlagGroup *groups, int group_count, Strings words, CommandLine *line,
                 Error *error) {
    bool flags_ended = false;
    for (int next = 0; next < words.count && !line->wants_help; next++) {
        const char *word = words.items[next];
        if (flags_ended || word[0] != '-' || !word[1])
            PUSH(error->arena, line->operands, word);
        else if (string_equal(word, "--"))
            flags_ended = true;
        else if (string_equal(word, "--help") || string_equal(word, "-h"))
            line->wants_help = true;
        else if (!parse_flag(groups, group_count, words, &next, error))
            return false;
    }
    return true;
}

static void print_flag(FILE *out, const Flag *flag) {
    int width = flag->letter ? fprintf(out, "  -%c, ", flag->letter) : fprintf(out, "      ");
    width += fprintf(out, "--%s %s", flag->name, flag->value ? flag->value : "");
    if (width > HELP_COLUMN) {
        fputc('\n', out);
        width = 0;
    }
    fprintf(out, "%*s %s\n", HELP_COLUMN - width, "", flag->help);
}

void flags_print(FILE *out, const FlagGroup *groups, int group_count) {
    for (const FlagGroup *group = groups; group < groups + group_count; group++) {
        if (group->title && group->count) fprintf(out, "\n%s:\n", group->title);
        EACH (i, *group)
            print_flag(out, &group->flags[i]);
    }
}

static void do_nothing(int number) {
    (void)number;
}

void begin_command(Arena *job) {
    note_file_read(job, "/proc/self/exe");
    /* Unlike SIG_IGN, a handler isn't passed on to the programs that this one starts. */
    struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(SIGPIPE, &action, NULL);
    sigaction(SIGXFSZ, &action, NULL);
}

int finish_command(const char *program, Error *error) {
    if (fflush(stdout) || ferror(stdout))
        fail_as(error, FAULT_INPUT, "can't write to standard output");
    if (error->fault && error->span.source)
        fputs(error_render(error), stderr);
    else if (error->fault)
        fprintf(stderr, "%s: error: %s\n", program, error->message);
    return (int)error->fault;
}
