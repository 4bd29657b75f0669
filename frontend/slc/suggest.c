/* Help with names that were misspelled. */
#include "frontend/slc/elaborator.h"

#include "support/integer.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_COMPARED = 48 };

static bool same_letter(char left, char right) {
    return tolower((unsigned char)left) == tolower((unsigned char)right);
}

/* Counts insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static int64_t edit_distance(const char *left, const char *right) {
    int rows = (int)strlen(left), columns = (int)strlen(right);
    if (rows > LONGEST_COMPARED || columns > LONGEST_COMPARED) return INT64_MAX;
    int64_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {{0}};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            cost[i][j] = i + j;
            if (!i || !j) continue;
            cost[i][j] = smaller(cost[i - 1][j - 1] + !same_letter(left[i - 1], right[j - 1]),
                                 smaller(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1])
                cost[i][j] = smaller(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

const char *suggest_among(Elaborator *e, const char *name, Names candidates) {
    const char *best = NULL;
    int64_t best_distance = (int64_t)strlen(name) / 3 + 1;
    EACH (i, candidates) {
        int64_t distance = edit_distance(name, candidates.items[i]);
        if (distance >= best_distance) continue;
        best = candidates.items[i];
        best_distance = distance;
    }
    return best ? string_format(e->arena, "; did you mean `%s`?", best) : "";
}

void collect_names(Elaborator *e, const Scope *scope, Names *names) {
    EACH (i, scope->variables)
        PUSH(e->arena, *names, scope->variables.items[i]->name);
}

const char *join_names(Elaborator *e, Names names) {
    Text text = {.arena = e->arena};
    EACH (i, names)
        text_format(&text, "%s%s", !i ? "" : i + 1 < names.count ? ", " : " and ", names.items[i]);
    return names.count ? text_string(&text) : "none";
}
