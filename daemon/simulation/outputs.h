/* From what the engine produces to the messages that a query asked for. All of it is copied into an arena. */
#ifndef SPIKED_DAEMON_SIMULATION_OUTPUTS_H
#define SPIKED_DAEMON_SIMULATION_OUTPUTS_H

#include "daemon/base/rope.h"
#include "daemon/simulation/query.h"

struct spike_block {
    uint64_t first_step;
    size_t steps, count;
    const uint32_t *per_step, *neurons;
};

/* Replaces the block with a copy of the spikes that pass the filter. */
bool spike_block_copy(struct arena *arena, const struct spike_filter *filter, struct spike_block *block,
                      struct fault *why);
struct spike_block slice_spikes(const sk_result *result);

struct spike_ropes {
    struct rope per_step, neurons, runs;
    bool compact; /* allowed, and not yet given up */
};

void spike_ropes_append(struct arena *arena, struct spike_ropes *spikes, const struct spike_block *block);

/* `ropes` is as for rope_array. */
PB(Spikes) *spikes_message(struct arena *arena, uint64_t first_step, const struct spike_ropes *spikes,
                           struct rope **ropes, struct fault *why);

/* Gathers the outputs of consecutive slices. */
struct collector {
    struct arena *arena;
    const struct query *query;
    uint64_t first_step, spike_count;
    struct spike_ropes spikes;
    struct rope samples;
    PB(Outputs) *outputs;
};

void collector_init(struct collector *collector, struct arena *arena, const struct query *query,
                    uint64_t first_step);
bool collector_add(struct collector *collector, const sk_result *result, struct fault *why);

/* After collector_add, for the slice that ended the steps and was given the query's report. */
bool collector_add_report(struct collector *collector, const sk_result *result, struct fault *why);

/* What it holds, and at most what it would hold with this result too. */
size_t collector_bytes(const struct collector *collector);
size_t collector_bytes_with(const struct collector *collector, const sk_result *result);

PB(Outputs) *collector_finish(struct collector *collector, struct rope **ropes, struct fault *why);

PB(Counts) *counts_message(struct arena *arena, const struct query *query, uint64_t total,
                           const uint64_t *sums, const sk_active *active, struct fault *why);

#endif
