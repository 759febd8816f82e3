/* Launching a closed loop's next slice before it is asked for.
 *
 * Once a lane's launches have repeated, it makes the next one ahead of time. That kernel loads its state and
 * waits at a gate (gate.cuh). If the slice that comes needs the very same launch, the lane only opens the
 * gate. Anything else that uses the device first sends the kernel away, so it never sees memory change under
 * it. It also leaves by itself after a short time. */
#ifndef SPIKED_KERNELS_CUDA_STANDBY_H
#define SPIKED_KERNELS_CUDA_STANDBY_H

#include "kernels/cuda/call.h"
#include "kernels/cuda/observe.h"

SK_BEGIN_C

/* All that is put on a stream for a slice. */
typedef struct {
    sk_cuda_call call;
    bool observes_early;
    sk_cuda_observation observation;
} sk_cuda_launches;

sk_status sk_cuda_make_launches(const sk_cuda_launches *launches, cudaStream_t stream, sk_error *error);

/* A device has one. NULL if memory is short. */
typedef struct sk_standby sk_standby;
sk_standby *sk_standby_create(void);
void sk_standby_destroy(sk_standby *standby);

/* Any thread may call it. Waits until no kernel stands by, and forgets the launches so far. */
void sk_standby_dismiss(const sk_device *device);

/* Starts these, whose fetched words are in the inbox, by opening the gate or else by launching them. */
sk_status sk_standby_start(sk_lane *lane, const sk_cuda_launches *launches, sk_error *error);
void sk_standby_note_end(sk_lane *lane);

void sk_cuda_stand_by(sk_lane *lane);

SK_END_C

#endif
