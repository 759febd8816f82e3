/* The loops that all models share. Each has a plain form and, on x86-64, one for AVX2 with the same bits. */
#ifndef SPIKED_KERNELS_CPU_VECTOR_H
#define SPIKED_KERNELS_CPU_VECTOR_H

#include "kernels/model/network.h"

typedef struct {
    const char *name;
    bool has_avx2; /* steppers choose their own loops by this */

    /* A step of the learning edges from `first` on. `fired` has a flag for each neuron. */
    void (*learn)(const sk_learning *learning, size_t first, const uint8_t *fired);

    /* A row's partial sums. */
    void (*partial_sums)(const sk_matrix_view *matrix, const float *rates, uint32_t row, float *sums);
} sk_cpu_loops;

extern const sk_cpu_loops sk_cpu_plain_loops;

/* NULL if this processor cannot run them. */
const sk_cpu_loops *sk_cpu_avx2_loops(void);

/* A CPU device's `own`. */
static inline const sk_cpu_loops *sk_cpu_loops_of(const sk_device *device) {
    return device->own;
}

#endif
