/* sin, cos, tan and their inverses, for the precision that precision.h sets. */

/* quadrant * pi / 2 + rest, with |rest| at most about pi / 4. Only the quadrant's lowest two bits count. */
typedef struct {
    real_bits quadrant;
    PAIR rest;
} SK(angle);

/* Whether three parts of pi / 2 are too few. */
SK_INLINE bool SK(angle_is_huge)(real x) {
    return SK(magnitude)(x) > BY_PRECISION(0x1p30, 0x1p15F) && SK(magnitude)(x) < REAL_INFINITY;
}

SK_INLINE SK(angle) SK(reduce_angle)(real x) {
    real rounded = FMA(x, CONSTANT(TWO_OVER_PI), ROUNDER), k = rounded - ROUNDER;
    PAIR second = SK(exact_product)(k, -CONSTANT(HALF_PI_LOW));
    PAIR rest = SK(exact_sum)(FMA(k, -CONSTANT(HALF_PI), x), second.high);
    rest.low += FMA(k, -CONSTANT(HALF_PI_LOWEST), second.low);
    SK(angle) result = {SK(bits)(rounded), rest};
    return result;
}

#include "kernels/math/huge_angle.h"

SK_INLINE SK(angle) SK(reduce_any_angle)(real x) {
    if (!SK(angle_is_huge)(x))
        return SK(reduce_angle)(x);
    sk_angle_f64 wide = sk_reduce_huge_angle(x);
    real high = (real)wide.rest.high;
    SK(angle) result = {(real_bits)wide.quadrant, {high, (real)((wide.rest.high - high) + wide.rest.low)}};
    return result;
}

/* The sine of the angle plus `quarters` * pi / 2. */
SK_INLINE PAIR SK(sine_pair)(SK(angle) angle, real_bits quarters) {
    real r = angle.rest.high, square = r * r;
    PAIR cosine = SK(pair_fma)(-r, r / 2, 1);
    cosine.low = FMA(square * square, SK(cos_series)(square), FMA(-r, angle.rest.low, cosine.low));
    real sine_low = FMA(r * square, SK(sin_series)(square), angle.rest.low * cosine.high);

    real_bits quadrant = angle.quadrant + quarters, sign = quadrant << (SK_REAL_BITS - 2);
    bool odd = SK(flip)(1, quadrant << (SK_REAL_BITS - 1)) < 0;
    return SK(pair_of)(SK(flip)(odd ? cosine.high : r, sign), SK(flip)(odd ? cosine.low : sine_low, sign));
}

/* The reduction loses the sign of a zero, so these take x too. */
SK_INLINE real SK(sin_of)(real x, SK(angle) angle) {
    real result = SK(pair_value)(SK(sine_pair)(angle, 0));
    return SK(canonical)(x == 0 ? x : result);
}

SK_INLINE real SK(cos_of)(real x, SK(angle) angle) {
    (void)x;
    return SK(canonical)(SK(pair_value)(SK(sine_pair)(angle, 1)));
}

SK_INLINE real SK(tan_of)(real x, SK(angle) angle) {
    real result = SK(pair_quotient)(SK(sine_pair)(angle, 0), SK(sine_pair)(angle, 1));
    return SK(canonical)(x == 0 ? x : result);
}

#define DEFINE_CIRCULAR(name)                             \
    SK_INLINE bool SK(name##_is_slow)(real x) {           \
        return SK(angle_is_huge)(x);                      \
    }                                                     \
    SK_INLINE real SK(name##_quick)(real x) {             \
        return SK(name##_of)(x, SK(reduce_angle)(x));     \
    }                                                     \
    SK_INLINE real SK(name)(real x) {                     \
        return SK(name##_of)(x, SK(reduce_any_angle)(x)); \
    }

DEFINE_CIRCULAR(sin)
DEFINE_CIRCULAR(cos)
DEFINE_CIRCULAR(tan)
#undef DEFINE_CIRCULAR

/* quarters * pi / 2 + t + t * correction. `quarters` is 0 or a power of two. */
SK_INLINE real SK(add_to_quarters)(real quarters, real t, real correction) {
    PAIR sum = SK(ordered_sum)(quarters * CONSTANT(HALF_PI), t);
    return sum.high + FMA(t, correction, FMA(quarters, CONSTANT(HALF_PI_LOW), sum.low));
}

/* Above 1/2, arccos(a) = 2 arcsin(sqrt((1 - a) / 2)). */
SK_INLINE real SK(arcsin)(real x) {
    real a = SK(magnitude)(x);
    bool large = a > 0.5F;
    real square = large ? (1 - a) / 2 : a * a, t = large ? -2 * BUILTIN(sqrt)(square) : a;
    real result = SK(add_to_quarters)(large ? 1 : 0, t, square * SK(arcsin_series)(square));
    return SK(canonical)(SK(flip)(result, SK(bits)(x)));
}

SK_INLINE real SK(arccos)(real x) {
    real a = SK(magnitude)(x);
    bool large = a > 0.5F;
    real square = large ? (1 - a) / 2 : a * a, t = large ? 2 * BUILTIN(sqrt)(square) : -a;
    real quarters = large ? 1 - SK(flip)(1, SK(bits)(x)) : 1;
    return SK(canonical)(
        SK(add_to_quarters)(quarters, SK(flip)(t, SK(bits)(x)), square * SK(arcsin_series)(square)));
}

/* arctan(a) = pi / 4 + arctan((a - 1) / (a + 1)) = pi / 2 + arctan(-1 / a) */
SK_INLINE real SK(arctan)(real x) {
    real a = SK(magnitude)(x);
    bool small = a<0.5F, large = a> 2;
    real above = small ? a : a - 1, below = small ? 1 : a + 1, quarters = small ? 0 : 0.5F;
    real t = (large ? -1 : above) / (large ? a : below), square = t * t;
    real result = SK(add_to_quarters)(large ? 1 : quarters, t, square * SK(arctan_series)(square));
    return SK(canonical)(SK(flip)(result, SK(bits)(x)));
}
