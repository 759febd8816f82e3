#include <stdlib.h>

#include "kernels/core/batch_state.h"

/* Without a crowd: enough to fill a slice with short trials, few enough to share a small job among lanes. */
#define LONE_BACKLOG 64
/* Trials that ran away wait behind the quiet ones, up to this many. */
#define RUNAWAY_BACKLOG 4096
/* Fewer until one has finished, since they may all be slow. */
#define FIRST_RUNAWAY_BACKLOG 8

static sk_status create_network(const sk_batch_spec *spec, sk_graph *graph, sk_account *account,
                                sk_network **network, sk_error *error) {
    sk_network_spec network_spec = {.params = spec->params, .baseline = spec->baseline};
    SK_TRY(sk_network_create(graph, &network_spec, account, network, error));
    SK_TRY(sk_network_set_gains(*network, spec->gain_edges, spec->gains, spec->gain_count, error));
    return sk_network_set_readout(*network, 0, spec->readout, error);
}

/* A trial on the whole device mostly waits, so two finish sooner together. Without the memory, one track
 * does. */
static void lay_second_track(sk_batch *batch, sk_graph *graph, sk_account *account) {
    sk_network **second = &batch->tracks[1].network;
    sk_error ignored;
    if (create_network(&batch->spec, graph, account, second, &ignored) == SK_OK)
        return;
    sk_network_destroy(*second);
    *second = NULL;
}

static sk_status build(sk_batch *batch, sk_graph *graph, sk_account *account, sk_error *error) {
    SK_TRY(create_network(&batch->spec, graph, account, &batch->tracks[0].network, error));
    sk_network *network = batch->tracks[0].network;
    batch->crowd_ops = network->stepper->crowd;
    if (batch->crowd_ops)
        batch->crowd_ops->create(network, &batch->spec, &batch->crowd);
    if (batch->crowd && network->stepper->set_apart && network->stepper->set_apart(network))
        lay_second_track(batch, graph, account);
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
    for (size_t k = 0; k < SK_COUNT_OF(batch->tracks); k++) {
        sk_trial_result_free((sk_trial_result *)batch->tracks[k].run);
        sk_network_destroy(batch->tracks[k].network);
    }
    free(batch);
}

size_t sk_batch_unfinished(const sk_batch *batch) {
    return batch->waiting.length + batch->seated + batch->put_off.length + count_lone(batch);
}

/* Whether the trials that were put off must now be run. */
static bool is_catching_up(const sk_batch *batch) {
    return (batch->tracks[0].run && batch->tracks[0].run->needed_ns > 0) ||
           batch->put_off.length >= (batch->pace.finished ? RUNAWAY_BACKLOG : FIRST_RUNAWAY_BACKLOG) ||
           (batch->put_off.length && !sk_pace_is_slow(&batch->pace, batch->put_off.first->needed_ns));
}

size_t sk_batch_room(const sk_batch *batch) {
    size_t held = batch->crowd ? batch->waiting.length : count_lone(batch);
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

sk_status sk_batch_advance(sk_batch *batch, sk_lane *lane, uint64_t deadline_ns, sk_error *error) {
    if (batch->lost_trial)
        return sk_fail_host_memory(error, "a trial");
    if (batch->waiting.length || batch->seated)
        return advance_crowd(batch, lane, deadline_ns, error);
    size_t finished_before = batch->finished.length;
    bool ran_out;
    SK_TRY(sk_tracks_advance(batch, lane, deadline_ns, &ran_out, error));
    if (ran_out && !batch->crowd && batch->finished.length - finished_before >= batch->backlog)
        batch->backlog = sk_min(2 * batch->backlog, LONE_BACKLOG);
    return SK_OK;
}
