#include "daemon/codec/network.h"

#include "daemon/codec/graph.h"
#include "daemon/codec/model.h"
#include "daemon/objects/clock.h"

#include <inttypes.h>
#include <string.h>

struct decoder network_decoder(const struct network *network, struct fault *why) {
    return (struct decoder){.graph = network->graph,
                            .params = &network->model->params,
                            .readouts = network->readouts,
                            .payer = &network->object.owner->host_memory,
                            .step = network->step,
                            .why = why};
}

/* ---- Describing ---- */

PB(LearningInfo) *learning_info_encode(struct arena *arena, const struct network_status *status) {
    PB(LearningInfo) *info = PB_NEW(arena, learning_info);
    info->edge_count = status->learning_edges;
    info->rule = rule_encode(arena, &status->rule);
    info->frozen = status->frozen;
    return info;
}

PB(ClockInfo) *clock_info_encode(struct arena *arena, const struct clock *clock) {
    PB(ClockInfo) *info = PB_NEW(arena, clock_info);
    if (!clock)
        return info;
    info->state = (PB(ClockState))clock->state;
    info->period_ns = (uint64_t)(clock->period_ns + 0.5);
    info->period_steps = clock->setting->period_steps;
    info->periods = clock->periods;
    info->missed_deadlines = clock->missed_deadlines;
    info->late_inputs = clock->late_inputs;
    if (failed(&clock->failure))
        info->failure = error_encode(arena, &clock->failure);
    return info;
}

static void add_lists(struct arena *arena, const struct network_status *status, PB(NetworkInfo) *info) {
    PB_LIST(arena, info, inputs, status->input_count);
    for (size_t i = 0; i < status->input_count; i++) {
        PB(InputInfo) *input = info->inputs[i] = PB_NEW(arena, input_info);
        input->name = (char *)status->inputs[i].name;
        input->kind = (char *)input_kind_name(status->inputs[i].kind);
        input->neurons = status->inputs[i].neurons;
        input->expired = status->inputs[i].expired;
    }
    PB_LIST(arena, info, readouts, status->readout_count);
    for (size_t i = 0; i < status->readout_count; i++) {
        const sk_readout_spec *spec = &status->readouts[i].spec;
        PB(ReadoutInfo) *readout = info->readouts[i] = PB_NEW(arena, readout_info);
        readout->name = (char *)status->readouts[i].name;
        readout->neurons = spec->neuron_count;
        readout->outputs = spec->matrix.outputs;
        readout->tau_ms = spec->tau_ms;
        readout->type = type_encode(spec->matrix.type);
        readout->packed = spec->matrix.packed;
        readout->matrix_bytes = status->readouts[i].matrix_bytes;
    }
}

PB(NetworkInfo) *network_encode(struct arena *arena, const struct network *network) {
    const struct object *object = &network->object;
    const struct network_status *status = network_status(arena, network);
    PB(NetworkInfo) *info = PB_NEW(arena, network_info);
    info->id = object->id;
    info->name = arena_text(arena, object->name);
    info->owner = arena_text(arena, object->owner->name);
    info->grants = grants_encode(arena, object, &info->n_grants);
    info->epoch = network->epoch;
    info->graph = ref_encode(arena, &network->graph->object);
    info->neurons = network->graph->wiring.neurons;
    info->model = model_encode(arena, network->model, false);
    info->seed = status->seed;
    info->dt_ms = sk_params_dt_ms(&network->model->params);
    info->step = status->step;
    info->target_step = network->run && !network->run->clocked ? network->run->target : status->step;
    info->spikes = status->spikes;
    info->pending_changes = status->pending_changes;
    add_lists(arena, status, info);
    info->gain_edges = status->gain_edges;
    info->learning = learning_info_encode(arena, status);
    info->clock = clock_info_encode(arena, network->clock);
    info->recording = network->recording;
    info->replaying = network->replaying;
    info->device_bytes = sk_account_used(&network->device_memory);
    info->device = status->device;
    info->parked = status->parked;
    info->device_time_ns = network->device_time_ns;
    if (network->saved_step != NEVER) {
        info->has_saved_step_case = PB_ENUM(NETWORK_INFO__HAS_SAVED_STEP_SAVED_STEP);
        info->saved_step = network->saved_step;
    }
    if (network->restored_step != NEVER) {
        info->has_restored_step_case = PB_ENUM(NETWORK_INFO__HAS_RESTORED_STEP_RESTORED_STEP);
        info->restored_step = network->restored_step;
    }
    return info;
}

/* ---- Snapshots ---- */

static bool input_decode(const struct decoder *decoder, struct arena *arena, const PB(StoredInput) *message,
                         struct input_table *table) {
    struct fault *why = decoder->why;
    if (!message->definition || message->definition->change_case != PB_ENUM(INPUT_CHANGE__CHANGE_DEFINE) ||
        (message->update && message->update->change_case != PB_ENUM(INPUT_CHANGE__CHANGE_UPDATE)))
        return fail(why, FAULT_INVALID, "a stored input is malformed");
    if (input_find(table, message->definition->define->name) < table->count)
        return fail(why, FAULT_INVALID, "two inputs are named '%s'", message->definition->define->name);
    struct input *input = &table->at[table->count];
    *input = (struct input){.definition = change_give(arena, timed_decode(decoder, message->definition)),
                            .expires_at = message->expiry_case ? message->expires_at : NEVER};
    if (!input->definition)
        return false;
    table->count++;
    input->definition->step = message->definition->at_step;
    const struct definition *definition = input->definition->definition;
    input->origin = definition->has_origin ? definition->input.origin : message->origin;
    struct input_rules rules = decoder_rules(decoder);
    if (!message->update)
        return events_check(input->definition, why);
    if ((input->update = change_give(arena, timed_decode(decoder, message->update))))
        input->update->step = message->update->at_step;
    return input->update && update_complete(input->update, definition, &rules, why);
}

static bool parked_decode(const struct decoder *decoder, struct arena *arena,
                          const PB(StoredNetwork) *message, struct parked_state *parked) {
    const PB(EngineState) *engine = message->engine ? message->engine : PB_NEW(arena, engine_state);
    PB(SetLearning) learning = SPIKED__V1__SET_LEARNING__INIT;
    learning.rule = message->rule;
    learning.frozen = message->frozen;
    learning.choice_case = array_data(engine->learning_edges) ? PB_ENUM(SET_LEARNING__CHOICE_EDGES) : 0;
    learning.edges = engine->learning_edges;
    return (parked->gains = change_give(arena, gains_decode(decoder, engine->gains))) &&
           (parked->learning = change_give(arena, learning_decode(decoder, &learning))) &&
           (parked->state =
                change_give(arena, state_decode(decoder, engine->arrays, engine->n_arrays, NULL)));
}

static bool check_outline(const struct graph *graph, const PB(StoredNetwork) *message, struct fault *why) {
    if (strcmp(message->graph_digest, graph->digest) != 0)
        return fail(why, FAULT_CONFLICT,
                    "the network needs the graph with digest %.64s, which graph '%s' is not",
                    message->graph_digest, graph->object.name);
    if (message->first_step > SK_MAX_STEP || message->step > SK_MAX_STEP)
        return fail(why, FAULT_LIMIT, "a network's step is at most %" PRIu64, SK_MAX_STEP);
    if (message->n_readouts > SK_MAX_READOUTS)
        return fail(why, FAULT_LIMIT, "a network has at most %d readouts", SK_MAX_READOUTS);
    for (size_t i = 0; i < message->n_pending; i++)
        if (!message->pending[i]->when_case || message->pending[i]->at_step < message->step)
            return fail(why, FAULT_INVALID, "a stored change has no step, or one that has passed");
    return message->n_inputs <= SK_MAX_INPUTS ||
           fail(why, FAULT_LIMIT, "a network has at most %d inputs", SK_MAX_INPUTS);
}

/* A description may be most of a gigabyte, so it stays in its request if that holds little else. */
static PB(Model) *keep_description(struct arena *arena, PB(Model) *model, struct arena *source,
                                   struct fault *why) {
    if (!source || arena_bytes(source) / 9 * 8 > protobuf_c_message_get_packed_size(&model->base))
        return message_copy(arena, &model->base, why);
    arena_keep(arena, source);
    return model;
}

struct snapshot *snapshot_decode(struct arena *arena, const struct graph *graph, struct user *owner,
                                 const PB(StoredNetwork) *message, struct arena *source, bool stored,
                                 struct fault *why) {
    struct snapshot *snapshot = arena_record(arena, sizeof *snapshot);
    struct arena *model_arena = arena_new(&owner->host_memory);
    arena_keep(arena, model_arena);
    arena_release(model_arena);
    PB(Model) *model = message->model;
    if (!check_outline(graph, message, why) ||
        (model_is_described(model) && !(model = keep_description(model_arena, model, source, why))) ||
        !(snapshot->model = model_decode(model_arena, graph, model, message->baseline, why)))
        return NULL;
    snapshot->seed = message->seed;
    snapshot->first_step = message->first_step;
    snapshot->step = message->step;
    snapshot->spikes = message->spikes;
    struct decoder decoder = {.graph = graph,
                              .params = &snapshot->model->params,
                              .readouts = snapshot->readouts,
                              .payer = &owner->host_memory,
                              .stored = stored,
                              .why = why};
    bool sound = parked_decode(&decoder, arena, message, &snapshot->parked);
    for (uint32_t slot = 0; sound && slot < message->n_readouts; slot++) {
        const PB(Readout) *readout = message->readouts[slot];
        sound = !*readout->name ||
                (name_check(readout->name, "a readout's name", why) &&
                 (snapshot->readouts[slot] = change_give(arena, readout_decode(&decoder, readout, slot))));
    }
    for (size_t i = 0; sound && i < message->n_inputs; i++)
        sound = input_decode(&decoder, arena, message->inputs[i], &snapshot->inputs);
    if (sound && message->clock && message->clock->start)
        sound = (snapshot->clock_setting = change_give(
                     arena, clock_decode(&decoder, message->clock->start, message->clock->load))) != NULL;
    return sound && (snapshot->pending =
                         timed_list_decode(&decoder, arena, message->pending, message->n_pending))
               ? snapshot
               : NULL;
}

static PB(StoredInput) *input_encode(struct arena *arena, const struct graph *graph,
                                     const struct input *input) {
    PB(StoredInput) *message = PB_NEW(arena, stored_input);
    message->definition = timed_encode(arena, graph, input->definition);
    message->update = input->update ? timed_encode(arena, graph, input->update) : NULL;
    message->origin = input->origin;
    if (input->expires_at != NEVER) {
        message->expiry_case = PB_ENUM(STORED_INPUT__EXPIRY_EXPIRES_AT);
        message->expires_at = input->expires_at;
    }
    return message;
}

PB(StoredNetwork) *snapshot_encode(struct arena *arena, const struct graph *graph,
                                   const struct snapshot *snapshot, struct fault *why) {
    const struct parked_state *parked = &snapshot->parked;
    const struct learning *learning = parked->learning->learning;
    PB(StoredNetwork) *message = PB_NEW(arena, stored_network);
    message->graph_digest = arena_text(arena, graph->digest);
    message->model = model_encode(arena, snapshot->model, true);
    message->baseline = first_values_encode(arena, snapshot->model);
    message->seed = snapshot->seed;
    message->first_step = snapshot->first_step;
    message->step = message->end_step = snapshot->step;
    message->spikes = snapshot->spikes;
    message->rule = rule_encode(arena, &learning->rule);
    message->frozen = learning->frozen;
    PB(EngineState) *engine = message->engine = PB_NEW(arena, engine_state);
    engine->gains = gains_encode(arena, &parked->gains->gains);
    engine->learning_edges = indices_encode(arena, learning->edges);
    engine->arrays = state_encode(arena, parked->state->state);
    engine->n_arrays = parked->state->state->count;

    size_t slots = SK_MAX_READOUTS;
    while (slots && !snapshot->readouts[slots - 1])
        slots--;
    PB_LIST(arena, message, readouts, slots);
    for (size_t slot = 0; slot < slots; slot++)
        message->readouts[slot] = snapshot->readouts[slot]
                                      ? readout_encode(arena, graph, snapshot->readouts[slot])
                                      : PB_NEW(arena, readout);
    PB_LIST(arena, message, inputs, snapshot->inputs.count);
    for (size_t i = 0; i < message->n_inputs; i++)
        message->inputs[i] = input_encode(arena, graph, &snapshot->inputs.at[i]);
    if (!(message->pending = arena_array(arena, snapshot->pending->count, sizeof *message->pending, why)))
        return NULL;
    for (; message->n_pending < snapshot->pending->count; message->n_pending++)
        message->pending[message->n_pending] =
            timed_encode(arena, graph, snapshot->pending->at[message->n_pending]);
    return message;
}

PB(StoredNetwork) *first_snapshot(struct arena *arena, const struct graph *graph,
                                  const PB(CreateNetwork) *request) {
    PB(StoredNetwork) *message = PB_NEW(arena, stored_network);
    message->graph_digest = (char *)graph->digest;
    message->model = request->model;
    message->seed = request->seed;
    message->first_step = message->step = request->first_step;
    message->baseline = request->baseline;
    message->engine = PB_NEW(arena, engine_state);
    message->engine->gains = request->gains;
    /* One too many is enough for the refusal. */
    PB_LIST(arena, message, inputs,
            request->n_inputs > SK_MAX_INPUTS ? SK_MAX_INPUTS + 1 : request->n_inputs);
    for (size_t i = 0; i < message->n_inputs; i++) {
        PB(StoredInput) *input = message->inputs[i] = PB_NEW(arena, stored_input);
        input->definition = PB_NEW(arena, input_change);
        input->definition->at_step = input->origin = request->first_step;
        input->definition->change_case = PB_ENUM(INPUT_CHANGE__CHANGE_DEFINE);
        input->definition->define = request->inputs[i];
    }
    return message;
}
