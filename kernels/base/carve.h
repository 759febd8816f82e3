/* Dividing one block of memory among arrays. The same calls are made twice: with no block, to measure it, and
 * then with one. */
#ifndef SPIKED_KERNELS_BASE_CARVE_H
#define SPIKED_KERNELS_BASE_CARVE_H

#include "kernels/math/portable.h"

typedef struct {
    char *block;
    size_t alignment, used;
} sk_carver;

static inline void *sk_carve(sk_carver *carver, size_t bytes) {
    void *part = carver->block ? carver->block + carver->used : NULL;
    carver->used += sk_round_up(bytes, carver->alignment);
    return part;
}

/* NULL unless wanted. */
static inline void *sk_carve_if(sk_carver *carver, bool wanted, size_t bytes) {
    return wanted ? sk_carve(carver, bytes) : NULL;
}

#endif
