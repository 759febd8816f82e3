#include "daemon/job/job.h"

#include <stdlib.h>
#include <string.h>

/* A job that has ended no longer keeps its graph from being deleted. */
static void stop_using_graph(struct job *job) {
    if (job->uses_graph)
        job->graph->jobs--;
    job->uses_graph = false;
}

static void halt(struct object *object) {
    struct job *job = (struct job *)object;
    job->halted = true;
    if (!object->listed)
        job_end(job, JOB_STATE(CANCELLED), NULL);
    crews_continue(job);
    calls_wake(&job->readers);
}

static void retire(struct object *object) {
    stop_using_graph((struct job *)object);
}

static void destroy(struct object *object) {
    struct job *job = (struct job *)object;
    results_clear(job);
    plan_free(job->plan);
    free(job->restart);
    arena_release(job->arena);
}

static struct object *basis(struct object *object) {
    return (struct object *)((struct job *)object)->graph;
}

struct job *job_new(struct server *server, struct tenant *owner, struct graph *graph) {
    static const struct object_type type = {
        .kind = KIND_JOB, .halt = halt, .retire = retire, .destroy = destroy, .basis = basis};
    struct job *job = object_new(server, &type, sizeof *job, owner);
    job->arena = arena_new(NULL);
    job->state = JOB_STATE(RUNNING);
    job->epoch = 1;
    list_init(&job->crews);
    list_init(&job->readers);
    if (graph) {
        job->graph = (struct graph *)object_retain(&graph->object);
        job->graph_ref = object_ref(job->arena, &graph->object);
        job->uses_graph = true;
        graph->jobs++;
    }
    return job;
}

bool job_define(struct job *job, const PB(StartJob) *definition, struct fault *why) {
    return (job->plan = plan_new(job->graph, job->object.owner, definition, why)) != NULL;
}

static void leave_graph(struct job *job) {
    stop_using_graph(job);
    if (job->graph && list_empty(&job->crews)) {
        object_release(&job->graph->object);
        job->graph = NULL;
    }
}

void job_end(struct job *job, PB(JobState) state, const struct fault *why) {
    if (job->state != JOB_STATE(RUNNING))
        return;
    job->state = state;
    job->version++;
    if (why)
        job->failure = *why;
    const struct persistence *persistence = job->object.server->persistence;
    if (persistence && job->object.listed && !job->object.hidden)
        persistence->job_ended(&job->object, &job->graph->object);
    leave_graph(job);
    crews_continue(job);
    calls_wake(&job->readers);
}

void job_run(struct job *job) {
    if (job->state == JOB_STATE(RUNNING) && job_finished(job) == job->plan->trials)
        job_end(job, JOB_STATE(DONE), NULL);
    if (job->state != JOB_STATE(RUNNING) || job->halted) {
        if (!job->halted)
            leave_graph(job);
        return;
    }
    struct scheduler *scheduler = job->object.server->scheduler;
    uint64_t left = job->plan->trials - job_finished(job);
    for (struct device *device = scheduler->devices; device < scheduler->devices + scheduler->device_count;
         device++)
        for (uint32_t lane = device == job->first_device; lane < device->lane_count && job->crew_count < left;
             lane++)
            crew_open(job, device, NULL, NULL, NULL);
    job->running = true;
    crews_continue(job);
}

void *job_describe(struct arena *arena, struct object *object) {
    const struct job *job = (struct job *)object;
    PB(JobInfo) *info = PB_NEW(arena, job_info);
    info->id = object->id;
    info->name = arena_text(arena, object->name);
    info->owner = arena_text(arena, object->owner->name);
    info->grants = object_grants(arena, object, &info->n_grants);
    info->graph = job->graph_ref;
    arena_keep(arena, job->arena);
    info->state = job->state == JOB_STATE(RUNNING) && results_full(job) ? JOB_STATE(WAITING) : job->state;
    info->epoch = job->epoch;
    info->trials = job->plan->trials;
    info->finished = job_finished(job);
    info->cursor = job->cursor;
    info->steps = job->plan->definition->steps;
    info->dt_ms = sk_params_dt_ms(&job->plan->spec.params);
    info->device_time_ns = job->device_time_ns;
    if (job->state == JOB_STATE(FAILED))
        info->failure = error_message(arena, &job->failure);
    return info;
}

/* ---- Checkpoints ---- */

PB(StoredJob) *job_capture(struct arena *arena, const struct job *job, struct fault *why) {
    PB(StoredJob) *stored = PB_NEW(arena, stored_job);
    arena_keep(arena, job->plan->arena);
    stored->definition = job->plan->definition;
    stored->state = job->state;
    if (job->state == JOB_STATE(FAILED))
        stored->failure = error_message(arena, &job->failure);
    stored->started = job->started;
    stored->cursor = job->cursor;
    stored->device_time_ns = job->device_time_ns;

    stored->n_unfinished = job->restart_count + crews_unfinished(job, NULL);
    stored->n_results = job->results_end - job->results_head;
    if (!(stored->unfinished = arena_array(arena, stored->n_unfinished, sizeof *stored->unfinished, why)) ||
        !(stored->results = arena_array(arena, stored->n_results, sizeof *stored->results, why)))
        return NULL;
    for (size_t i = 0; i < job->restart_count; i++)
        stored->unfinished[i] = job->restart[i];
    crews_unfinished(job, stored->unfinished + job->restart_count);
    for (size_t i = 0; i < stored->n_results; i++) {
        const struct result *result = &job->results[job->results_head + i];
        stored->results[i] = result->message;
        arena_keep(arena, result->arena);
    }
    return stored;
}

static bool adds_up(const PB(StoredJob) *stored, uint64_t trials) {
    for (size_t i = 0; i < stored->n_unfinished; i++)
        if (stored->unfinished[i] >= stored->started)
            return false;
    return stored->started <= trials && stored->cursor <= stored->started &&
           stored->cursor + stored->n_results + stored->n_unfinished == stored->started;
}

bool job_restore(struct job *job, const PB(StoredJob) *stored, struct fault *why) {
    if (!stored->definition || stored->state == JOB_STATE(UNSPECIFIED) || stored->state == JOB_STATE(WAITING))
        return fail(why, FAULT(INVALID), "the checkpoint is malformed");
    if (stored->state == JOB_STATE(RUNNING) && !job->graph)
        return fail(why, FAULT(NOT_FOUND), "the job's graph is missing");
    if (!job_define(job, stored->definition, why))
        return false;
    if (!adds_up(stored, job->plan->trials))
        return fail(why, FAULT(INVALID), "the checkpoint's trials do not add up");
    job->state = stored->state;
    if (stored->failure)
        fail(&job->failure, stored->failure->code, "%s", stored->failure->message);
    job->started = stored->started;
    job->cursor = job->acknowledged = stored->cursor;
    job->device_time_ns = stored->device_time_ns;
    if (!(job->restart = new_array(stored->n_unfinished, sizeof *job->restart, why)))
        return false;
    for (job->restart_capacity = stored->n_unfinished; job->restart_count < stored->n_unfinished;
         job->restart_count++)
        job->restart[job->restart_count] = stored->unfinished[job->restart_count];
    for (size_t i = 0; i < stored->n_results; i++) {
        struct result result = {.arena = arena_new(NULL)};
        if (!(result.message = message_copy(result.arena, &stored->results[i]->base, why))) {
            arena_release(result.arena);
            return false;
        }
        results_add(job, result);
    }
    return true;
}
