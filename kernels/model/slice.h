/* A slice: a short run of a network, and its result. */
#ifndef SPIKED_KERNELS_MODEL_SLICE_H
#define SPIKED_KERNELS_MODEL_SLICE_H

#include "kernels/readout/report.h"

/* What to report if the slice applies all its rewards and runs all its steps. A slice of no steps reports at
 * once. */
typedef struct {
    bool active_counts;
    sk_groups groups;
    uint32_t readouts, rates; /* a bit for each slot */
} sk_report_spec;

/* What it points to must last until the slice has finished. It clears the counts if asked, applies at least
 * one of its rewards, and stops between rewards if its time is up. Once all are applied it runs at least one
 * step, unless it was given none. */
typedef struct sk_slice {
    uint64_t steps;        /* at most */
    uint64_t budget_ns;    /* it stops at the first boundary after this long; 0 for no limit */
    const double *rewards; /* applied in order before the first step; finite */
    size_t reward_count;
    bool clear_counts; /* before the first step */
    bool count;        /* add this slice's spikes to the counts */
    bool spikes;
    const uint32_t *probes; /* neurons to sample: ascending, distinct, checked by the caller */
    uint32_t probe_count;
    uint32_t probe_every; /* after each step t with t % probe_every == 0 */
    uint32_t traced;      /* the field to sample, from sk_model_find_traced */
    bool stamps;          /* record the timeline */
    sk_report_spec report;
} sk_slice;

typedef struct {
    const char *phase; /* a string constant */
    uint32_t block, sm;
    uint64_t step;
    uint64_t begin_ns, end_ns; /* CLOCK_MONOTONIC */
} sk_stamp;

/* It belongs to the lane, and lasts until the lane's next start but one, so the next slice can run while
 * this one's outputs are copied. */
typedef struct {
    sk_error error;
    uint64_t first_step, steps;
    size_t rewards;       /* how many were applied */
    uint64_t spike_count; /* always filled in */
    uint64_t elapsed_ns;
    const uint32_t *per_step, *neurons; /* if spikes were asked for; ascending within a step */
    const double *samples;              /* sample_count x probe_count */
    size_t sample_count;
    const sk_stamp *stamps;
    size_t stamp_count;
    bool reported;
    sk_active active;
    const uint64_t *group_counts;
    struct {
        const float *outputs, *rates;
        uint32_t output_count, rate_count;
    } readouts[SK_MAX_READOUTS];
} sk_result;

#endif
