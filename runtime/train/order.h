/* Randomness without state. The examples of a run are numbered from 0 across its steps and ranks,
 * and each one's key and place in the data depend on the seed and that number alone. Checkpoints
 * rely on these functions staying as they are. */
#ifndef SLUICE_RUNTIME_TRAIN_ORDER_H
#define SLUICE_RUNTIME_TRAIN_ORDER_H

#include <stdint.h>

typedef enum Purpose {
    FOR_SHUFFLING,
    FOR_TRAINING_SAMPLE,
    FOR_TRAINING_LOSS,
    FOR_VALIDATION_SAMPLE,
    FOR_VALIDATION_LOSS,
    FOR_TRAINING_SIZES,
    FOR_VALIDATION_SIZES
} Purpose;

/* Never negative. */
int64_t order_key(int64_t seed, Purpose purpose, int64_t number);
/* Which of `count` examples comes at this number. Each epoch has every one once, in a new order. */
int64_t order_shuffled(int64_t seed, int64_t count, int64_t number);

#endif
