/* The tick model on the CPU. It works in the network's own arrays, and keeps nothing between slices. Each
 * thread changes only its own neurons, so each neuron still gets its input in order. */
#include "kernels/cpu/run.h"
#include "kernels/cpu/team.h"
#include "kernels/cpu/tick/sweep.h"

#define PREFETCH_ROWS 8

/* For each neuron, the place among the gains of its first edge that has one; and then their count. */
static sk_status index_gains(sk_network *network, const uint32_t *edges, size_t count, sk_buffer *index,
                             sk_error *error) {
    const sk_wiring *wiring = &network->graph->wiring;
    SK_TRY(sk_network_buffer(network, NULL, ((size_t)wiring->neurons + 1) * sizeof(uint32_t), index, error));
    uint32_t *starts = index->data, place = 0;
    for (uint32_t neuron = 0; neuron <= wiring->neurons; neuron++) {
        while (place < count && edges[place] < wiring->indptr[neuron])
            place++;
        starts[neuron] = place;
    }
    return SK_OK;
}

/* One thread's neurons. */
typedef struct {
    float *membrane;
    sk_range range;
} share;

static void add(void *context, uint32_t neuron, double amount) {
    const share *own = context;
    if (sk_range_has(own->range, neuron))
        own->membrane[neuron] = sk_tick_add(own->membrane[neuron], amount);
}

static void add_noise(const sk_network *network, sk_tick_noise noise, uint64_t step, share own) {
    for (uint32_t first = 0; first < noise.kicks; first += 4) {
        sk_philox_block block = sk_philox(network->seed, SK_STREAM_NOISE, step, first / 4);
        for (uint32_t k = 0; k < 4 && first + k < noise.kicks; k++)
            add(&own, sk_below(block.word[k], noise.among), noise.kick);
    }
}

static void add_drives(const sk_inputs *inputs, uint64_t step, share own) {
    uint32_t values_at[SK_MAX_INPUTS], first = own.range.first;
    for (uint32_t i = 0; i < inputs->count; i++)
        values_at[i] = sk_input_values_at(&inputs->headers[i], step);
    for (const sk_input_table *table = inputs->tables;
         own.range.count && table < inputs->tables + inputs->table_count; table++)
        for (uint32_t row = table->row_count ? sk_rank_of(table->index[first / 32], first) : 0;
             row < table->row_count && sk_range_has(own.range, table->neurons[row]); row++)
            own.membrane[table->neurons[row]] =
                sk_tick_drive(table, values_at, row, own.membrane[table->neurons[row]]);
}

static inline void send(const sk_tick *model, const sk_wiring *wiring, uint32_t edge, float gain,
                        float *membrane) {
    float *cell = &membrane[wiring->targets[edge]];
    *cell = sk_tick_receive(model, *cell, sk_tick_addend(model, gain, wiring->weights[edge]));
}

/* Rows are short and far apart, so delivery would otherwise wait on memory for each. */
__attribute__((always_inline)) static inline void
prefetch_rows(const sk_wiring *wiring, const uint32_t *gain_starts, const uint32_t *next, uint32_t left) {
    if (left > 2 * PREFETCH_ROWS) {
        __builtin_prefetch(wiring->indptr + next[2 * PREFETCH_ROWS]);
        __builtin_prefetch((gain_starts ? gain_starts : wiring->indptr) + next[2 * PREFETCH_ROWS]);
    }
    if (left > PREFETCH_ROWS) {
        const uint32_t *row = wiring->indptr + next[PREFETCH_ROWS];
        uint32_t last = (uint32_t)sk_min(row[1], row[0] + 32), middle = (row[0] + last) / 2;
        __builtin_prefetch(wiring->targets + row[0]);
        __builtin_prefetch(wiring->targets + middle);
        __builtin_prefetch(wiring->targets + last);
        __builtin_prefetch(wiring->weights + row[0]);
        __builtin_prefetch(wiring->weights + last);
    }
}

__attribute__((always_inline)) static inline void send_listed(const sk_tick *model, const sk_wiring *wiring,
                                                              sk_own_edges *listed, float *membrane) {
    for (uint32_t k = 0, count = listed->count; k < count; k++)
        send(model, wiring, listed->edges[k], 1, membrane);
    listed->count = 0;
}

__attribute__((always_inline)) static inline void
send_rows(const sk_network *network, sk_tick model, const uint32_t *fired, uint32_t spikes, share own) {
    const sk_wiring wiring = network->graph->wiring;
    const uint32_t *gain_starts = network->gains.index.data, *gain_edges = network->gains.edges;
    const float *gains = network->gains.values.data;
    bool alone = own.range.count == wiring.neurons;
    sk_own_edges listed;
    listed.count = 0;
    for (uint32_t k = 0; k < spikes; k++) {
        prefetch_rows(&wiring, gain_starts, fired + k, spikes - k);
        uint32_t source = fired[k], edge = wiring.indptr[source], end = wiring.indptr[source + 1];
        uint32_t place = gain_starts ? gain_starts[source] : 0,
                 last = gain_starts ? gain_starts[source + 1] : 0;
        if (place < last)
            send_listed(&model, &wiring, &listed, own.membrane);
        for (; place < last; edge++) {
            float gain = edge == gain_edges[place] ? gains[place++] : 1;
            if (sk_range_has(own.range, wiring.targets[edge]))
                send(&model, &wiring, edge, gain, own.membrane);
        }
        for (; alone && edge < end; edge++)
            send(&model, &wiring, edge, 1, own.membrane);
        while (edge < end) {
            edge = sk_take_own_edges(&listed, own.range, wiring.targets, edge, end);
            if (sk_own_edges_are_many(&listed))
                send_listed(&model, &wiring, &listed, own.membrane);
        }
    }
    send_listed(&model, &wiring, &listed, own.membrane);
}

static void deliver(const sk_network *network, const uint32_t *fired, uint32_t spikes, share own) {
    const sk_tick *model = (const sk_tick *)&network->constants;
    if (network->graph->wiring.edges == 0)
        return;
    /* Seeing that the two are one value, the compiler makes the floor a maximum rather than a branch. */
    sk_tick usual = *model;
    usual.keep_above = usual.floor;
    if (model->keep_above == model->floor)
        send_rows(network, usual, fired, spikes, own);
    else
        send_rows(network, *model, fired, spikes, own);
}

typedef struct {
    sk_cpu_run *run;
    sk_team_spikes found;
    uint32_t spikes;
    bool goes_on;
} stepping;

static void join_spikes(void *context) {
    stepping *now = context;
    now->spikes = sk_join_spikes(&now->found, now->run->fired);
    sk_cpu_phase(now->run, "sweep");
}

static void end_step(void *context) {
    stepping *now = context;
    sk_cpu_run *run = now->run;
    const sk_network *network = run->lane->network;
    const sk_slice *slice = &run->lane->slice;
    sk_cpu_phase(run, "deliver");
    for (uint32_t k = 0; run->sample && k < slice->probe_count; k++)
        run->sample[k] = sk_value_at(network->model->fields[slice->traced].type,
                                     network->fields[slice->traced].data, slice->probes[k]);
    now->goes_on = sk_cpu_end_step(run, now->spikes);
}

static void work(sk_team *team, uint32_t member, void *context) {
    stepping *now = context;
    sk_cpu_run *run = now->run;
    const sk_network *network = run->lane->network;
    const sk_tick *model = (const sk_tick *)&network->constants;
    const sk_inputs *inputs = &network->inputs.host;
    sk_cpu_tick_state state = {network->fields[SK_TICK_MEMBRANE].data,
                               network->fields[SK_TICK_REFRACTORY].data,
                               network->fields[SK_TICK_BASELINE].data};
    sk_tick_noise noise =
        sk_tick_noise_now(model, network->graph->wiring.neurons, network->inputs.given, inputs->count);
    share own = {state.membrane, sk_team_range(team, member, network->graph->wiring.neurons)};
    uint32_t first = own.range.first;
    if (!member)
        now->found.members = sk_team_size(team);
    do {
        add_noise(network, noise, run->step, own);
        add_drives(inputs, run->step, own);
        sk_cpu_deliver_events(inputs, run->step, add, &own);
        sk_cpu_phase(run, "inputs");
        now->found.lists[member] =
            (sk_range){first, sk_cpu_tick_sweep(run->lane->device, model, state, first,
                                                first + own.range.count, run->fired + first)};
        sk_team_wait(team, join_spikes);
        deliver(network, run->fired, now->spikes, own);
        sk_team_wait(team, end_step);
    } while (now->goes_on);
}

static sk_status run_slice(sk_lane *lane, void *run) {
    sk_team_run(lane, sk_team_limit(lane->device, lane->network->graph->wiring.neurons), work,
                &(stepping){.run = run});
    return SK_OK;
}

const sk_stepper sk_cpu_tick = {.index_gains = index_gains, .run = run_slice};
