/* What the steppers need to know of a GPU. */
#ifndef SPIKED_KERNELS_CUDA_CARD_H
#define SPIKED_KERNELS_CUDA_CARD_H

#include "kernels/base/backend.h"

typedef struct {
    uint32_t sms, clock_khz, architecture;           /* such as 90 */
    uint32_t shared_bytes;                           /* the most one block may have */
    uint32_t sm_shared_bytes, reserved_shared_bytes; /* of an SM, and what the driver takes for each block */
    bool observes_early;                  /* the observers can be launched while the model's kernel runs */
    bool has_global_timer;                /* PTX defines it only for code that was compiled for this card */
    bool barrier_acquires;                /* see barrier.cuh */
    uint32_t forced_blocks, forced_warps; /* tests give described networks these shapes; 0 to choose */
    struct sk_standby *standby;
} sk_cuda_device;

static inline const sk_cuda_device *sk_cuda_device_of(const sk_device *device) {
    return (const sk_cuda_device *)device->own;
}

/* A slice's budget in the cycles of an SM at full speed. No limit stays 0. */
static inline uint64_t sk_cuda_cycles(const sk_device *device, uint64_t ns) {
    return ns ? sk_min(ns, UINT64_C(1) << 40) * sk_cuda_device_of(device)->clock_khz / 1000000 + 1 : 0;
}

#endif
