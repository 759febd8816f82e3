/* Calls that make, read and delete graphs, uploads aside. */
#include "daemon/graph/graph.h"
#include "daemon/rpc/handlers.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_EDITS = 4096 };

/* ---- Making ---- */

static void reply_graph(struct call *call) {
    call->reply->response.result_case = SPIKED__V1__RESPONSE__RESULT_GRAPH;
    call->reply->response.graph =
        graph_describe(call->reply->arena, call->created ? call->created : call->object);
    call_finish(call);
}

static void complete(struct call *call) {
    graph_complete((struct graph *)call->created, &call->fault);
}

static void place(struct call *call) {
    graph_place((struct graph *)call->created, call->state, &call->fault);
}

static void on_placed(struct call *call) {
    call_publish(call, reply_graph);
}

static void on_complete(struct call *call) {
    call->state = scheduler_roomiest(call->server->scheduler);
    call_device_work(call, call->state, place, on_placed);
}

void graph_publish(struct call *call) {
    call_work(call, EFFORT_LONG, complete, on_complete);
}

static void make_graph(struct call *call, const char *name, call_step fill) {
    if (call_create(call, &graph_new(call->server, call->caller)->object, name))
        call_work(call, EFFORT_LONG, fill, graph_publish);
    else
        call_finish(call);
}

static void generate(struct call *call) {
    const PB(GenerateGraph) *request = call->request->generate_graph;
    struct graph *graph = (struct graph *)call->created;
    sk_error error;
    if (graph_reserve(graph, request->neurons, request->edges, &call->fault))
        engine_ok(sk_wiring_generate(request->neurons, request->edges, request->seed, &graph->wiring, &error),
                  &error, &call->fault);
}

void handle_generate_graph(struct call *call) {
    make_graph(call, call->request->generate_graph->name, generate);
}

static bool parse_edit(struct arena *arena, const struct graph *parent, const PB(EdgeEdit) *given,
                       sk_edge_edit *edit, struct fault *why) {
    static const uint32_t no_edges[1];
    *edit = (sk_edge_edit){.scale = given->scale};
    if (given->edges_case == SPIKED__V1__EDGE_EDIT__EDGES_BETWEEN)
        return pathway_resolve(arena, parent, given->between->sources, given->between->targets,
                               &edit->pathway, why);
    if (given->edges_case != SPIKED__V1__EDGE_EDIT__EDGES_INDICES)
        return fail(why, FAULT(INVALID), "it chooses no edges");
    struct indices edges;
    if (!array_indices(arena, given->indices, parent->wiring.edges, "the edges", &edges, why))
        return false;
    edit->edges = edges.count ? edges.at : no_edges;
    edit->edge_count = edges.count;
    return true;
}

static uint64_t edges_visited(const sk_wiring *wiring, const sk_edge_edit *edit) {
    uint64_t visits = edit->edge_count;
    for (size_t k = 0; k < edit->pathway.source_count; k++)
        visits += wiring->indptr[edit->pathway.sources[k] + 1] - wiring->indptr[edit->pathway.sources[k]];
    return visits;
}

static bool derive_wiring(struct arena *arena, const struct graph *parent, const PB(DeriveGraph) *request,
                          sk_wiring *wiring, struct fault *why) {
    if (request->n_edits > MAX_EDITS)
        return fail(why, FAULT(LIMIT), "there are %zu edits, and the limit is %d", request->n_edits,
                    MAX_EDITS);
    sk_edge_edit *edits = arena_record(arena, request->n_edits * sizeof *edits);
    uint64_t visits = 0;
    for (size_t i = 0; i < request->n_edits; i++) {
        if (!parse_edit(arena, parent, request->edits[i], &edits[i], why))
            return fail_within(why, "edit %zu", i);
        if ((visits += edges_visited(&parent->wiring, &edits[i])) > MAX_EDIT_VISITS)
            return fail(why, FAULT(LIMIT),
                        "the edits' sources have over %" PRIu64 " edges in all: join edits of the same scale",
                        MAX_EDIT_VISITS);
    }
    sk_error error;
    return engine_ok(sk_wiring_derive(&parent->wiring, edits, request->n_edits, wiring, &error), &error, why);
}

static void derive(struct call *call) {
    const struct graph *parent = (struct graph *)call->object;
    struct graph *graph = (struct graph *)call->created;
    struct arena *arena = arena_new(&call->caller->host_memory);
    if (graph_reserve(graph, parent->wiring.neurons, parent->wiring.edges, &call->fault) &&
        derive_wiring(arena, parent, call->request->derive_graph, &graph->wiring, &call->fault) &&
        graph_add_labels(graph, &parent->labels, &call->fault))
        memcpy(graph->ids, parent->ids, parent->wiring.neurons * sizeof *graph->ids);
    arena_release(arena);
}

void handle_derive_graph(struct call *call) {
    make_graph(call, call->request->derive_graph->name, derive);
}

/* ---- Reading ---- */

void handle_list_graphs(struct call *call) {
    PB(GraphList) *list = CALL_RESULT(call, GRAPHS);
    list->graphs = call_list(call, KIND_GRAPH, graph_describe, &list->n_graphs);
    call_finish(call);
}

void handle_describe_graph(struct call *call) {
    reply_graph(call);
}

static PB(Array) *read_part(struct call *call, const struct graph *graph, const PB(ReadGraph) *read) {
    struct graph_part part = graph_part(graph, read->part);
    size_t size = type_size(part.type);
    if (read->offset > part.count) {
        fail(&call->fault, FAULT(INVALID), "the offset is %" PRIu64 ", but the part has %zu values",
             read->offset, part.count);
        return NULL;
    }
    uint64_t most = read->count ? MIN(read->count, FULL_REPLY_BYTES / size) : CHUNK_BYTES / size;
    return array_wrap(call->reply->arena, part.type, (char *)part.values + read->offset * size,
                      MIN(most, part.count - read->offset));
}

/* The reply points into the graph, which the call keeps until the reply is packed. It is not held for
 * retries. */
void handle_read_graph(struct call *call) {
    const PB(ReadGraph) *read = call->request->read_graph;
    const struct graph *graph = (struct graph *)call->object;
    PB(GraphData) *data = CALL_RESULT(call, GRAPH_DATA);
    const PB(Group) *group;
    if (read->what_case == SPIKED__V1__READ_GRAPH__WHAT_PART && read->part)
        data->values = read_part(call, graph, read);
    else if (read->what_case == SPIKED__V1__READ_GRAPH__WHAT_ANNOTATION)
        data->annotation = (PB(Annotation) *)graph_annotation(graph, read->annotation, &call->fault);
    else if (read->what_case != SPIKED__V1__READ_GRAPH__WHAT_GROUP)
        fail(&call->fault, FAULT(INVALID), "the request names no part, group or annotation to read");
    else if ((group = graph_group(graph, read->group, &call->fault)))
        data->values = group->neurons->indices;
    call_finish(call);
}

void handle_delete_graph(struct call *call) {
    const struct graph *graph = (struct graph *)call->object;
    if (graph->networks || graph->jobs)
        call_refuse(call, FAULT(CONFLICT), "graph '%s' is in use by %zu networks and %zu running jobs",
                    graph->object.name, graph->networks, graph->jobs);
    else
        handle_delete(call);
}
