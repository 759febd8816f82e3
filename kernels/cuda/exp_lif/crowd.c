/* Seats trials, launches the crowd's kernel, and collects what it reports. */
#include "kernels/cuda/exp_lif/crowd.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/core/batch.h"
#include "kernels/core/carve.h"
#include "kernels/cuda/lane.h"

/* With fewer trials, or more touched neurons than this for each, one trial at a time on the grid is quicker.
 */
#define FEWEST_SEATS 3
#define SLOTS_PER_TRIAL 4096
#define MOST_SLOTS 32768
#define OUTBOX_WORDS (1U << 18) /* bounds the time that collecting takes */
#define MOST_STEPS (UINT64_C(1) << (64 - SK_SPIKE_NEURON_BITS))
#define POSTED_ROW_BYTES (sizeof(sk_lif_row) + sizeof(uint32_t))
#define MOST_POSTED_BYTES (1U << 20)

typedef struct {
    sk_trial_run *run; /* NULL if the seat is empty */
    bool fresh;
    uint32_t row_count;
    size_t posted_at;
} seat;

typedef struct {
    const sk_network *network;
    const sk_batch_spec *spec;
    sk_buffer memory;
    sk_crowd_args args;
    char *inbox; /* on the device: the posted rows, the control and the orders */
    uint32_t seat_count, next_seat;
    seat *seats;

    /* The rows of the trials seated since the last slice. The repeats of a condition share theirs. */
    char *posted;
    size_t posted_bytes;
    bool has_latest, latest_suits;
    sk_trial latest;
    seat latest_seat;
} crowd;

static size_t orders_bytes(const crowd *own) {
    return sizeof(sk_crowd_control) + own->seat_count * sizeof(sk_seat_order);
}

/* While `base` is NULL it only measures. */
static size_t lay_out(crowd *own, char *base) {
    sk_crowd_args *args = &own->args;
    const sk_groups *groups = &own->spec->groups;
    sk_carver carver = {.block = base, .alignment = 256};
    size_t seats = own->seat_count, slots = seats * args->slots;
    args->seats = sk_carve(&carver, seats * sizeof(sk_seat));
    args->slot_of = sk_carve(&carver, seats * args->neurons * sizeof(uint32_t));
    args->neuron_of = sk_carve(&carver, slots * sizeof(uint32_t));
    args->rows = sk_carve(&carver, seats * SK_SEAT_ROWS * sizeof(sk_lif_row));
    args->cells.u = sk_carve(&carver, slots * sizeof(double));
    args->cells.g = sk_carve(&carver, slots * sizeof(double));
    args->cells.hold = sk_carve(&carver, slots * sizeof(uint32_t));
    args->cells.in_flight = sk_carve(&carver, slots * args->model.flight_words * sizeof(uint32_t));
    args->cells.stride = (uint32_t)slots;
    args->notices = sk_carve(&carver, slots * sizeof(sk_lif_notice));
    args->sums = sk_carve(&carver, sk_lif_sums_bytes(args->wiring.wide, slots));
    args->counts = sk_carve(&carver, slots * sizeof(uint64_t));
    args->log = sk_carve_if(&carver, own->spec->spikes, seats * SK_SEAT_LOG * sizeof(uint64_t));
    args->active = sk_carve_if(&carver, own->spec->active_counts, slots * sizeof(uint64_t));
    own->inbox = sk_carve(&carver, MOST_POSTED_BYTES + orders_bytes(own));
    args->groups.count = groups->count;
    if (groups->count) {
        args->groups.offsets = sk_carve(&carver, (groups->count + 1) * sizeof(uint32_t));
        args->groups.members = sk_carve(&carver, groups->offsets[groups->count] * sizeof(uint32_t));
    }
    return carver.used;
}

static sk_status upload_groups(const crowd *own, sk_error *error) {
    const sk_groups *from = &own->spec->groups, *to = &own->args.groups;
    sk_device *device = own->memory.device;
    if (from->count == 0)
        return SK_OK;
    SK_TRY(device->backend->copy(device, (void *)to->offsets, from->offsets,
                                 (from->count + 1) * sizeof(uint32_t), error));
    return device->backend->copy(device, (void *)to->members, from->members,
                                 from->offsets[from->count] * sizeof(uint32_t), error);
}

/* Takes as many seats as the card runs at once, or fewer if memory is short. */
static bool furnish(crowd *own) {
    const sk_network *network = own->network;
    sk_device *device = network->graph->device;
    sk_error error;
    uint32_t seats_per_sm;
    if (sk_cuda_select(device, &error) != SK_OK ||
        sk_crowd_prepare(own->args.wiring.wide, &seats_per_sm) != cudaSuccess)
        return false;
    own->seat_count =
        (uint32_t)sk_min(own->spec->expected_trials, seats_per_sm * sk_cuda_device_of(device)->sms);
    for (; own->seat_count >= FEWEST_SEATS; own->seat_count /= 2) {
        /* Twice the neurons leaves room for the slots that races waste. */
        own->args.slots = (uint32_t)sk_round_up(
            sk_min(sk_min(own->seat_count * SLOTS_PER_TRIAL, MOST_SLOTS), 2 * own->args.neurons + 256), 32);
        if (sk_buffer_create(device, network->account, NULL, lay_out(own, NULL), &own->memory, &error) !=
            SK_OK)
            continue;
        lay_out(own, own->memory.data);
        own->seats = calloc(own->seat_count, sizeof *own->seats);
        own->posted = malloc(MOST_POSTED_BYTES);
        return own->seats && own->posted && upload_groups(own, &error) == SK_OK;
    }
    return false;
}

static void destroy(void *pointer) {
    crowd *own = pointer;
    for (uint32_t k = 0; own->seats && k < own->seat_count; k++)
        sk_trial_result_free((sk_trial_result *)own->seats[k].run);
    sk_buffer_free(&own->memory);
    free(own->seats);
    free(own->posted);
    free(own);
}

static void create(const sk_network *network, const sk_batch_spec *spec, void **created) {
    const sk_lif *model = (const sk_lif *)&network->constants;
    crowd *own;
    if (spec->readout || spec->steps == 0 || spec->steps > MOST_STEPS || !sk_lif_rests(model) ||
        !(own = malloc(sizeof *own)))
        return;
    *own = (crowd){
        .network = network,
        .spec = spec,
        .args = {.model = *model,
                 .wiring = sk_lif_wiring_of(network),
                 .steps = spec->steps,
                 .neurons = network->graph->wiring.neurons},
    };
    if (furnish(own))
        *created = own;
    else
        destroy(own);
}

static size_t count_seats(const void *pointer) {
    return ((const crowd *)pointer)->seat_count;
}

static bool is_seatable(const sk_trial *trial) {
    for (size_t k = 0; k < trial->input_count; k++)
        if (trial->inputs[k].kind == SK_DRIVE || trial->inputs[k].kind == SK_EVENTS ||
            trial->inputs[k].neuron_count > SK_SEAT_ROWS)
            return false;
    return true;
}

/* Posts the trial's rows, unless it has too many. */
static bool post_rows(crowd *own, const sk_trial *trial) {
    const sk_network *network = own->network;
    sk_plan plan;
    sk_error error;
    if (sk_plan_build(network->model, own->args.neurons, trial->inputs, trial->input_count, &plan, &error) !=
        SK_OK)
        return false;
    uint32_t rows = plan.inputs.row_count;
    bool suits = rows <= SK_SEAT_ROWS;
    if (suits) {
        sk_plan_settle(&plan, network->model, &network->constants, 0);
        char *at = own->posted + own->posted_bytes;
        memcpy(at, plan.inputs.settled, rows * sizeof(sk_lif_row));
        memcpy(at + rows * sizeof(sk_lif_row), plan.inputs.neurons, rows * sizeof(uint32_t));
        own->latest_seat = (seat){.fresh = true, .row_count = rows, .posted_at = own->posted_bytes};
        own->posted_bytes += sk_round_up(rows * POSTED_ROW_BYTES, 8);
    }
    sk_plan_free(&plan);
    return suits;
}

static sk_admission admit(void *pointer, sk_trial_run *run) {
    crowd *own = pointer;
    const sk_trial *trial = &run->result.trial;
    while (own->next_seat < own->seat_count && own->seats[own->next_seat].run)
        own->next_seat++;
    if (own->next_seat == own->seat_count ||
        own->posted_bytes + SK_SEAT_ROWS * POSTED_ROW_BYTES > MOST_POSTED_BYTES)
        return SK_SEATS_FULL;
    if (!own->has_latest || !sk_trials_share_inputs(trial, &own->latest))
        own->latest_suits = is_seatable(trial) && post_rows(own, trial);
    own->latest = *trial;
    own->has_latest = true;
    if (!own->latest_suits)
        return SK_UNSUITED;
    own->latest_seat.run = run;
    own->seats[own->next_seat] = own->latest_seat;
    return SK_SEATED;
}

/* Writes an order for each occupied seat, and returns how many. */
static uint32_t write_orders(crowd *own, sk_seat_order *orders) {
    uint32_t count = 0;
    for (seat *taken = own->seats; taken < own->seats + own->seat_count; taken++) {
        if (!taken->run)
            continue;
        const sk_lif_row *rows = (const sk_lif_row *)(own->inbox + taken->posted_at);
        orders[count++] = (sk_seat_order){
            .seat = (uint32_t)(taken - own->seats),
            .fresh = taken->fresh,
            .row_count = taken->row_count,
            .seed = taken->run->result.trial.seed,
            .rows = rows,
            .neurons = (const uint32_t *)(rows + taken->row_count),
        };
        taken->fresh = false;
    }

    return count;
}

static sk_status collect(const crowd *own, const sk_seat_answer *answer, sk_trial_run *run, sk_error *error) {
    const uint64_t *log = own->args.outbox + answer->outbox_at, *active = log + answer->logged;
    if (own->spec->spikes) {
        uint32_t *neurons;
        SK_TRY(sk_trial_grow_spikes(run, own->spec, answer->logged, &neurons, error));
        for (uint32_t k = 0; k < answer->logged; k++) {
            neurons[k] = (uint32_t)log[k] & ((1U << SK_SPIKE_NEURON_BITS) - 1);
            run->result.per_step[log[k] >> SK_SPIKE_NEURON_BITS]++;
        }
    }
    if (answer->state != SK_SEAT_FINISHED)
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
static sk_status run_orders(crowd *own, sk_cuda_lane *gpu, sk_seat_order **orders, uint32_t *count,
                            sk_error *error) {
    sk_crowd_args *args = &own->args;
    size_t control_at = own->posted_bytes, orders_at = control_at + sizeof(sk_crowd_control),
           end = control_at + orders_bytes(own);
    memcpy(gpu->inbox.data, own->posted, own->posted_bytes);
    memset(gpu->inbox.data + control_at, 0, sizeof(sk_crowd_control));
    own->posted_bytes = own->next_seat = 0;
    *orders = (sk_seat_order *)(gpu->inbox.data + orders_at);
    if ((*count = write_orders(own, *orders)) == 0)
        return SK_OK;
    args->control = (sk_crowd_control *)(own->inbox + control_at);
    args->orders = (const sk_seat_order *)(own->inbox + orders_at);
    args->answers = memset(gpu->inbox.data + end, 0, *count * sizeof *args->answers);
    SK_TRY(
        sk_cuda_check(cudaMemcpyAsync(own->inbox, gpu->inbox.data, end, cudaMemcpyHostToDevice, gpu->stream),
                      "a batch", error));
    SK_TRY(sk_cuda_check(sk_crowd_launch(args, *count, gpu->stream), "launching a batch", error));
    return sk_cuda_check(cudaStreamSynchronize(gpu->stream), "a batch", error);
}

static sk_status advance(void *pointer, sk_batch *batch, sk_lane *lane, uint64_t budget_ns, sk_error *error) {
    crowd *own = pointer;
    own->has_latest = false; /* its inputs may be freed before the next admission */
    sk_cuda_lane *gpu = sk_cuda_lane_of(lane);
    sk_crowd_args *args = &own->args;
    sk_pinned *outbox = &gpu->reports[lane->turn];
    args->outbox_words = (uint32_t)sk_max(OUTBOX_WORDS, SK_SEAT_LOG + 2 * args->slots + args->groups.count);
    args->budget_ns = budget_ns;
    args->interrupt = lane->interrupt;
    SK_TRY(sk_cuda_select(lane->device, error));
    SK_TRY(sk_pinned_reserve(outbox, args->outbox_words * sizeof(uint64_t), error));
    args->outbox = (uint64_t *)outbox->data;
    sk_seat_order *orders;
    uint32_t count;
    SK_TRY(run_orders(own, gpu, &orders, &count, error));
    for (uint32_t k = 0; k < count; k++) {
        const sk_seat_answer *answer = &args->answers[k];
        seat *taken = &own->seats[orders[k].seat];
        if (answer->state != SK_SEAT_EVICTED)
            SK_TRY(collect(own, answer, taken->run, error));
        if (answer->state == SK_SEAT_RUNNING)
            continue;
        (answer->state == SK_SEAT_FINISHED ? sk_batch_finish : sk_batch_evict)(batch, taken->run);
        taken->run = NULL;
    }
    return SK_OK;
}

const sk_crowd_ops sk_lif_crowd = {create, destroy, count_seats, admit, advance};
