/* A batch runs trials on a network or two of its own, its tracks. Where the stepper has a crowd, which runs
 * many quiet trials at once, only those that the crowd turns away or evicts take a track. Where it has
 * none, trials that run away are put off until the others have finished. */
#ifndef SPIKED_KERNELS_CORE_BATCH_H
#define SPIKED_KERNELS_CORE_BATCH_H

#include "kernels/core/lane.h"

SK_BEGIN_C

/* A trial from its addition until its result is freed. */
typedef struct sk_trial_run {
    sk_trial_result result;
    size_t spike_room, spikes_kept;
    struct sk_trial_run *next;
    double needed_ns; /* as estimated when it was put off; 0 if it never was */
} sk_trial_run;

typedef enum { SK_SEATED, SK_SEATS_FULL, SK_UNSUITED } sk_admission;

struct sk_crowd_ops {
    /* Leaves `crowd` NULL if it cannot serve this batch. `network` is the batch's own. */
    void (*create)(const sk_network *network, const sk_batch_spec *spec, void **crowd);
    void (*destroy)(void *crowd);
    size_t (*seats)(const void *crowd);
    sk_admission (*admit)(void *crowd, sk_trial_run *run);

    /* Advances the seated trials, and hands back those that leave by sk_batch_finish or sk_batch_evict. */
    sk_status (*advance)(void *crowd, sk_batch *batch, sk_lane *lane, uint64_t budget_ns, sk_error *error);
};

/* As the repeats of a condition do. Neither trial's result has been taken. */
static inline bool sk_trials_share_inputs(const sk_trial *a, const sk_trial *b) {
    return a->inputs == b->inputs && a->input_count == b->input_count;
}

void sk_batch_finish(sk_batch *batch, sk_trial_run *run);
void sk_batch_evict(sk_batch *batch, sk_trial_run *run); /* it starts again, alone */

/* Adds `count` entries to the trial's spikes, and sets `neurons` to where they go. */
sk_status sk_trial_grow_spikes(sk_trial_run *run, const sk_batch_spec *spec, size_t count, uint32_t **neurons,
                               sk_error *error);

/* Opens the result's sk_active, with room for `active` neurons below `reach`, and copies in the groups'
 * counts. */
sk_status sk_trial_make_counts(sk_trial_run *run, const sk_batch_spec *spec, uint32_t reach, size_t active,
                               uint32_t width, const uint64_t *group_counts, sk_error *error);

/* Takes in what a slice of the trial produced. */
sk_status sk_trial_absorb(sk_trial_run *run, const sk_batch_spec *spec, const sk_result *slice,
                          sk_error *error);

/* Forgets everything but the trial itself. */
void sk_trial_restart(sk_trial_run *run);

sk_status sk_batch_advance(sk_batch *batch, sk_lane *lane, uint64_t deadline_ns, sk_error *error);

SK_END_C

#endif
