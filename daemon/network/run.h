/* A run: so many steps of a network, in slices, with their outputs. It is a Step's or a clock's, and its
 * owner keeps it until `ended`. */
#ifndef SPIKED_DAEMON_NETWORK_RUN_H
#define SPIKED_DAEMON_NETWORK_RUN_H

#include "daemon/network/network.h"
#include "daemon/simulation/outputs.h"

#define STEP_END(end) SPIKED__V1__STEP_END__STEP_END_##end

struct run {
    struct tenant *payer;
    bool clocked, paused;
    uint64_t due_ns;
    void (*ended)(struct network *network, struct run *run);

    struct collector collector;
    uint64_t wanted, target; /* where it was to end, and now will */
    uint64_t device_time_ns;
    PB(StepEnd) end;
    struct fault failure; /* if it ends as FAILED */
    struct fault landing; /* a worker may be filling it in */
    bool started, broken; /* it has had a slice; a slice or its outputs have failed */
    sk_slice slice;
    double *rewards;
    size_t reward_capacity;
};

/* The owner has set the first group of fields. The run starts at the next network_advance. */
void run_begin(struct network *network, struct run *run, struct arena *arena, const struct query *query,
               uint64_t steps);

/* Takes the run's next move. False if it must wait for a reader or a clock. */
bool run_continue(struct network *network);

/* It will end where it is, once it has reported. */
void run_cut_short(struct network *network, PB(StepEnd) end);

#endif
