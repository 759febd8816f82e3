/* A clock is admitted by what its periods cost, which only running them can tell. They are run on a copy that
 * belongs to the call. */
#include "daemon/network/clock.h"

#include <math.h>

/* The first slices warm the caches and let activity build. Of the others, the quickest was least disturbed.
 */
enum { WARM_UP_SLICES = 6, MIN_SLICES = 12, MAX_SLICES = 100 };

struct rehearsal {
    struct runner runner;
    struct call *call;
    struct simulation *copy;
    sk_slice slice;
    unsigned slices;
    double comfortable_ns, *ns_per_step;
    void *state;
    call_step then;
};

static void make_copy(struct call *call) {
    struct rehearsal *rehearsal = call->state;
    const struct simulation *simulation = call_network(call)->simulation;
    struct arena *arena = arena_new(NULL);
    struct fault why = {0};
    PB(StoredNetwork) *stored = simulation_capture(arena, simulation, &why);
    if (stored) {
        stored->n_pending = 0;
        rehearsal->copy = simulation_build(simulation->graph, simulation->owner, stored, &why);
    }
    if (rehearsal->copy)
        simulation_load(rehearsal->copy, simulation->device, &why);
    arena_release(arena);
}

static void free_copy(struct call *call) {
    struct rehearsal *rehearsal = call->state;
    simulation_free(rehearsal->copy);
    call->state = rehearsal->state;
}

/* With no room for a copy, the network's latest slice is the best guess. */
static void conclude(struct rehearsal *rehearsal) {
    if (isinf(*rehearsal->ns_per_step))
        *rehearsal->ns_per_step = call_network(rehearsal->call)->ns_per_step;
    call_work(rehearsal->call, EFFORT_BRIEF, free_copy, rehearsal->then);
}

static void start_slice(struct runner *runner, sk_lane *lane, uint64_t budget_ns) {
    struct rehearsal *rehearsal = CONTAINER_OF(runner, struct rehearsal, runner);
    rehearsal->slice.budget_ns = budget_ns;
    sk_lane_start(lane, rehearsal->copy->engine, &rehearsal->slice);
}

static void finish_slice(struct runner *runner, const sk_result *result) {
    struct rehearsal *rehearsal = CONTAINER_OF(runner, struct rehearsal, runner);
    bool ran = engine_ok(result->error.status, &result->error, &rehearsal->call->fault);
    if (ran && ++rehearsal->slices > WARM_UP_SLICES)
        *rehearsal->ns_per_step =
            fmin(*rehearsal->ns_per_step, (double)result->elapsed_ns / (double)result->steps);
    if (ran &&
        rehearsal->slices < (*rehearsal->ns_per_step > rehearsal->comfortable_ns ? MAX_SLICES : MIN_SLICES))
        scheduler_ready(runner);
    else
        conclude(rehearsal);
}

static void on_copied(struct call *call) {
    struct rehearsal *rehearsal = call->state;
    if (!rehearsal->copy || !rehearsal->copy->engine ||
        rehearsal->copy->step + MAX_SLICES * rehearsal->slice.steps > SK_MAX_STEP) {
        conclude(rehearsal);
        return;
    }
    rehearsal->runner = (struct runner){.tenant = call->caller,
                                        .object = call->object,
                                        .device = rehearsal->copy->device,
                                        .priority = PRIORITY_INTERACTIVE,
                                        .start = start_slice,
                                        .finish = finish_slice};
    scheduler_ready(&rehearsal->runner);
}

void rehearse(struct call *call, const sk_slice *period, double comfortable_ns, double *ns_per_step,
              call_step then) {
    struct rehearsal *rehearsal = arena_record(call->scratch, sizeof *rehearsal);
    *rehearsal = (struct rehearsal){.call = call,
                                    .slice = *period,
                                    .comfortable_ns = comfortable_ns,
                                    .ns_per_step = ns_per_step,
                                    .state = call->state,
                                    .then = then};
    *ns_per_step = INFINITY;
    call->state = rehearsal;
    call_work(call, EFFORT_BRIEF, make_copy, on_copied);
}
