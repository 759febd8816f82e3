/* Makes room on a full device by moving the network that has been idle longest to host memory. */
#ifndef SPIKED_DAEMON_OBJECTS_PARKING_H
#define SPIKED_DAEMON_OBJECTS_PARKING_H

#include "daemon/objects/registry.h"

/* Whether the fault is one that parking networks could cure. A quota that was set for the owner is not. */
bool device_is_full(const struct device *device, const struct user *owner, const struct fault *why);

/* An operation. Calls `run` on a worker, to allocate for `owner`; while that fails because the device is
 * full, parks a network and calls it again. The device is NULL for work that allocates on none. */
void device_work(struct registry *registry, struct device *device, const struct user *owner,
                 struct task *task, enum effort effort, callback run, void *context);

#endif
