/* exp_lif on the CPU, a step at a time. The network owns the cells; what is derived from the inputs lasts for
 * one slice, in the lane's scratch memory. */
#include "kernels/cpu/calendar.h"
#include "kernels/cpu/cells.h"
#include "kernels/cpu/run.h"
#include "kernels/cpu/vector.h"

#define PRUNE_EVERY 1024

typedef struct {
    sk_calendar calendar;
    uint64_t *chances;
    uint32_t *driven, driven_count; /* the neurons with a Poisson rate */
    bool biased;
} stimuli;

_Static_assert(sizeof(sk_calendar_entry) + sizeof(uint64_t) + sizeof(uint32_t) <= SK_CPU_SCRATCH_PER_ROW,
               "a row's stimuli fit in the scratch memory");

static void gather_stimuli(const sk_network *network, const sk_cpu_run *run, stimuli *now) {
    sk_cells *cells = network->own;
    const sk_inputs *inputs = &network->plan.inputs;
    const sk_lif_row *rows = inputs->settled;
    now->chances = run->scratch;
    sk_calendar_entry *entries = (sk_calendar_entry *)(now->chances + inputs->row_count);
    sk_calendar_open(&now->calendar, &network->plan, run->step, entries);
    now->driven = (uint32_t *)(entries + inputs->row_count);
    now->driven_count = 0;
    now->biased = false;
    for (uint32_t row = 0; row < inputs->row_count; row++) {
        if (rows[row].chance) {
            now->chances[now->driven_count] = rows[row].chance;
            now->driven[now->driven_count++] = inputs->neurons[row];
        }
        if (rows[row].bias != 0) {
            cells->bias[sk_cells_touch(cells, inputs->neurons[row])] = rows[row].bias;
            now->biased = true;
        }
    }
}

static void clear_biases(sk_cells *cells, const sk_inputs *inputs) {
    const sk_lif_row *rows = inputs->settled;
    for (uint32_t row = 0; row < inputs->row_count; row++)
        if (rows[row].bias != 0)
            cells->bias[cells->cell_of[inputs->neurons[row]]] = -0.0;
}

static void thaw(sk_cells *cells) {
    uint32_t kept = 0;
    for (uint32_t k = 0, count = cells->frozen_count; k < count; k++) {
        uint32_t neuron = cells->frozen[k];
        if (--cells->hold[neuron]) {
            cells->frozen[kept++] = neuron;
        } else {
            cells->u[cells->cell_of[neuron]] = cells->stored_u[neuron];
            cells->g[cells->cell_of[neuron]] = cells->stored_g[neuron];
        }
    }
    cells->frozen_count = kept;
}

/* Resets the cells in `fired` and sends their spikes, leaving their neurons there in ascending order. */
static void fire(sk_cells *cells, const sk_inputs *inputs, uint32_t *fired, uint32_t spikes) {
    const sk_lif *model = cells->model;
    sk_sieve sorter = sk_sieve_at(cells->sieves, model->delay + 1, cells->neurons);
    sk_sieve sent = sk_cells_in_flight(cells, model->delay);
    for (uint32_t k = 0; k < spikes; k++) {
        uint32_t neuron = cells->neuron_of[fired[k]];
        sk_rank_word word = inputs->index[neuron / 32];
        sk_lif_row row = sk_rank_has(word, neuron)
                             ? ((const sk_lif_row *)inputs->settled)[sk_rank_of(word, neuron)]
                             : sk_lif_plain_row(model);
        cells->stored_u[neuron] = model->reset;
        cells->stored_g[neuron] = 0;
        cells->hold[neuron] = row.hold;
        sk_cells_freeze(cells, neuron);
        sk_sieve_add(sorter, neuron);
        if (!row.silenced)
            sk_sieve_add(sent, neuron);
    }
    if (spikes)
        sk_sieve_drain(sorter, fired);
}

/* Sums the weights that arrive in this step, and returns how many neurons they reach. */
static uint32_t sum_arrivals(sk_cells *cells, const sk_wiring *wiring) {
    uint32_t sources = sk_sieve_drain(sk_cells_in_flight(cells, 0), cells->list), count = 0;
    uint32_t *reached = cells->reached;
    int64_t *arriving = cells->arriving;
    for (uint32_t k = 0; k < sources; k++) {
        uint32_t end = wiring->indptr[cells->list[k] + 1];
        for (uint32_t edge = wiring->indptr[cells->list[k]]; edge < end; edge++) {
            uint32_t target = wiring->targets[edge];
            int64_t before = arriving[target];
            reached[count] = target;
            count += before == 0;
            arriving[target] = (before | 1) + 2 * wiring->weights[edge];
        }
    }
    cells->due = cells->due == cells->model->delay ? 0 : cells->due + 1;
    return count;
}

static void receive(sk_cells *cells, uint32_t count) {
    for (uint32_t k = 0; k < count; k++) {
        uint32_t neuron = cells->reached[k];
        int64_t weights = (cells->arriving[neuron] - 1) / 2;
        cells->arriving[neuron] = 0;
        uint32_t cell = sk_cells_touch(cells, neuron);
        if (weights == 0 || isnan(cells->u[cell]))
            continue;
        double g = cells->parked[cell] ? cells->stored_g[neuron] : cells->g[cell];
        cells->g[cell] = g + (double)weights * cells->model->per_synapse;
        cells->parked[cell] = false;
    }
}

/* A frozen cell's NaN swallows it. */
static void kick(void *context, uint32_t neuron, double amount) {
    sk_cells *cells = context;
    cells->u[sk_cells_touch(cells, neuron)] += amount;
}

static void sample(const sk_cells *cells, const sk_slice *slice, double *values) {
    for (uint32_t k = 0; k < slice->probe_count; k++) {
        uint32_t neuron = slice->probes[k], cell = cells->cell_of[neuron];
        sk_lif_cell state = {.u = cell == SK_NO_CELL || cells->hold[neuron] ? cells->stored_u[neuron]
                                                                            : cells->u[cell]};
        values[k] = sk_lif_potential(cells->model, &state);
    }
}

static sk_status run_slice(sk_lane *lane, void *context) {
    sk_cpu_run *run = context;
    sk_network *network = lane->network;
    sk_cells *cells = network->own;
    const sk_cpu_loops *loops = sk_cpu_loops_of(lane->device);
    sk_cells_refresh(network);
    cells->ahead = true;
    stimuli now;
    gather_stimuli(network, run, &now);
    uint32_t spikes;
    do {
        if (++cells->steps_since_pruning % PRUNE_EVERY == 0)
            sk_cells_prune(cells);
        thaw(cells);
        spikes = loops->sweep_lif(cells->model, cells->u, cells->g, now.biased ? cells->bias : NULL,
                                  (uint32_t)sk_round_up(cells->count, SK_CPU_LIF_GROUP), run->fired);
        fire(cells, &network->plan.inputs, run->fired, spikes);
        sk_cpu_phase(run, "sweep");
        receive(cells, sum_arrivals(cells, &network->graph->wiring));
        sk_cpu_phase(run, "deliver");
        uint32_t hits = loops->draw_poisson(network->seed, run->step, now.driven, now.chances,
                                            now.driven_count, cells->list);
        for (uint32_t k = 0; k < hits; k++)
            kick(cells, cells->list[k], cells->model->per_event);
        sk_calendar_deliver(&now.calendar, run->step, kick, cells);
        sk_cpu_phase(run, "inputs");
        if (run->sample)
            sample(cells, &lane->slice, run->sample);
    } while (sk_cpu_end_step(run, spikes));
    if (now.biased)
        clear_biases(cells, &network->plan.inputs);
    return SK_OK;
}

const sk_stepper sk_cpu_exp_lif = {
    .attach = sk_cells_attach,
    .detach = sk_cells_detach,
    .run = run_slice,
    .write_back = sk_cells_write_back,
};
