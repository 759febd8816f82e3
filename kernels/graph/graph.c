#include "kernels/graph/graph.h"

#include <stdlib.h>

struct sk_layout {
    const sk_layout_kind *kind;
    struct sk_layout *next;
    max_align_t own[];
};

static sk_status place_wiring(sk_graph *graph, sk_error *error) {
    const sk_wiring *wiring = &graph->wiring;
    sk_device *device = graph->device;
    size_t rows = (size_t)wiring->neurons + 1, edges = wiring->edges;
    SK_TRY(sk_buffer_mirror(device, graph->account, wiring->indptr, rows * 4, &graph->indptr, error));
    SK_TRY(sk_buffer_mirror(device, graph->account, wiring->targets, edges * 4, &graph->targets, error));
    return sk_buffer_mirror(device, graph->account, wiring->weights, edges * 2, &graph->weights, error);
}

sk_status sk_graph_create(sk_device *device, const sk_wiring *wiring, sk_account *account, sk_graph **graph,
                          sk_error *error) {
    sk_graph *created = malloc(sizeof *created);
    if (!created)
        return sk_fail_host_memory(error, "a graph");
    *created = (sk_graph){.device = device, .account = account, .wiring = *wiring};
    pthread_mutex_init(&created->layout_lock, NULL);
    sk_status status = place_wiring(created, error);
    if (status == SK_OK)
        *graph = created;
    else
        sk_graph_destroy(created);
    return status;
}

void sk_graph_destroy(sk_graph *graph) {
    if (!graph)
        return;
    for (struct sk_layout *layout; (layout = graph->layouts); free(layout)) {
        graph->layouts = layout->next;
        layout->kind->release(layout->own);
    }
    sk_buffer_free(&graph->indptr);
    sk_buffer_free(&graph->targets);
    sk_buffer_free(&graph->weights);
    pthread_mutex_destroy(&graph->layout_lock);
    free(graph);
}

static sk_status add_layout(sk_graph *graph, const sk_layout_kind *kind, sk_error *error) {
    struct sk_layout *added = calloc(1, sizeof *added + kind->bytes);
    if (!added)
        return sk_fail_host_memory(error, "the graph's layout");
    sk_status status = kind->build(graph, added->own, error);
    if (status != SK_OK) {
        kind->release(added->own);
        free(added);
        return status;
    }
    added->kind = kind;
    added->next = graph->layouts;
    graph->layouts = added;
    return SK_OK;
}

sk_status sk_graph_layout(sk_graph *graph, const sk_layout_kind *kind, void **layout, sk_error *error) {
    pthread_mutex_lock(&graph->layout_lock);
    struct sk_layout *found = graph->layouts;
    while (found && found->kind != kind)
        found = found->next;
    sk_status status = found ? SK_OK : add_layout(graph, kind, error);
    if (status == SK_OK)
        *layout = (found ? found : graph->layouts)->own;
    pthread_mutex_unlock(&graph->layout_lock);
    return status;
}
