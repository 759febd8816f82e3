/* A batch's sequential trials, which each take the whole device, one or two at a time. */
#include "kernels/runtime/batch.h"

static sk_status begin_trial(sk_batch *batch, runner *own, sk_error *error) {
    if (!own->run) {
        own->run = sk_trial_pop(batch->sequential.length ? &batch->sequential : &batch->deferred);
        own->has_inputs = own->has_firsts = false;
    }
    const sk_trial *trial = &own->run->result.trial;
    sk_timer_begin(&batch->timer);
    own->has_begun = true;
    own->landed = own->rewards_left = 0;
    if (!own->has_inputs)
        SK_TRY(sk_network_set_inputs(own->network, trial->inputs, trial->input_count, error));
    if (!own->has_firsts)
        SK_TRY(sk_network_replace_firsts(own->network, batch->spec.first_count, trial->firsts,
                                         trial->first_count, error));
    return sk_network_reset(own->network, trial->seed, !own->network->instance, error);
}

/* The step of the trial's next change, or of its end. */
static uint64_t next_stop(const sk_batch *batch, const runner *own) {
    const sk_trial *trial = &own->run->result.trial;
    return own->landed < trial->change_count ? trial->changes[own->landed].step : batch->spec.steps;
}

static bool change_is_due(const sk_batch *batch, const runner *own) {
    return own->landed < own->run->result.trial.change_count && next_stop(batch, own) == own->network->step;
}

static sk_status land_change(runner *own, sk_error *error) {
    const sk_trial_change *change = &own->run->result.trial.changes[own->landed++];
    own->rewards_left = change->reward_count;
    return sk_network_set_inputs(own->network, change->inputs, change->input_count, error);
}

static bool may_defer(const sk_batch *batch, const sk_trial_run *run) {
    return !batch->blocks && batch->spec.expected_trials > 1 && run->needed_ns == 0;
}

static void start_slice(const sk_batch *batch, runner *own, sk_lane *lane, uint64_t deadline_ns) {
    const sk_batch_spec *spec = &batch->spec;
    bool counting = spec->active_counts || spec->groups.count;
    sk_slice slice = {
        .steps = next_stop(batch, own) - own->network->step,
        .budget_ns =
            sk_min(time_left(deadline_ns), may_defer(batch, own->run) ? SK_TIMER_WINDOW_NS : UINT64_MAX),
        .clear_counts = counting && own->network->step == 0,
        .count = counting,
        .spikes = spec->spikes,
        .probes = spec->probes,
        .probe_count = spec->probe_count,
        .probe_every = spec->probe_every,
        .traced = spec->traced,
    };
    if (own->rewards_left) {
        const sk_trial_change *change = &own->run->result.trial.changes[own->landed - 1];
        slice.rewards = change->rewards + change->reward_count - own->rewards_left;
        slice.reward_count = own->rewards_left;
    }
    if (next_stop(batch, own) == spec->steps)
        slice.report =
            (sk_report_spec){spec->active_counts, spec->groups, spec->readout != NULL, spec->readout != NULL};
    own->in_slice = true;
    own->slice_began_ns = sk_timer_clock();
    sk_lane_start_within(lane, own->network, &slice,
                         batch->runners[1].network && count_sequential(batch) > 1);
}

static sk_status finish_slice(sk_batch *batch, runner *own, const sk_result *result, sk_error *error) {
    sk_trial_run *run = own->run;
    if (result->error.status != SK_OK)
        return (*error = result->error).status;
    double needed_ns = sk_timer_record(&batch->timer, sk_timer_clock() - own->slice_began_ns,
                                       own->network->step, batch->spec.steps);
    SK_TRY(sk_trial_absorb(run, &batch->spec, result, error));
    own->rewards_left -= result->rewards;
    if (sk_trial_ends(&batch->spec, result)) {
        sk_timer_finish(&batch->timer);
        sk_trial_push(&batch->finished, run);
    } else if (may_defer(batch, run) && needed_ns > 0) {
        sk_trial_restart(run);
        run->needed_ns = needed_ns;
        sk_trial_push(&batch->deferred, run);
    } else {
        return SK_OK;
    }
    /* The next is chosen now, while this one's inputs can still be compared. */
    own->run = sk_trial_pop(&batch->sequential);
    own->has_inputs =
        own->run && !own->landed && sk_trials_share_inputs(&run->result.trial, &own->run->result.trial);
    own->has_firsts = own->run && run->result.trial.firsts == own->run->result.trial.firsts &&
                      run->result.trial.first_count == own->run->result.trial.first_count;
    own->has_begun = false;
    return SK_OK;
}

/* How one slice of a batch is going. */
typedef struct {
    uint64_t deadline_ns;
    bool has_acted, is_over;
    sk_status status;
    sk_error *error;
} progress;

/* Does what the runner can do without waiting, and returns whether it is then in a slice. A trial that was
 * deferred begins only with a new slice, when the caller has had the chance to add others. */
static bool serve(sk_batch *batch, runner *own, sk_lane *lane, progress *now) {
    for (;;) {
        if (own->in_slice) {
            const sk_result *result = sk_lane_poll_within(lane);
            if (!result)
                return true;
            own->in_slice = false;
            if (now->status == SK_OK)
                now->status = finish_slice(batch, own, result, now->error);
        } else if (now->is_over ||
                   !(own->run || batch->sequential.length || (!now->has_acted && batch->deferred.length))) {
            return false;
        } else if (own->has_begun && change_is_due(batch, own)) {
            now->status = land_change(own, now->error);
        } else if (own->has_begun) {
            start_slice(batch, own, lane, now->deadline_ns);
        } else {
            now->status = begin_trial(batch, own, now->error);
        }
        if (now->status != SK_OK && !batch->failed && own->run)
            batch->failed = &own->run->result.trial;
        now->has_acted = true;
        now->is_over = now->status != SK_OK || sk_now_ns() >= now->deadline_ns || sk_lane_interrupted(lane);
    }
}

sk_status sk_runners_advance(sk_batch *batch, sk_lane *lane, uint64_t deadline_ns, bool *ran_out,
                             sk_error *error) {
    progress now = {.deadline_ns = deadline_ns, .error = error};
    for (bool in_slice = true; in_slice;) {
        in_slice = serve(batch, &batch->runners[0], lane, &now);
        if (batch->runners[1].network)
            in_slice |= serve(batch, &batch->runners[1], lane->second, &now);
    }
    *ran_out = !now.is_over;
    return now.status;
}
