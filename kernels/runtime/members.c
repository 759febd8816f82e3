/* Slices of many networks that a lane runs together. */
#include <stdlib.h>

#include "kernels/runtime/lane.h"

#define MOST_VALUES (1U << 20) /* of inputs, that the members may have to copy */
#define VALUES_PER_MEMBER 256  /* that take as long to copy as a member does to launch */

bool sk_network_is_ready_to_share(const sk_network *network) {
    return !network->stepper->prepare_to_share || network->is_prepared_to_share;
}

void sk_network_prepare_to_share(sk_network *network) {
    if (!sk_network_is_ready_to_share(network))
        network->stepper->prepare_to_share(network);
    network->is_prepared_to_share = true;
}

bool sk_device_shares_slices(const sk_device *device) {
    return device->backend->launch_members != NULL;
}

static bool can_share(const sk_lane *lane, const sk_network *network, const sk_slice *slice) {
    const sk_network *first = lane->member_count ? lane->members->network : network;
    const sk_groups *groups = &slice->report.groups, *shared = &lane->shared_groups;
    return sk_device_shares_slices(lane->device) && lane->member_count < SK_MAX_MEMBERS && slice->steps &&
           slice->reward_count <= 1 && !slice->spikes && !slice->probe_count && !slice->stamps &&
           !slice->report.active_counts &&
           (!groups->count || !shared->count ||
            (groups->offsets == shared->offsets && groups->members == shared->members &&
             groups->count == shared->count)) &&
           network->graph == first->graph && network->stepper == first->stepper &&
           (!network->stepper->can_share || network->stepper->can_share(first, network)) &&
           lane->device->backend->can_share(network, slice);
}

const sk_result *sk_lane_add(sk_lane *lane, sk_network *network, const sk_slice *slice) {
    if (!can_share(lane, network, slice))
        return NULL;
    size_t values = lane->member_values + sk_input_set_refresh_cost(&network->inputs, network->step);
    if (values > MOST_VALUES ||
        (!lane->members && !(lane->members = calloc(SK_MAX_MEMBERS, sizeof *lane->members))))
        return NULL;
    lane->member_values = values;
    lane->has_slow_member |= !sk_slice_starts_quickly(network, slice) || slice->reward_count;
    if (slice->report.groups.count)
        lane->shared_groups = slice->report.groups;
    sk_lane *member = &lane->members[lane->member_count++];
    member->device = lane->device;
    member->own = lane->own;
    member->interrupt = lane->interrupt;
    sk_lane_accept(member, network, slice);
    return member->result;
}

bool sk_lane_members_start_quickly(const sk_lane *lane) {
    return !lane->has_slow_member &&
           lane->member_values + lane->member_count * VALUES_PER_MEMBER <= SK_QUICK_VALUES;
}

void sk_lane_prepare_members(sk_lane *lane, uint64_t budget_ns) {
    for (size_t k = 0; k < lane->member_count; k++) {
        sk_lane *member = &lane->members[k];
        member->slice.budget_ns = budget_ns;
        if (!sk_lane_prepare(member) && member->result->error.status == SK_DEVICE_FAILED)
            lane->result->error = member->result->error;
    }
}

static bool runs_members(const sk_lane *lane) {
    return lane->member_count && lane->result->error.status == SK_OK;
}

bool sk_lane_launch_members(sk_lane *lane, bool may_block) {
    return !runs_members(lane) || lane->device->backend->launch_members(lane, may_block);
}

bool sk_lane_poll_members(sk_lane *lane) {
    if (runs_members(lane) && !lane->device->backend->members_finished(lane))
        return false;
    const sk_error *error = &lane->result->error;
    lane->result->elapsed_ns = sk_now_ns() - lane->started_ns;
    for (size_t k = 0; k < lane->member_count; k++) {
        sk_lane *member = &lane->members[k];
        if (error->status != SK_OK)
            member->result->error = *error;
        sk_lane_conclude(member);
        member->result->elapsed_ns = lane->result->elapsed_ns / lane->member_count;
    }
    lane->member_count = lane->member_values = 0;
    lane->has_slow_member = false;
    lane->shared_groups = (sk_groups){0};
    return true;
}
