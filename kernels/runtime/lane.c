/* Starting, finishing and polling slices. */
#include <stdatomic.h>
#include <stdlib.h>

#include "kernels/math/exact.h"
#include "kernels/model/general/described.h"
#include "kernels/runtime/batch.h"
#include "kernels/runtime/lane.h"

#define QUICK_VALUES (1U << 18) /* of inputs, that the caller's thread may have to copy */

typedef enum { IDLE, SPINNING, HANDED_OVER, FINISHED } phase;
typedef enum { RUN_SLICE, RUN_BATCH, RUN_MEMBERS } task;

struct sk_lane_thread {
    pthread_t id;
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    bool started, pending, stopping;
    void (*wake)(void *context);
    void *context;
    _Atomic phase phase;
    task task;
    sk_batch *batch;
    uint64_t budget_ns; /* of a batch or of members */
};

static void use_next_result(sk_lane *lane) {
    lane->side ^= !lane->keeps_side;
    lane->result = &lane->results[lane->side];
    *lane->result = (sk_result){0};
    lane->started_ns = sk_now_ns();
}

void sk_lane_accept(sk_lane *lane, sk_network *network, const sk_slice *slice) {
    use_next_result(lane);
    lane->network = network;
    lane->slice = *slice;
    lane->leaves_room = false;
    lane->result->first_step = network->step;
}

static sk_status apply_rewards(sk_lane *lane) {
    const sk_learning *learning = &lane->network->learning;
    const sk_slice *slice = &lane->slice;
    sk_result *result = lane->result;
    for (bool more = slice->reward_count > 0; more;) {
        double reward = slice->rewards[result->rewards];
        more = result->rewards + 1 < slice->reward_count;
        if (reward != 0 && learning->count)
            SK_TRY(lane->device->backend->reward(lane, learning->rule.rate * sk_tanh(reward), more,
                                                 &result->error));
        if (reward != 0 && lane->network->instance)
            SK_TRY(sk_instance_reward(lane->network->instance, reward, &result->error));
        result->rewards++;
        more = more && !sk_lane_time_is_up(lane);
    }
    return SK_OK;
}

static sk_status ready_instance(sk_lane *lane) {
    const sk_slice *slice = &lane->slice;
    SK_TRY(sk_program_check_probes(lane->network->params.program, lane->network->instance->edges,
                                   slice->traced, slice->probes, slice->probe_count, &lane->result->error));
    return sk_instance_load(lane->network->instance, &lane->result->error);
}

bool sk_lane_prepare(sk_lane *lane) {
    sk_network *network = lane->network;
    sk_slice *slice = &lane->slice;
    lane->wanted_steps = slice->steps;
    slice->probe_every = (uint32_t)sk_max(slice->probe_every, 1);
    if (apply_rewards(lane) != SK_OK)
        return false;
    if (lane->result->rewards < slice->reward_count) {
        slice->steps = 0;
        slice->report = (sk_report_spec){0};
    }
    if (slice->steps && network->instance && ready_instance(lane) != SK_OK)
        return false;
    if (slice->steps)
        sk_slice_limit(slice, sk_input_set_refresh(&network->inputs, network->step));
    if (slice->probe_count)
        sk_slice_limit(slice, (uint64_t)(SK_SLICE_SAMPLES / slice->probe_count) * slice->probe_every);
    return true;
}

static void launch(sk_lane *lane) {
    if (sk_lane_prepare(lane))
        lane->device->backend->launch(lane);
}

static bool has_finished(sk_lane *lane) {
    return !lane->device->backend->finished || lane->device->backend->finished(lane);
}

const sk_result *sk_lane_conclude(sk_lane *lane) {
    sk_result *result = lane->result;
    lane->network->step += result->steps;
    lane->trap = false;
    result->reported = result->error.status == SK_OK && result->steps == lane->wanted_steps &&
                       result->rewards == lane->slice.reward_count;
    if (lane->slice.probe_count)
        result->sample_count = sk_samples_in(result->first_step, result->steps, lane->slice.probe_every);
    result->elapsed_ns = sk_now_ns() - lane->started_ns;
    return result;
}

static const sk_result *run_accepted(sk_lane *lane) {
    launch(lane);
    while (!has_finished(lane))
        continue;
    return sk_lane_conclude(lane);
}

void sk_lane_start_within(sk_lane *lane, sk_network *network, const sk_slice *slice, bool leave_room) {
    sk_lane_accept(lane, network, slice);
    lane->leaves_room = leave_room;
    launch(lane);
}

const sk_result *sk_lane_poll_within(sk_lane *lane) {
    return has_finished(lane) ? sk_lane_conclude(lane) : NULL;
}

static void set_interrupt(sk_lane *lane, bool on) {
    __atomic_store_n(lane->interrupt, on, __ATOMIC_RELAXED);
}

const sk_result *sk_lane_run(sk_lane *lane, sk_network *network, const sk_slice *slice) {
    set_interrupt(lane, false);
    sk_lane_accept(lane, network, slice);
    return run_accepted(lane);
}

/* A batch's inner slices all use the side after the caller's latest, whose result must stay readable. */
static void run_batch(sk_lane *lane, sk_batch *batch, uint64_t budget_ns) {
    uint64_t started_ns = lane->started_ns;
    sk_error error = {0};
    lane->keeps_side = true;
    error.status = sk_batch_advance(batch, lane, budget_ns ? started_ns + budget_ns : UINT64_MAX, &error);
    lane->keeps_side = false;
    *lane->result = (sk_result){.error = error, .elapsed_ns = sk_now_ns() - started_ns};
}

static bool await_work(struct sk_lane_thread *thread) {
    pthread_mutex_lock(&thread->lock);
    while (!thread->pending && !thread->stopping)
        pthread_cond_wait(&thread->has_work, &thread->lock);
    bool has_work = thread->pending;
    thread->pending = false;
    pthread_mutex_unlock(&thread->lock);
    return has_work;
}

static void *serve(void *argument) {
    sk_lane *lane = argument;
    struct sk_lane_thread *thread = lane->thread;
    while (await_work(thread)) {
        if (thread->task == RUN_BATCH)
            run_batch(lane, thread->batch, thread->budget_ns);
        else if (thread->task == RUN_MEMBERS)
            sk_lane_run_members(lane, thread->budget_ns);
        else
            run_accepted(lane);
        thread->phase = FINISHED;
        if (thread->wake)
            thread->wake(thread->context);
    }
    return NULL;
}

static void signal_thread(struct sk_lane_thread *thread, bool *flag) {
    pthread_mutex_lock(&thread->lock);
    *flag = true;
    pthread_mutex_unlock(&thread->lock);
    pthread_cond_signal(&thread->has_work);
}

static void hand_over(sk_lane *lane, task next, uint64_t budget_ns) {
    lane->thread->task = next;
    lane->thread->budget_ns = budget_ns;
    lane->thread->phase = HANDED_OVER;
    signal_thread(lane->thread, &lane->thread->pending);
}

void sk_lane_start(sk_lane *lane, sk_network *network, const sk_slice *slice) {
    set_interrupt(lane, false);
    sk_lane_accept(lane, network, slice);
    if (!lane->device->backend->finished || slice->reward_count > 1 ||
        (network->instance && (slice->reward_count || !sk_instance_is_loaded(network->instance))) ||
        sk_input_set_refresh_cost(&network->inputs, network->step) > QUICK_VALUES) {
        hand_over(lane, RUN_SLICE, 0);
        return;
    }
    lane->thread->phase = SPINNING;
    launch(lane);
}

void sk_lane_start_batch(sk_lane *lane, sk_batch *batch, uint64_t budget_ns) {
    set_interrupt(lane, false);
    use_next_result(lane);
    lane->thread->batch = batch;
    hand_over(lane, RUN_BATCH, budget_ns);
}

void sk_lane_start_added(sk_lane *lane, uint64_t budget_ns) {
    set_interrupt(lane, false);
    use_next_result(lane);
    hand_over(lane, RUN_MEMBERS, budget_ns);
}

void sk_lane_stand_by(sk_lane *lane) {
    if (lane->device->backend->stand_by)
        lane->device->backend->stand_by(lane);
}

bool sk_lane_spins(const sk_lane *lane) {
    return lane->thread->phase == SPINNING;
}

const sk_result *sk_lane_poll(sk_lane *lane) {
    phase now = lane->thread->phase;
    if (now == SPINNING && has_finished(lane))
        sk_lane_conclude(lane);
    else if (now != FINISHED)
        return NULL;
    lane->thread->phase = IDLE;
    return lane->result;
}

void sk_lane_interrupt(sk_lane *lane) {
    set_interrupt(lane, true);
}

void sk_lane_trap_next(sk_lane *lane) {
    lane->trap = true;
}

static sk_status open_second(sk_lane *lane, sk_error *error) {
    if (!(lane->second = calloc(1, sizeof *lane->second)))
        return sk_fail_host_memory(error, "a lane");
    lane->second->device = lane->device;
    SK_TRY(lane->device->backend->open_lane(lane->second, error));
    lane->second->interrupt = lane->interrupt;
    return SK_OK;
}

sk_status sk_lane_create(sk_device *device, void (*wake)(void *context), void *context, sk_lane **lane,
                         sk_error *error) {
    sk_lane *created = calloc(1, sizeof *created);
    struct sk_lane_thread *thread = calloc(1, sizeof *thread);
    if (!created || !thread) {
        free(created);
        free(thread);
        return sk_fail_host_memory(error, "a lane");
    }
    created->device = device;
    created->interrupt = &created->own_interrupt;
    created->thread = thread;
    thread->wake = wake;
    thread->context = context;
    pthread_mutex_init(&thread->lock, NULL);
    pthread_cond_init(&thread->has_work, NULL);
    sk_status status = device->backend->open_lane(created, error);
    if (status == SK_OK && device->backend->finished)
        status = open_second(created, error);
    if (status == SK_OK && !(thread->started = pthread_create(&thread->id, NULL, serve, created) == 0))
        status = sk_fail_host_memory(error, "a lane's thread");
    if (status == SK_OK)
        *lane = created;
    else
        sk_lane_destroy(created);
    return status;
}

void sk_lane_destroy(sk_lane *lane) {
    if (!lane)
        return;
    struct sk_lane_thread *thread = lane->thread;
    sk_lane_interrupt(lane);
    while (sk_lane_spins(lane))
        sk_lane_poll(lane);
    signal_thread(thread, &thread->stopping);
    if (thread->started)
        pthread_join(thread->id, NULL);
    if (lane->second)
        lane->device->backend->close_lane(lane->second);
    free(lane->second);
    free(lane->members);
    lane->device->backend->close_lane(lane);
    pthread_cond_destroy(&thread->has_work);
    pthread_mutex_destroy(&thread->lock);
    free(thread);
    free(lane);
}
