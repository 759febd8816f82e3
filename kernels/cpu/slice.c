/* What every model's slices share on the CPU. A lane owns two sets of output buffers, which only grow, and a
 * slice reserves all it could need before it changes anything. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cpu/run.h"
#include "kernels/cpu/team.h"
#include "kernels/cpu/vector.h"

/* A slice ends early rather than pass these. */
#define MAX_LISTED_SPIKES (1U << 21)
#define MAX_LISTED_STEPS (1U << 18)
#define MAX_STAMPED_STEPS (1U << 12)

typedef struct {
    void *data;
    size_t bytes;
} room;

enum { NEURONS, PER_STEP, SAMPLES, STAMPS, ACTIVE, GROUP_COUNTS, READOUTS, OUTPUT_KINDS };

typedef struct {
    room outputs[2][OUTPUT_KINDS];
    room flags, scratch;
} cpu_lane;

sk_status sk_cpu_open_lane(sk_lane *lane, sk_error *error) {
    lane->own = calloc(1, sizeof(cpu_lane));
    sk_team_pool_count_lanes(lane->device, 1);
    return lane->own ? SK_OK : sk_fail_host_memory(error, "a lane");
}

void sk_cpu_close_lane(sk_lane *lane) {
    cpu_lane *own = lane->own;
    sk_team_pool_count_lanes(lane->device, -1);
    if (!own)
        return;
    for (int side = 0; side < 2; side++)
        for (int kind = 0; kind < OUTPUT_KINDS; kind++)
            free(own->outputs[side][kind].data);
    free(own->flags.data);
    free(own->scratch.data);
    free(own);
}

/* A room that grows loses its contents, and holds zeros. */
static bool reserve(room *space, size_t bytes) {
    if (!space->data || bytes > space->bytes) {
        free(space->data);
        space->data = calloc(bytes + 1, 1);
        space->bytes = bytes;
    }
    return space->data != NULL;
}

static size_t reported_floats(const sk_network *network, const sk_report_spec *report) {
    size_t floats = 0;
    for (unsigned slot = 0; slot < SK_MAX_READOUTS; slot++) {
        floats += report->readouts >> slot & 1 ? network->readouts[slot].matrix.view.outputs : 0;
        floats += report->rates >> slot & 1 ? network->readouts[slot].neuron_count : 0;
    }
    return floats;
}

static bool reserve_outputs(sk_lane *lane, room *outputs) {
    const sk_slice *slice = &lane->slice;
    size_t neurons = lane->network->graph->wiring.neurons;
    size_t listed_steps = slice->spikes ? slice->steps : 0;
    size_t samples = sk_samples_in(lane->network->step, slice->steps, slice->probe_every);
    const size_t bytes[OUTPUT_KINDS] = {
        [NEURONS] = (sk_min(listed_steps * neurons, MAX_LISTED_SPIKES) + neurons) * sizeof(uint32_t),
        [PER_STEP] = listed_steps * sizeof(uint32_t),
        [SAMPLES] = samples * slice->probe_count * sizeof(double),
        [STAMPS] = slice->stamps ? (slice->steps * SK_CPU_STAMPS_PER_STEP + 1) * sizeof(sk_stamp) : 0,
        [ACTIVE] =
            slice->report.active_counts ? sk_active_bytes((uint32_t)neurons, neurons, sizeof(uint64_t)) : 0,
        [GROUP_COUNTS] = slice->report.groups.count * sizeof(uint64_t),
        [READOUTS] = reported_floats(lane->network, &slice->report) * sizeof(float),
    };
    for (int kind = 0; kind < OUTPUT_KINDS; kind++)
        if (!reserve(&outputs[kind], bytes[kind]))
            return false;
    cpu_lane *own = lane->own;
    return reserve(&own->flags, neurons) &&
           reserve(&own->scratch, (size_t)lane->network->inputs.host.row_count * SK_CPU_SCRATCH_PER_ROW);
}

void sk_cpu_stamp(sk_cpu_run *run, const char *phase) {
    uint64_t now = sk_now_ns();
    int core = sched_getcpu();
    run->stamps[run->lane->result->stamp_count++] = (sk_stamp){.phase = phase,
                                                               .sm = core < 0 ? 0 : (uint32_t)core,
                                                               .step = run->step,
                                                               .begin_ns = run->stamped_ns,
                                                               .end_ns = now};
    run->stamped_ns = now;
}

static void begin_step(sk_cpu_run *run) {
    const sk_slice *slice = &run->lane->slice;
    run->sample = slice->probe_count && run->step % slice->probe_every == 0 ? run->next_sample : NULL;
    run->next_sample += run->sample ? slice->probe_count : 0;
}

static void watch(sk_cpu_run *run, uint32_t spikes) {
    for (uint32_t k = 0; k < spikes; k++)
        run->flags[run->fired[k]] = 1;
    sk_cpu_observe(run->lane->network, run->flags);
    for (uint32_t k = 0; k < spikes; k++)
        run->flags[run->fired[k]] = 0;
}

bool sk_cpu_end_step(sk_cpu_run *run, uint32_t spikes) {
    sk_lane *lane = run->lane;
    const sk_slice *slice = &lane->slice;
    sk_result *result = lane->result;
    uint64_t *counts = lane->network->counts.data;
    for (uint32_t k = 0; slice->count && k < spikes; k++)
        counts[run->fired[k]]++;
    if (run->flags)
        watch(run, spikes);
    if (slice->spikes) {
        run->per_step[result->steps] = spikes;
        run->fired += spikes;
    }
    sk_cpu_phase(run, "record");
    result->spike_count += spikes;
    result->steps++;
    run->step++;
    if (result->steps == slice->steps || (slice->spikes && result->spike_count > MAX_LISTED_SPIKES))
        return false;
    begin_step(run);
    return !sk_lane_time_is_up(lane);
}

static void multiply(const sk_cpu_loops *loops, const sk_readout *readout, float *outputs) {
    const sk_matrix_view *matrix = &readout->matrix.view;
    for (uint32_t row = 0; row < matrix->outputs; row++) {
        float sums[SK_MATRIX_PARTIALS];
        loops->partial_sums(matrix, readout->rates.data, row, sums);
        for (int distance = SK_MATRIX_PARTIALS / 2; distance > 0; distance /= 2)
            for (int k = 0; k < distance; k++)
                sums[k] += sums[k + distance];
        outputs[row] = sums[0] + matrix->bias[row];
    }
}

static void report_readouts(sk_lane *lane, float *floats) {
    for (unsigned slot = 0; slot < SK_MAX_READOUTS; slot++) {
        const sk_readout *readout = &lane->network->readouts[slot];
        if (lane->slice.report.readouts >> slot & 1) {
            multiply(sk_cpu_loops_of(lane->device), readout, floats);
            lane->result->readouts[slot].outputs = floats;
            floats += lane->result->readouts[slot].output_count = readout->matrix.view.outputs;
        }
        if (lane->slice.report.rates >> slot & 1 && readout->neuron_count) {
            lane->result->readouts[slot].rates =
                memcpy(floats, readout->rates.data, readout->neuron_count * sizeof *floats);
            floats += lane->result->readouts[slot].rate_count = readout->neuron_count;
        }
    }
}

static sk_active list_active(const uint64_t *counts, uint32_t neurons, void *space) {
    uint64_t bits = 0;
    for (uint32_t neuron = 0; neuron < neurons; neuron++)
        bits |= counts[neuron];
    sk_active active = sk_active_open(space, neurons, sk_count_width(bits));
    for (uint32_t neuron = 0; neuron < neurons; neuron++)
        if (counts[neuron])
            sk_active_add(&active, neuron, counts[neuron]);
    return active;
}

static void report(sk_lane *lane, const room *outputs) {
    const sk_buffer *counts = &lane->network->counts;
    const sk_groups *groups = &lane->slice.report.groups;
    if (lane->slice.report.active_counts)
        lane->result->active =
            list_active(counts->data, lane->network->graph->wiring.neurons, outputs[ACTIVE].data);
    uint64_t *sums = outputs[GROUP_COUNTS].data;
    for (uint32_t group = 0; group < groups->count; group++) {
        sums[group] = 0;
        for (uint32_t k = groups->offsets[group]; k < groups->offsets[group + 1]; k++)
            sums[group] += ((const uint64_t *)counts->data)[groups->members[k]];
    }
    lane->result->group_counts = sums;
    report_readouts(lane, outputs[READOUTS].data);
}

static sk_cpu_run begin_run(sk_lane *lane, const room *outputs) {
    const sk_slice *slice = &lane->slice;
    sk_cpu_run run = {
        .step = lane->network->step,
        .fired = outputs[NEURONS].data,
        .scratch = ((cpu_lane *)lane->own)->scratch.data,
        .lane = lane,
        .per_step = outputs[PER_STEP].data,
        .next_sample = outputs[SAMPLES].data,
        .flags = sk_network_observers(lane->network) ? ((cpu_lane *)lane->own)->flags.data : NULL,
        .stamps = slice->stamps ? outputs[STAMPS].data : NULL,
        .stamped_ns = slice->stamps ? sk_now_ns() : 0,
    };
    lane->result->neurons = slice->spikes ? run.fired : NULL;
    lane->result->per_step = slice->spikes ? run.per_step : NULL;
    lane->result->samples = run.next_sample;
    lane->result->stamps = run.stamps;
    begin_step(&run);
    return run;
}

void sk_cpu_launch(sk_lane *lane) {
    sk_network *network = lane->network;
    sk_slice *slice = &lane->slice;
    room *outputs = ((cpu_lane *)lane->own)->outputs[lane->side];
    if (lane->trap) {
        sk_fail(&lane->result->error, SK_DEVICE_FAILED, "the device failed: a test asked for a trap");
        return;
    }
    sk_slice_limit(slice, slice->stamps ? MAX_STAMPED_STEPS : slice->spikes ? MAX_LISTED_STEPS : UINT64_MAX);
    if (!reserve_outputs(lane, outputs)) {
        sk_fail_host_memory(&lane->result->error, "a step's outputs");
        return;
    }
    sk_cpu_run run = begin_run(lane, outputs);
    if (slice->clear_counts)
        memset(network->counts.data, 0, network->counts.bytes);
    sk_team_pool_count_slices(lane->device, 1);
    sk_status status = slice->steps ? network->stepper->run(lane, &run) : SK_OK;
    sk_team_pool_count_slices(lane->device, -1);
    if (status == SK_OK && lane->result->steps == lane->wanted_steps) {
        report(lane, outputs);
        sk_cpu_phase(&run, "report");
    }
}
