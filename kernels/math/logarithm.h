/* Logarithms and pow, for the precision that precision.h sets. With x = 2^k m, m within a factor of sqrt(2)
 * of 1, and s = (m - 1) / (m + 1), log(x) is k ln 2 + 2 arctanh(s). */

typedef struct {
    PAIR s;
    PAIR linear; /* k ln 2 + 2 s */
} SK(log_argument);

/* Means nothing unless x is positive and finite. */
SK_INLINE SK(log_argument) SK(reduce_log)(real x) {
    bool subnormal = x < BY_PRECISION(0x1p-1022, 0x1p-126F);
    real_bits bits = SK(bits)(x * (subnormal ? (real)0x1p64 : 1));
    real_bits one = SK(bits)(1), exponent = (bits + (one - SK(bits)((real)0.70710678))) >> FRACTION_BITS;
    real f = SK(from_bits)(bits + one - (exponent << FRACTION_BITS)) - 1;
    real k = SK(from_bits)(SK(bits)(ROUNDER) + exponent) -
             (subnormal ? ROUNDER + EXPONENT_BIAS + 64 : ROUNDER + EXPONENT_BIAS);

    real inverse = 1 / (f + 2), s = f * inverse, s_low = FMA(-s, f, FMA(-2, s, f)) * inverse;
    real high = FMA(k, CONSTANT(LN2), 2 * s), low = FMA(k, CONSTANT(LN2), -high) + 2 * s;
    SK(log_argument) result = {{s, s_low}, {high, FMA(2, s_low, FMA(k, CONSTANT(LN2_LOW), low))}};
    return result;
}

SK_INLINE PAIR SK(log_pair)(real x) {
    SK(log_argument) argument = SK(reduce_log)(x);
    real s = argument.s.high, square = s * s;
    return SK(pair_of)(argument.linear.high, FMA(s * square, SK(log_series)(square), argument.linear.low));
}

/* `result`, or the logarithm of an x that is not positive and finite. */
SK_INLINE real SK(log_or_special)(real x, real result) {
    result = x == REAL_INFINITY ? x : result;
    result = x == 0 ? -REAL_INFINITY : result;
    return x >= 0 ? result : REAL_NAN;
}

SK_INLINE real SK(log)(real x) {
    return SK(log_or_special)(x, SK(pair_value)(SK(log_pair)(x)));
}

SK_INLINE real SK(log10)(real x) {
    PAIR natural = SK(log_pair)(x);
    real low = FMA(natural.low, CONSTANT(LOG10_E), natural.high * CONSTANT(LOG10_E_LOW));
    return SK(log_or_special)(x, FMA(natural.high, CONSTANT(LOG10_E), low));
}

SK_INLINE real SK(log1p)(real x) {
    real sum = 1 + x, lost = x - (sum - 1);
    PAIR logarithm = SK(log_pair)(sum);
    real result = SK(log_or_special)(sum, logarithm.high + (logarithm.low + lost / sum));
    return SK(magnitude)(x) < NEGLIGIBLE ? x : result;
}

/* With about 11 more bits than a real has, since pow magnifies the error by up to 745. */
SK_INLINE PAIR SK(precise_log)(real x) {
    SK(log_argument) argument = SK(reduce_log)(x);
    PAIR square = SK(pair_multiply)(argument.s, argument.s);
    real series = SK(pow_series)(square.high);
    PAIR factor = SK(pair_fma)(square.high, series, CONSTANT(TWO_THIRDS));
    factor.low += FMA(square.low, series, CONSTANT(TWO_THIRDS_LOW));
    PAIR rest = SK(pair_multiply)(SK(pair_multiply)(square, argument.s), factor);
    PAIR sum = SK(ordered_sum)(argument.linear.high, rest.high);
    return SK(pair_of)(sum.high, sum.low + (argument.linear.low + rest.low));
}

SK_INLINE real SK(pow)(real x, real y) {
    real base = SK(magnitude)(x);
    PAIR logarithm = SK(precise_log)(base);
    PAIR exponent = SK(exact_product)(y, SK(log_or_special)(base, logarithm.high));
    real result = SK(exp_of_pair)(SK(pair_of)(exponent.high, FMA(y, logarithm.low, exponent.low)));
    result = base == 1 && y == y ? 1 : result;

    bool whole = BUILTIN(floor)(y) == y, odd = whole && 2 * BUILTIN(floor)(y / 2) != y;
    result = odd ? SK(flip)(result, SK(bits)(x)) : result;
    result = !whole && x < 0 && base < REAL_INFINITY ? REAL_NAN : result;
    return x == 1 || y == 0 ? 1 : SK(canonical)(result);
}
