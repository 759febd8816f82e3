/* The parts of a slice's life that a lane's members share with it. */
#ifndef SPIKED_KERNELS_RUNTIME_LANE_H
#define SPIKED_KERNELS_RUNTIME_LANE_H

#include "kernels/engine.h"
#include "kernels/model/lane.h"

void sk_lane_accept(sk_lane *lane, sk_network *network, const sk_slice *slice);

/* Applies its rewards and readies its network. False if that fails. */
bool sk_lane_prepare(sk_lane *lane);

const sk_result *sk_lane_conclude(sk_lane *lane);

/* members.c. Runs the slices that were added, on the calling thread. */
void sk_lane_run_members(sk_lane *lane, uint64_t budget_ns);

#endif
