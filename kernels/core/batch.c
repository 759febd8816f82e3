#include "kernels/core/batch.h"

#include <stdlib.h>

#include "kernels/core/pace.h"

/* Without a crowd: enough to fill a slice with short trials, few enough to share a small job among lanes. */
#define LONE_BACKLOG 64
/* Trials that ran away wait behind the quiet ones, up to this many. */
#define RUNAWAY_BACKLOG 4096
/* Fewer until one has finished, since they may all be slow. */
#define FIRST_RUNAWAY_BACKLOG 8

typedef struct {
    sk_trial_run *first, *last;
    size_t length;
} queue;

struct sk_batch {
    sk_batch_spec spec;
    sk_network *network;
    const sk_crowd_ops *crowd_ops;
    void *crowd;
    size_t seated;
    queue waiting; /* for a seat */
    queue lone;    /* for the network */
    queue put_off;
    sk_trial_run *running;
    sk_pace pace;
    queue finished;
    size_t backlog; /* how many trials to hold beyond those seated */
    bool lost_trial;
    bool inputs_stay; /* the next lone trial has the inputs that the network holds */
};

static void push(queue *list, sk_trial_run *run) {
    run->next = NULL;
    *(list->length++ ? &list->last->next : &list->first) = run;
    list->last = run;
}

static sk_trial_run *pop(queue *list) {
    if (list->length == 0)
        return NULL;
    sk_trial_run *run = list->first;
    list->first = run->next;
    list->length--;
    return run;
}

static sk_status build(sk_batch *batch, sk_graph *graph, sk_account *account, sk_error *error) {
    const sk_batch_spec *spec = &batch->spec;
    sk_network_spec network_spec = {.params = spec->params, .baseline = spec->baseline};
    SK_TRY(sk_network_create(graph, &network_spec, account, &batch->network, error));
    SK_TRY(sk_network_set_gains(batch->network, spec->gain_edges, spec->gains, spec->gain_count, error));
    SK_TRY(sk_network_set_readout(batch->network, 0, spec->readout, error));
    batch->crowd_ops = batch->network->stepper->crowd;
    if (batch->crowd_ops)
        batch->crowd_ops->create(batch->network, spec, &batch->crowd);
    batch->backlog = batch->crowd ? batch->crowd_ops->seats(batch->crowd) : 1;
    return SK_OK;
}

sk_status sk_batch_create(sk_graph *graph, const sk_batch_spec *spec, sk_account *account, sk_batch **batch,
                          sk_error *error) {
    sk_batch *created = calloc(1, sizeof *created);
    if (!created)
        return sk_fail_host_memory(error, "a batch");
    created->spec = *spec;
    sk_status status = build(created, graph, account, error);
    if (status == SK_OK)
        *batch = created;
    else
        sk_batch_destroy(created);
    return status;
}

void sk_batch_destroy(sk_batch *batch) {
    if (!batch)
        return;
    if (batch->crowd)
        batch->crowd_ops->destroy(batch->crowd);
    queue *queues[] = {&batch->waiting, &batch->lone, &batch->put_off, &batch->finished};
    for (size_t i = 0; i < SK_COUNT_OF(queues); i++)
        while (queues[i]->length)
            sk_trial_result_free(&pop(queues[i])->result);
    sk_trial_result_free((sk_trial_result *)batch->running);
    sk_network_destroy(batch->network);
    free(batch);
}

size_t sk_batch_unfinished(const sk_batch *batch) {
    return batch->waiting.length + batch->seated + batch->lone.length + batch->put_off.length +
           (batch->running != NULL);
}

/* Whether the trials that were put off must now be run. */
static bool is_catching_up(const sk_batch *batch) {
    return (batch->running && batch->running->needed_ns > 0) ||
           batch->put_off.length >= (batch->pace.finished ? RUNAWAY_BACKLOG : FIRST_RUNAWAY_BACKLOG) ||
           (batch->put_off.length && !sk_pace_is_slow(&batch->pace, batch->put_off.first->needed_ns));
}

size_t sk_batch_room(const sk_batch *batch) {
    size_t held = batch->crowd ? batch->waiting.length : batch->lone.length + (batch->running != NULL);
    bool is_full = held >= batch->backlog || batch->lone.length >= RUNAWAY_BACKLOG || is_catching_up(batch);
    return is_full ? 0 : batch->backlog - held;
}

void sk_batch_add(sk_batch *batch, const sk_trial *trial) {
    sk_trial_run *run = calloc(1, sizeof *run);
    if (!run) {
        batch->lost_trial = true;
        return;
    }
    run->result.trial = *trial;
    push(batch->crowd ? &batch->waiting : &batch->lone, run);
}

sk_trial_result *sk_batch_take(sk_batch *batch) {
    return (sk_trial_result *)pop(&batch->finished);
}

void sk_batch_finish(sk_batch *batch, sk_trial_run *run) {
    batch->seated--;
    push(&batch->finished, run);
}

void sk_batch_evict(sk_batch *batch, sk_trial_run *run) {
    batch->seated--;
    sk_trial_restart(run);
    push(&batch->lone, run);
}

static uint64_t time_left(uint64_t deadline_ns) {
    uint64_t now = sk_now_ns();
    return deadline_ns > now ? deadline_ns - now : 1;
}

static sk_status advance_crowd(sk_batch *batch, sk_lane *lane, uint64_t deadline_ns, sk_error *error) {
    while (batch->waiting.length && !(batch->seated && sk_lane_interrupted(lane))) {
        sk_admission admission = batch->crowd_ops->admit(batch->crowd, batch->waiting.first);
        if (admission == SK_SEATS_FULL)
            break;
        sk_trial_run *run = pop(&batch->waiting);
        if (admission == SK_SEATED)
            batch->seated++;
        else
            push(&batch->lone, run);
    }
    return batch->crowd_ops->advance(batch->crowd, batch, lane, time_left(deadline_ns), error);
}

static sk_status begin_lone(sk_batch *batch, sk_error *error) {
    batch->running = pop(batch->lone.length ? &batch->lone : &batch->put_off);
    const sk_trial *trial = &batch->running->result.trial;
    sk_pace_begin(&batch->pace);
    if (!batch->inputs_stay)
        SK_TRY(sk_network_set_inputs(batch->network, trial->inputs, trial->input_count, error));
    batch->inputs_stay = false;
    return sk_network_reset(batch->network, trial->seed, true, error);
}

static sk_status advance_lone(sk_batch *batch, sk_lane *lane, uint64_t deadline_ns, sk_error *error) {
    const sk_batch_spec *spec = &batch->spec;
    sk_network *network = batch->network;
    if (!batch->running)
        return begin_lone(batch,
                          error); /* apart from its first slice, so that an interrupt can come between */
    sk_trial_run *run = batch->running;
    bool counting = spec->active_counts || spec->groups.count;
    bool may_wait = !batch->crowd && spec->expected_trials > 1 && run->needed_ns == 0;
    sk_slice slice = {
        .steps = spec->steps - network->step,
        .budget_ns = sk_min(time_left(deadline_ns), may_wait ? SK_PACE_WINDOW_NS : UINT64_MAX),
        .clear_counts = counting && network->step == 0,
        .count = counting,
        .spikes = spec->spikes,
        .report = {spec->active_counts, spec->groups, spec->readout != NULL, spec->readout != NULL},
    };
    uint64_t began_ns = sk_pace_clock();
    const sk_result *result = sk_lane_run_within(lane, network, &slice);
    if (result->error.status != SK_OK)
        return (*error = result->error).status;
    double needed_ns = sk_pace_record(&batch->pace, sk_pace_clock() - began_ns, network->step, spec->steps);
    SK_TRY(sk_trial_absorb(run, spec, result, error));
    if (result->reported) {
        sk_pace_finish(&batch->pace);
        batch->inputs_stay = batch->lone.length &&
                             sk_trials_share_inputs(&run->result.trial, &batch->lone.first->result.trial);
        push(&batch->finished, run);
        batch->running = NULL;
    } else if (may_wait && needed_ns > 0) {
        sk_trial_restart(run);
        run->needed_ns = needed_ns;
        push(&batch->put_off, run);
        batch->running = NULL;
    }
    return SK_OK;
}

sk_status sk_batch_advance(sk_batch *batch, sk_lane *lane, uint64_t deadline_ns, sk_error *error) {
    if (batch->lost_trial)
        return sk_fail_host_memory(error, "a trial");
    if (batch->waiting.length || batch->seated)
        return advance_crowd(batch, lane, deadline_ns, error);
    size_t finished_before = batch->finished.length;
    /* A trial that was put off begins only with a slice, when the caller has had the chance to add others. */
    for (bool has_work = sk_batch_unfinished(batch); has_work;
         has_work = batch->running || batch->lone.length) {
        SK_TRY(advance_lone(batch, lane, deadline_ns, error));
        if (sk_now_ns() >= deadline_ns || sk_lane_interrupted(lane))
            return SK_OK;
    }
    if (!batch->crowd && batch->finished.length - finished_before >= batch->backlog)
        batch->backlog =
            sk_min(2 * batch->backlog, LONE_BACKLOG); /* the trials ran out before the time did */
    return SK_OK;
}
