/* Opening and closing the scheduler's devices and their lanes. */
#ifndef SPIKED_DAEMON_SCHEDULER_DEVICES_H
#define SPIKED_DAEMON_SCHEDULER_DEVICES_H

#include "daemon/scheduler/scheduler.h"

/* Blocks. Lanes call `wake`, with the scheduler, from their own threads. */
bool devices_open(struct scheduler *scheduler, const daemon_config *config, callback wake, struct fault *why);
void devices_close_lanes(struct scheduler *scheduler);
void devices_close(struct scheduler *scheduler);

#endif
