/* Whose turn it is on a network: a hold's, or its run's. */
#include "daemon/network/run.h"

static struct hold *first_hold(struct link *holds, unsigned flags) {
    LIST_EACH (at, holds) {
        struct hold *hold = CONTAINER_OF(at, struct hold, link);
        if ((hold->flags & flags) == flags)
            return hold;
    }
    return NULL;
}

/* Slow holds alternate with the run's slices, so that readers cannot keep it from running. */
static struct hold *next_hold(struct network *network) {
    bool run_waits =
        network->slice_owed && is_linked(&network->runner.link) && network->runner.due_ns <= now_ns();
    if (run_waits)
        return first_hold(&network->prompt_holds, HOLD_QUICK);
    struct hold *hold = first_hold(&network->prompt_holds, 0);
    if (!hold && (!network->run || (network->run->clocked && network->run->end == STEP_END(COMPLETE))))
        hold = first_hold(&network->ordered_holds, 0);
    return hold;
}

static void settle(struct network *network) {
    struct hold *hold = network->holder;
    if (!failed(hold->why)) {
        hold->granted(hold);
        return;
    }
    network->holder = NULL;
    hold->network = NULL;
    hold->granted(hold);
    network_advance(network);
    object_release(&network->object);
}

static void load(void *context) {
    struct network *network = context;
    simulation_load(network->simulation, network->runner.device, network->holder->why);
}

static void on_loaded(void *context) {
    network_note_engine(context);
    settle(context);
}

static void grant(struct network *network, struct hold *hold) {
    scheduler_withdraw(&network->runner);
    link_remove(&hold->link);
    network->holder = hold;
    if (hold->flags & HOLD_ENGINE)
        network->used_ns = now_ns();
    if (!network->object.listed) {
        fail(hold->why, FAULT(NOT_FOUND), "network '%s' has been deleted", network->object.name);
    } else if ((hold->flags & HOLD_ENGINE) && network->noted.parked) {
        network->runner.device = scheduler_roomiest(network->object.server->scheduler);
        device_work_start(network->runner.device, network->object.owner, EFFORT_BRIEF, hold->why, load,
                          on_loaded, network);
        return;
    }
    settle(network);
}

/* False if there is nothing to do for now. */
static bool take_turn(struct network *network) {
    bool run_idle = network->run && !is_linked(&network->runner.link);
    if (run_idle && network->slice_owed && !first_hold(&network->prompt_holds, HOLD_QUICK) &&
        run_continue(network))
        return true;
    struct hold *hold = next_hold(network);
    if (hold)
        grant(network, hold);
    return hold || (run_idle && run_continue(network));
}

void network_advance(struct network *network) {
    if (network->advancing)
        return; /* the loop below, further up the stack, will look again */
    network->advancing = true;
    object_retain(&network->object);
    while (!network->busy && !network->holder && take_turn(network)) {
    }
    network->advancing = false;
    object_release(&network->object);
}

void hold_request(struct hold *hold, struct network *network) {
    hold->network = network;
    object_retain(&network->object);
    list_append(hold->flags & HOLD_IN_ORDER ? &network->ordered_holds : &network->prompt_holds, &hold->link);
    if (!(hold->flags & HOLD_IN_ORDER))
        scheduler_hurry(&network->runner);
    network_advance(network);
}

void hold_release(struct hold *hold) {
    struct network *network = hold->network;
    if (!network)
        return;
    hold->network = NULL;
    link_remove(&hold->link);
    if (network->holder == hold) {
        network->holder = NULL;
        network->slice_owed |= network->run && !(hold->flags & HOLD_QUICK);
        network_advance(network);
    }
    object_release(&network->object);
}
