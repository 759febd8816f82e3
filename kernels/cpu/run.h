/* One slice on the CPU, as a stepper sees it. For each step the stepper writes the ascending spikes at
 * `fired`, fills in `sample` unless that is NULL, and calls sk_cpu_end_step, until that returns false. */
#ifndef SPIKED_KERNELS_CPU_RUN_H
#define SPIKED_KERNELS_CPU_RUN_H

#include "kernels/model/lane.h"

#define SK_CPU_SCRATCH_PER_ROW 12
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

/* Delivers this step's timed events, in order. */
static inline void sk_cpu_deliver_events(const sk_inputs *inputs, uint64_t step,
                                         void (*deliver)(void *context, uint32_t neuron, double amount),
                                         void *context) {
    for (const sk_input_table *table = inputs->tables; table < inputs->tables + inputs->table_count; table++)
        for (uint32_t k = sk_first_event(table, 0, table->event_count, step);
             k < table->event_count && table->event_steps[k] == step; k++)
            deliver(context, table->event_neurons[k], table->event_amounts[k]);
}

/* Learning and smoothed rates. `fired` has a flag for each neuron. */
void sk_cpu_observe(sk_network *network, const uint8_t *fired);

/* See sk_backend. */
sk_status sk_cpu_open_lane(sk_lane *lane, sk_error *error);
void sk_cpu_close_lane(sk_lane *lane);
sk_status sk_cpu_reward(sk_lane *lane, double strength, bool wait, sk_error *error);
void sk_cpu_launch(sk_lane *lane);

#endif
