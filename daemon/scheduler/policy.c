#include "daemon/scheduler/policy.h"

#include <sys/param.h>

/* How far behind a user stays while it has nothing to run: enough to cover the gaps between its requests.
 */
#define MAX_LAG_NS (20 * NS_PER_MS)
/* How far ahead a user may be and still have its interactive work go first. Without this, a flood of short
 * requests would take more than an equal part. */
#define MAX_INTERACTIVE_LEAD_NS (16 * NS_PER_MS)
/* How far ahead its clocks can put a user, so that it is not made to wait for long after they have stopped.
 */
#define MAX_LEAD_NS (100 * NS_PER_MS)
/* Credit saved up, for each lane. */
#define MAX_CREDIT_NS (50.0 * NS_PER_MS)
/* Of a lane, or of all of them, that may be promised to clocks. */
#define MAX_CLOCK_LOAD 0.9

static struct share *share_of(const struct runner *runner) {
    return &runner->user->shares[runner->device->index];
}

static double priority_lanes(const struct device *device, const struct user *user) {
    uint64_t percent = user->limits.priority_percent;
    return device->lane_count * (percent ? (double)percent / 100 : 1);
}

static bool has_credit(const struct runner *runner, uint64_t now) {
    struct share *share = share_of(runner);
    double earned = (double)(now - share->credited_at) * priority_lanes(runner->device, runner->user);
    share->credit_ns = MIN(share->credit_ns + earned, MAX_CREDIT_NS * runner->device->lane_count);
    share->credited_at = now;
    return share->credit_ns > 0;
}

/* Slices that are still running count too, or one user would take every lane at once. */
static uint64_t standing(const struct runner *runner) {
    return share_of(runner)->served_ns + share_of(runner)->running * SLICE_NS;
}

void policy_arrive(struct runner *runner) {
    struct share *share = share_of(runner);
    if (share->served_ns + MAX_LAG_NS < runner->device->floor_ns)
        share->served_ns = runner->device->floor_ns - MAX_LAG_NS;
}

static bool goes_before(struct choice one, struct choice other) {
    if (one.priority != other.priority)
        return one.priority > other.priority;
    if (one.priority == PRIORITY_CLOCKED)
        return one.runner->due_ns < other.runner->due_ns;
    return standing(one.runner) < standing(other.runner);
}

static bool goes_first(const struct runner *runner, uint64_t now) {
    bool ahead = share_of(runner)->served_ns > runner->device->floor_ns + MAX_INTERACTIVE_LEAD_NS;
    return (runner->priority == PRIORITY_CLOCKED || (runner->priority == PRIORITY_INTERACTIVE && !ahead)) &&
           has_credit(runner, now);
}

static void raise_floor(struct device *device, uint64_t now) {
    uint64_t least = UINT64_MAX;
    LIST_EACH (at, &device->ready) {
        const struct runner *runner = CONTAINER_OF(at, struct runner, link);
        if (runner->due_ns <= now)
            least = MIN(least, share_of(runner)->served_ns);
    }
    for (const struct lane *lane = device->lanes; lane < device->lanes + device->lane_count; lane++)
        if (lane->runner)
            least = MIN(least, share_of(lane->runner)->served_ns);
    if (least != UINT64_MAX)
        device->floor_ns = MAX(device->floor_ns, least);
}

struct choice policy_choose(struct device *device, uint64_t now) {
    struct choice best = {0};
    raise_floor(device, now);
    device->next_due_ns = UINT64_MAX;
    LIST_EACH (at, &device->ready) {
        struct runner *runner = CONTAINER_OF(at, struct runner, link);
        if (runner->due_ns > now) {
            device->next_due_ns = MIN(device->next_due_ns, runner->due_ns);
            continue;
        }
        struct choice choice = {runner, goes_first(runner, now) ? runner->priority : PRIORITY_BULK};
        if (!best.runner || goes_before(choice, best))
            best = choice;
    }
    return best;
}

struct lane *policy_victim(struct device *device, struct choice choice) {
    struct lane *victim = NULL;
    for (struct lane *lane = device->lanes; lane < device->lanes + device->lane_count; lane++) {
        if (lane->interrupted)
            return NULL; /* one is about to be free */
        if (lane->extended)
            return lane;
        bool yields = !lane->urgent ||
                      (choice.priority == PRIORITY_CLOCKED && lane->runner->priority != PRIORITY_CLOCKED);
        if (yields && (!victim || standing(lane->runner) > standing(victim->runner)))
            victim = lane;
    }
    /* A user whose requests are short would fall ever further behind if each waited out a whole slice. */
    if (victim && choice.priority == PRIORITY_BULK &&
        standing(choice.runner) + 3 * SLICE_NS > standing(victim->runner))
        return NULL;
    return victim;
}

void policy_charge(const struct runner *runner, bool urgent, uint64_t elapsed_ns) {
    struct share *share = share_of(runner);
    share->served_ns += elapsed_ns;
    if (urgent) {
        share->credit_ns -= (double)elapsed_ns;
        share->served_ns = MIN(share->served_ns, runner->device->floor_ns + MAX_LEAD_NS);
    }
    runner->user->device_time_ns += elapsed_ns;
    runner->device->busy_ns += elapsed_ns;
    runner->device->slices++;
}

bool scheduler_admit(struct device *device, struct user *user, double load, struct fault *why) {
    struct share *share = &user->shares[device->index];
    double percent = 100.0 / device->lane_count;
    if (load > MAX_CLOCK_LOAD)
        return fail(why, FAULT_LIMIT,
                    "the clock cannot be served: a period takes %.0f%% of its time to compute, and the limit "
                    "is %.0f%%",
                    100 * load, 100 * MAX_CLOCK_LOAD);
    if (share->clock_load + load > priority_lanes(device, user))
        return fail(why, FAULT_QUOTA,
                    "the clock cannot be served: the priority quota of user '%s' needs %.1f%% of the device, "
                    "uses %.1f%% and is limited to %.0f%%",
                    user->name, load * percent, share->clock_load * percent,
                    priority_lanes(device, user) * percent);
    if (device->clock_load + load > MAX_CLOCK_LOAD * device->lane_count)
        return fail(why, FAULT_CONFLICT,
                    "the clock cannot be served: it needs %.1f%% of the device, other clocks use %.1f%% and "
                    "the limit is %.0f%%",
                    load * percent, device->clock_load * percent, 100 * MAX_CLOCK_LOAD);
    share->clock_load += load;
    device->clock_load += load;
    return true;
}

void scheduler_dismiss(struct device *device, struct user *user, double load) {
    struct share *share = &user->shares[device->index];
    share->clock_load = MAX(share->clock_load - load, 0);
    device->clock_load = MAX(device->clock_load - load, 0);
}
