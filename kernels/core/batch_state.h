/* What batch.c and tracks.c share. */
#ifndef SPIKED_KERNELS_CORE_BATCH_STATE_H
#define SPIKED_KERNELS_CORE_BATCH_STATE_H

#include "kernels/core/batch.h"
#include "kernels/core/pace.h"

typedef struct {
    sk_trial_run *first, *last;
    size_t length;
} queue;

/* A network that takes lone trials one after another. */
typedef struct {
    sk_network *network;
    sk_trial_run *run;
    bool has_inputs, has_begun; /* of that trial */
    bool in_slice;
    uint64_t slice_began_ns;
} track;

struct sk_batch {
    sk_batch_spec spec;
    track tracks[2]; /* for the lane and its twin; the second may have no network */
    const sk_crowd_ops *crowd_ops;
    void *crowd;
    size_t seated;
    queue waiting; /* for a seat */
    queue lone;    /* for a track */
    queue put_off;
    sk_pace pace;
    queue finished;
    size_t backlog; /* how many trials to hold beyond those seated */
    bool lost_trial;
};

static inline void push(queue *list, sk_trial_run *run) {
    run->next = NULL;
    *(list->length++ ? &list->last->next : &list->first) = run;
    list->last = run;
}

static inline sk_trial_run *pop(queue *list) {
    if (list->length == 0)
        return NULL;
    sk_trial_run *run = list->first;
    list->first = run->next;
    list->length--;
    return run;
}

/* Those that wait for a track, or are on one. */
static inline size_t count_lone(const sk_batch *batch) {
    return batch->lone.length + (batch->tracks[0].run != NULL) + (batch->tracks[1].run != NULL);
}

static inline uint64_t time_left(uint64_t deadline_ns) {
    uint64_t now = sk_now_ns();
    return deadline_ns > now ? deadline_ns - now : 1;
}

/* Runs lone trials until the deadline or an interrupt, and says whether they ran out first. */
sk_status sk_tracks_advance(sk_batch *batch, sk_lane *lane, uint64_t deadline_ns, bool *ran_out,
                            sk_error *error);

#endif
