/* The tick model's arithmetic. Every sum is formed in f64 and rounded to f32 before the next. */
#ifndef SPIKED_KERNELS_MODEL_TICK_TICK_H
#define SPIKED_KERNELS_MODEL_TICK_TICK_H

#include "kernels/math/philox.h"
#include "kernels/model/input.h"
#include "kernels/model/input_view.h"

SK_BEGIN_C

enum { SK_TICK_MEMBRANE, SK_TICK_REFRACTORY, SK_TICK_BASELINE }; /* f32, u8, f32 */

/* Each kick picks one of `among` neurons, and is lost if the graph has no such neuron. */
typedef struct {
    uint32_t kicks, among;
    double kick;
} sk_tick_noise;

typedef struct {
    double decay, threshold, scale, baseline_max;
    double floor;
    double keep_above; /* a sum above this is its own IEEE maximum with the floor, signed zeros included */
    sk_tick_noise noise;
    bool noise_follows_size;
    uint32_t refractory;
} sk_tick;

/* The model's noise, or that of the newest noise input. */
sk_tick_noise sk_tick_noise_now(const sk_tick *model, uint32_t neurons, const sk_input *inputs, size_t count);

SK_INLINE float sk_tick_add(float membrane, double amount) {
    return (float)((double)membrane + amount);
}

/* Adds a row's drives and pulses. `values_at` holds sk_input_values_at for each of the network's inputs. */
SK_INLINE float sk_tick_drive(const sk_input_table *table, const uint32_t *values_at, uint32_t row,
                              float membrane) {
    for (uint32_t k = table->term_start[row], end = table->term_start[row + 1]; k < end; k++) {
        sk_term term = table->terms[k];
        uint32_t at = values_at[table->first_input + term.input];
        if (at != SK_INPUT_OFF)
            membrane = sk_tick_add(membrane, table->values[at + term.column]);
    }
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
