#include "kernels/cpu/tick/sweep.h"

#include "kernels/cpu/avx2.h"

static uint32_t sweep_plain(const sk_tick *shared_model, sk_cpu_tick_state state, uint32_t first,
                            uint32_t end, uint32_t *fired) {
    const sk_tick model = *shared_model;
    uint32_t spikes = 0;
    for (uint32_t neuron = first; neuron < end; neuron++) {
        uint32_t wait = state.wait[neuron];
        if (sk_tick_sweep(&model, &state.membrane[neuron], &wait, state.baseline[neuron]))
            fired[spikes++] = neuron;
        state.wait[neuron] = (uint8_t)wait;
    }
    return spikes;
}

#ifdef __x86_64__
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

AVX2 static uint32_t sweep_avx2(const sk_tick *model, sk_cpu_tick_state state, uint32_t first, uint32_t end,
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
    return spikes + sweep_plain(model, state, first, end, fired + spikes);
}
#endif

uint32_t sk_cpu_tick_sweep(const sk_device *device, const sk_tick *model, sk_cpu_tick_state state,
                           uint32_t first, uint32_t end, uint32_t *fired) {
    return BEST_OF(device, sweep_avx2, sweep_plain)(model, state, first, end, fired);
}
