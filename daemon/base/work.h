/* Work that may have to leave the event loop, which is libuv's default one. */
#ifndef SPIKED_DAEMON_BASE_WORK_H
#define SPIKED_DAEMON_BASE_WORK_H

#include "daemon/base/list.h"

typedef void (*callback)(void *context);

enum effort {
    EFFORT_TRIVIAL, /* microseconds: done on the spot */
    EFFORT_BRIEF,   /* milliseconds: on a worker */
    EFFORT_LONG,    /* seconds: on a worker, but never in the way of brief work */
};

static inline enum effort effort_if(bool heavy) {
    return heavy ? EFFORT_BRIEF : EFFORT_TRIVIAL;
}

/* Limits how many workers its work takes at once. */
struct work_queue {
    size_t running, limit;
    struct link waiting;
};

void work_queue_init(struct work_queue *queue, size_t limit);

/* Calls `run`, and then `done` on the loop. With no queue, the work does not wait. */
void work_start(struct work_queue *queue, enum effort effort, callback run, callback done, void *context);

size_t work_under_way(void);

#endif
