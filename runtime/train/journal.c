/* Writes the metrics CSV, and reads it back for a resumed run's curves. */
#include "runtime/train/journal.h"

#include "support/path.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char JOURNAL_OPENING[] = "step,seconds,loss";

enum { STEP_COLUMN, SECONDS_COLUMN, FIRST_METRIC_COLUMN };

static bool fail_to_write(const Journal *journal, Error *error) {
    return fail_as(error, FAULT_INPUT, "can't write %s: %s", journal->path, strerror(errno));
}

static const char *header_text(Arena *arena, const Stepper *stepper) {
    Text text = {.arena = arena};
    text_append(&text, "step,seconds");
    EACH (i, stepper->trained.names)
        text_format(&text, ",%s", stepper->trained.names.items[i]);
    EACH (i, stepper->validated.names)
        text_format(&text, ",validation_%s", stepper->validated.names.items[i]);
    text_append(&text, "\n");
    return text_string(&text);
}

/* False if the cell is empty or absent. */
static bool read_cell(const char *row, int column, double *value) {
    for (; row && column; column--) {
        row = strchr(row, ',');
        if (row) row++;
    }
    char *end = NULL;
    if (row) *value = strtod(row, &end);
    return end != row;
}

/* False for a row that is cut short, or came after the checkpoint. */
static bool take_row(Journal *journal, const Stepper *stepper, const char *row) {
    double step = 0, loss = 0;
    if (!string_ends_with(row, "\n") || !read_cell(row, STEP_COLUMN, &step) ||
        !(step >= 0 && step <= (double)stepper->machine.state.position.step))
        return false;
    read_cell(row, SECONDS_COLUMN, &journal->earlier_seconds);
    if (read_cell(row, FIRST_METRIC_COLUMN, &loss))
        curve_add(&journal->training, (int64_t)step, loss);
    if (read_cell(row, FIRST_METRIC_COLUMN + stepper->trained.names.count, &loss))
        curve_add(&journal->validation, (int64_t)step, loss);
    return true;
}

/* Gives the length of what stays. */
static off_t read_earlier_rows(Journal *journal, const Stepper *stepper, const char *header,
                               Error *error) {
    char *line = NULL;
    size_t capacity = 0;
    off_t kept = 0;
    for (ssize_t length; (length = getline(&line, &capacity, journal->stream)) > 0;
         kept += length) {
        if (kept ? take_row(journal, stepper, line) : string_equal(line, header)) continue;
        if (!kept)
            fail_as(error, FAULT_INPUT,
                    "%s has other columns than this run writes; choose another file with --metrics",
                    journal->path);
        break;
    }
    free(line);
    return kept;
}

/* A file system without locks is no reason not to train. */
static bool lock(const Journal *journal, Error *error) {
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return fcntl(fileno(journal->stream), F_SETLK, &whole) == 0 ||
           (errno != EACCES && errno != EAGAIN) ||
           fail_as(error, FAULT_INPUT, "another trainer is writing %s", journal->path);
}

bool journal_open(Journal *journal, const char *path, const Stepper *stepper, Error *error) {
    const char *header = header_text(error->arena, stepper);
    struct stat status;
    bool is_standard = path_is_standard_output(path);
    bool is_file = !is_standard && (stat(path, &status) != 0 || S_ISREG(status.st_mode));
    journal->path = path;
    journal->stream = is_standard ? stdout : fopen(path, is_file ? "a+" : "w");
    if (!journal->stream) return fail_to_write(journal, error);
    off_t kept = 0;
    if (is_file) {
        if (!lock(journal, error)) return false;
        rewind(journal->stream);
        if (stepper->machine.state.position.step)
            kept = read_earlier_rows(journal, stepper, header, error);
        if (error->fault) return false;
        if (ftruncate(fileno(journal->stream), kept) || fseeko(journal->stream, 0, SEEK_END))
            return fail_to_write(journal, error);
    }
    if (!kept) fputs(header, journal->stream);
    return journal_flush(journal, error);
}

static void write_cells(FILE *stream, const Measures *measures, bool has_values) {
    EACH (i, measures->names) {
        fputc(',', stream);
        if (has_values) fprintf(stream, "%.7g", measures->values[i]);
    }
}

void journal_add(Journal *journal, const Stepper *stepper, double seconds, bool has_validated) {
    int64_t step = stepper->machine.state.position.step;
    fprintf(journal->stream, "%" PRId64 ",%.3f", step, journal->earlier_seconds + seconds);
    write_cells(journal->stream, &stepper->trained, true);
    write_cells(journal->stream, &stepper->validated, has_validated);
    fputc('\n', journal->stream);
    curve_add(&journal->training, step, stepper->trained.values[0]);
    if (has_validated) curve_add(&journal->validation, step, stepper->validated.values[0]);
}

bool journal_flush(Journal *journal, Error *error) {
    return (fflush(journal->stream) == 0 && !ferror(journal->stream)) ||
           fail_to_write(journal, error);
}

void journal_close(Journal *journal) {
    if (journal->stream && journal->stream != stdout) fclose(journal->stream);
    journal->stream = NULL;
}
