/* A job: a batch of trials, dealt among one crew for each lane. It belongs to the loop, but for its plan,
 * which a worker makes and nobody changes. */
#ifndef SPIKED_DAEMON_JOB_JOB_H
#define SPIKED_DAEMON_JOB_JOB_H

#include "daemon/rpc/call.h"
#include "daemon/simulation/query.h"

#define JOB_STATE(state) SPIKED__V1__JOB_STATE__JOB_STATE_##state

struct trial_inputs {
    const sk_input *inputs;
    size_t count;
};

struct plan {
    struct arena *arena;
    PB(StartJob) *definition;
    sk_batch_spec spec;
    struct query query;
    struct readout readout;
    struct trial_inputs *conditions;
    uint64_t repeats, trials;
};

struct result {
    struct arena *arena;
    PB(TrialResult) *message;
    bool charged;
};

struct job {
    struct object object;
    struct graph *graph; /* NULL once the job has ended and its crews have gone */
    bool uses_graph;
    PB(Ref) *graph_ref;
    struct arena *arena;
    struct plan *plan;
    PB(JobState) state; /* never WAITING, which is worked out when it is described */
    struct fault failure;
    uint64_t epoch, device_time_ns;
    uint64_t version; /* grows whenever a checkpoint would differ */
    bool running,
        halted; /* from job_run until a slice fails; since it was removed or the server began to stop */

    struct link crews;
    size_t crew_count; /* not counting those that are closing */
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

/* The graph may be NULL for a job that is restored after it had ended. */
struct job *job_new(struct server *server, struct tenant *owner, struct graph *graph);

/* Blocks, so it belongs on a worker or before the server listens. Checks and copies the definition. */
bool job_define(struct job *job, const PB(StartJob) *definition, struct fault *why);

/* The same, from a checkpoint. The caller then sets job->epoch to a fresh_id. */
bool job_restore(struct job *job, const PB(StoredJob) *stored, struct fault *why);

/* A checkpoint, on the loop, at any time. It is quick, and the message needs only the arena. */
PB(StoredJob) *job_capture(struct arena *arena, const struct job *job, struct fault *why);

/* Sets a listed job going, if it has trials left. */
void job_run(struct job *job);
void job_end(struct job *job, PB(JobState) state, const struct fault *why);
void *job_describe(struct arena *arena, struct object *object); /* a JobInfo */

/* ---- plan.c ---- */

/* With no graph, the plan can be described and stored, but not run. */
struct plan *plan_new(const struct graph *graph, struct tenant *owner, const PB(StartJob) *definition,
                      struct fault *why);
void plan_free(struct plan *plan); /* accepts NULL */

/* Positions count the trials that this job runs, from 0. A trial's tag is its position. */
sk_trial plan_trial(const struct plan *plan, uint64_t position);

/* In an arena of its own. */
bool plan_result(const struct plan *plan, const sk_trial_result *trial, struct result *result,
                 struct fault *why);

/* ---- results.c ---- */

uint64_t job_finished(const struct job *job);
void results_add(struct job *job, struct result result);

/* Drops acknowledged results if it must. False if the job has to wait for a reader. */
bool results_make_room(struct job *job);
bool results_full(const struct job *job);
void results_clear(struct job *job);

/* ---- crew.c ---- */

/* Adds a crew, which waits for crews_continue. `done` may be NULL, and then so is `why`. */
void crew_open(struct job *job, struct device *device, struct fault *why, callback done, void *context);

/* Gives each waiting crew its next slice, or closes it if there is no more for it to do. */
void crews_continue(struct job *job);

/* Adds the positions of their unfinished trials to the array, if there is one, and counts them. */
size_t crews_unfinished(const struct job *job, uint64_t *positions);

#endif
