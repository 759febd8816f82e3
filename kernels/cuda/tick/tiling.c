#include "kernels/cuda/tick/tiling.h"

/* Work is counted in edges. A hub's edges are added one after another, so its tile gets few other neurons. */
#define WORK_OF_A_NEURON 32
#define WORK_OF_A_SERIAL_EDGE 30

void sk_tick_weigh_bands(const sk_wiring *wiring, const uint32_t *in_degrees, sk_tick_band *bands) {
    for (uint32_t neuron = 0; neuron < wiring->neurons; neuron++) {
        sk_tick_band *band = &bands[neuron / 32];
        band->shared_work +=
            WORK_OF_A_NEURON + in_degrees[neuron] + (wiring->indptr[neuron + 1] - wiring->indptr[neuron]);
        band->in_edges += in_degrees[neuron];
        band->most_in_edges = (uint32_t)sk_max(band->most_in_edges, in_degrees[neuron]);
    }
}

/* Fills each tile in turn until one more band would pass the work allowed or the schedule's limits. */
static uint32_t fill_tiles(const sk_tick_band *bands, uint32_t neurons, sk_tick_schedule schedule,
                           uint64_t work_allowed, sk_tick_tile *tiles) {
    uint32_t count = 0;
    sk_tick_band held = {0};
    for (uint32_t first = 0; first < neurons; first += 32) {
        sk_tick_band band = bands[first / 32];
        held = (sk_tick_band){held.shared_work + band.shared_work, held.in_edges + band.in_edges,
                              (uint32_t)sk_max(held.most_in_edges, band.most_in_edges)};
        bool fits = count > 0 && tiles[count - 1].neurons < SK_TICK_TILE_NEURONS(schedule) &&
                    (schedule == SK_TICK_TILED || held.in_edges < 32 * SK_TICK_CHUNK_WORDS(schedule)) &&
                    held.shared_work + (uint64_t)WORK_OF_A_SERIAL_EDGE * held.most_in_edges <= work_allowed;
        if (!fits) {
            tiles[count++] = (sk_tick_tile){.first_neuron = first};
            held = band;
        }
        tiles[count - 1].neurons += (uint32_t)sk_min(neurons - first, 32);
    }
    return count;
}

uint32_t sk_tick_cut_tiles(const sk_tick_band *bands, uint32_t neurons, sk_tick_schedule schedule,
                           uint32_t wanted, sk_tick_tile *tiles) {
    uint64_t too_little = 0, enough = (uint64_t)SK_MAX_EDGES * (WORK_OF_A_SERIAL_EDGE + 3);
    while (enough - too_little > 1) {
        uint64_t work = too_little + (enough - too_little) / 2;
        *(fill_tiles(bands, neurons, schedule, work, tiles) <= wanted ? &enough : &too_little) = work;
    }
    return fill_tiles(bands, neurons, schedule, enough, tiles);
}
