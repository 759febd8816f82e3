/* exp_lif on the CPU, a step at a time. The network owns the cells; what is derived from the inputs lasts for
 * one slice, in the lane's scratch memory. Threads share out the cells for the sweep, and the neurons for
 * delivery. */
#include "kernels/cpu/exp_lif/cells.h"
#include "kernels/cpu/exp_lif/loops.h"
#include "kernels/cpu/run.h"
#include "kernels/cpu/team.h"

#define PRUNE_EVERY 1024

typedef struct {
    uint64_t *chances;
    uint32_t *driven, driven_count; /* the neurons with a Poisson rate */
    bool biased;
} stimuli;

_Static_assert(sizeof(uint64_t) + sizeof(uint32_t) <= SK_CPU_SCRATCH_PER_ROW,
               "a row's stimuli fit in the scratch memory");

static void gather_stimuli(const sk_network *network, const sk_cpu_run *run, stimuli *now) {
    sk_cells *cells = network->own;
    const sk_inputs *inputs = &network->inputs.host;
    const sk_lif_row *rows = inputs->combined;
    now->chances = run->scratch;
    now->driven = (uint32_t *)(now->chances + inputs->row_count);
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
    const sk_lif_row *rows = inputs->combined;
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
    sk_neuron_set sorter = sk_neuron_set_at(cells->sets, model->delay + 1, cells->neurons);
    sk_neuron_set sent = sk_cells_in_flight(cells, model->delay);
    for (uint32_t k = 0; k < spikes; k++) {
        uint32_t neuron = cells->neuron_of[fired[k]];
        sk_rank_word word = inputs->index[neuron / 32];
        sk_lif_row row = sk_rank_has(word, neuron)
                             ? ((const sk_lif_row *)inputs->combined)[sk_rank_of(word, neuron)]
                             : sk_lif_plain_row(model);
        cells->stored_u[neuron] = model->reset;
        cells->stored_g[neuron] = 0;
        cells->hold[neuron] = row.hold;
        sk_cells_freeze(cells, neuron);
        sk_neuron_set_add(sorter, neuron);
        if (!row.silenced)
            sk_neuron_set_add(sent, neuron);
    }
    if (spikes)
        sk_neuron_set_drain(sorter, fired);
}

/* The neurons that this step's spikes have reached. */
typedef struct {
    int64_t *arriving;
    uint32_t *neurons, count;
} arrivals;

static inline void arrive(arrivals *reached, const sk_wiring *wiring, uint32_t edge) {
    uint32_t target = wiring->targets[edge];
    int64_t before = reached->arriving[target];
    reached->neurons[reached->count] = target;
    reached->count += before == 0;
    reached->arriving[target] = (before | 1) + 2 * wiring->weights[edge];
}

/* Sums the weights that the sources in cells->list send to these neurons, and returns how many they reach. */
static uint32_t sum_arrivals(const sk_cells *cells, sk_wiring wiring, uint32_t sources, sk_range own,
                             uint32_t *neurons) {
    arrivals reached = {cells->arriving, neurons, 0};
    sk_own_edges listed;
    listed.count = 0;
    for (uint32_t k = 0; k < sources; k++) {
        uint32_t edge = wiring.indptr[cells->list[k]], end = wiring.indptr[cells->list[k] + 1];
        if (k + 1 < sources)
            __builtin_prefetch(wiring.targets + wiring.indptr[cells->list[k + 1]]);
        for (; own.count == wiring.neurons && edge < end; edge++)
            arrive(&reached, &wiring, edge);
        while (edge < end) {
            edge = sk_take_own_edges(&listed, own, wiring.targets, edge, end);
            for (bool many = sk_own_edges_are_many(&listed); many && listed.count;)
                arrive(&reached, &wiring, listed.edges[--listed.count]);
        }
    }
    while (listed.count)
        arrive(&reached, &wiring, listed.edges[--listed.count]);
    return reached.count;
}

/* Only one thread can make cells. Without `may_add`, it leaves the neurons that have none, and returns how
 * many. */
static uint32_t receive(sk_cells *cells, uint32_t *neurons, uint32_t count, bool may_add) {
    uint32_t left = 0;
    for (uint32_t k = 0; k < count; k++) {
        uint32_t neuron = neurons[k];
        if (!may_add && cells->cell_of[neuron] == SK_NO_CELL) {
            neurons[left++] = neuron;
            continue;
        }
        int64_t weights = (cells->arriving[neuron] - 1) / 2;
        cells->arriving[neuron] = 0;
        uint32_t cell = sk_cells_touch(cells, neuron);
        if (weights == 0 || isnan(cells->u[cell]))
            continue;
        double g = cells->parked[cell] ? cells->stored_g[neuron] : cells->g[cell];
        cells->g[cell] = g + (double)weights * cells->model->per_synapse;
        if (cells->parked[cell])
            cells->parked[cell] = false;
    }
    return left;
}

/* A frozen cell's NaN swallows it. */
static void kick(void *context, uint32_t neuron, double amount) {
    sk_cells *cells = context;
    cells->u[sk_cells_touch(cells, neuron)] += amount;
}

static void sample(const sk_cells *cells, const sk_slice *slice, double *values) {
    for (uint32_t k = 0; k < slice->probe_count; k++) {
        uint32_t neuron = slice->probes[k], cell = cells->cell_of[neuron];
        bool stored = cell == SK_NO_CELL || cells->hold[neuron];
        sk_lif_cell state = {stored ? cells->stored_u[neuron] : cells->u[cell],
                             stored || cells->parked[cell] ? cells->stored_g[neuron] : cells->g[cell],
                             cells->hold[neuron]};
        values[k] = sk_lif_sample(cells->model, &state, slice->traced);
    }
}

typedef struct {
    sk_cpu_run *run;
    sk_network *network;
    sk_cells *cells;
    sk_cpu_lif_loops loops;
    stimuli stimuli;
    sk_team_spikes found;
    sk_range left[SK_MAX_TEAM]; /* in cells->reached: each member's neurons that have no cell yet */
    uint32_t spikes, sources;
    bool goes_on;
} stepping;

static void begin_step(sk_cells *cells) {
    if (++cells->steps_since_pruning % PRUNE_EVERY == 0)
        sk_cells_prune(cells);
    thaw(cells);
}

static sk_range sweep(const stepping *now, sk_range own) {
    const sk_cells *cells = now->cells;
    uint32_t first = own.first, *fired = now->run->fired + first;
    uint32_t spikes = now->loops.sweep(cells->model, cells->u + first, cells->g + first,
                                       now->stimuli.biased ? cells->bias + first : NULL,
                                       (uint32_t)sk_round_up(own.count, SK_CPU_LIF_GROUP), fired);
    for (uint32_t k = 0; k < spikes; k++)
        fired[k] += first;
    return (sk_range){first, spikes};
}

static void send_spikes(void *context) {
    stepping *now = context;
    sk_cells *cells = now->cells;
    now->spikes = sk_join_spikes(&now->found, now->run->fired);
    fire(cells, &now->network->inputs.host, now->run->fired, now->spikes);
    sk_cpu_phase(now->run, "sweep");
    now->sources = sk_neuron_set_drain(sk_cells_in_flight(cells, 0), cells->list);
    cells->due = cells->due == cells->model->delay ? 0 : cells->due + 1;
}

static void end_step(void *context) {
    stepping *now = context;
    sk_cpu_run *run = now->run;
    sk_cells *cells = now->cells;
    for (uint32_t k = 0; k < now->found.members; k++)
        receive(cells, cells->reached + now->left[k].first, now->left[k].count, true);
    sk_cpu_phase(run, "deliver");
    uint32_t hits = now->loops.draw_poisson(now->network->seed, run->step, now->stimuli.driven,
                                            now->stimuli.chances, now->stimuli.driven_count, cells->list);
    for (uint32_t k = 0; k < hits; k++)
        kick(cells, cells->list[k], cells->model->per_event);
    sk_cpu_deliver_events(&now->network->inputs.host, run->step, kick, cells);
    sk_cpu_phase(run, "inputs");
    if (run->sample)
        sample(cells, &run->lane->slice, run->sample);
    if ((now->goes_on = sk_cpu_end_step(run, now->spikes)))
        begin_step(cells);
}

static void work(sk_team *team, uint32_t member, void *context) {
    stepping *now = context;
    sk_cells *cells = now->cells;
    sk_range own = sk_team_range(team, member, cells->neurons);
    uint32_t first = own.first + member, *reached = cells->reached + first; /* each list has a spare place */
    if (!member)
        now->found.members = sk_team_size(team);
    do {
        now->found.lists[member] = sweep(now, sk_team_range(team, member, cells->count));
        sk_team_wait(team, send_spikes);
        uint32_t count =
            now->sources ? sum_arrivals(cells, now->network->graph->wiring, now->sources, own, reached) : 0;
        now->left[member] = (sk_range){first, receive(cells, reached, count, false)};
        sk_team_wait(team, end_step);
    } while (now->goes_on);
}

static sk_status run_slice(sk_lane *lane, void *run) {
    sk_network *network = lane->network;
    stepping now = {run, network, network->own, sk_cpu_lif_loops_for(lane->device), .spikes = 0};
    sk_cells_refresh(network);
    now.cells->ahead = true;
    gather_stimuli(network, run, &now.stimuli);
    begin_step(now.cells);
    sk_team_run(lane, sk_team_limit(lane->device, now.cells->neurons), work, &now);
    if (now.stimuli.biased)
        clear_biases(now.cells, &network->inputs.host);
    return SK_OK;
}

const sk_stepper sk_cpu_exp_lif = {
    .attach = sk_cells_attach,
    .detach = sk_cells_detach,
    .run = run_slice,
    .write_back = sk_cells_write_back,
};
