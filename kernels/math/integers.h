/* Integer arithmetic and conversions, with a result wherever C leaves it undefined. Overflow wraps. */
#ifndef SPIKED_KERNELS_MATH_INTEGERS_H
#define SPIKED_KERNELS_MATH_INTEGERS_H

#include "kernels/math/portable.h"

/* Rounds toward zero and saturates. NaN gives 0. */
#define SK_DEFINE_CONVERSION(name, real, integer, natural)                   \
    SK_INLINE integer name(real x) {                                         \
        const integer most = (integer)((natural)-1 / 2), least = -most - 1;  \
        bool above = x >= -(real)least, inside = x >= (real)least && !above; \
        integer result = (integer)(inside ? x : 0);                          \
        result = x < (real)least ? least : result;                           \
        return above ? most : result;                                        \
    }

#define SK_DEFINE_INTEGERS(T, integer, natural)                           \
    SK_DEFINE_CONVERSION(sk_f64_to_##T, double, integer, natural)         \
    SK_DEFINE_CONVERSION(sk_f32_to_##T, float, integer, natural)          \
    SK_INLINE integer sk_add_##T(integer a, integer b) {                  \
        return (integer)((natural)a + (natural)b);                        \
    }                                                                     \
    SK_INLINE integer sk_subtract_##T(integer a, integer b) {             \
        return (integer)((natural)a - (natural)b);                        \
    }                                                                     \
    SK_INLINE integer sk_multiply_##T(integer a, integer b) {             \
        return (integer)((natural)a * (natural)b);                        \
    }                                                                     \
    SK_INLINE integer sk_negate_##T(integer a) {                          \
        return sk_subtract_##T(0, a);                                     \
    }                                                                     \
    SK_INLINE integer sk_abs_##T(integer a) {                             \
        return a < 0 ? sk_negate_##T(a) : a;                              \
    }                                                                     \
    SK_INLINE integer sk_sign_##T(integer a) {                            \
        return (a > 0) - (a < 0);                                         \
    }                                                                     \
    SK_INLINE integer sk_min_##T(integer a, integer b) {                  \
        return a < b ? a : b;                                             \
    }                                                                     \
    SK_INLINE integer sk_max_##T(integer a, integer b) {                  \
        return a > b ? a : b;                                             \
    }                                                                     \
    SK_INLINE integer sk_clip_##T(integer a, integer low, integer high) { \
        return sk_min_##T(sk_max_##T(a, low), high);                      \
    }                                                                     \
    SK_INLINE integer sk_floor_divide_##T(integer a, integer b) {         \
        if (b == 0 || b == -1)                                            \
            return sk_multiply_##T(a, b);                                 \
        return a / b - (a % b != 0 && (a < 0) != (b < 0));                \
    }                                                                     \
    SK_INLINE integer sk_mod_##T(integer a, integer b) {                  \
        integer rest = b == 0 || b == -1 ? 0 : a % b;                     \
        return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;      \
    }                                                                     \
    SK_INLINE integer sk_pow_##T(integer base, integer exponent) {        \
        if (exponent < 0 && base != 1 && base != -1)                      \
            return 0;                                                     \
        integer result = 1;                                               \
        for (natural rest = (natural)exponent; rest != 0; rest >>= 1) {   \
            result = rest & 1 ? sk_multiply_##T(result, base) : result;   \
            base = sk_multiply_##T(base, base);                           \
        }                                                                 \
        return result;                                                    \
    }

SK_DEFINE_INTEGERS(i32, int32_t, uint32_t)
SK_DEFINE_INTEGERS(i64, int64_t, uint64_t)

#endif
