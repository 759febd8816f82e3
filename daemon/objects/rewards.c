/* Applies the rewards that are due on a held network, for whatever is about to read or edit what they change.
 * A reward may take milliseconds, so they go through the scheduler like any other slices. */
#include "daemon/objects/run.h"

struct rewarding {
    struct runner runner;
    struct task *task;
    struct network *network;
    sk_slice slice;
    double rewards[MAX_SLICE_REWARDS];
};

static void continue_rewarding(struct rewarding *rewarding) {
    struct network *network = rewarding->network;
    rewarding->slice.reward_count = MAX_SLICE_REWARDS;
    inputs_due_rewards(&network->inputs, network->step, rewarding->rewards, &rewarding->slice.reward_count);
    if (!rewarding->slice.reward_count || failed(&rewarding->task->fault))
        task_end(rewarding->task);
    else if (network->halted || rewarding->task->abandoned)
        task_fail(rewarding->task, FAULT_UNAVAILABLE,
                  "the request was cut short while earlier rewards were being applied");
    else
        scheduler_ready(&rewarding->runner);
}

static void start_slice(struct runner *runner, sk_lane *lane, uint64_t budget_ns) {
    struct rewarding *rewarding = CONTAINER_OF(runner, struct rewarding, runner);
    rewarding->slice.budget_ns = budget_ns;
    sk_lane_start(lane, rewarding->network->engine, &rewarding->slice);
}

static void finish_slice(struct runner *runner, const sk_result *result) {
    struct rewarding *rewarding = CONTAINER_OF(runner, struct rewarding, runner);
    if (engine_ok(result->error.status, &result->error, &rewarding->task->fault))
        inputs_drop_rewards(&rewarding->network->inputs, result->rewards);
    rewarding->network->device_time_ns += result->elapsed_ns;
    runner->priority = PRIORITY_BULK;
    continue_rewarding(rewarding);
}

void network_apply_rewards(struct network *network, struct task *task) {
    size_t none = 0;
    if (!network_learns(network) || inputs_due_rewards(&network->inputs, network->step, NULL, &none)) {
        task_end(task);
        return;
    }
    struct rewarding *rewarding = TASK_NEW(task, struct rewarding);
    rewarding->task = task;
    rewarding->network = network;
    rewarding->slice.rewards = rewarding->rewards;
    rewarding->runner = (struct runner){.user = task->user ? task->user : network->object.owner,
                                        .subject = &network->object,
                                        .device = network->device,
                                        .priority = PRIORITY_INTERACTIVE,
                                        .start = start_slice,
                                        .finish = finish_slice};
    continue_rewarding(rewarding);
}
