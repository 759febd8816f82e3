/* A batch whose trials are each held to a lone network on the CPU, which the other tests hold to the plain
 * loops. Its memory is the case's. */
#ifndef SPIKED_TESTS_UNIT_SUPPORT_JOB_H
#define SPIKED_TESTS_UNIT_SUPPORT_JOB_H

#include "tests/unit/support/scenario.h"

typedef struct {
    sk_wiring wiring;
    sk_batch_spec spec;
    sk_trial *trials;
    size_t count;
    uint64_t budget_ns;
    bool *finished;
    size_t finished_in_blocks;
    uint64_t spikes;
} job;

job make_job(sk_wiring wiring, sk_params params, size_t count, uint64_t steps);

/* Gives the trial one more, and tells the spec. */
void give_first_values(job *work, sk_trial *trial, sk_first_values values);

/* Gives it up to so many changes, each with inputs from `draw_list`. */
void give_changes(const job *work, sk_trial *trial, size_t most,
                  void (*draw_list)(const job *work, sk_trial_change *change));

/* Whether each trial runs to its end on a lone network. */
bool job_is_sound(const job *work);

/* Stops at a failure, or once `wanted` trials have been checked. */
sk_status run_job(job *work, size_t wanted);

#endif
