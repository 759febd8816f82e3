/* One partial sum of a readout's output, for host and device. The 32 partial sums are added in a butterfly
 * (xor 16, 8, 4, 2, 1), and then the bias. */
#ifndef SPIKED_KERNELS_READOUT_PRODUCT_H
#define SPIKED_KERNELS_READOUT_PRODUCT_H

#include <math.h>
#include <string.h>

#include "kernels/readout/matrix.h"

#define SK_MATRIX_STRIDE (SK_MATRIX_RUN * SK_MATRIX_PARTIALS)
#define SK_MATRIX_AHEAD 4 /* runs loaded before the first is used, to cover a GPU's memory latency */

#ifdef __CUDA_ARCH__
#define SK_MATRIX_UNROLL _Pragma("unroll")
#else
#define SK_MATRIX_UNROLL SK_UNROLL
#endif

typedef struct {
    uint32_t word[SK_MATRIX_RUN];
} sk_matrix_run;

SK_INLINE float sk_float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Of a finite f16. */
SK_INLINE float sk_float_from_half(uint16_t half) {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
#else
    return sk_float_from_bits((uint32_t)(half & 0x8000) << 16 | (uint32_t)(half & 0x7FFF) << 13) * 0x1p112F;
#endif
}

/* The run that begins at this weight, where each takes `size` bytes. */
SK_INLINE sk_matrix_run sk_matrix_load(const void *weights, size_t first, uint32_t size) {
    const char *from = (const char *)weights + first * size;
#ifdef __CUDA_ARCH__
    if (size == 1) {
        uint2 pair = __ldg((const uint2 *)from);
        return {{pair.x, pair.y}};
    }
    uint4 low = __ldg((const uint4 *)from), high = size == 4 ? __ldg((const uint4 *)from + 1) : low;
    return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
#else
    sk_matrix_run run = {{0}};
    memcpy(run.word, from, (size_t)SK_MATRIX_RUN * size);
    return run;
#endif
}

SK_INLINE float sk_matrix_add_run(float sum, sk_matrix_run run, sk_type type, const float *rates) {
#ifdef __CUDA_ARCH__
    float4 low = ((const float4 *)rates)[0], high = ((const float4 *)rates)[1];
    const float rate[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#else
    const float *rate = rates;
#endif
    SK_MATRIX_UNROLL
    for (int k = 0; k < SK_MATRIX_RUN; k++) {
        uint32_t pair = run.word[k / 2];
        float weight = type == SK_F32    ? sk_float_from_bits(run.word[k])
                       : type == SK_BF16 ? sk_float_from_bits(k % 2 ? pair & 0xFFFF0000U : pair << 16)
                                         : sk_float_from_half((uint16_t)(k % 2 ? pair >> 16 : pair));
        sum = fmaf(weight, rate[k], sum);
    }
    return sum;
}

/* A place in a partial sum's stream of codes. */
typedef struct {
    const uint32_t *words;
    uint32_t bit;
} sk_matrix_cursor;

SK_INLINE sk_matrix_cursor sk_matrix_stream(const sk_matrix_view *matrix, uint32_t row, uint32_t partial) {
    sk_matrix_cursor cursor = {matrix->streams + matrix->row_starts[row],
                               (uint32_t)matrix->partial_starts[row * SK_MATRIX_PARTIALS + partial]
                                   << matrix->partial_shift};
    return cursor;
}

/* Joins a run's signs and mantissas to the next 8 exponents of the stream, giving the bits of 8 f32. */
SK_INLINE sk_matrix_run sk_matrix_unpack(const uint16_t *table, sk_matrix_cursor *cursor,
                                         sk_matrix_run bytes) {
    sk_matrix_run run;
    SK_MATRIX_UNROLL
    for (int half = 0; half < 2; half++) { /* four codes fit in a word */
        const uint32_t *at = cursor->words + cursor->bit / 32;
        uint32_t window = (uint32_t)(((uint64_t)at[1] << 32 | at[0]) >> cursor->bit % 32);
        SK_MATRIX_UNROLL
        for (int k = 0; k < 4; k++) {
            uint32_t entry = table[window % (1 << SK_MATRIX_CODE_BITS)], length = entry & 31;
            uint32_t sign_extended = (uint32_t)(int32_t)(int8_t)(bytes.word[half] >> 8 * k);
            run.word[4 * half + k] = ((sign_extended & 0x807F) | (entry & 0x7F80)) << 16;
            window >>= length;
            cursor->bit += length;
        }
    }
    return run;
}

/* `size` is 1 for a packed matrix. Callers pass constants, so each gets a loop of its own. */
SK_INLINE float sk_matrix_sum_as(const sk_matrix_view *matrix, const float *rates, uint32_t row,
                                 uint32_t partial, sk_type type, uint32_t size) {
    uint32_t columns = matrix->columns;
    sk_matrix_cursor cursor = {NULL, 0};
    if (size == 1)
        cursor = sk_matrix_stream(matrix, row, partial);
    float sum = 0;
    for (uint32_t first = partial * SK_MATRIX_RUN; first < columns;
         first += SK_MATRIX_AHEAD * SK_MATRIX_STRIDE) {
        sk_matrix_run runs[SK_MATRIX_AHEAD];
        SK_MATRIX_UNROLL
        for (uint32_t k = 0; k < SK_MATRIX_AHEAD; k++) {
            /* Past the row's end it loads the first run again, so that no branch comes between the loads. */
            uint32_t column = first + k * SK_MATRIX_STRIDE;
            runs[k] = sk_matrix_load(matrix->weights,
                                     (size_t)row * columns + (column < columns ? column : first), size);
        }
        SK_MATRIX_UNROLL
        for (uint32_t k = 0; k < SK_MATRIX_AHEAD; k++) {
            uint32_t column = first + k * SK_MATRIX_STRIDE;
            if (size == 1) {
                if (column < columns)
                    sum = sk_matrix_add_run(sum, sk_matrix_unpack(matrix->table, &cursor, runs[k]), type,
                                            rates + column);
            } else {
                float more =
                    sk_matrix_add_run(sum, runs[k], type, rates + (column < columns ? column : first));
                sum = column < columns ? more : sum;
            }
        }
    }
    return sum;
}

/* `rates` is aligned to 16 bytes, and padded with zeros to matrix->columns. */
SK_INLINE float sk_matrix_partial_sum(const sk_matrix_view *matrix, const float *rates, uint32_t row,
                                      uint32_t partial) {
    if (matrix->table)
        return sk_matrix_sum_as(matrix, rates, row, partial, SK_F32, 1);
    if (matrix->type == SK_F32)
        return sk_matrix_sum_as(matrix, rates, row, partial, SK_F32, 4);
    if (matrix->type == SK_BF16)
        return sk_matrix_sum_as(matrix, rates, row, partial, SK_BF16, 2);
    return sk_matrix_sum_as(matrix, rates, row, partial, SK_F16, 2);
}

#endif
