/* One request that steps many networks. */
#include "convert.h"

static Spiked__V1__Ref *encode_network(spiked_client *client, const spiked_ref *network) {
    return encode_ref(client, *network);
}

static Spiked__V1__InputRows *encode_rows(spiked_client *client, const spiked_input_rows *rows) {
    require(client, rows->name, 1, "an input's name");
    Spiked__V1__InputRows *message = NEW(client, input_rows);
    message->name = (char *)rows->name;
    message->values = encode_array(client, rows->values);
    return message;
}

static Spiked__V1__Array *encode_column(spiked_client *client, spiked_type type, const void *values,
                                        size_t count) {
    return values ? encode_array(client, (spiked_array){type, values, count}) : NULL;
}

static Spiked__V1__StepMany *encode_request(spiked_client *client, const spiked_ref *networks, size_t count,
                                            const spiked_many_request *request) {
    require(client, request, 1, "request");
    refuse_unused(client, request->seeds && !request->resets, "seeds", "without `resets`");
    refuse_unused(client, request->keep_gains && !request->resets, "keep_gains", "without `resets`");
    const Spiked__V1__OutputQuery *query = encode_query(client, &request->outputs);
    refuse_unused(client, query->spikes, "spikes", "on many networks at once");
    refuse_unused(client, query->traces, "traces", "on many networks at once");
    Spiked__V1__StepMany *call = NEW(client, step_many);
    ENCODE_EACH(client, call, networks, networks, count, encode_network);
    ENCODE_EACH(client, call, inputs, request->inputs, request->input_count, encode_rows);
    call->steps = request->steps;
    call->rewards = encode_column(client, SPIKED_F64, request->rewards, count);
    call->resets = encode_column(client, SPIKED_U8, request->resets, count);
    call->seeds = encode_column(client, SPIKED_U64, request->seeds, count);
    call->keep_gains = request->keep_gains;
    call->counts = query->counts;
    call->readouts = query->readouts;
    call->n_readouts = query->n_readouts;
    call->rates = query->rates;
    call->n_rates = query->n_rates;
    return call;
}

static spiked_many_result decode_result(spiked_client *client, const Spiked__V1__ManyResult *reply,
                                        size_t count) {
    spiked_many_result result = {.steps = decode_exactly(client, reply->steps, SPIKED_U64, count),
                                 .ends = decode_exactly(client, reply->ends, SPIKED_U8, count),
                                 .spike_counts =
                                     decode_exactly(client, reply->spike_counts, SPIKED_U64, count)};
    result.counts = decode_typed(client, reply->counts, SPIKED_U64, &result.neuron_count);
    result.groups = decode_typed(client, reply->groups, SPIKED_U64, &result.group_count);
    result.neuron_count /= count;
    result.group_count /= count;
    DECODE_EACH(client, spiked_vector, result.readouts, reply->readouts, reply->n_readouts, decode_vector);
    DECODE_EACH(client, spiked_vector, result.rates, reply->rates, reply->n_rates, decode_vector);
    return result;
}

spiked_status spiked_step_many(spiked_client *client, spiked_ref *networks, size_t count,
                               const spiked_many_request *request, spiked_many_result *result) {
    ENTER(client);
    if (!count)
        return failure(SPIKED_INVALID, "there is no network to step");
    const Spiked__V1__ManyResult *reply =
        RPC(client, STEP_MANY, encode_request(client, networks, count, request), MANY);
    spiked_many_result rows = decode_result(client, reply, count);
    const uint64_t *epochs = decode_exactly(client, reply->epochs, SPIKED_U64, count);
    if (result)
        *result = rows;
    for (size_t k = 0; request->resets && k < count; k++)
        if (request->resets[k] && networks[k].epoch && epochs[k])
            networks[k].epoch = epochs[k];
    if (reply->failure)
        return server_failure(reply->failure);
    for (size_t k = 0; k < count; k++)
        if (rows.ends[k] != SPIKED_STEP_COMPLETE)
            return failure(SPIKED_INCOMPLETE, "the Step of network %zu was cancelled", k);
    return SPIKED_OK;
}
