/* The loops of exp_lif that take the time. */
#ifndef SPIKED_KERNELS_CPU_EXP_LIF_LOOPS_H
#define SPIKED_KERNELS_CPU_EXP_LIF_LOOPS_H

#include "kernels/cpu/vector.h"
#include "kernels/model/exp_lif/exp_lif.h"

#define SK_CPU_LIF_GROUP 16

typedef struct {
    /* Integrates `count` cells, a multiple of SK_CPU_LIF_GROUP, and lists those above the threshold. `bias`
     * may be NULL. */
    uint32_t (*sweep)(const sk_lif *model, double *u, double *g, const double *bias, uint32_t count,
                      uint32_t *fired);

    /* Lists the neurons that have a Poisson event in this step. */
    uint32_t (*draw_poisson)(uint64_t seed, uint64_t step, const uint32_t *neurons, const uint64_t *chances,
                             uint32_t count, uint32_t *hit);
} sk_cpu_lif_loops;

sk_cpu_lif_loops sk_cpu_lif_loops_for(const sk_device *device);

#endif
