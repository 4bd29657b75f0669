/* Decides, by algebra, whether a loop's step is linear in some of its carries. */
#ifndef SLUICE_PASSES_RECURRENCE_LINEAR_H
#define SLUICE_PASSES_RECURRENCE_LINEAR_H

#include "ir/tensor/tensor.h"

/* This limits code size: a step of n coupled carries takes n * n coefficients. */
enum { MOST_COUPLED_CARRIES = 4 };

typedef struct Semiring {
    const char *name;
    ScalarOp plus, times;
    unsigned elements;
} Semiring;

/* Carries whose next values depend on one another, and on no other carry. */
typedef struct CarryGroup {
    const Op *loop;
    VECTOR(int) carries;
    Map dependent;            /* the values that depend on them */
    Map feeding;              /* the values that their next values depend on */
    const Semiring *semiring; /* in which the step is linear; NULL if there is none */
    /* Without a semiring, this is the first operation that isn't linear, if one is to blame. */
    const Op *obstacle;
    /* Without a semiring, this tells the user what happens to the carry. */
    const char *reason;
} CarryGroup;
typedef VECTOR(CarryGroup) CarryGroups;

CarryGroups carry_groups_find(Arena *arena, const Op *loop);
/* Adds the values of a loop's body that depend on this carry, in the same step or a later one. */
void add_values_fed_by(Arena *arena, const Op *loop, int carry, Map *fed);

#endif
