/* Lays statements out on lines: long ones are wrapped, and short related ones share a line. */
#include "codegen/c/printer.h"

#include "support/integer.h"

#include <limits.h>
#include <string.h>

enum { INDENT = 4 };

/* How much of a long line fits in `room`: up to the last space that follows a comma, or failing
 * that an operator, in the outermost parentheses that have one. If none fits, it is the first such
 * space, or 0. */
static size_t break_position(const char *text, size_t room) {
    size_t best = 0;
    int nesting = 0, best_rank = INT_MAX;
    for (size_t i = 1; (i <= room || !best) && text[i] && text[i - 1] != '"'; i++) {
        nesting += (text[i - 1] == '(' || text[i - 1] == '[') - (text[i] == ')' || text[i] == ']');
        int rank = 2 * nesting + (text[i - 1] != ',');
        if (text[i] != ' ' || !strchr(",+-*/|&?:;", text[i - 1]) || rank > best_rank) continue;
        best = i;
        best_rank = rank;
    }
    return best;
}

static size_t room_at(int depth) {
    return (size_t)larger(LINE_WIDTH - INDENT * (depth + 1), LINE_WIDTH / 2);
}

bool c_fits(int depth, const char *text) {
    return strnlen(text, LINE_WIDTH + 1) <= room_at(depth);
}

void c_line(FunctionPrinter *printer, const char *format, ...) {
    Text whole = {.arena = printer->arena};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&whole, format, arguments);
    va_end(arguments);
    const char *text = text_string(&whole);
    int depth = printer->depth, level = depth;
    size_t length;
    printer->last = (LastLine){printer->out->length, depth, .text = text};
    while (!c_fits(level, text) && (length = break_position(text, room_at(level)))) {
        text_format(printer->out, "%*s%.*s\n", INDENT * (level + 1), "", (int)length, text);
        text += length + 1;
        level = depth + 2;
    }
    text_format(printer->out, "%*s%s\n", INDENT * (level + 1), "", text);
}

void c_take_back(FunctionPrinter *printer, size_t start) {
    printer->out->length = start;
    printer->out->data[start] = '\0';
}

void c_joinable_line(FunctionPrinter *printer, Joinable line) {
    Arena *arena = printer->arena;
    const LastLine last = printer->last;
    if (last.joinable.item && last.depth == printer->depth &&
        string_equal(last.joinable.head, line.head) &&
        string_equal(last.joinable.tail, line.tail)) {
        const char *both =
            string_format(arena, "%s%s%s", last.joinable.item, line.separator, line.item);
        if (c_fits(printer->depth, string_format(arena, "%s%s%s", line.head, both, line.tail))) {
            c_take_back(printer, last.start);
            line.item = both;
        }
    }
    c_line(printer, "%s%s%s", line.head, line.item, line.tail);
    printer->last.joinable = line;
}
