/* Starts other programs, and cleans up after them. */
#include "compiler/toolchain.h"

#include "support/file.h"
#include "support/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

const char *scratch_create(Error *error) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = "/tmp";
    const char *absolute = path_resolve(error->arena, parent);
    Text path = {.arena = error->arena};
    text_format(&path, "%s/sluice-XXXXXX", absolute ? absolute : parent);
    if (mkdtemp(path.data)) return path.data;
    fail_as(error, FAULT_INTERNAL, "can't make a temporary folder in %s: %s", parent,
            strerror(errno));
    return NULL;
}

void scratch_remove(Arena *arena, const char *folder) {
    DIR *listing = folder ? opendir(folder) : NULL;
    if (!listing) return;
    for (const struct dirent *file = readdir(listing); file; file = readdir(listing))
        if (!string_equal(file->d_name, ".") && !string_equal(file->d_name, ".."))
            unlink(string_format(arena, "%s/%s", folder, file->d_name));
    closedir(listing);
    rmdir(folder);
}

bool fail_in_scratch(const Error *cause, Error *error) {
    return fail_as(error, cause->fault == FAULT_INPUT ? FAULT_INTERNAL : cause->fault, "%s",
                   cause->message);
}

const char *scratch_write(const char *folder, const char *name, const void *bytes, size_t size,
                          Error *error) {
    const char *path = string_format(error->arena, "%s/%s", folder, name);
    Error cause = {.arena = error->arena};
    if (file_write(path, bytes, size, &cause)) return path;
    fail_in_scratch(&cause, error);
    return NULL;
}

const char *find_program(Arena *arena, const char *name) {
    if (strchr(name, '/')) return path_resolve(arena, name);
    for (const char *folders = getenv("PATH"); folders && *folders;) {
        int length = (int)strcspn(folders, ":");
        const char *path = string_format(arena, "%.*s/%s", length, folders, name);
        if (!access(path, X_OK)) return path_resolve(arena, path);
        folders += length + (folders[length] == ':');
    }
    return NULL;
}

static Strings tool_command(Arena *arena, const char *variable, const char *usual) {
    const char *text = getenv(variable);
    Strings command = {0};
    if (text && strchr(text, '/') && !access(text, X_OK)) {
        PUSH(arena, command, text);
        return command;
    }
    while (text && *text) {
        size_t length = strcspn(text, " \t");
        if (length) PUSH(arena, command, string_copy(arena, text, length));
        text += length ? length : 1;
    }
    if (!command.count) PUSH(arena, command, usual);
    return command;
}

Strings compiler_command(Arena *arena) {
    return tool_command(arena, "CC", "cc");
}

Strings mpi_compiler_command(Arena *arena) {
    return tool_command(arena, "MPICC", "mpicc");
}

Strings wasm_compiler_command(Arena *arena) {
    return tool_command(arena, "WASM_CC", "clang");
}

Strings archiver_command(Arena *arena) {
    return tool_command(arena, "AR", "ar");
}

void append_words(Arena *arena, Strings *command, const char *const *words) {
    for (; *words; words++)
        PUSH(arena, *command, *words);
}

/* Returns 0, or the number of the error. */
static int spawn(pid_t *child, char *const *words, int output) {
    posix_spawn_file_actions_t actions;
    int cause = posix_spawn_file_actions_init(&actions);
    if (cause) return cause;
    /* Standard input and output may be carrying tensors. */
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (output != STDERR_FILENO) posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    cause = posix_spawnp(child, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

typedef struct Process {
    const char *tool;
    pid_t id;
    int cause, status; /* the number of the error that kept it from running, or how it ended */
} Process;

static Process start(Arena *arena, Strings command, int output) {
    Process process = {.tool = command.items[0]};
    PUSH(arena, command, NULL);
    process.cause = spawn(&process.id, (char *const *)command.items, output);
    return process;
}

static void await(Process *process) {
    while (!process->cause && waitpid(process->id, &process->status, 0) < 0)
        if (errno != EINTR) process->cause = errno;
}

static bool check_outcome(Process process, Error *error) {
    if (process.cause)
        return fail_as(error, FAULT_INTERNAL,
                       "can't run `%s`: %s ($CC names the C compiler, and $AR the archiver)",
                       process.tool, strerror(process.cause));
    if (WIFSIGNALED(process.status))
        return fail_as(error, FAULT_INTERNAL, "`%s` was ended by signal %d", process.tool,
                       WTERMSIG(process.status));
    return !WEXITSTATUS(process.status) ||
           fail_as(error, FAULT_INTERNAL, "`%s` failed with status %d", process.tool,
                   WEXITSTATUS(process.status));
}

static void collect_output(FILE *log, Text *output) {
    char buffer[BUFSIZ];
    if (fseek(log, 0, SEEK_SET) == 0)
        while (!feof(log) && !ferror(log))
            text_append_bytes(output, buffer, fread(buffer, 1, sizeof buffer, log));
    fclose(log);
}

bool run_tools(const Strings *commands, int count, Error *error) {
    FILE *log = error->tool_output ? tmpfile() : NULL;
    if (error->tool_output && !log)
        return fail_as(error, FAULT_INTERNAL, "can't make a temporary file: %s", strerror(errno));
    Process *processes = NEW_ARRAY(error->arena, Process, count);
    for (int i = 0; i < count; i++)
        processes[i] = start(error->arena, commands[i], log ? fileno(log) : STDERR_FILENO);
    for (int i = 0; i < count; i++)
        await(&processes[i]);
    if (log) collect_output(log, error->tool_output);
    for (int i = 0; i < count; i++)
        if (!check_outcome(processes[i], error)) return false;
    return true;
}

bool run_tool(Strings command, Error *error) {
    return run_tools(&command, 1, error);
}
