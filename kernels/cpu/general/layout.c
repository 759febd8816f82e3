/* A layout's life, and moving events between its rings and the instance's histories. */
#include "kernels/cpu/general/layout.h"

#include <stdlib.h>

#include "kernels/cpu/general/making.h"

static sk_status plan_stages(sk_instance *instance, sk_layout *layout, sk_error *error) {
    const sk_program *program = instance->program;
    uint32_t values = 0, slots = 0;
    SK_TRY(SK_POOL_TAKE(&layout->pool, layout->stages, program->stage_count, error));
    for (uint32_t k = 0; k < program->stage_count; k++) {
        sk_routine *routine = &layout->stages[k].routine;
        SK_TRY(sk_routine_plan(&layout->pool, program, &program->stages[k].block, &program->stages[k],
                               SK_NONE, routine, error));
        values = (uint32_t)sk_max(values, routine->values);
        slots = (uint32_t)sk_max(slots, routine->slots);
    }
    SK_TRY(SK_POOL_TAKE(&layout->pool, layout->machines, layout->parts, error));
    for (sk_machine *machine = layout->machines; machine < layout->machines + layout->parts; machine++) {
        SK_TRY(sk_machine_create(&layout->pool, instance, values, slots, machine, error));
        machine->events = layout->events;
        machine->timed = layout->timed;
        machine->suspects = layout->suspects;
    }
    return SK_OK;
}

static sk_status open_layout(sk_instance *instance, sk_error *error) {
    const sk_program *program = instance->program;
    sk_layout *layout = instance->own = calloc(1, sizeof *layout);
    if (!layout)
        return sk_fail_host_memory(error, "a network");
    layout->pool = sk_network_pool(instance->network);
    layout->parts = sk_team_limit(instance->network->graph->device, program->neurons);
    SK_TRY(sk_cut_parts(program, layout, error));
    bool takes_events = false;
    for (uint32_t k = 0; k < program->population_count; k++)
        takes_events |= program->populations[k].inputs >> SK_INPUT_EVENTS & 1;
    SK_TRY(SK_POOL_TAKE(&layout->pool, layout->timed, takes_events ? program->neurons : 0, error));
    SK_TRY(SK_POOL_TAKE(&layout->pool, layout->suspects, program->field_count + 1, error));
    SK_TRY(SK_POOL_TAKE(&layout->pool, layout->events, program->event_count, error));
    return plan_stages(instance, layout, error);
}

static void close_layout(sk_instance *instance) {
    sk_layout *layout = instance->own;
    if (layout) {
        sk_pool_free(&layout->sums.pool);
        sk_pool_free(&layout->pool);
    }
    free(layout);
}

static sk_status build_edge_stages(sk_instance *instance, sk_error *error) {
    for (uint32_t k = 0; k < instance->program->stage_count; k++) {
        const sk_stage *stage = &instance->program->stages[k];
        if (stage->projection == SK_NONE || stage->over == SK_OVER_ONCE || stage->term_count)
            continue;
        SK_TRY(sk_instance_hold(instance, stage->projection, error)); /* until the network ends */
        if (stage->over != SK_OVER_ALL)
            SK_TRY(sk_measure_delays(instance, k, error));
        if (stage->order != SK_SUMMED)
            SK_TRY(sk_edge_rows_build(instance, k, error));
    }
    return SK_OK;
}

static sk_status build_rings(const sk_instance *instance, sk_layout *layout, sk_error *error) {
    const sk_program *program = instance->program;
    SK_TRY(SK_POOL_TAKE(&layout->pool, layout->rings, program->event_count, error));
    for (uint32_t k = 0; k < program->event_count; k++) {
        sk_event_ring *ring = &layout->rings[k];
        ring->words = (uint32_t)sk_ceil_div(program->populations[program->events[k].population].count, 64);
        ring->steps = instance->histories[k].depth + 1;
        SK_TRY(SK_POOL_TAKE(&layout->pool, ring->bits, (size_t)ring->words * ring->steps, error));
        SK_TRY(SK_POOL_TAKE(&layout->pool, layout->events[k].had, ring->words, error));
    }
    return SK_OK;
}

/* Only the sums depend on anything that can be written. */
static sk_status prepare(sk_instance *instance, sk_error *error) {
    sk_layout *layout = instance->own;
    if (!layout->rings)
        SK_TRY(build_edge_stages(instance, error));
    sk_sums sums = {.pool = sk_network_pool(instance->network)};
    sk_status status = sk_sums_build(instance, &sums, error);
    sk_pool_free(status == SK_OK ? &layout->sums.pool : &sums.pool);
    SK_TRY(status);
    layout->sums = sums;
    return layout->rings ? SK_OK : build_rings(instance, layout, error);
}

/* Between steps the rings stand at the next one, so a history's bit a has the age a + 1. */
static sk_status store(sk_instance *instance, sk_error *error) {
    (void)error;
    const sk_program *program = instance->program;
    for (uint32_t k = 0; k < program->event_count; k++) {
        const sk_history *history = &instance->histories[k];
        size_t neurons = program->populations[program->events[k].population].count;
        if (history->depth)
            memset(history->words, 0, sk_ceil_div(history->depth, 32) * neurons * sizeof *history->words);
        for (uint32_t bit = 0; bit < history->depth; bit++) {
            const uint64_t *sent = sk_sent_at(&((sk_layout *)instance->own)->rings[k], bit + 1);
            SK_EACH_BIT (neuron, sent, 0, neurons)
                history->words[bit / 32 * neurons + neuron] |= 1U << bit % 32;
        }
    }
    return SK_OK;
}

static void load_ring(const sk_history *history, size_t neurons, sk_event_ring *ring) {
    memset(ring->bits, 0, (size_t)ring->words * ring->steps * sizeof *ring->bits);
    for (uint32_t plane = 0; plane < sk_ceil_div(history->depth, 32); plane++)
        for (size_t neuron = 0; neuron < neurons; neuron++)
            for (uint32_t bits = history->words[plane * neurons + neuron]; bits; bits &= bits - 1)
                sk_sent_at(ring, plane * 32 + (uint32_t)__builtin_ctz(bits) + 1)[neuron / 64] |=
                    UINT64_C(1) << neuron % 64;
}

static sk_status load(sk_instance *instance, sk_error *error) {
    (void)error;
    const sk_program *program = instance->program;
    sk_layout *layout = instance->own;
    for (uint32_t k = 0; k < program->stage_count; k++)
        sk_machine_read_constants(layout->machines, &layout->stages[k].routine);
    if (!instance->delivery_changed)
        return SK_OK;
    for (uint32_t k = 0; k < program->event_count; k++)
        load_ring(&instance->histories[k], program->populations[program->events[k].population].count,
                  &layout->rings[k]);
    sk_sums_replay(instance);
    return SK_OK;
}

const sk_instance_ops sk_cpu_instance_ops = {open_layout, close_layout, sk_cpu_wire, sk_cpu_evaluate,
                                             prepare,     store,        load};
