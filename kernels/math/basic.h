/* Signs, rounding, ordering, square roots and remainders, for the precision that precision.h sets. */

/* Processors differ in which NaN an operation gives. */
SK_INLINE real SK(canonical)(real x) {
    return x == x ? x : REAL_NAN;
}

SK_INLINE real SK(magnitude)(real x) {
    return BUILTIN(fabs)(x);
}

/* -x if `sign` has its sign bit set. */
SK_INLINE real SK(flip)(real x, real_bits sign) {
    return SK(from_bits)(SK(bits)(x) ^ (sign & SIGN_BIT));
}

/* These two keep a NaN in x. */
SK_INLINE real SK(at_most)(real x, real limit) {
    return x > limit ? limit : x;
}

SK_INLINE real SK(at_least)(real x, real limit) {
    return x < limit ? limit : x;
}

SK_INLINE real SK(abs)(real x) {
    return SK(canonical)(SK(magnitude)(x));
}

SK_INLINE real SK(sign)(real x) {
    real sign = x == 0 ? 0 : SK(flip)(1, SK(bits)(x));
    return x == x ? sign : REAL_NAN;
}

SK_INLINE real SK(floor)(real x) {
    return SK(canonical)(BUILTIN(floor)(x));
}

SK_INLINE real SK(ceil)(real x) {
    return SK(canonical)(BUILTIN(ceil)(x));
}

SK_INLINE real SK(trunc)(real x) {
    return SK(canonical)(BUILTIN(trunc)(x));
}

SK_INLINE real SK(sqrt)(real x) {
    return SK(canonical)(BUILTIN(sqrt)(x));
}

/* Where neither is NaN, the two choices differ only for zeros of opposite signs. */
SK_INLINE real SK(lesser)(real a, real b) {
    return SK(from_bits)(SK(bits)(a < b ? a : b) | SK(bits)(b < a ? b : a));
}

SK_INLINE real SK(greater)(real a, real b) {
    return SK(from_bits)(SK(bits)(a > b ? a : b) & SK(bits)(b > a ? b : a));
}

SK_INLINE real SK(min)(real a, real b) {
    real least = SK(lesser)(a, b);
    return a == a && b == b ? least : REAL_NAN;
}

SK_INLINE real SK(max)(real a, real b) {
    real greatest = SK(greater)(a, b);
    return a == a && b == b ? greatest : REAL_NAN;
}

SK_INLINE real SK(clip)(real x, real low, real high) {
    real clipped = SK(lesser)(SK(greater)(x, low), high);
    return x == x && low == low && high == high ? clipped : REAL_NAN;
}

typedef struct {
    real quotient, remainder;
} SK(division);

/* Of a, b >= 0. Both results are exact if the quotient fits the significand. */
SK_INLINE SK(division) SK(divide_whole)(real a, real b) {
    real quotient = BUILTIN(floor)(a / b);
    real remainder = FMA(-quotient, b, a);
    remainder = a < b ? a : remainder; /* b may be infinite */
    /* a / b may have been rounded up to a whole number. */
    SK(division)
    result = {remainder < 0 ? quotient - 1 : quotient, remainder < 0 ? remainder + b : remainder};
    return result;
}

SK_INLINE real SK(floor_divide)(real x, real y) {
    SK(division) whole = SK(divide_whole)(SK(magnitude)(x), SK(magnitude)(y));
    real sign = SK(flip)(1, SK(bits)(x) ^ SK(bits)(y));
    real quotient = sign < 0 && whole.remainder > 0 ? whole.quotient + 1 : whole.quotient;
    return SK(canonical)(SK(magnitude)(x) == REAL_INFINITY && y != 0 ? REAL_NAN : sign * quotient);
}

SK_INLINE bool SK(mod_is_slow)(real x, real y) {
    return SK(magnitude)(x) > SK(magnitude)(y) * BY_PRECISION(0x1p52, 0x1p23F) && y != 0 &&
           SK(magnitude)(x) < REAL_INFINITY;
}

SK_INLINE real SK(mod_quick)(real x, real y) {
    real remainder = SK(divide_whole)(SK(magnitude)(x), SK(magnitude)(y)).remainder;
    real sign = SK(flip)(1, SK(bits)(x) ^ SK(bits)(y));
    remainder = sign < 0 && remainder > 0 ? SK(magnitude)(y) - remainder : remainder;
    return SK(canonical)(SK(flip)(remainder, SK(bits)(y)));
}

/* Takes multiples of y from x by long division, until the quotient is small. */
SK_RARE real SK(shorten_dividend)(real x, real y) {
    const real base = BY_PRECISION(0x1p52, 0x1p23F);
    real rest = SK(magnitude)(x), divisor = SK(magnitude)(y);
    while (SK(mod_is_slow)(rest, divisor))
        divisor *= base;
    while (divisor > SK(magnitude)(y)) {
        rest = SK(divide_whole)(rest, divisor).remainder;
        divisor /= base;
    }
    return SK(flip)(rest, SK(bits)(x));
}

SK_INLINE real SK(mod)(real x, real y) {
    return SK(mod_quick)(SK(mod_is_slow)(x, y) ? SK(shorten_dividend)(x, y) : x, y);
}
