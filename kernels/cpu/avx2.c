/* Learning on x86-64 processors with AVX2. It repeats sk_stdp_step, eight edges at a time. */
#include "kernels/cpu/avx2.h"

#ifdef __x86_64__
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
    static const sk_cpu_loops loops = {"AVX2", true, learn, sk_cpu_avx2_partial_sums};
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
