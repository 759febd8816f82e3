/* Building the records that events are delivered along, and moving histories to and from the kernel's form.
 * The projection in question is held. */
#ifndef SPIKED_KERNELS_CUDA_GENERAL_RECORDS_H
#define SPIKED_KERNELS_CUDA_GENERAL_RECORDS_H

#include "kernels/cuda/general/making.h"

SK_BEGIN_C

/* A stage's edges, from the neuron whose event they wait for to the one that owns them. */
typedef struct {
    sk_gpu_shape shape;
    sk_gpu_source source;
    uint32_t first_owner_tile, count;
    const uint32_t *senders, *owners;
    sk_gpu_ages ages;
} sk_gpu_route;

sk_status sk_gpu_measure_delays(const sk_instance *instance, uint32_t field, int64_t *least, int64_t *most,
                                sk_error *error);

/* Takes a term into its sum's amounts. `in_degrees` are the sum's, on the device. */
sk_status sk_gpu_measure_term(const sk_instance *instance, const sk_sum_term *term, uint32_t *in_degrees,
                              sk_amounts *amounts, sk_error *error);

/* Records are counted in delivery->starts, then given their places, and then written. */
sk_status sk_gpu_count_records(const sk_instance *instance, const sk_gpu_route *route, uint32_t per_edge,
                               const sk_gpu_delivery *delivery, sk_error *error);
sk_status sk_gpu_place_records(const sk_instance *instance, const sk_gpu_args *args, sk_error *error);
sk_status sk_gpu_write_amounts(const sk_instance *instance, const sk_gpu_route *route,
                               const sk_sum_term *term, uint32_t column, const sk_gpu_delivery *delivery,
                               sk_error *error);
sk_status sk_gpu_write_marks(const sk_instance *instance, const sk_gpu_route *route,
                             const sk_gpu_action *action, const sk_gpu_delivery *delivery, sk_error *error);

/* To load, restart and then load each history, which puts what is on its way into the rings. */
sk_status sk_gpu_restart(const sk_instance *instance, const sk_gpu_args *args, sk_error *error);
sk_status sk_gpu_load_history(const sk_instance *instance, const sk_gpu_args *args, uint32_t event,
                              sk_gpu_source source, sk_error *error);
sk_status sk_gpu_store_history(const sk_instance *instance, const sk_gpu_args *args, uint32_t event,
                               sk_gpu_source source, sk_error *error);

SK_END_C

#endif
