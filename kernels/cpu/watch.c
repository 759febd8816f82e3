/* Learning and smoothed rates, in the network's own buffers. */
#include "kernels/cpu/run.h"

void sk_cpu_reward(sk_network *network, double reward) {
    const sk_learning *learning = &network->learning;
    if (reward == 0 || learning->count == 0)
        return;
    double push = sk_learning_push(learning, reward);
    const sk_learning_edge *ends = learning->ends.data;
    const float *traces = learning->traces.data;
    float *gains = network->gains.values.data;
    for (size_t k = 0; k < learning->count; k++)
        gains[ends[k].gain] = sk_stdp_reward(&learning->rule, gains[ends[k].gain], traces[k], push);
}

static void learn(const sk_learning *learning, const uint8_t *fired) {
    const sk_stdp rule = learning->rule;
    const sk_learning_edge *ends = learning->ends.data;
    float *traces = learning->traces.data;
    uint32_t *source_ages = learning->source_ages.data, *target_ages = learning->target_ages.data;
    for (size_t k = 0; k < learning->count; k++) {
        sk_synapse synapse = {traces[k], source_ages[k], target_ages[k]};
        sk_stdp_step(&rule, &synapse, fired[ends[k].source], fired[ends[k].target]);
        traces[k] = synapse.trace;
        source_ages[k] = synapse.source_age;
        target_ages[k] = synapse.target_age;
    }
}

static void smooth(const sk_readout *readout, const uint8_t *fired) {
    const sk_smoothing smoothing = readout->smoothing;
    float *rates = readout->rates.data;
    for (uint32_t k = 0; k < readout->neuron_count; k++)
        rates[k] = sk_smooth(smoothing, rates[k], fired[readout->host_neurons[k]]);
}

void sk_cpu_watch(sk_network *network, const uint8_t *fired) {
    learn(&network->learning, fired);
    for (size_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        smooth(&network->readouts[slot], fired);
}
