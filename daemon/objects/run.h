/* A run: so many steps of a network, in slices, with their outputs. Its owner keeps it until `ended`. */
#ifndef SPIKED_DAEMON_OBJECTS_RUN_H
#define SPIKED_DAEMON_OBJECTS_RUN_H

#include "daemon/objects/network.h"
#include "daemon/objects/outputs.h"

#define MAX_SLICE_REWARDS 32

/* Clients see these numbers. */
enum run_end { RUN_COMPLETE, RUN_CANCELLED, RUN_REPLY_FULL, RUN_FAILED };

struct run {
    struct user *payer;
    bool clocked, paused;
    uint64_t due_ns;
    struct cohorts *cohorts; /* that it is to share its slices in, or NULL */
    void (*ended)(struct network *network, struct run *run);

    struct outputs outputs;
    uint64_t wanted, target; /* where it was to end, and now will */
    uint64_t device_time_ns;
    enum run_end end;
    struct fault failure; /* if it ends as RUN_FAILED */
    bool started, broken; /* it has had a slice; a slice or its outputs have failed */
    bool rewards_left;    /* beyond those of this slice */
    sk_slice slice;
    double rewards[MAX_SLICE_REWARDS];
};

/* The owner has set the first group of fields. The run starts at the next network_advance. */
void run_begin(struct network *network, struct run *run, struct arena *arena, const struct query *query,
               uint64_t steps);

/* Takes the run's next move. False if it must wait for a reader or a clock. */
bool run_continue(struct network *network);

/* It will end where it is, once it has reported. */
void run_cut_short(struct network *network, enum run_end end);

/* For a cohort, which starts slices itself. Planning one changes nothing. */
const sk_slice *run_plan_slice(struct network *network, uint64_t budget_ns);
void run_note_slice_started(struct network *network);
double run_expected_ns(const struct network *network); /* for the steps that are left */

/* ---- Steps ---- */

struct step {
    uint64_t steps;
    struct changes *changes; /* may be NULL */
    struct query query;
    struct arena *arena; /* for the outputs */
    uint64_t received_ns;

    struct task *task;
    struct network *network;
    struct run run; /* how it went */
};

/* Whether the network can take a Step of so many steps now. */
bool step_check(const struct network *network, uint64_t steps, struct fault *why);

/* An operation on a held, loaded network: applies the changes, lets the network go, and runs the steps. The
 * task fails only if nothing has changed. The outputs' report lasts until its continuation returns. */
void network_step(struct network *network, struct step *step, struct task *task);

/* An operation that ends, holding the network, once the Steps that arrived before this moment have ended. */
void network_cancel_steps(struct network *network, uint64_t received_ns, struct task *task);

#endif
