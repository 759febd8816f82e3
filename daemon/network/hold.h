/* Holds: turns at having a network to oneself. While it is held, no slice runs on it, and the holder may use
 * its simulation from a worker. What describes a network may be changed on the loop alone. */
#ifndef SPIKED_DAEMON_NETWORK_HOLD_H
#define SPIKED_DAEMON_NETWORK_HOLD_H

#include "daemon/base/fault.h"
#include "daemon/base/list.h"

struct network;

enum hold_flags {
    HOLD_PROMPT = 1,   /* between two slices */
    HOLD_IN_ORDER = 2, /* after the Steps and changes that came before it */
    HOLD_ENGINE = 4,   /* with either: a parked network is brought back first */
    HOLD_QUICK = 8, /* with HOLD_PROMPT: it is usually over in microseconds, so it need not wait its turn */
};

struct hold {
    unsigned flags;
    struct fault *why;
    /* If `why` is filled in, the network has gone or could not be brought back, and is not held. */
    void (*granted)(struct hold *hold);

    struct link link;
    struct network *network; /* while it is waiting or held */
};

/* `granted` may be called at once. The hold keeps a reference to the network. */
void hold_request(struct hold *hold, struct network *network);

/* Lets the network go, or stops waiting for it. Does nothing if there is neither to do. */
void hold_release(struct hold *hold);

#endif
