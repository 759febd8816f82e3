/* A network's life, and its inputs. */
#include <inttypes.h>
#include <stdlib.h>

#include "kernels/model/general/described.h"
#include "kernels/runtime/network.h"

#define QUICK_ENTRIES 8192 /* to sort, on an event loop */

static sk_status build(sk_network *network, const sk_network_spec *spec, sk_error *error) {
    size_t neurons = network->graph->wiring.neurons;
    if (spec->first_step > SK_MAX_STEP)
        return sk_fail(error, SK_LIMIT, "step %" PRIu64 " passes the limit of %" PRIu64, spec->first_step,
                       SK_MAX_STEP);
    if (!network->stepper)
        return sk_fail(error, SK_INVALID, "this device cannot run the model '%s'", network->model->name);
    SK_TRY(sk_params_derive(&spec->params, &network->constants, error));
    SK_TRY(sk_firsts_keep(&network->firsts, &spec->params, (uint32_t)neurons, spec->firsts, spec->first_count,
                          error));
    SK_TRY(spec->params.program ? sk_instance_create(network, spec->cancel, error)
                                : sk_fields_create(network, error));
    if (network->stepper->layout)
        SK_TRY(sk_graph_layout(network->graph, network->stepper->layout, &network->layout, error));
    SK_TRY(sk_network_buffer(network, NULL, neurons * sizeof(uint64_t), &network->counts, error));
    SK_TRY(sk_network_set_inputs(network, NULL, 0, error));
    if (network->stepper->attach)
        SK_TRY(network->stepper->attach(network, error));
    SK_TRY(sk_network_reset(network, spec->seed, false, error));
    return network->instance && !spec->state_follows ? sk_instance_check_first_state(network->instance, error)
                                                     : SK_OK;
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
        .stepper = sk_stepper_for(spec->params.model, graph->device->info.backend),
        .params = spec->params,
        .first_step = spec->first_step,
        .inputs = {.model = spec->params.model,
                   .constants = &created->constants,
                   .neurons = graph->wiring.neurons,
                   .device = graph->device,
                   .account = account},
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
    sk_input_set_free(&network->inputs);
    sk_buffer_free(&network->counts);
    sk_instance_destroy(network->instance);
    sk_fields_free(network);
    sk_firsts_free(&network->firsts);
    free(network);
}

sk_status sk_network_reset(sk_network *network, uint64_t seed, bool keep_gains, sk_error *error) {
    SK_TRY(sk_fields_reset(network, seed, keep_gains, error));
    sk_network_seek(network, network->first_step, seed);
    return SK_OK;
}

sk_status sk_network_replace_firsts(sk_network *network, size_t from, const sk_first_values *firsts,
                                    size_t count, sk_error *error) {
    if (network->firsts.count == from && !count)
        return SK_OK;
    SK_TRY(network->instance ? sk_instance_outdate_firsts(network->instance, from, error) : SK_OK);
    sk_firsts_drop(&network->firsts, from);
    SK_TRY(sk_firsts_keep(&network->firsts, &network->params, network->graph->wiring.neurons, firsts, count,
                          error));
    return network->instance ? sk_instance_outdate_firsts(network->instance, from, error) : SK_OK;
}

uint64_t sk_network_step(const sk_network *network) {
    return network->step;
}

void sk_network_seek(sk_network *network, uint64_t step, uint64_t seed) {
    sk_error ignored; /* a device that has failed says so again */
    if (network->instance)
        sk_instance_store(network->instance, &ignored);
    sk_network_write_back(network);
    network->step = step;
    network->seed = seed;
    network->state_version++;
}

sk_status sk_network_set_inputs(sk_network *network, const sk_input *inputs, size_t count, sk_error *error) {
    return sk_input_set_replace(&network->inputs, &network->params, inputs, count, error);
}

bool sk_network_inputs_are_quick(const sk_network *network, const sk_input *inputs, size_t count) {
    return sk_input_set_replace_cost(&network->inputs, inputs, count) <= QUICK_ENTRIES;
}
