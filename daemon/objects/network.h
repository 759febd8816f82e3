/* A network: everything that decides its future, and all that clients are doing with it.
 *
 * At any moment it is idle, busy with a slice or its preparations, or held by one task. While it is held no
 * slice runs on it, and the holder may use it from a worker. */
#ifndef SPIKED_DAEMON_OBJECTS_NETWORK_H
#define SPIKED_DAEMON_OBJECTS_NETWORK_H

#include "daemon/objects/inputs.h"

/* The state that is on a device while the network is loaded, as the edits that put it back. Any may be NULL.
 */
struct parked_state {
    struct change *gains, *learning, *state;
};

void parked_state_clear(struct parked_state *parked);

/* What describes a network. It lives in an arena. */
struct network_status {
    uint64_t seed, step, spikes, pending_changes, gain_edges, learning_edges;
    sk_learning_rule rule;
    bool frozen, parked;
    uint32_t device;
    struct input_status {
        const char *name;
        enum input_kind kind;
        uint64_t neurons;
        bool expired;
    } * inputs;
    struct readout_status {
        const char *name;
        sk_readout_spec spec; /* whose pointers may dangle */
        uint64_t matrix_bytes;
    } * readouts;
    size_t input_count, readout_count;
};

struct network {
    struct object object;
    struct graph *graph;
    uint64_t epoch;

    /* What decides its future; snapshot.c captures and replaces all of this group. */
    const struct model *model;
    uint64_t seed, first_step, spikes;
    _Atomic uint64_t step; /* the next to run; the loop may read it while a worker resets it */
    struct inputs inputs;
    sk_learning_rule rule;
    bool frozen;
    size_t gain_edges, learning_edges;
    struct change *readouts[SK_MAX_READOUTS];
    struct parked_state parked;

    sk_network *engine;    /* NULL while it is parked */
    struct device *device; /* where it is, or last was */
    sk_account device_memory;
    sk_cancel cancel; /* of its making */
    uint64_t matrix_bytes[SK_MAX_READOUTS];

    /* Whose turn it is. */
    struct link prompt_holds, ordered_holds;
    struct task *holder;
    bool busy, advancing;
    bool halted;     /* it has been removed, or the server is stopping */
    bool slice_owed; /* a hold has kept the run waiting, so it is the run's turn */
    struct task *borrower;
    struct arena *status_arena;
    const struct network_status *status; /* as it was, while a worker is changing it */
    uint64_t used_ns, unparkable_ns;
    uint64_t cancelled_ns; /* Steps that arrived before this are cancelled */

    struct run *run; /* a Step, a period of the clock, or a stretch of the journal */
    struct runner runner;
    struct task landing;
    double ns_per_step, spikes_per_step; /* lately */
    uint64_t device_time_ns;
    struct change *clock_setting; /* of the clock that is on, or NULL */
    struct clock *clock;          /* the latest, on or not; or NULL */
    struct link subscribers, lossless_streams;
    struct timeline *timeline;

    /* The store sets these. */
    bool journaled, recording, replaying;
    uint64_t journaled_step;            /* where it would come back after a crash */
    uint64_t saved_step, restored_step; /* or NEVER */
};

/* Empty until it is given a snapshot. It counts as a user of the graph until it is destroyed. */
struct network *network_new(struct registry *registry, struct user *owner, struct graph *graph);

/* Blocks. Frees all that decides its future. */
void network_clear(struct network *network);

const struct network_status *network_status(struct arena *arena, const struct network *network);
void network_begin_epoch(struct network *network); /* which ends its streams */
bool network_check_epoch(const struct network *network, uint64_t epoch, struct fault *why); /* 0 passes */
bool network_check_unclocked(const struct network *network, struct fault *why);

static inline bool network_learns(const struct network *network) {
    const sk_program *program = network->model->params.program;
    return (program ? program->takes_rewards : network->learning_edges > 0) && !network->frozen;
}

/* The slot of this name, or -1. */
int readout_slot(struct change *const *readouts, const char *name);

/* ---- Turns (hold.c) ---- */

enum hold_flags {
    HOLD_PROMPT = 1,   /* between two slices */
    HOLD_IN_ORDER = 2, /* after the Steps and edits that came before it */
    HOLD_ENGINE = 4,   /* with either: a parked network is loaded first */
    HOLD_QUICK = 8, /* with HOLD_PROMPT: it is usually over in microseconds, so it need not wait its turn */
};

/* An operation that ends once the task holds the network, which it then keeps a reference to. */
void network_hold(struct network *network, unsigned flags, struct task *task);
void network_release(struct task *task); /* does nothing if it holds none */

void network_advance(struct network *network); /* starts whatever can start */

/* An operation, for work that changes a network which the task has to itself. If the device is full, other
 * networks are parked and `run` is called again. */
void network_work(struct network *network, struct device *device, struct task *task, enum effort effort,
                  callback run, void *context);

/* ---- Operations on a network that is held and loaded ---- */

struct apply_options {
    bool stored;      /* they come from the journal */
    bool accept_late; /* a change whose step has passed lands on the next one */
    bool checks_only; /* it says whether they would be accepted, and changes nothing */
    bool runs;        /* steps are about to run */
    uint64_t reached; /* if so, where the network is to come back until the journal says otherwise */
};

/* apply.c. Journals the changes and applies all of them, or none. Timed changes that are due have landed by
 * its end, but for rewards, which wait for the next slice or for whatever could tell. */
void network_apply(struct network *network, struct changes *changes, struct apply_options options,
                   struct task *task);

/* Blocks. Gives an edit's effect to the engine alone. */
bool edit_engine(struct network *network, const struct change *change, bool stored, struct fault *why);

/* rewards.c. Runs slices of no steps until no reward is due. */
void network_apply_rewards(struct network *network, struct task *task);

/* state.c. With no names, `state` gets every field that clients may read, but for the constants of edges. Its
 * neurons may be chosen already.
 */
void network_read_state(struct network *network, char *const *names, size_t count, struct arena *arena,
                        struct state *state, struct task *task);
void network_read_gains(struct network *network, struct arena *arena, struct gains *gains, struct task *task);

/* These block. `use` is SK_READ, SK_WRITE or SK_SAVE. */
bool state_read(const struct network *network, char *const *names, size_t count, unsigned use,
                struct arena *arena, struct state *state, struct fault *why);
bool state_write(struct network *network, const struct state *state, unsigned use, struct fault *why);

#endif
