#include "daemon/objects/parking.h"

#include "daemon/objects/clock.h"
#include "daemon/objects/snapshot.h"

#include <stdlib.h>
#include <string.h>

enum { PATIENCE_STEP_MS = 5 };
#define PATIENCE_NS (2 * NS_PER_SECOND) /* for a busy network to fall idle */

struct device_work {
    struct registry *registry;
    struct device *device;
    const struct user *owner;
    struct task *task, parking;
    enum effort effort;
    callback run;
    void *context;
    uint64_t began_ns;
    struct timer *patience;
};

static bool was_refused_by(const sk_account *account, const struct fault *why) {
    return why->engine == SK_QUOTA && strstr(why->message, account->name);
}

/* A user with no quota still has only a part of a GPU, and makes room among their own networks. */
static bool own_part_is_full(const struct device *device, const struct user *owner, const struct fault *why) {
    return !owner->limits.device_memory && was_refused_by(&owner->shares[device->index].memory, why);
}

bool device_is_full(const struct device *device, const struct user *owner, const struct fault *why) {
    return device && failed(why) &&
           ((why->engine == SK_NO_MEMORY && device->scheduler->on_gpu) ||
            was_refused_by(&device->memory, why) || own_part_is_full(device, owner, why));
}

static void run_work(void *context) {
    struct device_work *work = context;
    work->run(work->context);
}

static void on_tried(void *context);

static void try_again(void *context) {
    struct device_work *work = context;
    fault_clear(&work->task->fault);
    task_work(task_await(work->task, on_tried, work), work->effort, run_work, NULL, work);
}

static void park(void *context) {
    struct device_work *work = context;
    network_park(work->parking.held, &work->parking.fault);
}

static void on_parked(void *context) {
    struct device_work *work = context;
    struct network *network = work->parking.held;
    if (failed(&work->parking.fault))
        network->unparkable_ns = now_ns();
    else
        log_debug("network parked", log_text("name", network->object.name),
                  log_text("user", network->object.owner->name));
    try_again(work);
    network_release(&work->parking);
}

static void on_held(void *context) {
    struct device_work *work = context;
    if (failed(&work->parking.fault))
        try_again(work);
    else
        network_work(work->parking.held, NULL, task_await(&work->parking, on_parked, work), EFFORT_BRIEF,
                     park, work);
}

static bool is_on_device(const struct network *network, const struct device *device) {
    if (network->status)
        return !network->status->parked && network->status->device == device->index;
    return network->engine && network->device == device;
}

/* `busy` tells whether some other network might soon be idle. */
static struct network *choose_victim(const struct device_work *work, bool *busy) {
    const struct shelf *shelf = &work->registry->shelves[KIND_NETWORK];
    bool own_only = own_part_is_full(work->device, work->owner, &work->task->fault);
    struct network *victim = NULL;
    for (size_t i = 0; i < shelf->count; i++) {
        struct network *network = (struct network *)shelf->objects[i];
        if (!is_on_device(network, work->device) || (network->status && network->borrower == work->task) ||
            (network->run && network->run->clocked) || network->unparkable_ns >= work->began_ns ||
            (own_only && network->object.owner != work->owner))
            continue;
        if (network->run || network->holder || network->busy || network->advancing || network->object.hidden)
            *busy = true;
        else if (!victim || network->used_ns < victim->used_ns)
            victim = network;
    }
    return victim;
}

static void on_tried(void *context) {
    struct device_work *work = context;
    struct task *task = work->task;
    bool busy = false;
    struct network *victim =
        device_is_full(work->device, work->owner, &task->fault) && !work->registry->stopping
            ? choose_victim(work, &busy)
            : NULL;
    if (victim) {
        fault_clear(&work->parking.fault);
        network_hold(victim, HOLD_PROMPT, task_await(&work->parking, on_held, work));
    } else if (busy && now_ns() - work->began_ns < PATIENCE_NS) {
        if (!work->patience)
            work->patience = timer_new(try_again, work);
        timer_start(work->patience, PATIENCE_STEP_MS);
    } else {
        timer_free(work->patience);
        task_close(&work->parking);
        free(work);
        task_end(task);
    }
}

void device_work(struct registry *registry, struct device *device, const struct user *owner,
                 struct task *task, enum effort effort, callback run, void *context) {
    struct device_work *work = new_record(sizeof *work);
    *work = (struct device_work){.registry = registry,
                                 .device = device,
                                 .owner = owner,
                                 .task = task,
                                 .effort = effort == EFFORT_LONG ? effort : EFFORT_BRIEF,
                                 .run = run,
                                 .context = context,
                                 .began_ns = now_ns()};
    task_open(&work->parking, NULL);
    try_again(work);
}
