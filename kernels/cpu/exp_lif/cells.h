/* The state of exp_lif in the form that the CPU steps, owned by its network.
 *
 * Most of a brain is at rest, so only neurons that can change have a cell, and the cells lie side by side for
 * a vector loop. The network's arrays hold all the holds, and whichever of u and g a cell does not:
 *  - without a cell, a neuron is at a fixed point of the step;
 *  - a frozen neuron's cell has a u of NaN, which never fires;
 *  - a g that has decayed until it no longer moves or matters is parked, and the cell has a zero of the same
 *    sign. It would stay subnormal for ever, which many processors multiply very slowly. */
#ifndef SPIKED_KERNELS_CPU_EXP_LIF_CELLS_H
#define SPIKED_KERNELS_CPU_EXP_LIF_CELLS_H

#include <math.h>

#include "kernels/cpu/exp_lif/neuron_set.h"
#include "kernels/model/exp_lif/exp_lif.h"
#include "kernels/model/network.h"

#define SK_NO_CELL UINT32_MAX

typedef struct {
    sk_buffer memory;
    const sk_lif *model;
    uint32_t neurons;
    uint64_t state_version; /* that the cells were made from */
    bool ahead;             /* of the network's arrays */

    /* By neuron. The first three are the network's. */
    double *stored_u, *stored_g;
    uint32_t *hold, *cell_of;
    int64_t *arriving; /* 0, or twice the sum of this step's weights plus 1 */

    /* By cell. Those past `count` have a u of NaN. */
    uint32_t count;
    double *u, *g, *bias; /* no bias is -0, which changes no sum */
    uint32_t *neuron_of;
    bool *parked;

    uint32_t *frozen, frozen_count;
    uint32_t *list, *reached; /* room for every neuron, and one more for each thread */
    uint64_t *sets;           /* a ring of delay + 1 for spikes in flight, and one for sorting */
    uint32_t due;             /* the set whose spikes arrive in this step */
    uint32_t steps_since_pruning;
} sk_cells;

/* A stepper's attach, detach and write_back. */
sk_status sk_cells_attach(sk_network *network, sk_error *error);
void sk_cells_detach(sk_network *network);
void sk_cells_write_back(sk_network *network);

/* Makes the cells from the network's arrays, if those have been changed. */
void sk_cells_refresh(sk_network *network);

/* Gives up the cells that have come to rest, and parks. */
void sk_cells_prune(sk_cells *cells);

/* The spikes that arrive `ahead` steps after this one. */
static inline sk_neuron_set sk_cells_in_flight(const sk_cells *cells, uint32_t ahead) {
    return sk_neuron_set_at(cells->sets, (cells->due + ahead) % (cells->model->delay + 1), cells->neurons);
}

static inline uint32_t sk_cells_touch(sk_cells *cells, uint32_t neuron) {
    if (cells->cell_of[neuron] == SK_NO_CELL) {
        uint32_t cell = cells->cell_of[neuron] = cells->count++;
        cells->neuron_of[cell] = neuron;
        cells->u[cell] = cells->stored_u[neuron];
        cells->g[cell] = cells->stored_g[neuron];
    }
    return cells->cell_of[neuron];
}

/* Its stored u and g are up to date. */
static inline void sk_cells_freeze(sk_cells *cells, uint32_t neuron) {
    uint32_t cell = sk_cells_touch(cells, neuron);
    cells->u[cell] = NAN;
    cells->g[cell] = 0;
    cells->parked[cell] = false;
    cells->frozen[cells->frozen_count++] = neuron;
}

#endif
