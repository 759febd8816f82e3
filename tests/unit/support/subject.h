/* A network of the engine's and its plain oracle. Every change goes to both, and every output is compared. */
#ifndef SPIKED_TESTS_UNIT_SUPPORT_SUBJECT_H
#define SPIKED_TESTS_UNIT_SUPPORT_SUBJECT_H

#include "tests/unit/support/plain.h"
#include "tests/unit/support/scenario.h"

typedef struct {
    plain *oracle;
    backend *home;
    sk_account account;
    sk_graph *graph;
    sk_network *network;
    uint64_t *counts;
    uint64_t spikes; /* in its whole life */
    bool is_member;  /* its slices are shared, so they may run no steps; and it stays on its first graph */
} subject;

subject *subject_create(sk_wiring wiring, sk_network_spec spec);
void subject_destroy(subject *net); /* compares the state, and checks that all memory comes back */

void subject_set_inputs(subject *net, sk_input *inputs, size_t count);
void subject_set_gains(subject *net, const uint32_t *edges, const float *gains, size_t count);
void subject_set_learning(subject *net, sk_learning_rule rule, const uint32_t *edges, size_t count);
void subject_set_readout(subject *net, uint32_t slot, const sk_readout_spec *spec);

/* Saves the network through its arrays, and restores it on this back end. Counts start again. */
void subject_move(subject *net, backend *home);

/* Steps the oracle as far as the slice went. */
void subject_check_slice(subject *net, const sk_slice *slice, const sk_result *result);
void subject_check_state(subject *net);

/* Repeats the slice, with its rewards and its clearing only once, until all its steps have run. */
void subject_run(subject *net, sk_slice slice);
void subject_finish(subject *net, sk_slice slice, const sk_result *first_result);

/* One round of the changes, and one of the slices, that subject_exercise makes. */
void subject_change_something(subject *net, uint32_t steps);
sk_slice subject_draw_slice(const subject *net, uint32_t steps);

/* Runs random slices, with random changes between them. */
void subject_exercise(subject *net, uint32_t steps);
void subject_draw_gains(subject *net, size_t count);

#endif
