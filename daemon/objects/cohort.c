#include "daemon/objects/cohort.h"

#include "daemon/objects/run.h"

#include <stdlib.h>

struct member {
    struct network *network;
    const sk_result *result; /* NULL if it has the slice to itself */
};

/* It is busy from when it asks for a slice until it has handed out the results. */
struct cohort {
    struct cohorts *all;
    struct runner runner;
    struct link waiting;
    struct member *members;
    size_t count, capacity;
    bool busy;
};

struct cohorts {
    struct cohort each[CONFIG_MAX_DEVICES];
    unsigned references; /* the owner's, and one for each that is busy */
    bool gathering;
};

struct cohorts *cohorts_new(void) {
    struct cohorts *cohorts = new_record(sizeof *cohorts);
    cohorts->references = 1;
    for (size_t i = 0; i < CONFIG_MAX_DEVICES; i++) {
        cohorts->each[i].all = cohorts;
        list_init(&cohorts->each[i].waiting);
    }
    return cohorts;
}

void cohorts_release(struct cohorts *cohorts) {
    if (!cohorts || --cohorts->references)
        return;
    for (size_t i = 0; i < CONFIG_MAX_DEVICES; i++)
        free(cohorts->each[i].members);
    free(cohorts);
}

static struct network *network_at(const struct link *link) {
    return CONTAINER_OF(link, struct network, runner.link);
}

static void enrol(struct cohort *cohort, struct network *network, const sk_result *result) {
    cohort->members =
        grow_records(cohort->members, cohort->count, &cohort->capacity, sizeof *cohort->members);
    cohort->members[cohort->count++] = (struct member){network, result};
    cohort->runner.subject = &cohort->members->network->object;
    link_remove(&network->runner.link);
    network->runner.carrier = &cohort->runner;
}

/* It takes the first that waits, and all that can share a slice with that one. All may have been withdrawn.
 */
static void start_slice(struct runner *runner, sk_lane *lane, uint64_t budget_ns) {
    struct cohort *cohort = CONTAINER_OF(runner, struct cohort, runner);
    LIST_EACH (at, &cohort->waiting) {
        struct network *network = network_at(at);
        const sk_result *result = sk_lane_add(lane, network->engine, run_plan_slice(network, budget_ns));
        if (!result && cohort->count)
            continue;
        enrol(cohort, network, result);
        if (!result) {
            network->runner.start(&network->runner, lane, budget_ns);
            return;
        }
        run_note_slice_started(network);
    }
    sk_lane_start_added(lane, budget_ns);
}

static void ask_for_slice(struct cohort *cohort);

static void finish_slice(struct runner *runner, const sk_result *result) {
    struct cohort *cohort = CONTAINER_OF(runner, struct cohort, runner);
    runner->subject = NULL;
    for (size_t i = 0; i < cohort->count; i++)
        cohort->members[i].network->runner.carrier = NULL;
    for (size_t i = 0; i < cohort->count; i++) {
        struct runner *own = &cohort->members[i].network->runner;
        own->finish(own, cohort->members[i].result ? cohort->members[i].result : result);
    }
    cohort->count = 0;
    cohort->busy = false;
    ask_for_slice(cohort);
    cohorts_release(cohort->all);
}

/* It is as urgent as one Step with all of their work would be. */
static void ask_for_slice(struct cohort *cohort) {
    if (cohort->busy || cohort->all->gathering || list_empty(&cohort->waiting))
        return;
    const struct runner *first = &network_at(cohort->waiting.next)->runner;
    cohort->runner = (struct runner){.user = first->user,
                                     .device = first->device,
                                     .priority = PRIORITY_INTERACTIVE,
                                     .long_slices = true,
                                     .start = start_slice,
                                     .finish = finish_slice};
    double expected_ns = 0;
    LIST_EACH (at, &cohort->waiting) {
        const struct network *network = network_at(at);
        expected_ns += run_expected_ns(network);
        if (network->runner.priority == PRIORITY_BULK || expected_ns > SLICE_NS)
            cohort->runner.priority = PRIORITY_BULK;
        cohort->runner.long_slices &= network->runner.long_slices;
    }
    cohort->busy = true;
    cohort->all->references++;
    scheduler_ready(&cohort->runner);
}

void cohorts_gather(struct cohorts *cohorts, bool gathering) {
    cohorts->gathering = gathering;
    for (size_t i = 0; i < CONFIG_MAX_DEVICES; i++)
        ask_for_slice(&cohorts->each[i]);
}

void cohorts_ready(struct cohorts *cohorts, struct network *network) {
    struct cohort *cohort = &cohorts->each[network->device->index];
    sk_network_refresh_inputs(network->engine);
    list_append(&cohort->waiting, &network->runner.link);
    ask_for_slice(cohort);
}
