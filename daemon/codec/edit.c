#include "daemon/codec/change.h"
#include "daemon/codec/model.h"
#include "daemon/codec/outputs.h"
#include "daemon/objects/clock.h"

#include <stdlib.h>

#define DEFAULT_TAU_MS 100
#define STORED(kind) SPIKED__V1__STORED_CHANGE__CHANGE_##kind

static struct change *unless_failed(const struct decoder *decoder, struct change *change) {
    if (!failed(decoder->why))
        return change;
    change_release(change);
    return NULL;
}

static bool edges_decode(const struct decoder *decoder, struct arena *arena, const PB(Array) *array,
                         const char *what, struct indices *edges) {
    return indices_decode(arena, array, decoder->graph->wiring.edges, what, edges, decoder->why) &&
           (edges->at != array_data(array) ||
            decoder_keep(decoder, arena, true, (const void **)&edges->at, edges->count * sizeof *edges->at));
}

/* ---- State and gains ---- */

struct change *state_decode(const struct decoder *decoder, PB(StateArray) *const *arrays, size_t count,
                            const PB(Neurons) *neurons) {
    struct fault *why = decoder->why;
    if (count > MAX_FIELDS && !decoder->stored) {
        fail(why, FAULT_LIMIT, "the request names %zu arrays, and the limit is %d", count, MAX_FIELDS);
        return NULL;
    }
    struct change *change = change_new(CHANGE_STATE, NULL, sizeof(struct state), decoder->payer, why);
    if (!change)
        return NULL;
    struct state *state = change->state = arena_record(change->arena, sizeof *state);
    state->chosen = neurons_given(neurons);
    bool sound = decoder_keep_neurons(decoder, change->arena, true, neurons, &state->neurons) &&
                 (state->fields = arena_array(change->arena, count, sizeof *state->fields, why));
    for (; sound && state->count < count; state->count++) {
        struct field_values *field = &state->fields[state->count];
        field->name = arena_text(change->arena, arrays[state->count]->name);
        sound = values_decode(arrays[state->count]->values, 0, field->name, &field->values, why) &&
                decoder_keep_values(decoder, change->arena, true, &field->values);
    }
    return unless_failed(decoder, change);
}

PB(StateArray) **state_encode(struct arena *arena, const struct state *state) {
    PB(StateArray) **arrays = arena_record(arena, state->count * sizeof *arrays);
    for (size_t i = 0; i < state->count; i++) {
        arrays[i] = PB_NEW(arena, state_array);
        arrays[i]->name = (char *)state->fields[i].name;
        arrays[i]->values = values_encode(arena, state->fields[i].values);
    }
    return arrays;
}

struct change *gains_decode(const struct decoder *decoder, const PB(Gains) *message) {
    struct fault *why = decoder->why;
    struct change *change = change_new(CHANGE_GAINS, NULL, 0, decoder->payer, why);
    if (!change || !message)
        return change;
    struct gains *gains = &change->gains;
    struct values values;
    if (edges_decode(decoder, change->arena, message->edges, "the gains' edges", &gains->edges) &&
        values_decode(message->values, TYPE_BIT(F32), "the gains", &values, why) &&
        (values.count == gains->edges.count || (decoder->stored && !values.count) ||
         fail(why, FAULT_INVALID, "there are %zu gains for %zu edges", values.count, gains->edges.count)) &&
        decoder_keep_values(decoder, change->arena, true, &values))
        gains->values = values.data;
    return unless_failed(decoder, change);
}

PB(Gains) *gains_encode(struct arena *arena, const struct gains *gains) {
    PB(Gains) *message = PB_NEW(arena, gains);
    message->edges = indices_encode(arena, gains->edges);
    message->values = array_wrap(arena, PB_TYPE(F32), gains->values, gains->values ? gains->edges.count : 0);
    return message;
}

/* ---- Learning ---- */

static void find_strongest(const struct decoder *decoder, struct arena *arena,
                           const PB(StrongestEdges) *message, struct indices *edges) {
    sk_pathway pathway;
    sk_error error;
    uint32_t *found;
    if (pathway_decode(arena, decoder->graph, message->sources, message->targets, &pathway, decoder->why) &&
        engine_ok(sk_wiring_strongest(&decoder->graph->wiring, &pathway, message->count, &found,
                                      &edges->count, &error),
                  &error, decoder->why)) {
        arena_defer(arena, free, found);
        edges->at = found;
    }
}

struct change *learning_decode(const struct decoder *decoder, const PB(SetLearning) *message) {
    struct change *change =
        change_new(CHANGE_LEARNING, NULL, sizeof(struct learning), decoder->payer, decoder->why);
    if (!change)
        return NULL;
    struct learning *learning = change->learning = arena_record(change->arena, sizeof *learning);
    *learning = (struct learning){.chooses = message->choice_case != 0, .frozen = message->frozen};
    if (!rule_decode(message->rule, &learning->rule, decoder->why))
        return unless_failed(decoder, change);
    if (message->choice_case == PB_ENUM(SET_LEARNING__CHOICE_EDGES))
        edges_decode(decoder, change->arena, message->edges, "the edges", &learning->edges);
    else if (message->choice_case)
        find_strongest(decoder, change->arena, message->strongest, &learning->edges);
    return unless_failed(decoder, change);
}

static PB(SetLearning) *learning_encode(struct arena *arena, const struct learning *learning) {
    PB(SetLearning) *message = PB_NEW(arena, set_learning);
    message->frozen = learning->frozen;
    message->rule = rule_encode(arena, &learning->rule);
    if (learning->chooses) {
        message->choice_case = PB_ENUM(SET_LEARNING__CHOICE_EDGES);
        message->edges = indices_encode(arena, learning->edges);
    }
    return message;
}

/* ---- Readouts ---- */

static bool matrix_decode(const struct decoder *decoder, struct arena *arena, const PB(Readout) *message,
                          sk_readout_spec *spec) {
    struct fault *why = decoder->why;
    struct values weights, bias;
    size_t neurons = spec->neuron_count;
    if (!values_decode(message->weights, TYPE_BIT(F32) | TYPE_BIT(F16) | TYPE_BIT(BF16), "the weights",
                       &weights, why) ||
        !values_decode(message->bias, TYPE_BIT(F32), "the bias", &bias, why))
        return false;
    if (neurons == 0)
        return fail(why, FAULT_INVALID, "the readout has no neurons");
    if (weights.count % neurons)
        return fail(why, FAULT_INVALID, "the readout's %zu weights are not whole rows of %zu neurons",
                    weights.count, neurons);
    if (bias.count && bias.count != weights.count / neurons)
        return fail(why, FAULT_INVALID, "the readout has %zu biases for %zu outputs", bias.count,
                    weights.count / neurons);
    if (!decoder_keep_values(decoder, arena, false, &weights) ||
        !decoder_keep_values(decoder, arena, false, &bias))
        return false;
    spec->matrix = (sk_matrix_spec){.type = weights.count ? weights.type : SK_F32,
                                    .outputs = (uint32_t)(weights.count / neurons),
                                    .weights = weights.data,
                                    .bias = bias.data,
                                    .packed = message->packed};
    return true;
}

/* A definition with no neurons takes them, and its tau, from the one that it replaces. */
struct change *readout_decode(const struct decoder *decoder, const PB(Readout) *message, uint32_t slot) {
    struct change *change =
        change_new(CHANGE_READOUT, message->name, sizeof(struct readout), decoder->payer, decoder->why);
    if (!change)
        return NULL;
    struct readout *readout = change->readout = arena_record(change->arena, sizeof *readout);
    const struct change *previous = decoder->readouts ? decoder->readouts[slot] : NULL;
    struct indices neurons;
    readout->slot = slot;
    readout->spec.tau_ms = message->tau_ms == 0 ? DEFAULT_TAU_MS : message->tau_ms;
    if (previous && !neurons_given(message->neurons)) {
        const sk_readout_spec *old = &previous->readout->spec;
        neurons = (struct indices){
            arena_copy(change->arena, old->neurons, old->neuron_count, sizeof *old->neurons, decoder->why),
            old->neuron_count};
        readout->spec.tau_ms = old->tau_ms;
    } else {
        decoder_keep_neurons(decoder, change->arena, false, message->neurons, &neurons);
    }
    readout->spec.neurons = neurons.at;
    readout->spec.neuron_count = (uint32_t)neurons.count;
    if (!failed(decoder->why))
        matrix_decode(decoder, change->arena, message, &readout->spec);
    return unless_failed(decoder, change);
}

struct change *set_readout_decode(const struct decoder *decoder, const PB(SetReadout) *message) {
    struct fault *why = decoder->why;
    bool defines = message->change_case == PB_ENUM(SET_READOUT__CHANGE_DEFINE);
    int slot = message->change_case
                   ? readout_slot(decoder->readouts, defines ? message->define->name : message->remove)
                   : -1;
    for (int vacant = 0; defines && slot < 0 && vacant < SK_MAX_READOUTS; vacant++)
        if (!decoder->readouts[vacant])
            slot = vacant;
    if (!message->change_case)
        fail(why, FAULT_INVALID, "the request neither defines nor removes a readout");
    else if (!defines && slot < 0)
        fail(why, FAULT_NOT_FOUND, "the network has no readout named '%.255s'", message->remove);
    else if (defines && name_check(message->define->name, "a readout's name", why) && slot < 0)
        fail(why, FAULT_LIMIT, "a network has at most %d readouts", SK_MAX_READOUTS);
    if (failed(why))
        return NULL;
    if (defines)
        return readout_decode(decoder, message->define, (uint32_t)slot);
    struct change *change = change_new(CHANGE_READOUT, message->remove, sizeof(struct readout), NULL, why);
    change->readout = arena_record(change->arena, sizeof *change->readout);
    *change->readout = (struct readout){.slot = (uint32_t)slot, .removed = true};
    return change;
}

PB(Readout) *readout_encode(struct arena *arena, const struct graph *graph, const struct change *change) {
    const sk_readout_spec *spec = &change->readout->spec;
    const sk_matrix_spec *matrix = &spec->matrix;
    PB(Readout) *message = PB_NEW(arena, readout);
    message->name = (char *)change->name;
    message->neurons = neurons_encode(arena, graph, (struct indices){spec->neurons, spec->neuron_count});
    message->tau_ms = spec->tau_ms;
    message->weights = values_encode(
        arena, (struct values){matrix->weights, (size_t)matrix->outputs * spec->neuron_count, matrix->type});
    message->bias = array_wrap(arena, PB_TYPE(F32), matrix->bias, matrix->bias ? matrix->outputs : 0);
    message->packed = matrix->packed;
    return message;
}

/* ---- Resets and clocks ---- */

/* Not charged, since it may be how its owner frees memory. */
struct change *reset_decode(const struct decoder *decoder, const PB(ResetNetwork) *message) {
    struct change *change = change_new(CHANGE_RESET, NULL, 0, NULL, decoder->why);
    change->reset = (struct reset){message->has_seed_case != 0, message->keep_gains, message->clear_inputs,
                                   message->seed};
    return change;
}

struct change *clock_decode(const struct decoder *decoder, const PB(StartClock) *message, double load) {
    struct change *change =
        change_new(CHANGE_CLOCK, NULL, sizeof(struct clock_setting), decoder->payer, decoder->why);
    const PB(StartClock) *own =
        change && message ? message_copy(change->arena, &message->base, decoder->why) : NULL;
    if (!own)
        return unless_failed(decoder, change);
    struct clock_setting *setting = change->clock = arena_record(change->arena, sizeof *setting);
    *setting = (struct clock_setting){.period_steps = own->period_steps,
                                      .silence_ms = own->silence_ms,
                                      .speed = own->speed == 0 ? 1 : own->speed,
                                      .load = load > 0 ? load : 0,
                                      .request = own,
                                      .encode = frame_encode};
    query_decode(decoder, change->arena, own->outputs, &setting->query);
    return unless_failed(decoder, change);
}

PB(StoredClock) *clock_encode(struct arena *arena, const struct change *change) {
    PB(StoredClock) *message = PB_NEW(arena, stored_clock);
    if (change->clock) {
        message->start = (PB(StartClock) *)change->clock->request;
        message->load = change->clock->load;
    }
    return message;
}

/* ---- Any change ---- */

struct change *change_decode(const struct decoder *decoder, const PB(StoredChange) *message) {
    switch (message->change_case) {
    case STORED(TIMED):
        return timed_decode(decoder, message->timed);
    case STORED(STATE):
        return state_decode(decoder, message->state->arrays, message->state->n_arrays,
                            message->state->neurons);
    case STORED(GAINS):
        return gains_decode(decoder, message->gains);
    case STORED(LEARNING):
        return learning_decode(decoder, message->learning);
    case STORED(READOUT):
        return set_readout_decode(decoder, message->readout);
    case STORED(RESET):
        return reset_decode(decoder, message->reset);
    case STORED(CLOCK):
        return clock_decode(decoder, message->clock->start, message->clock->load);
    default:
        fail(decoder->why, FAULT_INVALID, "a stored change is empty");
        return NULL;
    }
}

PB(StoredChange) *change_encode(struct arena *arena, const struct graph *graph, const struct change *change) {
    PB(StoredChange) *message = PB_NEW(arena, stored_change);
    switch (change->kind) {
    case CHANGE_STATE:
        message->change_case = STORED(STATE);
        message->state = PB_NEW(arena, write_state);
        message->state->arrays = state_encode(arena, change->state);
        message->state->n_arrays = change->state->count;
        message->state->neurons =
            change->state->chosen ? neurons_encode(arena, graph, change->state->neurons) : NULL;
        break;
    case CHANGE_GAINS:
        message->change_case = STORED(GAINS);
        message->gains = gains_encode(arena, &change->gains);
        break;
    case CHANGE_LEARNING:
        message->change_case = STORED(LEARNING);
        message->learning = learning_encode(arena, change->learning);
        break;
    case CHANGE_READOUT:
        message->change_case = STORED(READOUT);
        message->readout = PB_NEW(arena, set_readout);
        message->readout->change_case = change->readout->removed ? PB_ENUM(SET_READOUT__CHANGE_REMOVE)
                                                                 : PB_ENUM(SET_READOUT__CHANGE_DEFINE);
        if (change->readout->removed)
            message->readout->remove = (char *)change->name;
        else
            message->readout->define = readout_encode(arena, graph, change);
        break;
    case CHANGE_RESET:
        message->change_case = STORED(RESET);
        message->reset = PB_NEW(arena, reset_network);
        message->reset->has_seed_case = change->reset.has_seed ? PB_ENUM(RESET_NETWORK__HAS_SEED_SEED) : 0;
        message->reset->seed = change->reset.seed;
        message->reset->keep_gains = change->reset.keep_gains;
        message->reset->clear_inputs = change->reset.clear_inputs;
        break;
    case CHANGE_CLOCK:
        message->change_case = STORED(CLOCK);
        message->clock = clock_encode(arena, change);
        break;
    default:
        message->change_case = STORED(TIMED);
        message->timed = timed_encode(arena, graph, change);
    }
    return message;
}
