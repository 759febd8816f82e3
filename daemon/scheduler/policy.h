/* Who deserves a device's time. It decides, and the scheduler acts. */
#ifndef SPIKED_DAEMON_SCHEDULER_POLICY_H
#define SPIKED_DAEMON_SCHEDULER_POLICY_H

#include "daemon/scheduler/scheduler.h"

struct choice {
    struct runner *runner;  /* NULL if none is due */
    enum priority priority; /* its own, or bulk if its user has no credit */
};

void policy_arrive(struct runner *runner);

/* Also sets device->next_due_ns, from the runners that are not yet due. */
struct choice policy_choose(struct device *device, uint64_t now);

/* The lane that should make way for the choice, or NULL. */
struct lane *policy_victim(struct device *device, struct choice choice);

void policy_charge(const struct runner *runner, bool urgent, uint64_t elapsed_ns);

#endif
