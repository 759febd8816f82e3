/* Calls that start, read and cancel jobs. */
#include "daemon/codec/job.h"
#include "daemon/rpc/access.h"
#include "daemon/rpc/connection.h"

static struct job *call_job(const struct call *call) {
    return (struct job *)call_subject(call);
}

/* A job with no name lives while whoever started or controls it is there. */
static PB(JobInfo) *attend_and_encode(struct call *call) {
    if (call->created || call->access >= ACCESS_CONTROL)
        job_attend(call_job(call), connection_presence(call));
    return job_encode(call->reply->arena, call_job(call));
}

void handle_describe_job(struct call *call) {
    CALL_RESULT(call, JOB, attend_and_encode(call));
    call_finish(call);
}

void handle_list_jobs(struct call *call) {
    PB(JobList) *list = CALL_RESULT(call, JOBS, NULL);
    struct object **jobs = access_list(call, KIND_JOB, &list->n_jobs);
    PB_LIST(call->reply->arena, list, jobs, list->n_jobs);
    for (size_t i = 0; i < list->n_jobs; i++)
        list->jobs[i] = job_encode(call->reply->arena, (struct job *)jobs[i]);
    call_finish(call);
}

void handle_cancel_job(struct call *call) {
    job_cancel(call_job(call), call_then(call, handle_describe_job));
}

static void decode(struct call *call) {
    job_decode(call_job(call), call->request->start_job, false, &call->task.fault);
}

static void start(struct call *call) {
    job_start(call_job(call), call_then(call, handle_describe_job));
}

void handle_start_job(struct call *call) {
    struct job *job = job_new(call->rpc->registry, call->task.user, (struct graph *)call->object);
    if (call_create(call, &job->object, call->request->start_job->name))
        call_work(call, EFFORT_BRIEF, decode, start);
}

static void reply_results(struct call *call) {
    const struct results_read *read = call->state;
    const struct trials *trials = call_job(call)->trials;
    PB(JobResults) *reply = CALL_RESULT(call, JOB_RESULTS, NULL);
    reply->results = (PB(TrialResult) **)read->encoded;
    reply->n_results = read->count;
    reply->next_cursor = read->next_cursor;
    reply->job = attend_and_encode(call);
    if (call->request->read_job->with_query) {
        arena_keep(read->arena, trials->arena);
        reply->query = ((const PB(StartJob) *)trials->request)->counts;
    }
    call_finish(call);
}

void handle_read_job(struct call *call) {
    const PB(ReadJob) *request = call->request->read_job;
    struct results_read *read = call->state = TASK_NEW(&call->task, struct results_read);
    *read = (struct results_read){.cursor = request->cursor,
                                  .epoch = request->epoch,
                                  .wait_ms = request->wait_ms,
                                  .acknowledges = call->access >= ACCESS_CONTROL,
                                  .arena = call->reply->arena};
    if (read->acknowledges)
        job_attend(call_job(call), connection_presence(call));
    results_read(call_job(call), read, call_then(call, reply_results));
}
