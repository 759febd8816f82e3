/* A described network's life on a GPU, and its slices. Its kernel compiles while it is being wired. */
#include <stdlib.h>
#include <string.h>

#include "kernels/cuda/general/layout.h"
#include "kernels/cuda/lane.h"

#define STEPS_WORTH_COPYING_THE_RING 4

static sk_status open_instance(sk_instance *instance, sk_error *error) {
    const sk_program *program = instance->program;
    sk_gpu_layout *layout = instance->own = calloc(1, sizeof *layout);
    if (!layout ||
        !(layout->first_tiles = calloc(program->population_count + 1, sizeof *layout->first_tiles)) ||
        !(layout->projections = calloc(program->projection_count + 1, sizeof *layout->projections)) ||
        !(layout->had = (uint8_t **)calloc(program->event_count + 1, sizeof *layout->had)) ||
        !(layout->stages = calloc(program->stage_count + 1, sizeof *layout->stages)) ||
        !(layout->columns = calloc(program->sum_count + 1, sizeof *layout->columns)))
        return sk_fail_host_memory(error, "a network");
    layout->lasting = layout->prepared = sk_network_pool(instance->network);
    layout->args.dt_ms = program->dt_ms;
    SK_TRY(sk_schedule_make(program, &layout->schedule, error));
    SK_TRY(sk_gpu_source_write(program, &layout->schedule, SK_FOR_ONE, &layout->source, error));
    SK_TRY(sk_gpu_kernel_request(&layout->kernel, layout->lasting.device, layout->source.text, error));
    sk_gpu_choose_shape(instance);
    for (uint32_t k = 0; k < program->event_count; k++)
        SK_TRY(SK_POOL_TAKE(&layout->lasting, layout->had[k],
                            program->populations[program->events[k].population].count, error));
    return SK_OK;
}

static void close_instance(sk_instance *instance) {
    sk_gpu_layout *layout = instance->own;
    sk_gpu_kernel_release(&layout->kernel);
    sk_gpu_kernel_release(&layout->team_kernel);
    sk_gpu_source_free(&layout->source);
    sk_schedule_free(&layout->schedule);
    sk_pool_free(&layout->lasting);
    sk_pool_free(&layout->prepared);
    sk_buffer_free(&layout->probe_buffer);
    free(layout->first_tiles);
    free(layout->projections);
    free((void *)layout->had);
    free(layout->stages);
    free(layout->columns);
    free(layout->probes);
    free(layout);
}

static sk_status prepare(sk_instance *instance, sk_error *error) {
    sk_gpu_layout *layout = instance->own;
    sk_pool_free(&layout->prepared);
    SK_TRY(sk_gpu_make_delivery(instance, error));
    SK_TRY(sk_gpu_plan_exchanges(instance, error));
    SK_TRY(sk_gpu_make_tables(instance, error));
    return sk_gpu_kernel_await(&layout->kernel, layout->lasting.device, layout->source.text, instance->cancel,
                               error);
}

static sk_status move_histories(sk_instance *instance, bool inward, sk_error *error) {
    const sk_gpu_layout *layout = instance->own;
    for (uint32_t k = 0; k < instance->program->event_count; k++)
        if (instance->histories[k].depth)
            SK_TRY((inward ? sk_gpu_load_history : sk_gpu_store_history)(
                instance, &layout->args, k, sk_gpu_source_of(instance, k), error));
    return SK_OK;
}

/* The fields are in their own arrays between slices. */
static sk_status store(sk_instance *instance, sk_error *error) {
    return move_histories(instance, false, error);
}

static sk_status load(sk_instance *instance, sk_error *error) {
    if (!instance->delivery_changed)
        return SK_OK;
    SK_TRY(sk_gpu_restart(instance, &sk_gpu_layout_of(instance)->args, error));
    return move_histories(instance, true, error);
}

/* ---- Slices ---- */

static bool has_same_probes(const sk_gpu_layout *layout, const sk_slice *slice) {
    bool same = layout->probe_count == slice->probe_count && layout->traced == slice->traced;
    for (uint32_t k = 0; same && k < slice->probe_count; k++)
        same = layout->probes[k].index == slice->probes[k];
    return same;
}

static sk_gpu_probe probe_of(const sk_instance *instance, uint32_t traced, uint32_t index) {
    sk_probe probe = sk_instance_probe(instance, traced, index);
    const sk_program_field *field = &instance->program->fields[probe.field];
    sk_gpu_probe made = {sk_gpu_watch_of(instance, probe.field), index, probe.element, SK_GPU_PROBE_FIXED, 0};
    if (field->stored && sk_gpu_layout_of(instance)->schedule.fields[probe.field].exposed) {
        made.kind = SK_GPU_PROBE_EXPOSED;
    } else if (field->stored) {
        made.kind = SK_GPU_PROBE_HELD;
        made.own_field = probe.field - instance->program->populations[field->population].first_field;
    }
    return made;
}

static sk_status send_probes(sk_lane *lane, sk_error *error) {
    const sk_instance *instance = lane->network->instance;
    const sk_slice *slice = &lane->slice;
    sk_gpu_layout *layout = instance->own;
    size_t bytes = slice->probe_count * sizeof *layout->probes;
    layout->probe_count = layout->args.probe_kinds = 0;
    if (bytes > layout->probe_buffer.bytes) {
        free(layout->probes);
        sk_buffer_free(&layout->probe_buffer);
        if (!(layout->probes = malloc(bytes)))
            return sk_fail_host_memory(error, "probes");
        SK_TRY(sk_network_buffer(lane->network, NULL, bytes, &layout->probe_buffer, error));
    }
    for (uint32_t k = 0; k < slice->probe_count; k++) {
        layout->probes[k] = probe_of(instance, slice->traced, slice->probes[k]);
        layout->args.probe_kinds |= 1U << layout->probes[k].kind;
    }
    layout->args.probes = layout->probe_buffer.data;
    layout->probe_count = slice->probe_count;
    layout->traced = slice->traced;
    return bytes ? sk_cuda_check(cudaMemcpyAsync(layout->probe_buffer.data, layout->probes, bytes,
                                                 cudaMemcpyHostToDevice, sk_cuda_lane_of(lane)->stream),
                                 "a copy", error)
                 : SK_OK;
}

static sk_status run(sk_lane *lane, void *given) {
    sk_gpu_layout *layout = lane->network->instance->own;
    sk_cuda_call *call = given;
    if (!has_same_probes(layout, &lane->slice))
        SK_TRY(send_probes(lane, &lane->result->error));
    sk_gpu_args *args = SK_CUDA_ARGS(call, sk_gpu_args);
    memcpy(&args->run + 1, &layout->args.run + 1, sizeof *args - sizeof args->run);
    args->host_fault = call->outcome ? &call->outcome->fault : NULL;
    args->probe_phase = (uint32_t)(args->run.first_step % args->run.probe_every);
    const sk_inputs *inputs = &lane->network->inputs.host;
    for (uint32_t k = 0; k < inputs->table_count; k++)
        args->has_timed_events |= inputs->tables[k].event_count > 0;
    size_t ring_bytes = (size_t)args->delivery.rows * args->delivery.width * sizeof(uint32_t);
    args->ring_is_shared = sizeof(sk_gpu_shared) + ring_bytes <= sk_gpu_shared_room(lane->device) &&
                           args->run.steps >= STEPS_WORTH_COPYING_THE_RING;
    size_t shared_bytes = sizeof(sk_gpu_shared) + (args->ring_is_shared ? ring_bytes : 0);
    call->kernel = sk_gpu_kernel_on_grid(call->team ? &layout->team_kernel : &layout->kernel,
                                         args->shape.blocks, layout->threads, shared_bytes);
    layout->args.was_faulty = false;
    return SK_OK;
}

/* One that has had a fault runs its next slice alone, since in a team it might get no steps. */
static bool can_share(const sk_network *first, const sk_network *other) {
    const sk_gpu_layout *a = first->instance->own, *b = other->instance->own;
    return b->team_kernel.module && !b->args.was_faulty && a->team_kernel.module == b->team_kernel.module &&
           a->args.shape.blocks == b->args.shape.blocks && a->threads == b->threads;
}

static void prepare_to_share(sk_network *network) {
    sk_gpu_layout *layout = network->instance->own;
    sk_device *device = network->graph->device;
    sk_gpu_source_code source;
    sk_error error;
    if (sk_gpu_source_write(network->params.program, &layout->schedule, SK_FOR_TEAMS, &source, &error) ==
            SK_OK &&
        sk_gpu_kernel_request(&layout->team_kernel, device, source.text, &error) == SK_OK)
        sk_gpu_kernel_await(&layout->team_kernel, device, source.text, NULL, &error);
    sk_gpu_source_free(&source);
}

static void explain_fault(sk_lane *lane, uint64_t fault) {
    const sk_instance *instance = lane->network->instance;
    sk_gpu_layout_of(instance)->args.was_faulty = true;
    sk_fail_not_finite(instance->program, ~fault >> 30 & (SK_MAX_FIELDS - 1), ~fault & (SK_MAX_EDGES - 1),
                       lane->result->first_step + (~fault >> 45), &lane->result->error);
}

const sk_stepper sk_cuda_general = {
    .run = run,
    .explain_fault = explain_fault,
    .block_trials = &sk_gpu_block_trials,
    .can_share = can_share,
    .prepare_to_share = prepare_to_share,
    .instance = &(const sk_instance_ops){open_instance, close_instance, sk_gpu_wire, sk_gpu_evaluate, prepare,
                                         store, load},
};
