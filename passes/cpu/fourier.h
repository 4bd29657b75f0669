/* The Fourier transforms that the `fourier` pass leaves for the lowering.
 *
 * Each transforms one row, [parts, points], or a panel of columns, [parts, points, columns]. A real
 * signal has an even length, and is transformed as half as many complex points. Those are seen as a
 * matrix of `height` rows and `width` columns, where the width is 1 for a panel. The height has no
 * prime factor above LARGEST_RADIX, and is a power of 4 if it isn't a constant. */
#ifndef SLUICE_PASSES_CPU_FOURIER_H
#define SLUICE_PASSES_CPU_FOURIER_H

/* A butterfly is straight-line code, which grows with the square of a prime radix. */
enum { LARGEST_RADIX = 16 };

/* The operands. Each complex table has its real and imaginary parts along its first axis. */
enum {
    FOURIER_INPUT,
    FOURIER_WEIGHTS,  /* [points], by which the input is multiplied first */
    FOURIER_ROOTS,    /* [2, height]: the roots of unity of that order */
    FOURIER_TWIDDLES, /* [2, width, height]: the powers i * j of the root of order width * height */
    FOURIER_SPLITS    /* only if real, [2, n / 4 + 1]: -i / 2 times the roots of order n */
};

#endif
