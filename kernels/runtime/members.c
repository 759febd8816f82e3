/* Slices of many networks that a lane runs together. */
#include <stdlib.h>

#include "kernels/runtime/lane.h"

#define MOST_VALUES (1U << 20) /* of inputs, that the members may have to copy */
#define FEW_VALUES 4096

bool sk_network_is_ready_to_share(const sk_network *network) {
    return !network->stepper->prepare_to_share || network->is_prepared_to_share;
}

void sk_network_prepare_to_share(sk_network *network) {
    if (!sk_network_is_ready_to_share(network))
        network->stepper->prepare_to_share(network);
    network->is_prepared_to_share = true;
}

void sk_network_refresh_inputs(sk_network *network) {
    if (sk_input_set_refresh_cost(&network->inputs, network->step) <= FEW_VALUES)
        sk_input_set_refresh(&network->inputs, network->step);
}

bool sk_device_shares_slices(const sk_device *device) {
    return device->backend->run_members != NULL;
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
    if (slice->report.groups.count)
        lane->shared_groups = slice->report.groups;
    sk_lane *member = &lane->members[lane->member_count++];
    member->device = lane->device;
    member->own = lane->own;
    member->interrupt = lane->interrupt;
    sk_lane_accept(member, network, slice);
    return member->result;
}

void sk_lane_run_members(sk_lane *lane, uint64_t budget_ns) {
    sk_lane *const end = lane->members ? lane->members + lane->member_count : NULL;
    sk_error *error = &lane->result->error;
    for (sk_lane *member = lane->members; member != end; member++) {
        member->slice.budget_ns = budget_ns;
        if (!sk_lane_prepare(member) && member->result->error.status == SK_DEVICE_FAILED)
            *error = member->result->error;
    }
    if (lane->member_count && error->status == SK_OK)
        lane->device->backend->run_members(lane, error);
    lane->result->elapsed_ns = sk_now_ns() - lane->started_ns;
    for (sk_lane *member = lane->members; member != end; member++) {
        if (error->status != SK_OK)
            member->result->error = *error;
        sk_lane_conclude(member);
        member->result->elapsed_ns = lane->result->elapsed_ns / lane->member_count;
    }
    lane->member_count = lane->member_values = 0;
    lane->shared_groups = (sk_groups){0};
}
