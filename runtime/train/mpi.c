/* The start of a trainer whose team is an MPI job. This file is in no library: `sluice build
 * --trainer --mpi` compiles it with the user's own mpicc, since MPIs don't share a binary
 * interface. A failed MPI call ends the job, which is MPI's default. */
#include "runtime/train/trainer_main.h"

#include <mpi.h>

/* MPI counts in `int`. */
enum { LARGEST_MESSAGE = 1 << 27 };

static int next_piece(size_t left) {
    return left < LARGEST_MESSAGE ? (int)left : LARGEST_MESSAGE;
}

static void sum_floats(float *values, size_t count) {
    for (size_t done = 0; done < count; done += LARGEST_MESSAGE)
        MPI_Allreduce(MPI_IN_PLACE, values + done, next_piece(count - done), MPI_FLOAT, MPI_SUM,
                      MPI_COMM_WORLD);
}

static void sum_doubles(double *values, size_t count) {
    for (size_t done = 0; done < count; done += LARGEST_MESSAGE)
        MPI_Allreduce(MPI_IN_PLACE, values + done, next_piece(count - done), MPI_DOUBLE, MPI_SUM,
                      MPI_COMM_WORLD);
}

static void broadcast(void *bytes, size_t size) {
    for (size_t done = 0; done < size; done += LARGEST_MESSAGE)
        MPI_Bcast((char *)bytes + done, next_piece(size - done), MPI_BYTE, 0, MPI_COMM_WORLD);
}

static Team join_team(void) {
    Team team = {.sum_floats = sum_floats, .sum_doubles = sum_doubles, .broadcast = broadcast};
    MPI_Comm_rank(MPI_COMM_WORLD, &team.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &team.size);
    MPI_Comm machine;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &team.neighbours);
    MPI_Comm_free(&machine);
    return team;
}

int mpi_trainer_main(const Trainable *trainable, const ModelFunctions *functions, int argc,
                     char **argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    Team team = join_team();
    int status = trainer_main_in_team(trainable, functions, &team, argc, argv);
    /* The launcher ends the job when one rank fails, so the message has to be out by then. */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return status;
}
