/* Seeded, normally distributed weights, for the test and the benchmark of packing. */
#ifndef SPIKED_TESTS_UNIT_NORMAL_H
#define SPIKED_TESTS_UNIT_NORMAL_H

#include <math.h>
#include <string.h>

#include "kernels/math/philox.h"

/* By Box and Muller's method. */
static inline float normal_weight(uint32_t index, double deviation) {
    sk_philox_block block = sk_philox(1, 0, 0, index);
    return (float)(deviation * sqrt(-2 * log((block.word[0] + 1.0) * 0x1p-32)) *
                   cos(M_PI * block.word[1] * 0x1p-31));
}

static inline uint16_t nearest_bf16(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

#endif
