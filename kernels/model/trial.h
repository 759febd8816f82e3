/* The trials of a batch, and their results. */
#ifndef SPIKED_KERNELS_MODEL_TRIAL_H
#define SPIKED_KERNELS_MODEL_TRIAL_H

#include "kernels/model/input.h"
#include "kernels/readout/report.h"

SK_BEGIN_C

/* What it points to must outlive the batch. */
typedef struct {
    sk_params params;
    uint64_t steps;
    uint64_t expected_trials; /* sizes its memory, which is bounded whatever this is */
    const sk_first_values *firsts;
    size_t first_count;
    const char *const *varied; /* the fields that trials give first values. None feeds the wiring */
    size_t varied_count;
    const uint32_t *gain_edges;
    const float *gains;
    size_t gain_count;
    bool active_counts;
    sk_groups groups;
    bool spikes;
    uint64_t max_spikes;    /* a trial with more, if spikes are wanted, fails its slice with SK_LIMIT */
    const uint32_t *probes; /* this and the next three are as in sk_slice, but `probe_every` is not 0 */
    uint32_t probe_count, probe_every, traced;
    const sk_readout_spec *readout;
    const sk_cancel *cancel; /* of its making; may be NULL */
} sk_batch_spec;

/* From this step on a trial has these inputs. The rewards are applied before that step runs. */
typedef struct {
    uint64_t step;
    const sk_input *inputs;
    size_t input_count;
    const double *rewards;
    size_t reward_count;
} sk_trial_change;

typedef struct {
    uint64_t tag; /* the caller's */
    uint64_t seed;
    const sk_input *inputs; /* checked by the caller; they last until the trial's result is taken */
    size_t input_count;
    const sk_trial_change *changes; /* likewise; their steps ascend, and are under the spec's */
    size_t change_count;
    const sk_first_values *firsts; /* likewise; they come after the spec's */
    size_t first_count;
} sk_trial;

typedef struct {
    sk_trial trial;
    uint64_t spike_count;
    sk_active active;
    uint64_t *group_counts;
    uint32_t *per_step, *neurons;
    float *rates, *outputs;
    double *samples; /* sample_count x the spec's probe_count */
    size_t sample_count;
} sk_trial_result;

/* The seed of a batch's trial: `seed` itself for trial 0. */
uint64_t sk_trial_seed(uint64_t seed, uint64_t trial);

void sk_trial_result_free(sk_trial_result *result);

SK_END_C

#endif
