/* The compact forms of counts and spikes, which common.proto describes. All of it lives in an arena. */
#ifndef SPIKED_DAEMON_SIMULATION_COMPACT_H
#define SPIKED_DAEMON_SIMULATION_COMPACT_H

#include "daemon/base/rope.h"

/* Whether the compact form is surely the smaller. */
bool compact_counts_pay(const sk_active *active);
PB(CompactCounts) *compact_counts(struct arena *arena, const sk_active *active, struct fault *why);

/* Extends CompactSpikes.runs by these steps. False, and the rope is of no further use, if the `total` spikes
 * so far, these included, are too thinly spread for that to be worth its time. */
bool compact_runs_append(struct arena *arena, struct rope *runs, const uint32_t *per_step, size_t steps,
                         const uint32_t *neurons, size_t total);
bool compact_spikes_pay(const struct rope *runs, const struct rope *neurons);
/* `ropes` is as for rope_array. */
PB(CompactSpikes) *compact_spikes(struct arena *arena, const struct rope *runs, const struct rope *neurons,
                                  struct rope **ropes, struct fault *why);

#endif
