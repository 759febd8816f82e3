/* What the kernels are told of a lane's slice. */
#ifndef SPIKED_KERNELS_CUDA_DESCRIBE_H
#define SPIKED_KERNELS_CUDA_DESCRIBE_H

#include "kernels/cuda/lane.h"

void sk_cuda_describe_learning(const sk_network *network, sk_cuda_learning *learning);

/* The most steps that the observers can follow in the budget, for so many learning edges and smoothed rates.
 */
uint64_t sk_cuda_steps_to_watch(const sk_device *device, uint64_t budget_ns, uint64_t watched);

/* With the lane's own buffers. It shortens the slice to what they and its budget hold. */
sk_cuda_run sk_cuda_describe_run(sk_lane *lane);

/* Takes room in pinned memory for the slice's reports, and points the lane's result there. */
void sk_cuda_describe_observation(sk_lane *lane, const sk_cuda_run *run, sk_cuda_outcome *outcome,
                                  sk_carver *reports, sk_cuda_observation *seen);

/* Shares blocks among the observers' tasks, once the rest is filled in. Returns how many there are. */
uint32_t sk_cuda_assign_observers(sk_cuda_observation *seen);

#endif
