/* The devices, and who runs on them next. All of it belongs to the event loop.
 *
 * A runner is something with slices to run. Clocked and interactive runners go first while their user has
 * credit, and interactive ones only while it has not had more than the others; otherwise the user that has
 * had least of the device goes next. */
#ifndef SPIKED_DAEMON_SCHEDULER_SCHEDULER_H
#define SPIKED_DAEMON_SCHEDULER_SCHEDULER_H

#include "daemon/base/timer.h"
#include "daemon/users/user.h"

#define SLICE_NS (2 * NS_PER_MS)

enum priority { PRIORITY_BULK, PRIORITY_INTERACTIVE, PRIORITY_CLOCKED };

struct runner {
    struct user *user;
    void *subject; /* what it runs for, to name if the device fails or hangs */
    struct device *device;
    enum priority priority;
    uint64_t due_ns;  /* it does not start before this */
    bool long_slices; /* it may have them while nobody else is waiting */
    void (*start)(struct runner *runner, sk_lane *lane, uint64_t budget_ns);
    /* The result lasts for the call, even if the runner is made ready again during it. */
    void (*finish)(struct runner *runner, const sk_result *result);

    struct runner *carrier; /* the one in whose slice it now runs, if that is another */

    /* The scheduler's own. */
    struct link link;
    uint64_t ready_ns, started_ns;
};

struct lane {
    sk_lane *engine;
    struct runner *runner; /* NULL while it is idle */
    bool urgent, interrupted;
    bool extended; /* its slice is a long one, and yields to anyone */
};

struct device {
    struct scheduler *scheduler;
    uint32_t index;
    sk_device *engine;
    const sk_device_info *info;
    sk_account memory;
    char memory_name[64];
    struct lane *lanes;
    uint32_t lane_count;
    struct link ready;
    uint64_t floor_ns; /* what the least served of its busy users has had */
    uint64_t next_due_ns;
    double clock_load;
    uint64_t slices, busy_ns;
};

struct scheduler_hooks {
    callback poll; /* called while the loop spins, so that requests do not wait for it */
    void (*device_failed)(void *context, const struct fault *why, void *subject);
    void *context;
};

struct scheduler {
    struct device devices[CONFIG_MAX_DEVICES];
    uint32_t device_count;
    char backend_reason[320];
    bool on_gpu, gpu_unusable, device_failed;

    struct users *users;
    struct scheduler_hooks hooks;
    uv_async_t wake;
    uv_idle_t spin;
    uv_poll_t alarm;
    int alarm_fd;
    uint64_t alarm_ns, linger_until_ns;
};

/* Blocks. The scheduler is zeroed, and must be closed even if this fails. */
bool scheduler_open(struct scheduler *scheduler, struct users *users, struct scheduler_hooks hooks,
                    struct fault *why);
void scheduler_close(struct scheduler *scheduler); /* its handles, once nothing runs */
void scheduler_free(struct scheduler *scheduler);  /* its devices, once nothing is on them */

/* If the fault is the first failure of a device, reports it. `subject` is what was running, or NULL. */
void scheduler_check_device(struct scheduler *scheduler, const struct fault *why, void *subject);

/* Asks for one slice, which may start at once. */
void scheduler_ready(struct runner *runner);
void scheduler_withdraw(struct runner *runner); /* does nothing unless it is waiting for its slice */

/* Keeps the slice that it is in, or waiting for, from being a long one. */
void scheduler_hurry(struct runner *runner);

/* Keeps the loop awake for a moment, since waking it would delay the next request. */
void scheduler_linger(struct scheduler *scheduler);

/* The device with most memory to spare. */
struct device *scheduler_roomiest(struct scheduler *scheduler);

/* The runner whose slice has been running longest, or NULL. */
const struct runner *scheduler_oldest(const struct scheduler *scheduler);

/* Promises a clock this fraction of a lane, or says why not. */
bool scheduler_admit(struct device *device, struct user *user, double load, struct fault *why);
void scheduler_dismiss(struct device *device, struct user *user, double load);

#endif
