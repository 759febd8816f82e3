/* Reduces a huge angle in integer arithmetic (Payne and Hanek 1983). Both precisions use this one, which
 * trigonometric.h includes once it has the types for double. */
#ifndef SPIKED_KERNELS_MATH_HUGE_ANGLE_H
#define SPIKED_KERNELS_MATH_HUGE_ANGLE_H

SK_INLINE uint64_t sk_multiply_high(uint64_t a, uint64_t b) {
    uint64_t a_low = (uint32_t)a, a_high = a >> 32, b_low = (uint32_t)b, b_high = b >> 32;
    uint64_t middle = a_high * b_low + (a_low * b_low >> 32);
    return a_high * b_high + (middle >> 32) + ((a_low * b_high + (uint32_t)middle) >> 32);
}

/* 64 bits of 2 / pi. The first bit after the point has position 64. */
SK_INLINE uint64_t sk_two_over_pi_bits(uint32_t position) {
    uint32_t digit = position / 64, shift = position % 64;
    return sk_two_over_pi_digit(digit) << shift | sk_two_over_pi_digit(digit + 1) >> 1 >> (63 - shift);
}

/* For finite x with |x| >= 1. */
SK_RARE sk_angle_f64 sk_reduce_huge_angle(double x) {
    uint64_t bits = sk_bits_f64(x), significand = (bits & 0xFFFFFFFFFFFFFU) | 0x10000000000000U;
    int32_t exponent = (int32_t)(bits >> 52 & 0x7FF) - 1075;

    /* Earlier bits of 2 / pi only add whole turns. The product has 2 bits before the point and 126 after. */
    uint32_t position = (uint32_t)(exponent + 62);
    uint64_t middle = sk_two_over_pi_bits(position + 64);
    uint64_t carried = sk_multiply_high(significand, sk_two_over_pi_bits(position + 128));
    uint64_t low = significand * middle + carried;
    uint64_t high =
        significand * sk_two_over_pi_bits(position) + sk_multiply_high(significand, middle) + (low < carried);

    /* What is left beside the nearest quadrant, in three pieces that doubles hold exactly. */
    uint64_t quadrant = (high + ((uint64_t)1 << 61)) >> 62;
    double first = (double)((int64_t)(high << 2) >> 24) * 0x1p-40;
    double second = (double)((high & 0x3FFFFF) << 22 | low >> 42) * 0x1p-84;
    double third = (double)(low & 0x3FFFFFFFFFFU) * 0x1p-126;
    sk_pair_f64 fraction = sk_exact_sum_f64(first, second);
    fraction = sk_ordered_sum_f64(fraction.high, fraction.low + third);

    sk_pair_f64 rest = sk_pair_multiply_f64(fraction, sk_pair_of_f64(SK_HALF_PI_F64, SK_HALF_PI_LOW_F64));
    sk_angle_f64 result = {x < 0 ? 0 - quadrant : quadrant,
                           {sk_flip_f64(rest.high, bits), sk_flip_f64(rest.low, bits)}};
    return result;
}

#endif
