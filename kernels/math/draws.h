/* Random draws as pure functions of a Philox key and counter. docs/functions.md names the methods. */
#ifndef SPIKED_KERNELS_MATH_DRAWS_H
#define SPIKED_KERNELS_MATH_DRAWS_H

#include "kernels/math/functions.h"
#include "kernels/math/philox.h"

enum {
    SK_DRAW_STREAMS = 1 << 24, /* the stream's top 8 bits number the blocks of one draw */
    SK_DRAW_ATTEMPTS = 127,    /* so many rejections in a row have a chance below 10^-60 */
    SK_INVERSION_MEAN = 10,    /* smaller means are drawn by inversion, and the rest by rejection */
    SK_INVERSION_STEPS = 100,
    SK_POISSON_WORD_MEAN = 8, /* up to this mean, no word gives a count above SK_POISSON_TABLE_LENGTH */
    SK_POISSON_TABLE_LENGTH = 32,
};

/* Which draw. A stream serves one kind of draw, since different kinds would reuse the same bits. */
typedef struct {
    uint64_t seed, step;
    uint32_t stream, element;
} sk_draw;

SK_INLINE uint32_t sk_draw_word(sk_draw at) {
    return sk_philox_word(at.seed, at.stream, at.step, at.element);
}

SK_INLINE sk_philox_block sk_draw_block(sk_draw at, uint32_t number) {
    return sk_philox(at.seed, at.stream + number * SK_DRAW_STREAMS, at.step, at.element);
}

/* In [0, 1). Signed conversions are the ones that vector units have. */
SK_INLINE float sk_fraction_f32(uint32_t word) {
    return (float)(int32_t)(word >> 8) * 0x1p-24F;
}

SK_INLINE double sk_fraction_f64(uint32_t high, uint32_t low) {
    return (double)(int32_t)(high >> 5) * 0x1p-27 + (double)(int32_t)(low >> 6) * 0x1p-53;
}

typedef struct {
    double first, second;
} sk_uniforms;

SK_INLINE sk_uniforms sk_uniforms_of(sk_philox_block block) {
    sk_uniforms result = {sk_fraction_f64(block.word[0], block.word[1]),
                          sk_fraction_f64(block.word[2], block.word[3])};
    return result;
}

SK_INLINE sk_uniforms sk_draw_uniforms(sk_draw at, uint32_t number) {
    return sk_uniforms_of(sk_draw_block(at, number));
}

SK_INLINE double sk_uniform_f64(sk_draw at) {
    return sk_draw_uniforms(at, 0).first;
}

SK_INLINE float sk_uniform_f32(sk_draw at) {
    return sk_fraction_f32(sk_draw_word(at));
}

SK_INLINE double sk_exponential_from(double uniform) {
    return 0 - sk_pair_value_f64(sk_log_pair_f64(1 - uniform));
}

SK_INLINE double sk_exponential_f64(sk_draw at) {
    return sk_exponential_from(sk_uniform_f64(at));
}

/* In [1, 2), from all of `low` and 20 bits of `high`. */
SK_INLINE double sk_mantissa_of(uint32_t high, uint32_t low) {
    return sk_from_bits_f64((uint64_t)(0x3FF00000U | (high & 0xFFFFFU)) << 32 | low);
}

/* -log(x) for x in [2^-52, 1), to a few units in the last place. */
SK_INLINE double sk_minus_log_of_uniform(double x) {
    uint32_t high = (uint32_t)(sk_bits_f64(x) >> 32), halvings = (0x3FF6A09EU - high) >> 20;
    double m = sk_from_bits_f64(sk_bits_f64(x) + ((uint64_t)(halvings << 20) << 32));
    double s = sk_moderate_quotient(1 - m, 1 + m), square = s * s;
    return sk_fma_f64(s, sk_fma_f64(square, sk_log_series_f64(square), 2), (int32_t)halvings * SK_LN2_F64);
}

typedef struct {
    double first, second;
} sk_normals;

/* Box and Muller 1958, with a quarter turn and random signs. Noise takes one for each neuron and step, so it
 * leaves out the care that log and cos take over their last bit. */
SK_INLINE sk_normals sk_normals_of(sk_philox_block block) {
    double uniform = 2 - sk_mantissa_of(block.word[0], block.word[1] | 1);
    double radius = sk_moderate_root(2 * sk_minus_log_of_uniform(uniform));
    double half =
        sk_fma_f64(sk_mantissa_of(block.word[2], block.word[3]), SK_HALF_PI_F64 / 2, -SK_HALF_PI_F64 / 2);
    double square = half * half, sine = sk_fma_f64(half * square, sk_sin_series_f64(square), half);
    double cosine = sk_fma_f64(square, sk_fma_f64(square, sk_cos_series_f64(square), -0.5), 1);
    sk_normals result = {sk_flip_f64(radius * sk_fma_f64(-2 * sine, sine, 1), (uint64_t)block.word[2] << 32),
                         sk_flip_f64(radius * (2 * sine * cosine), (uint64_t)block.word[0] << 32)};
    return result;
}

/* The two are independent, so an even step and the next share a block, and a kernel need make it only once.
 */
SK_INLINE sk_normals sk_draw_normals(sk_draw at) {
    at.step /= 2;
    return sk_normals_of(sk_draw_block(at, 0));
}

SK_INLINE double sk_normal_f64(sk_draw at) {
    sk_normals both = sk_draw_normals(at);
    return at.step % 2 ? both.second : both.first;
}

SK_INLINE float sk_normal_from_block_f32(sk_philox_block block) {
    /* A second word fills in the values near 0, which make the tails. */
    float u = sk_fraction_f32(block.word[0]) + sk_fraction_f32(block.word[1] | 0x100) * 0x1p-24F;
    float radius = SK_BUILTIN(sqrtf)(0 - 2 * sk_pair_value_f32(sk_log_pair_f32(u)));
    return radius * sk_cos_quick_f32(4 * SK_HALF_PI_F32 * sk_fraction_f32(block.word[2]));
}

SK_INLINE float sk_normal_f32(sk_draw at) {
    return sk_normal_from_block_f32(sk_draw_block(at, 0));
}

/* Marsaglia and Tsang 2000. */
SK_RARE double sk_gamma_f64(sk_draw at, double shape) {
    if (!(shape > 0))
        return shape == 0 ? 0 : sk_sqrt_f64(shape);
    double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3, c = 1 / (3 * sk_sqrt_f64(d));
    for (uint32_t attempt = 0; attempt < SK_DRAW_ATTEMPTS; attempt++) {
        double x = sk_normals_of(sk_draw_block(at, 2 * attempt)).first, w = c * x, square = x * x;
        sk_uniforms u = sk_draw_uniforms(at, 2 * attempt + 1);
        if (w <= -1)
            continue;
        /* 1 - v + log(v) for v = (1 + w)^3, arranged so that a large shape keeps its digits. */
        if (u.first < 1 - 0.0331 * square * square ||
            sk_log_f64(u.first) < square / 2 + d * (3 * (sk_log1p_f64(w) - w) - w * w * (3 + w))) {
            double result = d * ((1 + w) * (1 + w) * (1 + w));
            return shape < 1 ? result * sk_exp_f64(-sk_exponential_from(u.second) / shape) : result;
        }
    }
    return shape;
}

/* The least k whose cumulative chance reaches u, where chance(k + 1) / chance(k) is
 * (ratio - k * fall) / (k + 1). Both sides are kept multiplied by k!, which saves the divisions. */
SK_INLINE int32_t sk_invert_counts(double u, double chance_of_zero, double ratio, double fall) {
    double term = chance_of_zero, rest = u - term, k = 0;
    int32_t count = 0;
    SK_KEEP_ROLLED
    for (; rest > 0 && count < SK_INVERSION_STEPS; count++) {
        term *= ratio - k * fall;
        k += 1;
        rest = rest * k - term;
    }
    return count;
}

/* Rounding may leave the sum of the chances just short of u. Then it draws again. */
SK_INLINE int64_t sk_draw_by_inversion(sk_draw at, double chance_of_zero, double ratio, double fall,
                                       int64_t most) {
    for (uint32_t attempt = 0; attempt < SK_DRAW_ATTEMPTS; attempt++) {
        int32_t count = sk_invert_counts(sk_draw_uniforms(at, attempt).first, chance_of_zero, ratio, fall);
        if (count < SK_INVERSION_STEPS && count <= most)
            return count;
    }
    return 0;
}

/* The logarithm of the Poisson chance of k. `excess` is k - mean, which the caller knows to more digits than
 * the two have. No large terms cancel (Loader 2000). */
SK_RARE double sk_log_poisson_chance(double k, double mean, double excess) {
    if (k < 16) {
        double factorial = 1;
        SK_KEEP_ROLLED
        for (int32_t factor = 2; factor <= k; factor++)
            factorial *= factor;
        return k * sk_log_f64(mean) - mean - sk_log_f64(factorial);
    }
    double s = excess / (k + mean), z = 1 / (k * k);
    double deviance = sk_magnitude_f64(s) < 0.17 ? excess * s + k * s * s * s * sk_log_series_f64(s * s)
                                                 : k * sk_log_f64(k / mean) - excess;
    double stirling = (1.0 / 12 - z * (1.0 / 360 - z * (1.0 / 1260 - z * (1.0 / 1680 - z / 1188)))) / k;
    return -stirling - deviance - sk_log_f64(4 * SK_HALF_PI_F64 * k) / 2;
}

/* A candidate of transformed rejection (Hormann 1993). It is counted from the mean's whole part, so counts
 * above 2^53 keep their last digits. */
typedef struct {
    double offset;
    double height; /* under the hat, before the hat's own scale */
    bool certain;  /* it lies in the region that needs no test */
} sk_candidate;

SK_INLINE sk_candidate sk_draw_candidate(sk_draw at, uint32_t attempt, double a, double b, double centre,
                                         double certain_below) {
    sk_uniforms uniforms = sk_draw_uniforms(at, attempt);
    double u = uniforms.first - 0.5 + 0x1p-54, edge = 0.5 - sk_magnitude_f64(u), v = 1 - uniforms.second;
    double spread = a / edge;
    sk_candidate result = {sk_floor_f64((2 * spread + b) * u + centre), v * edge / (spread + b * edge),
                           edge >= 0.07 && v <= certain_below};
    return result;
}

/* Hormann's PTRS. */
SK_RARE int64_t sk_poisson_by_rejection(sk_draw at, double mean) {
    if (mean >= 0x1p63)
        return sk_f64_to_i64(mean);
    double whole = sk_floor_f64(mean), part = mean - whole;
    double b = 0.931 + 2.53 * sk_sqrt_f64(mean), a = -0.059 + 0.02483 * b;
    double scale = 1.1239 + 1.1328 / (b - 3.4), certain_below = 0.9277 - 3.6224 / (b - 2);
    int64_t base = (int64_t)whole, room = sk_f64_to_i64(0x1p63) - base;
    for (uint32_t attempt = 0; attempt < SK_DRAW_ATTEMPTS; attempt++) {
        sk_candidate c = sk_draw_candidate(at, attempt, a, b, part + 0.43, certain_below);
        double k = whole + c.offset;
        if (k >= 0 &&
            (c.certain || sk_log_f64(c.height * scale) <= sk_log_poisson_chance(k, mean, c.offset - part)))
            return base + sk_min_i64(sk_f64_to_i64(c.offset), room);
    }
    return base;
}

/* `exp_minus_mean` is sk_exp_f64(-mean). */
SK_INLINE int64_t sk_poisson_given(sk_draw at, double mean, double exp_minus_mean) {
    if (mean >= SK_INVERSION_MEAN)
        return sk_poisson_by_rejection(at, mean);
    return mean > 0 ? sk_draw_by_inversion(at, exp_minus_mean, mean, 0, SK_INVERSION_STEPS) : 0;
}

SK_INLINE int64_t sk_poisson(sk_draw at, double mean) {
    return sk_poisson_given(at, mean, sk_exp_f64(-mean));
}

/* For means up to SK_POISSON_WORD_MEAN. Each count's chance is right to 2^-32. */
SK_INLINE int32_t sk_poisson_from_word(uint32_t word, double mean, double exp_minus_mean) {
    return sk_invert_counts((word + 0.5) * 0x1p-32, exp_minus_mean, mean, 0);
}

/* Gives sk_poisson_from_word's counts for one mean, by comparing integers. */
typedef struct {
    uint32_t last[SK_POISSON_TABLE_LENGTH]; /* the largest word that gives at most k */
} sk_poisson_table;

SK_INLINE void sk_poisson_table_fill(sk_poisson_table *table, double mean) {
    double exp_minus_mean = sk_exp_f64(-mean);
    for (int32_t k = 0; k < SK_POISSON_TABLE_LENGTH; k++) {
        uint32_t last = 0;
        for (uint32_t bit = 1U << 31; bit != 0; bit >>= 1)
            last |= sk_poisson_from_word(last | bit, mean, exp_minus_mean) <= k ? bit : 0;
        table->last[k] = last;
    }
}

SK_INLINE int32_t sk_poisson_from_table(uint32_t word, const sk_poisson_table *table) {
    /* Eight at a time: for means near 1 the first eight nearly always decide, so the branch is foreseen. */
    int32_t count = 0;
    for (int32_t first = 0; count == first && first < SK_POISSON_TABLE_LENGTH; first += 8) {
        SK_UNROLL
        for (int32_t k = 0; k < 8; k++)
            count += word > table->last[first + k];
    }
    return count;
}

/* The logarithm of the binomial chance of mean + excess, but for a term that depends only on n. */
SK_INLINE double sk_log_binomial_weight(int64_t k, int64_t n, double mean, double excess) {
    return sk_log_poisson_chance((double)k, mean, excess) +
           sk_log_poisson_chance((double)(n - k), (double)n - mean, -excess);
}

/* Hormann's BTRS, for p <= 1/2. */
SK_RARE int64_t sk_binomial_by_rejection(sk_draw at, int64_t n, double p) {
    double mean = (double)n * p, whole = sk_floor_f64(mean), part = mean - whole;
    double deviation = sk_sqrt_f64(mean * (1 - p));
    double b = 1.15 + 2.53 * deviation, a = -0.0873 + 0.0248 * b + 0.01 * p;
    double scale = (2.83 + 5.1 / b) * deviation, certain_below = 0.92 - 4.2 / b;
    int64_t base = (int64_t)whole, to_mode = part + p >= 1;
    for (uint32_t attempt = 0; attempt < SK_DRAW_ATTEMPTS; attempt++) {
        sk_candidate c = sk_draw_candidate(at, attempt, a, b, part + 0.5, certain_below);
        int64_t offset = sk_f64_to_i64(c.offset);
        if (offset < -base || offset > n - base)
            continue;
        if (c.certain || sk_log_f64(c.height * scale) <=
                             sk_log_binomial_weight(base + offset, n, mean, c.offset - part) -
                                 sk_log_binomial_weight(base + to_mode, n, mean, (double)to_mode - part))
            return base + offset;
    }
    return base;
}

/* The draws count whichever outcome is rarer. */
SK_INLINE double sk_rarer_chance(double p) {
    return p > 0.5 ? 1 - p : p;
}

/* The chance that the rarer outcome never happens. */
SK_INLINE double sk_binomial_chance_of_none(double trials, double p) {
    return sk_exp_f64(trials * sk_log1p_f64(-sk_rarer_chance(p)));
}

SK_INLINE int64_t sk_binomial_given(sk_draw at, int64_t n, double p, double chance_of_none) {
    if (n <= 0 || !(p > 0))
        return 0;
    if (p >= 1)
        return n;
    double rarer = sk_rarer_chance(p), trials = (double)n, odds = rarer / (1 - rarer);
    int64_t count = trials * rarer >= SK_INVERSION_MEAN
                        ? sk_binomial_by_rejection(at, n, rarer)
                        : sk_draw_by_inversion(at, chance_of_none, trials * odds, odds, n);
    return p > 0.5 ? n - count : count;
}

SK_INLINE int64_t sk_binomial(sk_draw at, int64_t n, double p) {
    return sk_binomial_given(at, n, p, sk_binomial_chance_of_none((double)n, p));
}

#endif
