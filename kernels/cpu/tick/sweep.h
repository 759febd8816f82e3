/* The tick model's loop over the neurons. */
#ifndef SPIKED_KERNELS_CPU_TICK_SWEEP_H
#define SPIKED_KERNELS_CPU_TICK_SWEEP_H

#include "kernels/cpu/vector.h"
#include "kernels/model/tick/tick.h"

typedef struct {
    float *membrane;
    uint8_t *wait;
    const float *baseline;
} sk_cpu_tick_state;

/* Applies sk_tick_sweep to neurons [first, end), and returns how many it listed in `fired`. */
uint32_t sk_cpu_tick_sweep(const sk_device *device, const sk_tick *model, sk_cpu_tick_state state,
                           uint32_t first, uint32_t end, uint32_t *fired);

#endif
