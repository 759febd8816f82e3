#include "kernels/core/graph.h"

#include <stdlib.h>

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
    for (size_t i = 0; i < SK_MAX_MODELS && graph->layouts[i].stepper; i++)
        graph->layouts[i].stepper->free_layout(graph->layouts[i].layout);
    sk_buffer_free(&graph->indptr);
    sk_buffer_free(&graph->targets);
    sk_buffer_free(&graph->weights);
    pthread_mutex_destroy(&graph->layout_lock);
    free(graph);
}

sk_status sk_graph_layout(sk_graph *graph, const sk_stepper *stepper, void **layout, sk_error *error) {
    if (!stepper->build_layout)
        return SK_OK;
    sk_status status = SK_OK;
    pthread_mutex_lock(&graph->layout_lock);
    size_t slot = 0;
    while (graph->layouts[slot].stepper && graph->layouts[slot].stepper != stepper)
        slot++;
    if (!graph->layouts[slot].stepper)
        status = stepper->build_layout(graph, &graph->layouts[slot].layout, error);
    if (status == SK_OK) {
        graph->layouts[slot].stepper = stepper;
        *layout = graph->layouts[slot].layout;
    }
    pthread_mutex_unlock(&graph->layout_lock);
    return status;
}
