#include "daemon/codec/change.h"

#include <inttypes.h>
#include <math.h>

#define CHANGE(kind) SPIKED__V1__INPUT_CHANGE__CHANGE_##kind
#define KIND(kind) SPIKED__V1__INPUT__KIND_##kind
#define REALS (TYPE_BIT(F32) | TYPE_BIT(F64))

bool decoder_keep(const struct decoder *decoder, struct arena *arena, bool due, const void **data,
                  size_t bytes) {
    enum { MOST_WASTE = 8 };
    if (decoder->borrows || !bytes)
        return true;
    size_t whole = decoder->source ? arena_bytes(decoder->source) : 0;
    if (!decoder->source || !due || (whole > LOOP_BYTES && whole > MOST_WASTE * bytes))
        return (*data = arena_copy(arena, *data, bytes, 1, decoder->why)) != NULL;
    arena_keep(arena, decoder->source);
    return true;
}

bool decoder_keep_values(const struct decoder *decoder, struct arena *arena, bool due,
                         struct values *values) {
    return decoder_keep(decoder, arena, due, &values->data, values->count * sk_type_size(values->type));
}

/* A group is copied, so that the change is charged what it will take to store. */
bool decoder_keep_neurons(const struct decoder *decoder, struct arena *arena, bool due,
                          const PB(Neurons) *message, struct indices *neurons) {
    if (!neurons_decode(arena, decoder->graph, message, neurons, decoder->why))
        return false;
    bool in_message = neurons->count && message->by_case == PB_ENUM(NEURONS__BY_INDICES) &&
                      message->indices->type == PB_TYPE(U32);
    bool in_group = neurons->count && message->by_case == PB_ENUM(NEURONS__BY_GROUP) &&
                    neurons->at != decoder->graph->all;
    return !(in_message || in_group) ||
           decoder_keep(decoder, arena, due && in_message, (const void **)&neurons->at,
                        neurons->count * sizeof *neurons->at);
}

/* ---- Definitions ---- */

static bool image_decode(struct arena *arena, const PB(Image) *message, struct image **image,
                         struct fault *why) {
    *image = arena_record(arena, sizeof **image);
    **image =
        (struct image){.width = message->width, .height = message->height, .channels = message->channels};
    return values_decode(message->pixels, TYPE_BIT(U8) | TYPE_BIT(F32), "the pixels", &(*image)->pixels, why);
}

static bool vision_decode(const struct decoder *decoder, struct arena *arena, bool due,
                          const PB(Vision) *message, struct definition *definition) {
    struct vision *vision = arena_record(arena, sizeof *vision);
    struct image *image = NULL;
    struct fault *why = decoder->why;
    if (message->image && (!image_decode(arena, message->image, &image, why) ||
                           !decoder_keep_values(decoder, arena, due, &image->pixels)))
        return false;
    *vision = (struct vision){.gain = message->gain, .image = image};
    definition->vision = vision;
    return values_decode(message->x, TYPE_BIT(F32), "x", &vision->x, why) &&
           values_decode(message->y, TYPE_BIT(F32), "y", &vision->y, why) &&
           values_decode(message->left_eye, TYPE_BIT(U8), "left_eye", &vision->left_eye, why) &&
           decoder_keep_values(decoder, arena, due, &vision->x) &&
           decoder_keep_values(decoder, arena, due, &vision->y) &&
           decoder_keep_values(decoder, arena, due, &vision->left_eye);
}

static bool events_decode(const struct decoder *decoder, struct arena *arena, bool due,
                          const PB(Events) *events, sk_input *input) {
    if (!array_check(events->steps, TYPE_BIT(U64), "the events' steps", decoder->why))
        return false;
    if (array_count(events->steps) != input->neuron_count)
        return fail(decoder->why, FAULT_INVALID, "the events have %zu steps for %zu neurons",
                    array_count(events->steps), input->neuron_count);
    input->steps = array_data(events->steps);
    return decoder_keep(decoder, arena, due, (const void **)&input->steps,
                        input->neuron_count * sizeof *input->steps);
}

static bool kind_decode(const struct decoder *decoder, struct arena *arena, bool due,
                        const PB(Input) *message, struct definition *definition) {
    static const sk_input_kind engine_kinds[] = {SK_DRIVE,   SK_DRIVE,  SK_DRIVE,   SK_NOISE,
                                                 SK_POISSON, SK_EVENTS, SK_SILENCE, SK_REFRACTORY};
    _Static_assert(KIND(REFRACTORY) - KIND(DRIVE) == INPUT_REFRACTORY,
                   "the kinds are in the protocol's order");
    sk_input *input = &definition->input;
    const PB(Array) *array = NULL;
    struct values values = {.type = SK_F64};
    switch (message->kind_case) {
    case KIND(DRIVE):
        definition->has_origin = message->drive->has_origin_case;
        input->origin = message->drive->origin;
        input->frame_steps = message->drive->frame_steps;
        array = message->drive->values;
        break;
    case KIND(PULSE):
        definition->has_origin = message->pulse->has_origin_case;
        input->origin = message->pulse->origin;
        input->period = message->pulse->period;
        input->on_steps = message->pulse->on_steps;
        values = (struct values){&message->pulse->amount, 1, SK_F64};
        break;
    case KIND(VISION):
        if (!vision_decode(decoder, arena, due, message->vision, definition))
            return false;
        break;
    case KIND(NOISE):
        input->kicks = message->noise->kicks;
        values = (struct values){&message->noise->kick, 1, SK_F64};
        break;
    case KIND(POISSON):
        input->waives_refractory = message->poisson->waives_refractory;
        array = message->poisson->rates_hz;
        break;
    case KIND(EVENTS):
        array = message->events->amounts;
        if (!events_decode(decoder, arena, due, message->events, input))
            return false;
        break;
    case KIND(SILENCE):
        break;
    case KIND(REFRACTORY):
        array = message->refractory->periods_ms;
        break;
    default:
        return fail(decoder->why, FAULT_INVALID, "it has no kind");
    }
    if ((array && !values_decode(array, REALS, "the values", &values, decoder->why)) ||
        !decoder_keep_values(decoder, arena, due, &values))
        return false;
    definition->kind = (enum input_kind)(message->kind_case - KIND(DRIVE));
    input->kind = engine_kinds[definition->kind];
    input->values = values.data;
    input->value_count = values.count;
    input->value_type = values.type;
    return true;
}

bool definition_decode(const struct decoder *decoder, struct arena *arena, bool due, const PB(Input) *message,
                       struct definition *definition) {
    struct indices neurons = {0};
    bool named = message->kind_case == KIND(NOISE) ||
                 (neurons_given(message->neurons)
                      ? decoder_keep_neurons(decoder, arena, due, message->neurons, &neurons)
                      : fail(decoder->why, FAULT_INVALID, "it names no neurons"));
    *definition = (struct definition){.input = {.neurons = neurons.at, .neuron_count = neurons.count}};
    struct input_rules rules = decoder_rules(decoder);
    return (named && kind_decode(decoder, arena, due, message, definition) &&
            definition_complete(arena, definition, &rules, decoder->why)) ||
           fail_within(decoder->why, "input '%.255s'", message->name);
}

static PB(Vision) *vision_encode(struct arena *arena, const struct vision *vision) {
    PB(Vision) *message = PB_NEW(arena, vision);
    message->x = values_encode(arena, vision->x);
    message->y = values_encode(arena, vision->y);
    message->left_eye = values_encode(arena, vision->left_eye);
    message->gain = vision->gain;
    if (vision->image) {
        PB(Image) *image = message->image = PB_NEW(arena, image);
        image->width = vision->image->width;
        image->height = vision->image->height;
        image->channels = vision->image->channels;
        image->pixels = values_encode(arena, vision->image->pixels);
    }
    return message;
}

static PB(Input) *definition_encode(struct arena *arena, const struct graph *graph,
                                    const struct change *change) {
    const struct definition *definition = change->definition;
    const sk_input *input = &definition->input;
    PB(Array) *values =
        values_encode(arena, (struct values){input->values, input->value_count, input->value_type});
    PB(Input) *message = PB_NEW(arena, input);
    message->name = (char *)change->name;
    message->neurons = neurons_encode(arena, graph, (struct indices){input->neurons, input->neuron_count});
    message->kind_case = KIND(DRIVE) + definition->kind;
    switch (definition->kind) {
    case INPUT_DRIVE:
        message->drive = PB_NEW(arena, drive);
        message->drive->values = values;
        message->drive->frame_steps = input->frame_steps;
        message->drive->has_origin_case = definition->has_origin ? PB_ENUM(DRIVE__HAS_ORIGIN_ORIGIN) : 0;
        message->drive->origin = input->origin;
        break;
    case INPUT_PULSE:
        message->pulse = PB_NEW(arena, pulse);
        message->pulse->amount = *(const double *)input->values;
        message->pulse->period = input->period;
        message->pulse->on_steps = input->on_steps;
        message->pulse->has_origin_case = definition->has_origin ? PB_ENUM(PULSE__HAS_ORIGIN_ORIGIN) : 0;
        message->pulse->origin = input->origin;
        break;
    case INPUT_VISION:
        message->vision = vision_encode(arena, definition->vision);
        break;
    case INPUT_NOISE:
        message->noise = PB_NEW(arena, noise);
        message->noise->kicks = input->kicks;
        message->noise->kick = *(const double *)input->values;
        break;
    case INPUT_POISSON:
        message->poisson = PB_NEW(arena, poisson);
        message->poisson->rates_hz = values;
        message->poisson->waives_refractory = input->waives_refractory;
        break;
    case INPUT_EVENTS:
        message->events = PB_NEW(arena, events);
        message->events->steps = array_wrap(arena, PB_TYPE(U64), input->steps, input->neuron_count);
        message->events->amounts = values;
        break;
    case INPUT_SILENCE:
        message->silence = PB_NEW(arena, silence);
        break;
    case INPUT_REFRACTORY:
        message->refractory = PB_NEW(arena, refractory);
        message->refractory->periods_ms = values;
        break;
    }
    return message;
}

/* ---- Changes ---- */

static bool update_decode(const struct decoder *decoder, struct change *change, bool due,
                          const PB(InputUpdate) *message) {
    static const double none[1];
    struct update *update = &change->update;
    if (message->content_case == PB_ENUM(INPUT_UPDATE__CONTENT_IMAGE))
        return image_decode(change->arena, message->image, (struct image **)&update->image, decoder->why);
    if (!message->content_case)
        return true; /* what it lacks depends on the input */
    if (!values_decode(message->values, REALS, "the values", &update->values, decoder->why))
        return false;
    if (!update->values.count)
        update->values.data = none;
    return decoder_keep_values(decoder, change->arena, due, &update->values);
}

static struct change *begin_timed(const struct decoder *decoder, const PB(InputChange) *message) {
    enum { FEW_VALUES_BYTES = 32 };
    struct fault *why = decoder->why;
    if (!message->change_case)
        fail(why, FAULT_INVALID, "a change must define, update or remove an input, or be a reward");
    else if (message->at_step > SK_MAX_STEP || message->expires_after > SK_MAX_STEP)
        fail(why, FAULT_LIMIT, "a change's step and its time to expire are at most %" PRIu64, SK_MAX_STEP);
    else if (message->change_case == CHANGE(REWARD) && !isfinite(message->reward))
        fail(why, FAULT_INVALID, "the reward is %g, and must be finite", message->reward);
    else if (message->change_case == CHANGE(REWARD))
        return change_new(CHANGE_REWARD, NULL, 0, decoder->payer, why);
    else if (message->change_case == CHANGE(DEFINE) &&
             name_check(message->define->name, "an input's name", why))
        return change_new(CHANGE_DEFINE, message->define->name,
                          sizeof(struct definition) + 2 * FEW_VALUES_BYTES, decoder->payer, why);
    else if (message->change_case == CHANGE(UPDATE) &&
             name_check(message->update->name, "an input's name", why))
        return change_new(CHANGE_UPDATE, message->update->name, FEW_VALUES_BYTES, decoder->payer, why);
    else if (message->change_case == CHANGE(REMOVE) && name_check(message->remove, "an input's name", why))
        return change_new(CHANGE_REMOVE, message->remove, 0, decoder->payer, why);
    return NULL;
}

struct change *timed_decode(const struct decoder *decoder, const PB(InputChange) *message) {
    struct change *change = begin_timed(decoder, message);
    if (!change)
        return NULL;
    change->step = message->when_case ? message->at_step : NEVER;
    change->expires_after = message->expires_after;
    bool due = !message->when_case || message->at_step <= decoder->step, decoded = true;
    if (change->kind == CHANGE_REWARD)
        change->reward = message->reward;
    else if (change->kind == CHANGE_DEFINE)
        decoded =
            definition_decode(decoder, change->arena, due, message->define,
                              change->definition = arena_record(change->arena, sizeof *change->definition));
    else if (change->kind == CHANGE_UPDATE)
        decoded = update_decode(decoder, change, due, message->update) ||
                  fail_within(decoder->why, "input '%s'", change->name);
    if (decoded)
        return change;
    change_release(change);
    return NULL;
}

struct changes *timed_list_decode(const struct decoder *decoder, struct arena *arena,
                                  PB(InputChange) *const *messages, size_t count) {
    struct changes *changes = changes_new(arena, count, decoder->why);
    for (; changes && changes->count < count; changes->count++)
        if (!(changes->at[changes->count] = timed_decode(decoder, messages[changes->count])))
            return NULL;
    return changes;
}

enum effort timed_list_effort(const struct graph *graph, PB(InputChange) *const *messages, size_t count) {
    enum { ENTRIES_PER_CHANGE = 64, BYTES_PER_ENTRY = 16 };
    size_t entries = count * ENTRIES_PER_CHANGE;
    for (size_t i = 0; i < count && entries <= LOOP_ENTRIES; i++) {
        const PB(InputChange) *message = messages[i];
        if (message->change_case == CHANGE(DEFINE))
            entries += neurons_count(graph, message->define->neurons) +
                       protobuf_c_message_get_packed_size(&message->base) / BYTES_PER_ENTRY;
        else if (message->change_case == CHANGE(UPDATE) && message->when_case &&
                 message->update->content_case == PB_ENUM(INPUT_UPDATE__CONTENT_VALUES))
            entries += message->update->values->data.len / (4 * BYTES_PER_ENTRY);
    }
    return effort_if(entries > LOOP_ENTRIES);
}

PB(InputChange) *timed_encode(struct arena *arena, const struct graph *graph, const struct change *change) {
    PB(InputChange) *message = PB_NEW(arena, input_change);
    message->when_case = PB_ENUM(INPUT_CHANGE__WHEN_AT_STEP);
    message->at_step = change->step;
    message->expires_after = change->expires_after;
    if (change->kind == CHANGE_DEFINE) {
        message->change_case = CHANGE(DEFINE);
        message->define = definition_encode(arena, graph, change);
    } else if (change->kind == CHANGE_UPDATE) {
        message->change_case = CHANGE(UPDATE);
        message->update = PB_NEW(arena, input_update);
        message->update->name = (char *)change->name;
        message->update->content_case = PB_ENUM(INPUT_UPDATE__CONTENT_VALUES);
        message->update->values = values_encode(arena, change->update.values);
    } else if (change->kind == CHANGE_REMOVE) {
        message->change_case = CHANGE(REMOVE);
        message->remove = (char *)change->name;
    } else {
        message->change_case = CHANGE(REWARD);
        message->reward = change->reward;
    }
    return message;
}
