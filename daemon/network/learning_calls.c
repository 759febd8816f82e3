/* Calls that set a network's learning and its readouts. */
#include "daemon/network/clock.h"
#include "daemon/rpc/handlers.h"
#include "daemon/simulation/params.h"

#include <stdlib.h>

/* ---- Learning ---- */

struct learning {
    sk_learning_rule rule;
    PB(Array) *edges;
};

static bool choose_edges(struct call *call, struct indices *edges) {
    const PB(SetLearning) *request = call->request->set_learning;
    const struct graph *graph = call_network(call)->graph;
    if (request->choice_case == SPIKED__V1__SET_LEARNING__CHOICE_EDGES)
        return array_indices(call->scratch, request->edges, graph->wiring.edges, "the edges", edges,
                             &call->fault);
    const PB(StrongestEdges) *strongest = request->strongest;
    sk_pathway pathway;
    sk_error error;
    uint32_t *found;
    if (!pathway_resolve(call->scratch, graph, strongest->sources, strongest->targets, &pathway,
                         &call->fault) ||
        !engine_ok(
            sk_wiring_strongest(&graph->wiring, &pathway, strongest->count, &found, &edges->count, &error),
            &error, &call->fault))
        return false;
    arena_defer(call->scratch, free, found);
    edges->at = found;
    return true;
}

static void set_learning(struct call *call) {
    const PB(SetLearning) *request = call->request->set_learning;
    const struct simulation *simulation = call_network(call)->simulation;
    struct learning *learning = call->state;
    struct indices edges;
    sk_error error;
    learning->rule = simulation->rule;
    if (request->choice_case &&
        (!rule_from_message(request->rule, &learning->rule, &call->fault) || !choose_edges(call, &edges) ||
         !engine_ok(
             sk_network_set_learning(simulation->engine, &learning->rule, edges.at, edges.count, &error),
             &error, &call->fault)))
        return;
    struct fault ignored; /* the change has been made, so the reply must not be an error */
    edges.at = sk_network_learning_edges(simulation->engine, &edges.count);
    learning->edges = array_copy(call->reply->arena, PB_TYPE(U32), edges.at, edges.count, &ignored);
}

static void on_learning_set(struct call *call) {
    struct network *network = call_network(call);
    const struct learning *learning = call->state;
    network->simulation->rule = learning->rule;
    network->simulation->frozen = call->request->set_learning->frozen;
    network_note_engine(network);
    call->reply->response.result_case = SPIKED__V1__RESPONSE__RESULT_LEARNING;
    call->reply->response.learning = network_describe_learning(call->reply->arena, network);
    call->reply->response.learning->edges = learning->edges;
    call_finish(call);
}

void handle_set_learning(struct call *call) {
    call->state = arena_record(call->scratch, sizeof(struct learning));
    network_edit(call, set_learning, on_learning_set);
}

/* ---- Readouts ---- */

struct replacement {
    int slot;
    struct readout readout; /* vacant for a removal */
};

static void set_readout(struct call *call) {
    const PB(SetReadout) *request = call->request->set_readout;
    const struct simulation *simulation = call_network(call)->simulation;
    struct replacement *replacement = call->state;
    const struct readout *previous = &simulation->readouts[replacement->slot];
    bool defines = request->change_case == SPIKED__V1__SET_READOUT__CHANGE_DEFINE;
    if (defines && !readout_parse(simulation->graph, &simulation->owner->host_memory, request->define,
                                  previous->arena ? previous : NULL, &replacement->readout, &call->fault))
        return;
    sk_error error;
    const sk_readout_spec *spec = defines ? &replacement->readout.spec : NULL;
    if (!engine_ok(sk_network_set_readout(simulation->engine, (uint32_t)replacement->slot, spec, &error),
                   &error, &call->fault))
        arena_release(replacement->readout.arena);
}

static void on_readout_set(struct call *call) {
    const struct replacement *replacement = call->state;
    struct readout *readout = &call_network(call)->simulation->readouts[replacement->slot];
    arena_release(readout->arena);
    *readout = replacement->readout;
    network_note_engine(call_network(call));
    network_reply(call);
}

static bool find_slot(const struct network *network, const PB(SetReadout) *request, int *slot,
                      struct fault *why) {
    const struct readout *readouts = network->simulation->readouts;
    if (request->change_case == SPIKED__V1__SET_READOUT__CHANGE_REMOVE) {
        if ((*slot = readout_slot(readouts, request->remove)) < 0)
            return fail(why, FAULT(NOT_FOUND), "the network has no readout named '%.255s'", request->remove);
        return !clock_reads(network->clock, *slot) || network_check_unclocked(network, why);
    }
    if (request->change_case != SPIKED__V1__SET_READOUT__CHANGE_DEFINE)
        return fail(why, FAULT(INVALID), "the request neither defines nor removes a readout");
    if (!name_check(request->define->name, "a readout's name", why))
        return false;
    *slot = readout_slot(readouts, request->define->name);
    for (int vacant = 0; *slot < 0 && vacant < SK_MAX_READOUTS; vacant++)
        if (!readouts[vacant].arena)
            *slot = vacant;
    return *slot >= 0 || fail(why, FAULT(LIMIT), "a network has at most %d readouts", SK_MAX_READOUTS);
}

void handle_set_readout(struct call *call) {
    struct replacement *replacement = call->state = arena_record(call->scratch, sizeof *replacement);
    if (find_slot(call_network(call), call->request->set_readout, &replacement->slot, &call->fault))
        network_edit(call, set_readout, on_readout_set);
    else
        call_finish(call);
}
