/* What a job is to run. A worker makes it, in its arena, and nobody changes it. */
#ifndef SPIKED_DAEMON_OBJECTS_TRIALS_H
#define SPIKED_DAEMON_OBJECTS_TRIALS_H

#include "daemon/objects/change.h"
#include "daemon/objects/outputs.h"

/* Whatever a batch is made from. Conditions share one unless they differ in model, gains or wiring. */
struct setup {
    sk_batch_spec spec;
    const struct query *traces;
};

struct condition {
    const struct setup *setup;
    const sk_input *inputs; /* at step 0 */
    size_t input_count;
    const sk_trial_change *changes;
    size_t change_count;
    const sk_first_values *firsts; /* after the setup's */
    size_t first_count;
};

/* Which counts each neuron's spikes add to: the listed neurons' columns, and then the groups'. */
struct binning {
    uint64_t steps, bins; /* 0 if there are no bins */
    size_t listed, groups;
    const uint32_t *offsets, *columns; /* by neuron, as compressed rows */
};

/* Positions count its trials from 0. */
struct trials {
    struct arena *arena;
    sk_batch_spec spec; /* of the job's own model */
    struct query query;
    struct binning binning;
    struct condition *conditions;
    uint64_t first, count, repeats, seed;
    const uint64_t *seeds; /* by position, or NULL to draw them */
    /* These two are the codec's: the job as it was asked for, and what makes a trial's result ready to send.
     */
    const void *request;
    void *(*encode)(struct arena *arena, const struct trials *trials, const sk_trial_result *trial,
                    struct fault *why);
};

static inline const struct condition *condition_at(const struct trials *trials, uint64_t position) {
    return &trials->conditions[(trials->first + position) / trials->repeats];
}

sk_trial trial_at(const struct trials *trials, uint64_t position);

/* Gives the condition the inputs that a new network would have after these changes, over so many steps. It
 * points into the changes. */
bool condition_schedule(struct arena *arena, const struct changes *changes, uint64_t steps,
                        const struct input_rules *rules, struct condition *condition, struct fault *why);

/* ---- binning.c ---- */

bool binning_make(struct arena *arena, const struct graph *graph, const struct query *query, uint64_t steps,
                  uint64_t bin_steps, struct binning *binning, struct fault *why);

/* Fills bins x listed and bins x groups. */
void binning_count(const struct binning *binning, const struct spike_block *spikes, uint64_t *listed,
                   uint64_t *groups);

#endif
