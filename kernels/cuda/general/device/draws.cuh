// Draws that most neurons make on every step, with only their usual path inline.
#pragma once

#include "kernels/cuda/general/device/common.cuh"

APART int64_t any_poisson(sk_draw at, double mean, double exp_minus_mean) {
    return sk_poisson_count(at, mean, exp_minus_mean);
}

// sk_poisson_table_fill's table, without its searches. Either sum of the chances is right to far less than a
// word, so only a word next to a boundary needs the test itself. Other means get a table of no counts.
APART void prepare_poisson(sk_value *room, double mean, double exp_minus_mean) {
    uint32_t *last = reinterpret_cast<uint32_t *>(room);
    double chance = exp_minus_mean, boundary = mean > 0 && mean <= SK_POISSON_WORD_MEAN ? -0.5 : 0x1p32;
#pragma unroll 1
    for (int32_t k = 0; k < SK_POISSON_TABLE_LENGTH; k++) {
        last[k] = UINT32_MAX;
        if (boundary > 0x1p32 - 0.9)
            continue;
        boundary += chance * 0x1p32;
        chance = chance * mean / (k + 1);
        last[k] = (uint32_t)(boundary + 0.001);
        if (boundary - last[k] < 0.001)
            last[k] -= sk_poisson_from_word(last[k], mean, exp_minus_mean) > k;
    }
}

INLINE uint32_t look_up_count(sk_draw at, const sk_value *room) {
    const uint32_t *last = reinterpret_cast<const uint32_t *>(room);
    uint32_t word = sk_draw_word(at), count = 0;
#pragma unroll
    for (uint32_t half = SK_POISSON_TABLE_LENGTH / 2; half; half /= 2)
        count += word > last[count + half - 1] ? half : 0;
    return count;
}

// Draws need no state, so those of the next span's first steps are made while blocks wait for each other.
// Each byte is one more than a count, and the first step's is lowest.
INLINE uint32_t draw_ahead(sk_draw at, const sk_value *room, Span span, uint32_t phase, uint32_t phases) {
    uint32_t first = span.phase > phase, drawn = 0;
#pragma unroll 1
    for (uint32_t k = 0; k < 4 && (first + k) * phases + phase < span.phase + span.length; k++)
        drawn |= (look_up_count({at.seed, at.step + first + k, at.stream, at.element}, room) + 1) << 8 * k;
    return drawn;
}

// For a mean that a population has in common.
INLINE int64_t poisson(sk_draw at, double mean, double exp_minus_mean, const sk_value *room, int32_t &drawn) {
    uint32_t count = drawn ? (drawn & 255) - 1 : look_up_count(at, room);
    drawn >>= 8;
    if (RARELY(mean > SK_POISSON_WORD_MEAN || count == SK_POISSON_TABLE_LENGTH - 1))
        return seldom(any_poisson)(at, mean, exp_minus_mean);
    return count;
}

INLINE int64_t poisson(sk_draw at, double mean, double exp_minus_mean) {
    if (!RARELY(mean > 0))
        return 0;
    return mean <= SK_POISSON_WORD_MEAN ? sk_poisson_from_word(sk_draw_word(at), mean, exp_minus_mean)
                                        : seldom(any_poisson)(at, mean, exp_minus_mean);
}

// An even step leaves the next one's value in `spare`, marked with 1 more than that step's offset.
INLINE double normal(sk_draw at, uint32_t offset, double &spare, int32_t &mark) {
    if ((uint32_t)mark == offset + 1)
        return spare;
    const sk_normals both = sk_draw_normals(at);
    spare = both.second;
    mark = at.step % 2 ? 0 : offset + 2;
    return at.step % 2 ? both.second : both.first;
}

// What inverting a binomial needs. The odds are 0 if that is not how it is drawn.
struct Inversion {
    double odds, chance_of_none;
};

// A draw whose first word is below this gives 0.
INLINE uint32_t gives_none(double chance_of_none) {
    return (uint32_t)(chance_of_none * (0x1p27 - 1)) << 5;
}

APART Inversion prepare_binomial(int64_t n, double p) {
    if (n <= 0 || !(p > 0) || p > 0.5 || (double)n * p >= SK_INVERSION_MEAN)
        return {0, 0};
    return {p / (1 - p), sk_binomial_chance_of_none((double)n, p)};
}

APART int64_t any_binomial(sk_draw at, int64_t n, double p) {
    return sk_binomial(at, n, p);
}

// These draws can overlap, unlike those made within the steps.
INLINE uint32_t own_steps_that_may_count(sk_draw at, double chance_of_none, uint32_t steps) {
    uint32_t found = 0;
#pragma unroll 1
    for (uint32_t first = 0; first < steps; first += 2)
#pragma unroll
        for (uint32_t k = first; k < first + 2; k++)
            found |= (uint32_t)(sk_draw_block({at.seed, at.step + k, at.stream, at.element}, 0).word[0] >=
                                gives_none(chance_of_none))
                     << k;
    return found;
}

// A bit for each step of the span in which the neuron's draw may give more than 0. Where few of a tile's
// neurons draw, the warp takes them in turn, with a thread for each step.
INLINE uint32_t steps_that_may_count(sk_draw at, bool draws, double chance_of_none, uint32_t steps,
                                     bool fills_warp) {
    const uint32_t lane = threadIdx.x % SK_GPU_TILE;
    uint32_t own = draws ? ~0U : 0, drawing = fills_warp ? __ballot_sync(~0U, draws) : ~0U;
    if (sk_popcount(drawing) >= min(steps, SK_GPU_TILE / 2))
        return draws && chance_of_none > 0.95 ? own_steps_that_may_count(at, chance_of_none, steps) : own;
#pragma unroll 1
    for (; drawing; drawing &= drawing - 1) {
        uint32_t other = __ffs(drawing) - 1, least = __shfl_sync(~0U, gives_none(chance_of_none), other);
        uint32_t element = __shfl_sync(~0U, at.element, other);
        uint32_t word = sk_draw_block({at.seed, at.step + lane, at.stream, element}, 0).word[0];
        uint32_t found = __ballot_sync(~0U, word >= least && lane < steps);
        own = lane == other ? found : own;
    }
    return own;
}

INLINE int64_t binomial(sk_draw at, int64_t n, double p, Inversion known) {
    if (known.odds > 0) {
        int32_t count =
            sk_invert_counts(sk_uniform_f64(at), known.chance_of_none, (double)n * known.odds, known.odds);
        if (count < SK_INVERSION_STEPS && count <= n)
            return count;
    }
    return seldom(any_binomial)(at, n, p);
}
