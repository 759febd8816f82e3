#include "daemon/network/network.h"

#include "daemon/network/clock.h"
#include "daemon/network/stream.h"
#include "daemon/network/timeline.h"
#include "daemon/simulation/params.h"

static void halt(struct object *object) {
    struct network *network = (struct network *)object;
    network->halted = true;
    if (object->listed && clock_is_on(network->clock))
        fail(&network->clock->failure, FAULT(UNAVAILABLE),
             "the clock has stopped because the server is stopping");
    clock_stop(network);
    timeline_end(network);
    if (!object->listed)
        streams_end(network);
    if (network->run && object->listed)
        fail(&network->run->failure, FAULT(UNAVAILABLE), "the server is stopping");
    if (network->run)
        run_cut_short(network, object->listed ? STEP_END(FAILED) : STEP_END(CANCELLED));
    network_advance(network);
}

static void regrant(struct object *object) {
    streams_regrant((struct network *)object);
}

static void retire(struct object *object) {
    struct network *network = (struct network *)object;
    network->graph->networks--;
}

static void destroy(struct object *object) {
    struct network *network = (struct network *)object;
    clock_free(network->clock);
    recording_free(network->recording);
    simulation_free(network->simulation);
}

static struct object *basis(struct object *object) {
    return &((struct network *)object)->graph->object;
}

struct network *network_new(struct server *server, struct tenant *owner, struct graph *graph) {
    static const struct object_type type = {.kind = KIND_NETWORK,
                                            .halt = halt,
                                            .regrant = regrant,
                                            .retire = retire,
                                            .destroy = destroy,
                                            .basis = basis};
    struct network *network = object_new(server, &type, sizeof *network, owner);
    network->graph = graph;
    object_retain(&graph->object);
    graph->networks++;
    network->saved_step = network->restored_step = NEVER;
    network->noted.parked = true;
    list_init(&network->prompt_holds);
    list_init(&network->ordered_holds);
    list_init(&network->streams);
    return network;
}

void network_begin_epoch(struct network *network) {
    network->epoch++;
    network->version++;
    network->restored_step = NEVER;
    streams_end(network);
}

void network_note_engine(struct network *network) {
    const struct simulation *simulation = network->simulation;
    network->noted.parked = !simulation->engine;
    if (!simulation->engine) {
        const PB(EngineState) *parked = simulation->parked;
        network->noted.gain_edges = parked->gains ? array_count(parked->gains->edges) : 0;
        network->noted.learning_edges = array_count(parked->learning_edges);
        return;
    }
    network->noted.device = simulation->device->index;
    sk_network_gain_edges(simulation->engine, &network->noted.gain_edges);
    sk_network_learning_edges(simulation->engine, &network->noted.learning_edges);
    for (uint32_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        if (simulation->readouts[slot].arena)
            network->noted.matrix_bytes[slot] = sk_network_matrix_bytes(simulation->engine, slot);
}

struct simulation *network_install(struct network *network, struct simulation *simulation) {
    struct simulation *old = network->simulation;
    if (old)
        recording_stop(network->recording, old->step);
    network->simulation = simulation;
    network->used_ns = now_ns();
    network_begin_epoch(network);
    network_note_engine(network);
    return old;
}

bool network_check_unclocked(const struct network *network, struct fault *why) {
    return !clock_is_on(network->clock) ||
           fail(why, FAULT(CONFLICT), "network '%s' is on a clock: stop the clock first",
                network->object.name);
}

bool network_check_unrecorded(const struct network *network, struct fault *why) {
    return !recording_is_on(network->recording) ||
           fail(why, FAULT(CONFLICT),
                "network '%s' is being recorded, and a replay would miss this change: stop recording first",
                network->object.name);
}

void network_edit(struct call *call, call_step run, call_step then) {
    struct network *network = call_network(call);
    network->version++;
    if (network_check_unrecorded(network, &call->fault))
        call_device_work(call, network->simulation->device, run, then);
    else
        call_finish(call);
}

/* ---- Describing ---- */

PB(LearningInfo) *network_describe_learning(struct arena *arena, const struct network *network) {
    PB(LearningInfo) *info = PB_NEW(arena, learning_info);
    info->edge_count = network->noted.learning_edges;
    info->rule = rule_message(arena, &network->simulation->rule);
    info->frozen = network->simulation->frozen;
    return info;
}

static void describe_inputs(struct arena *arena, const struct simulation *simulation, PB(NetworkInfo) *info) {
    const struct input_table *table = &simulation->inputs.present;
    info->pending_changes = simulation->inputs.pending_count;
    info->n_inputs = table->count;
    info->inputs = arena_record(arena, table->count * sizeof *info->inputs);
    for (size_t i = 0; i < table->count; i++) {
        const struct change *definition = table->slots[i].definition;
        PB(InputInfo) *input = info->inputs[i] = PB_NEW(arena, input_info);
        input->name = arena_text(arena, change_name(definition));
        input->kind = arena_text(arena, input_kind_name(definition->message->define));
        input->neurons =
            definition->kind == INPUT_KIND(NOISE) ? info->neurons : definition->input.neuron_count;
        input->expired = table->slots[i].expires_at <= simulation->step;
    }
}

static void describe_readouts(struct arena *arena, const struct network *network, PB(NetworkInfo) *info) {
    info->readouts = arena_record(arena, SK_MAX_READOUTS * sizeof *info->readouts);
    for (size_t slot = 0; slot < SK_MAX_READOUTS; slot++) {
        const struct readout *readout = &network->simulation->readouts[slot];
        if (!readout->arena)
            continue;
        PB(ReadoutInfo) *entry = info->readouts[info->n_readouts++] = PB_NEW(arena, readout_info);
        entry->name = arena_text(arena, readout->message->name);
        entry->neurons = readout->spec.neuron_count;
        entry->outputs = readout->spec.matrix.outputs;
        entry->tau_ms = readout->spec.tau_ms;
        entry->type = type_from_engine(readout->spec.matrix.type);
        entry->packed = readout->spec.matrix.packed;
        entry->matrix_bytes = network->noted.matrix_bytes[slot];
    }
}

void *network_describe(struct arena *arena, struct object *object) {
    const struct network *network = (struct network *)object;
    const struct simulation *simulation = network->simulation;
    PB(NetworkInfo) *info = PB_NEW(arena, network_info);
    info->id = object->id;
    info->name = arena_text(arena, object->name);
    info->owner = arena_text(arena, object->owner->name);
    info->grants = object_grants(arena, object, &info->n_grants);
    info->epoch = network->epoch;
    info->graph = object_ref(arena, &network->graph->object);
    info->neurons = network->graph->wiring.neurons;
    info->model = params_message(arena, &simulation->params);
    info->seed = simulation->seed;
    info->dt_ms = sk_params_dt_ms(&simulation->params);
    info->step = simulation->step;
    info->target_step = network->run && !network->run->clocked ? network->run->target : simulation->step;
    info->spikes = simulation->spikes;
    describe_inputs(arena, simulation, info);
    info->gain_edges = network->noted.gain_edges;
    info->learning = network_describe_learning(arena, network);
    describe_readouts(arena, network, info);
    info->clock = clock_describe(arena, network->clock);
    info->recording = recording_is_on(network->recording);
    info->device_bytes = sk_account_used(&simulation->device_memory);
    info->device = network->noted.device;
    info->parked = network->noted.parked;
    info->device_time_ns = network->device_time_ns;
    if (network->saved_step != NEVER) {
        info->has_saved_step_case = SPIKED__V1__NETWORK_INFO__HAS_SAVED_STEP_SAVED_STEP;
        info->saved_step = network->saved_step;
    }
    if (network->restored_step != NEVER) {
        info->has_restored_step_case = SPIKED__V1__NETWORK_INFO__HAS_RESTORED_STEP_RESTORED_STEP;
        info->restored_step = network->restored_step;
    }
    return info;
}

void network_reply(struct call *call) {
    call->reply->response.result_case = SPIKED__V1__RESPONSE__RESULT_NETWORK;
    call->reply->response.network =
        network_describe(call->reply->arena, call->created ? call->created : call->object);
    call_finish(call);
}
