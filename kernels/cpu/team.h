/* Threads inside one slice. A CPU device lends the cores that its lanes leave idle, for a slice at a time. */
#ifndef SPIKED_KERNELS_CPU_TEAM_H
#define SPIKED_KERNELS_CPU_TEAM_H

#include "kernels/model/lane.h"

#define SK_MAX_TEAM 32

typedef struct sk_team sk_team;

sk_status sk_team_pool_open(sk_device *device, sk_error *error);
void sk_team_pool_close(sk_device *device);

/* These count the lanes that open or close, and those that begin or end a slice. The device runs at most as
 * many threads at once as it has lanes. */
void sk_team_pool_count_lanes(sk_device *device, int change);
void sk_team_pool_count_slices(sk_device *device, int change);

/* For tests: every team has this size, however small its network and however few the cores. 0 undoes it. */
void sk_team_force(sk_device *device, uint32_t size);

/* The largest team that a network of so many neurons may get. */
uint32_t sk_team_limit(const sk_device *device, uint32_t neurons);

/* Calls `work` on each member of a team of at most `most`, and returns when all have. Member 0 is the caller.
 */
void sk_team_run(sk_lane *lane, uint32_t most, void (*work)(sk_team *team, uint32_t member, void *context),
                 void *context);

uint32_t sk_team_size(const sk_team *team);

/* Returns once all members have called it. The last to come first calls `alone`, unless that is NULL. */
void sk_team_wait(sk_team *team, void (*alone)(void *context));

/* Where share k of `shares` begins, among `count` things that are dealt out in runs of `run`. */
static inline uint32_t sk_share_start(uint32_t count, uint32_t run, uint32_t k, uint32_t shares) {
    if (k == 0 || k == shares)
        return k ? count : 0;
    uint64_t nearest = (2 * (uint64_t)count * k / shares + run) / (2 * (uint64_t)run);
    return (uint32_t)sk_min(nearest, count / run) * run;
}

/* A member's neurons, for a stepper that needs no fixed parts. */
typedef struct {
    uint32_t first, count;
} sk_range;

static inline sk_range sk_team_range(const sk_team *team, uint32_t member, uint32_t count) {
    uint32_t first = sk_share_start(count, 64, member, sk_team_size(team));
    return (sk_range){first, sk_share_start(count, 64, member + 1, sk_team_size(team)) - first};
}

static inline bool sk_range_has(sk_range range, uint32_t neuron) {
    return neuron - range.first < range.count;
}

/* Where each member has listed its spikes, in one array. */
typedef struct {
    sk_range lists[SK_MAX_TEAM];
    uint32_t members;
} sk_team_spikes;

/* Moves the lists together, and returns their length. */
uint32_t sk_join_spikes(const sk_team_spikes *found, uint32_t *fired);

/* Edges onto one member's neurons, gathered without a branch that could not be foreseen. */
typedef struct {
    uint32_t count, edges[512];
} sk_own_edges;

/* Takes edges until the list is full, and returns the first that it has not looked at. */
static inline uint32_t sk_take_own_edges(sk_own_edges *own, sk_range range, const uint32_t *targets,
                                         uint32_t edge, uint32_t end) {
    size_t count = own->count;
    for (end = (uint32_t)sk_min(end, edge + SK_COUNT_OF(own->edges) - count); edge < end; edge++) {
        own->edges[count] = edge;
        count += sk_range_has(range, targets[edge]);
    }
    own->count = (uint32_t)count;
    return end;
}

static inline bool sk_own_edges_are_many(const sk_own_edges *own) {
    return own->count > SK_COUNT_OF(own->edges) / 2;
}

#endif
