/* The server: all of the daemon's state. It belongs to the thread that runs its event loop. */
#ifndef SPIKED_DAEMON_SERVER_SERVER_H
#define SPIKED_DAEMON_SERVER_SERVER_H

#include "daemon/base/timer.h"
#include "daemon/config/config.h"
#include "daemon/server/object.h"
#include "daemon/server/tenant.h"
#include "daemon/server/work.h"
#include "daemon/users/tokens.h"

#define MAX_CALL_NUMBER 127

enum update { UPDATE_GRANTS, UPDATE_STATE };

/* How objects outlive the process. Each function calls `done` on the loop, having filled in `why` if it
 * failed; the reply waits for that. */
struct persistence {
    /* A new graph, network or job, still hidden. If it fails, the object is dropped. */
    void (*create)(struct object *object, struct fault *why, callback done, void *context);
    /* Its grants have changed, or a job has been cancelled. */
    void (*update)(struct object *object, enum update what, struct fault *why, callback done, void *context);
    /* It has been deleted, and is no longer listed. */
    void (*erase)(struct object *object, struct fault *why, callback done, void *context);
    /* A job has ended. Nobody waits, but it is stored before its graph can be erased. */
    void (*job_ended)(struct object *job, struct object *graph);
};

struct server {
    uv_loop_t *loop;
    daemon_config *config; /* owned; a reload replaces it */
    struct transport *transport;
    struct scheduler *scheduler;
    struct registry registry;
    struct link tenants;
    sk_account host_memory; /* every tenant's, and the CPU back end's */
    token_table tokens;
    const struct persistence *persistence; /* NULL if nothing is stored */
    struct storage *storage;               /* likewise */
    struct services *services;
    uint64_t instance;

    size_t open_calls, open_work, objects;
    uint64_t steps, spikes, trials, missed_deadlines;
    uint64_t calls_by_number[MAX_CALL_NUMBER + 1];
    uint64_t errors_by_code[FAULT(INTERNAL) + 1];

    bool stopping, device_failed;
    bool unsaved; /* something could not be saved on stopping */
    struct timer *shutdown;
    bool flushed; /* the services have stopped */
};

/* Takes the config, even if it fails. It opens the devices, starts the services and listens. Whatever the
 * result, the caller runs the loop until it ends, then calls server_free. */
bool server_start(struct server *server, uv_loop_t *loop, daemon_config *config, struct fault *why);

/* Refuses new requests, ends the running ones, lets the services finish, and closes everything. */
void server_stop(struct server *server);
void server_free(struct server *server);

/* Takes a new config, and applies its quotas. */
void server_reconfigure(struct server *server, daemon_config *config);

/* If the fault is a failed device, reports it and stops. `culprit` is what was running, or NULL. */
void server_check_device(struct server *server, const struct fault *why, struct object *culprit);

#endif
