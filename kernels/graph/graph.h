/* A wiring on a device. It owns the layouts that steppers derive from it, and borrows the wiring. */
#ifndef SPIKED_KERNELS_GRAPH_GRAPH_H
#define SPIKED_KERNELS_GRAPH_GRAPH_H

#include <pthread.h>

#include "kernels/base/backend.h"
#include "kernels/graph/wiring.h"

SK_BEGIN_C

typedef struct sk_graph sk_graph;

/* How a stepper derives a layout from a graph, once for all its networks. `build` gets `bytes` of zeros, and
 * `release` is called even if it fails. */
typedef struct {
    size_t bytes;
    sk_status (*build)(sk_graph *graph, void *layout, sk_error *error);
    void (*release)(void *layout);
} sk_layout_kind;

struct sk_graph {
    sk_device *device;
    sk_account *account;
    sk_wiring wiring;
    sk_buffer indptr, targets, weights;
    pthread_mutex_t layout_lock;
    struct sk_layout *layouts;
};

/* Blocks. The wiring has passed sk_wiring_check, and its arrays outlive the graph. What a stepper derives
 * from the graph is added, and charged to this account, when that stepper first uses it. */
sk_status sk_graph_create(sk_device *device, const sk_wiring *wiring, sk_account *account, sk_graph **graph,
                          sk_error *error);
void sk_graph_destroy(sk_graph *graph);

/* Builds the layout on first use. */
sk_status sk_graph_layout(sk_graph *graph, const sk_layout_kind *kind, void **layout, sk_error *error);

SK_END_C

#endif
