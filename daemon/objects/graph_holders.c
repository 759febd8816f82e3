/* Who has networks or running jobs on a graph, and how its owner gets it back from them. */
#include "daemon/objects/job.h"
#include "daemon/objects/network.h"

#include <stdio.h>
#include <string.h>

static bool holds(const struct object *object, const struct graph *graph) {
    if (object->type->kind == KIND_NETWORK)
        return ((const struct network *)object)->graph == graph;
    const struct job *job = (const struct job *)object;
    return job->uses_graph && job->graph == graph;
}

struct holder *graph_holders(struct arena *arena, const struct graph *graph, size_t *count) {
    const struct registry *registry = graph->object.registry;
    size_t most = 0;
    EACH_USER (at, registry->users)
        most++;
    struct holder *holders = arena_record(arena, most * sizeof *holders);
    *count = 0;
    for (enum kind kind = KIND_JOB; kind <= KIND_NETWORK && (graph->networks || graph->jobs); kind++) {
        for (size_t i = 0; i < registry->shelves[kind].count; i++) {
            const struct object *object = registry->shelves[kind].objects[i];
            if (!holds(object, graph))
                continue;
            size_t place = 0;
            while (place < *count && holders[place].user != object->owner)
                place++;
            *count += place == *count;
            holders[place].user = object->owner;
            ++*(kind == KIND_JOB ? &holders[place].jobs : &holders[place].networks);
        }
    }
    return holders;
}

void graph_delete(struct graph *graph, struct task *task) {
    if (!graph->networks && !graph->jobs) {
        object_delete(&graph->object, false, task);
        return;
    }
    size_t count, used = 0;
    const struct holder *holders = graph_holders(task->arena, graph, &count);
    char names[300] = "";
    for (size_t i = 0; i < count && used < sizeof names; i++)
        used +=
            snprintf(names + used, sizeof names - used, "%s'%s'", i ? ", " : ", of ", holders[i].user->name);
    task_fail(task, FAULT_CONFLICT, "graph '%s' is in use by %zu networks and %zu running jobs%s",
              graph->object.name, graph->networks, graph->jobs, names);
}

struct taking {
    struct task *task;
    struct graph *graph;
    const char *user;
    struct object *network;
};

static struct object *next_held(const struct taking *taking, enum kind kind) {
    const struct shelf *shelf = &taking->graph->object.registry->shelves[kind];
    for (size_t i = 0; i < shelf->count; i++)
        if (holds(shelf->objects[i], taking->graph) &&
            strcmp(shelf->objects[i]->owner->name, taking->user) == 0)
            return shelf->objects[i];
    return NULL;
}

static void take_next(void *context);

static void on_network_deleted(void *context) {
    struct taking *taking = context;
    object_discard(taking->network, task_await(taking->task, take_next, taking));
}

static void take_next(void *context) {
    struct taking *taking = context;
    struct fault why;
    fail(&why, FAULT_DENIED, "the owner of graph '%s' has taken it back", taking->graph->object.name);
    for (struct object *job; (job = next_held(taking, KIND_JOB));)
        job_end((struct job *)job, JOB_FAILED, &why);
    if (failed(&taking->task->fault) || !(taking->network = next_held(taking, KIND_NETWORK)))
        task_end(taking->task);
    else
        object_delete(object_retain(taking->network), true,
                      task_await(taking->task, on_network_deleted, taking));
}

void graph_take_back(struct graph *graph, const char *user, struct task *task) {
    if (strcmp(user, graph->object.owner->name) == 0 || strcmp(user, "*") == 0) {
        task_fail(task, FAULT_INVALID, "a graph is taken back from one user at a time, who is not its owner");
        return;
    }
    struct taking *taking = TASK_NEW(task, struct taking);
    *taking = (struct taking){.task = task, .graph = graph, .user = user};
    object_share(&graph->object, user, ACCESS_NONE, task_await(task, take_next, taking));
}
