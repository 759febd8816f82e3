#include "daemon/simulation/query.h"

#include <stdlib.h>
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

bool spike_filter_parse(struct arena *arena, const struct graph *graph, const PB(Neurons) *neurons,
                        struct spike_filter *filter, struct fault *why) {
    *filter = (struct spike_filter){.wanted = true};
    if (!neurons || !neurons->by_case || neurons_are_all(neurons))
        return true;
    size_t bytes = graph->wiring.neurons / 8 + 1;
    struct indices chosen;
    uint8_t *bits =
        neurons_resolve(arena, graph, neurons, &chosen, why) ? arena_array(arena, bytes, 1, why) : NULL;
    if (!bits)
        return false;
    memset(bits, 0, bytes);
    for (size_t i = 0; i < chosen.count; i++)
        bits[chosen.at[i] / 8] |= 1U << chosen.at[i] % 8;
    filter->bits = bits;
    return true;
}

static bool parse_counts(struct arena *arena, const struct graph *graph, const PB(CountQuery) *counts,
                         struct query *query, struct fault *why) {
    if (!neurons_resolve(arena, graph, counts->neurons, &query->neurons, why))
        return false;
    size_t entries = group_entries(graph, counts);
    if (entries > SK_MAX_GROUP_ENTRIES)
        return fail(why, FAULT(LIMIT),
                    "the groups to count and their members number %zu, and the limit is %u", entries,
                    SK_MAX_GROUP_ENTRIES);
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
        else if (!neurons_resolve(arena, graph, counts->groups[i], &group, why))
            return false;
        if (group.count)
            memcpy(members + offsets[i], group.at, group.count * sizeof *members);
        offsets[i + 1] = offsets[i] + (uint32_t)group.count;
    }
    query->report.active_counts = query->by_neuron;
    query->report.groups = (sk_groups){offsets, members, (uint32_t)groups};
    return true;
}

static int compare_indices(const void *one, const void *other) {
    uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
    return (a > b) - (a < b);
}

static bool parse_traces(struct arena *arena, const struct graph *graph, const PB(TraceQuery) *traces,
                         struct query *query, struct fault *why) {
    struct indices chosen;
    uint32_t *probes = neurons_resolve(arena, graph, traces->neurons, &chosen, why)
                           ? arena_copy(arena, chosen.at, chosen.count, sizeof *probes, why)
                           : NULL;
    if (!probes)
        return false;
    qsort(probes, chosen.count, sizeof *probes, compare_indices);
    size_t distinct = 0;
    for (size_t i = 0; i < chosen.count; i++)
        if (!distinct || probes[distinct - 1] != probes[i])
            probes[distinct++] = probes[i];
    if (distinct > SK_MAX_PROBES)
        return fail(why, FAULT(LIMIT), "traces of %zu neurons are asked for, and the limit is %d", distinct,
                    SK_MAX_PROBES);
    query->traces = true;
    query->probes = (struct indices){probes, distinct};
    query->every = traces->every ? traces->every : 1;
    return true;
}

static bool parse_slots(const struct readout *readouts, char *const *names, size_t count,
                        struct slot_list *list, uint32_t *mask, struct fault *why) {
    if (count > SK_MAX_READOUTS)
        return fail(why, FAULT(LIMIT), "%zu readouts are asked for, and the limit is %d", count,
                    SK_MAX_READOUTS);
    for (list->count = 0; list->count < count; list->count++) {
        int slot = readout_slot(readouts, names[list->count]);
        if (slot < 0)
            return fail(why, FAULT(NOT_FOUND), "the network has no readout named '%.255s'",
                        names[list->count]);
        list->slots[list->count] = (uint8_t)slot;
        *mask |= 1U << slot;
    }
    return true;
}

bool query_parse(struct arena *arena, const struct graph *graph, const struct readout *readouts,
                 const PB(OutputQuery) *message, struct query *query, struct fault *why) {
    *query = (struct query){.compact_spikes = message && message->compact_spikes};
    return !message ||
           ((!message->spikes || spike_filter_parse(arena, graph, message->spikes, &query->spikes, why)) &&
            (!message->counts || parse_counts(arena, graph, message->counts, query, why)) &&
            (!message->traces || parse_traces(arena, graph, message->traces, query, why)) &&
            parse_slots(readouts, message->readouts, message->n_readouts, &query->readouts,
                        &query->report.readouts, why) &&
            parse_slots(readouts, message->rates, message->n_rates, &query->rates, &query->report.rates,
                        why));
}

bool query_reports(const struct query *query) {
    return query->counts || query->readouts.count || query->rates.count;
}
