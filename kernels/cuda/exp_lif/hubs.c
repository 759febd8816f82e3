#include "kernels/cuda/exp_lif/hubs.h"

#include <stdlib.h>

#include "kernels/base/carve.h"

#define LEAST_HUB_EDGES 768 /* a shorter row is posted as soon by its own block */

static uint32_t row_length(const sk_wiring *wiring, uint32_t neuron) {
    return wiring->indptr[neuron + 1] - wiring->indptr[neuron];
}

/* The least length that no more than SK_LIF_HUBS rows reach. */
static uint32_t least_hub_edges(const sk_wiring *wiring) {
    uint32_t longest[SK_LIF_HUBS + 1] = {0}; /* ascending */
    for (uint32_t neuron = 0; neuron < wiring->neurons; neuron++) {
        uint32_t length = row_length(wiring, neuron), place = 0;
        if (length <= longest[0])
            continue;
        for (; place < SK_LIF_HUBS && longest[place + 1] < length; place++)
            longest[place] = longest[place + 1];
        longest[place] = length;
    }
    return (uint32_t)sk_max(longest[0] + 1, LEAST_HUB_EDGES);
}

/* While `base` is NULL it only measures. */
static size_t lay_out(sk_lif_hubs *hubs, uint32_t neurons, uint32_t blocks, size_t edges, char *base) {
    sk_carver carver = {.block = base, .alignment = 128};
    hubs->reached = sk_carve(&carver, edges ? sk_ceil_div(neurons, 32) * SK_LIF_HUBS * sizeof(uint32_t) : 0);
    hubs->edges = sk_carve(&carver, edges * sizeof(sk_lif_hub_edge));
    hubs->block_starts = sk_carve(&carver, (blocks + 2) * sizeof(uint32_t));
    return carver.used;
}

static void place_edges(const sk_wiring *wiring, uint32_t block_neurons, uint32_t blocks, uint32_t count,
                        const sk_lif_hubs *hubs) {
    uint32_t *next = (uint32_t *)hubs->block_starts + 1;
    for (const uint32_t *hub = hubs->neurons; hub < hubs->neurons + count; hub++)
        for (uint32_t edge = wiring->indptr[*hub]; edge < wiring->indptr[*hub + 1]; edge++)
            next[wiring->targets[edge] / block_neurons + 1]++;
    for (uint32_t block = 0; block < blocks; block++)
        next[block + 1] += next[block];
    for (uint32_t hub = 0; hub < count; hub++) {
        const uint32_t *row = &wiring->indptr[hubs->neurons[hub]];
        for (uint32_t edge = row[0]; edge < row[1]; edge++) {
            uint32_t target = wiring->targets[edge];
            ((uint32_t *)hubs->reached)[target / 32 * SK_LIF_HUBS + hub] |= 1U << target % 32;
            ((sk_lif_hub_edge *)hubs->edges)[next[target / block_neurons]++] =
                (sk_lif_hub_edge){target, wiring->weights[edge], (uint16_t)hub};
        }
    }
}

sk_status sk_lif_find_hubs(sk_graph *graph, uint32_t block_neurons, sk_lif_hubs *hubs, sk_buffer *memory,
                           sk_error *error) {
    const sk_wiring *wiring = &graph->wiring;
    uint32_t blocks = (uint32_t)sk_ceil_div(wiring->neurons, block_neurons), count = 0;
    size_t edges = 0;
    hubs->least_edges = blocks > 1 ? least_hub_edges(wiring) : UINT32_MAX;
    for (uint32_t neuron = 0; neuron < wiring->neurons; neuron++) {
        if (row_length(wiring, neuron) >= hubs->least_edges) {
            hubs->neurons[count++] = neuron;
            edges += row_length(wiring, neuron);
        }
    }
    for (uint32_t hub = count; hub < SK_LIF_HUBS; hub++)
        hubs->neurons[hub] = UINT32_MAX;

    size_t bytes = lay_out(hubs, wiring->neurons, blocks, edges, NULL);
    char *draft = calloc(1, bytes);
    if (!draft)
        return sk_fail_host_memory(error, "the graph's layout");
    lay_out(hubs, wiring->neurons, blocks, edges, draft);
    place_edges(wiring, block_neurons, blocks, count, hubs);
    sk_status status = sk_buffer_create(graph->device, graph->account, draft, bytes, memory, error);
    free(draft);
    lay_out(hubs, wiring->neurons, blocks, edges, memory->data);
    return status;
}
