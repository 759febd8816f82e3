/* A job's finished results. Those that have been acknowledged stay until their room is needed. */
#include "daemon/job/job.h"

#include <stdlib.h>
#include <string.h>

#define RESULT_BUFFER_BYTES (64 * MIB)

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
    job->version++;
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
