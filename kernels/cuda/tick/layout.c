#include "kernels/cuda/tick/layout.h"

#include <stdlib.h>

#include "kernels/cuda/tick/kernel.h"

/* Less work than this is quicker in one block than behind a barrier. */
#define NEURONS_WORTH_A_BLOCK 1024
#define EDGES_WORTH_A_BLOCK 16384
/* Leaves tiles room to differ in size. */
#define MEAN_TILE_NEURONS (SK_TICK_TILE_NEURONS * 7 / 8)

/* What is built on the host. */
typedef struct {
    uint32_t *next; /* by neuron: its incoming edges, then the position of the next one */
    sk_tick_tile *tiles;
    sk_tick_span *spans;
    int16_t *weights;
} draft;

static uint32_t choose_blocks(const sk_wiring *wiring, uint32_t sms) {
    uint64_t worth =
        sk_max(sk_ceil_div(wiring->neurons, NEURONS_WORTH_A_BLOCK), wiring->edges / EDGES_WORTH_A_BLOCK);
    return (uint32_t)sk_min(sk_min(worth, sk_ceil_div(wiring->neurons, 32)), sk_min(sms, SK_CUDA_MAX_BLOCKS));
}

/* Cuts the neurons into about `wanted` tiles of equal work: half of it by neurons, half by edges in and out.
 */
static uint32_t cut_tiles(const sk_wiring *wiring, const uint32_t *in_degrees, uint32_t wanted,
                          sk_tick_tile *tiles) {
    double per_neuron = 2.0 * wiring->edges / wiring->neurons + 1;
    double share = (2.0 * wiring->edges + per_neuron * wiring->neurons) / wanted, work = 0;
    uint32_t count = 0, first = 0;
    for (uint32_t neuron = 0; neuron < wiring->neurons; neuron++) {
        work += per_neuron + in_degrees[neuron] + (wiring->indptr[neuron + 1] - wiring->indptr[neuron]);
        uint32_t end = neuron + 1;
        bool has_its_share = end % 32 == 0 && work >= share * (count + 1) && count + 1 < wanted;
        if (has_its_share || end - first == SK_TICK_TILE_NEURONS || end == wiring->neurons) {
            tiles[count++] = (sk_tick_tile){.first_neuron = first, .neurons = end - first};
            first = end;
        }
    }
    return count;
}

/* Gives each tile whole words, and each neuron its span of them. Returns the words in all. */
static uint32_t place_tiles(draft *host, uint32_t tile_count) {
    uint32_t words = 0;
    for (sk_tick_tile *tile = host->tiles; tile < host->tiles + tile_count; tile++) {
        uint32_t used = 0;
        for (uint32_t neuron = tile->first_neuron; neuron < tile->first_neuron + tile->neurons; neuron++) {
            host->spans[neuron] = (sk_tick_span){used, used + host->next[neuron]};
            host->next[neuron] = words * 32 + used;
            used = host->spans[neuron].end;
        }
        tile->first_word = words;
        tile->words = used / 64 * 2 + 2;
        words += tile->words;
    }
    return words;
}

static sk_status build(sk_graph *graph, draft *host, sk_tick_layout *layout, sk_error *error) {
    const sk_wiring *wiring = &graph->wiring;
    sk_device *device = graph->device;
    size_t neurons = wiring->neurons, edges = wiring->edges;
    SK_TRY(sk_cuda_select(device, error));
    SK_TRY(sk_cuda_check(sk_tick_prepare(sk_cuda_device_of(device)->shared_bytes, &layout->addend_room),
                         "loading kernels", error));

    host->next = calloc(neurons, sizeof *host->next);
    host->tiles = malloc((neurons / 32 + 1) * sizeof *host->tiles);
    host->spans = malloc(neurons * sizeof *host->spans);
    layout->host_positions = malloc((edges + 1) * sizeof *layout->host_positions);
    if (!host->next || !host->tiles || !host->spans || !layout->host_positions)
        return sk_fail_host_memory(error, "the graph's transpose");
    for (size_t edge = 0; edge < edges; edge++)
        host->next[wiring->targets[edge]]++;
    uint32_t blocks = choose_blocks(wiring, sk_cuda_device_of(device)->sms);
    uint32_t tiles_each = (uint32_t)sk_ceil_div(neurons, blocks * MEAN_TILE_NEURONS);
    layout->tile_count = cut_tiles(wiring, host->next, blocks * tiles_each, host->tiles);
    layout->blocks = (uint32_t)sk_min(blocks, layout->tile_count);
    layout->words = place_tiles(host, layout->tile_count);

    layout->snug = layout->tile_count == layout->blocks;
    for (uint32_t tile = 0; tile < layout->tile_count; tile++)
        layout->snug &= host->tiles[tile].words <= SK_TICK_CHUNK_WORDS;

    size_t positions = (size_t)layout->words * 32;
    if (!(host->weights = calloc(positions, sizeof *host->weights)))
        return sk_fail_host_memory(error, "the graph's transpose");
    for (size_t edge = 0; edge < edges; edge++) {
        layout->host_positions[edge] = host->next[wiring->targets[edge]]++;
        host->weights[layout->host_positions[edge]] = wiring->weights[edge];
    }

    sk_account *account = graph->account;
    SK_TRY(sk_buffer_create(device, account, host->tiles, layout->tile_count * sizeof *host->tiles,
                            &layout->tiles, error));
    SK_TRY(
        sk_buffer_create(device, account, host->spans, neurons * sizeof *host->spans, &layout->spans, error));
    SK_TRY(sk_buffer_create(device, account, layout->host_positions, edges * sizeof(uint32_t),
                            &layout->positions, error));
    SK_TRY(sk_buffer_create(device, account, host->weights, positions * sizeof *host->weights,
                            &layout->weights, error));
    return sk_buffer_create(device, account, NULL, 2 * positions / 8, &layout->bits, error);
}

sk_status sk_tick_build_layout(sk_graph *graph, void **layout, sk_error *error) {
    sk_tick_layout *built = calloc(1, sizeof *built);
    if (!built)
        return sk_fail_host_memory(error, "the graph's transpose");
    draft host = {0};
    sk_status status = build(graph, &host, built, error);
    free(host.next);
    free(host.tiles);
    free(host.spans);
    free(host.weights);
    if (status == SK_OK)
        *layout = built;
    else
        sk_tick_free_layout(built);
    return status;
}

void sk_tick_free_layout(void *layout) {
    sk_tick_layout *own = layout;
    free(own->host_positions);
    sk_buffer_free(&own->tiles);
    sk_buffer_free(&own->spans);
    sk_buffer_free(&own->positions);
    sk_buffer_free(&own->weights);
    sk_buffer_free(&own->bits);
    free(own);
}
