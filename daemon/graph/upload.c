/* An upload owns a graph that is not yet listed, and takes one call at a time. */
#include "daemon/graph/graph.h"
#include "daemon/rpc/handlers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define PART(name) SPIKED__V1__GRAPH_PART__GRAPH_PART_##name

struct upload {
    struct object object;
    struct graph *graph; /* NULL once it has been handed over */
    char graph_name[MAX_NAME_BYTES + 1];
    uint64_t received[PART(IDS) + 1];
    struct link calls; /* the first is running */
};

static const struct {
    const char *name;
    unsigned types;
} parts[] = {
    [PART(INDPTR)] = {"indptr", TYPE_BIT(U32) | TYPE_BIT(U64)},
    [PART(TARGETS)] = {"targets", TYPE_BIT(U32)},
    [PART(WEIGHTS)] = {"weights", TYPE_BIT(I16)},
    [PART(IDS)] = {"ids", TYPE_BIT(U64)},
};

static struct object *basis(struct object *object) {
    return (struct object *)((struct upload *)object)->graph;
}

/* ---- Beginning ---- */

static void allocate(struct call *call) {
    const PB(BeginUpload) *begin = call->request->begin_upload;
    struct graph *graph = ((struct upload *)call->created)->graph;
    PB(GraphLabels) labels = SPIKED__V1__GRAPH_LABELS__INIT;
    labels.n_metadata = begin->n_metadata;
    labels.metadata = begin->metadata;
    if (graph_allocate(graph, begin->neurons, begin->edges, &call->fault))
        graph_add_labels(graph, &labels, &call->fault);
}

static void reply_upload(struct call *call) {
    object_reveal(call->created);
    PB(Upload) *upload = CALL_RESULT(call, UPLOAD);
    upload->id = call->created->id;
    call_finish(call);
}

void handle_begin_upload(struct call *call) {
    static const struct object_type type = {.kind = KIND_UPLOAD, .idle_ms = UPLOAD_IDLE_MS, .basis = basis};
    const char *name = call->request->begin_upload->name;
    struct upload *upload = object_new(call->server, &type, sizeof *upload, call->caller);
    list_init(&upload->calls);
    if (!call_create(call, &upload->object, "") ||
        !object_may_list(call->server, KIND_GRAPH, call->caller, name, &call->fault)) {
        call_finish(call);
        return;
    }
    snprintf(upload->graph_name, sizeof upload->graph_name, "%s", name);
    upload->graph = graph_new(call->server, call->caller);
    call_work(call, EFFORT_BRIEF, allocate, reply_upload);
}

/* ---- Chunks ---- */

static bool check_values(struct call *call, const struct upload *upload, const void **values) {
    const PB(UploadChunk) *chunk = call->request->upload_chunk;
    struct fault *why = &call->fault;
    if (!chunk->part)
        return fail(why, FAULT(INVALID), "the chunk has values, but does not say of which part");
    const char *name = parts[chunk->part].name;
    if (!array_check(chunk->values, parts[chunk->part].types, name, why))
        return false;
    size_t count = array_count(chunk->values), size = graph_part(upload->graph, chunk->part).count;
    if (chunk->offset > upload->received[chunk->part])
        return fail(why, FAULT(INVALID),
                    "the chunk of %s starts at %" PRIu64 ", but only %" PRIu64 " values have arrived", name,
                    chunk->offset, upload->received[chunk->part]);
    if (chunk->offset + count > size)
        return fail(why, FAULT(INVALID), "the chunk of %s ends at %" PRIu64 ", but the part has %zu values",
                    name, chunk->offset + count, size);
    struct indices offsets = {array_data(chunk->values), count};
    if (chunk->part == PART(INDPTR) &&
        !array_indices(call->scratch, chunk->values, UINT64_MAX >> 32, name, &offsets, why))
        return false;
    *values = offsets.at;
    return true;
}

static void store_chunk(void *context) {
    struct call *call = context;
    struct upload *upload = (struct upload *)call->object;
    const PB(UploadChunk) *chunk = call->request->upload_chunk;
    PB(GraphLabels) labels = SPIKED__V1__GRAPH_LABELS__INIT;
    labels.n_groups = chunk->n_groups;
    labels.groups = chunk->groups;
    labels.n_annotations = chunk->n_annotations;
    labels.annotations = chunk->annotations;
    const void *values = NULL;
    if ((array_data(chunk->values) && !check_values(call, upload, &values)) ||
        ((labels.n_groups || labels.n_annotations) &&
         !graph_add_labels(upload->graph, &labels, &call->fault)) ||
        !values)
        return;
    struct graph_part part = graph_part(upload->graph, chunk->part);
    size_t count = array_count(chunk->values), size = type_size(part.type);
    memcpy((char *)part.values + chunk->offset * size, values, count * size);
    upload->received[chunk->part] = MAX(upload->received[chunk->part], chunk->offset + count);
}

/* ---- Finishing ---- */

static bool check_arrived(const struct upload *upload, struct fault *why) {
    for (PB(GraphPart) part = PART(INDPTR); part <= PART(IDS); part++) {
        size_t size = graph_part(upload->graph, part).count;
        if (upload->received[part] < size && (part != PART(IDS) || upload->received[part]))
            return fail(why, FAULT(INVALID),
                        "the upload is incomplete: %" PRIu64 " of the %zu values of %s have arrived",
                        upload->received[part], size, parts[part].name);
    }
    return true;
}

/* Once its name is taken, the graph is the call's and the upload is over, even if the graph proves malformed.
 */
static void finish(struct call *call) {
    struct upload *upload = (struct upload *)call->object;
    if (call->request->finish_upload->abandon) {
        struct object *graph = &upload->graph->object;
        upload->graph = NULL;
        object_remove(&upload->object);
        call_finish_without(call, &graph);
    } else if (check_arrived(upload, &call->fault) &&
               object_list(&upload->graph->object, upload->graph_name, 0, &call->fault)) {
        call->created = &upload->graph->object;
        upload->graph = NULL;
        object_remove(&upload->object);
        graph_publish(call);
    } else {
        call_finish(call);
    }
}

/* ---- Turns ---- */

static void on_stored(void *context);

static void serve(struct upload *upload) {
    object_retain(&upload->object);
    while (!list_empty(&upload->calls)) {
        struct call *call = CONTAINER_OF(upload->calls.next, struct call, link);
        if (upload->object.listed && call->request->call_case == SPIKED__V1__REQUEST__CALL_UPLOAD_CHUNK) {
            work_start(call->server, call->caller, EFFORT_BRIEF, store_chunk, on_stored, call);
            break;
        }
        link_remove(&call->link);
        if (upload->object.listed)
            finish(call);
        else
            call_refuse(call, FAULT(NOT_FOUND), "upload %" PRIu64 " has ended", upload->object.id);
    }
    object_release(&upload->object);
}

static void on_stored(void *context) {
    struct call *call = context;
    link_remove(&call->link);
    serve((struct upload *)call->object);
    call_finish(call);
}

void handle_upload_call(struct call *call) {
    struct upload *upload = (struct upload *)call->object;
    bool idle = list_empty(&upload->calls);
    list_append(&upload->calls, &call->link);
    if (idle)
        serve(upload);
}
