/* A clock is admitted by what its periods cost, which only running them can tell. They run on an unlisted
 * copy of the network. */
#include "daemon/objects/clock.h"
#include "daemon/objects/snapshot.h"

#include <math.h>

/* The first slices warm the caches and let activity build. Of the others, the quickest was least disturbed.
 */
enum { WARM_UP_SLICES = 6, MIN_SLICES = 12, MAX_SLICES = 100 };

struct measuring {
    struct runner runner;
    struct task *task;
    struct network *network, *copy;
    sk_slice slice;
    unsigned slices;
    double comfortable_ns, *ns_per_step;
};

static void make_copy(void *context) {
    struct measuring *measuring = context;
    struct arena *arena = arena_new(NULL);
    struct fault why = {0};
    struct snapshot *snapshot = network_capture(arena, measuring->network, &why);
    if (snapshot)
        snapshot->pending = NULL;
    if (snapshot && network_fill(measuring->copy, snapshot, true, &why))
        network_load(measuring->copy, measuring->network->device, &why);
    arena_release(arena);
}

/* With no room for a copy, the network's latest slice is the best guess. */
static void conclude(struct measuring *measuring) {
    if (isinf(*measuring->ns_per_step))
        *measuring->ns_per_step = measuring->network->ns_per_step;
    object_discard(&measuring->copy->object, measuring->task);
}

static void start_slice(struct runner *runner, sk_lane *lane, uint64_t budget_ns) {
    struct measuring *measuring = CONTAINER_OF(runner, struct measuring, runner);
    measuring->slice.budget_ns = budget_ns;
    sk_lane_start(lane, measuring->copy->engine, &measuring->slice);
}

static void finish_slice(struct runner *runner, const sk_result *result) {
    struct measuring *measuring = CONTAINER_OF(runner, struct measuring, runner);
    bool ran = engine_ok(result->error.status, &result->error, &measuring->task->fault);
    if (ran && ++measuring->slices > WARM_UP_SLICES)
        *measuring->ns_per_step =
            fmin(*measuring->ns_per_step, (double)result->elapsed_ns / (double)result->steps);
    if (ran &&
        measuring->slices < (*measuring->ns_per_step > measuring->comfortable_ns ? MAX_SLICES : MIN_SLICES))
        scheduler_ready(runner);
    else
        conclude(measuring);
}

static void on_copied(void *context) {
    struct measuring *measuring = context;
    const struct network *copy = measuring->copy;
    if (!copy->engine || copy->step + MAX_SLICES * measuring->slice.steps > SK_MAX_STEP) {
        conclude(measuring);
        return;
    }
    measuring->runner = (struct runner){.user = measuring->task->user,
                                        .subject = &measuring->network->object,
                                        .device = copy->device,
                                        .priority = PRIORITY_INTERACTIVE,
                                        .start = start_slice,
                                        .finish = finish_slice};
    scheduler_ready(&measuring->runner);
}

void clock_measure(struct network *network, const struct clock_setting *setting, double comfortable_ns,
                   double *ns_per_step, struct task *task) {
    const struct query *query = &setting->query;
    struct measuring *measuring = TASK_NEW(task, struct measuring);
    *measuring = (struct measuring){
        .task = task,
        .network = network,
        .copy = network_new(network->object.registry, network->object.owner, network->graph),
        .slice = {.steps = setting->period_steps,
                  .clear_counts = query->counts,
                  .count = query->counts,
                  .spikes = query->spikes.wanted,
                  .report = query->report},
        .comfortable_ns = comfortable_ns,
        .ns_per_step = ns_per_step};
    *ns_per_step = INFINITY;
    task_work(task, EFFORT_BRIEF, make_copy, on_copied, measuring);
}
