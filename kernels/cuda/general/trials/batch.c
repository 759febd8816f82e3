/* Decides whether a batch of a description gets block trials, and lays out their workspaces. */
#include <stdio.h>
#include <stdlib.h>

#include "kernels/cuda/general/trials/trials.h"

/* With more moving neurons than this for each trial, one at a time on the grid is quicker. */
#define SLOTS_PER_TRIAL 1024
#define MOST_SLOTS 32768
#define SMALL_NETWORK 2048 /* neurons; looking for those at rest would gain little */
#define SMALL_POPULATION 256
#define MOST_CELLS (1U << 24) /* of a ring */
#define GRID_STEP_CYCLES 1000 /* that a step on the grid takes besides its work */
#define WINDOW_CYCLES 1500000

static bool has_no_actions(const sk_instance *instance) {
    const sk_program *program = instance->program;
    const sk_schedule *schedule = &sk_gpu_layout_of(instance)->schedule;
    for (uint32_t k = 0; k < program->field_count; k++) {
        const sk_program_field *field = &program->fields[k];
        if (field->scope == SK_PER_EDGE ? !field->constant || field->indexed
                                        : field->stored && schedule->fields[k].exposed)
            return false;
    }
    return !schedule->action_count && program->population_count &&
           program->population_count <= SK_TRIAL_POPULATIONS && program->sum_count <= SK_TRIAL_SUMS;
}

/* ---- Slots ---- */

/* The sparse populations share the slots that the others leave. 0 if the grid would be quicker. */
static uint32_t share_slots(sk_described_trials *own, uint64_t trials) {
    const sk_program *program = own->instance->program;
    const sk_gpu_layout *layout = sk_gpu_layout_of(own->instance);
    uint64_t counts[2] = {0, 0}, slots = 0; /* of the neurons that all have slots, and of the others */
    for (uint32_t k = 0; k < program->population_count; k++) {
        uint32_t count = program->populations[k].count;
        own->populations[k].is_sparse = own->source.calls[k].can_rest && count > SMALL_POPULATION &&
                                        layout->args.shape.tiles > SMALL_NETWORK / SK_GPU_TILE;
        counts[own->populations[k].is_sparse] += count;
    }
    uint64_t most = sk_min(MOST_SLOTS, trials * SLOTS_PER_TRIAL);
    if (counts[0] > most || (!counts[1] && layout->step_cycles * layout->args.shape.blocks >
                                               trials * (layout->step_cycles + GRID_STEP_CYCLES)))
        return 0;
    for (uint32_t k = 0; k < program->population_count; k++) {
        sk_trial_population *population = &own->populations[k];
        uint64_t room = program->populations[k].count;
        if (population->is_sparse) /* races waste some */
            room = sk_max(sk_min(2 * room, (most - counts[0]) * room / counts[1]), SMALL_POPULATION);
        population->first_slot = (uint32_t)slots;
        slots += population->room = (uint32_t)sk_round_up(room, SK_GPU_TILE);
    }
    return (uint32_t)slots;
}

static bool is_sparse(const sk_described_trials *own) {
    bool any = false;
    for (uint32_t k = 0; k < own->args.population_count; k++)
        any |= own->populations[k].is_sparse;
    return any;
}

static size_t bytes_with_ring(const sk_trial_args *args) {
    return sizeof(sk_trial_shared) + (size_t)args->rows * args->width * sizeof(uint32_t);
}

static uint32_t count_slots(sk_block_batch *batch) {
    sk_described_trials *own = (sk_described_trials *)batch;
    const sk_program *program = own->instance->program;
    uint32_t slots = share_slots(own, batch->workspace_count), width = 0;
    for (uint32_t k = 0; k < program->population_count; k++) {
        sk_trial_population *population = &own->populations[k];
        population->first_cell = width;
        population->sum_count = 0;
        for (uint32_t sum = 0; sum < program->sum_count; sum++)
            if (program->sums[sum].population == k) {
                own->sums[sum].column = width - population->first_slot;
                own->sums[sum].first_cell = width;
                population->sum_count++;
                width += population->room;
            }
    }
    own->args.width = width;
    own->args.ring_may_be_shared =
        !is_sparse(own) && bytes_with_ring(&own->args) <= sk_gpu_shared_room(own->pool.device);
    return (uint64_t)width * own->args.rows <= MOST_CELLS ? slots : 0;
}

/* An event is stored like a field of booleans, which says who has had it. */
static const sk_trial_population *storer_of(const sk_described_trials *own, uint32_t index, size_t *size) {
    const sk_program *program = own->instance->program;
    if (index >= program->field_count) {
        *size = 1;
        return &own->populations[program->events[index - program->field_count].population];
    }
    *size = sk_field_type_size(program->fields[index].type);
    return program->fields[index].stored ? &own->populations[program->fields[index].population] : NULL;
}

static void lay_out(sk_block_batch *batch, sk_carver *carver) {
    sk_described_trials *own = (sk_described_trials *)batch;
    sk_trial_args *args = &own->args;
    size_t workspaces = batch->workspace_count, size;
    args->progress = sk_carve(carver, workspaces * sizeof *args->progress);
    args->slots = sk_carve(carver, workspaces * batch->blocks.slots * sizeof *args->slots);
    args->pieces = sk_carve(carver, workspaces * SK_TRIAL_PIECES * sizeof *args->pieces);
    args->rings = sk_carve(carver, workspaces * args->rows * args->width * sizeof *args->rings);
    for (uint32_t k = 0; k < own->instance->program->field_count + own->instance->program->event_count; k++) {
        const sk_trial_population *population = storer_of(own, k, &size);
        own->fields[k].state_stride = population ? population->room * size : 0;
        own->fields[k].state = sk_carve(carver, workspaces * own->fields[k].state_stride);
    }
    sk_trials_lay_out_firsts(own, carver);
}

/* ---- The kernel's tables ---- */

static void write_operand(const sk_described_trials *own, sk_gpu_operand operand, uint64_t *words) {
    size_t size;
    const sk_trial_population *population;
    switch (operand.kind) {
    case SK_OPERAND_ADDRESS:
        words[0] = (uintptr_t)own->firsts[operand.of].values.data;
        words[1] = own->firsts[operand.of].stride;
        break;
    case SK_OPERAND_SLOTS:
        population = storer_of(own, operand.of, &size);
        words[0] = (uintptr_t)own->fields[operand.of].state - population->first_slot * size;
        words[1] = own->fields[operand.of].state_stride;
        break;
    case SK_OPERAND_COUNT:
        words[0] = sk_instance_count(own->instance, operand.of);
        break;
    case SK_OPERAND_COLUMN:
        words[0] = own->sums[operand.of].column;
        break;
    default:
        words[0] = operand.of;
    }
}

static sk_status upload_operands(sk_described_trials *own, const uint64_t **operands, sk_error *error) {
    size_t count = 2 * (size_t)own->source.operand_count + 1;
    uint64_t *words = calloc(count, sizeof *words);
    if (!words)
        return sk_fail_host_memory(error, "a batch");
    for (size_t k = 0; k < own->source.operand_count; k++)
        write_operand(own, own->source.operands[k], words + 2 * k);
    sk_status status = SK_GPU_UPLOAD(&own->pool, *operands, words, count, error);
    free(words);
    return status;
}

static sk_status make_tables(sk_described_trials *own, sk_error *error) {
    const sk_program *program = own->instance->program;
    const sk_gpu_layout *layout = sk_gpu_layout_of(own->instance);
    sk_trial_args *args = &own->args;
    const uint64_t *operands = NULL;
    SK_TRY(upload_operands(own, &operands, error));
    for (uint32_t k = 0; k < program->population_count; k++)
        SK_TRY(sk_gpu_describe_population(own->instance, k, own->source.calls[k].routine,
                                          operands + 2 * (size_t)own->source.calls[k].first_operand,
                                          &own->pool, &own->populations[k].given, error));
    SK_TRY(SK_GPU_UPLOAD(&own->pool, args->populations, own->populations, program->population_count, error));
    SK_TRY(SK_GPU_UPLOAD(&own->pool, args->sums, own->sums, program->sum_count, error));
    return SK_GPU_UPLOAD(&own->pool, args->phases, layout->schedule.phases, layout->schedule.phase_count,
                         error);
}

/* ---- Its life ---- */

static sk_status launch(sk_block_batch *batch, uint32_t orders, cudaStream_t stream, sk_error *error) {
    sk_described_trials *own = (sk_described_trials *)batch;
    SK_TRY(sk_trials_fill_newcomers(own, error));
    own->args.blocks = batch->blocks;
    size_t shared_bytes =
        own->args.ring_may_be_shared ? bytes_with_ring(&own->args) : sizeof(sk_trial_shared);
    sk_cuda_kernel kernel = sk_gpu_kernel_on_grid(&own->kernel, 1, SK_TRIAL_THREADS, shared_bytes);
    kernel.teams = orders;
    return kernel.launch(&kernel, &own->args, stream, error);
}

static void close_trials(sk_block_batch *batch) {
    sk_described_trials *own = (sk_described_trials *)batch;
    sk_gpu_kernel_release(&own->kernel);
    sk_gpu_source_free(&own->source);
    sk_pool_free(&own->pool);
    free(own->fields);
    free(own->firsts);
    free(own->classes);
    free(own->first_places);
    free((void *)own->newcomers);
    free(own->starts);
    free(own->patches);
}

static bool choose_kernel(sk_described_trials *own) {
    char *text;
    if (asprintf(&text, "#define SK_TRIAL_IS_SPARSE %d\n%s", is_sparse(own), own->source.text) < 0)
        return false;
    free(own->source.text);
    own->source.text = text;
    return true;
}

/* The cause of a failure does not matter, since the grid can run every trial. */
static bool open_trials(sk_described_trials *own) {
    const sk_program *program = own->instance->program;
    const sk_gpu_layout *layout = sk_gpu_layout_of(own->instance);
    sk_device *device = own->pool.device;
    sk_error error;
    bool suits = false;
    uint64_t tile_cycles =
        layout->step_cycles * layout->args.shape.blocks / sk_max(layout->args.shape.tiles, 1) + 1;
    own->args = (sk_trial_args){.dt_ms = program->dt_ms,
                                .population_count = program->population_count,
                                .sum_count = program->sum_count,
                                .tiles = layout->args.shape.tiles,
                                .most_tile_steps = (uint32_t)(WINDOW_CYCLES / tile_cycles)};
    return (own->fields = calloc(program->field_count + program->event_count + 1, sizeof *own->fields)) &&
           (own->firsts = calloc(program->field_count + 1, sizeof *own->firsts)) &&
           (own->classes = calloc(program->projection_count + 1, sizeof *own->classes)) &&
           (own->first_places = calloc(program->term_count + 1, sizeof *own->first_places)) &&
           sk_gpu_source_write(program, &layout->schedule, SK_FOR_TRIALS, &own->source, &error) == SK_OK &&
           share_slots(own, own->batch.spec->expected_trials) && choose_kernel(own) &&
           sk_gpu_kernel_request(&own->kernel, device, own->source.text, &error) == SK_OK &&
           sk_trials_find_varied(own, &suits, &error) == SK_OK && suits &&
           sk_trials_make_edges(own, &error) == SK_OK &&
           sk_block_batch_open(&own->batch, SK_TRIAL_BLOCKS_PER_SM) &&
           (own->newcomers = (const sk_trial **)calloc(own->batch.workspace_count, sizeof *own->newcomers)) &&
           (own->starts = calloc(own->batch.workspace_count, sizeof *own->starts)) &&
           make_tables(own, &error) == SK_OK &&
           sk_gpu_kernel_await(&own->kernel, device, own->source.text, own->instance->cancel, &error) ==
               SK_OK;
}

static void create(const sk_network *network, const sk_batch_spec *spec, void **created) {
    static const sk_block_model model = {count_slots, lay_out, sk_trials_accept, launch, close_trials};
    sk_instance *instance = network->instance;
    sk_described_trials *own;
    if (!sk_blocks_suit(spec) || !has_no_actions(instance) || instance->first_failure.status != SK_OK ||
        !(own = calloc(1, sizeof *own)))
        return;
    own->batch = (sk_block_batch){.model = &model, .network = network, .spec = spec};
    own->instance = instance;
    own->pool = sk_network_pool(network);
    instance->cancel = spec->cancel;
    if (open_trials(own))
        *created = own;
    else
        sk_block_batch_destroy(own);
    instance->cancel = NULL;
}

const sk_block_trials_ops sk_gpu_block_trials = SK_BLOCK_TRIALS_OPS(create);
