#include "daemon/simulation/simulation.h"

#include "daemon/simulation/params.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void unload(struct simulation *simulation) {
    if (simulation->engine)
        sk_network_destroy(simulation->engine);
    simulation->engine = NULL;
}

void simulation_free(struct simulation *simulation) {
    if (!simulation)
        return;
    unload(simulation);
    inputs_clear(&simulation->inputs);
    for (size_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        arena_release(simulation->readouts[slot].arena);
    arena_release(simulation->parked_arena);
    arena_release(simulation->arena);
    free(simulation);
}

/* ---- Between the device and the host ---- */

static PB(EngineState) *capture_engine(struct arena *arena, const struct simulation *simulation,
                                       struct fault *why) {
    PB(EngineState) *state = PB_NEW(arena, engine_state);
    size_t count;
    const uint32_t *edges = sk_network_learning_edges(simulation->engine, &count);
    bool captured = (state->learning_edges = array_copy(arena, PB_TYPE(U32), edges, count, why)) &&
                    (state->gains = gains_read(arena, simulation, "first_gains", why)) &&
                    (state->arrays = state_read_all(arena, simulation, &state->n_arrays, why));
    return captured ? state : NULL;
}

bool simulation_park(struct simulation *simulation, struct fault *why) {
    struct arena *arena = arena_new(&simulation->owner->host_memory);
    if (!(simulation->parked = capture_engine(arena, simulation, why))) {
        arena_release(arena);
        return false;
    }
    simulation->parked_arena = arena;
    unload(simulation);
    return true;
}

static bool fill_engine(struct arena *scratch, struct simulation *simulation, struct fault *why) {
    const PB(EngineState) *state = simulation->parked;
    sk_network *engine = simulation->engine;
    sk_error error;
    struct indices edges;
    if (!gains_write(scratch, simulation, state->gains, why) ||
        !array_indices(scratch, state->learning_edges, simulation->graph->wiring.edges, "the learning edges",
                       &edges, why) ||
        (edges.count &&
         !engine_ok(sk_network_set_learning(engine, &simulation->rule, edges.at, edges.count, &error), &error,
                    why)))
        return false;
    for (uint32_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        if (simulation->readouts[slot].arena &&
            !engine_ok(sk_network_set_readout(engine, slot, &simulation->readouts[slot].spec, &error), &error,
                       why))
            return false;
    sk_network_seek(engine, simulation->step, simulation->seed);
    return state_write(simulation, state->arrays, state->n_arrays, why) &&
           inputs_flush(&simulation->inputs.present, true, engine, why);
}

bool simulation_load(struct simulation *simulation, struct device *device, struct fault *why) {
    sk_graph *graph = graph_place(simulation->graph, device, why);
    if (!graph)
        return false;
    simulation->device = device;
    simulation->device_memory.parent = &simulation->owner->shares[device->index].memory;
    sk_network_spec spec = {.params = simulation->params,
                            .seed = simulation->seed,
                            .first_step = simulation->first_step,
                            .baseline = array_data(simulation->baseline)};
    sk_error error;
    sk_network *engine;
    if (!engine_ok(sk_network_create(graph, &spec, &simulation->device_memory, &engine, &error), &error, why))
        return false;
    simulation->engine = engine;
    struct arena *scratch = arena_new(NULL);
    bool filled = fill_engine(scratch, simulation, why);
    arena_release(scratch);
    if (!filled) {
        unload(simulation);
        return false;
    }
    arena_release(simulation->parked_arena);
    simulation->parked_arena = NULL;
    simulation->parked = NULL;
    return true;
}

/* ---- Capturing ---- */

static PB(InputChange) *share_change(struct arena *arena, const struct change *change) {
    if (!change)
        return NULL;
    arena_keep(arena, change->arena);
    return change->message;
}

static bool capture_inputs(struct arena *arena, const struct inputs *inputs, PB(StoredNetwork) *stored,
                           struct fault *why) {
    stored->n_inputs = inputs->present.count;
    stored->inputs = arena_record(arena, stored->n_inputs * sizeof *stored->inputs);
    for (size_t i = 0; i < stored->n_inputs; i++) {
        const struct input_slot *slot = &inputs->present.slots[i];
        PB(StoredInput) *input = stored->inputs[i] = PB_NEW(arena, stored_input);
        input->definition = share_change(arena, slot->definition);
        input->update = share_change(arena, slot->update);
        if (slot->expires_at != NEVER) {
            input->expiry_case = SPIKED__V1__STORED_INPUT__EXPIRY_EXPIRES_AT;
            input->expires_at = slot->expires_at;
        }
    }
    if (!(stored->pending = arena_array(arena, inputs->pending_count, sizeof *stored->pending, why)))
        return false;
    LIST_EACH (at, &inputs->pending) {
        stored->pending[stored->n_pending++] = share_change(arena, CONTAINER_OF(at, struct change, link));
    }
    return true;
}

static void capture_readouts(struct arena *arena, const struct readout *readouts, PB(StoredNetwork) *stored) {
    stored->readouts = arena_record(arena, SK_MAX_READOUTS * sizeof *stored->readouts);
    for (size_t slot = 0; slot < SK_MAX_READOUTS; slot++) {
        stored->readouts[slot] = readouts[slot].arena ? readouts[slot].message : PB_NEW(arena, readout);
        if (readouts[slot].arena) {
            arena_keep(arena, readouts[slot].arena);
            stored->n_readouts = slot + 1;
        }
    }
}

PB(StoredNetwork) *simulation_capture(struct arena *arena, const struct simulation *simulation,
                                      struct fault *why) {
    PB(StoredNetwork) *stored = PB_NEW(arena, stored_network);
    arena_keep(arena, simulation->arena);
    stored->graph_digest = arena_text(arena, simulation->graph->digest);
    stored->model = params_message(arena, &simulation->params);
    stored->seed = simulation->seed;
    stored->first_step = simulation->first_step;
    stored->baseline = simulation->baseline;
    stored->step = stored->end_step = simulation->step;
    stored->spikes = simulation->spikes;
    stored->rule = rule_message(arena, &simulation->rule);
    stored->frozen = simulation->frozen;
    capture_readouts(arena, simulation->readouts, stored);
    if (simulation->parked)
        arena_keep(arena, simulation->parked_arena);
    stored->engine = simulation->parked ? simulation->parked : capture_engine(arena, simulation, why);
    return stored->engine && capture_inputs(arena, &simulation->inputs, stored, why) ? stored : NULL;
}

/* ---- Building ---- */

static bool build_input(struct simulation *simulation, const PB(StoredInput) *stored, struct fault *why) {
    struct input_table *table = &simulation->inputs.present;
    if (!stored->definition || stored->definition->change_case != CHANGE(DEFINE) ||
        (stored->update && stored->update->change_case != CHANGE(UPDATE)))
        return fail(why, FAULT(INVALID), "a stored input is malformed");
    if (table->count == SK_MAX_INPUTS)
        return fail(why, FAULT(LIMIT), "a network has at most %d inputs", SK_MAX_INPUTS);
    if (input_find(table, stored->definition->define->name) < table->count)
        return fail(why, FAULT(INVALID), "two inputs are named '%s'", stored->definition->define->name);
    struct input_slot *slot = &table->slots[table->count];
    *slot = (struct input_slot){
        .definition = change_new(simulation, stored->definition, stored->definition->at_step, why),
        .expires_at = stored->expiry_case ? stored->expires_at : NEVER};
    if (!slot->definition)
        return false;
    table->count++;
    slot->definition->accepted = true;
    slot->muted = slot->expires_at <= simulation->step;
    return !stored->update ||
           ((slot->update = change_new(simulation, stored->update, stored->update->at_step, why)) &&
            change_bind(simulation, slot->update, stored->update->update, slot->definition, why));
}

static bool build_inputs(struct simulation *simulation, const PB(StoredNetwork) *stored, struct fault *why) {
    for (size_t i = 0; i < stored->n_inputs; i++)
        if (!build_input(simulation, stored->inputs[i], why))
            return false;
    struct arena *scratch = arena_new(NULL);
    struct change_set *set =
        changes_prepare(scratch, simulation, stored->pending, stored->n_pending, false, why);
    if (set)
        changes_accept(&simulation->inputs, set);
    arena_release(scratch);
    return set != NULL;
}

static bool build_readouts(struct simulation *simulation, const PB(StoredNetwork) *stored,
                           struct fault *why) {
    if (stored->n_readouts > SK_MAX_READOUTS)
        return fail(why, FAULT(LIMIT), "a network has at most %d readouts", SK_MAX_READOUTS);
    for (size_t slot = 0; slot < stored->n_readouts; slot++) {
        const PB(Readout) *readout = stored->readouts[slot];
        if (*readout->name && (!name_check(readout->name, "a readout's name", why) ||
                               !readout_parse(simulation->graph, &simulation->owner->host_memory, readout,
                                              NULL, &simulation->readouts[slot], why)))
            return false;
    }
    return true;
}

static bool build(struct simulation *simulation, const PB(StoredNetwork) *stored, struct fault *why) {
    const struct graph *graph = simulation->graph;
    if (strcmp(stored->graph_digest, graph->digest) != 0)
        return fail(why, FAULT(CONFLICT),
                    "the network needs the graph with digest %.64s, which graph '%s' is not",
                    stored->graph_digest, graph->object.name);
    if (stored->first_step > SK_MAX_STEP || stored->step > SK_MAX_STEP)
        return fail(why, FAULT(LIMIT), "a network's step is at most %" PRIu64, SK_MAX_STEP);
    if (!params_from_message(stored->model, &simulation->params, why) ||
        !rule_from_message(stored->rule, &simulation->rule, why) ||
        !baseline_check(graph, stored->baseline, why))
        return false;
    if (array_data(stored->baseline) &&
        !(simulation->baseline = array_copy(simulation->arena, PB_TYPE(F32), array_data(stored->baseline),
                                            graph->wiring.neurons, why)))
        return false;
    simulation->parked = stored->engine ? message_copy(simulation->parked_arena, &stored->engine->base, why)
                                        : PB_NEW(simulation->parked_arena, engine_state);
    return simulation->parked && build_readouts(simulation, stored, why) &&
           build_inputs(simulation, stored, why);
}

struct simulation *simulation_build(struct graph *graph, struct tenant *owner,
                                    const PB(StoredNetwork) *stored, struct fault *why) {
    struct simulation *simulation = new_record(sizeof *simulation);
    simulation->graph = graph;
    simulation->owner = owner;
    simulation->arena = arena_new(&owner->host_memory);
    simulation->parked_arena = arena_new(&owner->host_memory);
    simulation->device_memory.name = "the network";
    simulation->seed = stored->seed;
    simulation->first_step = stored->first_step;
    simulation->step = stored->step;
    simulation->spikes = stored->spikes;
    simulation->frozen = stored->frozen;
    list_init(&simulation->inputs.pending);
    if (build(simulation, stored, why))
        return simulation;
    simulation_free(simulation);
    return NULL;
}
