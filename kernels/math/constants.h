/* Written by tools/math_constants.py. */
#ifndef SPIKED_KERNELS_MATH_CONSTANTS_H
#define SPIKED_KERNELS_MATH_CONSTANTS_H

#include "kernels/math/primitives.h"

#define SK_LN2_F64 (0x1.62e42fefa39efp-1)
#define SK_LN2_LOW_F64 (0x1.abc9e3b39803fp-56)
#define SK_LOG2_E_F64 (0x1.71547652b82fep+0)
#define SK_LOG10_E_F64 (0x1.bcb7b1526e50ep-2)
#define SK_LOG10_E_LOW_F64 (0x1.95355baaafad3p-57)
#define SK_HALF_PI_F64 (0x1.921fb54442d18p+0)
#define SK_HALF_PI_LOW_F64 (0x1.1a62633145c07p-54)
#define SK_HALF_PI_LOWEST_F64 (-0x1.f1976b7ed8fbcp-110)
#define SK_TWO_OVER_PI_F64 (0x1.45f306dc9c883p-1)
#define SK_TWO_THIRDS_F64 (0x1.5555555555555p-1)
#define SK_TWO_THIRDS_LOW_F64 (0x1.5555555555555p-55)

#define SK_LN2_F32 (0x1.62e43p-1F)
#define SK_LN2_LOW_F32 (-0x1.05c61p-29F)
#define SK_LOG2_E_F32 (0x1.715476p+0F)
#define SK_LOG10_E_F32 (0x1.bcb7b2p-2F)
#define SK_LOG10_E_LOW_F32 (-0x1.5b235ep-27F)
#define SK_HALF_PI_F32 (0x1.921fb6p+0F)
#define SK_HALF_PI_LOW_F32 (-0x1.777a5cp-25F)
#define SK_HALF_PI_LOWEST_F32 (-0x1.ee59dap-50F)
#define SK_TWO_OVER_PI_F32 (0x1.45f306p-1F)
#define SK_TWO_THIRDS_F32 (0x1.555556p-1F)
#define SK_TWO_THIRDS_LOW_F32 (-0x1.555556p-26F)

/* P in exp(x) = 1 + x + x^2 P(x), on [-0.3467, 0.3467]. */
SK_INLINE double sk_exp_series_f64(double x) {
    double odd = 0x1.af4e09f575337p-26;
    odd = sk_fma_f64(odd, x * x, 0x1.71de0221ee58cp-19);
    odd = sk_fma_f64(odd, x * x, 0x1.a01a01abecf31p-13);
    odd = sk_fma_f64(odd, x * x, 0x1.11111111100d2p-7);
    odd = sk_fma_f64(odd, x * x, 0x1.5555555555557p-3);
    double even = 0x1.28919d85e600cp-22;
    even = sk_fma_f64(even, x * x, 0x1.a019b8f8c56ffp-16);
    even = sk_fma_f64(even, x * x, 0x1.6c16c17891214p-10);
    even = sk_fma_f64(even, x * x, 0x1.5555555553d55p-5);
    return sk_fma_f64(sk_fma_f64(even, x, odd), x, 0x1.0000000000001p-1);
}

SK_INLINE float sk_exp_series_f32(float x) {
    float odd = 0x1.120b96p-7F;
    odd = sk_fma_f32(odd, x * x, 0x1.5554dcp-3F);
    float even = 0x1.6d4352p-10F;
    even = sk_fma_f32(even, x * x, 0x1.5554e8p-5F);
    return sk_fma_f32(sk_fma_f32(even, x, odd), x, 0x1p-1F);
}

/* P in expm1(x) = x + x^2 P(x), on [-0.3467, 0.3467]. */
SK_INLINE double sk_expm1_series_f64(double x) {
    double odd = 0x1.af4e09f575337p-26;
    odd = sk_fma_f64(odd, x * x, 0x1.71de0221ee58cp-19);
    odd = sk_fma_f64(odd, x * x, 0x1.a01a01abecf31p-13);
    odd = sk_fma_f64(odd, x * x, 0x1.11111111100d2p-7);
    odd = sk_fma_f64(odd, x * x, 0x1.5555555555557p-3);
    double even = 0x1.1f7f3b9b968b1p-29;
    even = sk_fma_f64(even, x * x, 0x1.27e4d40e7c665p-22);
    even = sk_fma_f64(even, x * x, 0x1.a01a01a9eda94p-16);
    even = sk_fma_f64(even, x * x, 0x1.6c16c16c15a5fp-10);
    even = sk_fma_f64(even, x * x, 0x1.5555555555557p-5);
    return sk_fma_f64(sk_fma_f64(even, x, odd), x, 0x1p-1);
}

SK_INLINE float sk_expm1_series_f32(float x) {
    float odd = 0x1.a151a8p-13F;
    odd = sk_fma_f32(odd, x * x, 0x1.1110c6p-7F);
    odd = sk_fma_f32(odd, x * x, 0x1.555556p-3F);
    float even = 0x1.6d4352p-10F;
    even = sk_fma_f32(even, x * x, 0x1.5554e8p-5F);
    return sk_fma_f32(sk_fma_f32(even, x, odd), x, 0x1p-1F);
}

/* P in sinh(r) = r + r^3 P(r^2), on [0, 0.1202]. */
SK_INLINE double sk_sinh_series_f64(double x) {
    double odd = 0x1.71de0da211935p-19;
    odd = sk_fma_f64(odd, x * x, 0x1.11111111109afp-7);
    double even = 0x1.af38c6dfe4ecap-26;
    even = sk_fma_f64(even, x * x, 0x1.a01a01a7c74dap-13);
    return sk_fma_f64(sk_fma_f64(even, x, odd), x, 0x1.5555555555556p-3);
}

SK_INLINE float sk_sinh_series_f32(float x) {
    float odd = 0x1.1110ep-7F;
    float even = 0x1.a12518p-13F;
    return sk_fma_f32(sk_fma_f32(even, x, odd), x, 0x1.555556p-3F);
}

/* P in cosh(r) = 1 + r^2 P(r^2), on [0, 0.1202]. */
SK_INLINE double sk_cosh_series_f64(double x) {
    double odd = 0x1.1f7f3b54d5414p-29;
    odd = sk_fma_f64(odd, x * x, 0x1.a01a01a9ed9afp-16);
    odd = sk_fma_f64(odd, x * x, 0x1.5555555555557p-5);
    double even = 0x1.27e4d40ea2abdp-22;
    even = sk_fma_f64(even, x * x, 0x1.6c16c16c15a5fp-10);
    return sk_fma_f64(sk_fma_f64(even, x, odd), x, 0x1p-1);
}

SK_INLINE float sk_cosh_series_f32(float x) {
    float odd = 0x1.5554e8p-5F;
    float even = 0x1.6d435p-10F;
    return sk_fma_f32(sk_fma_f32(even, x, odd), x, 0x1p-1F);
}

/* P in 2 arctanh(s) = 2 s + s^3 P(s^2), on [0, 0.0295]. */
SK_INLINE double sk_log_series_f64(double x) {
    double odd = 0x1.39fcd91739d16p-3;
    odd = sk_fma_f64(odd, x * x, 0x1.c71c62ba3869bp-3);
    odd = sk_fma_f64(odd, x * x, 0x1.999999999519ap-2);
    double even = 0x1.2b6ada4e6cacp-3;
    even = sk_fma_f64(even, x * x, 0x1.7462c0aff40b1p-3);
    even = sk_fma_f64(even, x * x, 0x1.2492492e143e6p-2);
    return sk_fma_f64(sk_fma_f64(even, x, odd), x, 0x1.5555555555558p-1);
}

SK_INLINE float sk_log_series_f32(float x) {
    float odd = 0x1.997bfap-2F;
    float even = 0x1.2eee9ep-2F;
    return sk_fma_f32(sk_fma_f32(even, x, odd), x, 0x1.55555cp-1F);
}

/* P in 2 arctanh(s) = 2 s + 2 s^3 / 3 + s^5 P(s^2), on [0, 0.0295]. */
SK_INLINE double sk_pow_series_f64(double x) {
    double odd = 0x1.e04f4fc7be266p-4;
    odd = sk_fma_f64(odd, x * x, 0x1.1118d76442769p-3);
    odd = sk_fma_f64(odd, x * x, 0x1.745d177b4c229p-3);
    odd = sk_fma_f64(odd, x * x, 0x1.2492492492524p-2);
    double even = 0x1.df7998651ab3ep-4;
    even = sk_fma_f64(even, x * x, 0x1.3b139587c063ap-3);
    even = sk_fma_f64(even, x * x, 0x1.c71c71c6e9cdep-3);
    return sk_fma_f64(sk_fma_f64(even, x, odd), x, 0x1.999999999999ap-2);
}

SK_INLINE float sk_pow_series_f32(float x) {
    float odd = 0x1.87a4b8p-3F;
    odd = sk_fma_f32(odd, x * x, 0x1.24929p-2F);
    float even = 0x1.c6c058p-3F;
    return sk_fma_f32(sk_fma_f32(even, x, odd), x, 0x1.99999ap-2F);
}

/* P in sin(r) = r + r^3 P(r^2), on [0, 0.625]. */
SK_INLINE double sk_sin_series_f64(double x) {
    double odd = 0x1.61216b83e9cf8p-33;
    odd = sk_fma_f64(odd, x * x, 0x1.71de3a545237ap-19);
    odd = sk_fma_f64(odd, x * x, 0x1.111111111111p-7);
    double even = -0x1.ab0c637a71d36p-41;
    even = sk_fma_f64(even, x * x, -0x1.ae6453f9f9012p-26);
    even = sk_fma_f64(even, x * x, -0x1.a01a01a0198c1p-13);
    return sk_fma_f64(sk_fma_f64(even, x, odd), x, -0x1.5555555555555p-3);
}

SK_INLINE float sk_sin_series_f32(float x) {
    float odd = 0x1.6db04ap-19F;
    odd = sk_fma_f32(odd, x * x, 0x1.11110ep-7F);
    float even = -0x1.a0137cp-13F;
    return sk_fma_f32(sk_fma_f32(even, x, odd), x, -0x1.555556p-3F);
}

/* P in cos(r) = 1 - r^2 / 2 + r^4 P(r^2), on [0, 0.625]. */
SK_INLINE double sk_cos_series_f64(double x) {
    double odd = -0x1.90733a17639a1p-37;
    odd = sk_fma_f64(odd, x * x, -0x1.27e4fa09d00cbp-22);
    odd = sk_fma_f64(odd, x * x, -0x1.6c16c16c16939p-10);
    double even = 0x1.1eeb5a5ece91bp-29;
    even = sk_fma_f64(even, x * x, 0x1.a01a019f43cbfp-16);
    return sk_fma_f64(sk_fma_f64(even, x, odd), x, 0x1.5555555555555p-5);
}

SK_INLINE float sk_cos_series_f32(float x) {
    float odd = -0x1.6c12b8p-10F;
    float even = 0x1.9bca82p-16F;
    return sk_fma_f32(sk_fma_f32(even, x, odd), x, 0x1.555554p-5F);
}

/* P in arcsin(t) = t + t^3 P(t^2), on [0, 0.25]. */
SK_INLINE double sk_arcsin_series_f64(double x) {
    double odd = -0x1.ec92eb603f636p-7;
    odd = sk_fma_f64(odd, x * x, 0x1.62c22a53244ebp-8);
    odd = sk_fma_f64(odd, x * x, 0x1.78186416c6a4ep-7);
    odd = sk_fma_f64(odd, x * x, 0x1.1c4d28ea04196p-6);
    odd = sk_fma_f64(odd, x * x, 0x1.f1c71c19f8d29p-6);
    odd = sk_fma_f64(odd, x * x, 0x1.3333333332e87p-4);
    double even = 0x1.d924a1e3b6e41p-6;
    even = sk_fma_f64(even, x * x, 0x1.1f0750c0651fcp-6);
    even = sk_fma_f64(even, x * x, 0x1.529a9bba29802p-7);
    even = sk_fma_f64(even, x * x, 0x1.c9d07d4d03ddbp-7);
    even = sk_fma_f64(even, x * x, 0x1.6e8bb25868b49p-6);
    even = sk_fma_f64(even, x * x, 0x1.6db6db6e3844bp-5);
    return sk_fma_f64(sk_fma_f64(even, x, odd), x, 0x1.5555555555556p-3);
}

SK_INLINE float sk_arcsin_series_f32(float x) {
    float odd = 0x1.14efcap-5F;
    odd = sk_fma_f32(odd, x * x, 0x1.fdce9ep-6F);
    odd = sk_fma_f32(odd, x * x, 0x1.33343cp-4F);
    float even = 0x1.17cdbcp-6F;
    even = sk_fma_f32(even, x * x, 0x1.6d58dap-5F);
    return sk_fma_f32(sk_fma_f32(even, x, odd), x, 0x1.555554p-3F);
}

/* P in arctan(t) = t + t^3 P(t^2), on [0, 0.25]. */
SK_INLINE double sk_arctan_series_f64(double x) {
    double odd = 0x1.9a52b56afa952p-6;
    odd = sk_fma_f64(odd, x * x, 0x1.7b3456823dbd2p-5);
    odd = sk_fma_f64(odd, x * x, 0x1.e1a8711f46078p-5);
    odd = sk_fma_f64(odd, x * x, 0x1.3b138f1728bf2p-4);
    odd = sk_fma_f64(odd, x * x, 0x1.c71c71c050179p-4);
    odd = sk_fma_f64(odd, x * x, 0x1.99999999998e9p-3);
    double even = -0x1.2ecda64960ae1p-7;
    even = sk_fma_f64(even, x * x, -0x1.380b39d5b61d6p-5);
    even = sk_fma_f64(even, x * x, -0x1.ad498e6484bbap-5);
    even = sk_fma_f64(even, x * x, -0x1.110eaf17d5f29p-4);
    even = sk_fma_f64(even, x * x, -0x1.745d160a5e456p-4);
    even = sk_fma_f64(even, x * x, -0x1.249249248884bp-3);
    return sk_fma_f64(sk_fma_f64(even, x, odd), x, -0x1.5555555555555p-2);
}

SK_INLINE float sk_arctan_series_f32(float x) {
    float odd = 0x1.5aff0cp-5F;
    odd = sk_fma_f32(odd, x * x, 0x1.c2e62ap-4F);
    odd = sk_fma_f32(odd, x * x, 0x1.9998f8p-3F);
    float even = -0x1.51961ep-4F;
    even = sk_fma_f32(even, x * x, -0x1.2473f2p-3F);
    return sk_fma_f32(sk_fma_f32(even, x, odd), x, -0x1.555556p-2F);
}

/* 2 / pi in base 2^64. Digit 0 is the whole part. */
SK_INLINE uint64_t sk_two_over_pi_digit(uint32_t index) {
    static const uint64_t digits[] = {
        0x0000000000000000, 0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041, 0xFE5163ABDEBBC561,
        0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E, 0xE88235F52EBB4484, 0xE99C7026B45F7E41,
        0x3991D639835339F4, 0x9C845F8BBDF9283B, 0x1FF897FFDE05980F, 0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7,
        0x4F463F669E5FEA2D, 0x7527BAC7EBE5F17B, 0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB,
    };
    return digits[index];
}

#endif
