#include "kernels/core/batch.h"

#include <stdlib.h>

/* Without a crowd: enough to fill a slice with short trials, few enough to share a small job among lanes. */
#define LONE_BACKLOG 64
/* Trials that ran away wait behind the quiet ones, up to this many. */
#define RUNAWAY_BACKLOG 4096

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
    sk_trial_run *running;
    queue finished;
    size_t backlog; /* how many trials to hold beyond those seated */
    bool lost_trial;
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
    queue *queues[] = {&batch->waiting, &batch->lone, &batch->finished};
    for (size_t i = 0; i < SK_COUNT_OF(queues); i++)
        while (queues[i]->length)
            sk_trial_result_free(&pop(queues[i])->result);
    sk_trial_result_free((sk_trial_result *)batch->running);
    sk_network_destroy(batch->network);
    free(batch);
}

size_t sk_batch_unfinished(const sk_batch *batch) {
    return batch->waiting.length + batch->seated + batch->lone.length + (batch->running != NULL);
}

size_t sk_batch_room(const sk_batch *batch) {
    size_t held = batch->crowd ? batch->waiting.length : sk_batch_unfinished(batch);
    return batch->lone.length >= RUNAWAY_BACKLOG || held >= batch->backlog ? 0 : batch->backlog - held;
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

static sk_status advance_lone(sk_batch *batch, sk_lane *lane, uint64_t deadline_ns, sk_error *error) {
    const sk_batch_spec *spec = &batch->spec;
    sk_network *network = batch->network;
    bool fresh = !batch->running;
    if (fresh) {
        const sk_trial *trial = &(batch->running = pop(&batch->lone))->result.trial;
        SK_TRY(sk_network_set_inputs(network, trial->inputs, trial->input_count, error));
        SK_TRY(sk_network_reset(network, trial->seed, true, error));
    }
    bool counting = spec->active_counts || spec->groups.count;
    sk_slice slice = {
        .steps = spec->steps - network->step,
        .budget_ns = time_left(deadline_ns),
        .clear_counts = counting && fresh,
        .count = counting,
        .spikes = spec->spikes,
        .report = {spec->active_counts, spec->groups, spec->readout != NULL, spec->readout != NULL},
    };
    const sk_result *result = sk_lane_run_within(lane, network, &slice);
    if (result->error.status != SK_OK)
        return (*error = result->error).status;
    SK_TRY(sk_trial_absorb(batch->running, spec, network->graph->wiring.neurons, result, error));
    if (result->reported) {
        push(&batch->finished, batch->running);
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
    while (sk_batch_unfinished(batch)) {
        SK_TRY(advance_lone(batch, lane, deadline_ns, error));
        if (sk_now_ns() >= deadline_ns || sk_lane_interrupted(lane))
            return SK_OK;
    }
    if (!batch->crowd && batch->finished.length - finished_before >= batch->backlog)
        batch->backlog =
            sk_min(2 * batch->backlog, LONE_BACKLOG); /* the trials ran out before the time did */
    return SK_OK;
}
