/* Calls that make, read and delete graphs. */
#include "daemon/codec/graph.h"
#include "daemon/objects/upload.h"
#include "daemon/rpc/access.h"

#include <inttypes.h>
#include <sys/param.h>

static struct graph *call_graph(const struct call *call) {
    return (struct graph *)call_subject(call);
}

void handle_describe_graph(struct call *call) {
    CALL_RESULT(
        call, GRAPH,
        graph_encode(call->reply->arena, call_graph(call), !call->created && call->access == ACCESS_OWNER));
    call_finish(call);
}

void handle_list_graphs(struct call *call) {
    PB(GraphList) *list = CALL_RESULT(call, GRAPHS, NULL);
    struct object **graphs = access_list(call, KIND_GRAPH, &list->n_graphs);
    PB_LIST(call->reply->arena, list, graphs, list->n_graphs);
    for (size_t i = 0; i < list->n_graphs; i++)
        list->graphs[i] = graph_encode(call->reply->arena, (struct graph *)graphs[i], false);
    call_finish(call);
}

void handle_delete_graph(struct call *call) {
    graph_delete(call_graph(call), call_then(call, reply_deleted));
}

void handle_take_back_graph(struct call *call) {
    graph_take_back(call_graph(call), call->request->take_back_graph->user, call_then(call, call_finish));
}

/* ---- Making ---- */

static bool create(struct call *call, const char *name) {
    return call_create(call, &graph_new(call->rpc->registry, call->task.user)->object, name);
}

void handle_generate_graph(struct call *call) {
    const PB(GenerateGraph) *request = call->request->generate_graph;
    if (create(call, request->name))
        graph_generate(call_graph(call), request->neurons, request->edges, request->seed,
                       call_then(call, handle_describe_graph));
}

static void decode_edits(struct call *call) {
    struct arena *arena = arena_new(&call->task.user->host_memory);
    call->state =
        edits_decode(arena, (struct graph *)call->object, call->request->derive_graph, &call->task.fault);
    arena_keep(call->task.arena, arena);
    arena_release(arena);
}

static void derive(struct call *call) {
    graph_derive(call_graph(call), (struct graph *)call->object, call->state,
                 call->request->derive_graph->n_edits, call_then(call, handle_describe_graph));
}

void handle_derive_graph(struct call *call) {
    if (create(call, call->request->derive_graph->name))
        call_work(call, EFFORT_LONG, decode_edits, derive);
}

/* ---- Uploads ---- */

static void reply_upload(struct call *call) {
    PB(Upload) *upload = CALL_RESULT(call, UPLOAD, NULL);
    upload->id = call->created->id;
    call_finish(call);
}

void handle_begin_upload(struct call *call) {
    const PB(BeginUpload) *request = call->request->begin_upload;
    PB(GraphLabels) message = SPIKED__V1__GRAPH_LABELS__INIT;
    message.n_metadata = request->n_metadata;
    message.metadata = request->metadata;
    struct labels *labels = TASK_NEW(&call->task, struct labels);
    if (!labels_decode(call->task.arena, NULL, &message, labels, &call->task.fault))
        call_finish(call);
    else if (call_create(call, &upload_new(call->rpc->registry, call->task.user)->object, ""))
        upload_begin((struct upload *)call->created, request->name, request->neurons, request->edges, labels,
                     call_then(call, reply_upload));
}

static void add_chunk(void *context) {
    struct call *call = context;
    struct upload *upload = (struct upload *)call->object;
    struct chunk chunk;
    if (chunk_decode(call->task.arena, upload->graph, call->request->upload_chunk, &chunk, &call->task.fault))
        upload_add(upload, &chunk, &call->task.fault);
}

static void leave_upload(void *context) {
    struct call *call = context;
    gate_leave(&((struct upload *)call->object)->gate);
    task_end(&call->task);
}

static void on_turn_to_add(struct call *call) {
    task_await(call_then(call, call_finish), leave_upload, call);
    if (upload_check_open((struct upload *)call->object, &call->task.fault))
        task_work(&call->task, EFFORT_BRIEF, add_chunk, NULL, call);
    else
        task_end(&call->task);
}

void handle_upload_chunk(struct call *call) {
    gate_enter(&((struct upload *)call->object)->gate, call_then(call, on_turn_to_add));
}

/* Once its name is taken, the graph is the call's and the upload is over, even if the graph proves malformed.
 */
static void on_turn_to_finish(struct call *call) {
    struct upload *upload = (struct upload *)call->object;
    bool keeps = !call->request->finish_upload->abandon;
    struct graph *graph =
        upload_check_open(upload, &call->task.fault) ? upload_take(upload, keeps, &call->task.fault) : NULL;
    gate_leave(&upload->gate);
    if (!graph) {
        call_finish(call);
    } else if (keeps) {
        call->created = &graph->object;
        graph_finish(graph, call_then(call, handle_describe_graph));
    } else {
        object_discard(&graph->object, call_then(call, call_finish));
    }
}

void handle_finish_upload(struct call *call) {
    gate_enter(&((struct upload *)call->object)->gate, call_then(call, on_turn_to_finish));
}

/* ---- Reading ---- */

static PB(Array) *read_part(struct call *call, const struct graph *graph, const PB(ReadGraph) *read) {
    struct graph_array array = graph_array(graph, (enum graph_part)read->part);
    if (read->offset > array.count) {
        fail(&call->task.fault, FAULT_INVALID, "the offset is %" PRIu64 ", but the part has %zu values",
             read->offset, array.count);
        return NULL;
    }
    uint64_t most = read->count ? MIN(read->count, FULL_REPLY_BYTES / array.size) : CHUNK_BYTES / array.size;
    return array_wrap(call->reply->arena, graph_part_type((enum graph_part)read->part),
                      (char *)array.values + read->offset * array.size,
                      MIN(most, array.count - read->offset));
}

/* The reply points into the graph, which the call keeps until the reply is packed. It is not held for
 * retries. */
void handle_read_graph(struct call *call) {
    const PB(ReadGraph) *read = call->request->read_graph;
    const struct graph *graph = call_graph(call);
    struct fault *why = &call->task.fault;
    PB(GraphData) *data = CALL_RESULT(call, GRAPH_DATA, NULL);
    const struct group *group;
    const struct annotation *annotation;
    if (read->what_case == PB_ENUM(READ_GRAPH__WHAT_PART) && read->part)
        data->values = read_part(call, graph, read);
    else if (read->what_case == PB_ENUM(READ_GRAPH__WHAT_ANNOTATION))
        data->annotation = (annotation = graph_annotation(graph, read->annotation, why))
                               ? annotation_encode(call->reply->arena, annotation)
                               : NULL;
    else if (read->what_case != PB_ENUM(READ_GRAPH__WHAT_GROUP))
        fail(why, FAULT_INVALID, "the request names no part, group or annotation to read");
    else if ((group = graph_group(graph, read->group, why)))
        data->values = indices_encode(call->reply->arena, group->neurons);
    call_finish(call);
}
