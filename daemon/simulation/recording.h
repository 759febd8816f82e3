/* A recording: a simulation as it was, and every change that has landed on it since. It is used like the
 * simulation, by one thread at a time. */
#ifndef SPIKED_DAEMON_SIMULATION_RECORDING_H
#define SPIKED_DAEMON_SIMULATION_RECORDING_H

#include "daemon/simulation/simulation.h"

struct recording {
    struct arena *arena; /* keeps the start and the changes */
    PB(StoredNetwork) *start;
    PB(InputChange) **changes;
    size_t count, capacity, bytes;
    uint64_t end_step; /* NEVER while it is on */
};

struct recording *recording_start(const struct simulation *simulation, struct fault *why); /* Blocks. */

/* These accept NULL. A recording stops by itself, before the change that would overfill it. */
bool recording_is_on(const struct recording *recording);
void recording_add(struct recording *recording, const struct change *change);
void recording_stop(struct recording *recording, uint64_t step);
void recording_free(struct recording *recording);

/* The start, with the changes pending. The message needs only the arena. */
PB(StoredNetwork) *recording_capture(struct arena *arena, const struct recording *recording,
                                     uint64_t present_step, struct fault *why);

#endif
