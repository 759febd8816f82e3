/* exp and its relatives, for the precision that precision.h sets. All begin with x = k ln 2 + r. */

/* Past this, every function here has overflowed or underflowed. */
#define EXP_LIMIT BY_PRECISION(746.0, 104.0F)

/* Past this, exp(-x) is lost beside 1. */
#define EXP_SATURATION BY_PRECISION(40.0, 20.0F)

/* Values that may overflow before the last step are held multiplied by 2^-64 or 2^-32. */
#define HEADROOM_BITS BY_PRECISION(64, 32)
#define HEADROOM BY_PRECISION(0x1p64, 0x1p32F)

typedef struct {
    real rounded; /* k + ROUNDER */
    real k;
    real high; /* x - k * LN2, exactly */
} SK(exp_argument);

SK_INLINE SK(exp_argument) SK(reduce_exp)(real x) {
    real rounded = FMA(x, CONSTANT(LOG2_E), ROUNDER), k = rounded - ROUNDER;
    SK(exp_argument) result = {rounded, k, FMA(k, -CONSTANT(LN2), x)};
    return result;
}

/* Reads only the lowest bits of the exponent, as a signed number. */
SK_INLINE real SK(power_of_two)(real_bits exponent) {
    return SK(from_bits)((exponent + EXPONENT_BIAS) << FRACTION_BITS);
}

/* y * 2^k. Two factors reach the subnormal numbers and infinity. */
SK_INLINE real SK(scale)(real y, SK(exp_argument) argument) {
    real_bits k = SK(bits)(argument.rounded), half = k >> 1;
    return y * SK(power_of_two)(half) * SK(power_of_two)(k - half);
}

SK_INLINE real SK(clamp_exp)(real x) {
    return SK(at_least)(SK(at_most)(x, EXP_LIMIT), -EXP_LIMIT);
}

SK_INLINE real SK(exp)(real x) {
    SK(exp_argument) argument = SK(reduce_exp)(SK(clamp_exp)(x));
    real r = FMA(argument.k, -CONSTANT(LN2_LOW), argument.high);
    return SK(canonical)(SK(scale)(FMA(r * r, SK(exp_series)(r), r) + 1, argument));
}

/* expm1(r + extra) - argument.high, for a tiny `extra`. */
SK_INLINE real SK(expm1_tail)(SK(exp_argument) argument, real extra) {
    real low = FMA(argument.k, -CONSTANT(LN2_LOW), extra), r = argument.high + low;
    return FMA(r * r, SK(expm1_series)(r), low);
}

/* Rounds only once, so that pow is exact where its result can be. */
SK_INLINE real SK(exp_of_pair)(PAIR x) {
    SK(exp_argument) argument = SK(reduce_exp)(SK(clamp_exp)(x.high));
    real tail = SK(expm1_tail)(argument, SK(magnitude)(x.high) < EXP_LIMIT ? x.low : 0);
    PAIR sum = SK(ordered_sum)(1, argument.high);
    return SK(scale)(sum.high + (sum.low + tail), argument);
}

/* expm1(x) / HEADROOM, for x <= EXP_LIMIT. */
SK_INLINE PAIR SK(expm1_scaled)(real x) {
    SK(exp_argument) argument = SK(reduce_exp)(SK(at_least)(x, -EXP_SATURATION));
    real power = SK(power_of_two)(SK(bits)(argument.rounded) - HEADROOM_BITS);
    PAIR sum = SK(pair_fma)(power, argument.high, power - 1 / HEADROOM);
    return SK(pair_of)(sum.high, FMA(power, SK(expm1_tail)(argument, 0), sum.low));
}

SK_INLINE real SK(expm1)(real x) {
    real result = SK(pair_value)(SK(expm1_scaled)(SK(at_most)(x, EXP_LIMIT))) * HEADROOM;
    return SK(canonical)(SK(magnitude)(x) < NEGLIGIBLE ? x : result);
}

/* (exp(x) - 1) / x */
SK_INLINE real SK(exprel)(real x) {
    real bounded = SK(at_most)(x, EXP_LIMIT);
    real result = SK(pair_value)(SK(expm1_scaled)(bounded)) / (bounded * (1 / HEADROOM));
    return SK(canonical)(SK(magnitude)(x) < NEGLIGIBLE ? 1 : result);
}

/* sinh(|x|) if `sign` is -1, and cosh(x) if it is 1, by the formulas for a sum of angles. */
SK_INLINE real SK(hyperbolic)(real x, real sign) {
    SK(exp_argument) argument = SK(reduce_exp)(SK(at_most)(SK(magnitude)(x), EXP_LIMIT));
    real rising = SK(power_of_two)(SK(bits)(argument.rounded) - (HEADROOM_BITS + 1));
    real_bits bounded_k = SK(bits)(SK(at_most)(argument.rounded, ROUNDER + 40));
    real falling = sign * SK(power_of_two)(0 - bounded_k - (HEADROOM_BITS + 1));
    real same = rising + falling, other = rising - falling;

    real low = argument.k * -CONSTANT(LN2_LOW), r = argument.high + low, square = r * r;
    real sinh_tail = FMA(r * square, SK(sinh_series)(square), low);
    real cosh_tail = square * SK(cosh_series)(square);
    PAIR sum = SK(pair_fma)(other, argument.high, same);
    return (sum.high + FMA(same, cosh_tail, FMA(other, sinh_tail, sum.low))) * HEADROOM;
}

SK_INLINE real SK(sinh)(real x) {
    real result = SK(flip)(SK(hyperbolic)(x, -1), SK(bits)(x));
    return SK(canonical)(SK(magnitude)(x) < NEGLIGIBLE ? x : result);
}

SK_INLINE real SK(cosh)(real x) {
    return SK(canonical)(SK(hyperbolic)(x, 1));
}

/* expm1(2 x) / (expm1(2 x) + 2) */
SK_INLINE real SK(tanh)(real x) {
    PAIR above = SK(expm1_scaled)(SK(at_most)(2 * SK(magnitude)(x), EXP_SATURATION));
    PAIR below = SK(exact_sum)(above.high, 2 / HEADROOM);
    below.low += above.low;
    real result = SK(flip)(SK(pair_quotient)(above, below), SK(bits)(x));
    return SK(canonical)(SK(magnitude)(x) < NEGLIGIBLE ? x : result);
}

#undef EXP_LIMIT
#undef EXP_SATURATION
#undef HEADROOM_BITS
#undef HEADROOM
