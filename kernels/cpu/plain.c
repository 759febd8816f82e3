/* The loops for any processor. */
#include "kernels/cpu/vector.h"
#include "kernels/readout/product.h"

static uint32_t sweep_tick(const sk_tick *shared_model, sk_cpu_tick_state state, uint32_t first, uint32_t end,
                           uint32_t *fired) {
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

static uint32_t sweep_lif(const sk_lif *shared_model, double *u, double *g, const double *bias,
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

static uint32_t draw_poisson(uint64_t seed, uint64_t step, const uint32_t *neurons, const uint64_t *chances,
                             uint32_t count, uint32_t *hit) {
    uint32_t hits = 0;
    for (uint32_t k = 0; k < count; k++)
        if (sk_lif_poisson(seed, step, neurons[k], chances[k]))
            hit[hits++] = neurons[k];
    return hits;
}

static void learn(const sk_learning *learning, size_t first, const uint8_t *fired) {
    const sk_stdp rule = learning->rule;
    const sk_learning_edge *ends = learning->ends.data;
    float *traces = learning->traces.data;
    uint32_t *source_ages = learning->source_ages.data, *target_ages = learning->target_ages.data;
    for (size_t k = first; k < learning->count; k++) {
        sk_synapse synapse = {traces[k], source_ages[k], target_ages[k]};
        sk_stdp_step(&rule, &synapse, fired[ends[k].source], fired[ends[k].target]);
        traces[k] = synapse.trace;
        source_ages[k] = synapse.source_age;
        target_ages[k] = synapse.target_age;
    }
}

static void sum_lanes(const sk_matrix_view *matrix, const float *rates, uint32_t row, float *sums) {
    for (uint32_t lane = 0; lane < SK_MATRIX_LANES; lane++)
        sums[lane] = sk_matrix_lane_sum(matrix, rates, row, lane);
}

const sk_cpu_loops sk_cpu_plain_loops = {"plain loops", sweep_tick, sweep_lif,
                                         draw_poisson,  learn,      sum_lanes};
