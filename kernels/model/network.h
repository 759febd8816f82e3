/* A network as the runtime and the steppers share it. It owns every buffer here, and borrows its graph and
 * that graph's layout. */
#ifndef SPIKED_KERNELS_MODEL_NETWORK_H
#define SPIKED_KERNELS_MODEL_NETWORK_H

#include "kernels/base/pool.h"
#include "kernels/graph/graph.h"
#include "kernels/model/first_values.h"
#include "kernels/model/input_set.h"
#include "kernels/model/plasticity.h"
#include "kernels/readout/matrix.h"

SK_BEGIN_C

typedef struct sk_network sk_network;

/* A stepper runs one model on one back end. Only `run` is required, and `index_gains` if the model has gains.
 */
typedef struct {
    const sk_layout_kind *layout;

    /* Its own part of a network, in network->own. `detach` is called whenever that is set. */
    sk_status (*attach)(sk_network *network, sk_error *error);
    void (*detach)(sk_network *network);

    /* Builds the means to find an edge's place among these ascending edges with gains. */
    sk_status (*index_gains)(sk_network *network, const uint32_t *edges, size_t count, sk_buffer *index,
                             sk_error *error);

    /* Advances lane->network. `run` is an sk_cpu_run or an sk_cuda_call. The back end does all that is not
     * particular to the model. */
    sk_status (*run)(sk_lane *lane, void *run);

    /* For a kernel that can find a fault in the state: turns the word that it left into the slice's error. */
    void (*explain_fault)(sk_lane *lane, uint64_t fault);

    /* For a stepper that keeps the state in a form of its own: brings network->fields up to date. */
    void (*write_back)(sk_network *network);

    /* For batches. `allow_overlap` lets the network's slices run beside those of another on its graph, and
     * returns false if the device has no room for that. */
    const struct sk_block_trials_ops *block_trials;
    bool (*allow_overlap)(sk_network *network);

    /* For networks that cannot all share a slice, though they are on one graph. The second blocks. */
    bool (*can_share)(const sk_network *first, const sk_network *other);
    void (*prepare_to_share)(sk_network *network);

    const struct sk_instance_ops *instance; /* for described networks */
} sk_stepper;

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

/* What a network's slices on a CPU have shown, which decides how many threads the next is worth. */
typedef struct {
    double alone_step_ns, latest_team_step_ns;
    double team_step_ns; /* the better of the last two slices, since one may be slow by chance */
    uint64_t team_slice_ns, alone_until_ns;
    uint64_t rest_ns;     /* the last time alone, which doubles while teams keep failing to gain */
    uint32_t team_slices; /* since the last on one thread */
} sk_team_record;

struct sk_network {
    sk_graph *graph;
    sk_account *account;
    const sk_model *model;
    const sk_stepper *stepper;
    void *layout, *own; /* the stepper's */
    sk_params params;
    sk_constants constants;
    uint64_t first_step, step, seed;

    struct sk_instance *instance; /* a described network's fields and wiring; otherwise NULL */
    sk_buffer *fields;            /* one for each of the model's */
    sk_firsts firsts;
    sk_buffer counts; /* u64 per neuron */

    sk_input_set inputs;
    sk_gains gains;
    sk_learning learning;
    sk_readout readouts[SK_MAX_READOUTS];

    /* For steppers that keep a form of their own: it rises when the state is reset, written or moved to
     * another step. */
    uint64_t state_version;

    sk_team_record team;
    bool is_prepared_to_share;
};

/* A buffer on the network's device, charged to its account. */
static inline sk_status sk_network_buffer(const sk_network *network, const void *from, size_t bytes,
                                          sk_buffer *buffer, sk_error *error) {
    return sk_buffer_create(network->graph->device, network->account, from, bytes, buffer, error);
}

static inline sk_pool sk_network_pool(const sk_network *network) {
    sk_pool pool = {network->graph->device, network->account, NULL};
    return pool;
}

/* How many learning edges and smoothed rates must see every step's spikes. */
static inline size_t sk_network_observers(const sk_network *network) {
    size_t count = network->learning.count;
    for (size_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        count += network->readouts[slot].neuron_count;
    return count;
}

SK_END_C

#endif
