/* A trial in progress, and what a stepper provides to run many at once. */
#ifndef SPIKED_KERNELS_MODEL_TRIAL_RUN_H
#define SPIKED_KERNELS_MODEL_TRIAL_RUN_H

#include "kernels/model/lane.h"
#include "kernels/model/trial.h"

SK_BEGIN_C

/* A trial from its addition until its result is freed. */
typedef struct sk_trial_run {
    sk_trial_result result;
    size_t spike_room, spikes_kept;
    struct sk_trial_run *next;
    double needed_ns; /* as estimated when it was deferred; 0 if it never was */
} sk_trial_run;

typedef struct {
    sk_trial_run *first, *last;
    size_t length;
} sk_trial_queue;

static inline void sk_trial_push(sk_trial_queue *queue, sk_trial_run *run) {
    run->next = NULL;
    *(queue->length++ ? &queue->last->next : &queue->first) = run;
    queue->last = run;
}

static inline sk_trial_run *sk_trial_pop(sk_trial_queue *queue) {
    if (queue->length == 0)
        return NULL;
    sk_trial_run *run = queue->first;
    queue->first = run->next;
    queue->length--;
    return run;
}

typedef enum { SK_ADMITTED, SK_NO_ROOM, SK_UNSUITED } sk_admission;

/* Runs many small trials at once, each in one block of a GPU's threads. */
typedef struct sk_block_trials_ops {
    /* Leaves `own` NULL if it cannot serve this batch. `network` is the batch's own. */
    void (*create)(const sk_network *network, const sk_batch_spec *spec, void **own);
    void (*destroy)(void *own);
    size_t (*capacity)(const void *own);
    sk_admission (*admit)(void *own, sk_trial_run *run);

    /* Advances the admitted trials. Those that outgrow their block are restarted and put in `evicted`. */
    sk_status (*advance)(void *own, sk_lane *lane, uint64_t budget_ns, sk_trial_queue *finished,
                         sk_trial_queue *evicted, sk_error *error);
} sk_block_trials_ops;

/* As the repeats of a condition do. Neither trial's result has been taken. */
static inline bool sk_trials_share_inputs(const sk_trial *a, const sk_trial *b) {
    return a->inputs == b->inputs && a->input_count == b->input_count;
}

/* Adds `count` entries to the trial's spikes, and sets `neurons` to where they go. */
sk_status sk_trial_grow_spikes(sk_trial_run *run, const sk_batch_spec *spec, size_t count, uint32_t **neurons,
                               sk_error *error);

/* Opens the result's sk_active, with room for `active` neurons below `reach`, and copies in the groups'
 * counts. */
sk_status sk_trial_make_counts(sk_trial_run *run, const sk_batch_spec *spec, uint32_t reach, size_t active,
                               uint32_t width, const uint64_t *group_counts, sk_error *error);

/* Copies them, if the spec has a readout. */
sk_status sk_trial_keep_readout(sk_trial_run *run, const sk_batch_spec *spec, const float *rates,
                                const float *outputs, sk_error *error);

/* Whether that slice was the trial's last. */
static inline bool sk_trial_ends(const sk_batch_spec *spec, const sk_result *slice) {
    return slice->reported && slice->first_step + slice->steps == spec->steps;
}

/* Takes in what a slice of the trial produced. */
sk_status sk_trial_absorb(sk_trial_run *run, const sk_batch_spec *spec, const sk_result *slice,
                          sk_error *error);

/* Forgets everything but the trial itself. */
void sk_trial_restart(sk_trial_run *run);

SK_END_C

#endif
