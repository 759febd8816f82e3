/* Moving the state of exp_lif between a network's arrays and its cells, which live in one buffer. */
#include "kernels/cpu/exp_lif/cells.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/base/carve.h"
#include "kernels/cpu/exp_lif/loops.h"
#include "kernels/cpu/team.h"

static size_t cell_room(const sk_cells *cells) {
    return sk_round_up(cells->neurons, SK_CPU_LIF_GROUP);
}

static size_t set_bytes(const sk_cells *cells) {
    return (cells->model->delay + 2) * sk_neuron_set_words(cells->neurons) * sizeof *cells->sets;
}

static size_t lay_out(sk_cells *cells) {
    sk_carver carver = {.block = cells->memory.data, .alignment = 64};
    size_t room = cell_room(cells);
    cells->cell_of = sk_carve(&carver, room * sizeof *cells->cell_of);
    cells->arriving = sk_carve(&carver, room * sizeof *cells->arriving);
    cells->u = sk_carve(&carver, room * sizeof *cells->u);
    cells->g = sk_carve(&carver, room * sizeof *cells->g);
    cells->bias = sk_carve(&carver, room * sizeof *cells->bias);
    cells->neuron_of = sk_carve(&carver, room * sizeof *cells->neuron_of);
    cells->parked = sk_carve(&carver, room * sizeof *cells->parked);
    cells->frozen = sk_carve(&carver, room * sizeof *cells->frozen);
    cells->list = sk_carve(&carver, (room + 1) * sizeof *cells->list);
    cells->reached = sk_carve(&carver, (room + SK_MAX_TEAM) * sizeof *cells->reached);
    cells->sets = sk_carve(&carver, set_bytes(cells));
    return carver.used;
}

static void clear_cell(sk_cells *cells, size_t cell) {
    cells->u[cell] = NAN;
    cells->g[cell] = 0;
    cells->bias[cell] = -0.0;
    cells->parked[cell] = false;
}

sk_status sk_cells_attach(sk_network *network, sk_error *error) {
    sk_cells *cells = network->own = malloc(sizeof *cells);
    if (!cells)
        return sk_fail_host_memory(error, "a network");
    *cells = (sk_cells){
        .model = (const sk_lif *)&network->constants,
        .neurons = network->graph->wiring.neurons,
        .state_version = network->state_version - 1,
        .stored_u = network->fields[SK_LIF_U].data,
        .stored_g = network->fields[SK_LIF_G].data,
        .hold = network->fields[SK_LIF_HOLD].data,
    };
    SK_TRY(sk_network_buffer(network, NULL, lay_out(cells), &cells->memory, error));
    lay_out(cells);
    for (size_t k = 0; k < cell_room(cells); k++) {
        cells->cell_of[k] = SK_NO_CELL;
        clear_cell(cells, k);
    }
    return SK_OK;
}

void sk_cells_detach(sk_network *network) {
    sk_buffer_free(&((sk_cells *)network->own)->memory);
    free(network->own);
}

static void store(sk_cells *cells, uint32_t cell) {
    uint32_t neuron = cells->neuron_of[cell];
    cells->stored_u[neuron] = cells->u[cell];
    if (!cells->parked[cell])
        cells->stored_g[neuron] = cells->g[cell];
}

void sk_cells_write_back(sk_network *network) {
    sk_cells *cells = network->own;
    if (!cells->ahead || cells->state_version != network->state_version)
        return;
    cells->ahead = false;
    for (uint32_t cell = 0; cell < cells->count; cell++)
        if (cells->hold[cells->neuron_of[cell]] == 0)
            store(cells, cell);
    sk_buffer *in_flight = &network->fields[SK_LIF_IN_FLIGHT];
    uint32_t *planes = memset(in_flight->data, 0, in_flight->bytes);
    for (uint32_t bit = 1; bit <= cells->model->delay; bit++) {
        sk_neuron_set set = sk_cells_in_flight(cells, bit - 1);
        uint32_t count = sk_neuron_set_drain(set, cells->list);
        for (uint32_t k = 0; k < count; k++) {
            sk_neuron_set_add(set, cells->list[k]);
            planes[(size_t)(bit / 32) * cells->neurons + cells->list[k]] |= 1U << bit % 32;
        }
    }
}

static bool same_bits(double a, double b) {
    return a == b && !signbit(a) == !signbit(b);
}

static void load_in_flight(sk_cells *cells, const uint32_t *planes) {
    memset(cells->sets, 0, set_bytes(cells));
    for (uint32_t plane = 0; plane < cells->model->flight_words; plane++)
        for (uint32_t neuron = 0; neuron < cells->neurons; neuron++)
            for (uint32_t bits = *planes++; bits; bits &= bits - 1)
                sk_neuron_set_add(sk_cells_in_flight(cells, plane * 32 + (uint32_t)__builtin_ctz(bits) - 1),
                                  neuron);
}

void sk_cells_refresh(sk_network *network) {
    sk_cells *cells = network->own;
    if (cells->state_version == network->state_version)
        return;
    cells->state_version = network->state_version;
    for (uint32_t cell = 0; cell < cells->count; cell++) {
        cells->cell_of[cells->neuron_of[cell]] = SK_NO_CELL;
        clear_cell(cells, cell);
    }
    cells->count = cells->frozen_count = cells->steps_since_pruning = 0;
    bool rests = sk_lif_rests(cells->model);
    for (uint32_t neuron = 0; neuron < cells->neurons; neuron++) {
        if (cells->hold[neuron])
            sk_cells_freeze(cells, neuron);
        else if (!rests || !same_bits(cells->stored_u[neuron], 0) || !same_bits(cells->stored_g[neuron], 0))
            sk_cells_touch(cells, neuron);
    }
    load_in_flight(cells, network->fields[SK_LIF_IN_FLIGHT].data);
}

/* The last cell takes its place. */
static void give_up(sk_cells *cells, uint32_t cell) {
    uint32_t neuron = cells->neuron_of[cell], last = --cells->count;
    store(cells, cell);
    cells->u[cell] = cells->u[last];
    cells->g[cell] = cells->g[last];
    cells->bias[cell] = cells->bias[last];
    cells->parked[cell] = cells->parked[last];
    cells->neuron_of[cell] = cells->neuron_of[last];
    cells->cell_of[cells->neuron_of[cell]] = cell;
    cells->cell_of[neuron] = SK_NO_CELL;
    clear_cell(cells, last);
}

void sk_cells_prune(sk_cells *cells) {
    const sk_lif *model = cells->model;
    for (uint32_t cell = cells->count; cell-- > 0;) {
        double u = cells->u[cell], g = cells->g[cell];
        if (isnan(u) || !same_bits(g * model->fade, g))
            continue;
        if (cells->bias[cell] == 0 && u <= model->threshold &&
            same_bits(u * model->leak + g * model->couple, u)) {
            give_up(cells, cell);
        } else if (g != 0 && g * model->couple == 0) {
            cells->stored_g[cells->neuron_of[cell]] = g;
            cells->g[cell] = copysign(0, g);
            cells->parked[cell] = true;
        }
    }
}
