/* A network's readout slots. */
#include <stdlib.h>
#include <string.h>

#include "kernels/math/exact.h"
#include "kernels/runtime/network.h"

void sk_readout_free(sk_readout *readout) {
    free(readout->host_neurons);
    sk_buffer_free(&readout->neurons);
    sk_buffer_free(&readout->rates);
    sk_matrix_free(&readout->matrix);
    *readout = (sk_readout){0};
}

static sk_status check_rates(const sk_network *network, const sk_readout_spec *spec, sk_error *error) {
    static const sk_param_info tau = {"tau_ms", 100, 1e-6, SK_MAX_MAGNITUDE};
    if (spec->neuron_count == 0)
        return sk_fail(error, SK_INVALID, "a readout needs at least one neuron");
    if (spec->neuron_count > SK_MAX_READOUT_NEURONS)
        return sk_fail(error, SK_LIMIT, "a readout of %u neurons passes the limit of %u", spec->neuron_count,
                       SK_MAX_READOUT_NEURONS);
    SK_TRY(sk_check_params(&tau, &spec->tau_ms, 1, error));
    return sk_check_indices("neuron", spec->neurons, spec->neuron_count, network->graph->wiring.neurons,
                            error);
}

static bool same_rates(const sk_readout *readout, const sk_readout_spec *spec) {
    return readout->neuron_count == spec->neuron_count && readout->tau_ms == spec->tau_ms &&
           memcmp(readout->host_neurons, spec->neurons, spec->neuron_count * sizeof *spec->neurons) == 0;
}

static sk_status build_rates(sk_network *network, const sk_readout_spec *spec, sk_readout *readout,
                             sk_error *error) {
    size_t bytes = spec->neuron_count * sizeof *spec->neurons;
    double dt = sk_params_dt_ms(&network->params);
    float decay = (float)sk_exp(-dt / spec->tau_ms);
    readout->neuron_count = spec->neuron_count;
    readout->tau_ms = spec->tau_ms;
    readout->smoothing = (sk_smoothing){decay, (float)((1 - (double)decay) * 1000 / dt)};
    if (!(readout->host_neurons = malloc(bytes)))
        return sk_fail_host_memory(error, "a readout");
    memcpy(readout->host_neurons, spec->neurons, bytes);
    SK_TRY(sk_network_buffer(network, spec->neurons, bytes, &readout->neurons, error));
    size_t padded = sk_round_up(spec->neuron_count, SK_MATRIX_RUN);
    return sk_network_buffer(network, NULL, padded * sizeof(float), &readout->rates, error);
}

sk_status sk_network_set_readout(sk_network *network, uint32_t slot, const sk_readout_spec *spec,
                                 sk_error *error) {
    if (slot >= SK_MAX_READOUTS)
        return sk_fail(error, SK_LIMIT, "a network has at most %d readouts", SK_MAX_READOUTS);
    sk_readout *readout = &network->readouts[slot], built = {0};
    if (!spec) {
        sk_readout_free(readout);
        return SK_OK;
    }
    SK_TRY(check_rates(network, spec, error));
    SK_TRY(sk_matrix_create(network->graph->device, network->account, &spec->matrix, spec->neuron_count,
                            &built.matrix, error));
    if (same_rates(readout, spec)) {
        sk_matrix_free(&readout->matrix);
        readout->matrix = built.matrix;
        return SK_OK;
    }
    sk_status status = build_rates(network, spec, &built, error);
    sk_readout_free(status == SK_OK ? readout : &built);
    if (status == SK_OK)
        *readout = built;
    return status;
}

uint64_t sk_network_matrix_bytes(const sk_network *network, uint32_t slot) {
    return network->readouts[slot].matrix.buffer.bytes;
}
