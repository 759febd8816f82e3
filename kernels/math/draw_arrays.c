#include "kernels/math/dispatch.h"

#include <string.h>

#include "kernels/math/arrays.h"

/* The Philox blocks of consecutive counters, laid out for vector loads. */
typedef struct {
    uint32_t word[4][GROUP];
} block_group;

#ifdef __x86_64__
#include <immintrin.h>

/* Compilers vectorise Philox's wide products badly. Here each word sits in the low half of 64 bits, so one
 * vector has the even counters of eight, and another the odd. */
static VECTOR_TARGET void fill_eights(block_group *group, sk_draw at, uint32_t mask, size_t count) {
    for (uint32_t first = 0; first < count; first += 8) {
        __m256i a[2], b[2], c[2], d[2];
        for (uint32_t half = 0; half < 2; half++) {
            __m256i counters = _mm256_set1_epi64x(at.element + first + half) + (__m256i){0, 2, 4, 6};
            a[half] = counters & _mm256_set1_epi64x(mask), b[half] = _mm256_set1_epi64x(at.stream);
            c[half] = _mm256_set1_epi64x((int64_t)at.step), d[half] = _mm256_srli_epi64(c[half], 32);
        }
        SK_UNROLL
        for (uint32_t round = 0; round < 10; round++) {
            __m256i key_low = _mm256_set1_epi32((int32_t)((uint32_t)at.seed + round * 0x9E3779B9U));
            __m256i key_high = _mm256_set1_epi32((int32_t)((uint32_t)(at.seed >> 32) + round * 0xBB67AE85U));
            for (uint32_t half = 0; half < 2; half++) {
                __m256i p = _mm256_mul_epu32(a[half], _mm256_set1_epi64x(0xD2511F53));
                __m256i q = _mm256_mul_epu32(c[half], _mm256_set1_epi64x(0xCD9E8D57));
                a[half] = _mm256_srli_epi64(q, 32) ^ (b[half] ^ key_low), b[half] = q;
                c[half] = _mm256_srli_epi64(p, 32) ^ (d[half] ^ key_high), d[half] = p;
            }
        }
        const __m256i *words[] = {a, b, c, d};
        for (size_t w = 0; w < 4; w++)
            _mm256_storeu_si256((__m256i *)&group->word[w][first],
                                _mm256_blend_epi32(words[w][0], _mm256_slli_epi64(words[w][1], 32), 0xAA));
    }
}
#endif

/* Block i has the counter (at.element + i) & mask. */
LOOP fill_group(block_group *group, sk_draw at, uint32_t mask, size_t count) {
#ifdef __x86_64__
    if (HAS_VECTOR_TARGET) {
        fill_eights(group, at, mask, count);
        return;
    }
#endif
    for (uint32_t i = 0; i < count; i++) {
        sk_philox_block block = sk_philox(at.seed, at.stream, at.step, (at.element + i) & mask);
        for (size_t w = 0; w < 4; w++)
            group->word[w][i] = block.word[w];
    }
}

LOOP sk_draw_word_array_loop(uint32_t *out, sk_draw at, size_t count) {
    while (count > 0) {
        uint32_t words[4 * GROUP], skipped = at.element % 4;
        size_t taken = sk_min(count, 4 * GROUP - skipped), blocks = sk_ceil_div(skipped + taken, 4);
        block_group group;
        fill_group(&group, (sk_draw){at.seed, at.step, at.stream, at.element / 4}, UINT32_MAX / 4, blocks);
        for (size_t i = 0; i < blocks; i++)
            for (size_t w = 0; w < 4; w++)
                words[4 * i + w] = group.word[w][i];
        memcpy(out, words + skipped, taken * sizeof *out);
        out += taken, at.element += taken, count -= taken;
    }
}
DISPATCH(sk_draw_word_array, (uint32_t * out, sk_draw at, size_t count), out, at, count)

LOOP sk_uniform_f32_array_loop(float *out, sk_draw at, size_t count) {
    uint32_t words[4 * GROUP];
    while (count > 0) {
        uint32_t taken = (uint32_t)sk_min(count, SK_COUNT_OF(words));
        sk_draw_word_array(words, at, taken);
        for (uint32_t i = 0; i < taken; i++)
            out[i] = sk_fraction_f32(words[i]);
        out += taken, at.element += taken, count -= taken;
    }
}
DISPATCH(sk_uniform_f32_array, (float *out, sk_draw at, size_t count), out, at, count)

/* A draw that is an expression of its element's first `block`. */
#define FROM_BLOCK(name, real, expression)                                                     \
    LOOP name##_loop(real *out, sk_draw at, size_t count) {                                    \
        for (size_t first = 0; first < count; first += GROUP, at.element += GROUP) {           \
            size_t taken = sk_min(count - first, GROUP);                                       \
            block_group group;                                                                 \
            fill_group(&group, at, UINT32_MAX, taken);                                         \
            for (size_t i = 0; i < taken; i++) {                                               \
                sk_philox_block block = {                                                      \
                    {group.word[0][i], group.word[1][i], group.word[2][i], group.word[3][i]}}; \
                out[first + i] = expression;                                                   \
            }                                                                                  \
        }                                                                                      \
    }                                                                                          \
    DISPATCH(name, (real * out, sk_draw at, size_t count), out, at, count)

FROM_BLOCK(sk_uniform_f64_array, double, sk_uniforms_of(block).first)
FROM_BLOCK(sk_exponential_f64_array, double, sk_exponential_from(sk_uniforms_of(block).first))
FROM_BLOCK(sk_first_normal_array, double, sk_normals_of(block).first)
FROM_BLOCK(sk_second_normal_array, double, sk_normals_of(block).second)
FROM_BLOCK(sk_normal_f32_array, float, sk_normal_from_block_f32(block))

void sk_normal_f64_array(double *out, sk_draw at, size_t count) {
    bool is_odd = at.step % 2;
    at.step /= 2;
    (is_odd ? sk_second_normal_array : sk_first_normal_array)(out, at, count);
}

/* The first attempt at inversion, which nearly always decides a small mean, starts from vector work. */
LOOP sk_poisson_array_loop(int64_t *out, sk_draw at, const double *means, size_t count) {
    for (size_t first = 0; first < count; first += GROUP) {
        size_t taken = sk_min(count - first, GROUP);
        double uniforms[GROUP], chances_of_zero[GROUP];
        sk_uniform_f64_array(uniforms, at, taken);
        for (size_t i = 0; i < taken; i++)
            chances_of_zero[i] = sk_exp_f64(-means[first + i]);
        for (size_t i = 0; i < taken; i++, at.element++) {
            double mean = means[first + i];
            int32_t quick = mean < SK_INVERSION_MEAN
                                ? sk_invert_counts(uniforms[i], chances_of_zero[i], mean, 0)
                                : SK_INVERSION_STEPS;
            out[first + i] =
                quick < SK_INVERSION_STEPS ? quick : sk_poisson_given(at, mean, chances_of_zero[i]);
        }
    }
}
DISPATCH(sk_poisson_array, (int64_t * out, sk_draw at, const double *means, size_t count), out, at, means,
         count)

LOOP sk_binomial_array_loop(int64_t *out, sk_draw at, const int64_t *n, const double *p, size_t count) {
    for (size_t first = 0; first < count; first += GROUP) {
        size_t taken = sk_min(count - first, GROUP);
        double trials[GROUP], chances_of_none[GROUP];
        for (size_t i = 0; i < taken; i++) /* AVX2 lacks this conversion */
            trials[i] = (double)n[first + i];
        for (size_t i = 0; i < taken; i++)
            chances_of_none[i] = sk_binomial_chance_of_none(trials[i], p[first + i]);
        for (size_t i = 0; i < taken; i++, at.element++)
            out[first + i] = sk_binomial_given(at, n[first + i], p[first + i], chances_of_none[i]);
    }
}
DISPATCH(sk_binomial_array, (int64_t * out, sk_draw at, const int64_t *n, const double *p, size_t count), out,
         at, n, p, count)

/* A scalar loop. It gains from the processor's fma, which is otherwise a call. */
LOOP sk_gamma_f64_array_loop(double *out, sk_draw at, const double *shapes, size_t count) {
    for (size_t i = 0; i < count; i++, at.element++)
        out[i] = sk_gamma_f64(at, shapes[i]);
}
DISPATCH(sk_gamma_f64_array, (double *out, sk_draw at, const double *shapes, size_t count), out, at, shapes,
         count)

LOOP sk_poisson_from_table_array_loop(int32_t *out, const uint32_t *words, const sk_poisson_table *table,
                                      size_t count) {
    size_t first = 0;
    for (; first + GROUP <= count; first += GROUP) {
        int32_t counts[GROUP] = {0};
        uint32_t largest = 0;
        for (size_t i = 0; i < GROUP; i++)
            largest = words[first + i] > largest ? words[first + i] : largest;
        for (size_t k = 0; k < SK_POISSON_TABLE_LENGTH && largest > table->last[k]; k++)
            for (size_t i = 0; i < GROUP; i++)
                counts[i] += words[first + i] > table->last[k];
        memcpy(out + first, counts, sizeof counts);
    }
    for (; first < count; first++)
        out[first] = sk_poisson_from_table(words[first], table);
}
DISPATCH(sk_poisson_from_table_array,
         (int32_t * out, const uint32_t *words, const sk_poisson_table *table, size_t count), out, words,
         table, count)
