/* Asking for outputs, and reading them. */
#include "convert.h"

Spiked__V1__CountQuery *encode_count_query(spiked_client *client, const spiked_count_query *query) {
    if (!query->active && !neurons_given(query->neurons) && !query->group_count)
        return NULL;
    Spiked__V1__CountQuery *message = NEW(client, count_query);
    message->active = message->compact = query->active;
    message->neurons = encode_neurons(client, &query->neurons);
    ENCODE_EACH(client, message, groups, query->groups, query->group_count, encode_neurons);
    for (size_t i = 0; i < message->n_groups; i++)
        if (!message->groups[i])
            FAIL(client, SPIKED_INVALID, "group %zu of those to count is not a list of neurons", i);
    return message;
}

Spiked__V1__OutputQuery *encode_query(spiked_client *client, const spiked_query *query) {
    Spiked__V1__OutputQuery *message = NEW(client, output_query);
    message->spikes = encode_neurons(client, &query->spikes);
    message->compact_spikes = message->spikes != NULL;
    message->counts = encode_count_query(client, &query->counts);
    if (!neurons_given(query->traces)) {
        refuse_unused(client, query->trace_every, "trace_every", "without `traces`");
        refuse_unused(client, query->trace_variable, "trace_variable", "without `traces`");
    } else {
        message->traces = NEW(client, trace_query);
        message->traces->neurons = encode_neurons(client, &query->traces);
        message->traces->every = query->trace_every;
        message->traces->variable = (char *)query->trace_variable;
    }
    message->readouts = encode_texts(client, query->readouts, query->readout_count, "readouts");
    message->n_readouts = query->readout_count;
    message->rates = encode_texts(client, query->rates, query->rate_count, "rates");
    message->n_rates = query->rate_count;
    return message;
}

spiked_spikes decode_spikes(spiked_client *client, const Spiked__V1__Spikes *spikes) {
    spiked_spikes decoded = {0};
    if (!spikes)
        return decoded;
    decoded.first_step = spikes->first_step;
    decoded.per_step = decode_typed(client, spikes->per_step, SPIKED_U32, &decoded.steps);
    for (size_t step = 0; step < decoded.steps; step++)
        decoded.count += decoded.per_step[step];
    decoded.neurons = spikes->compact ? expand_spikes(client, spikes->compact, decoded.count)
                                      : decode_exactly(client, spikes->neurons, SPIKED_U32, decoded.count);
    return decoded;
}

spiked_counts decode_counts(spiked_client *client, const Spiked__V1__Counts *counts) {
    spiked_counts decoded = {0};
    if (!counts)
        return decoded;
    decoded.total = counts->total;
    decoded.active_neurons = decode_typed(client, counts->active_neurons, SPIKED_U32, &decoded.active_count);
    decoded.active_counts = decode_exactly(client, counts->active_counts, SPIKED_U64, decoded.active_count);
    if (counts->compact)
        expand_counts(client, counts->compact, &decoded);
    decoded.neurons = decode_typed(client, counts->neurons, SPIKED_U64, &decoded.neuron_count);
    decoded.groups = decode_typed(client, counts->groups, SPIKED_U64, &decoded.group_count);
    return decoded;
}

static spiked_traces decode_traces(spiked_client *client, const Spiked__V1__Traces *traces) {
    spiked_traces decoded = {0};
    if (!traces)
        return decoded;
    size_t values;
    decoded.first_step = traces->first_step;
    decoded.every = traces->every;
    decoded.unit = traces->unit;
    decoded.neurons = decode_typed(client, traces->neurons, SPIKED_U32, &decoded.neuron_count);
    decoded.values = decode_typed(client, traces->values, SPIKED_F64, &values);
    decoded.samples = decoded.neuron_count ? values / decoded.neuron_count : 0;
    return decoded;
}

spiked_vector decode_vector(spiked_client *client, const Spiked__V1__Array *array) {
    spiked_vector decoded;
    decoded.values = decode_typed(client, array, SPIKED_F32, &decoded.count);
    return decoded;
}

spiked_outputs decode_outputs(spiked_client *client, const Spiked__V1__Outputs *outputs) {
    if (!outputs)
        return (spiked_outputs){0};
    spiked_outputs result = {
        .spikes = decode_spikes(client, outputs->spikes),
        .counts = decode_counts(client, outputs->counts),
        .traces = decode_traces(client, outputs->traces),
        .readout_count = outputs->n_readouts,
        .rate_count = outputs->n_rates,
    };
    DECODE_EACH(client, spiked_vector, result.readouts, outputs->readouts, outputs->n_readouts,
                decode_vector);
    DECODE_EACH(client, spiked_vector, result.rates, outputs->rates, outputs->n_rates, decode_vector);
    return result;
}
