/* Arguments for the maths functions and draws, as pure functions of a case's number, on host and device. */
#ifndef SPIKED_TESTS_UNIT_MATH_CASES_H
#define SPIKED_TESTS_UNIT_MATH_CASES_H

#include "kernels/math/draws.h"

/* A run of cases has arguments of one kind. A cycle has a run of each. */
enum { RUN = 4096, KINDS = 12, CYCLE = RUN * KINDS };

/* One-to-one, so a checksum of mixed values misses no single difference. */
SK_INLINE uint64_t mix(uint64_t x) {
    x = (x ^ x >> 32) * 0x9E3779B97F4A7C15U;
    x = (x ^ x >> 29) * 0xD2511F53CD9E8D57U;
    return x ^ x >> 32;
}

SK_INLINE uint64_t checksum_term(uint64_t number, uint64_t result) {
    return mix(mix(number + 1) ^ result);
}

enum { EDGES = 32 };

/* Where the functions change method, overflow or cancel. 0x1.6ac...p849 and 0x1.f37c8ap95 are the numbers
 * nearest to a multiple of pi / 2. */
SK_INLINE double edge(uint32_t index, bool single) {
    static const double edges[EDGES - 2][2] = {
        {0, 0},
        {1, 1},
        {2, 2},
        {3, 3},
        {0.5, 0.5},
        {0.1, 0.1},
        {10, 10},
        {0x1p-1074, 0x1p-149},
        {0x1p-1022, 0x1p-126},
        {0x1.fffffffffffffp1023, 0x1.fffffep127},
        {0x1p-54, 0x1p-25},
        {0x1p52, 0x1p23},
        {0x1.fffffffffffffp52, 0x1.fffffep23},
        {0x1p30, 0x1p15},
        {0x1p31, 0x1p31},
        {0x1p63, 0x1p63},
        {709.782712893384, 88.7228394},
        {710.475860073944, 89.4159851},
        {716.356891387818, 93.2581863},
        {708.396418532264, 87.3365479},
        {745.133219101941, 103.972076},
        {746, 104},
        {40, 20},
        {0.70710678, 0.70710678},
        {0.346573590279973, 0.346573591},
        {1024, 128},
        {1075, 150},
        {SK_HALF_PI_F64, SK_HALF_PI_F32},
        {45.553093477052, 252.898209},
        {0x1.6ac5b262ca1ffp849, 0x1.f37c8ap95},
    };
    if (index >= EDGES - 2) /* infinity, and a NaN with a payload */
        return sk_from_bits_f64(index == EDGES - 2 ? 0x7FF0000000000000U : 0x7FFA5A5A00000000U);
    return edges[index][single];
}

/* Argument `position` of case `number`, before `nudge`. */
SK_INLINE double plain_argument(uint64_t number, uint32_t position, bool single) {
    uint64_t random = mix(3 * number + position + 1), other = mix(random);
    double u = (double)((int64_t)random >> 10) * 0x1p-53, range = single ? 105 : 750;
    double scale = sk_from_bits_f64((1023 - other % (single ? 30 : 60)) << 52);
    uint32_t kind = number / RUN % KINDS, pick = (uint32_t)(position < 2 ? number >> 6 * position : random);
    switch (kind) {
    case 0: /* every pair of signed edges */
    case 1:
        return sk_flip_f64(edge(pick % EDGES, single), (uint64_t)(pick / EDGES) << 63);
    case 2:
        return u;
    case 3:
        return 4 * u;
    case 4:
        return range / 16 * u;
    case 5:
        return range * u;
    case 6:
        return u * scale;
    case 7:
        return u / scale;
    case 8:
        return (double)(int64_t)(u / scale) * SK_HALF_PI_F64;
    case 9:
        return (double)(int64_t)(24 * u) / 2;
    default: /* a base near 1, and a power that takes it to the ends of the range */
        random = mix(3 * number + 1);
        u = (double)((int64_t)random >> 10) * 0x1p-54 *
            (number & 1 ? 1 : 1 / (double)((uint64_t)1 << random % (single ? 24 : 53)));
        return position == 0 ? 1 + u : range * (double)((int64_t)other >> 10) * 0x1p-53 / (u + 0x1p-70);
    }
}

/* Kind 1 moves to a neighbour of the edge, and the last kind takes any bits at all. */
SK_INLINE uint64_t nudge(uint64_t bits, uint64_t number, uint32_t position) {
    uint64_t random = mix(~(3 * number + position));
    uint32_t kind = number / RUN % KINDS;
    return kind == KINDS - 1 ? random : kind == 1 ? bits + random % 9 - 4 : bits;
}

SK_INLINE double argument_f64(uint64_t number, uint32_t position) {
    return sk_from_bits_f64(nudge(sk_bits_f64(plain_argument(number, position, false)), number, position));
}

SK_INLINE float argument_f32(uint64_t number, uint32_t position) {
    double x = plain_argument(number, position, true);
    uint32_t bits = x == x ? sk_bits_f32((float)x) : 0x7FD2D2D0U | (uint32_t)(number << 31);
    return sk_from_bits_f32((uint32_t)nudge(bits, number, position));
}

/* Of any size, often small or at the ends of both types' ranges. */
SK_INLINE int64_t argument_integer(uint64_t number, uint32_t position) {
    uint64_t random = mix(3 * number + position + 1), other = mix(random);
    if (other % 4 == 0)
        return (int64_t)(((uint64_t)1 << (other & 4 ? 63 : 31)) + random % 5 - 2);
    return (int64_t)random >> (other >> 8) % 64;
}

SK_INLINE sk_draw draw_at(uint64_t number) {
    uint64_t random = mix(number / RUN + 1);
    sk_draw at = {random, mix(random) >> 2, (uint32_t)(random >> 40), (uint32_t)(random + number)};
    return at;
}

#define CASE_ARGUMENTS_1(argument) argument(number, 0)
#define CASE_ARGUMENTS_2(argument) argument(number, 0), argument(number, 1)
#define CASE_ARGUMENTS_3(argument) argument(number, 0), argument(number, 1), argument(number, 2)

/* These fold several results into one. */
#define DEFINE_INTEGER_CASE(T, integer)                                                             \
    SK_INLINE uint64_t integer_case_##T(uint64_t number) {                                          \
        integer a = (integer)argument_integer(number, 0), b = (integer)argument_integer(number, 1); \
        const integer results[] = {sk_add_##T(a, b),                                                \
                                   sk_subtract_##T(a, b),                                           \
                                   sk_multiply_##T(a, b),                                           \
                                   sk_abs_##T(a),                                                   \
                                   sk_sign_##T(a),                                                  \
                                   sk_clip_##T((integer)number, a, b),                              \
                                   sk_floor_divide_##T(a, b),                                       \
                                   sk_mod_##T(a, b),                                                \
                                   sk_pow_##T(a, b),                                                \
                                   sk_f64_to_##T(argument_f64(number, 0)),                          \
                                   sk_f32_to_##T(argument_f32(number, 0))};                         \
        uint64_t folded = 0;                                                                        \
        for (size_t k = 0; k < SK_COUNT_OF(results); k++)                                           \
            folded = mix(folded) + (uint64_t)results[k];                                            \
        return folded;                                                                              \
    }
DEFINE_INTEGER_CASE(i32, int32_t)
DEFINE_INTEGER_CASE(i64, int64_t)

SK_INLINE uint64_t word_case(uint64_t number) {
    double mean = (double)(mix(number) % 1025) / 1024 * (double)SK_POISSON_WORD_MEAN;
    uint32_t word = sk_draw_word(draw_at(number));
    return (uint64_t)word << 32 | (uint32_t)sk_poisson_from_word(word, mean, sk_exp_f64(-mean));
}

/* X(name, the bits of case `number`), for all that SK_FUNCTIONS does not list. */
#define OTHER_SUBJECTS(X)                                                      \
    X(integers_i32, integer_case_i32(number))                                  \
    X(integers_i64, integer_case_i64(number))                                  \
    X(uniform_f64, sk_bits_f64(sk_uniform_f64(draw_at(number))))               \
    X(uniform_f32, sk_bits_f32(sk_uniform_f32(draw_at(number))))               \
    X(normal_f64, sk_bits_f64(sk_normal_f64(draw_at(number))))                 \
    X(normal_f32, sk_bits_f32(sk_normal_f32(draw_at(number))))                 \
    X(exponential, sk_bits_f64(sk_exponential_f64(draw_at(number))))           \
    X(gamma, sk_bits_f64(sk_gamma_f64(draw_at(number), parameter(number, 0)))) \
    X(poisson, (uint64_t)sk_poisson(draw_at(number), parameter(number, 0)))    \
    X(poisson_from_word, word_case(number))                                    \
    X(binomial, (uint64_t)sk_binomial(draw_at(number), trials(number), chance(number)))

/* Mostly valid. */
SK_INLINE double parameter(uint64_t number, uint32_t position) {
    double x = argument_f64(number, position);
    return number % 61 == 0 ? x : sk_magnitude_f64(x);
}

SK_INLINE int64_t trials(uint64_t number) {
    int64_t n = argument_integer(number, 1);
    return number % 61 == 0 ? n : sk_abs_i64(n);
}

SK_INLINE double chance(uint64_t number) {
    double x = parameter(number, 0);
    return x > 2 ? 1 / x : x;
}

#endif
