/* A batch runs its trials in two ways. Where the stepper has block trials, it offers them each trial.
 * The rest run one after another on a runner, which is a network of the batch's own.
 * Without block trials, a trial that turns out to be very slow is deferred until the others have finished. */
#ifndef SPIKED_KERNELS_RUNTIME_BATCH_H
#define SPIKED_KERNELS_RUNTIME_BATCH_H

#include "kernels/model/trial_run.h"
#include "kernels/runtime/network.h"
#include "kernels/runtime/trial_timer.h"

typedef struct {
    sk_network *network;
    sk_trial_run *run;
    bool has_inputs, has_firsts, has_begun; /* of that trial */
    size_t landed;                          /* of its changes */
    size_t rewards_left;                    /* of the latest of those */
    bool in_slice;
    uint64_t slice_began_ns;
} runner;

struct sk_batch {
    sk_batch_spec spec;
    runner runners[2]; /* for the lane and its second lane; the second may have no network */
    const sk_block_trials_ops *block_ops;
    void *blocks;
    size_t in_blocks;
    sk_trial_queue waiting;    /* for a block */
    sk_trial_queue sequential; /* for a runner */
    sk_trial_queue deferred;
    sk_trial_timer timer;
    sk_trial_queue finished;
    size_t backlog; /* how many trials to hold beyond those in blocks */
    bool lost_trial;
    const sk_trial *failed;
};

/* Those that wait for a runner, or are running on one. */
static inline size_t count_sequential(const sk_batch *batch) {
    return batch->sequential.length + (batch->runners[0].run != NULL) + (batch->runners[1].run != NULL);
}

static inline uint64_t time_left(uint64_t deadline_ns) {
    uint64_t now = sk_now_ns();
    return deadline_ns > now ? deadline_ns - now : 1;
}

/* For a batch, on the lane's own thread. The result is NULL while the slice runs. */
void sk_lane_start_within(sk_lane *lane, sk_network *network, const sk_slice *slice, bool leave_room);
const sk_result *sk_lane_poll_within(sk_lane *lane);

sk_status sk_batch_advance(sk_batch *batch, sk_lane *lane, uint64_t deadline_ns, sk_error *error);

/* Runs sequential trials until the deadline or an interrupt, and says whether they ran out first. */
sk_status sk_runners_advance(sk_batch *batch, sk_lane *lane, uint64_t deadline_ns, bool *ran_out,
                             sk_error *error);

#endif
