#include "daemon/objects/task.h"

#include "daemon/base/limits.h"

#include <stdlib.h>
#include <sys/param.h>

void task_open(struct task *task, struct user *user) {
    task->user = user;
    task->arena = arena_new(NULL);
}

void task_close(struct task *task) {
    timer_free(task->timer);
    arena_release(task->arena);
}

struct task *task_await(struct task *task, callback then, void *context) {
    if (task->depth == sizeof task->awaiting / sizeof *task->awaiting)
        abort(); /* only the code decides how deeply operations nest */
    task->awaiting[task->depth++] = (struct continuation){then, context};
    return task;
}

void task_end(struct task *task) {
    struct continuation next = task->awaiting[--task->depth];
    next.then(next.context);
}

static void run_work(void *context) {
    struct task *task = context;
    task->run(task->after_work.context);
}

static void after_work(void *context) {
    struct task *task = context;
    if (failed(&task->fault) || !task->after_work.then)
        task_end(task);
    else
        task->after_work.then(task->after_work.context);
}

void task_work(struct task *task, enum effort effort, callback run, callback then, void *context) {
    task->run = run;
    task->after_work = (struct continuation){then, context};
    /* A task that holds a network does not wait behind its user's other work, or the network would too. */
    work_start(user_queue(task->held ? NULL : task->user, effort), effort, run_work, after_work, task);
}

void task_abandon(struct task *task) {
    struct continuation on_abandon = task->on_abandon;
    task->abandoned = true;
    task->on_abandon.then = NULL;
    if (on_abandon.then)
        on_abandon.then(on_abandon.context);
}

/* ---- Waiting ---- */

static void end_wait(void *context) {
    struct task *task = context;
    link_remove(&task->link);
    timer_stop(task->timer);
    task->on_abandon.then = NULL;
    task_end(task);
}

void task_wait(struct task *task, struct link *list, uint64_t wait_ms) {
    if (!wait_ms || task->abandoned) {
        task_end(task);
        return;
    }
    task->on_abandon = (struct continuation){end_wait, task};
    list_append(list, &task->link);
    if (!task->timer)
        task->timer = timer_new(end_wait, task);
    timer_start(task->timer, MIN(wait_ms, MAX_WAIT_MS));
}

void tasks_wake(struct link *list) {
    struct link woken;
    list_move(list, &woken);
    while (!list_empty(&woken))
        end_wait(CONTAINER_OF(woken.next, struct task, link));
}

/* ---- Gates ---- */

void gate_init(struct gate *gate) {
    *gate = (struct gate){0};
    list_init(&gate->waiting);
}

/* A loop, not recursion, since many tasks in a row may leave at once. */
void gate_open(struct gate *gate) {
    if (gate->opening)
        return;
    gate->opening = true;
    while (!gate->taken && !list_empty(&gate->waiting)) {
        gate->taken = true;
        task_end(CONTAINER_OF(list_shift(&gate->waiting), struct task, link));
    }
    gate->opening = false;
}

void gate_join(struct gate *gate, struct task *task) {
    list_append(&gate->waiting, &task->link);
}

void gate_enter(struct gate *gate, struct task *task) {
    gate_join(gate, task);
    gate_open(gate);
}

void gate_leave(struct gate *gate) {
    gate->taken = false;
    gate_open(gate);
}
