/* A wiring on a device. It owns the layouts that models derive from it, and borrows the wiring. */
#ifndef SPIKED_KERNELS_CORE_GRAPH_H
#define SPIKED_KERNELS_CORE_GRAPH_H

#include <pthread.h>

#include "kernels/core/model.h"

SK_BEGIN_C

struct sk_graph {
    sk_device *device;
    sk_account *account;
    sk_wiring wiring;
    sk_buffer indptr, targets, weights;
    pthread_mutex_t layout_lock;
    struct {
        const sk_stepper *stepper;
        void *layout;
    } layouts[SK_MAX_MODELS];
};

/* Builds the stepper's layout on first use. */
sk_status sk_graph_layout(sk_graph *graph, const sk_stepper *stepper, void **layout, sk_error *error);

SK_END_C

#endif
