#include "daemon/codec/outputs.h"
#include "daemon/objects/network.h"

#include <string.h>

enum { MAX_SINGLE_GROUPS = 4096 }; /* beyond this, fetching every neuron's count is cheaper */

static size_t group_entries(const struct graph *graph, const PB(CountQuery) *counts) {
    size_t entries = counts->n_groups;
    for (size_t i = 0; i < counts->n_groups; i++)
        entries += neurons_count(graph, counts->groups[i]);
    return entries;
}

enum effort query_effort(const struct graph *graph, const PB(OutputQuery) *message) {
    if (!message)
        return EFFORT_TRIVIAL;
    size_t entries = 0;
    if (message->spikes && !neurons_are_all(message->spikes))
        entries += neurons_count(graph, message->spikes) + graph->wiring.neurons / 256;
    if (message->counts && message->counts->n_groups > LOOP_ENTRIES)
        return EFFORT_BRIEF;
    if (message->counts)
        entries += neurons_count(graph, message->counts->neurons) + group_entries(graph, message->counts);
    if (message->traces)
        entries += neurons_count(graph, message->traces->neurons);
    return effort_if(entries > 2 * LOOP_ENTRIES);
}

bool spike_filter_decode(struct arena *arena, const struct graph *graph, const PB(Neurons) *neurons,
                         struct spike_filter *filter, struct fault *why) {
    *filter = (struct spike_filter){.wanted = true};
    struct indices chosen;
    return !neurons_given(neurons) || neurons_are_all(neurons) ||
           (neurons_decode(arena, graph, neurons, &chosen, why) &&
            spike_filter_make(arena, graph, chosen, filter, why));
}

static bool counts_decode(struct arena *arena, const struct graph *graph, const PB(CountQuery) *counts,
                          struct query *query, struct fault *why) {
    if (!neurons_decode(arena, graph, counts->neurons, &query->neurons, why))
        return false;
    size_t entries = group_entries(graph, counts);
    if (entries > SK_MAX_GROUP_ENTRIES)
        return fail(why, FAULT_LIMIT, "the groups to count and their members number %zu, and the limit is %u",
                    entries, SK_MAX_GROUP_ENTRIES);
    query->counts = true;
    query->active = counts->active;
    query->compact_counts = counts->compact;
    query->listed = counts->neurons != NULL;
    query->group_count = counts->n_groups;
    query->by_neuron = counts->active || query->neurons.count > MAX_SINGLE_GROUPS ||
                       entries + 2 * query->neurons.count > SK_MAX_GROUP_ENTRIES;

    size_t singles = query->by_neuron ? 0 : query->neurons.count, groups = counts->n_groups + singles;
    uint32_t *offsets = arena_array(arena, groups + 1, sizeof *offsets, why);
    uint32_t *members = offsets ? arena_array(arena, entries + singles, sizeof *members, why) : NULL;
    if (!members)
        return false;
    offsets[0] = 0;
    for (size_t i = 0; i < groups; i++) {
        struct indices group;
        if (i >= counts->n_groups)
            group = (struct indices){&query->neurons.at[i - counts->n_groups], 1};
        else if (!neurons_decode(arena, graph, counts->groups[i], &group, why))
            return false;
        if (group.count)
            memcpy(members + offsets[i], group.at, group.count * sizeof *members);
        offsets[i + 1] = offsets[i] + (uint32_t)group.count;
    }
    query->report.active_counts = query->by_neuron;
    query->report.groups = (sk_groups){offsets, members, (uint32_t)groups};
    return true;
}

/* A field of edges or entries takes their numbers in place of neurons, and a shared one needs none. */
static bool probes_decode(struct arena *arena, const struct graph *graph, const PB(Neurons) *neurons,
                          const sk_field *field, struct indices *probes, struct fault *why) {
    bool is_shared = field->indexed_by == SK_BY_ENTRY && field->count == 1;
    if (is_shared && !neurons_given(neurons))
        *probes = (struct indices){graph->all, 1};
    else if (field->indexed_by == SK_BY_NEURON || is_shared)
        neurons_decode(arena, graph, neurons, probes, why);
    else if (!neurons || neurons->by_case != PB_ENUM(NEURONS__BY_INDICES))
        fail(why, FAULT_INVALID,
             "'%s' is not a field of neurons, so its edges or entries must be given as indices", field->name);
    else
        indices_decode(arena, neurons->indices, SK_MAX_EDGES, "the edges or entries", probes, why);
    return !failed(why) && indices_sort(arena, probes, why);
}

static bool traces_decode(const struct decoder *decoder, struct arena *arena, const PB(TraceQuery) *traces,
                          struct query *query) {
    struct fault *why = decoder->why;
    struct indices *probes = &query->probes;
    sk_field field;
    sk_error error;
    if (!engine_ok(sk_model_find_traced(decoder->params, decoder->graph->wiring.neurons, traces->variable,
                                        &query->traced, &field, &error),
                   &error, why) ||
        !probes_decode(arena, decoder->graph, traces->neurons, &field, probes, why))
        return false;
    if (probes->count > SK_MAX_PROBES)
        return fail(why, FAULT_LIMIT, "traces of %zu neurons are asked for, and the limit is %d",
                    probes->count, SK_MAX_PROBES);
    if (!engine_ok(sk_model_check_probes(decoder->params, query->traced, probes->at, (uint32_t)probes->count,
                                         &error),
                   &error, why))
        return false;
    query->traces = true;
    query->every = traces->every ? traces->every : 1;
    query->variable = field.name;
    query->unit = field.unit;
    return true;
}

static bool slots_decode(struct change *const *readouts, char *const *names, size_t count,
                         struct slot_list *list, uint32_t *mask, struct fault *why) {
    if (count > SK_MAX_READOUTS)
        return fail(why, FAULT_LIMIT, "%zu readouts are asked for, and the limit is %d", count,
                    SK_MAX_READOUTS);
    for (list->count = 0; list->count < count; list->count++) {
        int slot = readout_slot(readouts, names[list->count]);
        if (slot < 0)
            return fail(why, FAULT_NOT_FOUND, "the network has no readout named '%.255s'",
                        names[list->count]);
        list->slots[list->count] = (uint8_t)slot;
        *mask |= 1U << slot;
    }
    return true;
}

bool query_decode(const struct decoder *decoder, struct arena *arena, const PB(OutputQuery) *message,
                  struct query *query) {
    const struct graph *graph = decoder->graph;
    struct fault *why = decoder->why;
    *query = (struct query){.compact_spikes = message && message->compact_spikes};
    return !message ||
           ((!message->spikes || spike_filter_decode(arena, graph, message->spikes, &query->spikes, why)) &&
            (!message->counts || counts_decode(arena, graph, message->counts, query, why)) &&
            (!message->traces || traces_decode(decoder, arena, message->traces, query)) &&
            slots_decode(decoder->readouts, message->readouts, message->n_readouts, &query->readouts,
                         &query->report.readouts, why) &&
            slots_decode(decoder->readouts, message->rates, message->n_rates, &query->rates,
                         &query->report.rates, why));
}
