/* A trial's counts over time. They are taken from its spikes, so the engine knows nothing of bins. */
#include "daemon/objects/trials.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_COLUMNS_A_NEURON = 256 }; /* which bounds the work for each spike */

struct columns {
    struct indices listed;
    const sk_groups *groups;
    size_t group_count;
};

static struct indices members_of(const struct columns *columns, size_t column) {
    if (column < columns->listed.count)
        return (struct indices){&columns->listed.at[column], 1};
    const uint32_t *offsets = &columns->groups->offsets[column - columns->listed.count];
    return (struct indices){columns->groups->members + offsets[0], offsets[1] - offsets[0]};
}

/* A counting sort by neuron. `offsets` begins as zeros. */
static void sort_columns(const struct columns *given, uint32_t neurons, uint32_t *offsets,
                         uint32_t *columns) {
    size_t count = given->listed.count + given->group_count;
    for (size_t column = 0; column < count; column++) {
        struct indices members = members_of(given, column);
        for (size_t k = 0; k < members.count; k++)
            offsets[members.at[k]]++;
    }
    for (uint32_t neuron = 0; neuron < neurons; neuron++)
        offsets[neuron + 1] += offsets[neuron];
    for (size_t column = 0; column < count; column++) {
        struct indices members = members_of(given, column);
        for (size_t k = 0; k < members.count; k++)
            columns[--offsets[members.at[k]]] = (uint32_t)column;
    }
}

bool binning_make(struct arena *arena, const struct graph *graph, const struct query *query, uint64_t steps,
                  uint64_t bin_steps, struct binning *binning, struct fault *why) {
    uint32_t neurons = graph->wiring.neurons;
    struct columns given = {query->active && !query->listed ? (struct indices){graph->all, neurons}
                                                            : query->neurons,
                            &query->report.groups, query->group_count};
    size_t count = given.listed.count + given.group_count;
    if (steps % bin_steps)
        return fail(why, FAULT_INVALID,
                    "a trial of %" PRIu64 " steps is not a whole number of bins of %" PRIu64, steps,
                    bin_steps);
    if (!count)
        return fail(why, FAULT_INVALID, "bins need neurons or groups to count");
    if (steps / bin_steps > MAX_TRIAL_VALUES / count)
        return fail(why, FAULT_LIMIT,
                    "%" PRIu64
                    " bins of %zu counts are asked for, and the limit is %u values: count fewer neurons",
                    steps / bin_steps, count, MAX_TRIAL_VALUES);
    size_t entries = given.listed.count + (given.group_count ? given.groups->offsets[given.group_count] : 0);
    uint32_t *offsets = arena_array(arena, neurons + 1, sizeof *offsets, why);
    uint32_t *columns = offsets ? arena_array(arena, entries, sizeof *columns, why) : NULL;
    if (!columns)
        return false;
    memset(offsets, 0, (neurons + 1) * sizeof *offsets);
    sort_columns(&given, neurons, offsets, columns);
    for (uint32_t neuron = 0; neuron < neurons; neuron++)
        if (offsets[neuron + 1] - offsets[neuron] > MAX_COLUMNS_A_NEURON)
            return fail(why, FAULT_LIMIT, "neuron %u is counted %u times, and with bins the limit is %d",
                        neuron, offsets[neuron + 1] - offsets[neuron], MAX_COLUMNS_A_NEURON);
    *binning = (struct binning){bin_steps,         steps / bin_steps, given.listed.count,
                                given.group_count, offsets,           columns};
    return true;
}

void binning_count(const struct binning *binning, const struct spike_block *spikes, uint64_t *listed,
                   uint64_t *groups) {
    memset(listed, 0, binning->bins * binning->listed * sizeof *listed);
    memset(groups, 0, binning->bins * binning->groups * sizeof *groups);
    const uint32_t *neuron = spikes->neurons;
    for (size_t step = 0; step < spikes->steps; step++) {
        size_t bin = step / binning->steps;
        for (uint32_t left = spikes->per_step[step]; left; left--, neuron++) {
            for (uint32_t k = binning->offsets[*neuron]; k < binning->offsets[*neuron + 1]; k++) {
                uint32_t column = binning->columns[k];
                if (column < binning->listed)
                    listed[bin * binning->listed + column]++;
                else
                    groups[bin * binning->groups + column - binning->listed]++;
            }
        }
    }
}
