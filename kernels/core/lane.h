/* A lane owns a thread, for batches and for back ends whose slices block, and two alternating results. Where
 * slices do not block it also owns a twin, with no thread, on which a batch runs a second trial at once. */
#ifndef SPIKED_KERNELS_CORE_LANE_H
#define SPIKED_KERNELS_CORE_LANE_H

#include "kernels/core/active.h"
#include "kernels/core/network.h"

SK_BEGIN_C

#define SK_SLICE_SAMPLES (1U << 18) /* at most, over all probes */

struct sk_lane {
    sk_device *device;
    void *own; /* the back end's */

    /* The slice in hand. `turn` alternates with every start, and says which of the back end's two sets of
     * output buffers `result` may point into. */
    sk_network *network;
    sk_slice slice;
    sk_result *result;
    unsigned turn;
    uint64_t started_ns;
    bool trap;
    bool leaves_room; /* on the device, for a slice of the other twin */

    uint32_t *interrupt; /* a back end may point this at memory that its device can read */
    uint32_t own_interrupt;
    uint64_t wanted_steps;
    bool keeps_turn;
    sk_result results[2];
    struct sk_lane_thread *thread;
    sk_lane *twin;
};

uint64_t sk_now_ns(void);

static inline bool sk_lane_interrupted(const sk_lane *lane) {
    return __atomic_load_n(lane->interrupt, __ATOMIC_RELAXED);
}

/* Shortens a slice, which then no longer reports. */
void sk_slice_limit(sk_slice *slice, uint64_t steps);

/* How many of `steps` steps from `first` are sampled. */
SK_INLINE uint64_t sk_samples_in(uint64_t first, uint64_t steps, uint32_t every) {
    return sk_ceil_div(first + steps, every) - sk_ceil_div(first, every);
}

/* For a batch, on the lane's own thread. The result is NULL while the slice runs. */
void sk_lane_start_within(sk_lane *lane, sk_network *network, const sk_slice *slice, bool leave_room);
const sk_result *sk_lane_poll_within(sk_lane *lane);

SK_END_C

#endif
