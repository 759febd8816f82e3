/* A graph: wiring, neuron ids and labels in host memory, and a copy on each device that has needed one.
 *
 * Whoever makes a graph fills it in, from any one thread. Once complete it never changes, and any thread may
 * read it. */
#ifndef SPIKED_DAEMON_OBJECTS_GRAPH_H
#define SPIKED_DAEMON_OBJECTS_GRAPH_H

#include "daemon/objects/registry.h"

#include <pthread.h>

struct indices {
    const uint32_t *at;
    size_t count;
};

/* Until its graph is complete, a group may give ids instead, or say `all`. */
struct group {
    const char *name;
    struct indices neurons;
    const uint64_t *ids; /* as many as neurons.count */
    bool all;
};

/* One text for each neuron, as codes into the distinct texts. */
struct annotation {
    const char *column;
    char **values;
    size_t value_count;
    struct indices codes;
};

struct metadata {
    const char *key, *value;
};

struct labels {
    struct group *groups;
    struct annotation *annotations;
    struct metadata *metadata;
    size_t group_count, annotation_count, metadata_count;
};

/* The same numbers as in the protocol. */
enum graph_part { PART_INDPTR = 1, PART_TARGETS, PART_WEIGHTS, PART_IDS };

struct graph_array {
    const char *name;
    void *values;
    size_t count, size;
};

struct graph {
    struct object object;
    struct arena *arena; /* charged to the owner */
    sk_wiring wiring;
    uint64_t *ids;
    uint32_t *by_id; /* indices in the order of their ids */
    uint32_t *all;   /* every index, shared by all the requests that say "all" */
    struct labels labels;
    size_t group_capacity, annotation_capacity;
    struct group **groups_by_name;
    uint64_t synapses;
    char digest[65];
    sk_cancel cancel; /* of its making */

    pthread_mutex_t placing;
    struct placement {
        sk_graph *engine;
        sk_account memory;
    } * placements;        /* by device */
    size_t networks, jobs; /* that use it; the loop's */
};

struct graph *graph_new(struct registry *registry, struct user *owner);

/* Checks the sizes and charges for them. The ids are then allocated, and are the indices. */
bool graph_reserve(struct graph *graph, uint64_t neurons, uint64_t edges, struct fault *why);

/* The same, and allocates the wiring's arrays too. */
bool graph_allocate(struct graph *graph, uint64_t neurons, uint64_t edges, struct fault *why);

/* Blocks. Checks the wiring and the ids, resolves the groups and computes the digest. */
bool graph_complete(struct graph *graph, struct fault *why);

/* Blocks. The graph on a device, where it is put if need be. */
sk_graph *graph_place(struct graph *graph, struct device *device, struct fault *why);

struct graph_array graph_array(const struct graph *graph, enum graph_part part);
uint64_t graph_device_bytes(const struct graph *graph);
bool graph_find_ids(struct arena *arena, const struct graph *graph, const uint64_t *ids, size_t count,
                    struct indices *indices, struct fault *why);

/* ---- Labels (labels.c) ---- */

/* Copies all of these in, or none. Each replaces any group or column of its name, and metadata replaces all.
 */
bool graph_add_labels(struct graph *graph, const struct labels *labels, struct fault *why);
bool graph_index_groups(struct graph *graph, struct fault *why);

const struct group *graph_group(const struct graph *graph, const char *name, struct fault *why);
const struct annotation *graph_annotation(const struct graph *graph, const char *column, struct fault *why);

/* ---- Operations on a new graph that is listed and hidden (graph_making.c); they publish it ---- */

void graph_generate(struct graph *graph, uint64_t neurons, uint64_t edges, uint64_t seed, struct task *task);
void graph_derive(struct graph *graph, const struct graph *parent, const sk_edge_edit *edits, size_t count,
                  struct task *task);
void graph_finish(struct graph *graph, struct task *task); /* it has been filled in */

/* ---- Who uses it (graph_holders.c) ---- */

struct holder {
    struct user *user;
    size_t networks, jobs; /* running jobs */
};

struct holder *graph_holders(struct arena *arena, const struct graph *graph, size_t *count);

/* An operation. It is refused while the graph has holders, and cancels the making of a hidden one. */
void graph_delete(struct graph *graph, struct task *task);

/* An operation. Unshares the graph, cancels this user's jobs on it, and sets their networks on it aside. */
void graph_take_back(struct graph *graph, const char *user, struct task *task);

#endif
