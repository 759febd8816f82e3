/* A crew is one of a job's batches, with the runner that gets it slices. It holds a reference to the job. */
#include "daemon/job/job.h"
#include "daemon/network/network.h"

#include <stdlib.h>

struct finished {
    sk_trial_result *trial;
    uint64_t position;
    struct result result;
};

/* The trials that one slice finished, on their way to becoming the job's results. */
struct harvest {
    struct crew *crew;
    struct finished *trials;
    size_t count, capacity;
    struct fault fault;
};

struct crew {
    struct link link;
    struct job *job;
    struct runner runner;
    sk_batch_spec spec;
    sk_batch *batch;
    bool busy; /* in a slice, or being opened or closed */

    uint64_t *unfinished; /* positions, until their results are the job's */
    size_t unfinished_count, unfinished_capacity;
    unsigned harvests;

    struct fault fault, *why;
    callback opened;
    void *context;
};

size_t crews_unfinished(const struct job *job, uint64_t *positions) {
    size_t count = 0;
    LIST_EACH (at, &job->crews) {
        const struct crew *crew = CONTAINER_OF(at, struct crew, link);
        for (size_t i = 0; positions && i < crew->unfinished_count; i++)
            positions[count + i] = crew->unfinished[i];
        count += crew->unfinished_count;
    }
    return count;
}

/* ---- Closing ---- */

static void destroy_batch(void *context) {
    struct crew *crew = context;
    if (crew->batch)
        sk_batch_destroy(crew->batch);
}

static void on_closed(void *context) {
    struct crew *crew = context;
    struct job *job = crew->job;
    link_remove(&crew->link);
    if (list_empty(&job->crews) && job->state != JOB_STATE(RUNNING)) {
        object_release(&job->graph->object);
        job->graph = NULL;
    }
    free(crew->unfinished);
    free(crew);
    object_release(&job->object);
}

/* What it leaves unfinished goes back to the job, for a checkpoint. */
static void close_crew(struct crew *crew) {
    struct job *job = crew->job;
    while (crew->unfinished_count) {
        job->restart =
            grow_records(job->restart, job->restart_count, &job->restart_capacity, sizeof *job->restart);
        job->restart[job->restart_count++] = crew->unfinished[--crew->unfinished_count];
    }
    job->crew_count--;
    crew->busy = true;
    work_start(job->object.server, NULL, EFFORT_BRIEF, destroy_batch, on_closed, crew);
}

/* ---- Running ---- */

/* No crew takes more than its part of what is left, so that a few trials still use every lane. */
static void deal(struct crew *crew) {
    struct job *job = crew->job;
    uint64_t part = (job->plan->trials - job_finished(job) + job->crew_count - 1) / job->crew_count;
    while (sk_batch_room(crew->batch) && sk_batch_unfinished(crew->batch) < part &&
           (job->restart_count || job->started < job->plan->trials)) {
        sk_trial trial =
            plan_trial(job->plan, job->restart_count ? job->restart[--job->restart_count] : job->started++);
        crew->unfinished = grow_records(crew->unfinished, crew->unfinished_count, &crew->unfinished_capacity,
                                        sizeof *crew->unfinished);
        crew->unfinished[crew->unfinished_count++] = trial.tag;
        sk_batch_add(crew->batch, &trial);
    }
}

static void continue_crew(struct crew *crew) {
    struct job *job = crew->job;
    if (crew->busy)
        return;
    if (job->state == JOB_STATE(RUNNING) && !job->halted) {
        if (!job->running || is_linked(&crew->runner.link) || crew->harvests > 1 || !results_make_room(job))
            return;
        deal(crew);
        if (sk_batch_unfinished(crew->batch)) {
            scheduler_ready(&crew->runner);
            return;
        }
    }
    scheduler_withdraw(&crew->runner);
    if (!crew->harvests)
        close_crew(crew);
}

void crews_continue(struct job *job) {
    LIST_EACH (at, &job->crews) {
        continue_crew(CONTAINER_OF(at, struct crew, link));
    }
}

static void start_slice(struct runner *runner, sk_lane *lane, uint64_t budget_ns) {
    struct crew *crew = CONTAINER_OF(runner, struct crew, runner);
    crew->busy = true;
    sk_lane_start_batch(lane, crew->batch, budget_ns);
}

static void convert(void *context) {
    struct harvest *harvest = context;
    for (size_t i = 0; i < harvest->count; i++) {
        struct finished *each = &harvest->trials[i];
        if (!plan_result(harvest->crew->job->plan, each->trial, &each->result, &harvest->fault))
            each->result.arena = NULL;
        sk_trial_result_free(each->trial);
    }
}

static void hand_over(struct crew *crew, const struct finished *finished) {
    size_t i = 0;
    while (crew->unfinished[i] != finished->position)
        i++;
    crew->unfinished[i] = crew->unfinished[--crew->unfinished_count];
    results_add(crew->job, finished->result);
    crew->job->object.server->trials++;
}

static void on_converted(void *context) {
    struct harvest *harvest = context;
    struct crew *crew = harvest->crew;
    struct job *job = crew->job;
    for (size_t i = 0; i < harvest->count; i++) {
        if (harvest->trials[i].result.arena && job->state == JOB_STATE(RUNNING))
            hand_over(crew, &harvest->trials[i]);
        else
            arena_release(harvest->trials[i].result.arena);
    }
    crew->harvests--;
    if (failed(&harvest->fault))
        job_end(job, JOB_STATE(FAILED), &harvest->fault);
    else if (job_finished(job) == job->plan->trials)
        job_end(job, JOB_STATE(DONE), NULL);
    continue_crew(crew);
    if (harvest->count)
        calls_wake(&job->readers);
    free(harvest->trials);
    free(harvest);
}

/* Returns roughly how many values the results have. */
static size_t take_finished(struct crew *crew, struct harvest *harvest) {
    const struct plan *plan = crew->job->plan;
    size_t values = 0;
    for (sk_trial_result *trial; (trial = sk_batch_take(crew->batch));) {
        harvest->trials =
            grow_records(harvest->trials, harvest->count, &harvest->capacity, sizeof *harvest->trials);
        harvest->trials[harvest->count++] = (struct finished){.trial = trial, .position = trial->trial.tag};
        values += trial->active.count + plan->spec.groups.count + plan->readout.spec.neuron_count +
                  (plan->query.by_neuron ? 16 * plan->query.neurons.count : 0) +
                  (plan->spec.spikes ? plan->spec.steps + trial->spike_count : 0);
    }
    return values;
}

static void finish_slice(struct runner *runner, const sk_result *result) {
    struct crew *crew = CONTAINER_OF(runner, struct crew, runner);
    struct job *job = crew->job;
    job->device_time_ns += result->elapsed_ns;
    crew->busy = false;
    if (result->error.status == SK_DEVICE_FAILED) {
        job->halted = true; /* it resumes after the restart */
        continue_crew(crew);
        return;
    }
    struct harvest *harvest = new_record(sizeof *harvest);
    harvest->crew = crew;
    size_t values = take_finished(crew, harvest);
    crew->harvests++;
    if (engine_ok(result->error.status, &result->error, &harvest->fault))
        continue_crew(crew); /* the next slice runs while these are converted */
    else
        job->running = false;
    work_start(job->object.server, NULL, effort_if(values > 16 * LOOP_ENTRIES), convert, on_converted,
               harvest);
}

/* ---- Opening ---- */

static void create_batch(void *context) {
    struct crew *crew = context;
    struct device *device = crew->runner.device;
    sk_graph *graph = graph_place(crew->job->graph, device, crew->why);
    sk_account *account = &crew->runner.tenant->shares[device->index].memory;
    sk_batch *batch;
    sk_error error;
    if (graph && engine_ok(sk_batch_create(graph, &crew->spec, account, &batch, &error), &error, crew->why))
        crew->batch = batch;
}

/* A job makes do with the crews that there is room for. */
static void on_created(void *context) {
    struct crew *crew = context;
    struct job *job = crew->job;
    crew->busy = false;
    if (crew->batch) {
        continue_crew(crew);
    } else {
        close_crew(crew);
        server_check_device(job->object.server, crew->why, &job->object);
        if (!job->crew_count && !job->object.server->stopping && job_finished(job) < job->plan->trials)
            job_end(job, JOB_STATE(FAILED), crew->why);
    }
    if (crew->opened)
        crew->opened(crew->context);
}

void crew_open(struct job *job, struct device *device, struct fault *why, callback done, void *context) {
    struct crew *crew = new_record(sizeof *crew);
    crew->job = job;
    crew->spec = job->plan->spec;
    uint64_t lanes = (uint64_t)device->lane_count * device->scheduler->device_count;
    crew->spec.expected_trials = (job->plan->trials + lanes - 1) / lanes;
    crew->runner = (struct runner){.tenant = job->object.owner,
                                   .object = object_retain(&job->object),
                                   .device = device,
                                   .start = start_slice,
                                   .finish = finish_slice};
    crew->busy = true;
    crew->why = why ? why : &crew->fault;
    crew->opened = done;
    crew->context = context;
    list_append(&job->crews, &crew->link);
    job->crew_count++;
    device_work_start(device, job->object.owner, EFFORT_BRIEF, crew->why, create_batch, on_created, crew);
}
