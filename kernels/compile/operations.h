/* What the operations of code.h need beyond kernels/math, for host and device. */
#ifndef SPIKED_KERNELS_COMPILE_OPERATIONS_H
#define SPIKED_KERNELS_COMPILE_OPERATIONS_H

#include "kernels/math/draws.h"
#include "kernels/math/functions.h"
#include "kernels/math/integers.h"

#define SK_NORMAL_TRIES 8 /* plain ones, before a method that suits any bounds */

/* To the nearest, halves to even. */
SK_INLINE double sk_nearest(double x) {
    const double whole = 4503599627370496.0; /* 2^52, from which on every double is whole */
    return x >= 0 && x < whole ? x + whole - whole : x < 0 && x > -whole ? x - whole + whole : x;
}

SK_INLINE int64_t sk_round_to_i64(double x) {
    return sk_f64_to_i64(sk_nearest(x));
}

SK_INLINE sk_draw sk_next_try(sk_draw at) {
    at.seed += 0x9E3779B97F4A7C15ULL;
    return at;
}

/* Robert 1995, for high >= -low. Each kind of candidate is accepted more than a third of the time. */
SK_RARE double sk_normal_in_tail(sk_draw at, double low, double high) {
    double peak = low > 0 ? low : 0, excess = 1 / (peak / 2 + sk_sqrt_f64(peak * peak / 4 + 1)),
           rate = peak + excess;
    for (int tries = 0; tries < 2 * SK_DRAW_ATTEMPTS; tries++, at = sk_next_try(at)) {
        sk_uniforms u = sk_draw_uniforms(at, 0);
        double z, cost = 0;
        if ((high - low) * rate < (low < 0 ? 2 : 1)) {
            z = low + (high - low) * u.first;
            cost = (z - peak) * (z + peak) / 2;
        } else if (low < 0) {
            z = sk_normals_of(sk_draw_block(at, 0)).first;
        } else {
            double beyond = sk_exponential_from(u.first) / rate;
            z = low + beyond;
            cost = (beyond - excess) * (beyond - excess) / 2;
        }
        if (z >= low && z <= high && !(cost > sk_exponential_from(u.second)))
            return z;
    }
    return peak;
}

SK_INLINE double sk_normal_between(sk_draw at, double low, double high) {
    for (int tries = 0; tries < SK_NORMAL_TRIES; tries++, at = sk_next_try(at)) {
        double z = sk_normal_f64(at);
        if (!(z < low) && !(z > high))
            return z;
    }
    if (!(low <= high && low < 0x1p1023 && high > -0x1p1023))
        return sk_sqrt_f64(-1);
    double sign = high < -low ? -1 : 1;
    return sign * sk_normal_in_tail(at, sign < 0 ? -high : low, sign < 0 ? -low : high);
}

SK_INLINE int64_t sk_poisson_count(sk_draw at, double mean, double exp_minus_mean) {
    if (!(mean > 0))
        return 0;
    return mean <= SK_POISSON_WORD_MEAN ? sk_poisson_from_word(sk_draw_word(at), mean, exp_minus_mean)
                                        : sk_poisson_given(at, mean, exp_minus_mean);
}

#endif
