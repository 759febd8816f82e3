#include "daemon/objects/job.h"

#include <stdio.h>
#include <stdlib.h>

/* A job that has ended no longer keeps its graph from being deleted. */
static void stop_using_graph(struct job *job) {
    if (job->uses_graph)
        job->graph->jobs--;
    job->uses_graph = false;
}

static void halt(struct object *object) {
    struct job *job = (struct job *)object;
    job->halted = true;
    sk_cancel_set(&job->cancel);
    if (!object->listed)
        job_end(job, JOB_CANCELLED, NULL);
    batches_continue(job);
    tasks_wake(&job->readers);
}

static void retire(struct object *object) {
    stop_using_graph((struct job *)object);
}

static void destroy(struct object *object) {
    struct job *job = (struct job *)object;
    results_clear(job);
    free(job->restart);
    arena_release(job->trials ? job->trials->arena : NULL);
    arena_release(job->presence ? job->presence->arena : NULL);
}

static struct object *basis(struct object *object) {
    return (struct object *)((struct job *)object)->graph;
}

/* ---- Jobs that nobody is waiting for ---- */

static uint64_t patience_ms(const struct job *job) {
    return job->object.registry->users->config->abandoned_job_seconds * 1000;
}

void job_attend(struct job *job, const struct presence *presence) {
    if (presence)
        arena_retain(presence->arena);
    arena_release(job->presence ? job->presence->arena : NULL);
    job->presence = presence;
    if (job->abandoned)
        object_expire_after(&job->object, ABANDONED_RESULTS_MS);
    else if (!*job->object.name && job->state == JOB_RUNNING && patience_ms(job))
        object_expire_after(&job->object, patience_ms(job));
}

struct deletion {
    struct task task;
    struct object *job; /* held, because erasing its files needs it */
};

static void on_deleted(void *context) {
    struct deletion *deletion = context;
    task_close(&deletion->task);
    object_release(deletion->job);
    free(deletion);
}

/* What it had finished stays for a while longer, in case its client was only cut off. */
static void expire(struct object *object) {
    struct job *job = (struct job *)object;
    const struct presence *presence = job->presence;
    uint64_t gone_ms = !presence ? NEVER : presence->left_ns ? (now_ns() - presence->left_ns) / NS_PER_MS : 0;
    if (job->halted || (job->state != JOB_RUNNING && !job->abandoned))
        return;
    if (job->abandoned) {
        struct deletion *deletion = new_record(sizeof *deletion);
        deletion->job = object_retain(object);
        task_open(&deletion->task, object->owner);
        object_delete(object, false, task_await(&deletion->task, on_deleted, deletion));
    } else if (gone_ms < patience_ms(job)) {
        object_expire_after(object, patience_ms(job) - gone_ms);
        object->idle_ms = patience_ms(job);
    } else {
        log_info("a job with no name was cancelled, because its client has gone", log_count("id", object->id),
                 log_text("user", object->owner->name));
        job->abandoned = true;
        job_end(job, JOB_CANCELLED, NULL);
        object_expire_after(object, ABANDONED_RESULTS_MS);
    }
}

/* ---- Its life ---- */

struct job *job_new(struct registry *registry, struct user *owner, struct graph *graph) {
    static const struct object_type type = {.kind = KIND_JOB,
                                            .expire = expire,
                                            .halt = halt,
                                            .retire = retire,
                                            .destroy = destroy,
                                            .basis = basis};
    struct job *job = object_new(registry, &type, sizeof *job, owner);
    job->state = JOB_RUNNING;
    job->epoch = 1;
    list_init(&job->batches);
    list_init(&job->readers);
    if (graph) {
        job->graph = (struct graph *)object_retain(&graph->object);
        job->graph_id = graph->object.id;
        snprintf(job->graph_name, sizeof job->graph_name, "%s", graph->object.name);
        snprintf(job->graph_owner, sizeof job->graph_owner, "%s", graph->object.owner->name);
        job->uses_graph = true;
        graph->jobs++;
    }
    return job;
}

static void leave_graph(struct job *job) {
    stop_using_graph(job);
    if (job->graph && list_empty(&job->batches) && !job->object.hidden) {
        object_release(&job->graph->object);
        job->graph = NULL;
    }
}

void job_end(struct job *job, enum job_state state, const struct fault *why) {
    if (job->state != JOB_RUNNING)
        return;
    job->state = state;
    sk_cancel_set(&job->cancel);
    job->object.version++;
    if (why)
        job->failure = *why;
    if (job->object.files && job->object.listed && !job->object.hidden)
        job->object.registry->store->job_ended(&job->object, &job->graph->object);
    leave_graph(job);
    batches_continue(job);
    tasks_wake(&job->readers);
}

void job_run(struct job *job) {
    if (job->state == JOB_RUNNING && job_finished(job) == job->trials->count)
        job_end(job, JOB_DONE, NULL);
    if (job->state != JOB_RUNNING || job->halted) {
        if (!job->halted)
            leave_graph(job);
        return;
    }
    struct scheduler *scheduler = job->object.registry->scheduler;
    uint64_t left = job->trials->count - job_finished(job);
    for (struct device *device = scheduler->devices; device < scheduler->devices + scheduler->device_count;
         device++)
        for (uint32_t lane = device == job->first_device;
             lane < device->lane_count && job->batch_count < left; lane++)
            batch_open(job, device, NULL);
    job->running = true;
    batches_continue(job);
}

enum job_state job_visible_state(const struct job *job) {
    return job->state == JOB_RUNNING && results_full(job) ? JOB_WAITING : job->state;
}

struct starting {
    struct task *task;
    struct job *job;
};

static void on_published(void *context) {
    struct starting *starting = context;
    if (!failed(&starting->task->fault))
        job_run(starting->job);
    task_end(starting->task);
}

static void on_opened(void *context) {
    struct starting *starting = context;
    if (failed(&starting->task->fault))
        task_end(starting->task);
    else
        object_publish(&starting->job->object, task_await(starting->task, on_published, starting));
}

/* The first batch opens before the task ends, so that what the engine refuses is the task's fault. */
void job_start(struct job *job, struct task *task) {
    struct starting *starting = TASK_NEW(task, struct starting);
    *starting = (struct starting){task, job};
    job->first_device = scheduler_roomiest(job->object.registry->scheduler);
    batch_open(job, job->first_device, task_await(task, on_opened, starting));
}

void job_cancel(struct job *job, struct task *task) {
    job_end(job, JOB_CANCELLED, NULL);
    if (job->object.files)
        job->object.registry->store->save(&job->object, task);
    else
        task_end(task);
}
