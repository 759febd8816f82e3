#include "kernels/readout/active.h"

#include <stdlib.h>
#include <string.h>

static size_t bitmap_bytes(uint32_t neurons) {
    return sk_round_up(neurons, SK_PART_NEURONS) / 8;
}

size_t sk_active_bytes(uint32_t neurons, size_t count, uint32_t width) {
    return bitmap_bytes(neurons) + count * width;
}

sk_active sk_active_open(void *space, uint32_t neurons, uint32_t width) {
    return (sk_active){.fired = memset(space, 0, bitmap_bytes(neurons)),
                       .counts = (char *)space + bitmap_bytes(neurons),
                       .width = width};
}

static inline uint64_t count_at(const void *counts, uint32_t width, size_t place) {
    return width == 1   ? ((const uint8_t *)counts)[place]
           : width == 2 ? ((const uint16_t *)counts)[place]
           : width == 4 ? ((const uint32_t *)counts)[place]
                        : ((const uint64_t *)counts)[place];
}

static void widen(const void *restrict from, uint32_t width, size_t count, uint64_t *restrict to) {
    for (size_t k = 0; k < count; k++)
        to[k] = count_at(from, width, k);
}

static void copy_counts(const sk_active_part *part, uint32_t width, void *restrict to) {
    if (part->width == width) {
        memcpy(to, part->counts, (size_t)part->count * width);
        return;
    }
    uint64_t wide[SK_PART_NEURONS];
    size_t count = part->count;
    widen(part->counts, part->width, count, wide);
    for (size_t k = 0; k < count; k++)
        sk_put_count(to, width, k, wide[k]);
}

sk_active sk_active_join(void *space, uint32_t neurons, const sk_active_part *parts) {
    const sk_active_part *end = parts + sk_ceil_div(neurons, SK_PART_NEURONS);
    uint32_t width = 1;
    for (const sk_active_part *part = parts; part < end; part++)
        width = (uint32_t)sk_max(width, part->width);
    sk_active active = sk_active_open(space, neurons, width);
    for (const sk_active_part *part = parts; part < end; part++) {
        memcpy(active.fired + active.words, part->fired, sizeof part->fired);
        copy_counts(part, width, (char *)active.counts + active.count * width);
        active.words += SK_PART_NEURONS / 64;
        active.count += part->count;
    }
    while (active.words && !active.fired[active.words - 1])
        active.words--;
    return active;
}

void sk_active_list(const sk_active *active, uint32_t *neurons, uint64_t *counts) {
    for (uint32_t word = 0; word < active->words; word++)
        for (uint64_t bits = active->fired[word]; bits; bits &= bits - 1)
            *neurons++ = 64 * word + (uint32_t)__builtin_ctzll(bits);
    widen(active->counts, active->width, active->count, counts);
}

sk_status sk_active_look_up(const sk_active *active, const uint32_t *neurons, size_t count, uint64_t *counts,
                            sk_error *error) {
    size_t words = 2 * (size_t)active->words;
    sk_rank_word *index = malloc((words + 1) * sizeof *index);
    if (!index)
        return sk_fail_host_memory(error, "counts");
    for (size_t word = 0; word < words; word++)
        index[word].bits = (uint32_t)(active->fired[word / 2] >> word % 2 * 32);
    sk_rank_words(index, words);
    for (size_t k = 0; k < count; k++) {
        uint32_t neuron = neurons[k];
        bool fired = neuron / 32 < words && sk_rank_has(index[neuron / 32], neuron);
        counts[k] =
            fired ? count_at(active->counts, active->width, sk_rank_of(index[neuron / 32], neuron)) : 0;
    }
    free(index);
    return SK_OK;
}
