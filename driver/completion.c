/* Completion for bash: the subcommands, their flags, and the values that can be listed. Where it
 * offers nothing, bash completes the name of a file. */
#include "driver/usage.h"

#include "compiler/backend.h"
#include "compiler/stages.h"

static void print_choices(const Flag *flag) {
    if (string_equal(flag->value, "PASS") || string_equal(flag->name, "passes")) {
        fputs("$passes", stdout);
    } else if (string_equal(flag->name, "backend")) {
        for (int i = 0; backend_at(i); i++)
            printf(" %s", backend_at(i)->name);
    } else if (string_equal(flag->name, "target")) {
        fputs("native portable x86-64 aarch64 msvc cortex-m4", stdout);
        for (int i = 0; i < TARGET_COUNT; i++)
            printf(" %s", target_for(i)->name);
    }
}

static void print_value_case(const Flag *flag) {
    fputs("        ", stdout);
    if (flag->letter) printf("-%c | ", flag->letter);
    printf("--%s) words=\"", flag->name);
    print_choices(flag);
    puts("\" ;;");
}

static void print_command_case(const Command *command) {
    Options unused = {0};
    CommandFlags flags = command_flags(command, &unused);
    const FlagGroup *end = flags.groups + COUNT_OF(flags.groups);
    printf("    %s)\n        case $previous in\n", command->name);
    for (const FlagGroup *group = flags.groups; group < end; group++)
        EACH (i, *group)
            if (group->flags[i].value) print_value_case(&group->flags[i]);
    fputs("        *) [[ $current != -* ]] || words='--help", stdout);
    for (const FlagGroup *group = flags.groups; group < end; group++)
        EACH (i, *group)
            printf(" --%s", group->flags[i].name);
    puts("' ;;\n        esac\n        ;;");
}

void print_bash_completion(void) {
    fputs("# Printed by `sluice --bash-completion`.\n"
          "_sluice() {\n"
          "    local current=$2 previous=$3 words='' commands='",
          stdout);
    for (int i = 0; command_at(i); i++)
        printf(" %s", command_at(i)->name);
    fputs("'\n    local passes='", stdout);
    for (int i = 0; pass_name(i); i++)
        printf(" %s", pass_name(i));
    puts("'\n"
         "    # Bash makes three words of --flag=value.\n"
         "    if [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi\n"
         "    case ${COMP_WORDS[1]} in\n"
         "    help) words=$commands ;;");
    for (int i = 0; command_at(i); i++)
        print_command_case(command_at(i));
    puts("    esac\n"
         "    if ((COMP_CWORD == 1)); then words=\"$commands help --help --version\"; fi\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
         "}\n"
         "complete -o default -F _sluice sluice");
}
