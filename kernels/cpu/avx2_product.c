/* A readout's row with AVX2. Eight partial sums share a vector, so their runs of weights and rates are
 * transposed.
 */
#include "kernels/cpu/avx2.h"
#include "kernels/readout/product.h"

#ifdef __x86_64__
#define BLOCK (8 * SK_MATRIX_RUN) /* columns: a run for each of 8 partial sums */

AVX2 static inline __m256 join(const float *low, const float *high) {
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(low)), _mm_loadu_ps(high), 1);
}

/* Makes columns[k] of value k, from 0 to 3, of each of a block's runs. */
AVX2 static inline void transpose(const float *block, __m256 *columns) {
    __m256 a = join(block, block + 32), b = join(block + 8, block + 40);
    __m256 c = join(block + 16, block + 48), d = join(block + 24, block + 56);
    __m256 low_ab = _mm256_unpacklo_ps(a, b), high_ab = _mm256_unpackhi_ps(a, b);
    __m256 low_cd = _mm256_unpacklo_ps(c, d), high_cd = _mm256_unpackhi_ps(c, d);
    columns[0] = _mm256_shuffle_ps(low_ab, low_cd, 0x44);
    columns[1] = _mm256_shuffle_ps(low_ab, low_cd, 0xEE);
    columns[2] = _mm256_shuffle_ps(high_ab, high_cd, 0x44);
    columns[3] = _mm256_shuffle_ps(high_ab, high_cd, 0xEE);
}

AVX2 static inline void add_block(float *sums, const float *weights, const float *rates) {
    __m256 sum = _mm256_loadu_ps(sums), weight[4], rate[4];
    SK_UNROLL
    for (int half = 0; half < SK_MATRIX_RUN; half += 4) {
        transpose(weights + half, weight);
        transpose(rates + half, rate);
        SK_UNROLL
        for (int k = 0; k < 4; k++)
            sum = _mm256_fmadd_ps(weight[k], rate[k], sum);
    }
    _mm256_storeu_ps(sums, sum);
}

/* `count` weights from `first` as f32: in place, or in `room`. `cursors` begins with the first run's. */
AVX2 static inline const float *widen(const sk_matrix_view *matrix, size_t first, uint32_t count,
                                      sk_matrix_cursor *cursors, float *room) {
    if (matrix->type == SK_F32)
        return (const float *)matrix->weights + first;
    for (uint32_t k = 0; k < count; k += SK_MATRIX_RUN) {
        if (matrix->table) {
            sk_matrix_run run =
                sk_matrix_unpack(matrix->table, cursors++, sk_matrix_load(matrix->weights, first + k, 1));
            memcpy(room + k, run.word, sizeof run);
            continue;
        }
        __m128i halves = _mm_loadu_si128((const __m128i *)((const uint16_t *)matrix->weights + first + k));
        _mm256_storeu_ps(room + k, matrix->type == SK_F16
                                       ? _mm256_cvtph_ps(halves)
                                       : (__m256)_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
    }
    return room;
}

AVX2 void sk_cpu_avx2_partial_sums(const sk_matrix_view *shared_matrix, const float *rates, uint32_t row,
                                   float *sums) {
    const sk_matrix_view matrix = *shared_matrix;
    sk_matrix_cursor cursors[SK_MATRIX_PARTIALS];
    for (uint32_t partial = 0; matrix.table && partial < SK_MATRIX_PARTIALS; partial++)
        cursors[partial] = sk_matrix_stream(&matrix, row, partial);
    memset(sums, 0, SK_MATRIX_PARTIALS * sizeof *sums);
    for (uint32_t first = 0; first < matrix.columns; first += BLOCK) {
        uint32_t count = (uint32_t)sk_min(BLOCK, matrix.columns - first),
                 partial = first / SK_MATRIX_RUN % SK_MATRIX_PARTIALS;
        float room[BLOCK];
        const float *weights =
            widen(&matrix, (size_t)row * matrix.columns + first, count, cursors + partial, room);
        if (count == BLOCK) {
            add_block(sums + partial, weights, rates + first);
        } else {
            for (uint32_t k = 0; k < count; k++)
                sums[partial + k / SK_MATRIX_RUN] =
                    fmaf(weights[k], rates[first + k], sums[partial + k / SK_MATRIX_RUN]);
        }
    }
}
#endif
