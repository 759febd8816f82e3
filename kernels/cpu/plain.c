/* The loops for any processor. */
#include "kernels/cpu/vector.h"
#include "kernels/readout/product.h"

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

static void partial_sums(const sk_matrix_view *matrix, const float *rates, uint32_t row, float *sums) {
    for (uint32_t lane = 0; lane < SK_MATRIX_PARTIALS; lane++)
        sums[lane] = sk_matrix_partial_sum(matrix, rates, row, lane);
}

const sk_cpu_loops sk_cpu_plain_loops = {"plain loops", false, learn, partial_sums};
