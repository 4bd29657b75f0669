/* sluice(1), in the man macros of roff. */
#include "driver/usage.h"

#include "compiler/stages.h"

#include <ctype.h>

static const char OPENING[] =
    ".ad l\n"
    ".nh\n"
    ".SH NAME\n"
    "sluice \\- compile a sequence model into fast, streaming, standalone code\n"
    ".SH SYNOPSIS\n"
    ".B sluice\n"
    ".IR \"COMMAND MODEL \" [ FLAGS ]\n"
    ".br\n"
    ".B sluice\n"
    ".BR \\-\\-help \" | \" \\-\\-version \" | \" \\-\\-man\\-page \" | \" "
    "\\-\\-bash\\-completion\n"
    ".SH DESCRIPTION\n"
    "Sluice compiles a model into vectorised C or LLVM IR, and derives its streaming form and its\n"
    "gradient.\n"
    ".I MODEL\n"
    "is a .slc file, an .onnx file, or IR that\n"
    ".B sluice dump\n"
    "printed. Results go to standard output, and everything else to standard error.\n"
    "A command that fails leaves existing output files as they were.\n";

static const char CLOSING[] =
    ".SH ENVIRONMENT\n"
    ".TP\n.BR CC \", \" AR \", \" MPICC\nthe C compiler, the archiver, and the compiler for MPI\n"
    ".TP\n.B TMPDIR\nwhere intermediate files go\n"
    ".SH EXIT STATUS\n"
    ".TP\n.B 0\nsuccess\n"
    ".TP\n.B 1\na fault in the model or its files\n"
    ".TP\n.B 2\nwrong usage\n"
    ".TP\n.B 3\na fault in the toolchain or in Sluice, or a comparison that fails\n"
    ".SH FILES\n"
    "These are under the prefix that Sluice is installed in, such as /usr.\n"
    ".TP\n.I share/doc/sluice/docs\nthe manual; start with tutorial.md\n"
    ".TP\n.I share/sluice/models\nthe standard library and the model zoo\n";

/* Prints help text as roff, with `code` in bold. */
static void print_text(const char *text) {
    bool is_code = false;
    for (const char *next = text; *next; next++) {
        if (*next == '.' && (next == text || next[-1] == '\n')) fputs("\\&", stdout);
        switch (*next) {
        case '`':
            is_code = !is_code;
            fputs(is_code ? "\\fB" : "\\fR", stdout);
            break;
        case '-': fputs("\\-", stdout); break;
        case '\'': fputs("\\(aq", stdout); break;
        case '\\': fputs("\\e", stdout); break;
        default: putchar(*next);
        }
    }
}

static void print_between(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    print_text(text);
    fputs(after, stdout);
}

static void print_flags(const FlagGroup *group) {
    EACH (i, *group) {
        const Flag *flag = &group->flags[i];
        puts(".TP");
        if (flag->letter) printf("\\fB\\-%c\\fR, ", flag->letter);
        print_between("\\fB\\-\\-", flag->name, "\\fR");
        if (flag->value) print_between(" \\fI", flag->value, "\\fR");
        print_between("\n", flag->help, "\n");
    }
}

static void print_command(const Command *command, const FlagGroup *own_groups) {
    printf(".SS sluice %s\n\\fBsluice %s\\fR", command->name, command->name);
    print_between(" ", command->usage, "\n.PP\n");
    print_text(command->description);
    for (int i = 0; i < OWN_GROUP_COUNT; i++)
        print_flags(&own_groups[i]);
    printf(".PP\nExample:\n.IP\nsluice %s", command->name);
    print_between(" ", command->example, "\n");
}

static void print_heading(const char *title) {
    fputs(".SH ", stdout);
    for (; *title; title++)
        putchar(toupper((unsigned char)*title));
    putchar('\n');
}

void print_man_page(const char *version) {
    printf(".TH SLUICE 1 \"\" \"Sluice %s\" \"User Commands\"\n%s", version, OPENING);
    print_heading("Commands");
    Options unused = {0};
    CommandFlags flags = {0};
    for (int i = 0; command_at(i); i++) {
        flags = command_flags(command_at(i), &unused);
        print_command(command_at(i), flags.groups);
    }
    for (int i = OWN_GROUP_COUNT; i < COUNT_OF(flags.groups); i++) {
        print_heading(flags.groups[i].title);
        print_flags(&flags.groups[i]);
    }
    print_heading("Passes");
    for (int i = 0; pass_name(i); i++) {
        print_between(".TP\n.B ", pass_name(i), "\n");
        print_between("", pass_summary(i), "\n");
    }
    fputs(CLOSING, stdout);
}
