/* Wiring rules and expressions, on the device. Expressions are interpreted, since each runs only once or
 * twice and a network may have hundreds. */
#ifndef SPIKED_KERNELS_CUDA_GENERAL_MAKING_H
#define SPIKED_KERNELS_CUDA_GENERAL_MAKING_H

#include "kernels/cuda/general/tables.h"
#include "kernels/model/general/instance.h"

SK_BEGIN_C

/* As in sk_instance_ops. */
sk_status sk_gpu_wire(sk_instance *instance, uint32_t projection, sk_error *error);
sk_status sk_gpu_evaluate(sk_instance *instance, uint32_t field, uint64_t seed, sk_error *error);

/* A term's amounts for `count` edges from `first`. Its projection is held. */
sk_status sk_gpu_compute_amounts(const sk_instance *instance, const sk_sum_term *term, uint32_t first,
                                 uint32_t count, double *amounts, sk_error *error);

static inline sk_gpu_array sk_gpu_array_of(const sk_instance *instance, uint32_t field) {
    sk_gpu_array array = {instance->fields[field], (uint32_t)instance->program->fields[field].type,
                          sk_instance_count(instance, field)};
    return array;
}

SK_END_C

#endif
