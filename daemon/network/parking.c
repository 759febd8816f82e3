/* Makes room on a full device by moving the network that has been idle longest to host memory. */
#include "daemon/network/clock.h"

#include <stdlib.h>
#include <string.h>

enum { PATIENCE_STEP_MS = 5 };
#define PATIENCE_NS (2 * NS_PER_SECOND) /* for a busy network to fall idle */

struct device_work {
    struct device *device;
    struct tenant *tenant;
    struct fault *why;
    callback run, done;
    void *context;
    uint64_t began_ns;
    struct hold hold;
    struct fault parking;
    struct timer *patience;
};

/* A user's own quota is a refusal, not a reason to move anyone. */
static bool device_is_full(const struct device *device, const struct fault *why) {
    return (why->engine == SK_NO_MEMORY && device->scheduler->on_gpu) ||
           (why->engine == SK_QUOTA && strstr(why->message, device->memory_name));
}

static void run_work(void *context) {
    struct device_work *work = context;
    work->run(work->context);
}

static void on_tried(void *context);

static void try_again(void *context) {
    struct device_work *work = context;
    fault_clear(work->why);
    work_start(work->device->scheduler->server, work->tenant, EFFORT_BRIEF, run_work, on_tried, work);
}

static void park(void *context) {
    struct device_work *work = context;
    simulation_park(work->hold.network->simulation, &work->parking);
}

static void on_parked(void *context) {
    struct device_work *work = context;
    struct network *network = work->hold.network;
    if (failed(&work->parking))
        network->unparkable_ns = now_ns();
    else
        log_debug("network parked", log_text("name", network->object.name),
                  log_text("user", network->object.owner->name));
    network_note_engine(network);
    try_again(work);
    hold_release(&work->hold);
}

static void on_held(struct hold *hold) {
    struct device_work *work = CONTAINER_OF(hold, struct device_work, hold);
    if (failed(&work->parking))
        try_again(work);
    else
        work_start(work->device->scheduler->server, NULL, EFFORT_BRIEF, park, on_parked, work);
}

/* `busy` tells whether some other network might soon be idle. */
static struct network *choose_victim(const struct device_work *work, bool *busy) {
    const struct shelf *shelf = &work->device->scheduler->server->registry.shelves[KIND_NETWORK];
    struct network *victim = NULL;
    for (size_t i = 0; i < shelf->count; i++) {
        struct network *network = (struct network *)shelf->objects[i];
        bool is_caller = network->holder && network->holder->why == work->why;
        if (network->noted.parked || network->noted.device != work->device->index || is_caller ||
            clock_is_on(network->clock) || network->unparkable_ns >= work->began_ns)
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
    struct server *server = work->device->scheduler->server;
    bool busy = false;
    struct network *victim =
        device_is_full(work->device, work->why) && !server->stopping ? choose_victim(work, &busy) : NULL;
    if (victim) {
        fault_clear(&work->parking);
        work->hold = (struct hold){.flags = HOLD_PROMPT, .why = &work->parking, .granted = on_held};
        hold_request(&work->hold, victim);
    } else if (busy && now_ns() - work->began_ns < PATIENCE_NS) {
        if (!work->patience)
            work->patience = timer_new(server->loop, try_again, work);
        timer_start(work->patience, PATIENCE_STEP_MS);
    } else {
        timer_free(work->patience);
        work->done(work->context);
        free(work);
    }
}

void device_work_start(struct device *device, struct tenant *tenant, enum effort effort, struct fault *why,
                       callback run, callback done, void *context) {
    if (effort == EFFORT_TRIVIAL) {
        run(context);
        if (!device_is_full(device, why)) {
            done(context);
            return;
        }
    }
    struct device_work *work = new_record(sizeof *work);
    *work = (struct device_work){.device = device,
                                 .tenant = tenant,
                                 .why = why,
                                 .run = run,
                                 .done = done,
                                 .context = context,
                                 .began_ns = now_ns()};
    try_again(work);
}
