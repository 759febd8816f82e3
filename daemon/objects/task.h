/* A task: one operation in progress, on behalf of a request or of the daemon itself.
 *
 * Whoever starts an operation first says what follows it, with task_await. The operation calls task_end once,
 * on the loop, now or later. If it failed, the task's fault says why. Operations nest in the same way. */
#ifndef SPIKED_DAEMON_OBJECTS_TASK_H
#define SPIKED_DAEMON_OBJECTS_TASK_H

#include "daemon/base/timer.h"
#include "daemon/users/user.h"

struct continuation {
    callback then;
    void *context;
};

struct task {
    struct user *user;   /* whose workers and device time it takes; NULL for the daemon's own */
    struct arena *arena; /* for the operations' own state */
    struct fault fault;
    bool abandoned;                 /* nobody waits for it any more */
    struct continuation on_abandon; /* set by an operation while it can be cut short */

    struct continuation awaiting[8];
    unsigned depth;
    struct link link; /* in whatever it waits for */
    struct timer *timer;
    struct network *held; /* see network_hold */
    unsigned hold_flags;
    callback run;
    struct continuation after_work;
};

/* The task is zeroed before the first, and holds no network at the second. */
void task_open(struct task *task, struct user *user);
void task_close(struct task *task);

/* Zeroed memory that lasts as long as the task. */
#define TASK_NEW(task, type) ((type *)arena_record((task)->arena, sizeof(type)))

struct task *task_await(struct task *task, callback then, void *context); /* returns the task */
void task_end(struct task *task);
#define task_fail(task, ...) (fail(&(task)->fault, __VA_ARGS__), task_end(task))

/* Calls `run`, perhaps on a worker, where it may use the task's arena and fault. Then calls `then` on the
 * loop; or ends the task, if `run` has failed or `then` is NULL. */
void task_work(struct task *task, enum effort effort, callback run, callback then, void *context);

void task_abandon(struct task *task);

/* Waits in the list, and ends at tasks_wake, when the time is up, or once it is abandoned. */
void task_wait(struct task *task, struct link *list, uint64_t wait_ms);
void tasks_wake(struct link *list);

/* Lets one task through at a time, in the order they came. */
struct gate {
    bool taken, opening;
    struct link waiting;
};

void gate_init(struct gate *gate);
void gate_enter(struct gate *gate, struct task *task); /* ends once the task is inside */

/* gate_enter in two parts, for a task that must have its place in line before it lets others run. */
void gate_join(struct gate *gate, struct task *task);
void gate_open(struct gate *gate);
void gate_leave(struct gate *gate); /* the gate must outlive this call */

#endif
