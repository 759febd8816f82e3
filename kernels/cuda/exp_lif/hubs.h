/* A graph's longest rows. An SM posts about one input a cycle, so a hub's own block would keep all the others
 * waiting. Instead a hub only says when its spikes are due, and each block adds them for its own neurons. */
#ifndef SPIKED_KERNELS_CUDA_EXP_LIF_HUBS_H
#define SPIKED_KERNELS_CUDA_EXP_LIF_HUBS_H

#include "kernels/graph/graph.h"

SK_BEGIN_C

#define SK_LIF_HUBS 32 /* at most; one for each thread */

typedef struct __attribute__((aligned(8))) {
    uint32_t target;
    int16_t weight;
    uint16_t hub;
} sk_lif_hub_edge;

typedef struct {
    uint32_t least_edges;          /* every row this long is a hub's */
    uint32_t neurons[SK_LIF_HUBS]; /* ascending, then UINT32_MAX */
    const uint32_t *reached;       /* for every 32 neurons, a word for each hub: those that it reaches */
    const sk_lif_hub_edge *edges;  /* by the block of their target */
    const uint32_t *block_starts;
} sk_lif_hubs;

/* `memory` receives what `hubs` points to. */
sk_status sk_lif_find_hubs(sk_graph *graph, uint32_t block_neurons, sk_lif_hubs *hubs, sk_buffer *memory,
                           sk_error *error);

SK_END_C

#endif
