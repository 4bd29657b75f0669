/* The metrics CSV, with a row for each step. Rows reach the file before the checkpoint of their
 * step does, and a resumed run cuts off those that came after it. */
#ifndef SLUICE_RUNTIME_TRAIN_JOURNAL_H
#define SLUICE_RUNTIME_TRAIN_JOURNAL_H

#include "runtime/train/curve.h"
#include "runtime/train/step.h"

typedef struct Journal {
    const char *path;
    FILE *stream;
    double earlier_seconds; /* that the run took before it was resumed */
    Curve training, validation;
} Journal;

/* How every such file starts. */
extern const char JOURNAL_OPENING[];

/* Keeps the rows up to the stepper's step, and locks the file against a second trainer. */
bool journal_open(Journal *journal, const char *path, const Stepper *stepper, Error *error);
/* `seconds` count from the opening. */
void journal_add(Journal *journal, const Stepper *stepper, double seconds, bool has_validated);
bool journal_flush(Journal *journal, Error *error);
/* Takes one that isn't open. */
void journal_close(Journal *journal);

#endif
