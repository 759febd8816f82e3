/* Whose turn it is on a network: a task's, or its run's. */
#include "daemon/objects/parking.h"
#include "daemon/objects/run.h"
#include "daemon/objects/snapshot.h"

static struct task *first_hold(struct link *holds, unsigned flags) {
    LIST_EACH (at, holds) {
        struct task *task = CONTAINER_OF(at, struct task, link);
        if ((task->hold_flags & flags) == flags)
            return task;
    }
    return NULL;
}

/* Slow holds alternate with the run's slices, so that readers cannot keep it from running. */
static struct task *next_hold(struct network *network) {
    bool run_waits =
        network->slice_owed && is_linked(&network->runner.link) && network->runner.due_ns <= now_ns();
    if (run_waits)
        return first_hold(&network->prompt_holds, HOLD_QUICK);
    struct task *task = first_hold(&network->prompt_holds, 0);
    if (!task && (!network->run || (network->run->clocked && network->run->end == RUN_COMPLETE)))
        task = first_hold(&network->ordered_holds, 0);
    return task;
}

static void end_hold_operation(void *context) {
    struct task *task = context;
    if (failed(&task->fault))
        network_release(task);
    task_end(task);
}

static void load(void *context) {
    struct task *task = context;
    network_load(task->held, task->held->runner.device, &task->fault);
}

static void grant(struct network *network, struct task *task) {
    scheduler_withdraw(&network->runner);
    link_remove(&task->link);
    network->holder = task;
    task->held = network;
    if (task->hold_flags & HOLD_ENGINE)
        network->used_ns = now_ns();
    if (!network->object.listed) {
        fail(&task->fault, FAULT_NOT_FOUND, "network '%s' has been deleted", network->object.name);
    } else if ((task->hold_flags & HOLD_ENGINE) && !network->engine) {
        network->runner.device = scheduler_roomiest(network->object.registry->scheduler);
        network_work(network, network->runner.device, task_await(task, end_hold_operation, task),
                     EFFORT_BRIEF, load, task);
        return;
    }
    end_hold_operation(task);
}

/* False if there is nothing to do for now. */
static bool take_turn(struct network *network) {
    bool run_idle = network->run && !is_linked(&network->runner.link);
    if (run_idle && network->slice_owed && !first_hold(&network->prompt_holds, HOLD_QUICK) &&
        run_continue(network))
        return true;
    struct task *task = next_hold(network);
    if (task)
        grant(network, task);
    return task || (run_idle && run_continue(network));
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

void network_hold(struct network *network, unsigned flags, struct task *task) {
    task->hold_flags = flags;
    object_retain(&network->object);
    list_append(flags & HOLD_IN_ORDER ? &network->ordered_holds : &network->prompt_holds, &task->link);
    if (!(flags & HOLD_IN_ORDER))
        scheduler_hurry(&network->runner);
    network_advance(network);
}

void network_release(struct task *task) {
    struct network *network = task->held;
    if (!network)
        return;
    task->held = NULL;
    network->holder = NULL;
    network->slice_owed |= network->run && !(task->hold_flags & HOLD_QUICK);
    network_advance(network);
    object_release(&network->object);
}

/* ---- Lending it to a worker ---- */

static void take_back(void *context) {
    struct network *network = context;
    struct task *task = network->borrower;
    arena_release(network->status_arena);
    network->status = NULL;
    task_end(task);
}

void network_work(struct network *network, struct device *device, struct task *task, enum effort effort,
                  callback run, void *context) {
    if (effort == EFFORT_TRIVIAL) {
        run(context);
        if (!device_is_full(device, network->object.owner, &task->fault)) {
            task_end(task);
            return;
        }
    }
    network->status_arena = arena_new(NULL);
    network->status = network_status(network->status_arena, network);
    network->borrower = task;
    device_work(network->object.registry, device, network->object.owner, task_await(task, take_back, network),
                effort, run, context);
}
