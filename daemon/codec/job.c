#include "daemon/codec/job.h"

#include "daemon/codec/graph.h"

/* ---- Describing ---- */

PB(Ref) *job_graph_encode(struct arena *arena, const struct job *job) {
    PB(Ref) *ref = PB_NEW(arena, ref);
    ref->id = job->graph_id;
    ref->name = arena_text(arena, job->graph_name);
    ref->owner = arena_text(arena, job->graph_owner);
    return ref;
}

PB(JobInfo) *job_encode(struct arena *arena, const struct job *job) {
    const struct object *object = &job->object;
    PB(JobInfo) *info = PB_NEW(arena, job_info);
    info->id = object->id;
    info->name = arena_text(arena, object->name);
    info->owner = arena_text(arena, object->owner->name);
    info->grants = grants_encode(arena, object, &info->n_grants);
    info->graph = job_graph_encode(arena, job);
    info->state = (PB(JobState))job_visible_state(job);
    info->epoch = job->epoch;
    info->trials = job->trials->count;
    info->finished = job_finished(job);
    info->cursor = job->cursor;
    info->steps = job->trials->spec.steps;
    info->dt_ms = sk_params_dt_ms(&job->trials->spec.params);
    info->device_time_ns = job->device_time_ns;
    if (job->state == JOB_FAILED)
        info->failure = error_encode(arena, &job->failure);
    return info;
}

/* ---- Checkpoints ---- */

PB(StoredJob) *checkpoint_encode(struct arena *arena, const struct job *job, struct fault *why) {
    PB(StoredJob) *message = PB_NEW(arena, stored_job);
    arena_keep(arena, job->trials->arena);
    message->definition = (PB(StartJob) *)job->trials->request;
    message->state = (PB(JobState))job->state;
    if (job->state == JOB_FAILED)
        message->failure = error_encode(arena, &job->failure);
    message->abandoned = job->abandoned;
    message->started = job->started;
    message->cursor = job->cursor;
    message->device_time_ns = job->device_time_ns;

    message->n_unfinished = job->restart_count + batches_unfinished(job, NULL);
    message->n_results = job->results_end - job->results_head;
    if (!(message->unfinished =
              arena_array(arena, message->n_unfinished, sizeof *message->unfinished, why)) ||
        !(message->results = arena_array(arena, message->n_results, sizeof *message->results, why)))
        return NULL;
    for (size_t i = 0; i < job->restart_count; i++)
        message->unfinished[i] = job->restart[i];
    batches_unfinished(job, message->unfinished + job->restart_count);
    for (size_t i = 0; i < message->n_results; i++) {
        const struct result *result = &job->results[job->results_head + i];
        message->results[i] = result->encoded;
        arena_keep(arena, result->arena);
    }
    return message;
}

static bool adds_up(const PB(StoredJob) *message, uint64_t trials) {
    for (size_t i = 0; i < message->n_unfinished; i++)
        if (message->unfinished[i] >= message->started)
            return false;
    return message->started <= trials && message->cursor <= message->started &&
           message->cursor + message->n_results + message->n_unfinished == message->started;
}

bool checkpoint_decode(struct job *job, const PB(StoredJob) *message, struct fault *why) {
    enum job_state state = (enum job_state)message->state;
    if (!message->definition || !state || state == JOB_WAITING)
        return fail(why, FAULT_INVALID, "the checkpoint is malformed");
    if (state == JOB_RUNNING && !job->graph)
        return fail(why, FAULT_NOT_FOUND, "the job's graph is missing");
    if (!job_decode(job, message->definition, true, why))
        return false;
    if (!adds_up(message, job->trials->count))
        return fail(why, FAULT_INVALID, "the checkpoint's trials do not add up");
    job->state = state;
    if (message->failure)
        fail(&job->failure, (enum fault_code)message->failure->code, "%s", message->failure->message);
    job->abandoned = message->abandoned;
    job->started = message->started;
    job->cursor = job->acknowledged = message->cursor;
    job->device_time_ns = message->device_time_ns;
    if (!(job->restart = new_array(message->n_unfinished, sizeof *job->restart, why)))
        return false;
    for (job->restart_capacity = message->n_unfinished; job->restart_count < message->n_unfinished;
         job->restart_count++)
        job->restart[job->restart_count] = message->unfinished[job->restart_count];
    for (size_t i = 0; i < message->n_results; i++) {
        struct result result = {.arena = arena_new(NULL)};
        if (!(result.encoded = message_copy(result.arena, &message->results[i]->base, why))) {
            arena_release(result.arena);
            return false;
        }
        results_add(job, result);
    }
    return true;
}
