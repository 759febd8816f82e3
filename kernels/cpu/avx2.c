/* The loops for x86-64 processors with AVX2. */
#include "kernels/cpu/avx2.h"

#ifdef __x86_64__
static inline uint32_t list_bits(uint32_t bits, uint32_t first, uint32_t *list, uint32_t count) {
    for (; bits; bits &= bits - 1)
        list[count++] = first + (uint32_t)__builtin_ctz(bits);
    return count;
}

/* Leaks and drives four neurons, and returns which reach the threshold. Adding -0 changes no value. */
AVX2 static inline uint32_t sweep_four(sk_cpu_tick_state state, uint32_t first, __m256d decay,
                                       __m256d threshold) {
    __m128i wait = _mm_cvtepu8_epi32(_mm_loadu_si32(state.wait + first));
    __m128 awake = _mm_castsi128_ps(_mm_cmpeq_epi32(wait, _mm_setzero_si128()));
    __m128 baseline = _mm_blendv_ps(_mm_set1_ps(-0.0F), _mm_loadu_ps(state.baseline + first), awake);
    __m256d leaked = _mm256_mul_pd(_mm256_cvtps_pd(_mm_loadu_ps(state.membrane + first)), decay);
    __m256d driven = _mm256_add_pd(leaked, _mm256_cvtps_pd(baseline));
    _mm_storeu_ps(state.membrane + first, _mm256_cvtpd_ps(driven));
    return (uint32_t)_mm256_movemask_pd(_mm256_cmp_pd(driven, threshold, _CMP_GE_OQ));
}

AVX2 static uint32_t sweep_tick(const sk_tick *model, sk_cpu_tick_state state, uint32_t first, uint32_t end,
                                uint32_t *fired) {
    __m256d decay = _mm256_set1_pd(model->decay), threshold = _mm256_set1_pd(model->threshold);
    uint32_t spikes = 0;
    for (; first + 32 <= end; first += 32) {
        uint32_t reached = 0;
        SK_UNROLL
        for (uint32_t k = 0; k < 32; k += 4)
            reached |= sweep_four(state, first + k, decay, threshold) << k;
        __m256i *waits = (__m256i *)(state.wait + first), wait = _mm256_loadu_si256(waits);
        uint32_t awake = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(wait, _mm256_setzero_si256()));
        _mm256_storeu_si256(waits, _mm256_subs_epu8(wait, _mm256_set1_epi8(1)));
        spikes = list_bits(reached & awake, first, fired, spikes);
    }
    for (uint32_t k = 0; k < spikes; k++) {
        state.membrane[fired[k]] = 0;
        state.wait[fired[k]] = (uint8_t)model->refractory;
    }
    return spikes + sk_cpu_plain_loops.sweep_tick(model, state, first, end, fired + spikes);
}

AVX2 static uint32_t sweep_lif(const sk_lif *model, double *u, double *g, const double *bias, uint32_t count,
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

AVX2 static uint32_t draw_poisson(uint64_t seed, uint64_t step, const uint32_t *neurons,
                                  const uint64_t *chances, uint32_t count, uint32_t *hit) {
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
    return hits + sk_cpu_plain_loops.draw_poisson(seed, step, neurons + first, chances + first, count - first,
                                                  hit + hits);
}

/* All ones where that end of each of 8 edges fired. */
AVX2 static inline __m256i ends_fired(const sk_learning_edge *ends, bool targets, const uint8_t *fired) {
    uint64_t flags = 0;
    SK_UNROLL
    for (int k = 0; k < 8; k++)
        flags |= (uint64_t)fired[targets ? ends[k].target : ends[k].source] << 8 * k;
    return _mm256_cmpgt_epi32(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)flags)),
                              _mm256_setzero_si256());
}

/* Adds a field of each age's pairing where the other end fired. */
AVX2 static inline __m256 pair(__m256 trace, const float *field, __m256i age, __m256i other_fired) {
    __m256 pairs = (__m256)(other_fired & _mm256_cmpgt_epi32(age, _mm256_setzero_si256()));
    if (!_mm256_movemask_ps(pairs))
        return trace;
    return _mm256_add_ps(
        trace, _mm256_mask_i32gather_ps(_mm256_set1_ps(-0.0F), field, age, pairs, sizeof(sk_pairing)));
}

AVX2 static inline __m256i next_ages(__m256i age, __m256i fired, __m256i window) {
    __m256i one = _mm256_set1_epi32(1);
    __m256i goes_on = _mm256_cmpgt_epi32(age, _mm256_setzero_si256()) & _mm256_cmpgt_epi32(window, age);
    return _mm256_blendv_epi8(_mm256_add_epi32(age, one) & goes_on, one, fired);
}

AVX2 static void learn(const sk_learning *learning, size_t first, const uint8_t *fired) {
    const sk_stdp rule = learning->rule;
    const sk_learning_edge *ends = learning->ends.data;
    float *traces = learning->traces.data;
    uint32_t *source_ages = learning->source_ages.data, *target_ages = learning->target_ages.data;
    __m256i window = _mm256_set1_epi32((int)rule.window);
    for (size_t count = learning->count; first + 8 <= count; first += 8) {
        __m256i *source_at = (__m256i *)(source_ages + first), *target_at = (__m256i *)(target_ages + first);
        __m256i source_age = _mm256_loadu_si256(source_at), target_age = _mm256_loadu_si256(target_at);
        __m256i source_fired = ends_fired(ends + first, false, fired),
                target_fired = ends_fired(ends + first, true, fired);
        __m256 trace = _mm256_mul_ps(_mm256_loadu_ps(traces + first), _mm256_set1_ps(rule.decay));
        trace = pair(trace, &rule.pairings->source_first, source_age, target_fired);
        trace = pair(trace, &rule.pairings->target_first, target_age, source_fired);
        /* Of two equal values these give the second, which keeps a zero's sign. */
        trace = _mm256_max_ps(_mm256_set1_ps(-rule.limit), _mm256_min_ps(_mm256_set1_ps(rule.limit), trace));
        _mm256_storeu_ps(traces + first, trace);
        _mm256_storeu_si256(source_at, next_ages(source_age, source_fired, window));
        _mm256_storeu_si256(target_at, next_ages(target_age, target_fired, window));
    }
    sk_cpu_plain_loops.learn(learning, first, fired);
}

const sk_cpu_loops *sk_cpu_avx2_loops(void) {
    static const sk_cpu_loops loops = {"AVX2",       sweep_tick, sweep_lif,
                                       draw_poisson, learn,      sk_cpu_avx2_sum_lanes};
    /* Every processor with these has F16C, which not every compiler can ask about. */
    bool supported =
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
    return supported ? &loops : NULL;
}
#else
const sk_cpu_loops *sk_cpu_avx2_loops(void) {
    return NULL;
}
#endif
