/* Step, ChangeInputs and CancelStep. A short Step never leaves the loop's thread. */
#include "daemon/network/clock.h"
#include "daemon/network/timeline.h"
#include "daemon/rpc/handlers.h"

#include <inttypes.h>
#include <sys/param.h>

/* The state of a Step or a ChangeInputs. */
struct changing {
    struct change_set *changes;
    call_step landed;
};

struct step {
    struct changing changing;
    struct call *call;
    struct query query;
    struct run run;
};

/* ---- Changes ---- */

static void prepare_changes(struct call *call, PB(InputChange) *const *given, size_t count, bool apply_late) {
    const struct simulation *simulation = call_network(call)->simulation;
    struct changing *changing = call->state;
    size_t pending = simulation->inputs.pending_count + count;
    if (count && pending > MAX_PENDING_CHANGES)
        fail(&call->fault, FAULT(LIMIT), "%zu changes would be pending, and the limit is %u", pending,
             MAX_PENDING_CHANGES);
    else
        changing->changes =
            changes_prepare(call->scratch, simulation, given, count, apply_late, &call->fault);
}

static void flush(void *context) {
    struct call *call = context;
    struct simulation *simulation = call_network(call)->simulation;
    inputs_flush(&simulation->inputs.staged, simulation->inputs.reshaped, simulation->engine, &call->fault);
}

static void on_flushed(void *context) {
    struct call *call = context;
    struct changing *changing = call->state;
    struct network *network = call_network(call);
    if (failed(&call->fault)) {
        changes_withdraw(&network->simulation->inputs, changing->changes);
        call_finish(call);
        return;
    }
    inputs_commit(&network->simulation->inputs, network->simulation->step, network->recording);
    changing->landed(call);
}

/* Those that are due land before the reply, so that their failure is the request's. */
static void accept_changes(struct call *call) {
    struct changing *changing = call->state;
    struct simulation *simulation = call_network(call)->simulation;
    call_network(call)->version++;
    changes_accept(&simulation->inputs, changing->changes);
    if (inputs_stage(&simulation->inputs, simulation->step))
        device_work_start(simulation->device, call->caller, inputs_flush_effort(&simulation->inputs),
                          &call->fault, flush, on_flushed, call);
    else
        changing->landed(call);
}

static void prepare_change_inputs(struct call *call) {
    const PB(ChangeInputs) *request = call->request->change_inputs;
    prepare_changes(call, request->changes, request->n_changes, request->apply_late);
}

static void reply_landed(struct call *call) {
    const struct change_set *set = ((struct changing *)call->state)->changes;
    PB(ChangesLanded) *landed = CALL_RESULT(call, LANDED);
    landed->epoch = call_network(call)->epoch;
    landed->late = set->late;
    landed->n_steps = set->count;
    landed->steps = arena_record(call->reply->arena, set->count * sizeof *landed->steps);
    for (size_t i = 0; i < set->count; i++)
        landed->steps[set->changes[i]->position] = set->changes[i]->message->at_step;
    call_finish(call);
}

void handle_change_inputs(struct call *call) {
    const PB(ChangeInputs) *request = call->request->change_inputs;
    struct network *network = call_network(call);
    clock_hear(network, request);
    struct changing *changing = call->state = arena_record(call->scratch, sizeof *changing);
    changing->landed = reply_landed;
    call_work(call, changes_effort(network->simulation, request->changes, request->n_changes),
              prepare_change_inputs, accept_changes);
}

/* ---- Step ---- */

static void on_ended(struct network *network, struct run *run) {
    struct call *call = CONTAINER_OF(run, struct step, run)->call;
    PB(StepResult) *result = CALL_RESULT(call, STEP);
    result->epoch = network->epoch;
    result->first_step = run->collector.first_step;
    result->step = network->simulation->step;
    result->end = run->end;
    result->spike_count = run->collector.spike_count;
    result->device_time_ns = run->device_time_ns;
    if (!(result->outputs = collector_finish(&run->collector, &call->reply->ropes, &run->failure)))
        result->end = STEP_END(FAILED);
    if (result->end == STEP_END(FAILED)) {
        result->failure = error_message(call->reply->arena, &run->failure);
        server_check_device(call->server, &run->failure, &network->object);
    }
    call_finish(call);
}

static void on_abandoned(struct call *call) {
    struct network *network = call_network(call);
    run_cut_short(network, STEP_END(CANCELLED));
    network_advance(network);
}

static void begin_step(struct call *call) {
    struct step *step = call->state;
    struct network *network = call_network(call);
    step->run.payer = call->caller;
    step->run.ended = on_ended;
    run_begin(network, &step->run, call->reply->arena, &step->query, call->request->step->steps);
    if (call->deserted || network->halted || call->received_ns <= network->cancelled_ns)
        run_cut_short(network, STEP_END(CANCELLED));
    call->abandoned = on_abandoned;
    timeline_note(network, "request", call->received_ns);
    hold_release(&call->hold);
}

static void prepare_step(struct call *call) {
    const PB(Step) *request = call->request->step;
    const struct network *network = call_network(call);
    struct step *step = call->state;
    if (query_parse(call->scratch, network->graph, network->simulation->readouts, request->outputs,
                    &step->query, &call->fault))
        prepare_changes(call, request->changes, request->n_changes, false);
}

static bool check_step(const struct network *network, const PB(Step) *request, struct fault *why) {
    uint64_t step = network->simulation->step, most = MIN(MAX_STEPS, SK_MAX_STEP - step);
    if (request->steps > most)
        return fail(why, FAULT(LIMIT), "%" PRIu64 " steps are asked for, and the limit is %" PRIu64,
                    request->steps, most);
    if (request->has_expected_step_case && request->expected_step != step)
        return fail(why, FAULT(CONFLICT),
                    "network '%s' is at step %" PRIu64 ", not at the expected step %" PRIu64,
                    network->object.name, step, request->expected_step);
    return network_check_unclocked(network, why);
}

void handle_step(struct call *call) {
    const PB(Step) *request = call->request->step;
    const struct network *network = call_network(call);
    if (!check_step(network, request, &call->fault)) {
        call_finish(call);
        return;
    }
    struct step *step = call->state = arena_record(call->scratch, sizeof *step);
    step->call = call;
    step->changing.landed = begin_step;
    bool heavy = query_effort(network->graph, request->outputs) != EFFORT_TRIVIAL ||
                 changes_effort(network->simulation, request->changes, request->n_changes) != EFFORT_TRIVIAL;
    call_work(call, effort_if(heavy), prepare_step, accept_changes);
}

/* ---- CancelStep ---- */

static void on_steps_ended(struct hold *hold) {
    struct call *call = CONTAINER_OF(hold, struct call, hold);
    (failed(&call->fault) ? call_finish : network_reply)(call);
}

void handle_cancel_step(struct call *call) {
    struct network *network = call_network(call);
    network->cancelled_ns = MAX(network->cancelled_ns, call->received_ns);
    if (network->run && !network->run->clocked)
        run_cut_short(network, STEP_END(CANCELLED));
    call->hold = (struct hold){.flags = HOLD_IN_ORDER, .why = &call->fault, .granted = on_steps_ended};
    hold_request(&call->hold, network);
}
