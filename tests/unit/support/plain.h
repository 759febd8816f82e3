/* docs/models.md as plain loops. They share nothing with the engine but its exp and tanh, and keep their
 * state in other forms than it does. All memory is the case's. */
#ifndef SPIKED_TESTS_UNIT_SUPPORT_PLAIN_H
#define SPIKED_TESTS_UNIT_SUPPORT_PLAIN_H

#include "tests/unit/support/rig.h"

typedef struct {
    sk_readout_spec spec;
    float *rates;
    float decay, bump;
} plain_readout;

typedef struct {
    const uint32_t *edges; /* ascending */
    size_t count;
    sk_learning_rule rule;
    uint32_t *sources;
    float *traces;
    uint64_t *since_spike; /* by neuron; 0 before its first */
    double *nearness;
    uint64_t window;
    float decay;
} plain_learning;

typedef struct {
    sk_wiring wiring;
    sk_network_spec spec;
    bool is_tick;
    uint64_t step;
    sk_input *inputs;
    size_t input_count;

    bool *fired; /* in the latest step */
    uint32_t *spikes, spike_count;

    float *membrane, *baseline, *gains, *first_gains; /* a gain for every edge */
    uint8_t *wait;

    double *u, *g, *drive, *rate, *pause, leak, fade;
    uint64_t *awake_at;
    int64_t *arriving;
    bool *silenced, *sent; /* `sent` is a ring of delay + 1 rows */
    uint32_t delay;

    plain_learning learning;
    plain_readout readouts[SK_MAX_READOUTS];
} plain;

uint32_t plain_random(uint64_t seed, uint32_t stream, uint64_t step, uint32_t index);

plain *plain_create(const sk_wiring *wiring, const sk_network_spec *spec);
void plain_reset(plain *net, uint64_t seed, bool keep_gains);
void plain_step(plain *net);
double plain_sample(const plain *net, const char *variable, uint32_t neuron);

void plain_set_learning(plain *net, const sk_learning_rule *rule, const uint32_t *edges, size_t count);
void plain_set_readout(plain *net, uint32_t slot, const sk_readout_spec *spec);
void plain_watch(plain *net);
void plain_reward(plain *net, double reward);
float plain_weight(const sk_matrix_spec *matrix, size_t index);
float *plain_product(const sk_matrix_spec *matrix, const float *rates, uint32_t columns);

#endif
