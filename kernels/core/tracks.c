/* A batch's lone trials, which each take the whole device, one or two at a time. */
#include "kernels/core/batch_state.h"

static sk_status begin_trial(sk_batch *batch, track *own, sk_error *error) {
    if (!own->run) {
        own->run = pop(batch->lone.length ? &batch->lone : &batch->put_off);
        own->has_inputs = false;
    }
    const sk_trial *trial = &own->run->result.trial;
    sk_pace_begin(&batch->pace);
    own->has_begun = true;
    if (!own->has_inputs)
        SK_TRY(sk_network_set_inputs(own->network, trial->inputs, trial->input_count, error));
    return sk_network_reset(own->network, trial->seed, true, error);
}

static bool may_put_off(const sk_batch *batch, const sk_trial_run *run) {
    return !batch->crowd && batch->spec.expected_trials > 1 && run->needed_ns == 0;
}

static void start_slice(const sk_batch *batch, track *own, sk_lane *lane, uint64_t deadline_ns) {
    const sk_batch_spec *spec = &batch->spec;
    bool counting = spec->active_counts || spec->groups.count;
    sk_slice slice = {
        .steps = spec->steps - own->network->step,
        .budget_ns =
            sk_min(time_left(deadline_ns), may_put_off(batch, own->run) ? SK_PACE_WINDOW_NS : UINT64_MAX),
        .clear_counts = counting && own->network->step == 0,
        .count = counting,
        .spikes = spec->spikes,
        .report = {spec->active_counts, spec->groups, spec->readout != NULL, spec->readout != NULL},
    };
    own->in_slice = true;
    own->slice_began_ns = sk_pace_clock();
    sk_lane_start_within(lane, own->network, &slice, batch->tracks[1].network && count_lone(batch) > 1);
}

static sk_status finish_slice(sk_batch *batch, track *own, const sk_result *result, sk_error *error) {
    sk_trial_run *run = own->run;
    if (result->error.status != SK_OK)
        return (*error = result->error).status;
    double needed_ns = sk_pace_record(&batch->pace, sk_pace_clock() - own->slice_began_ns, own->network->step,
                                      batch->spec.steps);
    SK_TRY(sk_trial_absorb(run, &batch->spec, result, error));
    if (result->reported) {
        sk_pace_finish(&batch->pace);
        push(&batch->finished, run);
    } else if (may_put_off(batch, run) && needed_ns > 0) {
        sk_trial_restart(run);
        run->needed_ns = needed_ns;
        push(&batch->put_off, run);
    } else {
        return SK_OK;
    }
    /* The next is chosen now, while this one's inputs can still be compared. */
    own->run = pop(&batch->lone);
    own->has_inputs = own->run && sk_trials_share_inputs(&run->result.trial, &own->run->result.trial);
    own->has_begun = false;
    return SK_OK;
}

/* One lane's time with a batch's lone trials. */
typedef struct {
    uint64_t deadline_ns;
    bool has_acted, is_over;
    sk_status status;
    sk_error *error;
} turn;

/* Does what the track can do without waiting, and returns whether it is then in a slice. A trial that was put
 * off begins only with a turn, when the caller has had the chance to add others. */
static bool attend(sk_batch *batch, track *own, sk_lane *lane, turn *now) {
    for (;;) {
        if (own->in_slice) {
            const sk_result *result = sk_lane_poll_within(lane);
            if (!result)
                return true;
            own->in_slice = false;
            if (now->status == SK_OK)
                now->status = finish_slice(batch, own, result, now->error);
        } else if (now->is_over ||
                   !(own->run || batch->lone.length || (!now->has_acted && batch->put_off.length))) {
            return false;
        } else if (own->has_begun) {
            start_slice(batch, own, lane, now->deadline_ns);
        } else {
            now->status = begin_trial(batch, own, now->error);
        }
        now->has_acted = true;
        now->is_over = now->status != SK_OK || sk_now_ns() >= now->deadline_ns || sk_lane_interrupted(lane);
    }
}

sk_status sk_tracks_advance(sk_batch *batch, sk_lane *lane, uint64_t deadline_ns, bool *ran_out,
                            sk_error *error) {
    turn now = {.deadline_ns = deadline_ns, .error = error};
    for (bool in_slice = true; in_slice;) {
        in_slice = attend(batch, &batch->tracks[0], lane, &now);
        if (batch->tracks[1].network)
            in_slice |= attend(batch, &batch->tracks[1], lane->twin, &now);
    }
    *ran_out = !now.is_over;
    return now.status;
}
