/* The kernel's tables of populations, actions and operands. */
#include <stdlib.h>

#include "kernels/cuda/general/layout.h"
#include "kernels/math/primitives.h"

static uint64_t value_of(const sk_instance *instance, sk_gpu_operand operand) {
    const sk_gpu_layout *layout = instance->own;
    uint32_t fields = instance->program->field_count;
    switch (operand.kind) {
    case SK_OPERAND_ADDRESS:
        return (uintptr_t)(operand.of < fields ? instance->fields[operand.of]
                                               : layout->had[operand.of - fields]);
    case SK_OPERAND_COUNT:
        return sk_instance_count(instance, operand.of);
    case SK_OPERAND_UNIT:
        return sk_bits_f64(instance->scales[operand.of].unit);
    case SK_OPERAND_COLUMN:
        return layout->columns[operand.of] | (instance->scales[operand.of].wide ? SK_GPU_WIDE_COLUMN : 0);
    default:
        return operand.of;
    }
}

sk_gpu_watch sk_gpu_watch_of(const sk_instance *instance, uint32_t index) {
    const sk_gpu_layout *layout = instance->own;
    const sk_program_field *field = &instance->program->fields[index];
    uint8_t writers = layout->schedule.fields[index].writers;
    sk_gpu_watch watch = {sk_gpu_array_of(instance, index), index, SK_NONE, NULL};
    if (writers != SK_WRITTEN_BY_OWNER && writers != SK_WRITTEN_BY_SOURCE)
        return watch;
    if (field->scope == SK_PER_NEURON) {
        watch.first_tile = layout->first_tiles[field->population];
        return watch;
    }
    const sk_projection *projection = &instance->program->projections[field->projection];
    bool by_source = writers == SK_WRITTEN_BY_SOURCE;
    watch.first_tile =
        layout->first_tiles[by_source ? projection->source_population : projection->target_population];
    watch.ends = by_source ? instance->edges[field->projection].i : instance->edges[field->projection].j;
    return watch;
}

sk_status sk_gpu_describe_population(const sk_instance *instance, uint32_t index, uint32_t routine,
                                     const uint64_t *operands, sk_pool *pool, sk_gpu_population *made,
                                     sk_error *error) {
    const sk_population *given = &instance->program->populations[index];
    *made = (sk_gpu_population){sk_gpu_layout_of(instance)->first_tiles[index],
                                given->count,
                                given->first_neuron,
                                routine,
                                NULL,
                                operands};
    return given->neurons ? SK_GPU_UPLOAD(pool, made->neurons, given->neurons, given->count, error) : SK_OK;
}

/* On the host. */
typedef struct {
    uint64_t *operands;
    uint32_t *tile_populations;
    sk_gpu_population *populations;
    sk_gpu_action *actions;
    sk_gpu_watch *watches;
} drafts;

static sk_status make_populations(const sk_instance *instance, const drafts *draft, const uint64_t *operands,
                                  sk_error *error) {
    const sk_program *program = instance->program;
    sk_gpu_layout *layout = instance->own;
    sk_gpu_args *args = &layout->args;
    for (uint32_t k = 0; k < program->population_count; k++) {
        const sk_gpu_call *call = &layout->source.calls[k];
        sk_gpu_population *made = &draft->populations[k];
        SK_TRY(sk_gpu_describe_population(instance, k, call->routine, operands + call->first_operand,
                                          &layout->prepared, made, error));
        for (uint32_t tile = 0; tile < sk_ceil_div(made->count, SK_GPU_TILE); tile++)
            draft->tile_populations[made->first_tile + tile] = k;
    }
    SK_TRY(SK_GPU_UPLOAD(&layout->prepared, args->tile_populations, draft->tile_populations,
                         args->shape.tiles, error));
    return SK_GPU_UPLOAD(&layout->prepared, args->populations, draft->populations, program->population_count,
                         error);
}

static sk_status make_actions(const sk_instance *instance, const drafts *draft, const uint64_t *operands,
                              sk_error *error) {
    const sk_program *program = instance->program;
    sk_gpu_layout *layout = instance->own;
    for (uint32_t k = 0; k < layout->schedule.action_count; k++) {
        uint32_t stage = layout->schedule.actions[k];
        const sk_gpu_call *call = &layout->source.calls[program->population_count + k];
        sk_gpu_action *made = &draft->actions[k];
        if (stage != SK_NONE) {
            uint32_t owners = sk_owners_of(program, &program->stages[stage]);
            *made = layout->stages[stage];
            made->owners = owners == SK_NONE ? (sk_gpu_population){0} : draft->populations[owners];
        }
        made->routine = call->routine;
        made->operands = operands + call->first_operand;
    }
    return SK_GPU_UPLOAD(&layout->prepared, layout->args.actions, draft->actions,
                         layout->schedule.action_count, error);
}

static sk_status make_all(const sk_instance *instance, const drafts *draft, sk_error *error) {
    const sk_program *program = instance->program;
    sk_gpu_layout *layout = instance->own;
    sk_gpu_args *args = &layout->args;
    const uint64_t *operands;
    for (uint32_t k = 0; k < layout->source.operand_count; k++)
        draft->operands[k] = value_of(instance, layout->source.operands[k]);
    SK_TRY(
        SK_GPU_UPLOAD(&layout->prepared, operands, draft->operands, layout->source.operand_count + 1, error));
    SK_TRY(make_populations(instance, draft, operands, error));
    SK_TRY(make_actions(instance, draft, operands, error));
    args->watch_count = 0;
    for (uint32_t k = 0; k < program->field_count; k++)
        if (sk_must_stay_finite(&program->fields[k]) && layout->schedule.fields[k].exposed)
            draft->watches[args->watch_count++] = sk_gpu_watch_of(instance, k);
    SK_TRY(SK_GPU_UPLOAD(&layout->prepared, args->watches, draft->watches, args->watch_count, error));
    return SK_POOL_TAKE(&layout->prepared, args->fault, 1, error);
}

sk_status sk_gpu_make_tables(const sk_instance *instance, sk_error *error) {
    const sk_gpu_layout *layout = instance->own;
    drafts draft = {
        calloc(layout->source.operand_count + 1, sizeof *draft.operands),
        calloc(layout->args.shape.tiles + 1, sizeof *draft.tile_populations),
        calloc(instance->program->population_count + 1, sizeof *draft.populations),
        calloc(layout->schedule.action_count + 1, sizeof *draft.actions),
        calloc(instance->program->field_count + 1, sizeof *draft.watches),
    };
    sk_status status =
        draft.operands && draft.tile_populations && draft.populations && draft.actions && draft.watches
            ? make_all(instance, &draft, error)
            : sk_fail_host_memory(error, "a network");
    free(draft.operands);
    free(draft.tile_populations);
    free(draft.populations);
    free(draft.actions);
    free(draft.watches);
    return status;
}
