/* Learning and smoothed rates, in the network's own buffers. */
#include "kernels/cpu/run.h"
#include "kernels/cpu/vector.h"

sk_status sk_cpu_reward(sk_lane *lane, double strength, bool wait, sk_error *error) {
    (void)wait, (void)error;
    const sk_network *network = lane->network;
    const sk_learning *learning = &network->learning;
    const sk_learning_edge *ends = learning->ends.data;
    const float *traces = learning->traces.data;
    float *gains = network->gains.values.data;
    for (size_t k = 0; k < learning->count; k++)
        gains[ends[k].gain] = sk_stdp_reward(&learning->rule, gains[ends[k].gain], traces[k], strength);
    return SK_OK;
}

static void smooth(const sk_readout *readout, const uint8_t *fired) {
    const sk_smoothing smoothing = readout->smoothing;
    float *rates = readout->rates.data;
    for (uint32_t k = 0; k < readout->neuron_count; k++)
        rates[k] = sk_smooth(smoothing, rates[k], fired[readout->host_neurons[k]]);
}

void sk_cpu_observe(sk_network *network, const uint8_t *fired) {
    sk_cpu_loops_of(network->graph->device)->learn(&network->learning, 0, fired);
    for (size_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        smooth(&network->readouts[slot], fired);
}
