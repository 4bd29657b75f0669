/* Delivers an entry's results: to files, or to a reader. */
#ifndef SLUICE_RUNTIME_RUN_RESULTS_H
#define SLUICE_RUNTIME_RUN_RESULTS_H

#include "runtime/run/request.h"

/* The results that are sent to the same file share it. */
typedef struct ResultFile {
    const char *argument; /* [FORMAT:]PATH */
    OutputPlan plan;
    VECTOR(int) results; /* by position in the entry */
} ResultFile;
typedef VECTOR(ResultFile) ResultFiles;

/* `outputs` are FILE or NAME=FILE. This touches no file. */
bool plan_result_files(const ModelEntry *entry, Strings outputs, ResultFiles *files, Error *error);
/* Adds a tensor for the entry's result of this position, with the rate that it has as sound. */
void add_result(TensorFile *contents, const Job *job, const ResultFile *file, int position,
                const HostTensor *tensor);
bool stage_results(Outputs *staged, const Job *job, const ResultFile *file,
                   const HostTensor *results, Error *error);
/* Writes every file or none. */
bool write_results(const Job *job, const HostTensor *results, Strings outputs, Error *error);
/* Small results in full, and a summary of large ones. */
bool print_results(const Job *job, const HostTensor *results, Error *error);

#endif
