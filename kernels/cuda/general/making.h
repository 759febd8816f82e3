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

/* A field's values. Each of a batch's workspaces may have its own, `stride` bytes apart. Those of edges are
 * then one for each element that is computed. */
typedef struct {
    sk_gpu_array values;
    uint64_t stride;
} sk_gpu_arrays;

typedef struct {
    uint64_t seed;
    uint32_t workspace;
} sk_gpu_start;

typedef struct {
    sk_block block;
    uint32_t projection; /* whose edges are the elements, and which is held; or SK_NONE */
    uint64_t seed;
    sk_gpu_arrays into;
    uint32_t first;           /* value k is for element first + k, */
    const uint32_t *elements; /* or else for the k-th of these */
    uint32_t
        *unfit; /* may be NULL. By workspace, raised to the complement of an element that is not finite */

    /* For a batch, it is computed for each of these, from its own fields. */
    const sk_gpu_start *starts;
    uint32_t start_count;
    bool takes_their_seeds;
    const sk_gpu_arrays *fields; /* the only array here that is on the host */
} sk_gpu_computation;

sk_status sk_gpu_compute(const sk_instance *instance, const sk_gpu_computation *job, sk_error *error);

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
