/* A job: many trials, dealt among one batch for each lane. It belongs to the loop, but for its trials, which
 * a worker makes and nobody changes. */
#ifndef SPIKED_DAEMON_OBJECTS_JOB_H
#define SPIKED_DAEMON_OBJECTS_JOB_H

#include "daemon/objects/trials.h"

/* Clients see these numbers. */
enum job_state { JOB_RUNNING = 1, JOB_WAITING, JOB_DONE, JOB_CANCELLED, JOB_FAILED };

struct result {
    struct arena *arena;
    void *encoded;
    bool charged;
};

/* Whether the client that last asked about a job is still connected. It lives in its arena. */
struct presence {
    struct arena *arena;
    uint64_t left_ns; /* 0 while it is */
};

struct job {
    struct object object;
    struct graph *graph; /* NULL once the job has ended and its batches have gone */
    bool uses_graph;
    uint64_t graph_id;
    char graph_name[MAX_NAME_BYTES + 1], graph_owner[MAX_NAME_BYTES + 1];
    const struct trials *trials;
    enum job_state state; /* never JOB_WAITING, which job_visible_state works out */
    struct fault failure;
    uint64_t epoch, device_time_ns;
    bool running;     /* from job_run until a slice fails */
    sk_cancel cancel; /* of the making of its batches */
    bool halted;      /* it has been removed, or the server is stopping */
    bool abandoned;
    const struct presence *presence; /* may be NULL */

    struct link batches;
    size_t batch_count; /* not counting those that are closing */
    struct device *first_device;
    uint64_t started;  /* trials dealt for the first time */
    uint64_t *restart; /* positions of trials that a checkpoint caught unfinished */
    size_t restart_count, restart_capacity;

    struct result *results; /* from `results_head`, whose cursor is `cursor` */
    size_t results_head, results_end, results_capacity, result_bytes;
    uint64_t cursor, acknowledged;
    size_t uncharged_results;
    struct link readers;
};

/* The graph is NULL for a job that is loaded after it had ended. The caller then gives it its trials. */
struct job *job_new(struct registry *registry, struct user *owner, struct graph *graph);

/* Operations. The first publishes and runs a new job that is listed and hidden. */
void job_start(struct job *job, struct task *task);
void job_cancel(struct job *job, struct task *task);

/* Sets a listed job going, if it has trials left. */
void job_run(struct job *job);
void job_end(struct job *job, enum job_state state, const struct fault *why);
enum job_state job_visible_state(const struct job *job);

/* A job with no name is cancelled once this client has been gone for a while, and no other has asked. */
void job_attend(struct job *job, const struct presence *presence);

/* ---- job_results.c ---- */

uint64_t job_finished(const struct job *job);
void results_add(struct job *job, struct result result);

/* Drops acknowledged results if it must. False if the job has to wait for a reader. */
bool results_make_room(struct job *job);
bool results_full(const struct job *job);
void results_clear(struct job *job);

struct results_read {
    uint64_t cursor, epoch, wait_ms;
    bool acknowledges;
    struct arena *arena; /* keeps the results */

    void **encoded;
    size_t count;
    uint64_t next_cursor;
};

void results_read(struct job *job, struct results_read *read,
                  struct task *task); /* An operation: a long poll. */

/* ---- batch.c ---- */

/* Adds a batch, which waits for batches_continue. If there is a task, it ends once the batch is open. */
void batch_open(struct job *job, struct device *device, struct task *task);

/* Gives each waiting batch its next slice, or closes it if there is no more for it to do. */
void batches_continue(struct job *job);

/* Adds the positions of their unfinished trials to the array, if there is one, and counts them. */
size_t batches_unfinished(const struct job *job, uint64_t *positions);

#endif
