/* Gives trials their workspaces, launches the kernel, and collects what it reports. */
#include "kernels/cuda/exp_lif/block_trials.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/base/carve.h"
#include "kernels/cuda/lane.h"
#include "kernels/model/trial_run.h"

/* With fewer trials, or more touched neurons than this for each, one trial at a time on the grid is quicker.
 */
#define FEWEST_WORKSPACES 3
#define SLOTS_PER_TRIAL 4096
#define MOST_SLOTS 32768
#define OUTBOX_WORDS (1U << 18) /* bounds the time that collecting takes */
#define MOST_STEPS (UINT64_C(1) << (64 - SK_SPIKE_NEURON_BITS))
#define POSTED_ROW_BYTES (sizeof(sk_lif_row) + sizeof(uint32_t))
#define MOST_POSTED_BYTES (1U << 20)

/* In the order in which their blocks are to start. */
typedef enum { UNDER_WAY, WAITING, FRESH, STAGES } stage;

typedef struct {
    sk_trial_run *run; /* NULL if the workspace is empty */
    stage stage;
    uint32_t row_count;
    size_t posted_at;
} workspace;

typedef struct {
    const sk_network *network;
    const sk_batch_spec *spec;
    sk_buffer memory;
    sk_block_args args;
    char *inbox; /* on the device: the posted rows, the control and the orders */
    uint32_t workspace_count, next_workspace;
    workspace *workspaces;

    /* The rows of the trials admitted since the last slice. The repeats of a condition share theirs. */
    char *posted;
    size_t posted_bytes;
    bool has_latest, latest_suits;
    sk_trial latest;
    workspace latest_workspace;
} block_trials;

static size_t orders_bytes(const block_trials *own) {
    return sizeof(sk_block_control) + own->workspace_count * sizeof(sk_block_order);
}

/* While `base` is NULL it only measures. */
static size_t lay_out(block_trials *own, char *base) {
    sk_block_args *args = &own->args;
    const sk_groups *groups = &own->spec->groups;
    sk_carver carver = {.block = base, .alignment = 256};
    size_t workspaces = own->workspace_count, slots = workspaces * args->slots;
    args->workspaces = sk_carve(&carver, workspaces * sizeof(sk_workspace));
    args->slot_of = sk_carve(&carver, workspaces * args->neurons * sizeof(uint32_t));
    args->neuron_of = sk_carve(&carver, slots * sizeof(uint32_t));
    args->rows = sk_carve(&carver, workspaces * SK_BLOCK_ROWS * sizeof(sk_lif_row));
    args->cells.u = sk_carve(&carver, slots * sizeof(double));
    args->cells.g = sk_carve(&carver, slots * sizeof(double));
    args->cells.hold = sk_carve(&carver, slots * sizeof(uint32_t));
    args->cells.in_flight = sk_carve(&carver, slots * args->model.flight_words * sizeof(uint32_t));
    args->cells.stride = (uint32_t)slots;
    args->input_steps = sk_carve(&carver, slots * sizeof(sk_lif_input_steps));
    args->sums = sk_carve(&carver, sk_lif_sums_bytes(args->wiring.wide, slots));
    args->counts = sk_carve(&carver, slots * sizeof(uint64_t));
    args->log = sk_carve_if(&carver, own->spec->spikes, workspaces * SK_BLOCK_LOG * sizeof(uint64_t));
    args->active = sk_carve_if(&carver, own->spec->active_counts, slots * sizeof(uint64_t));
    own->inbox = sk_carve(&carver, MOST_POSTED_BYTES + orders_bytes(own));
    args->groups.count = groups->count;
    if (groups->count) {
        args->groups.offsets = sk_carve(&carver, (groups->count + 1) * sizeof(uint32_t));
        args->groups.members = sk_carve(&carver, groups->offsets[groups->count] * sizeof(uint32_t));
    }
    return carver.used;
}

static sk_status upload_groups(const block_trials *own, sk_error *error) {
    const sk_groups *from = &own->spec->groups, *to = &own->args.groups;
    sk_device *device = own->memory.device;
    if (from->count == 0)
        return SK_OK;
    SK_TRY(device->backend->copy(device, (void *)to->offsets, from->offsets,
                                 (from->count + 1) * sizeof(uint32_t), error));
    return device->backend->copy(device, (void *)to->members, from->members,
                                 from->offsets[from->count] * sizeof(uint32_t), error);
}

/* Takes half as many workspaces again as the card runs at once, or fewer if memory is short. */
static bool allocate_workspaces(block_trials *own) {
    const sk_network *network = own->network;
    sk_device *device = network->graph->device;
    sk_error error;
    uint32_t workspaces_per_sm;
    if (sk_cuda_select(device, &error) != SK_OK ||
        sk_block_prepare(own->args.wiring.wide, &workspaces_per_sm) != cudaSuccess)
        return false;
    own->workspace_count = (uint32_t)sk_min(own->spec->expected_trials,
                                            workspaces_per_sm * sk_cuda_device_of(device)->sms * 3 / 2);
    for (; own->workspace_count >= FEWEST_WORKSPACES; own->workspace_count /= 2) {
        /* Twice the neurons leaves room for the slots that races waste. */
        own->args.slots = (uint32_t)sk_round_up(
            sk_min(sk_min(own->workspace_count * SLOTS_PER_TRIAL, MOST_SLOTS), 2 * own->args.neurons + 256),
            32);
        if (sk_buffer_create(device, network->account, NULL, lay_out(own, NULL), &own->memory, &error) !=
            SK_OK)
            continue;
        lay_out(own, own->memory.data);
        own->workspaces = calloc(own->workspace_count, sizeof *own->workspaces);
        own->posted = malloc(MOST_POSTED_BYTES);
        return own->workspaces && own->posted && upload_groups(own, &error) == SK_OK;
    }
    return false;
}

static void destroy(void *pointer) {
    block_trials *own = pointer;
    for (uint32_t k = 0; own->workspaces && k < own->workspace_count; k++)
        sk_trial_result_free((sk_trial_result *)own->workspaces[k].run);
    sk_buffer_free(&own->memory);
    free(own->workspaces);
    free(own->posted);
    free(own);
}

static void create(const sk_network *network, const sk_batch_spec *spec, void **created) {
    const sk_lif *model = (const sk_lif *)&network->constants;
    block_trials *own;
    if (spec->readout || spec->steps == 0 || spec->steps > MOST_STEPS || !sk_lif_rests(model) ||
        !(own = malloc(sizeof *own)))
        return;
    *own = (block_trials){
        .network = network,
        .spec = spec,
        .args = {.model = *model,
                 .wiring = sk_lif_wiring_of(network),
                 .steps = spec->steps,
                 .neurons = network->graph->wiring.neurons},
    };
    if (allocate_workspaces(own))
        *created = own;
    else
        destroy(own);
}

static size_t count_workspaces(const void *pointer) {
    return ((const block_trials *)pointer)->workspace_count;
}

static bool suits_a_block(const sk_trial *trial) {
    for (size_t k = 0; k < trial->input_count; k++)
        if (trial->inputs[k].kind == SK_DRIVE || trial->inputs[k].kind == SK_EVENTS ||
            trial->inputs[k].neuron_count > SK_BLOCK_ROWS)
            return false;
    return true;
}

/* Posts the trial's rows, unless it has too many. */
static bool post_rows(block_trials *own, const sk_trial *trial) {
    const sk_network *network = own->network;
    sk_input_set set = {
        .model = network->model, .constants = &network->constants, .neurons = own->args.neurons};
    sk_error error;
    if (sk_input_set_replace(&set, &network->params, trial->inputs, trial->input_count, &error) != SK_OK)
        return false;
    uint32_t rows = set.host.row_count;
    bool suits = rows <= SK_BLOCK_ROWS;
    if (suits) {
        sk_input_set_refresh(&set, 0);
        char *at = own->posted + own->posted_bytes;
        memcpy(at, set.host.combined, rows * sizeof(sk_lif_row));
        memcpy(at + rows * sizeof(sk_lif_row), set.host.neurons, rows * sizeof(uint32_t));
        own->latest_workspace =
            (workspace){.stage = FRESH, .row_count = rows, .posted_at = own->posted_bytes};
        own->posted_bytes += sk_round_up(rows * POSTED_ROW_BYTES, 8);
    }
    sk_input_set_free(&set);
    return suits;
}

static sk_admission admit(void *pointer, sk_trial_run *run) {
    block_trials *own = pointer;
    const sk_trial *trial = &run->result.trial;
    while (own->next_workspace < own->workspace_count && own->workspaces[own->next_workspace].run)
        own->next_workspace++;
    if (own->next_workspace == own->workspace_count ||
        own->posted_bytes + SK_BLOCK_ROWS * POSTED_ROW_BYTES > MOST_POSTED_BYTES)
        return SK_NO_ROOM;
    if (!own->has_latest || !sk_trials_share_inputs(trial, &own->latest))
        own->latest_suits = suits_a_block(trial) && post_rows(own, trial);
    own->latest = *trial;
    own->has_latest = true;
    if (!own->latest_suits)
        return SK_UNSUITED;
    own->latest_workspace.run = run;
    own->workspaces[own->next_workspace] = own->latest_workspace;
    return SK_ADMITTED;
}

/* Writes an order for each workspace whose trial is at this stage, and returns how many. */
static uint32_t write_orders(const block_trials *own, stage wanted, sk_block_order *orders) {
    uint32_t count = 0;
    for (const workspace *taken = own->workspaces; taken < own->workspaces + own->workspace_count; taken++) {
        if (!taken->run || taken->stage != wanted)
            continue;
        const sk_lif_row *rows = (const sk_lif_row *)(own->inbox + taken->posted_at);
        orders[count++] = (sk_block_order){
            .workspace = (uint32_t)(taken - own->workspaces),
            .fresh = wanted == FRESH,
            .row_count = taken->row_count,
            .seed = taken->run->result.trial.seed,
            .rows = rows,
            .neurons = (const uint32_t *)(rows + taken->row_count),
        };
    }
    return count;
}

static sk_status collect(const block_trials *own, const sk_block_answer *answer, sk_trial_run *run,
                         sk_error *error) {
    const uint64_t *log = own->args.outbox + answer->outbox_at, *active = log + answer->logged;
    if (own->spec->spikes) {
        uint32_t *neurons;
        SK_TRY(sk_trial_grow_spikes(run, own->spec, answer->logged, &neurons, error));
        for (uint32_t k = 0; k < answer->logged; k++) {
            neurons[k] = (uint32_t)log[k] & ((1U << SK_SPIKE_NEURON_BITS) - 1);
            run->result.per_step[log[k] >> SK_SPIKE_NEURON_BITS]++;
        }
    }
    if (answer->state != SK_BLOCK_FINISHED)
        return SK_OK;
    const uint64_t *end = active + 2 * answer->active;
    uint64_t bits = 0;
    for (const uint64_t *pair = active; pair < end; pair += 2)
        bits |= pair[1];
    uint32_t reach = answer->active ? (uint32_t)end[-2] + 1 : 0;
    SK_TRY(sk_trial_make_counts(run, own->spec, reach, answer->active, sk_count_width(bits), end, error));
    for (const uint64_t *pair = active; pair < end; pair += 2)
        sk_active_add(&run->result.active, (uint32_t)pair[0], pair[1]);
    run->result.spike_count = answer->spike_count;
    return SK_OK;
}

/* Copies the posted rows and the orders to the device through the lane's inbox, and runs them. */
static sk_status run_orders(block_trials *own, sk_cuda_lane *gpu, sk_block_order **orders, uint32_t *count,
                            sk_error *error) {
    sk_block_args *args = &own->args;
    size_t control_at = own->posted_bytes, orders_at = control_at + sizeof(sk_block_control),
           end = control_at + orders_bytes(own);
    memcpy(gpu->inbox.data, own->posted, own->posted_bytes);
    memset(gpu->inbox.data + control_at, 0, sizeof(sk_block_control));
    own->posted_bytes = own->next_workspace = 0;
    *orders = (sk_block_order *)(gpu->inbox.data + orders_at);
    *count = 0;
    for (stage each = UNDER_WAY; each < STAGES; each++)
        *count += write_orders(own, each, *orders + *count);
    if (*count == 0)
        return SK_OK;
    args->control = (sk_block_control *)(own->inbox + control_at);
    args->orders = (const sk_block_order *)(own->inbox + orders_at);
    args->answers = memset(gpu->inbox.data + end, 0, *count * sizeof *args->answers);
    SK_TRY(
        sk_cuda_check(cudaMemcpyAsync(own->inbox, gpu->inbox.data, end, cudaMemcpyHostToDevice, gpu->stream),
                      "a batch", error));
    SK_TRY(sk_cuda_check(sk_block_launch(args, *count, gpu->stream), "launching a batch", error));
    return sk_cuda_check(cudaStreamSynchronize(gpu->stream), "a batch", error);
}

static sk_status advance(void *pointer, sk_lane *lane, uint64_t budget_ns, sk_trial_queue *finished,
                         sk_trial_queue *evicted, sk_error *error) {
    block_trials *own = pointer;
    own->has_latest = false; /* its inputs may be freed before the next admission */
    sk_cuda_lane *gpu = sk_cuda_lane_of(lane);
    sk_block_args *args = &own->args;
    sk_pinned *outbox = &gpu->reports[lane->side];
    args->outbox_words = (uint32_t)sk_max(OUTBOX_WORDS, SK_BLOCK_LOG + 2 * args->slots + args->groups.count);
    args->budget_cycles = sk_cuda_cycles(lane->device, budget_ns);
    args->interrupt = lane->interrupt;
    SK_TRY(sk_cuda_select(lane->device, error));
    SK_TRY(sk_pinned_reserve(outbox, args->outbox_words * sizeof(uint64_t), error));
    args->outbox = (uint64_t *)outbox->data;
    sk_block_order *orders;
    uint32_t count;
    SK_TRY(run_orders(own, gpu, &orders, &count, error));
    for (uint32_t k = 0; k < count; k++) {
        const sk_block_answer *answer = &args->answers[k];
        workspace *taken = &own->workspaces[orders[k].workspace];
        taken->stage = answer->under_way ? UNDER_WAY : WAITING;
        if (answer->state != SK_BLOCK_EVICTED)
            SK_TRY(collect(own, answer, taken->run, error));
        if (answer->state == SK_BLOCK_RUNNING)
            continue;
        if (answer->state == SK_BLOCK_EVICTED)
            sk_trial_restart(taken->run);
        sk_trial_push(answer->state == SK_BLOCK_EVICTED ? evicted : finished, taken->run);
        taken->run = NULL;
    }
    return SK_OK;
}

const sk_block_trials_ops sk_lif_block_trials = {create, destroy, count_workspaces, admit, advance};
