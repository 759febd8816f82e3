/* Calls that start, read and cancel jobs. */
#include "daemon/job/job.h"
#include "daemon/rpc/handlers.h"

#include <inttypes.h>
#include <sys/param.h>

enum { MAX_RESULTS_PER_REPLY = 4096 };

static struct job *call_job(const struct call *call) {
    return (struct job *)(call->created ? call->created : call->object);
}

void handle_describe_job(struct call *call) {
    call->reply->response.result_case = SPIKED__V1__RESPONSE__RESULT_JOB;
    call->reply->response.job = job_describe(call->reply->arena, &call_job(call)->object);
    call_finish(call);
}

void handle_list_jobs(struct call *call) {
    PB(JobList) *list = CALL_RESULT(call, JOBS);
    list->jobs = call_list(call, KIND_JOB, job_describe, &list->n_jobs);
    call_finish(call);
}

void handle_cancel_job(struct call *call) {
    job_end(call_job(call), JOB_STATE(CANCELLED), NULL);
    call_store(call, UPDATE_STATE, handle_describe_job);
}

/* ---- Starting ---- */

static void define(struct call *call) {
    job_define(call_job(call), call->request->start_job, &call->fault);
}

static void on_published(struct call *call) {
    job_run(call_job(call));
    handle_describe_job(call);
}

static void on_opened(void *context) {
    struct call *call = context;
    if (failed(&call->fault))
        call_finish(call);
    else
        call_publish(call, on_published);
}

/* The first crew opens before the reply, so that what the engine refuses is the request's error. */
static void on_defined(struct call *call) {
    struct job *job = call_job(call);
    job->first_device = scheduler_roomiest(call->server->scheduler);
    crew_open(job, job->first_device, &call->fault, on_opened, call);
}

void handle_start_job(struct call *call) {
    struct job *job = job_new(call->server, call->caller, (struct graph *)call->object);
    if (call_create(call, &job->object, call->request->start_job->name))
        call_work(call, EFFORT_BRIEF, define, on_defined);
    else
        call_finish(call);
}

/* ---- Reading ---- */

static bool is_rewound(const struct job *job, const PB(ReadJob) *request) {
    return request->epoch && request->epoch != job->epoch;
}

static bool find_cursor(struct call *call, uint64_t *cursor) {
    const struct job *job = call_job(call);
    *cursor = is_rewound(job, call->request->read_job) ? job->cursor : call->request->read_job->cursor;
    if (*cursor > job_finished(job))
        return fail(&call->fault, FAULT(INVALID),
                    "the cursor is %" PRIu64 ", but only %" PRIu64 " trials have finished", *cursor,
                    job_finished(job));
    return *cursor >= job->cursor ||
           fail(&call->fault, FAULT(CONFLICT),
                "the results before cursor %" PRIu64 " were read, and have been dropped to make room",
                job->cursor);
}

static void reply_results(struct call *call) {
    struct job *job = call_job(call);
    struct arena *arena = call->reply->arena;
    uint64_t cursor;
    if (!find_cursor(call, &cursor)) {
        call_finish(call);
        return;
    }
    PB(JobResults) *reply = CALL_RESULT(call, JOB_RESULTS);
    size_t most = MIN(job_finished(job) - cursor, MAX_RESULTS_PER_REPLY), bytes = 0;
    reply->results = arena_record(arena, most * sizeof *reply->results);
    while (reply->n_results < most && bytes < CHUNK_BYTES) {
        const struct result *result =
            &job->results[job->results_head + (cursor - job->cursor) + reply->n_results];
        arena_keep(arena, result->arena);
        bytes += arena_bytes(result->arena);
        reply->results[reply->n_results++] = result->message;
    }
    reply->next_cursor = cursor + reply->n_results;
    reply->job = job_describe(arena, &job->object);
    if (call->request->read_job->with_query) {
        arena_keep(arena, job->plan->arena);
        reply->query = job->plan->definition->counts;
    }
    call_finish(call);
}

void handle_read_job(struct call *call) {
    struct job *job = call_job(call);
    uint64_t cursor;
    if (!find_cursor(call, &cursor)) {
        call_finish(call);
        return;
    }
    if (object_access(&job->object, call->caller) >= ACCESS_CONTROL) {
        job->acknowledged = MAX(job->acknowledged, cursor);
        if (job->state == JOB_STATE(RUNNING) && results_make_room(job))
            crews_continue(job);
    }
    bool waits = cursor == job_finished(job) && job->state == JOB_STATE(RUNNING);
    call_wait(call, &job->readers, waits ? call->request->read_job->wait_ms : 0, reply_results);
}
