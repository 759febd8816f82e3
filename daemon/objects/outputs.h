/* Queries, which say what a Step, a clock or a job wants, and the outputs that are gathered for them. */
#ifndef SPIKED_DAEMON_OBJECTS_OUTPUTS_H
#define SPIKED_DAEMON_OBJECTS_OUTPUTS_H

#include "daemon/base/rope.h"
#include "daemon/objects/graph.h"

struct spike_filter {
    bool wanted;
    const uint8_t *bits;    /* NULL for all neurons */
    struct indices neurons; /* the same, ascending and distinct, if they are few */
};

struct slot_list {
    uint8_t slots[SK_MAX_READOUTS];
    size_t count;
};

/* It points into its arena, its graph and the message that it came from. */
struct query {
    struct spike_filter spikes;

    bool counts, active, listed;
    bool compact_counts, compact_spikes;
    size_t group_count;
    struct indices neurons; /* counted as groups of one after the real ones, unless `by_neuron` */
    bool by_neuron;

    bool traces;
    struct indices probes;
    uint32_t every, traced;
    const char *variable, *unit;

    struct slot_list readouts, rates;
    sk_report_spec report;
};

/* Whether it needs anything from the last slice's report. */
static inline bool query_reports(const struct query *query) {
    return query->counts || query->readouts.count || query->rates.count;
}

/* Replaces the indices with a copy that is ascending and distinct. */
bool indices_sort(struct arena *arena, struct indices *indices, struct fault *why);
bool spike_filter_make(struct arena *arena, const struct graph *graph, struct indices chosen,
                       struct spike_filter *filter, struct fault *why);

struct spike_block {
    uint64_t first_step;
    size_t steps, count;
    const uint32_t *per_step, *neurons;
};

struct spike_block slice_spikes(const sk_result *result);

/* Replaces the block with a copy of the spikes that pass the filter. */
bool spike_block_copy(struct arena *arena, const struct spike_filter *filter, struct spike_block *block,
                      struct fault *why);
size_t spike_filter_cost(const struct spike_filter *filter, const struct spike_block *block); /* in spikes */

/* `runs` holds pairs of a page of 65,536 neurons and how many of the next spikes are on it, for the compact
 * form. They are found as the spikes come, while the next slice runs. */
struct spike_ropes {
    struct rope per_step, neurons, runs;
    bool compact; /* allowed, and not yet given up */
};

void spike_ropes_append(struct arena *arena, struct spike_ropes *spikes, const struct spike_block *block);

/* What consecutive slices have produced, copied into an arena. */
struct outputs {
    struct arena *arena;
    const struct query *query;
    uint64_t first_step, spike_count;
    struct spike_ropes spikes;
    struct rope samples;
    const sk_result *report; /* the last slice's, if it reported; the lane's, so it lasts only a moment */
};

bool outputs_add(struct outputs *outputs, const sk_result *result, struct fault *why);

/* What it holds, and at most what it would hold with this result too. */
size_t outputs_bytes(const struct outputs *outputs);
size_t outputs_bytes_with(const struct outputs *outputs, const sk_result *result);

#endif
