/* Building an sk_active, by ascending neuron, in memory that the caller owns. */
#ifndef SPIKED_KERNELS_READOUT_ACTIVE_H
#define SPIKED_KERNELS_READOUT_ACTIVE_H

#include "kernels/readout/report.h"

SK_BEGIN_C

#define SK_PART_NEURONS 2048

/* The same for SK_PART_NEURONS neurons alone, so that a device can make many side by side. */
typedef struct __attribute__((aligned(128))) {
    uint8_t fired[SK_PART_NEURONS / 8];
    uint8_t counts[SK_PART_NEURONS * sizeof(uint64_t)];
    uint32_t count, width;
} sk_active_part;

/* The narrowest width for counts that OR to `bits`. */
SK_INLINE uint32_t sk_count_width(uint64_t bits) {
    return bits <= UINT8_MAX ? 1 : bits <= UINT16_MAX ? 2 : bits <= UINT32_MAX ? 4 : 8;
}

SK_INLINE void sk_put_count(void *counts, uint32_t width, size_t place, uint64_t count) {
    if (width == 1)
        ((uint8_t *)counts)[place] = (uint8_t)count;
    else if (width == 2)
        ((uint16_t *)counts)[place] = (uint16_t)count;
    else if (width == 4)
        ((uint32_t *)counts)[place] = (uint32_t)count;
    else
        ((uint64_t *)counts)[place] = count;
}

/* The space for `count` active neurons among `neurons`. It begins at sk_active.fired. */
size_t sk_active_bytes(uint32_t neurons, size_t count, uint32_t width);

sk_active sk_active_open(void *space, uint32_t neurons, uint32_t width);

static inline void sk_active_add(sk_active *active, uint32_t neuron, uint64_t count) {
    active->words = neuron / 64 + 1;
    active->fired[neuron / 64] |= UINT64_C(1) << neuron % 64;
    sk_put_count(active->counts, active->width, active->count++, count);
}

sk_active sk_active_join(void *space, uint32_t neurons, const sk_active_part *parts);

SK_END_C

#endif
