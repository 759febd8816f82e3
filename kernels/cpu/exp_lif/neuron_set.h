/* A set of neurons that gives its members back in ascending order, in time that hardly depends on how many
 * neurons there are. It borrows its words, which are zeros while it is empty. */
#ifndef SPIKED_KERNELS_CPU_EXP_LIF_NEURON_SET_H
#define SPIKED_KERNELS_CPU_EXP_LIF_NEURON_SET_H

#include "kernels/math/portable.h"

typedef struct {
    uint64_t *summary; /* a bit for each of `words` that is not zero */
    uint64_t *words;
} sk_neuron_set;

static inline size_t sk_neuron_set_summary_words(uint32_t neurons) {
    return sk_ceil_div(neurons, 64 * 64);
}

static inline size_t sk_neuron_set_words(uint32_t neurons) {
    return sk_neuron_set_summary_words(neurons) + sk_ceil_div(neurons, 64);
}

/* One of the sets that lie side by side in `memory`. */
static inline sk_neuron_set sk_neuron_set_at(uint64_t *memory, size_t index, uint32_t neurons) {
    uint64_t *summary = memory + index * sk_neuron_set_words(neurons);
    return (sk_neuron_set){summary, summary + sk_neuron_set_summary_words(neurons)};
}

static inline void sk_neuron_set_add(sk_neuron_set set, uint32_t neuron) {
    set.words[neuron / 64] |= UINT64_C(1) << neuron % 64;
    set.summary[neuron / 64 / 64] |= UINT64_C(1) << neuron / 64 % 64;
}

/* Moves the members to `list`, and returns how many there were. */
static inline uint32_t sk_neuron_set_drain(sk_neuron_set set, uint32_t *list) {
    uint32_t count = 0;
    for (uint64_t *summary = set.summary; summary < set.words; summary++) {
        for (; *summary; *summary &= *summary - 1) {
            uint32_t word = (uint32_t)(summary - set.summary) * 64 + (uint32_t)__builtin_ctzll(*summary);
            for (uint64_t bits = set.words[word]; bits; bits &= bits - 1)
                list[count++] = word * 64 + (uint32_t)__builtin_ctzll(bits);
            set.words[word] = 0;
        }
    }
    return count;
}

#endif
