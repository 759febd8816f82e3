/* A slice of a described network: each thread runs the stages on its parts, and the last to end a step
 * records it. */
#include <stdlib.h>

#include "kernels/cpu/general/layout.h"
#include "kernels/cpu/run.h"

typedef struct {
    sk_instance *instance;
    sk_layout *layout;
    sk_cpu_run *run;
    sk_probe probes[SK_MAX_PROBES];
    bool has_timed, goes_on;
} slice;

/* ---- Stages ---- */

static void run_on_all(const sk_share *share, const sk_routine *routine, uint32_t first, uint32_t end,
                       uint32_t most) {
    if (first < end)
        sk_machine_begin(share->machine, routine);
    for (; first < end; first += most)
        sk_machine_run(share->machine, routine,
                       &(sk_batch_of){.count = (uint32_t)sk_min(end - first, most), .first = first});
}

static void run_on_some(const sk_share *share, const sk_routine *routine, const uint64_t *bits,
                        uint32_t first, uint32_t end, uint32_t most) {
    uint32_t listed[SK_BATCH], taken = 0;
    sk_batch_of batch = {.elements = listed};
    SK_EACH_BIT (neuron, bits, first, end) {
        if (!taken++)
            sk_machine_begin(share->machine, routine);
        listed[batch.count++] = neuron;
        if (batch.count == most)
            sk_machine_run(share->machine, routine, &batch);
        batch.count %= most;
    }
    if (batch.count)
        sk_machine_run(share->machine, routine, &batch);
}

static void clear_events(const sk_share *share, uint32_t index, uint32_t first, uint32_t end) {
    const sk_program *program = share->instance->program;
    const sk_population *population = &program->populations[program->stages[index].population];
    for (uint32_t k = population->first_event; k < population->first_event + population->event_count; k++)
        for (uint32_t word = first / 64; program->events[k].stage == index && word < sk_ceil_div(end, 64);
             word++)
            share->layout->events[k].had[word] = share->layout->events[k].sent[word] = 0;
}

static void run_on_neurons(const sk_share *share, uint32_t index, bool skipped) {
    const sk_stage *stage = &share->instance->program->stages[index];
    const sk_routine *routine = &share->layout->stages[index].routine;
    uint32_t first = sk_part_start(share->instance, stage->population, share->first_part);
    uint32_t end = sk_part_start(share->instance, stage->population, share->end_part);
    uint32_t most = stage->order == SK_SERIAL ? 1 : SK_BATCH;
    share->machine->population = stage->population;
    if (first == end)
        return;
    if (skipped)
        clear_events(share, index, first, end);
    else if (stage->over == SK_OVER_EVENT)
        run_on_some(share, routine, share->layout->events[stage->event].had, first, end, most);
    else
        run_on_all(share, routine, first, end, most);
}

static void run_stage(sk_share share, uint32_t index) {
    const sk_stage *stage = &share.instance->program->stages[index];
    bool skipped = stage->every > 1 && share.machine->step % stage->every != stage->phase;
    if (stage->order == SK_SERIAL && (share.first_part || skipped))
        return;
    if (stage->order == SK_SERIAL)
        share.end_part = share.layout->parts;
    if (stage->over == SK_OVER_ONCE)
        run_on_all(&share, &share.layout->stages[index].routine, 0, 1, 1);
    else if (stage->population != SK_NONE)
        run_on_neurons(&share, index, skipped);
    else if (stage->order == SK_SUMMED)
        sk_sums_run(&share, index);
    else if (!skipped)
        sk_edges_run(&share, index);
}

/* Whether it needs this step's events from other threads, which have all finished the stages before
 * `settled`. */
static bool awaits_events(const sk_share *share, uint32_t index, uint32_t settled) {
    const sk_program *program = share->instance->program;
    const sk_stage *stage = &program->stages[index];
    return stage->projection != SK_NONE && stage->event != SK_NONE && !stage->lag &&
           !share->layout->stages[index].least_age && !sk_events_stay_in_part(stage) &&
           program->events[stage->event].stage >= settled;
}

/* ---- Between steps, on one thread ---- */

static void add_timed(void *context, uint32_t neuron, double amount) {
    slice *now = context;
    now->layout->timed[neuron] += amount;
    now->has_timed = true;
}

static void clear_timed(void *context, uint32_t neuron, double amount) {
    (void)amount;
    ((slice *)context)->layout->timed[neuron] = 0;
}

static void begin_step(slice *now) {
    sk_layout *layout = now->layout;
    for (uint32_t k = 0; k < now->instance->program->event_count; k++)
        layout->events[k].sent = sk_sent_at(&layout->rings[k], 0);
    now->has_timed = false;
    sk_cpu_deliver_events(&now->instance->network->inputs.host, now->run->step, add_timed, now);
}

static int compare_neurons(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

static uint32_t list_spikes(const slice *now, uint32_t *fired) {
    const sk_program *program = now->instance->program;
    uint32_t count = 0;
    bool ascending = true;
    for (const sk_population *each = program->populations;
         each < program->populations + program->population_count; each++) {
        const uint64_t *had = now->layout->events[each->first_event].had;
        SK_EACH_BIT (position, had, 0, each->count) {
            fired[count] = sk_population_neuron(each, position);
            ascending &= !count || fired[count - 1] < fired[count];
            count++;
        }
    }
    if (!ascending && now->run->lane->slice.spikes)
        qsort(fired, count, sizeof *fired, compare_neurons);
    return count;
}

static void sample(const slice *now, double *values) {
    for (uint32_t k = 0; k < now->run->lane->slice.probe_count; k++) {
        sk_probe probe = now->probes[k];
        values[k] =
            sk_canonical_f64(sk_value_at(sk_type_of_field(now->instance->program->fields[probe.field].type),
                                         now->instance->fields[probe.field], probe.element));
    }
}

static sk_status check_suspects(const slice *now) {
    const sk_instance *instance = now->instance;
    const sk_program *program = instance->program;
    uint8_t *suspects = now->layout->suspects;
    for (uint32_t k = 0; suspects[program->field_count] && k < program->field_count; k++) {
        uint32_t count = sk_instance_count(instance, k);
        size_t unfit = suspects[k] ? sk_first_unfit(&program->fields[k], instance->fields[k], count) : count;
        if (unfit < count)
            return sk_fail_not_finite(program, k, (uint32_t)unfit, now->run->step,
                                      &now->run->lane->result->error);
        suspects[k] = 0;
    }
    suspects[program->field_count] = 0;
    return SK_OK;
}

static uint32_t next_in_ring(uint32_t place, uint32_t steps) {
    return place + 1 == steps ? 0 : place + 1;
}

static void end_step(void *context) {
    slice *now = context;
    const sk_program *program = now->instance->program;
    sk_layout *layout = now->layout;
    sk_cpu_phase(now->run, "stages");
    if (now->has_timed)
        sk_cpu_deliver_events(&now->instance->network->inputs.host, now->run->step, clear_timed, now);
    for (uint32_t k = 0; k < program->event_count; k++) {
        sk_event_ring *ring = &layout->rings[k];
        if (program->events[k].stage == SK_NONE) /* a client may have written its history */
            memset(sk_sent_at(ring, ring->steps - 1), 0, ring->words * sizeof *ring->bits);
        ring->now = next_in_ring(ring->now, ring->steps);
    }
    for (sk_sum_ring *ring = layout->sums.rings; ring < layout->sums.rings + program->sum_count; ring++)
        ring->now = next_in_ring(ring->now, ring->steps);
    if (now->run->sample)
        sample(now, now->run->sample);
    bool finite = check_suspects(now) == SK_OK;
    now->goes_on = sk_cpu_end_step(now->run, list_spikes(now, now->run->fired)) && finite;
    if (now->goes_on)
        begin_step(now);
}

/* ---- The slice ---- */

static unsigned steady_inputs_of(const sk_inputs *inputs) {
    unsigned names = 0;
    for (uint32_t k = 0; inputs->row_count && k < inputs->count; k++) {
        const sk_input_header *input = &inputs->headers[k];
        names |= (unsigned)(input->kind == SK_DRIVE) << SK_INPUT_DRIVE |
                 (unsigned)(input->kind == SK_POISSON) << SK_INPUT_RATE |
                 (unsigned)input->waives_refractory << SK_INPUT_WAIVER;
    }
    return names;
}

static void work(sk_team *team, uint32_t member, void *context) {
    slice *now = context;
    sk_layout *layout = now->layout;
    const sk_program *program = now->instance->program;
    sk_machine machine = layout->machines[member];
    sk_share share = {now->instance, layout, &machine,
                      sk_share_start(layout->parts, 1, member, sk_team_size(team)),
                      sk_share_start(layout->parts, 1, member + 1, sk_team_size(team))};
    unsigned steady_inputs = steady_inputs_of(&now->instance->network->inputs.host);
    machine.seed = now->instance->network->seed;
    do {
        machine.step = now->run->step;
        machine.inputs = steady_inputs | (unsigned)now->has_timed << SK_INPUT_EVENTS;
        for (uint32_t k = 0, settled = 0; k < program->stage_count; k++) {
            if (k > settled && (program->stages[k].waits || awaits_events(&share, k, settled))) {
                sk_team_wait(team, NULL);
                settled = k;
            }
            run_stage(share, k);
        }
        sk_team_wait(team, end_step);
    } while (now->goes_on);
}

static sk_status run_slice(sk_lane *lane, void *run) {
    slice now; /* its probes are not worth clearing */
    now.instance = lane->network->instance;
    now.layout = now.instance->own;
    now.run = run;
    for (uint32_t k = 0; k < lane->slice.probe_count; k++)
        now.probes[k] = sk_instance_probe(now.instance, lane->slice.traced, lane->slice.probes[k]);
    begin_step(&now);
    sk_team_run(lane, now.layout->parts, work, &now);
    return lane->result->error.status;
}

const sk_stepper sk_cpu_general = {.run = run_slice, .instance = &sk_cpu_instance_ops};
