/* The unit that a sum counts in, as docs/descriptions.md defines it, for host and device. */
#ifndef SPIKED_KERNELS_MODEL_GENERAL_UNIT_H
#define SPIKED_KERNELS_MODEL_GENERAL_UNIT_H

#include "kernels/math/primitives.h"

#define SK_MAX_AMOUNT 1e250
#define SK_LEAST_UNIT (-1000)

SK_INLINE double sk_two_to_the(int32_t exponent) {
    return sk_from_bits_f64((uint64_t)(exponent + 1023) << 52);
}

/* Of the least power of two above a magnitude; that of the least normal number for one below it. */
SK_INLINE int32_t sk_exponent_above(double magnitude) {
    return (int32_t)(sk_bits_f64(magnitude) >> 52) - 1022;
}

/* Its exponent. The magnitudes are of the amounts that are not 0, and `largest` is 0 if there are none. */
SK_INLINE int32_t sk_unit_of_sum(double largest, double smallest, uint32_t in_degree, bool may_narrow) {
    if (largest == 0)
        return 0;
    int32_t above = sk_exponent_above(largest * in_degree);
    int32_t unit = above - (may_narrow && sk_two_to_the(above - 31) <= smallest / 8192 ? 30 : 62);
    return unit < SK_LEAST_UNIT ? SK_LEAST_UNIT : unit;
}

/* Whether every total of so many amounts fits 32 bits. */
SK_INLINE bool sk_sum_is_narrow(double largest, uint32_t in_degree, int32_t unit) {
    return largest == 0 || sk_exponent_above(largest * in_degree) - unit <= 30;
}

#endif
