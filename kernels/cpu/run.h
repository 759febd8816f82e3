/* One slice on the CPU, as a stepper sees it. For each step the stepper writes the ascending spikes at
 * `fired`, fills in `sample` unless that is NULL, and calls sk_cpu_end_step, until that returns false. */
#ifndef SPIKED_KERNELS_CPU_RUN_H
#define SPIKED_KERNELS_CPU_RUN_H

#include "kernels/core/lane.h"

#define SK_CPU_SCRATCH_PER_ROW 24
#define SK_CPU_STAMPS_PER_STEP 5 /* at most, with the back end's own */

typedef struct {
    uint64_t step;
    uint32_t *fired; /* room for every neuron */
    double *sample;  /* a value for each of the slice's probes */
    void *scratch;   /* SK_CPU_SCRATCH_PER_ROW bytes for each row of the inputs */

    /* The rest is the back end's. */
    sk_lane *lane;
    uint32_t *per_step;
    double *next_sample;
    uint8_t *flags; /* a zero for each neuron; NULL if nothing watches spikes */
    sk_stamp *stamps;
    uint64_t stamped_ns;
} sk_cpu_run;

bool sk_cpu_end_step(sk_cpu_run *run, uint32_t spikes);

void sk_cpu_stamp(sk_cpu_run *run, const char *phase);

/* Ends a phase of the timeline. */
static inline void sk_cpu_phase(sk_cpu_run *run, const char *phase) {
    if (run->stamps)
        sk_cpu_stamp(run, phase);
}

/* Rewards, learning and smoothed rates. `fired` has a flag for each neuron. */
void sk_cpu_reward(sk_network *network, double reward);
void sk_cpu_watch(sk_network *network, const uint8_t *fired);

#endif
