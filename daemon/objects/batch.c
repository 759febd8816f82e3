/* A batch runs some of a job's trials, on one lane at a time. Its engine serves one setup, and is made again
 * for the next. It holds a reference to the job. */
#include "daemon/objects/job.h"
#include "daemon/objects/parking.h"

#include <stdlib.h>
#include <sys/param.h>

struct finished {
    sk_trial_result *trial;
    uint64_t position;
    struct result result;
};

/* The trials that one slice finished, on their way to becoming the job's results. */
struct handover {
    struct batch *batch;
    struct finished *trials;
    size_t count, capacity;
    struct fault fault;
};

struct batch {
    struct link link;
    struct job *job;
    struct runner runner;
    const struct setup *setup;
    sk_batch_spec spec;
    sk_batch *engine;
    bool busy; /* in a slice, or being opened or closed */

    uint64_t *unfinished; /* positions, until their results are the job's */
    size_t unfinished_count, unfinished_capacity;
    unsigned handovers;

    struct task opening;
    struct task *awaits_opening; /* or NULL */
};

size_t batches_unfinished(const struct job *job, uint64_t *positions) {
    size_t count = 0;
    LIST_EACH (at, &job->batches) {
        const struct batch *batch = CONTAINER_OF(at, struct batch, link);
        for (size_t i = 0; positions && i < batch->unfinished_count; i++)
            positions[count + i] = batch->unfinished[i];
        count += batch->unfinished_count;
    }
    return count;
}

/* ---- Closing ---- */

static void destroy_batch(void *context) {
    struct batch *batch = context;
    if (batch->engine)
        sk_batch_destroy(batch->engine);
}

static void on_closed(void *context) {
    struct batch *batch = context;
    struct job *job = batch->job;
    link_remove(&batch->link);
    if (list_empty(&job->batches) && job->state != JOB_RUNNING) {
        object_release(&job->graph->object);
        job->graph = NULL;
    }
    task_close(&batch->opening);
    free(batch->unfinished);
    free(batch);
    object_release(&job->object);
}

/* What it leaves unfinished goes back to the job, for a checkpoint. */
static void close_batch(struct batch *batch) {
    struct job *job = batch->job;
    while (batch->unfinished_count) {
        job->restart =
            grow_records(job->restart, job->restart_count, &job->restart_capacity, sizeof *job->restart);
        job->restart[job->restart_count++] = batch->unfinished[--batch->unfinished_count];
    }
    job->batch_count--;
    batch->busy = true;
    work_start(NULL, EFFORT_BRIEF, destroy_batch, on_closed, batch);
}

/* ---- Running ---- */

static bool has_undealt(const struct job *job) {
    return job->restart_count || job->started < job->trials->count;
}

/* Of the trial to be dealt next; any if there is none. */
static const struct setup *next_setup(const struct job *job) {
    uint64_t position = job->restart_count ? job->restart[job->restart_count - 1] : job->started;
    return condition_at(job->trials, has_undealt(job) ? position : 0)->setup;
}

static uint64_t take_next(struct batch *batch) {
    struct job *job = batch->job;
    batch->unfinished = grow_records(batch->unfinished, batch->unfinished_count, &batch->unfinished_capacity,
                                     sizeof *batch->unfinished);
    return batch->unfinished[batch->unfinished_count++] =
               job->restart_count ? job->restart[--job->restart_count] : job->started++;
}

static void add_trial(struct batch *batch, uint64_t position) {
    sk_trial trial = trial_at(batch->job->trials, position);
    sk_batch_add(batch->engine, &trial);
}

/* No batch takes more than its part of what is left, so that a few trials still use every lane. */
static void deal(struct batch *batch) {
    struct job *job = batch->job;
    uint64_t part = (job->trials->count - job_finished(job) + job->batch_count - 1) / job->batch_count;
    while (sk_batch_room(batch->engine) && sk_batch_unfinished(batch->engine) < part && has_undealt(job) &&
           next_setup(job) == batch->setup)
        add_trial(batch, take_next(batch));
}

static void make_engine(struct batch *batch);

static void continue_batch(struct batch *batch) {
    struct job *job = batch->job;
    if (batch->busy)
        return;
    if (job->state == JOB_RUNNING && !job->halted) {
        if (!job->running || is_linked(&batch->runner.link) || batch->handovers > 1 ||
            !results_make_room(job))
            return;
        deal(batch);
        if (sk_batch_unfinished(batch->engine)) {
            scheduler_ready(&batch->runner);
            return;
        }
        if (has_undealt(job) && !batch->handovers) {
            make_engine(batch);
            return;
        }
    }
    scheduler_withdraw(&batch->runner);
    if (!batch->handovers)
        close_batch(batch);
}

void batches_continue(struct job *job) {
    LIST_EACH (at, &job->batches) {
        continue_batch(CONTAINER_OF(at, struct batch, link));
    }
}

static void start_slice(struct runner *runner, sk_lane *lane, uint64_t budget_ns) {
    struct batch *batch = CONTAINER_OF(runner, struct batch, runner);
    batch->busy = true;
    sk_lane_start_batch(lane, batch->engine, budget_ns);
}

static void convert(void *context) {
    struct handover *handover = context;
    for (size_t i = 0; i < handover->count; i++) {
        struct finished *each = &handover->trials[i];
        const struct trials *trials = handover->batch->job->trials;
        struct arena *arena = arena_new(NULL);
        void *encoded = trials->encode(arena, trials, each->trial, &handover->fault);
        if (encoded)
            each->result = (struct result){.arena = arena, .encoded = encoded};
        else
            arena_release(arena);
        sk_trial_result_free(each->trial);
    }
}

static void hand_over(struct batch *batch, const struct finished *finished) {
    size_t i = 0;
    while (batch->unfinished[i] != finished->position)
        i++;
    batch->unfinished[i] = batch->unfinished[--batch->unfinished_count];
    results_add(batch->job, finished->result);
    batch->job->object.registry->trials++;
}

static void on_converted(void *context) {
    struct handover *handover = context;
    struct batch *batch = handover->batch;
    struct job *job = batch->job;
    for (size_t i = 0; i < handover->count; i++) {
        if (handover->trials[i].result.arena && job->state == JOB_RUNNING)
            hand_over(batch, &handover->trials[i]);
        else
            arena_release(handover->trials[i].result.arena);
    }
    batch->handovers--;
    if (failed(&handover->fault))
        job_end(job, JOB_FAILED, &handover->fault);
    else if (job_finished(job) == job->trials->count)
        job_end(job, JOB_DONE, NULL);
    continue_batch(batch);
    if (handover->count)
        tasks_wake(&job->readers);
    free(handover->trials);
    free(handover);
}

/* Returns roughly how many values the results have. */
static size_t take_finished(struct batch *batch, struct handover *handover) {
    const struct trials *trials = batch->job->trials;
    size_t values = 0;
    for (sk_trial_result *trial; (trial = sk_batch_take(batch->engine));) {
        handover->trials =
            grow_records(handover->trials, handover->count, &handover->capacity, sizeof *handover->trials);
        handover->trials[handover->count++] = (struct finished){.trial = trial, .position = trial->trial.tag};
        values += trial->active.count + trials->spec.groups.count +
                  (trials->spec.readout ? trials->spec.readout->neuron_count : 0) +
                  (trials->query.by_neuron ? 16 * trials->query.neurons.count : 0) +
                  trial->sample_count * batch->spec.probe_count +
                  trials->binning.bins * (trials->binning.listed + trials->binning.groups) +
                  (trials->spec.spikes ? trials->spec.steps + trial->spike_count : 0);
    }
    return values;
}

static void name_condition(const struct job *job, uint64_t position, struct fault *why) {
    fail_within(why, "condition %td", condition_at(job->trials, position) - job->trials->conditions);
}

static void finish_slice(struct runner *runner, const sk_result *result) {
    struct batch *batch = CONTAINER_OF(runner, struct batch, runner);
    struct job *job = batch->job;
    job->device_time_ns += result->elapsed_ns;
    batch->busy = false;
    if (result->error.status == SK_DEVICE_FAILED) {
        job->halted = true; /* it resumes after the restart */
        continue_batch(batch);
        return;
    }
    struct handover *handover = new_record(sizeof *handover);
    handover->batch = batch;
    size_t values = take_finished(batch, handover);
    batch->handovers++;
    if (engine_ok(result->error.status, &result->error, &handover->fault)) {
        continue_batch(batch); /* the next slice runs while these are converted */
    } else {
        job->running = false;
        if (sk_batch_failed_trial(batch->engine))
            name_condition(job, sk_batch_failed_trial(batch->engine)->tag, &handover->fault);
    }
    work_start(NULL, effort_if(values > 16 * LOOP_ENTRIES), convert, on_converted, handover);
}

/* ---- Opening ---- */

static void create_batch(void *context) {
    struct batch *batch = context;
    struct device *device = batch->runner.device;
    struct fault *why = &batch->opening.fault;
    sk_batch_destroy(batch->engine);
    batch->engine = NULL;
    sk_graph *graph = graph_place(batch->job->graph, device, why);
    sk_account *account = &batch->runner.user->shares[device->index].memory;
    sk_batch *engine;
    sk_error error;
    if (graph && engine_ok(sk_batch_create(graph, &batch->spec, account, &engine, &error), &error, why))
        batch->engine = engine;
}

/* A job makes do with the batches that there is room for. */
static void on_created(void *context) {
    struct batch *batch = context;
    struct job *job = batch->job;
    struct fault *why = &batch->opening.fault;
    struct task *waiting = batch->awaits_opening;
    batch->awaits_opening = NULL;
    batch->busy = false;
    if (waiting)
        waiting->fault = *why;
    if (batch->engine) {
        if (batch->unfinished_count)
            add_trial(batch, batch->unfinished[0]);
        continue_batch(batch);
    } else {
        if (batch->unfinished_count)
            name_condition(job, batch->unfinished[0], why);
        close_batch(batch);
        scheduler_check_device(job->object.registry->scheduler, why, &job->object);
        if (!job->batch_count && !job->object.registry->stopping && job_finished(job) < job->trials->count)
            job_end(job, JOB_FAILED, why);
    }
    if (waiting)
        task_end(waiting);
}

/* A batch that has had an engine takes its next trial at once, so that others do not make one for it too. */
static void make_engine(struct batch *batch) {
    struct job *job = batch->job;
    struct device *device = batch->runner.device;
    uint64_t lanes = (uint64_t)device->lane_count * device->scheduler->device_count;
    batch->setup = next_setup(job);
    batch->busy = true;
    if (batch->engine)
        take_next(batch);
    batch->spec = batch->setup->spec;
    batch->spec.cancel = &job->cancel;
    batch->spec.expected_trials = (MIN(batch->spec.expected_trials, job->trials->count) + lanes - 1) / lanes;
    device_work(job->object.registry, device, job->object.owner,
                task_await(&batch->opening, on_created, batch), making_effort(&batch->spec.params),
                create_batch, batch);
}

void batch_open(struct job *job, struct device *device, struct task *task) {
    struct batch *batch = new_record(sizeof *batch);
    batch->job = job;
    batch->runner = (struct runner){.user = job->object.owner,
                                    .subject = object_retain(&job->object),
                                    .device = device,
                                    .start = start_slice,
                                    .finish = finish_slice};
    batch->awaits_opening = task;
    task_open(&batch->opening, job->object.owner);
    list_append(&job->batches, &batch->link);
    job->batch_count++;
    make_engine(batch);
}
