/* A graph: wiring, neuron ids and labels in host memory, and a copy on each device that has needed one.
 *
 * Whoever makes a graph fills it in, from any one thread. Once complete it never changes, and any thread
 * may read it. */
#ifndef SPIKED_DAEMON_GRAPH_GRAPH_H
#define SPIKED_DAEMON_GRAPH_GRAPH_H

#include "daemon/base/array.h"
#include "daemon/scheduler/scheduler.h"

#include <pthread.h>

struct call;

struct graph {
    struct object object;
    struct arena *arena; /* charged to the owner */
    sk_wiring wiring;
    uint64_t wiring_bytes; /* charged likewise */
    uint64_t *ids;
    uint32_t *by_id; /* indices in the order of their ids */
    uint32_t *all;   /* every index, shared by all the requests that say "all" */
    struct arena *all_arena;
    PB(GraphLabels) labels;
    size_t group_capacity, annotation_capacity;
    PB(Group) **groups_by_name;
    uint64_t synapses;
    char digest[65];

    pthread_mutex_t placing;
    struct placement {
        sk_graph *engine;
        sk_account memory;
    } * placements;        /* by device */
    size_t networks, jobs; /* that use it; the loop's */
};

struct graph *graph_new(struct server *server, struct tenant *owner);

/* Checks the sizes and charges for them. The ids are then allocated, and are the indices. */
bool graph_reserve(struct graph *graph, uint64_t neurons, uint64_t edges, struct fault *why);

/* The same, and allocates the wiring's arrays too. */
bool graph_allocate(struct graph *graph, uint64_t neurons, uint64_t edges, struct fault *why);

/* Blocks. Checks the wiring and the ids, resolves the groups and computes the digest. */
bool graph_complete(struct graph *graph, struct fault *why);

/* Blocks. The graph on a device, where it is put if need be. */
sk_graph *graph_place(struct graph *graph, struct device *device, struct fault *why);

struct graph_part {
    void *values;
    PB(DataType) type;
    size_t count;
};

struct graph_part graph_part(const struct graph *graph, PB(GraphPart) part);
void *graph_describe(struct arena *arena, struct object *object); /* a GraphInfo */

/* For the call that made call->created: completes it, puts it on a device, publishes it and replies. */
void graph_publish(struct call *call);

/* ---- Labels (labels.c) ---- */

/* Copies all of these in, or none. Each replaces any group or column of its name, and metadata replaces all.
 */
bool graph_add_labels(struct graph *graph, const PB(GraphLabels) *labels, struct fault *why);
bool graph_index_groups(struct graph *graph, struct fault *why);

const PB(Group) *graph_group(const struct graph *graph, const char *name, struct fault *why);
const PB(Annotation) *graph_annotation(const struct graph *graph, const char *column, struct fault *why);

/* ---- Selections (selection.c) ---- */

bool graph_index_ids(struct graph *graph, struct fault *why);

/* The indices, which lie in the message, the graph or the arena. A missing selection is an empty one. */
bool neurons_resolve(struct arena *arena, const struct graph *graph, const PB(Neurons) *neurons,
                     struct indices *indices, struct fault *why);

/* How many that would be, or 0 if it would fail. It is quick. */
size_t neurons_count(const struct graph *graph, const PB(Neurons) *neurons);

bool neurons_are_all(const PB(Neurons) *neurons);
PB(Neurons) *neurons_message(struct arena *arena, struct indices indices);

/* Resolves a selection into a message that needs only the arena. */
PB(Neurons) *neurons_copy(struct arena *arena, const struct graph *graph, const PB(Neurons) *neurons,
                          struct fault *why);

/* The indices in a message from neurons_message or neurons_copy. */
struct indices neurons_indices(const PB(Neurons) *neurons);

bool pathway_resolve(struct arena *arena, const struct graph *graph, const PB(Neurons) *sources,
                     const PB(Neurons) *targets, sk_pathway *pathway, struct fault *why);

#endif
