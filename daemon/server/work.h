/* Work that may have to leave the event loop. */
#ifndef SPIKED_DAEMON_SERVER_WORK_H
#define SPIKED_DAEMON_SERVER_WORK_H

#include <stdbool.h>

struct server;
struct tenant;

typedef void (*callback)(void *context);

enum effort {
    EFFORT_TRIVIAL, /* microseconds: done on the spot */
    EFFORT_BRIEF,   /* milliseconds: on a worker */
    EFFORT_LONG,    /* on a worker, a few at a time for each tenant, so that nobody takes them all */
};

static inline enum effort effort_if(bool heavy) {
    return heavy ? EFFORT_BRIEF : EFFORT_TRIVIAL;
}

/* Calls `run`, and then `done` on the loop. Only long work needs a tenant. */
void work_start(struct server *server, struct tenant *tenant, enum effort effort, callback run, callback done,
                void *context);

#endif
