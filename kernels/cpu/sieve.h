/* A set of neurons that gives its members back in ascending order, in time that hardly depends on how many
 * neurons there are. It borrows its words, which are zeros while it is empty. */
#ifndef SPIKED_KERNELS_CPU_SIEVE_H
#define SPIKED_KERNELS_CPU_SIEVE_H

#include "kernels/model/portable.h"

typedef struct {
    uint64_t *summary; /* a bit for each of `words` that is not zero */
    uint64_t *words;
} sk_sieve;

static inline size_t sk_sieve_summary_words(uint32_t neurons) {
    return sk_ceil_div(neurons, 64 * 64);
}

static inline size_t sk_sieve_words(uint32_t neurons) {
    return sk_sieve_summary_words(neurons) + sk_ceil_div(neurons, 64);
}

/* One of the sieves that lie side by side in `memory`. */
static inline sk_sieve sk_sieve_at(uint64_t *memory, size_t index, uint32_t neurons) {
    uint64_t *summary = memory + index * sk_sieve_words(neurons);
    return (sk_sieve){summary, summary + sk_sieve_summary_words(neurons)};
}

static inline void sk_sieve_add(sk_sieve sieve, uint32_t neuron) {
    sieve.words[neuron / 64] |= UINT64_C(1) << neuron % 64;
    sieve.summary[neuron / 64 / 64] |= UINT64_C(1) << neuron / 64 % 64;
}

/* Moves the members to `list`, and returns how many there were. */
static inline uint32_t sk_sieve_drain(sk_sieve sieve, uint32_t *list) {
    uint32_t count = 0;
    for (uint64_t *summary = sieve.summary; summary < sieve.words; summary++) {
        for (; *summary; *summary &= *summary - 1) {
            uint32_t word = (uint32_t)(summary - sieve.summary) * 64 + (uint32_t)__builtin_ctzll(*summary);
            for (uint64_t bits = sieve.words[word]; bits; bits &= bits - 1)
                list[count++] = word * 64 + (uint32_t)__builtin_ctzll(bits);
            sieve.words[word] = 0;
        }
    }
    return count;
}

#endif
