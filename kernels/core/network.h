/* A network owns every buffer here, and borrows its graph and that graph's layout. */
#ifndef SPIKED_KERNELS_CORE_NETWORK_H
#define SPIKED_KERNELS_CORE_NETWORK_H

#include "kernels/core/graph.h"
#include "kernels/core/plan.h"
#include "kernels/model/plasticity.h"
#include "kernels/readout/matrix.h"

SK_BEGIN_C

typedef struct {
    size_t count;
    uint32_t *edges;         /* host, ascending */
    sk_buffer values, first; /* f32 in that order: now, and as last set */
    sk_buffer index;         /* from sk_stepper.index_gains */
} sk_gains;

typedef struct {
    uint32_t source, target;
    uint32_t gain; /* its place in sk_gains */
} sk_learning_edge;

typedef struct {
    size_t count;
    uint32_t *edges; /* host, ascending */
    sk_stdp rule;
    sk_buffer pairings, ends; /* ends holds sk_learning_edge */
    sk_buffer traces, source_ages, target_ages;
} sk_learning;

typedef struct {
    uint32_t neuron_count; /* 0 for an empty slot */
    uint32_t *host_neurons;
    double tau_ms;
    sk_smoothing smoothing;
    sk_buffer neurons;
    sk_buffer rates; /* f32, padded with zeros to a multiple of SK_MATRIX_RUN */
    sk_matrix matrix;
} sk_readout;

struct sk_network {
    sk_graph *graph;
    sk_account *account;
    const sk_model *model;
    const sk_stepper *stepper;
    void *layout, *own; /* the stepper's */
    sk_params params;
    sk_constants constants;
    uint64_t first_step, step, seed;
    float *given_baseline;

    size_t state_count;
    sk_state_spec state_specs[SK_MAX_STATE_ARRAYS];
    sk_buffer state[SK_MAX_STATE_ARRAYS];
    sk_buffer counts; /* u64 per neuron */

    sk_plan plan;
    sk_buffer plan_copy;
    sk_gains gains;
    sk_learning learning;
    sk_readout readouts[SK_MAX_READOUTS];

    /* For steppers that keep something derived: these rise when the state is reset, written or moved to
     * another step, and when the plan's rows are replaced. */
    uint64_t state_version, plan_version;
};

/* A buffer on the network's device, charged to its account. */
sk_status sk_network_buffer(sk_network *network, const void *from, size_t bytes, sk_buffer *buffer,
                            sk_error *error);

/* Call it before reading network->state, or raising state_version. */
void sk_network_write_back(sk_network *network);

void sk_gains_free(sk_gains *gains);
void sk_learning_free(sk_learning *learning);
void sk_readout_free(sk_readout *readout);

/* Whether anything must see every step's spikes. */
bool sk_network_watches_spikes(const sk_network *network);

/* The `push` of sk_stdp_reward. A reward of 0 must be skipped instead. */
double sk_learning_push(const sk_learning *learning, double reward);

SK_END_C

#endif
