/* Work that may have to leave the event loop. */
#ifndef SPIKED_DAEMON_SERVER_WORK_H
#define SPIKED_DAEMON_SERVER_WORK_H

#include "daemon/base/list.h"

struct server;
struct tenant;

typedef void (*callback)(void *context);

enum effort {
    EFFORT_TRIVIAL, /* microseconds: done on the spot */
    EFFORT_BRIEF,   /* milliseconds: on a worker */
    EFFORT_LONG,    /* seconds: on a worker, but never in the way of brief work */
};

struct work_queue {
    size_t running;
    struct link waiting;
};

static inline enum effort effort_if(bool heavy) {
    return heavy ? EFFORT_BRIEF : EFFORT_TRIVIAL;
}

/* Calls `run`, and then `done` on the loop. A tenant has only a few workers at a time, so that nobody takes
 * them all; with none, the work does not wait. */
void work_start(struct server *server, struct tenant *tenant, enum effort effort, callback run, callback done,
                void *context);

#endif
