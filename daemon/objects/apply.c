/* Applies changes to a network, in two parts. Accepting checks them and writes them to the journal. Carrying
 * out gives them to the engine. If that fails, the acceptance is undone. */
#include "daemon/objects/clock.h"

#include <inttypes.h>

struct applying {
    struct task *task;
    struct network *network;
    struct changes *changes;
    struct change *edit; /* NULL for timed changes */
    struct apply_options options;
    bool journaled;
    uint64_t journaled_step; /* before */
    struct fault *failure;   /* while the acceptance is being undone */
};

/* ---- Accepting ---- */

static bool check_edit(const struct network *network, const struct change *edit, struct fault *why) {
    bool clock_needs_it =
        edit->kind == CHANGE_RESET || (edit->kind == CHANGE_READOUT && edit->readout->removed &&
                                       clock_reads(network->clock, edit->readout->slot));
    if (clock_needs_it && !network_check_unclocked(network, why))
        return false;
    return !network->recording || edit->kind == CHANGE_CLOCK ||
           fail(why, FAULT_CONFLICT,
                "network '%s' is being recorded, and a replay would miss this change: stop recording first",
                network->object.name);
}

static bool set_step(struct change *change, uint64_t now, struct apply_options options, struct fault *why) {
    if (change->step < now && !options.accept_late)
        return fail(why, FAULT_LATE, "a change is for step %" PRIu64 ", but the network is at step %" PRIu64,
                    change->step, now);
    if (change->step < now || change->step == NEVER)
        change->step = now;
    return change->kind != CHANGE_DEFINE || events_check(change, why);
}

static bool accept_timed(struct network *network, const struct changes *changes, struct apply_options options,
                         struct fault *why) {
    size_t pending = network->inputs.pending_count + changes->count;
    if (changes->count && pending > MAX_PENDING_CHANGES && !options.stored)
        return fail(why, FAULT_LIMIT, "%zu changes would be pending, and the limit is %u", pending,
                    MAX_PENDING_CHANGES);
    for (size_t i = 0; i < changes->count; i++)
        if (!set_step(changes->at[i], network->step, options, why))
            return false;
    struct input_rules rules = {network->graph, &network->model->params, options.stored};
    return pending_add(&network->inputs, changes, &rules, why);
}

static void accept_changes(void *context) {
    struct applying *applying = context;
    struct network *network = applying->network;
    struct apply_options options = applying->options;
    struct fault *why = &applying->task->fault;
    if (!applying->edit && !accept_timed(network, applying->changes, options, why))
        return;
    if (options.checks_only) {
        pending_withdraw(&network->inputs, applying->changes);
        return;
    }
    if (!network->journaled || options.stored || !(applying->changes->count || options.runs))
        return;
    uint64_t reached = options.runs ? options.reached : network->step;
    if (applying->edit && applying->edit->kind == CHANGE_RESET)
        reached = network->first_step;
    applying->journaled_step = network->journaled_step;
    applying->journaled = network->object.registry->store->journal(network, applying->changes, reached, why);
    if (!applying->journaled && !applying->edit)
        pending_withdraw(&network->inputs, applying->changes);
}

static void undo_acceptance(void *context) {
    struct applying *applying = context;
    struct network *network = applying->network;
    if (!applying->edit)
        pending_withdraw(&network->inputs, applying->changes);
    if (applying->journaled) {
        network->object.registry->store->retract(network);
        network->journaled_step = applying->journaled_step;
    }
}

/* ---- Carrying out ---- */

bool edit_engine(struct network *network, const struct change *change, bool stored, struct fault *why) {
    sk_network *engine = network->engine;
    sk_status status = SK_OK;
    sk_error error;
    if (change->kind == CHANGE_STATE)
        return state_write(network, change->state, stored ? SK_SAVE : SK_WRITE, why);
    if (change->kind == CHANGE_GAINS && change->gains.edges.count) {
        status = sk_network_set_gains(engine, change->gains.edges.at, change->gains.values,
                                      change->gains.edges.count, &error);
    } else if (change->kind == CHANGE_LEARNING && change->learning->chooses) {
        const struct learning *learning = change->learning;
        status = sk_network_set_learning(engine, &learning->rule, learning->edges.at, learning->edges.count,
                                         &error);
    } else if (change->kind == CHANGE_READOUT) {
        const struct readout *readout = change->readout;
        status =
            sk_network_set_readout(engine, readout->slot, readout->removed ? NULL : &readout->spec, &error);
        if (status == SK_OK && !readout->removed)
            network->matrix_bytes[readout->slot] = sk_network_matrix_bytes(engine, readout->slot);
    }
    sk_network_gain_edges(engine, &network->gain_edges);
    sk_network_learning_edges(engine, &network->learning_edges);
    return engine_ok(status, &error, why);
}

static void reset(struct network *network, const struct reset *reset, struct fault *why) {
    uint64_t seed = reset->has_seed ? reset->seed : network->seed;
    sk_error error;
    if (!inputs_rewind(&network->inputs, network->step, network->first_step, reset->clear_inputs,
                       network->engine, why) ||
        !engine_ok(sk_network_reset(network->engine, seed, reset->keep_gains, &error), &error, why))
        return;
    network->seed = seed;
    network->step = network->first_step;
    network->spikes = 0;
}

static void replace(struct change **place, struct change *change) {
    change_release(*place);
    *place = change_retain(change);
}

/* What is due lands before an edit, so that the outcome never depends on whether a run had got to it. */
static void carry_out(void *context) {
    struct applying *applying = context;
    struct network *network = applying->network;
    struct change *edit = applying->edit;
    struct fault *why = &applying->task->fault;
    bool landed = inputs_land(&network->inputs, network->step, network_learns(network), network->engine, why);
    if (edit && edit->kind == CHANGE_RESET) {
        fault_clear(why); /* a reset is the way out from a change that cannot land */
        reset(network, &edit->reset, why);
    }
    if (!edit || edit->kind == CHANGE_RESET || !landed || !edit_engine(network, edit, false, why))
        return;
    if (edit->kind == CHANGE_LEARNING) {
        network->frozen = edit->learning->frozen;
        if (edit->learning->chooses)
            network->rule = edit->learning->rule;
    } else if (edit->kind == CHANGE_READOUT) {
        replace(&network->readouts[edit->readout->slot], edit->readout->removed ? NULL : edit);
    } else if (edit->kind == CHANGE_CLOCK) {
        replace(&network->clock_setting, edit->clock ? edit : NULL);
    }
}

/* ---- The operation ---- */

static enum effort accepting_effort(const struct applying *applying) {
    const struct network *network = applying->network;
    return applying->edit ? EFFORT_BRIEF
                          : pending_effort(&network->inputs, applying->changes, &network->model->params);
}

static void on_undone(void *context) {
    struct applying *applying = context;
    applying->task->fault = *applying->failure;
    task_end(applying->task);
}

static void on_carried_out(void *context) {
    struct applying *applying = context;
    struct network *network = applying->network;
    if (failed(&applying->task->fault)) {
        applying->failure = TASK_NEW(applying->task, struct fault);
        *applying->failure = applying->task->fault;
        network_work(network, NULL, task_await(applying->task, on_undone, applying), EFFORT_BRIEF,
                     undo_acceptance, applying);
        return;
    }
    network->object.version += applying->changes->count != 0;
    if (applying->edit && applying->edit->kind == CHANGE_RESET && !applying->options.stored)
        network_begin_epoch(network);
    task_end(applying->task);
}

static void on_accepted(void *context) {
    struct applying *applying = context;
    struct network *network = applying->network;
    bool learns = network_learns(network);
    if (failed(&applying->task->fault) || applying->options.checks_only)
        task_end(applying->task);
    else if (!applying->edit && !inputs_are_due(&network->inputs, network->step, learns))
        on_carried_out(applying);
    else
        network_work(network, network->device, task_await(applying->task, on_carried_out, applying),
                     applying->edit
                         ? EFFORT_BRIEF
                         : inputs_landing_effort(&network->inputs, network->step, learns, network->engine),
                     carry_out, applying);
}

static void begin(void *context) {
    struct applying *applying = context;
    if (failed(&applying->task->fault))
        task_end(applying->task);
    else
        network_work(applying->network, NULL, task_await(applying->task, on_accepted, applying),
                     accepting_effort(applying), accept_changes, applying);
}

void network_apply(struct network *network, struct changes *changes, struct apply_options options,
                   struct task *task) {
    struct applying *applying = TASK_NEW(task, struct applying);
    struct change *edit = changes->count && !change_is_timed(changes->at[0]) ? changes->at[0] : NULL;
    *applying = (struct applying){
        .task = task, .network = network, .changes = changes, .edit = edit, .options = options};
    if (edit && !options.stored && (!check_edit(network, edit, &task->fault) || options.checks_only))
        task_end(task);
    else if (edit && (edit->kind != CHANGE_RESET || edit->reset.keep_gains))
        network_apply_rewards(network, task_await(task, begin, applying));
    else
        begin(applying);
}
