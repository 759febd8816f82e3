/* Calls that make, describe and end networks, and that read and write their state. */
#include "convert.h"

spiked_clock_info decode_clock(const Spiked__V1__ClockInfo *clock) {
    if (!clock)
        return (spiked_clock_info){0};
    return (spiked_clock_info){.state = (spiked_clock_state)clock->state,
                               .period_steps = clock->period_steps,
                               .period_ns = clock->period_ns,
                               .periods = clock->periods,
                               .missed_deadlines = clock->missed_deadlines,
                               .late_inputs = clock->late_inputs};
}

static spiked_input_info decode_input(spiked_client *client, const Spiked__V1__InputInfo *input) {
    (void)client;
    return (spiked_input_info){
        .name = input->name, .kind = input->kind, .neurons = input->neurons, .expired = input->expired};
}

static spiked_readout_info decode_readout(spiked_client *client, const Spiked__V1__ReadoutInfo *readout) {
    (void)client;
    return (spiked_readout_info){.name = readout->name,
                                 .neurons = readout->neurons,
                                 .outputs = readout->outputs,
                                 .tau_ms = readout->tau_ms,
                                 .type = (spiked_type)readout->type,
                                 .packed = readout->packed,
                                 .matrix_bytes = readout->matrix_bytes};
}

static spiked_network_info decode_network(spiked_client *client, const Spiked__V1__NetworkInfo *network) {
    spiked_network_info info = {
        .ref = {.id = network->id, .epoch = network->epoch},
        .name = network->name,
        .owner = network->owner,
        .graph = decode_ref(network->graph),
        .neurons = network->neurons,
        .model = decode_model(client, network->model),
        .seed = network->seed,
        .dt_ms = network->dt_ms,
        .step = network->step,
        .target_step = network->target_step,
        .spikes = network->spikes,
        .input_count = network->n_inputs,
        .pending_changes = network->pending_changes,
        .gain_edges = network->gain_edges,
        .learning = decode_learning(client, network->learning),
        .readout_count = network->n_readouts,
        .clock = decode_clock(network->clock),
        .recording = network->recording,
        .parked = network->parked,
        .replaying = network->replaying,
        .saved = network->has_saved_step_case,
        .restored = network->has_restored_step_case,
        .saved_step = network->saved_step,
        .restored_step = network->restored_step,
        .device = network->device,
        .device_bytes = network->device_bytes,
        .device_time_ns = network->device_time_ns,
        .grant_count = network->n_grants,
    };
    DECODE_EACH(client, spiked_input_info, info.inputs, network->inputs, network->n_inputs, decode_input);
    DECODE_EACH(client, spiked_readout_info, info.readouts, network->readouts, network->n_readouts,
                decode_readout);
    DECODE_EACH(client, spiked_grant, info.grants, network->grants, network->n_grants, decode_grant);
    return info;
}

spiked_status return_network(spiked_client *client, const Spiked__V1__NetworkInfo *network,
                             spiked_network_info *info) {
    if (info)
        *info = decode_network(client, network);
    return SPIKED_OK;
}

spiked_status spiked_create_network(spiked_client *client, const spiked_network *network,
                                    spiked_network_info *info) {
    ENTER(client);
    require(client, network, 1, "network");
    Spiked__V1__CreateNetwork *call = NEW(client, create_network);
    call->name = (char *)network->name;
    call->graph = encode_ref(client, network->graph);
    call->model = encode_model_or_description(client, &network->model, network->description);
    call->seed = network->seed;
    call->baseline = encode_array(client, network->baseline);
    call->gains = encode_gains(client, &network->gains);
    ENCODE_EACH(client, call, inputs, network->inputs, network->input_count, encode_input);
    call->first_step = network->first_step;
    return return_network(client, RPC(client, CREATE_NETWORK, call, NETWORK), info);
}

spiked_status spiked_list_networks(spiked_client *client, const spiked_network_info **networks,
                                   size_t *count) {
    ENTER(client);
    const Spiked__V1__NetworkList *reply = RPC(client, LIST_NETWORKS, NEW(client, empty), NETWORKS);
    RETURN_LIST(client, spiked_network_info, networks, count, reply->networks, reply->n_networks,
                decode_network);
}

spiked_status spiked_describe_network(spiked_client *client, spiked_ref network, spiked_network_info *info) {
    ENTER(client);
    return return_network(client, RPC(client, DESCRIBE_NETWORK, encode_ref(client, network), NETWORK), info);
}

spiked_status spiked_reset_network(spiked_client *client, spiked_ref network, const spiked_reset *options,
                                   spiked_network_info *info) {
    ENTER(client);
    Spiked__V1__ResetNetwork *call = NEW(client, reset_network);
    call->network = encode_ref(client, network);
    if (options) {
        if (options->reseed || options->seed)
            call->has_seed_case = SPIKED__V1__RESET_NETWORK__HAS_SEED_SEED;
        call->seed = options->seed;
        call->keep_gains = options->keep_gains;
        call->clear_inputs = options->clear_inputs;
    }
    return return_network(client, RPC(client, RESET_NETWORK, call, NETWORK), info);
}

spiked_status spiked_fork_network(spiked_client *client, spiked_ref network, const char *name,
                                  const uint64_t *seed, spiked_network_info *info) {
    ENTER(client);
    Spiked__V1__ForkNetwork *call = NEW(client, fork_network);
    call->network = encode_ref(client, network);
    call->name = (char *)name;
    if (seed) {
        call->has_seed_case = SPIKED__V1__FORK_NETWORK__HAS_SEED_SEED;
        call->seed = *seed;
    }
    return return_network(client, RPC(client, FORK_NETWORK, call, NETWORK), info);
}

spiked_status spiked_delete_network(spiked_client *client, spiked_ref network) {
    ENTER(client);
    RPC(client, DELETE_NETWORK, encode_ref(client, network), DONE);
    return SPIKED_OK;
}

static spiked_state_array decode_state_array(spiked_client *client, const Spiked__V1__StateArray *array) {
    return (spiked_state_array){array->name, decode_array(client, array->values)};
}

spiked_status spiked_read_state(spiked_client *client, spiked_ref network, const char *const *names,
                                size_t name_count, const spiked_neurons *neurons, spiked_state *state) {
    ENTER(client);
    Spiked__V1__ReadState *call = NEW(client, read_state);
    call->network = encode_ref(client, network);
    call->names = encode_texts(client, names, name_count, "names");
    call->n_names = name_count;
    call->neurons = encode_neurons(client, neurons);
    const Spiked__V1__State *reply = RPC(client, READ_STATE, call, STATE);
    if (!state)
        return SPIKED_OK;
    *state = (spiked_state){.epoch = reply->epoch, .step = reply->step, .count = reply->n_arrays};
    DECODE_EACH(client, spiked_state_array, state->arrays, reply->arrays, reply->n_arrays,
                decode_state_array);
    return SPIKED_OK;
}

static Spiked__V1__StateArray *encode_state_array(spiked_client *client, const spiked_state_array *array) {
    Spiked__V1__StateArray *message = NEW(client, state_array);
    message->name = (char *)array->name;
    message->values = encode_array(client, array->values);
    return message;
}

spiked_status spiked_write_state(spiked_client *client, spiked_ref network, const spiked_state_array *arrays,
                                 size_t count, const spiked_neurons *neurons) {
    ENTER(client);
    Spiked__V1__WriteState *call = NEW(client, write_state);
    call->network = encode_ref(client, network);
    ENCODE_EACH(client, call, arrays, arrays, count, encode_state_array);
    call->neurons = encode_neurons(client, neurons);
    RPC(client, WRITE_STATE, call, DONE);
    return SPIKED_OK;
}
