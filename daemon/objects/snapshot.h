/* A snapshot: everything that decides a network's future, at one moment, in host memory. A new network, a
 * fork, an import and a restore all begin from one. It lives in an arena, which keeps all that it points to
 * but its graph. */
#ifndef SPIKED_DAEMON_OBJECTS_SNAPSHOT_H
#define SPIKED_DAEMON_OBJECTS_SNAPSHOT_H

#include "daemon/objects/network.h"

struct snapshot {
    const struct model *model;
    uint64_t seed, first_step, step, spikes;
    struct parked_state parked;
    struct change *readouts[SK_MAX_READOUTS];
    struct input_table inputs;
    struct changes *pending;      /* may be NULL */
    struct change *clock_setting; /* likewise; only a restart uses it */
};

/* All of these block, and are for whoever has the network to themselves. */

struct snapshot *network_capture(struct arena *arena, const struct network *network, struct fault *why);

/* Gives a new network the snapshot's future, parked. Its pending changes must be in no other network. The
 * fields are checked only when it is loaded. */
bool network_fill(struct network *network, const struct snapshot *snapshot, bool stored, struct fault *why);

bool network_load(struct network *network, struct device *device, struct fault *why);
bool network_park(struct network *network, struct fault *why);

/* ---- Operations ---- */

/* Fills, loads and publishes a new network that is listed and hidden. */
void network_create(struct network *network, const struct snapshot *snapshot, bool stored, struct task *task);

/* Moves the future of `source`, which was only filled, into a held network, in a new epoch. That stays parked
 * until it is used, so it needs no spare device memory. */
void network_replace(struct network *network, struct network *source, struct task *task);

#endif
