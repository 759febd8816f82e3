/* The arithmetic of smoothed rates and of reward-modulated STDP. Both only watch spikes, and gains move only
 * between slices, so either can run after a slice's steps. */
#ifndef SPIKED_KERNELS_MODEL_PLASTICITY_H
#define SPIKED_KERNELS_MODEL_PLASTICITY_H

#include "kernels/math/portable.h"

typedef struct {
    float decay, bump;
} sk_smoothing;

SK_INLINE float sk_smooth(sk_smoothing smoothing, float rate, bool fired) {
    float faded = rate * smoothing.decay;
    return fired ? faded + smoothing.bump : faded;
}

/* What a pair of spikes this many steps apart adds to a trace. Entry 0, for no pair, is zero. */
typedef struct {
    float source_first, target_first;
} sk_pairing;

typedef struct {
    const sk_pairing *pairings; /* window + 1 */
    uint32_t window;
    float decay, limit;
    double rate, recovery, min_gain, max_gain;
} sk_stdp;

/* An age counts the steps since that end's latest spike, and is 0 if that is outside the window. */
typedef struct {
    float trace;
    uint32_t source_age, target_age;
} sk_synapse;

SK_INLINE uint32_t sk_next_age(uint32_t age, bool fired, uint32_t window) {
    if (fired)
        return 1;
    return age == 0 || age >= window ? 0 : age + 1;
}

SK_INLINE void sk_stdp_step(const sk_stdp *rule, sk_synapse *synapse, bool source_fired, bool target_fired) {
    float trace = synapse->trace * rule->decay;
    if (target_fired && synapse->source_age)
        trace += rule->pairings[synapse->source_age].source_first;
    if (source_fired && synapse->target_age)
        trace += rule->pairings[synapse->target_age].target_first;
    trace = trace > rule->limit ? rule->limit : trace;
    synapse->trace = trace < -rule->limit ? -rule->limit : trace;
    synapse->source_age = sk_next_age(synapse->source_age, source_fired, rule->window);
    synapse->target_age = sk_next_age(synapse->target_age, target_fired, rule->window);
}

/* `strength` is rate * tanh(reward). */
SK_INLINE float sk_stdp_reward(const sk_stdp *rule, float gain, float trace, double strength) {
    double moved = gain + (strength * trace - rule->recovery * ((double)gain - 1));
    moved = moved > rule->max_gain ? rule->max_gain : moved;
    return (float)(moved < rule->min_gain ? rule->min_gain : moved);
}

#endif
