/* The tick model on the CPU. It works in the network's own arrays, and keeps nothing between slices. */
#include "kernels/cpu/calendar.h"
#include "kernels/cpu/run.h"
#include "kernels/cpu/vector.h"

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

static void add_noise(const sk_network *network, sk_tick_noise noise, uint64_t step, float *membrane) {
    for (uint32_t first = 0; first < noise.kicks; first += 4) {
        sk_philox_block block = sk_philox(network->seed, SK_STREAM_NOISE, step, first / 4);
        for (uint32_t k = 0; k < 4 && first + k < noise.kicks; k++) {
            uint32_t neuron = sk_below(block.word[k], network->graph->wiring.neurons);
            membrane[neuron] = sk_tick_add(membrane[neuron], noise.kick);
        }
    }
}

static void add_drives(const sk_inputs *inputs, uint64_t step, float *membrane) {
    uint32_t values_at[SK_MAX_INPUTS];
    if (inputs->term_start[inputs->row_count] == 0)
        return;
    for (uint32_t source = 0; source < inputs->source_count; source++)
        values_at[source] = sk_source_values_at(&inputs->sources[source], step);
    for (uint32_t row = 0; row < inputs->row_count; row++) {
        float *cell = &membrane[inputs->neurons[row]];
        for (uint32_t k = inputs->term_start[row]; k < inputs->term_start[row + 1]; k++) {
            sk_term term = inputs->terms[k];
            if (values_at[term.source] != SK_SOURCE_OFF)
                *cell = sk_tick_add(*cell, inputs->values[values_at[term.source] + term.column]);
        }
    }
}

static void add_event(void *membrane, uint32_t neuron, double amount) {
    float *cell = (float *)membrane + neuron;
    *cell = sk_tick_add(*cell, amount);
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

__attribute__((always_inline)) static inline void
send_rows(const sk_network *network, sk_tick model, const uint32_t *fired, uint32_t spikes, float *membrane) {
    const sk_wiring wiring = network->graph->wiring;
    const uint32_t *gain_starts = network->gains.index.data, *gain_edges = network->gains.edges;
    const float *gains = network->gains.values.data;
    for (uint32_t k = 0; k < spikes; k++) {
        prefetch_rows(&wiring, gain_starts, fired + k, spikes - k);
        uint32_t source = fired[k], edge = wiring.indptr[source], end = wiring.indptr[source + 1];
        uint32_t place = gain_starts ? gain_starts[source] : 0,
                 last = gain_starts ? gain_starts[source + 1] : 0;
        for (; place < last; edge++)
            send(&model, &wiring, edge, edge == gain_edges[place] ? gains[place++] : 1, membrane);
        for (; edge < end; edge++)
            send(&model, &wiring, edge, 1, membrane);
    }
}

static void deliver(const sk_network *network, const uint32_t *fired, uint32_t spikes, float *membrane) {
    const sk_tick *model = (const sk_tick *)&network->constants;
    if (network->graph->wiring.edges == 0)
        return;
    /* Seeing that the two are one value, the compiler makes the floor a maximum rather than a branch. */
    sk_tick usual = *model;
    usual.keep_above = usual.floor;
    if (model->keep_above == model->floor)
        send_rows(network, usual, fired, spikes, membrane);
    else
        send_rows(network, *model, fired, spikes, membrane);
}

static sk_status run_slice(sk_lane *lane, void *context) {
    sk_cpu_run *run = context;
    const sk_network *network = lane->network;
    const sk_tick *model = (const sk_tick *)&network->constants;
    const sk_inputs *inputs = &network->plan.inputs;
    const sk_cpu_loops *loops = sk_cpu_loops_of(lane->device);
    sk_cpu_tick_state state = {network->state[SK_TICK_MEMBRANE].data, network->state[SK_TICK_REFRACTORY].data,
                               network->state[SK_TICK_BASELINE].data};
    sk_tick_noise noise = sk_tick_noise_now(model, inputs);
    sk_calendar calendar;
    sk_calendar_open(&calendar, &network->plan, run->step, run->scratch);
    uint32_t spikes;
    do {
        add_noise(network, noise, run->step, state.membrane);
        add_drives(inputs, run->step, state.membrane);
        sk_calendar_deliver(&calendar, run->step, add_event, state.membrane);
        sk_cpu_phase(run, "inputs");
        spikes = loops->sweep_tick(model, state, 0, network->graph->wiring.neurons, run->fired);
        sk_cpu_phase(run, "sweep");
        deliver(network, run->fired, spikes, state.membrane);
        sk_cpu_phase(run, "deliver");
        for (uint32_t k = 0; run->sample && k < lane->slice.probe_count; k++)
            run->sample[k] = state.membrane[lane->slice.probes[k]];
    } while (sk_cpu_end_step(run, spikes));
    return SK_OK;
}

const sk_stepper sk_cpu_tick = {.index_gains = index_gains, .run = run_slice};
