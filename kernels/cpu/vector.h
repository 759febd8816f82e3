/* The loops that take the time. Each has a plain form and, on x86-64, one for AVX2 with the same bits. */
#ifndef SPIKED_KERNELS_CPU_VECTOR_H
#define SPIKED_KERNELS_CPU_VECTOR_H

#include "kernels/core/network.h"
#include "kernels/model/exp_lif/exp_lif.h"
#include "kernels/model/tick/tick.h"

#define SK_CPU_LIF_GROUP 16

typedef struct {
    float *membrane;
    uint8_t *wait;
    const float *baseline;
} sk_cpu_tick_state;

typedef struct {
    const char *name;

    /* Sweeps neurons [first, end), and returns how many it listed in `fired`. */
    uint32_t (*sweep_tick)(const sk_tick *model, sk_cpu_tick_state state, uint32_t first, uint32_t end,
                           uint32_t *fired);

    /* Integrates `count` cells, a multiple of SK_CPU_LIF_GROUP, and lists those above the threshold. `bias`
     * may be NULL. */
    uint32_t (*sweep_lif)(const sk_lif *model, double *u, double *g, const double *bias, uint32_t count,
                          uint32_t *fired);

    /* Lists the neurons that have a Poisson event in this step. */
    uint32_t (*draw_poisson)(uint64_t seed, uint64_t step, const uint32_t *neurons, const uint64_t *chances,
                             uint32_t count, uint32_t *hit);

    /* A step of the learning edges from `first` on. `fired` has a flag for each neuron. */
    void (*learn)(const sk_learning *learning, size_t first, const uint8_t *fired);

    /* The sums of a row's lanes. */
    void (*sum_lanes)(const sk_matrix_view *matrix, const float *rates, uint32_t row, float *sums);
} sk_cpu_loops;

extern const sk_cpu_loops sk_cpu_plain_loops;

/* NULL if this processor cannot run them. */
const sk_cpu_loops *sk_cpu_avx2_loops(void);

/* A CPU device's `own`. */
static inline const sk_cpu_loops *sk_cpu_loops_of(const sk_device *device) {
    return device->own;
}

#endif
