/* A simulation's inputs: those in effect, and the changes still to come.
 *
 * Changes are first prepared, which checks them and alters nothing, then accepted into the pending list. At
 * its step a change lands, in three moves, of which only the second can be slow or fail: stage, flush to the
 * engine, and commit. */
#ifndef SPIKED_DAEMON_SIMULATION_INPUTS_H
#define SPIKED_DAEMON_SIMULATION_INPUTS_H

#include "daemon/graph/graph.h"

#define NEVER UINT64_MAX
#define CHANGE(kind) SPIKED__V1__INPUT_CHANGE__CHANGE_##kind
#define INPUT_KIND(kind) SPIKED__V1__INPUT__KIND_##kind

struct simulation;
struct recording;

struct change {
    struct link link;
    size_t references;
    bool accepted;
    struct arena *arena;      /* holds the message, which snapshots and recordings share */
    PB(InputChange) *message; /* with its step, neurons by index, and values in place of an update's image */
    size_t position;          /* in the request that brought it */
    sk_input input;           /* a definition's; of an update, the neuron_count it was checked against */
    PB(Input__KindCase) kind; /* likewise */
    double *wide;             /* an update's F32 values as the engine takes them, while they are needed */
};

struct input_slot {
    struct change *definition, *update;
    uint64_t expires_at;
    bool muted;
};

struct input_table {
    size_t count;
    struct input_slot slots[SK_MAX_INPUTS]; /* in their order of creation */
};

struct inputs {
    struct input_table present, staged;
    bool reshaped; /* the staged table differs in more than values */
    struct link pending;
    size_t pending_count, pending_reshapes;
};

/* ---- Definitions (definition.c, vision.c) ---- */

/* The engine's form of an input, which points into the message, the graph and the arena. */
bool input_parse(struct arena *arena, const struct graph *graph, const sk_params *params,
                 const PB(Input) *message, sk_input *input, struct fault *why);
bool input_totals_check(size_t entries, size_t values,
                        struct fault *why); /* over all of a network's inputs */
const char *input_kind_name(const PB(Input) *message);

bool vision_check(const PB(Vision) *vision, size_t neurons, struct fault *why);

/* One F32 for each neuron. A missing image is black. */
PB(Array) *vision_sample(struct arena *arena, const PB(Vision) *vision, const PB(Image) *image,
                         struct fault *why);

/* ---- One change (change.c) ---- */

/* An update is not complete until change_bind. */
struct change *change_new(const struct simulation *simulation, const PB(InputChange) *given, uint64_t step,
                          struct fault *why);

/* Gives an update its values, checked against the definition that it will meet. */
bool change_bind(const struct simulation *simulation, struct change *update, const PB(InputUpdate) *given,
                 const struct change *definition, struct fault *why);
bool change_reshapes(const struct change *change); /* whether it defines or removes */
const char *change_name(const struct change *change);
const double *change_values(struct change *update, struct fault *why);
struct change *change_retain(struct change *change);
void change_release(struct change *change); /* accepts NULL */

/* ---- Pending changes (pending.c) ---- */

struct change_set {
    struct change **changes; /* in the order they will land */
    size_t count;
    uint32_t late;
};

enum effort changes_effort(const struct simulation *simulation, PB(InputChange) *const *given, size_t count);

/* The set lives in the arena, which releases its changes. */
struct change_set *changes_prepare(struct arena *arena, const struct simulation *simulation,
                                   PB(InputChange) *const *given, size_t count, bool apply_late,
                                   struct fault *why);
void changes_accept(struct inputs *inputs, const struct change_set *set);
void changes_withdraw(struct inputs *inputs, const struct change_set *set); /* those still pending */
void pending_remove(struct inputs *inputs, struct change *change);
void pending_clear(struct inputs *inputs);

/* ---- Landing (inputs.c) ---- */

/* The slot of this name, or the table's count. */
size_t input_find(const struct input_table *table, const char *name);

void input_table_copy(struct input_table *to, const struct input_table *from);

/* Applies a change to a table that holds no references. An update or removal must find its input. */
void input_table_apply(struct input_table *table, struct change *change);

/* The first step after `step` at which something changes, or NEVER. */
uint64_t inputs_next_change(const struct inputs *inputs, uint64_t step);

/* Stages what is due, rewards aside. False if nothing is. */
bool inputs_stage(struct inputs *inputs, uint64_t step);
enum effort inputs_flush_effort(const struct inputs *inputs);
bool inputs_flush(const struct input_table *table, bool reshaped, sk_network *engine, struct fault *why);
void inputs_commit(struct inputs *inputs, uint64_t step, struct recording *recording);

/* Takes the next reward that is due, if there is one. */
bool inputs_take_reward(struct inputs *inputs, uint64_t step, struct recording *recording, double *reward);

/* For a reset: drops pending changes, and leaves each input the time that it had left. */
void inputs_rewind(struct inputs *inputs, uint64_t from_step, uint64_t to_step);
void inputs_clear(struct inputs *inputs);

#endif
