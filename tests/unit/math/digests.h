/* Checksums of each function's and draw's results. They must never change, since users keep seeds. */
#ifndef SPIKED_TESTS_UNIT_MATH_DIGESTS_H
#define SPIKED_TESTS_UNIT_MATH_DIGESTS_H

#include <stdint.h>

static const struct {
    const char *name;
    uint64_t checksum;
} digests[] = {
    {"canonical_f64", 0xb1ffcb6b469f0d4b},    {"canonical_f32", 0xc8ab576d60f25fa4},
    {"abs_f64", 0x03e9d25b880e7ed9},          {"abs_f32", 0x9e27cb305f92bdbd},
    {"sign_f64", 0x369bca632042c98d},         {"sign_f32", 0x452afde6d6090bf3},
    {"floor_f64", 0xe7c1840c1cf709b2},        {"floor_f32", 0xe650a9aa25823ebb},
    {"ceil_f64", 0xc7983ffb3952bf8e},         {"ceil_f32", 0x8b5c480eba411cbb},
    {"trunc_f64", 0xc4ce8b46deb140b7},        {"trunc_f32", 0x12ad3621fb241027},
    {"min_f64", 0xa1aaa902f1a8f5ca},          {"min_f32", 0xf71a9ebfd1c7399e},
    {"max_f64", 0x7415ca4838fdb0ab},          {"max_f32", 0x01b7e11796c407af},
    {"clip_f64", 0x6c8e25e2f29d4538},         {"clip_f32", 0x92853f2053a81dd4},
    {"floor_divide_f64", 0xecaa3198026414cf}, {"floor_divide_f32", 0xe2d9dfa8aadcc618},
    {"sqrt_f64", 0xa4f526760f105ab6},         {"sqrt_f32", 0xcbc49d58d1f08624},
    {"pow_f64", 0x4ac314ba42f68555},          {"pow_f32", 0xf33a9200a8a0d448},
    {"exp_f64", 0x1382ae271def42b9},          {"exp_f32", 0x477d53a4d7748618},
    {"expm1_f64", 0x21c59e2c77f2cc94},        {"expm1_f32", 0xe6daed01607bcacd},
    {"exprel_f64", 0xdf9306a53bebc207},       {"exprel_f32", 0x667d590bfb042fee},
    {"log_f64", 0x29d6859df9044db9},          {"log_f32", 0xffaa56e7a800f8cf},
    {"log1p_f64", 0x24d8b8862d90f551},        {"log1p_f32", 0xdb0aff1f0cc9e97c},
    {"log10_f64", 0x88c06202aea9e406},        {"log10_f32", 0x2569d2b0ed0cbd26},
    {"arcsin_f64", 0xd624be3abb5754ff},       {"arcsin_f32", 0x7fc70c5ca394a01a},
    {"arccos_f64", 0x296d19ef32d2ade4},       {"arccos_f32", 0x21f616f171b54377},
    {"arctan_f64", 0xc88b04cce723bf4f},       {"arctan_f32", 0xc74cd4cfbe4488b0},
    {"sinh_f64", 0xacea7ef84b834c91},         {"sinh_f32", 0x2997fde450dd46dd},
    {"cosh_f64", 0x7fe9dfc83bfcb790},         {"cosh_f32", 0xb14183d80078d59b},
    {"tanh_f64", 0x5eaa6a984908785b},         {"tanh_f32", 0x979201e2b6abc703},
    {"mod_f64", 0x5d47b18952bef6aa},          {"mod_f32", 0xbf33c40eb50da4b9},
    {"sin_f64", 0x5e99619452cd6d4b},          {"sin_f32", 0x081a4a06e1b53635},
    {"cos_f64", 0x6f9c900e03e00825},          {"cos_f32", 0xc6f3390c51c075b8},
    {"tan_f64", 0xe4d17671d4d6a724},          {"tan_f32", 0xefae8cdeaf85816e},
    {"integers_i32", 0x71d51e551d07a0c8},     {"integers_i64", 0x1217dfa84811c7ad},
    {"uniform_f64", 0x9b548d876ebc05b0},      {"uniform_f32", 0x40891663fe70a1bb},
    {"normal_f64", 0x0c724ef7d0e6d03f},       {"normal_f32", 0x40f9864caed99ba9},
    {"exponential", 0x53852e5851982917},      {"gamma", 0x921532b7fc00ea82},
    {"poisson", 0x10f3a4323a1e7a10},          {"poisson_from_word", 0xf72c253c1c4a9ac8},
    {"binomial", 0x1f4703a49e5c5f5d},
};

#endif
