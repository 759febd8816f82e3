/* A network's inputs: those in effect, and the timed changes still to come. One thread at a time uses them.
 *
 * A change is accepted only if it, and every change already pending, will make sense when its turn comes. It
 * is then pending until its step, where it lands. Each costs about its own size, however many are pending. */
#ifndef SPIKED_DAEMON_OBJECTS_INPUTS_H
#define SPIKED_DAEMON_OBJECTS_INPUTS_H

#include "daemon/objects/change.h"

struct input {
    struct change *definition, *update; /* the latest update, or NULL */
    uint64_t expires_at, origin;
    uint64_t identity; /* for the engine; a new origin needs a new one */
    bool muted;
};

struct input_table {
    size_t count;
    struct input at[SK_MAX_INPUTS]; /* in their order of creation */
};

/* Bounds on what inputs ask of the engine. */
struct load {
    uint64_t inputs, entries, values, rate_hz;
};

struct inputs {
    struct input_table present;
    struct tree_node *timed, *rewards; /* pending, by step and then in the order they were accepted */
    void *schedules;                   /* the pending changes of each input, in a tsearch tree by name */
    struct load scheduled;             /* the sum of the schedules' peaks */
    size_t pending_count;
    uint64_t accepted;
};

#define TIMED_CHANGE(node) ((node) ? CONTAINER_OF(node, struct change, by_time) : NULL)

/* ---- The table, and landing (inputs.c) ---- */

/* The place of this name, or the table's count. */
size_t input_find(const struct input_table *table, const char *name);

/* For a table that holds no references. An update or removal must find its input. */
void input_table_copy(struct input_table *to, const struct input_table *from);
void input_table_apply(struct input_table *table, struct change *change);
void input_table_list(const struct input_table *table, uint64_t step, sk_input *list); /* for the engine */

/* Adds an input that a snapshot had in effect. Its update, if any, is complete. */
void inputs_adopt(struct inputs *inputs, const struct input *input, uint64_t step);

/* Whether inputs_land has anything to do, and how much. Rewards land only on a network that does not learn,
 * where they do nothing; otherwise slices take them. With no engine, inputs_land changes only the table. */
bool inputs_are_due(const struct inputs *inputs, uint64_t step, bool learns);
enum effort inputs_landing_effort(const struct inputs *inputs, uint64_t step, bool learns,
                                  const sk_network *engine);
bool inputs_land(struct inputs *inputs, uint64_t step, bool learns, sk_network *engine, struct fault *why);

/* Gives a new engine the inputs in effect. */
bool inputs_load(const struct inputs *inputs, sk_network *engine, struct fault *why);

/* The first step after `step` at which something changes, or NEVER. */
uint64_t inputs_next_change(const struct inputs *inputs, uint64_t step);

/* Copies the first rewards that are due, at most `*count` of them. True if that is all of them. */
bool inputs_due_rewards(const struct inputs *inputs, uint64_t step, double *rewards, size_t *count);
void inputs_drop_rewards(struct inputs *inputs, size_t count);

/* For a reset: drops pending changes, and clears the inputs or leaves each the time that it had left. */
bool inputs_rewind(struct inputs *inputs, uint64_t from_step, uint64_t to_step, bool clear,
                   sk_network *engine, struct fault *why);
void inputs_clear(struct inputs *inputs);

/* ---- Pending changes (pending.c) ---- */

enum effort pending_effort(const struct inputs *inputs, const struct changes *changes,
                           const sk_params *params);

/* All or none. Their steps are set, and none has passed. */
bool pending_add(struct inputs *inputs, const struct changes *changes, const struct input_rules *rules,
                 struct fault *why);

/* Takes back what pending_add added, before any of it has landed. */
void pending_withdraw(struct inputs *inputs, const struct changes *changes);
void pending_remove(struct inputs *inputs, struct change *change);
void pending_clear(struct inputs *inputs);

/* In the order of landing, but for rewards, which come last. */
struct changes *pending_list(struct arena *arena, const struct inputs *inputs, struct fault *why);

#endif
