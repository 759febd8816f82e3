#include "daemon/objects/upload.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static struct object *basis(struct object *object) {
    return (struct object *)((struct upload *)object)->graph;
}

struct upload *upload_new(struct registry *registry, struct user *owner) {
    static const struct object_type type = {.kind = KIND_UPLOAD, .basis = basis};
    struct upload *upload = object_new(registry, &type, sizeof *upload, owner);
    gate_init(&upload->gate);
    return upload;
}

struct beginning {
    struct task *task;
    struct upload *upload;
    uint64_t neurons, edges;
    const struct labels *labels;
};

static void allocate(void *context) {
    struct beginning *beginning = context;
    struct graph *graph = beginning->upload->graph;
    if (graph_allocate(graph, beginning->neurons, beginning->edges, &beginning->task->fault))
        graph_add_labels(graph, beginning->labels, &beginning->task->fault);
}

static void reveal(void *context) {
    struct beginning *beginning = context;
    beginning->upload->object.hidden = false;
    object_expire_after(&beginning->upload->object, UPLOAD_IDLE_MS);
    task_end(beginning->task);
}

void upload_begin(struct upload *upload, const char *name, uint64_t neurons, uint64_t edges,
                  const struct labels *labels, struct task *task) {
    struct object *object = &upload->object;
    if (!object_may_list(object->registry, KIND_GRAPH, object->owner, name, &task->fault)) {
        task_end(task);
        return;
    }
    snprintf(upload->graph_name, sizeof upload->graph_name, "%s", name);
    upload->graph = graph_new(object->registry, object->owner);
    struct beginning *beginning = TASK_NEW(task, struct beginning);
    *beginning = (struct beginning){task, upload, neurons, edges, labels};
    task_work(task, EFFORT_BRIEF, allocate, reveal, beginning);
}

bool upload_check_open(const struct upload *upload, struct fault *why) {
    return upload->object.listed ||
           fail(why, FAULT_NOT_FOUND, "upload %" PRIu64 " has ended", upload->object.id);
}

static bool check_place(const struct upload *upload, const struct chunk *chunk, struct fault *why) {
    struct graph_array array = graph_array(upload->graph, chunk->part);
    if (chunk->offset > upload->received[chunk->part])
        return fail(why, FAULT_INVALID,
                    "the chunk of %s starts at %" PRIu64 ", but only %" PRIu64 " values have arrived",
                    array.name, chunk->offset, upload->received[chunk->part]);
    return chunk->offset + chunk->count <= array.count ||
           fail(why, FAULT_INVALID, "the chunk of %s ends at %" PRIu64 ", but the part has %zu values",
                array.name, chunk->offset + chunk->count, array.count);
}

bool upload_add(struct upload *upload, const struct chunk *chunk, struct fault *why) {
    if ((chunk->count && !check_place(upload, chunk, why)) ||
        !graph_add_labels(upload->graph, &chunk->labels, why))
        return false;
    if (chunk->count) {
        struct graph_array array = graph_array(upload->graph, chunk->part);
        memcpy((char *)array.values + chunk->offset * array.size, chunk->values, chunk->count * array.size);
        upload->received[chunk->part] = MAX(upload->received[chunk->part], chunk->offset + chunk->count);
    }
    return true;
}

static bool check_arrived(const struct upload *upload, struct fault *why) {
    for (enum graph_part part = PART_INDPTR; part <= PART_IDS; part++) {
        struct graph_array array = graph_array(upload->graph, part);
        if (upload->received[part] < array.count && (part != PART_IDS || upload->received[part]))
            return fail(why, FAULT_INVALID,
                        "the upload is incomplete: %" PRIu64 " of the %zu values of %s have arrived",
                        upload->received[part], array.count, array.name);
    }
    return true;
}

struct graph *upload_take(struct upload *upload, bool to_keep, struct fault *why) {
    struct graph *graph = upload->graph;
    if (to_keep && (!check_arrived(upload, why) || !object_list(&graph->object, upload->graph_name, 0, why)))
        return NULL;
    upload->graph = NULL;
    object_remove(&upload->object);
    return graph;
}
