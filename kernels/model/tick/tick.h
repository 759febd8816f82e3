/* The tick model's arithmetic. Every sum is formed in f64 and rounded to f32 before the next. */
#ifndef SPIKED_KERNELS_MODEL_TICK_H
#define SPIKED_KERNELS_MODEL_TICK_H

#include "kernels/engine.h"
#include "kernels/model/inputs.h"
#include "kernels/model/philox.h"

SK_BEGIN_C

enum { SK_TICK_MEMBRANE, SK_TICK_REFRACTORY, SK_TICK_BASELINE }; /* f32, u8, f32 */

typedef struct {
    uint32_t kicks;
    double kick;
} sk_tick_noise;

typedef struct {
    double decay, threshold, scale, baseline_max;
    double floor;
    double keep_above; /* a sum above this is its own IEEE maximum with the floor, signed zeros included */
    sk_tick_noise noise;
    uint32_t refractory;
} sk_tick;

/* The model's noise, or that of the newest noise input. `inputs` is in host memory. */
sk_tick_noise sk_tick_noise_now(const sk_tick *model, const sk_inputs *inputs);

SK_INLINE float sk_tick_add(float membrane, double amount) {
    return (float)((double)membrane + amount);
}

/* A row's drives and pulses, then its events. `values_at` holds sk_source_values_at for each source. */
SK_INLINE float sk_tick_stimulate(const sk_inputs *inputs, const uint32_t *values_at, uint32_t row,
                                  uint64_t step, float membrane) {
    uint32_t terms_end = inputs->term_start[row + 1], events_end = inputs->event_start[row + 1];
    for (uint32_t k = inputs->term_start[row]; k < terms_end; k++) {
        sk_term term = inputs->terms[k];
        uint32_t at = values_at[term.source];
        if (at != SK_SOURCE_OFF)
            membrane = sk_tick_add(membrane, inputs->values[at + term.column]);
    }
    for (uint32_t k = sk_first_event(inputs, row, step); k < events_end && inputs->event_steps[k] == step;
         k++)
        membrane = sk_tick_add(membrane, inputs->event_amounts[k]);
    return membrane;
}

/* Leaks, adds the baseline, and says whether the neuron fires. */
SK_INLINE bool sk_tick_sweep(const sk_tick *model, float *membrane, uint32_t *wait, float baseline) {
    double leaked = (double)*membrane * model->decay, driven = leaked + baseline;
    bool resting = *wait > 0, fires = !resting && driven >= model->threshold;
    *membrane = fires ? 0 : (float)(resting ? leaked : driven);
    *wait = fires ? model->refractory : *wait - resting;
    return fires;
}

SK_INLINE double sk_tick_addend(const sk_tick *model, float gain, int16_t weight) {
    return (double)gain * weight * model->scale;
}

SK_INLINE float sk_tick_receive(const sk_tick *model, float membrane, double addend) {
    double total = (double)membrane + addend;
    return (float)(total > model->keep_above ? total : model->floor);
}

SK_END_C

#endif
