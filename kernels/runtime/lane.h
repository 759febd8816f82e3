/* The parts of a slice's life that a lane's members share with it. */
#ifndef SPIKED_KERNELS_RUNTIME_LANE_H
#define SPIKED_KERNELS_RUNTIME_LANE_H

#include "kernels/engine.h"
#include "kernels/model/lane.h"

#define SK_QUICK_VALUES (1U << 18) /* of inputs, that the caller's thread may have to copy */

void sk_lane_accept(sk_lane *lane, sk_network *network, const sk_slice *slice);

/* Applies its rewards and readies its network. False if that fails. */
bool sk_lane_prepare(sk_lane *lane);

const sk_result *sk_lane_conclude(sk_lane *lane);

/* Whether the caller's thread may start it. */
bool sk_slice_starts_quickly(const sk_network *network, const sk_slice *slice);

/* members.c, for the slices that were added. The last concludes them once they have finished. */
bool sk_lane_members_start_quickly(const sk_lane *lane);
void sk_lane_prepare_members(sk_lane *lane, uint64_t budget_ns);
bool sk_lane_launch_members(sk_lane *lane, bool may_block);
bool sk_lane_poll_members(sk_lane *lane);

#endif
