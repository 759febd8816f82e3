/* A batch's life, and the queues of its trials. */
#include <stdlib.h>

#include "kernels/runtime/batch.h"

/* Without block trials: enough to fill a slice with short trials, few enough to share a small job among
 * lanes. */
#define SEQUENTIAL_BACKLOG 64
/* Very busy trials wait behind the quiet ones, up to this many. */
#define RUNAWAY_BACKLOG 4096
/* Fewer until one has finished, since they may all be slow. */
#define FIRST_RUNAWAY_BACKLOG 8

static sk_status create_network(const sk_batch_spec *spec, sk_graph *graph, sk_account *account,
                                sk_network **network, sk_error *error) {
    sk_network_spec network_spec = {.params = spec->params,
                                    .firsts = spec->firsts,
                                    .first_count = spec->first_count,
                                    .cancel = spec->cancel,
                                    .state_follows = true};
    SK_TRY(sk_network_create(graph, &network_spec, account, network, error));
    SK_TRY(sk_network_set_gains(*network, spec->gain_edges, spec->gains, spec->gain_count, error));
    return sk_network_set_readout(*network, 0, spec->readout, error);
}

/* A trial on the whole device mostly waits, so two finish sooner together. One runner does if
 * memory is short. */
static void add_second_runner(sk_batch *batch, sk_graph *graph, sk_account *account) {
    sk_network **second = &batch->runners[1].network;
    sk_error ignored;
    if (create_network(&batch->spec, graph, account, second, &ignored) == SK_OK)
        return;
    sk_network_destroy(*second);
    *second = NULL;
}

static sk_status build(sk_batch *batch, sk_graph *graph, sk_account *account, sk_error *error) {
    SK_TRY(create_network(&batch->spec, graph, account, &batch->runners[0].network, error));
    sk_network *network = batch->runners[0].network;
    batch->block_ops = network->stepper->block_trials;
    if (batch->block_ops)
        batch->block_ops->create(network, &batch->spec, &batch->blocks);
    if (batch->blocks && network->stepper->allow_overlap && network->stepper->allow_overlap(network))
        add_second_runner(batch, graph, account);
    batch->backlog = batch->blocks ? batch->block_ops->capacity(batch->blocks) : 1;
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
    if (batch->blocks)
        batch->block_ops->destroy(batch->blocks);
    sk_trial_queue *queues[] = {&batch->waiting, &batch->sequential, &batch->deferred, &batch->finished};
    for (size_t i = 0; i < SK_COUNT_OF(queues); i++)
        while (queues[i]->length)
            sk_trial_result_free(&sk_trial_pop(queues[i])->result);
    for (size_t k = 0; k < SK_COUNT_OF(batch->runners); k++) {
        sk_trial_result_free((sk_trial_result *)batch->runners[k].run);
        sk_network_destroy(batch->runners[k].network);
    }
    free(batch);
}

size_t sk_batch_unfinished(const sk_batch *batch) {
    return batch->waiting.length + batch->in_blocks + batch->deferred.length + count_sequential(batch);
}

/* Whether the deferred trials must now be run. */
static bool is_catching_up(const sk_batch *batch) {
    return (batch->runners[0].run && batch->runners[0].run->needed_ns > 0) ||
           batch->deferred.length >= (batch->timer.finished ? RUNAWAY_BACKLOG : FIRST_RUNAWAY_BACKLOG) ||
           (batch->deferred.length && !sk_timer_is_slow(&batch->timer, batch->deferred.first->needed_ns));
}

size_t sk_batch_room(const sk_batch *batch) {
    size_t held = batch->blocks ? batch->waiting.length : count_sequential(batch);
    bool is_full =
        held >= batch->backlog || batch->sequential.length >= RUNAWAY_BACKLOG || is_catching_up(batch);
    return is_full ? 0 : batch->backlog - held;
}

void sk_batch_add(sk_batch *batch, const sk_trial *trial) {
    sk_trial_run *run = calloc(1, sizeof *run);
    if (!run) {
        batch->lost_trial = true;
        return;
    }
    run->result.trial = *trial;
    sk_trial_push(batch->blocks ? &batch->waiting : &batch->sequential, run);
}

sk_trial_result *sk_batch_take(sk_batch *batch) {
    return (sk_trial_result *)sk_trial_pop(&batch->finished);
}

const sk_trial *sk_batch_failed_trial(const sk_batch *batch) {
    return batch->failed;
}

static sk_status advance_blocks(sk_batch *batch, sk_lane *lane, uint64_t deadline_ns, sk_error *error) {
    uint64_t admits_until_ns = deadline_ns - time_left(deadline_ns) / 2;
    for (bool more = true; more && batch->waiting.length;
         more = !sk_lane_interrupted(lane) && sk_now_ns() < admits_until_ns) {
        sk_admission admission = batch->block_ops->admit(batch->blocks, batch->waiting.first);
        if (admission == SK_NO_ROOM)
            break;
        sk_trial_run *run = sk_trial_pop(&batch->waiting);
        if (admission == SK_ADMITTED)
            batch->in_blocks++;
        else
            sk_trial_push(&batch->sequential, run);
    }
    size_t elsewhere = batch->finished.length + batch->sequential.length;
    sk_status status = batch->block_ops->advance(batch->blocks, lane, time_left(deadline_ns),
                                                 &batch->finished, &batch->sequential, error);
    batch->in_blocks -= batch->finished.length + batch->sequential.length - elsewhere;
    return status;
}

sk_status sk_batch_advance(sk_batch *batch, sk_lane *lane, uint64_t deadline_ns, sk_error *error) {
    if (batch->lost_trial)
        return sk_fail_host_memory(error, "a trial");
    if (batch->waiting.length || batch->in_blocks)
        return advance_blocks(batch, lane, deadline_ns, error);
    size_t finished_before = batch->finished.length;
    bool ran_out;
    SK_TRY(sk_runners_advance(batch, lane, deadline_ns, &ran_out, error));
    if (ran_out && !batch->blocks && batch->finished.length - finished_before >= batch->backlog)
        batch->backlog = sk_min(2 * batch->backlog, SEQUENTIAL_BACKLOG);
    return SK_OK;
}
