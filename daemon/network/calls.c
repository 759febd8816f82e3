/* Calls that create, fork, list, reset and record networks. */
#include "daemon/network/network.h"
#include "daemon/rpc/handlers.h"

/* ---- Creating ---- */

struct creation {
    const PB(StoredNetwork) *stored;
    struct simulation *simulation;
    struct device *device;
    call_step then;
};

static void build(struct call *call) {
    struct creation *creation = call->state;
    struct network *network = (struct network *)call->created;
    creation->simulation =
        simulation_build(network->graph, network->object.owner, creation->stored, &call->fault);
}

static void load(struct call *call) {
    struct creation *creation = call->state;
    simulation_load(creation->simulation, creation->device, &call->fault);
}

static void on_loaded(struct call *call) {
    struct creation *creation = call->state;
    network_note_engine((struct network *)call->created);
    call_publish(call, creation->then);
}

static void on_built(struct call *call) {
    struct creation *creation = call->state;
    network_install((struct network *)call->created, creation->simulation);
    creation->device = scheduler_roomiest(call->server->scheduler);
    call_device_work(call, creation->device, load, on_loaded);
}

void network_create(struct call *call, const PB(StoredNetwork) *stored, call_step then) {
    struct creation *creation = call->state = arena_record(call->scratch, sizeof *creation);
    creation->stored = stored;
    creation->then = then;
    call_work(call, EFFORT_BRIEF, build, on_built);
}

static PB(StoredNetwork) *first_state(struct arena *arena, struct graph *graph,
                                      const PB(CreateNetwork) *request) {
    PB(StoredNetwork) *stored = PB_NEW(arena, stored_network);
    stored->graph_digest = graph->digest;
    stored->model = request->model;
    stored->seed = request->seed;
    stored->first_step = stored->step = request->first_step;
    stored->baseline = request->baseline;
    stored->engine = PB_NEW(arena, engine_state);
    stored->engine->gains = request->gains;
    stored->n_inputs = request->n_inputs;
    stored->inputs = arena_record(arena, request->n_inputs * sizeof *stored->inputs);
    for (size_t i = 0; i < request->n_inputs; i++) {
        stored->inputs[i] = PB_NEW(arena, stored_input);
        PB(InputChange) *definition = stored->inputs[i]->definition = PB_NEW(arena, input_change);
        definition->at_step = request->first_step;
        definition->change_case = CHANGE(DEFINE);
        definition->define = request->inputs[i];
    }
    return stored;
}

void handle_create_network(struct call *call) {
    const PB(CreateNetwork) *request = call->request->create_network;
    struct graph *graph = (struct graph *)call->object;
    if (request->n_inputs > SK_MAX_INPUTS)
        call_refuse(call, FAULT(LIMIT), "a network has at most %d inputs", SK_MAX_INPUTS);
    else if (call_create(call, &network_new(call->server, call->caller, graph)->object, request->name))
        network_create(call, first_state(call->scratch, graph, request), network_reply);
    else
        call_finish(call);
}

static void capture(struct call *call) {
    call->state = simulation_capture(call->scratch, call_network(call)->simulation, &call->fault);
}

static void on_captured(struct call *call) {
    PB(StoredNetwork) *stored = call->state;
    if (call->request->fork_network->has_seed_case)
        stored->seed = call->request->fork_network->seed;
    hold_release(&call->hold);
    network_create(call, stored, network_reply);
}

void handle_fork_network(struct call *call) {
    struct network *fork = network_new(call->server, call->caller, call_network(call)->graph);
    if (call_create(call, &fork->object, call->request->fork_network->name))
        call_work(call, EFFORT_BRIEF, capture, on_captured);
    else
        call_finish(call);
}

void handle_list_networks(struct call *call) {
    PB(NetworkList) *list = CALL_RESULT(call, NETWORKS);
    list->networks = call_list(call, KIND_NETWORK, network_describe, &list->n_networks);
    call_finish(call);
}

/* ---- Resetting ---- */

static uint64_t reset_seed(const struct call *call) {
    const PB(ResetNetwork) *request = call->request->reset_network;
    return request->has_seed_case ? request->seed : call_network(call)->simulation->seed;
}

static void reset(struct call *call) {
    const PB(ResetNetwork) *request = call->request->reset_network;
    sk_network *engine = call_network(call)->simulation->engine;
    sk_error error;
    if (engine_ok(sk_network_reset(engine, reset_seed(call), request->keep_gains, &error), &error,
                  &call->fault) &&
        request->clear_inputs)
        engine_ok(sk_network_set_inputs(engine, NULL, 0, &error), &error, &call->fault);
}

static void on_reset(struct call *call) {
    struct network *network = call_network(call);
    struct simulation *simulation = network->simulation;
    if (call->request->reset_network->clear_inputs)
        inputs_clear(&simulation->inputs);
    inputs_rewind(&simulation->inputs, simulation->step, simulation->first_step);
    simulation->seed = reset_seed(call);
    simulation->step = simulation->first_step;
    simulation->spikes = 0;
    network_begin_epoch(network);
    network_reply(call);
}

void handle_reset_network(struct call *call) {
    const struct network *network = call_network(call);
    if (network_check_unclocked(network, &call->fault) && network_check_unrecorded(network, &call->fault))
        call_work(call, EFFORT_BRIEF, reset, on_reset);
    else
        call_finish(call);
}

/* ---- Recording ---- */

static void start_recording(struct call *call) {
    call->state = recording_start(call_network(call)->simulation, &call->fault);
}

static void free_recording(struct call *call) {
    recording_free(call->state);
}

static void on_recording(struct call *call) {
    struct network *network = call_network(call);
    struct recording *old = network->recording;
    network->recording = call->state;
    call->state = old;
    hold_release(&call->hold);
    call_work(call, effort_if(old != NULL), free_recording, network_reply);
}

void handle_record(struct call *call) {
    struct network *network = call_network(call);
    if (call->request->record->on) {
        call_work(call, EFFORT_BRIEF, start_recording, on_recording);
        return;
    }
    recording_stop(network->recording, network->simulation->step);
    network_reply(call);
}
