/* A network: a simulation with a name, and all that clients are doing with it. It belongs to the loop.
 *
 * At any moment it is idle, held (see hold.h), or busy with a slice or its preparations. */
#ifndef SPIKED_DAEMON_NETWORK_NETWORK_H
#define SPIKED_DAEMON_NETWORK_NETWORK_H

#include "daemon/rpc/call.h"
#include "daemon/simulation/recording.h"

struct network {
    struct object object;
    struct graph *graph;
    struct simulation *simulation;
    struct recording *recording; /* the latest, on or not; or NULL */
    uint64_t epoch;
    uint64_t version;                   /* grows whenever the simulation may have changed */
    uint64_t saved_step, restored_step; /* or NEVER */
    uint64_t device_time_ns, used_ns, unparkable_ns;
    uint64_t cancelled_ns; /* Steps that arrived before this are cancelled */

    /* What only the engine knows, noted so that the network can be described while a worker has it. */
    struct {
        bool parked;
        uint32_t device;
        size_t gain_edges, learning_edges;
        uint64_t matrix_bytes[SK_MAX_READOUTS];
    } noted;

    struct link prompt_holds, ordered_holds;
    struct hold *holder;
    bool busy, advancing;
    bool halted;     /* it has been removed, or the server is stopping */
    bool slice_owed; /* a hold has kept the run waiting, so it is the run's turn */

    struct run *run; /* a Step, or a period of the clock */
    struct runner runner;
    double ns_per_step, spikes_per_step; /* lately */
    struct clock *clock;                 /* the latest, on or not; or NULL */
    struct link streams;
    struct timeline *timeline;
};

/* With no simulation yet. It counts as a user of the graph until it is destroyed. */
struct network *network_new(struct server *server, struct tenant *owner, struct graph *graph);

/* Gives a new network its simulation, or a held one another, in a new epoch. That ends its streams and its
 * recording. Returns the old simulation or NULL, for the caller to free on a worker. */
struct simulation *network_install(struct network *network, struct simulation *simulation);

/* Builds and loads call->created, a new network, from what is stored. Then as call_publish. */
void network_create(struct call *call, const PB(StoredNetwork) *stored, call_step then);

/* Refuse what a running clock, or a recording, would not survive. */
bool network_check_unclocked(const struct network *network, struct fault *why);
bool network_check_unrecorded(const struct network *network, struct fault *why);

/* call_device_work on the held network, for a change that a recording cannot hold. */
void network_edit(struct call *call, call_step run, call_step then);

void network_begin_epoch(struct network *network);
void network_note_engine(struct network *network);
void network_advance(struct network *network); /* starts whatever can start */

void *network_describe(struct arena *arena, struct object *object); /* a NetworkInfo */
PB(LearningInfo) *network_describe_learning(struct arena *arena, const struct network *network);
void network_reply(struct call *call); /* finishes with the NetworkInfo of what it created or named */

static inline struct network *call_network(const struct call *call) {
    return (struct network *)call->object;
}

/* ---- parking.c ---- */

/* Like work_start. While `run` fails because the device is full, an idle network is parked and `run` is
 * called again. */
void device_work_start(struct device *device, struct tenant *tenant, enum effort effort, struct fault *why,
                       callback run, callback done, void *context);

#endif
