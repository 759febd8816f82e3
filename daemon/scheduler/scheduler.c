/* Starts slices and collects them. A GPU's slices must be polled for, so the loop spins while one runs, and
 * for a moment after a reply or before a clock is due; otherwise it sleeps until a lane or the alarm wakes
 * it. */
#include "daemon/scheduler/devices.h"
#include "daemon/scheduler/policy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define LONG_SLICE_NS (10 * SLICE_NS)
#define SPIN_TURN_NS (50 * NS_PER_US)  /* between looks at the loop's other events */
#define LINGER_NS (400 * NS_PER_US)    /* after a reply */
#define WAKE_LEAD_NS (200 * NS_PER_US) /* before a clock is due, to cover the time that waking takes */

#define EACH_DEVICE(device, scheduler)                 \
    for (struct device *device = (scheduler)->devices; \
         device < (scheduler)->devices + (scheduler)->device_count; device++)
#define EACH_LANE(lane, device) \
    for (struct lane *lane = (device)->lanes; lane < (device)->lanes + (device)->lane_count; lane++)

static void on_spin(uv_idle_t *handle);

/* On a CPU, spinning would take a core from the lanes. */
void scheduler_linger(struct scheduler *scheduler) {
    if (!scheduler->on_gpu)
        return;
    scheduler->linger_until_ns = now_ns() + LINGER_NS;
    uv_idle_start(&scheduler->spin, on_spin);
}

static uint64_t next_due(struct scheduler *scheduler) {
    uint64_t due = UINT64_MAX;
    EACH_DEVICE (device, scheduler) {
        due = MIN(due, device->next_due_ns);
    }
    return due;
}

/* An absolute time, so that a clock cannot drift. */
static void set_alarm(struct scheduler *scheduler) {
    uint64_t due = next_due(scheduler);
    if (due == UINT64_MAX || due == scheduler->alarm_ns)
        return;
    scheduler->alarm_ns = due;
    if (scheduler->on_gpu)
        due -= WAKE_LEAD_NS;
    struct itimerspec when = {.it_value = {(time_t)(due / NS_PER_SECOND), (long)(due % NS_PER_SECOND)}};
    timerfd_settime(scheduler->alarm_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

/* A batch's lane would wake the loop, but a GPU would stand idle for as long as that takes. */
static bool must_poll(const struct device *device, const struct lane *lane) {
    return device->scheduler->on_gpu || sk_lane_spins(lane->engine);
}

static void interrupt(struct lane *lane) {
    lane->interrupted = true;
    sk_lane_interrupt(lane->engine);
}

static void start_slice(struct lane *lane, struct choice choice, bool last_lane, uint64_t now) {
    struct runner *runner = choice.runner;
    struct device *device = runner->device;
    link_remove(&runner->link);
    lane->extended = runner->long_slices && choice.priority == PRIORITY_BULK && list_empty(&device->ready);
    uint64_t budget_ns = lane->extended ? LONG_SLICE_NS : SLICE_NS;
    if (last_lane && choice.priority != PRIORITY_CLOCKED)
        budget_ns = MIN(budget_ns, device->next_due_ns - now);
    runner->started_ns = now;
    runner->user->shares[device->index].running++;
    lane->runner = runner;
    lane->urgent = choice.priority != PRIORITY_BULK;
    runner->start(runner, lane->engine, budget_ns);
    if (must_poll(device, lane))
        uv_idle_start(&device->scheduler->spin, on_spin);
}

static void dispatch(struct device *device) {
    for (;;) {
        uint64_t now = now_ns();
        struct choice choice = policy_choose(device, now);
        if (!choice.runner)
            break;
        struct lane *idle = NULL;
        uint32_t idle_count = 0;
        EACH_LANE (lane, device) {
            if (!lane->runner && idle_count++ == 0)
                idle = lane;
        }
        if (idle) {
            start_slice(idle, choice, idle_count == 1, now);
            continue;
        }
        struct lane *victim = policy_victim(device, choice);
        if (victim)
            interrupt(victim);
        break;
    }
    set_alarm(device->scheduler);
}

static void finish_slice(struct device *device, struct lane *lane, const sk_result *result) {
    struct runner *runner = lane->runner;
    runner->user->shares[device->index].running--;
    policy_charge(runner, lane->urgent, result->elapsed_ns);
    lane->runner = NULL;
    lane->interrupted = false;
    if (result->error.status == SK_DEVICE_FAILED) {
        struct fault why;
        engine_ok(result->error.status, &result->error, &why);
        scheduler_check_device(device->scheduler, &why, runner->subject);
    }
    runner->finish(runner, result);
    dispatch(device);
}

/* Collects finished slices and starts what has come due. True if the loop must keep spinning. */
static bool attend(struct scheduler *scheduler, uint64_t now) {
    bool spinning = false;
    EACH_DEVICE (device, scheduler) {
        EACH_LANE (lane, device) {
            const sk_result *result = lane->runner ? sk_lane_poll(lane->engine) : NULL;
            if (result)
                finish_slice(device, lane, result);
        }
        if (device->next_due_ns <= now)
            dispatch(device);
    }
    EACH_DEVICE (device, scheduler) {
        EACH_LANE (lane, device) {
            spinning |= lane->runner && must_poll(device, lane);
            if (!lane->runner)
                sk_lane_stand_by(lane->engine);
        }
    }
    return spinning || now < scheduler->linger_until_ns ||
           (scheduler->on_gpu && next_due(scheduler) <= now + WAKE_LEAD_NS);
}

static void on_spin(uv_idle_t *handle) {
    struct scheduler *scheduler = handle->data;
    for (uint64_t now = now_ns(), until = now + SPIN_TURN_NS; now < until; now = now_ns()) {
        scheduler->hooks.poll(scheduler->hooks.context);
        if (!attend(scheduler, now)) {
            uv_idle_stop(handle);
            return;
        }
    }
}

static void on_wake(uv_async_t *handle) {
    struct scheduler *scheduler = handle->data;
    if (attend(scheduler, now_ns()))
        uv_idle_start(&scheduler->spin, on_spin);
}

static void on_alarm(uv_poll_t *handle, int status, int events) {
    (void)status, (void)events;
    struct scheduler *scheduler = handle->data;
    uint64_t expirations;
    if (read(scheduler->alarm_fd, &expirations, sizeof expirations) > 0)
        on_wake(&scheduler->wake);
}

static void wake_from_lane(void *context) {
    struct scheduler *scheduler = context;
    uv_async_send(&scheduler->wake);
}

void scheduler_ready(struct runner *runner) {
    runner->ready_ns = now_ns();
    policy_arrive(runner);
    list_append(&runner->device->ready, &runner->link);
    dispatch(runner->device);
    if (runner->device->scheduler->on_gpu && runner->due_ns)
        uv_idle_start(&runner->device->scheduler->spin, on_spin); /* its alarm may have gone already */
}

void scheduler_withdraw(struct runner *runner) {
    link_remove(&runner->link);
}

void scheduler_hurry(struct runner *runner) {
    if (!runner->long_slices)
        return;
    runner->long_slices = false;
    if (runner->carrier)
        scheduler_hurry(runner->carrier);
    EACH_LANE (lane, runner->device) {
        if (lane->runner == runner && lane->extended)
            interrupt(lane);
    }
}

const struct runner *scheduler_oldest(const struct scheduler *scheduler) {
    const struct runner *oldest = NULL;
    for (uint32_t i = 0; i < scheduler->device_count; i++) {
        EACH_LANE (lane, &scheduler->devices[i]) {
            if (lane->runner && (!oldest || lane->runner->started_ns < oldest->started_ns))
                oldest = lane->runner;
        }
    }
    return oldest;
}

void scheduler_check_device(struct scheduler *scheduler, const struct fault *why, void *subject) {
    if (why->engine != SK_DEVICE_FAILED || scheduler->device_failed)
        return;
    scheduler->device_failed = true;
    scheduler->hooks.device_failed(scheduler->hooks.context, why, subject);
}

bool scheduler_open(struct scheduler *scheduler, struct users *users, struct scheduler_hooks hooks,
                    struct fault *why) {
    scheduler->users = users;
    scheduler->hooks = hooks;
    uv_async_init(uv_default_loop(), &scheduler->wake, on_wake);
    uv_idle_init(uv_default_loop(), &scheduler->spin);
    scheduler->wake.data = scheduler->spin.data = scheduler->alarm.data = scheduler;
    scheduler->alarm_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (scheduler->alarm_fd < 0)
        return fail(why, FAULT_INTERNAL, "cannot make a timer: %s", strerror(errno));
    uv_poll_init(uv_default_loop(), &scheduler->alarm, scheduler->alarm_fd);
    uv_poll_start(&scheduler->alarm, UV_READABLE, on_alarm);
    return devices_open(scheduler, users->config, wake_from_lane, why);
}

void scheduler_close(struct scheduler *scheduler) {
    devices_close_lanes(scheduler);
    uv_close((uv_handle_t *)&scheduler->wake, NULL);
    uv_close((uv_handle_t *)&scheduler->spin, NULL);
    if (scheduler->alarm_fd >= 0) {
        uv_close((uv_handle_t *)&scheduler->alarm, NULL);
        close(scheduler->alarm_fd);
    }
}

void scheduler_free(struct scheduler *scheduler) {
    devices_close(scheduler);
}
