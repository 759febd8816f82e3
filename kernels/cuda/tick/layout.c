#include "kernels/cuda/tick/layout.h"

#include <stdlib.h>

#include "kernels/cuda/tick/tiling.h"

/* Less work than this is quicker in one block than behind a barrier. */
#define NEURONS_WORTH_A_BLOCK 1024
#define EDGES_WORTH_A_BLOCK 16384

/* What is built on the host. */
typedef struct {
    uint32_t *in_degrees;
    uint32_t *next; /* by neuron: the position of its next incoming edge */
    sk_tick_band *bands;
    sk_tick_tile *tiles;
    uint32_t *in_ends;
    int16_t *weights;
} host_arrays;

static uint32_t choose_blocks(const sk_wiring *wiring, uint32_t most) {
    uint64_t worth =
        sk_max(sk_ceil_div(wiring->neurons, NEURONS_WORTH_A_BLOCK), wiring->edges / EDGES_WORTH_A_BLOCK);
    return (uint32_t)sk_min(sk_min(worth, sk_ceil_div(wiring->neurons, 32)),
                            sk_min(most, SK_CUDA_MAX_BLOCKS));
}

/* Gives each tile whole words, and each neuron its span of them. Returns the words in all. */
static uint32_t place_tiles(host_arrays *host, uint32_t tile_count) {
    uint32_t words = 0;
    for (sk_tick_tile *tile = host->tiles; tile < host->tiles + tile_count; tile++) {
        uint32_t used = 0;
        for (uint32_t neuron = tile->first_neuron; neuron < tile->first_neuron + tile->neurons; neuron++) {
            host->next[neuron] = words * 32 + used;
            host->in_ends[neuron] = used += host->in_degrees[neuron];
        }
        tile->first_word = words;
        tile->words = used / 64 * 2 + 2;
        words += tile->words;
    }
    return words;
}

static sk_status choose_tiles(sk_graph *graph, sk_tick_schedule schedule, host_arrays *host,
                              sk_tick_layout *layout, sk_error *error) {
    const sk_cuda_device *card = sk_cuda_device_of(graph->device);
    sk_tick_fit fit;
    SK_TRY(sk_cuda_check(sk_tick_prepare(schedule, card, &fit), "loading kernels", error));
    uint32_t blocks = choose_blocks(&graph->wiring, fit.blocks_per_sm * card->sms),
             most_neurons = SK_TICK_TILE_NEURONS(schedule);
    uint64_t roomy_tiles = sk_ceil_div(graph->wiring.neurons, most_neurons * 7 / 8); /* they differ in size */
    uint32_t wanted = schedule != SK_TICK_TILED ? blocks : (uint32_t)sk_round_up(roomy_tiles, blocks);
    layout->schedule = schedule;
    layout->addend_room = fit.addend_room;
    layout->tile_count = sk_tick_cut_tiles(host->bands, graph->wiring.neurons, schedule, wanted, host->tiles);
    layout->blocks = (uint32_t)sk_min(blocks, layout->tile_count);
    layout->words = place_tiles(host, layout->tile_count);
    return SK_OK;
}

static bool can_pin(const host_arrays *host, const sk_tick_layout *layout) {
    for (uint32_t tile = 0; tile < layout->tile_count; tile++)
        if (host->tiles[tile].words > SK_TICK_CHUNK_WORDS(layout->schedule))
            return false;
    return layout->tile_count == layout->blocks;
}

static sk_status build(sk_graph *graph, host_arrays *host, sk_tick_layout *layout, sk_error *error) {
    const sk_wiring *wiring = &graph->wiring;
    sk_device *device = graph->device;
    size_t neurons = wiring->neurons, edges = wiring->edges;
    SK_TRY(sk_cuda_select(device, error));
    host->in_degrees = calloc(neurons, sizeof *host->in_degrees);
    host->next = malloc(neurons * sizeof *host->next);
    host->tiles = malloc((neurons / 32 + 1) * sizeof *host->tiles);
    host->bands = calloc(neurons / 32 + 1, sizeof *host->bands);
    host->in_ends = malloc(neurons * sizeof *host->in_ends);
    layout->host_positions = malloc((edges + 1) * sizeof *layout->host_positions);
    if (!host->in_degrees || !host->next || !host->bands || !host->tiles || !host->in_ends ||
        !layout->host_positions)
        return sk_fail_host_memory(error, "the graph's transpose");
    for (size_t edge = 0; edge < edges; edge++)
        host->in_degrees[wiring->targets[edge]]++;
    sk_tick_weigh_bands(wiring, host->in_degrees, host->bands);
    SK_TRY(choose_tiles(graph, SK_TICK_PINNED, host, layout, error));
    if (!can_pin(host, layout))
        SK_TRY(choose_tiles(graph, SK_TICK_PINNED_WIDE, host, layout, error));
    if (!can_pin(host, layout))
        SK_TRY(choose_tiles(graph, SK_TICK_TILED, host, layout, error));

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
    SK_TRY(sk_buffer_create(device, account, host->in_ends, neurons * sizeof *host->in_ends, &layout->in_ends,
                            error));
    SK_TRY(sk_buffer_create(device, account, layout->host_positions, edges * sizeof(uint32_t),
                            &layout->positions, error));
    SK_TRY(sk_buffer_create(device, account, host->weights, positions * sizeof *host->weights,
                            &layout->weights, error));
    return sk_buffer_create(device, account, NULL, 2 * positions / 8, &layout->bits, error);
}

static sk_status build_layout(sk_graph *graph, void *layout, sk_error *error) {
    host_arrays host = {0};
    sk_status status = build(graph, &host, layout, error);
    free(host.in_degrees);
    free(host.next);
    free(host.bands);
    free(host.tiles);
    free(host.in_ends);
    free(host.weights);
    return status;
}

static void release_layout(void *layout) {
    sk_tick_layout *own = layout;
    free(own->host_positions);
    sk_buffer_free(&own->tiles);
    sk_buffer_free(&own->in_ends);
    sk_buffer_free(&own->positions);
    sk_buffer_free(&own->weights);
    sk_buffer_free(&own->bits);
}

const sk_layout_kind sk_tick_layout_kind = {sizeof(sk_tick_layout), build_layout, release_layout};
