/* Storage: keeps the server's graphs, networks, jobs and tokens in the state folder.
 *
 * It belongs to the event loop, and all its disk work but the first loading runs on workers. */
#ifndef SPIKED_DAEMON_STORAGE_STORAGE_H
#define SPIKED_DAEMON_STORAGE_STORAGE_H

#include "daemon/server/server.h"

struct storage {
    struct server *server;
    int folder;
    bool loaded;
    uint64_t files_written, bytes_written, failures, files_set_aside;

    /* A sweep saves all that has changed, one object at a time. */
    struct timer *timer; /* for the next sweep or, once it is closing, the next phase */
    uint64_t period_seconds;
    bool sweeping;
    enum kind sweep_kind;
    uint64_t sweep_id;
    struct fault sweep_fault;

    size_t chores; /* waiting or running */
    enum { STORAGE_OPEN, STORAGE_DRAINING, STORAGE_LAST_SWEEP } phase;
    callback closed;
    void *closed_context;
};

/* Blocks. Opens the config's state folder, restores what is in it, and sets server->storage. */
bool storage_open(struct server *server, struct fault *why);
void storage_reconfigure(struct storage *storage);

/* Blocks. Notes that the device failed under this object. */
void storage_blame(struct storage *storage, struct object *culprit);

/* Nothing is running any more. Saves what has changed, unless the device has failed, and frees itself. */
void storage_close(struct storage *storage, callback done, void *context);

/* For this folder. */
bool storage_load(struct storage *storage, struct fault *why);
void storage_chores_ended(struct storage *storage);

#endif
