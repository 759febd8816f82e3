/* A network's life, and its inputs. */
#include "kernels/core/network.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

sk_status sk_network_buffer(sk_network *network, const void *from, size_t bytes, sk_buffer *buffer,
                            sk_error *error) {
    return sk_buffer_create(network->graph->device, network->account, from, bytes, buffer, error);
}

void sk_network_write_back(sk_network *network) {
    if (network->stepper->write_back)
        network->stepper->write_back(network);
}

static sk_status keep_baseline(sk_network *network, const float *baseline, sk_error *error) {
    uint32_t neurons = network->graph->wiring.neurons;
    if (!network->model->draw_baseline)
        return sk_fail(error, SK_INVALID, "the %s model has no baseline", network->model->name);
    SK_TRY(sk_check_values("baseline", SK_F32, baseline, neurons, SK_MAX_MAGNITUDE, error));
    network->given_baseline = malloc(neurons * sizeof *baseline);
    if (!network->given_baseline)
        return sk_fail_host_memory(error, "the baseline");
    memcpy(network->given_baseline, baseline, neurons * sizeof *baseline);
    return SK_OK;
}

static sk_status build(sk_network *network, const sk_network_spec *spec, sk_error *error) {
    size_t neurons = network->graph->wiring.neurons;
    if (spec->first_step > SK_MAX_STEP)
        return sk_fail(error, SK_LIMIT, "step %" PRIu64 " passes the limit of %" PRIu64, spec->first_step,
                       SK_MAX_STEP);
    SK_TRY(sk_params_derive(&spec->params, &network->constants, error));
    if (spec->baseline)
        SK_TRY(keep_baseline(network, spec->baseline, error));
    SK_TRY(sk_graph_layout(network->graph, network->stepper, &network->layout, error));
    network->state_count = network->model->describe_state(&network->constants, network->state_specs);
    for (size_t i = 0; i < network->state_count; i++) {
        const sk_state_spec *array = &network->state_specs[i];
        size_t bytes = neurons * array->planes * sk_type_size(array->type);
        SK_TRY(sk_network_buffer(network, NULL, bytes, &network->state[i], error));
    }
    SK_TRY(sk_network_buffer(network, NULL, neurons * sizeof(uint64_t), &network->counts, error));
    SK_TRY(sk_network_set_inputs(network, NULL, 0, error));
    if (network->stepper->attach)
        SK_TRY(network->stepper->attach(network, error));
    return sk_network_reset(network, spec->seed, true, error);
}

sk_status sk_network_create(sk_graph *graph, const sk_network_spec *spec, sk_account *account,
                            sk_network **network, sk_error *error) {
    sk_network *created = malloc(sizeof *created);
    if (!created)
        return sk_fail_host_memory(error, "a network");
    *created = (sk_network){
        .graph = graph,
        .account = account,
        .model = spec->params.model,
        .stepper = spec->params.model->steppers[graph->device->info.backend],
        .params = spec->params,
        .first_step = spec->first_step,
    };
    sk_status status = build(created, spec, error);
    if (status == SK_OK)
        *network = created;
    else
        sk_network_destroy(created);
    return status;
}

void sk_network_destroy(sk_network *network) {
    if (!network)
        return;
    if (network->own)
        network->stepper->detach(network);
    for (size_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        sk_readout_free(&network->readouts[slot]);
    sk_learning_free(&network->learning);
    sk_gains_free(&network->gains);
    sk_buffer_free(&network->plan_copy);
    sk_plan_free(&network->plan);
    sk_buffer_free(&network->counts);
    for (size_t i = 0; i < network->state_count; i++)
        sk_buffer_free(&network->state[i]);
    free(network->given_baseline);
    free(network);
}

static sk_status write_first_state(sk_network *network, const float *baseline, bool keep_gains,
                                   sk_error *error) {
    sk_device *device = network->graph->device;
    SK_TRY(device->backend->clear(device, network->state, network->state_count, error));
    for (size_t i = 0; i < network->state_count; i++)
        if (strcmp(network->state_specs[i].name, "baseline") == 0)
            SK_TRY(sk_buffer_write(&network->state[i], baseline, error));
    SK_TRY(sk_buffer_write(&network->learning.traces, NULL, error));
    SK_TRY(sk_buffer_write(&network->learning.source_ages, NULL, error));
    SK_TRY(sk_buffer_write(&network->learning.target_ages, NULL, error));
    for (size_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        SK_TRY(sk_buffer_write(&network->readouts[slot].rates, NULL, error));
    return keep_gains ? SK_OK : sk_buffer_write(&network->gains.values, network->gains.first.data, error);
}

sk_status sk_network_reset(sk_network *network, uint64_t seed, bool keep_gains, sk_error *error) {
    uint32_t neurons = network->graph->wiring.neurons;
    float *drawn = NULL;
    if (network->model->draw_baseline && !network->given_baseline) {
        if (!(drawn = malloc(neurons * sizeof *drawn)))
            return sk_fail_host_memory(error, "the baseline");
        network->model->draw_baseline(&network->constants, seed, drawn, neurons);
    }
    network->state_version++; /* the old state is not worth writing back */
    sk_status status = write_first_state(network, drawn ? drawn : network->given_baseline, keep_gains, error);
    free(drawn);
    sk_network_seek(network, network->first_step, seed);
    return status;
}

uint64_t sk_network_step(const sk_network *network) {
    return network->step;
}

void sk_network_seek(sk_network *network, uint64_t step, uint64_t seed) {
    sk_network_write_back(network);
    network->step = step;
    network->seed = seed;
    network->state_version++;
}

sk_status sk_network_set_inputs(sk_network *network, const sk_input *inputs, size_t count, sk_error *error) {
    sk_graph *graph = network->graph;
    for (size_t i = 0; i < count; i++)
        SK_TRY(sk_input_check(&network->params, graph->wiring.neurons, &inputs[i], error));
    sk_plan plan;
    SK_TRY(sk_plan_build(network->model, graph->wiring.neurons, inputs, count, &plan, error));
    sk_buffer copy;
    sk_status status =
        sk_buffer_mirror(graph->device, network->account, plan.block, plan.bytes, &copy, error);
    if (status != SK_OK) {
        sk_plan_free(&plan);
        return status;
    }
    sk_buffer_replace(&network->plan_copy, &copy);
    sk_plan_free(&network->plan);
    network->plan = plan;
    network->plan_version++;
    return SK_OK;
}

void sk_network_update_inputs(sk_network *network, const sk_input *inputs, size_t count) {
    sk_plan_update(&network->plan, inputs, count);
}

bool sk_network_watches_spikes(const sk_network *network) {
    bool watches = network->learning.count > 0;
    for (size_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        watches |= network->readouts[slot].neuron_count > 0;
    return watches;
}
