/* Generating, deriving and finishing a graph. Deleting it meanwhile, or abandoning the task, cancels that. */
#include "daemon/objects/graph.h"
#include "daemon/objects/parking.h"

#include <inttypes.h>
#include <string.h>

struct making {
    struct task *task;
    struct graph *graph;
    struct device *device;
    uint64_t neurons, edges, seed;
    const struct graph *parent;
    const sk_edge_edit *edits;
    size_t edit_count;
};

static void cancel(void *context) {
    object_remove(&((struct making *)context)->graph->object);
}

static struct making *begin(struct graph *graph, struct task *task) {
    struct making *making = TASK_NEW(task, struct making);
    *making = (struct making){.task = task, .graph = graph};
    task->on_abandon = (struct continuation){cancel, making};
    return making;
}

static void publish(void *context) {
    struct making *making = context;
    making->task->on_abandon.then = NULL;
    if (failed(&making->task->fault))
        task_end(making->task);
    else
        object_publish(&making->graph->object, making->task);
}

static void place(void *context) {
    struct making *making = context;
    graph_place(making->graph, making->device, &making->task->fault);
}

static void on_complete(void *context) {
    struct making *making = context;
    struct registry *registry = making->graph->object.registry;
    making->device = scheduler_roomiest(registry->scheduler);
    device_work(registry, making->device, making->graph->object.owner,
                task_await(making->task, publish, making), EFFORT_BRIEF, place, making);
}

static void complete(void *context) {
    struct making *making = context;
    graph_complete(making->graph, &making->task->fault);
}

static void on_filled(void *context) {
    struct making *making = context;
    if (making->graph->object.listed)
        task_work(making->task, EFFORT_LONG, complete, on_complete, making);
    else
        publish(making); /* which says that it was deleted */
}

void graph_finish(struct graph *graph, struct task *task) {
    on_filled(begin(graph, task));
}

static void generate(void *context) {
    struct making *making = context;
    struct graph *graph = making->graph;
    sk_error error;
    if (graph_reserve(graph, making->neurons, making->edges, &making->task->fault))
        engine_ok(sk_wiring_generate(making->neurons, making->edges, making->seed, &graph->cancel,
                                     &graph->wiring, &error),
                  &error, &making->task->fault);
}

void graph_generate(struct graph *graph, uint64_t neurons, uint64_t edges, uint64_t seed, struct task *task) {
    struct making *making = begin(graph, task);
    making->neurons = neurons;
    making->edges = edges;
    making->seed = seed;
    task_work(task, EFFORT_LONG, generate, on_filled, making);
}

static bool check_visits(const sk_wiring *wiring, const sk_edge_edit *edits, size_t count,
                         struct fault *why) {
    uint64_t visits = 0;
    for (size_t i = 0; i < count && visits <= MAX_EDIT_VISITS; i++) {
        const sk_pathway *pathway = &edits[i].pathway;
        visits += edits[i].edge_count;
        for (size_t k = 0; k < pathway->source_count; k++)
            visits += wiring->indptr[pathway->sources[k] + 1] - wiring->indptr[pathway->sources[k]];
    }
    return visits <= MAX_EDIT_VISITS ||
           fail(why, FAULT_LIMIT,
                "the edits' sources have over %" PRIu64 " edges in all: join edits of the same scale",
                MAX_EDIT_VISITS);
}

static void derive(void *context) {
    struct making *making = context;
    const struct graph *parent = making->parent;
    struct graph *graph = making->graph;
    struct fault *why = &making->task->fault;
    sk_error error;
    if (check_visits(&parent->wiring, making->edits, making->edit_count, why) &&
        graph_reserve(graph, parent->wiring.neurons, parent->wiring.edges, why) &&
        engine_ok(sk_wiring_derive(&parent->wiring, making->edits, making->edit_count, &graph->cancel,
                                   &graph->wiring, &error),
                  &error, why) &&
        graph_add_labels(graph, &parent->labels, why))
        memcpy(graph->ids, parent->ids, parent->wiring.neurons * sizeof *graph->ids);
}

void graph_derive(struct graph *graph, const struct graph *parent, const sk_edge_edit *edits, size_t count,
                  struct task *task) {
    struct making *making = begin(graph, task);
    making->parent = parent;
    making->edits = edits;
    making->edit_count = count;
    task_work(task, EFFORT_LONG, derive, on_filled, making);
}
