#include "kernels/cuda/block_batch.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/cuda/lane.h"
#include "kernels/model/timetable.h"

#define FEWEST_WORKSPACES 3     /* with fewer, one trial at a time on the grid is quicker */
#define MOST_OF_THE_CARD 4      /* they take at most one part in so many */
#define MOST_WEIGHTS (1U << 22) /* of a readout, which one block multiplies */
#define OUTBOX_WORDS (1U << 18) /* bounds the time that collecting takes */
#define POSTED_BYTES (4U << 20)
#define NEURON_MASK ((1U << SK_NEURON_BITS) - 1)

/* In the order in which their blocks are to start. */
typedef enum { UNDER_WAY, WAITING, FRESH, STAGES } stage;

typedef struct sk_tenancy {
    sk_trial_run *run; /* NULL if the workspace is empty */
    stage stage;
    size_t posted_at;
} tenancy;

/* ---- Opening and closing ---- */

bool sk_blocks_suit(const sk_batch_spec *spec) {
    const sk_readout_spec *readout = spec->readout;
    return spec->expected_trials >= FEWEST_WORKSPACES && !spec->probe_count && spec->steps > 0 &&
           spec->steps <= SK_TIMETABLE_STEPS &&
           (!readout || (uint64_t)readout->neuron_count * readout->matrix.outputs <= MOST_WEIGHTS);
}

static size_t orders_bytes(const sk_block_batch *batch) {
    return sizeof(sk_block_control) + batch->workspace_count * sizeof(sk_block_order);
}

/* While `base` is NULL it only measures. */
static size_t lay_out(sk_block_batch *batch, char *base) {
    const sk_batch_spec *spec = batch->spec;
    sk_blocks *blocks = &batch->blocks;
    sk_block_report *report = &batch->report;
    sk_carver carver = {.block = base, .alignment = 256};
    size_t workspaces = batch->workspace_count, slots = workspaces * blocks->slots;
    blocks->workspaces = sk_carve(&carver, workspaces * sizeof(sk_workspace));
    blocks->timetables = sk_carve(&carver, workspaces * SK_TIMETABLE_BYTES);
    blocks->rows = sk_carve(&carver, workspaces * SK_TIMETABLE_ROWS * sizeof(sk_row_record));
    blocks->slot_of = sk_carve(&carver, workspaces * blocks->neurons * sizeof(uint32_t));
    blocks->neuron_of = sk_carve(&carver, slots * sizeof(uint32_t));
    blocks->counts = sk_carve(&carver, slots * sizeof(uint32_t));
    blocks->log = sk_carve_if(&carver, spec->spikes, workspaces * SK_BLOCK_LOG * sizeof(uint64_t));
    blocks->rates = sk_carve_if(&carver, spec->readout, slots * sizeof(float));
    report->sorted = sk_carve_if(&carver, spec->active_counts, slots * sizeof(uint64_t));
    report->columns = sk_carve(&carver, workspaces * sk_block_column_count(report) * sizeof(float));
    batch->inbox = sk_carve(&carver, POSTED_BYTES + orders_bytes(batch));
    if ((report->groups.count = spec->groups.count)) {
        report->groups.offsets = sk_carve(&carver, (spec->groups.count + 1) * sizeof(uint32_t));
        report->groups.members =
            sk_carve(&carver, spec->groups.offsets[spec->groups.count] * sizeof(uint32_t));
    }
    batch->model->lay_out(batch, &carver);
    return carver.used;
}

static sk_status upload_groups(const sk_block_batch *batch, sk_error *error) {
    const sk_groups *from = &batch->spec->groups, *to = &batch->report.groups;
    sk_device *device = batch->memory.device;
    if (from->count == 0)
        return SK_OK;
    SK_TRY(device->backend->copy(device, (void *)to->offsets, from->offsets,
                                 (from->count + 1) * sizeof(uint32_t), error));
    return device->backend->copy(device, (void *)to->members, from->members,
                                 from->offsets[from->count] * sizeof(uint32_t), error);
}

/* 0 if so many would not be worth having. */
static size_t measure(sk_block_batch *batch, uint64_t workspaces) {
    batch->workspace_count = (uint32_t)sk_min(workspaces, batch->spec->expected_trials);
    if (batch->workspace_count < FEWEST_WORKSPACES)
        return 0;
    batch->blocks.slots = batch->model->count_slots(batch);
    return batch->blocks.slots ? lay_out(batch, NULL) : 0;
}

/* Takes as many workspaces as the card runs at once, or fewer if memory is short. If the device's pool can
 * keep them for the next batch, it takes half as many again. */
static bool allocate(sk_block_batch *batch, uint32_t at_once) {
    sk_device *device = batch->network->graph->device;
    size_t bytes = measure(batch, at_once * 3 / 2);
    if (bytes > device->info.memory_bytes / SK_POOL_KEEPS_ONE_IN)
        bytes = measure(batch, at_once);
    for (; bytes; bytes = measure(batch, batch->workspace_count / 2))
        if (bytes <= device->info.memory_bytes / MOST_OF_THE_CARD &&
            sk_network_buffer(batch->network, NULL, bytes, &batch->memory, &(sk_error){0}) == SK_OK)
            return true;
    return false;
}

bool sk_block_batch_open(sk_block_batch *batch, uint32_t blocks_per_sm) {
    const sk_network *network = batch->network;
    const sk_readout *readout = &network->readouts[0];
    batch->blocks = (sk_blocks){.steps = (uint32_t)batch->spec->steps,
                                .neurons = network->graph->wiring.neurons,
                                .smoothing = readout->smoothing};
    batch->report = (sk_block_report){.readout_neuron_count = readout->neuron_count,
                                      .readout_neurons = readout->neurons.data,
                                      .matrix = readout->matrix.view};
    if (!allocate(batch, blocks_per_sm * sk_cuda_device_of(network->graph->device)->sms))
        return false;
    lay_out(batch, batch->memory.data);
    batch->report.outbox_words = (uint32_t)sk_max(OUTBOX_WORDS, SK_BLOCK_LOG + batch->blocks.slots +
                                                                    sk_block_closing_words(&batch->report));
    batch->tenancies = calloc(batch->workspace_count, sizeof *batch->tenancies);
    batch->posted = malloc(POSTED_BYTES);
    return batch->tenancies && batch->posted && upload_groups(batch, &(sk_error){0}) == SK_OK;
}

void sk_block_batch_destroy(void *own) {
    sk_block_batch *batch = own;
    for (uint32_t k = 0; batch->tenancies && k < batch->workspace_count; k++)
        sk_trial_result_free((sk_trial_result *)batch->tenancies[k].run);
    if (batch->model->close)
        batch->model->close(batch);
    sk_buffer_free(&batch->memory);
    free(batch->tenancies);
    free(batch->posted);
    free(batch);
}

size_t sk_block_batch_capacity(const void *own) {
    return ((const sk_block_batch *)own)->workspace_count;
}

/* ---- Admitting trials ---- */

static bool post_timetable(sk_block_batch *batch, const sk_trial *trial) {
    sk_timetable *timetable = (sk_timetable *)(batch->posted + batch->posted_bytes);
    if (!sk_timetable_make(batch->network, trial, batch->blocks.steps, timetable))
        return false;
    batch->input_kinds |= timetable->kinds;
    batch->latest_at = batch->posted_bytes;
    batch->posted_bytes += timetable->bytes;
    return true;
}

sk_admission sk_block_batch_admit(void *own, sk_trial_run *run) {
    sk_block_batch *batch = own;
    const sk_trial *trial = &run->result.trial;
    while (batch->next_workspace < batch->workspace_count && batch->tenancies[batch->next_workspace].run)
        batch->next_workspace++;
    if (batch->is_held_up || batch->next_workspace == batch->workspace_count ||
        batch->posted_bytes + SK_TIMETABLE_BYTES > POSTED_BYTES)
        return SK_NO_ROOM;
    if (!batch->has_latest || !sk_trials_share_inputs(trial, &batch->latest) ||
        trial->changes != batch->latest.changes || trial->change_count != batch->latest.change_count)
        batch->latest_suits = post_timetable(batch, trial);
    batch->latest = *trial;
    batch->has_latest = true;
    if (!batch->latest_suits || !batch->model->accept(batch, trial, batch->next_workspace))
        return SK_UNSUITED;
    batch->tenancies[batch->next_workspace] = (tenancy){run, FRESH, batch->latest_at};
    return SK_ADMITTED;
}

/* ---- A slice ---- */

static uint32_t write_orders(const sk_block_batch *batch, sk_block_order *orders) {
    uint32_t count = 0;
    for (stage wanted = UNDER_WAY; wanted < STAGES; wanted++)
        for (uint32_t k = 0; k < batch->workspace_count; k++) {
            const tenancy *each = &batch->tenancies[k];
            if (each->run && each->stage == wanted)
                orders[count++] = (sk_block_order){
                    k, wanted == FRESH ? (const sk_timetable *)(batch->inbox + each->posted_at) : NULL,
                    each->run->result.trial.seed};
        }
    return count;
}

/* Copies the posted timetables and the orders to the device through the lane's inbox, and runs them. While
 * some trial is held up, it only has them report. */
static sk_status run_orders(sk_block_batch *batch, sk_cuda_lane *gpu, sk_block_order **orders,
                            uint32_t *count, sk_error *error) {
    size_t control_at = batch->posted_bytes, orders_at = control_at + sizeof(sk_block_control),
           end = control_at + orders_bytes(batch);
    memcpy(gpu->inbox.data, batch->posted, batch->posted_bytes);
    memset(gpu->inbox.data + control_at, 0, sizeof(sk_block_control));
    batch->posted_bytes = batch->next_workspace = 0;
    *orders = (sk_block_order *)(gpu->inbox.data + orders_at);
    if (!(*count = write_orders(batch, *orders)))
        return SK_OK;
    batch->blocks.control = (sk_block_control *)(batch->inbox + control_at);
    batch->blocks.orders = (const sk_block_order *)(batch->inbox + orders_at);
    batch->report.answers = (sk_block_answer *)(gpu->inbox.data + end);
    SK_TRY(sk_cuda_check(
        cudaMemcpyAsync(batch->inbox, gpu->inbox.data, end, cudaMemcpyHostToDevice, gpu->stream), "a batch",
        error));
    if (!batch->is_held_up)
        SK_TRY(batch->model->launch(batch, *count, gpu->stream, error));
    cudaError_t code = sk_block_report_launch(&batch->blocks, &batch->report, *count, gpu->stream);
    return sk_cuda_check(code == cudaSuccess ? cudaStreamSynchronize(gpu->stream) : code, "a batch", error);
}

static sk_status collect_spikes(const sk_block_batch *batch, const sk_block_answer *answer, sk_trial_run *run,
                                sk_error *error) {
    const uint64_t *log = batch->report.outbox + answer->outbox_at;
    uint32_t *neurons;
    SK_TRY(sk_trial_grow_spikes(run, batch->spec, answer->logged, &neurons, error));
    for (uint32_t k = 0; k < answer->logged; k++) {
        neurons[k] = log[k] & NEURON_MASK;
        run->result.per_step[log[k] >> SK_NEURON_BITS]++;
    }
    return SK_OK;
}

static sk_status collect_result(const sk_block_batch *batch, const sk_block_answer *answer, sk_trial_run *run,
                                sk_error *error) {
    const sk_block_report *report = &batch->report;
    const uint64_t *active = report->outbox + answer->outbox_at + answer->logged,
                   *end = active + answer->active;
    uint64_t bits = 0;
    for (const uint64_t *word = active; word < end; word++)
        bits |= *word >> SK_NEURON_BITS;
    uint32_t reach = answer->active ? (end[-1] & NEURON_MASK) + 1 : 0;
    SK_TRY(sk_trial_make_counts(run, batch->spec, reach, answer->active, sk_count_width(bits), end, error));
    for (const uint64_t *word = active; word < end; word++)
        sk_active_add(&run->result.active, *word & NEURON_MASK, *word >> SK_NEURON_BITS);
    run->result.spike_count = answer->spike_count;
    const float *rates = (const float *)(end + report->groups.count);
    return sk_trial_keep_readout(run, batch->spec, rates, rates + report->readout_neuron_count, error);
}

sk_status sk_block_batch_advance(void *own, sk_lane *lane, uint64_t budget_ns, sk_trial_queue *finished,
                                 sk_trial_queue *evicted, sk_error *error) {
    sk_block_batch *batch = own;
    batch->has_latest = false; /* its inputs may be freed before the next admission */
    sk_cuda_lane *gpu = sk_cuda_lane_of(lane);
    sk_pinned *outbox = &gpu->reports[lane->side];
    batch->blocks.budget_cycles = sk_cuda_cycles(lane->device, budget_ns);
    batch->blocks.interrupt = lane->interrupt;
    SK_TRY(sk_cuda_select(lane->device, error));
    SK_TRY(sk_pinned_reserve(outbox, batch->report.outbox_words * sizeof(uint64_t), error));
    batch->report.outbox = (uint64_t *)outbox->data;
    sk_block_order *orders;
    uint32_t count;
    SK_TRY(run_orders(batch, gpu, &orders, &count, error));
    batch->is_held_up = false;
    for (uint32_t k = 0; k < count; k++) {
        const sk_block_answer *answer = &batch->report.answers[k];
        tenancy *each = &batch->tenancies[orders[k].workspace];
        each->stage = answer->under_way ? UNDER_WAY : WAITING;
        batch->is_held_up |= answer->state == SK_BLOCK_HELD_UP;
        if (batch->spec->spikes && answer->state != SK_BLOCK_EVICTED)
            SK_TRY(collect_spikes(batch, answer, each->run, error));
        if (answer->state == SK_BLOCK_FINISHED)
            SK_TRY(collect_result(batch, answer, each->run, error));
        else if (answer->state == SK_BLOCK_EVICTED)
            sk_trial_restart(each->run);
        else
            continue;
        sk_trial_push(answer->state == SK_BLOCK_EVICTED ? evicted : finished, each->run);
        each->run = NULL;
    }
    return SK_OK;
}
