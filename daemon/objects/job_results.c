/* A job's finished results. Those that have been acknowledged stay until their room is needed. */
#include "daemon/objects/job.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define RESULT_BUFFER_BYTES (64 * MIB)
enum { MAX_RESULTS_PER_READ = 4096 };

uint64_t job_finished(const struct job *job) {
    return job->cursor + (job->results_end - job->results_head);
}

/* A result that the quota has no room for is kept all the same, and the job waits. */
void results_add(struct job *job, struct result result) {
    if (job->results_head > job->results_end / 2) {
        job->results_end -= job->results_head;
        memmove(job->results, job->results + job->results_head, job->results_end * sizeof *job->results);
        job->results_head = 0;
    }
    struct fault ignored;
    result.charged = charge(&job->object.owner->host_memory, arena_bytes(result.arena), &ignored);
    job->uncharged_results += !result.charged;
    job->result_bytes += arena_bytes(result.arena);
    job->results = grow_records(job->results, job->results_end, &job->results_capacity, sizeof *job->results);
    job->results[job->results_end++] = result;
    job->object.version++;
}

static void drop_oldest(struct job *job) {
    struct result *result = &job->results[job->results_head++];
    size_t bytes = arena_bytes(result->arena);
    if (result->charged)
        sk_account_refund(&job->object.owner->host_memory, bytes);
    job->uncharged_results -= !result->charged;
    job->result_bytes -= bytes;
    job->cursor++;
    arena_release(result->arena);
}

bool results_full(const struct job *job) {
    return job->result_bytes >= RESULT_BUFFER_BYTES || job->uncharged_results;
}

bool results_make_room(struct job *job) {
    while (results_full(job) && job->cursor < job->acknowledged)
        drop_oldest(job);
    return !results_full(job);
}

void results_clear(struct job *job) {
    while (job->results_head < job->results_end)
        drop_oldest(job);
    free(job->results);
}

/* ---- Reading ---- */

struct reading {
    struct task *task;
    struct job *job;
    struct results_read *read;
};

/* A reader from before a restart begins again, since trials may now finish in another order. */
static bool find_cursor(const struct job *job, const struct results_read *read, uint64_t *cursor,
                        struct fault *why) {
    *cursor = read->epoch && read->epoch != job->epoch ? job->cursor : read->cursor;
    if (*cursor > job_finished(job))
        return fail(why, FAULT_INVALID,
                    "the cursor is %" PRIu64 ", but only %" PRIu64 " trials have finished", *cursor,
                    job_finished(job));
    return *cursor >= job->cursor ||
           fail(why, FAULT_CONFLICT,
                "the results before cursor %" PRIu64 " were read, and have been dropped to make room",
                job->cursor);
}

static void gather(void *context) {
    const struct reading *reading = context;
    const struct job *job = reading->job;
    struct results_read *read = reading->read;
    uint64_t cursor;
    if (find_cursor(job, read, &cursor, &reading->task->fault)) {
        size_t most = MIN(job_finished(job) - cursor, MAX_RESULTS_PER_READ), bytes = 0;
        read->encoded = arena_record(read->arena, most * sizeof *read->encoded);
        while (read->count < most && bytes < CHUNK_BYTES) {
            const struct result *result =
                &job->results[job->results_head + (cursor - job->cursor) + read->count];
            arena_keep(read->arena, result->arena);
            bytes += arena_bytes(result->arena);
            read->encoded[read->count++] = result->encoded;
        }
        read->next_cursor = cursor + read->count;
    }
    task_end(reading->task);
}

void results_read(struct job *job, struct results_read *read, struct task *task) {
    uint64_t cursor;
    if (!find_cursor(job, read, &cursor, &task->fault)) {
        task_end(task);
        return;
    }
    if (read->acknowledges) {
        job->acknowledged = MAX(job->acknowledged, cursor);
        if (job->state == JOB_RUNNING && results_make_room(job))
            batches_continue(job);
    }
    struct reading *reading = TASK_NEW(task, struct reading);
    *reading = (struct reading){task, job, read};
    bool waits = cursor == job_finished(job) && job->state == JOB_RUNNING;
    task_wait(task_await(task, gather, reading), &job->readers, waits ? read->wait_ms : 0);
}
