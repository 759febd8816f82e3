/* The arithmetic of exp_lif, in f64.
 *
 * Input that arrives at step t is added after that step's threshold test, so it first matters at t + 1.
 * Steppers therefore add it just before step t + 1, which lets a neuron run delay + 1 steps without hearing
 * from any other, even when the delay is 0. A slice ends by adding the last step's input. */
#ifndef SPIKED_KERNELS_MODEL_EXP_LIF_EXP_LIF_H
#define SPIKED_KERNELS_MODEL_EXP_LIF_EXP_LIF_H

#include "kernels/math/philox.h"
#include "kernels/model/input.h"
#include "kernels/model/input_view.h"

#define SK_LIF_MAX_DELAY 1023
#define SK_LIF_MAX_PAUSE 1000000000U

/* "u" and "g" are f64. "refractory" (u32) is sk_lif_cell.hold. "in_flight" (u32) has flight_words planes of
 * one word a neuron: bit j of their concatenation is a spike whose input is added just before step now + j.
 * Between slices only bits 1 to delay can be set. */
enum { SK_LIF_U, SK_LIF_G, SK_LIF_HOLD, SK_LIF_IN_FLIGHT, SK_LIF_MEMBRANE };

typedef struct {
    double leak, fade, couple;
    double threshold, reset; /* above rest */
    double rest, per_synapse, per_event, dt_ms;
    uint32_t hold; /* after a spike: the refractory steps, but at least 1 */
    uint32_t delay, flight_words;
    bool decays_gently; /* toward a rest that lasts, and by less than half in a step */
} sk_lif;

/* What the inputs now mean for one row; sk_inputs.combined holds these. */
typedef struct {
    double bias;     /* added to u on every step, unless it is 0 */
    uint64_t chance; /* of an event in a step, out of 2^32 */
    uint32_t hold;
    uint32_t silenced;
} sk_lif_row;

/* `hold` counts down once a step. The neuron is frozen, and loses its input, until that reaches 0. */
typedef struct {
    double u, g;
    uint32_t hold;
} sk_lif_cell;

SK_INLINE sk_lif_row sk_lif_plain_row(const sk_lif *model) {
    sk_lif_row row = {0, 0, model->hold, 0};
    return row;
}

/* Whether a neuron with u = g = 0 and no input stays that way. */
SK_INLINE bool sk_lif_rests(const sk_lif *model) {
    return model->threshold >= 0;
}

SK_INLINE bool sk_lif_poisson(uint64_t seed, uint64_t step, uint32_t neuron, uint64_t chance) {
    return sk_philox_word(seed, SK_STREAM_POISSON, step, neuron) < chance;
}

/* `weights` is the exact sum of the weights that arrived in the previous step. */
SK_INLINE void sk_lif_receive(const sk_lif *model, sk_lif_cell *cell, double weights) {
    if (cell->hold == 0 && weights != 0)
        cell->g += weights * model->per_synapse;
}

/* The exact solution over one step. */
SK_INLINE void sk_lif_drift(const sk_lif *model, double *u, double *g) {
    *u = *u * model->leak + *g * model->couple;
    *g *= model->fade;
}

/* One step, saying whether the neuron fires. Its Poisson event and then its timed events follow by
 * sk_lif_kick. */
SK_INLINE bool sk_lif_step(const sk_lif *model, sk_lif_cell *cell, double bias, uint32_t hold_after_spike) {
    if (cell->hold > 1) {
        cell->hold--;
        return false;
    }
    double u = cell->u, g = cell->g;
    sk_lif_drift(model, &u, &g);
    if (bias != 0)
        u += bias;
    bool fires = u > model->threshold;
    cell->u = fires ? model->reset : u;
    cell->g = fires ? 0 : g;
    cell->hold = fires ? hold_after_spike : 0;
    return fires;
}

SK_INLINE void sk_lif_kick(sk_lif_cell *cell, double amount) {
    if (cell->hold == 0)
        cell->u += amount;
}

/* What a trace of this field shows, once the cell has the step's input. */
SK_INLINE double sk_lif_sample(const sk_lif *model, const sk_lif_cell *cell, uint32_t field) {
    if (field == SK_LIF_MEMBRANE)
        return cell->u + model->rest;
    return field == SK_LIF_U ? cell->u : field == SK_LIF_G ? cell->g : cell->hold;
}

#endif
