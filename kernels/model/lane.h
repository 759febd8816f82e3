/* A lane as the runtime and the back ends share it. It owns a thread, for slices that would hold up the
 * caller, and two results that it uses in turn. On a GPU it also owns a second lane, with no thread, on which
 * a batch runs another trial at the same time. */
#ifndef SPIKED_KERNELS_MODEL_LANE_H
#define SPIKED_KERNELS_MODEL_LANE_H

#include "kernels/model/network.h"
#include "kernels/model/slice.h"
#include "kernels/readout/active.h"

SK_BEGIN_C

#define SK_SLICE_SAMPLES (1U << 18) /* at most, over all probes */

struct sk_lane {
    sk_device *device;
    void *own; /* the back end's */

    /* The slice in hand. `side` alternates with every start, and says which of the back end's two sets of
     * output buffers `result` may point into. */
    sk_network *network;
    sk_slice slice;
    sk_result *result;
    unsigned side;
    uint64_t started_ns;
    bool trap;
    bool leaves_room; /* on the device, for a slice of the other lane */

    uint32_t *interrupt; /* a back end may point this at memory that its device can read */
    uint32_t own_interrupt;
    uint64_t wanted_steps;
    bool keeps_side;
    sk_result results[2];
    struct sk_lane_thread *thread;
    sk_lane *second;

    /* The slices that are to run together. Each is held as by a lane of its own, which has this one's `own`.
     */
    sk_lane *members;
    size_t member_count, member_values;
    sk_groups shared_groups; /* those that any of them reports */
};

static inline bool sk_lane_interrupted(const sk_lane *lane) {
    return __atomic_load_n(lane->interrupt, __ATOMIC_RELAXED);
}

static inline bool sk_lane_time_is_up(const sk_lane *lane) {
    uint64_t budget_ns = lane->slice.budget_ns;
    return sk_lane_interrupted(lane) || (budget_ns && sk_now_ns() - lane->started_ns >= budget_ns);
}

/* Shortens a slice, which then no longer reports. */
static inline void sk_slice_limit(sk_slice *slice, uint64_t steps) {
    if (steps < slice->steps) {
        slice->steps = steps;
        memset(&slice->report, 0, sizeof slice->report);
    }
}

/* How many of `steps` steps from `first` are sampled. */
SK_INLINE uint64_t sk_samples_in(uint64_t first, uint64_t steps, uint32_t every) {
    return sk_ceil_div(first + steps, every) - sk_ceil_div(first, every);
}

SK_END_C

#endif
