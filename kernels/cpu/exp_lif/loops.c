#include "kernels/cpu/exp_lif/loops.h"

#include "kernels/cpu/avx2.h"

static uint32_t sweep_plain(const sk_lif *shared_model, double *u, double *g, const double *bias,
                            uint32_t count, uint32_t *fired) {
    const sk_lif model = *shared_model;
    uint32_t spikes = 0;
    for (uint32_t cell = 0; cell < count; cell++) {
        u[cell] = u[cell] * model.leak + g[cell] * model.couple;
        if (bias)
            u[cell] += bias[cell];
        g[cell] *= model.fade;
        if (u[cell] > model.threshold)
            fired[spikes++] = cell;
    }
    return spikes;
}

static uint32_t draw_plain(uint64_t seed, uint64_t step, const uint32_t *neurons, const uint64_t *chances,
                           uint32_t count, uint32_t *hit) {
    uint32_t hits = 0;
    for (uint32_t k = 0; k < count; k++)
        if (sk_lif_poisson(seed, step, neurons[k], chances[k]))
            hit[hits++] = neurons[k];
    return hits;
}

#ifdef __x86_64__
AVX2 static uint32_t sweep_avx2(const sk_lif *model, double *u, double *g, const double *bias, uint32_t count,
                                uint32_t *fired) {
    __m256d leak = _mm256_set1_pd(model->leak), couple = _mm256_set1_pd(model->couple);
    __m256d fade = _mm256_set1_pd(model->fade), threshold = _mm256_set1_pd(model->threshold);
    uint32_t spikes = 0;
    for (size_t first = 0; first < count; first += SK_CPU_LIF_GROUP) {
        __m256d above[SK_CPU_LIF_GROUP / 4], any = _mm256_setzero_pd();
        SK_UNROLL
        for (size_t k = 0; k < SK_COUNT_OF(above); k++) {
            size_t at = first + 4 * k;
            __m256d old_g = _mm256_loadu_pd(g + at);
            __m256d new_u =
                _mm256_add_pd(_mm256_mul_pd(_mm256_loadu_pd(u + at), leak), _mm256_mul_pd(old_g, couple));
            if (bias)
                new_u = _mm256_add_pd(new_u, _mm256_loadu_pd(bias + at));
            _mm256_storeu_pd(u + at, new_u);
            _mm256_storeu_pd(g + at, _mm256_mul_pd(old_g, fade));
            above[k] = _mm256_cmp_pd(new_u, threshold, _CMP_GT_OQ);
            any = _mm256_or_pd(any, above[k]);
        }
        if (!_mm256_movemask_pd(any))
            continue;
        uint32_t bits = 0;
        SK_UNROLL
        for (size_t k = 0; k < SK_COUNT_OF(above); k++)
            bits |= (uint32_t)_mm256_movemask_pd(above[k]) << 4 * k;
        spikes = list_bits(bits, (uint32_t)first, fired, spikes);
    }
    return spikes;
}

/* sk_philox_word of the Poisson stream for four neurons. Each word sits in the low half of 64 bits. */
AVX2 static inline __m256i poisson_words(const __m256i *keys, uint64_t step, const uint32_t *neurons) {
    __m256i index = _mm256_cvtepu32_epi64(_mm_loadu_si128((const __m128i *)neurons));
    __m256i a = _mm256_srli_epi64(index, 2), b = _mm256_set1_epi64x(SK_STREAM_POISSON);
    __m256i c = _mm256_set1_epi64x((uint32_t)step), d = _mm256_set1_epi64x((uint32_t)(step >> 32));
    SK_UNROLL
    for (int round = 0; round < 10; round++) {
        __m256i p = _mm256_mul_epu32(a, _mm256_set1_epi64x(0xD2511F53));
        __m256i q = _mm256_mul_epu32(c, _mm256_set1_epi64x(0xCD9E8D57));
        a = _mm256_srli_epi64(q, 32) ^ (b ^ keys[2 * round]);
        c = _mm256_srli_epi64(p, 32) ^ (d ^ keys[2 * round + 1]);
        b = q;
        d = p;
    }
    __m256d odd = (__m256d)_mm256_slli_epi64(index, 63), upper = (__m256d)_mm256_slli_epi64(index, 62);
    __m256d word = _mm256_blendv_pd(_mm256_blendv_pd((__m256d)a, (__m256d)b, odd),
                                    _mm256_blendv_pd((__m256d)c, (__m256d)d, odd), upper);
    return (__m256i)word & _mm256_set1_epi64x(UINT32_MAX);
}

AVX2 static uint32_t draw_avx2(uint64_t seed, uint64_t step, const uint32_t *neurons, const uint64_t *chances,
                               uint32_t count, uint32_t *hit) {
    __m256i keys[20];
    for (uint32_t round = 0; round < 10; round++) {
        keys[2 * round] = _mm256_set1_epi64x((uint32_t)seed + round * 0x9E3779B9U);
        keys[2 * round + 1] = _mm256_set1_epi64x((uint32_t)(seed >> 32) + round * 0xBB67AE85U);
    }
    uint32_t hits = 0, first = 0;
    for (; first + 4 <= count; first += 4) {
        __m256i under = _mm256_cmpgt_epi64(_mm256_loadu_si256((const __m256i *)(chances + first)),
                                           poisson_words(keys, step, neurons + first));
        hits = list_bits((uint32_t)_mm256_movemask_pd((__m256d)under), first, hit, hits);
    }
    for (uint32_t k = 0; k < hits; k++)
        hit[k] = neurons[hit[k]];
    return hits + draw_plain(seed, step, neurons + first, chances + first, count - first, hit + hits);
}
#endif

sk_cpu_lif_loops sk_cpu_lif_loops_for(const sk_device *device) {
    return (sk_cpu_lif_loops){BEST_OF(device, sweep_avx2, sweep_plain),
                              BEST_OF(device, draw_avx2, draw_plain)};
}
