/* A change is shared by the pending list and an input's slot. It copies all it needs from its request. */
#include "daemon/simulation/simulation.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct change *change_retain(struct change *change) {
    if (change)
        change->references++;
    return change;
}

void change_release(struct change *change) {
    if (!change || --change->references)
        return;
    arena_release(change->arena);
    free(change->wide);
    free(change);
}

bool change_reshapes(const struct change *change) {
    return change->message->change_case == CHANGE(DEFINE) || change->message->change_case == CHANGE(REMOVE);
}

const char *change_name(const struct change *change) {
    const PB(InputChange) *message = change->message;
    if (message->change_case == CHANGE(DEFINE))
        return message->define->name;
    return message->change_case == CHANGE(UPDATE) ? message->update->name : message->remove;
}

static bool copy_definition(const struct simulation *simulation, struct change *change,
                            const PB(Input) *given, struct fault *why) {
    PB(Input) *input = name_check(given->name, "an input's name", why)
                           ? message_copy(change->arena, &given->base, why)
                           : NULL;
    if (!input ||
        !input_parse(change->arena, simulation->graph, &simulation->params, input, &change->input, why))
        return false;
    struct indices neurons = {change->input.neurons, change->input.neuron_count};
    if (input->neurons && input->neurons->by_case == SPIKED__V1__NEURONS__BY_GROUP &&
        !(neurons.at = arena_copy(change->arena, neurons.at, neurons.count, sizeof *neurons.at, why)))
        return false; /* a snapshot may outlive the graph's own copy */
    input->neurons = neurons_message(change->arena, neurons);
    change->message->define = input;
    change->kind = input->kind_case;

    uint64_t step = change->message->at_step;
    for (size_t i = 0; change->input.steps && i < neurons.count; i++)
        if (change->input.steps[i] < step)
            return fail(why, FAULT(LATE),
                        "input '%s' has an event at step %" PRIu64 ", but begins at step %" PRIu64,
                        input->name, change->input.steps[i], step);
    return true;
}

static bool copy_content(const struct simulation *simulation, struct change *change,
                         const PB(InputChange) *given, struct fault *why) {
    PB(InputChange) *message = change->message;
    switch (given->change_case) {
    case CHANGE(DEFINE):
        return copy_definition(simulation, change, given->define, why);
    case CHANGE(UPDATE):
        if (!name_check(given->update->name, "an input's name", why))
            return false;
        message->update = PB_NEW(change->arena, input_update);
        message->update->name = arena_text(change->arena, given->update->name);
        return true;
    case CHANGE(REMOVE):
        if (!name_check(given->remove, "an input's name", why))
            return false;
        message->remove = arena_text(change->arena, given->remove);
        return true;
    case CHANGE(REWARD):
        message->reward = given->reward;
        return isfinite(given->reward) ||
               fail(why, FAULT(INVALID), "the reward is %g, and must be finite", given->reward);
    default:
        return fail(why, FAULT(INVALID), "a change must define, update or remove an input, or be a reward");
    }
}

struct change *change_new(const struct simulation *simulation, const PB(InputChange) *given, uint64_t step,
                          struct fault *why) {
    if (step > SK_MAX_STEP || given->expires_after > SK_MAX_STEP) {
        fail(why, FAULT(LIMIT), "a change's step and its time to expire are at most %" PRIu64, SK_MAX_STEP);
        return NULL;
    }
    struct change *change = new_record(sizeof *change);
    change->references = 1;
    change->arena = arena_new(&simulation->owner->host_memory);
    PB(InputChange) *message = change->message = PB_NEW(change->arena, input_change);
    message->when_case = SPIKED__V1__INPUT_CHANGE__WHEN_AT_STEP;
    message->at_step = step;
    message->change_case = given->change_case;
    message->expires_after = given->expires_after;
    if (arena_charge(change->arena, sizeof *change + arena_bytes(change->arena), why) &&
        copy_content(simulation, change, given, why))
        return change;
    change_release(change);
    return NULL;
}

const double *change_values(struct change *update, struct fault *why) {
    static const double none[1];
    const PB(Array) *values = update->message->update->values;
    size_t count = array_count(values);
    if (!count || values->type == PB_TYPE(F64))
        return count ? array_data(values) : none;
    if (!update->wide && (update->wide = new_array(count, sizeof *update->wide, why)))
        widen(array_data(values), count, update->wide);
    return update->wide;
}

static PB(Array) *update_values(struct arena *arena, const PB(InputUpdate) *given, const PB(Input) *input,
                                struct fault *why) {
    PB(Input__KindCase) kind = input->kind_case;
    if (kind != INPUT_KIND(DRIVE) && kind != INPUT_KIND(PULSE) && kind != INPUT_KIND(VISION) &&
        kind != INPUT_KIND(POISSON))
        fail(why, FAULT(INVALID), "an input of kind '%s' cannot be updated: define it again",
             input_kind_name(input));
    else if (given->content_case == SPIKED__V1__INPUT_UPDATE__CONTENT_IMAGE && kind == INPUT_KIND(VISION))
        return vision_sample(arena, input->vision, given->image, why);
    else if (given->content_case != SPIKED__V1__INPUT_UPDATE__CONTENT_VALUES)
        fail(why, FAULT(INVALID), "the update needs %s", kind == INPUT_KIND(VISION) ? "an image" : "values");
    else if (kind == INPUT_KIND(PULSE) && array_count(given->values) != 1)
        fail(why, FAULT(INVALID), "a pulse has one amount, not %zu", array_count(given->values));
    else if (array_check(given->values, TYPE_BIT(F32) | TYPE_BIT(F64), "the values", why))
        return array_copy(arena, given->values->type, array_data(given->values), array_count(given->values),
                          why);
    return NULL;
}

bool change_bind(const struct simulation *simulation, struct change *update, const PB(InputUpdate) *given,
                 const struct change *definition, struct fault *why) {
    PB(InputUpdate) *message = update->message->update;
    message->content_case = SPIKED__V1__INPUT_UPDATE__CONTENT_VALUES;
    message->values = update_values(update->arena, given, definition->message->define, why);
    update->kind = definition->kind;
    update->input.neuron_count = definition->input.neuron_count;

    sk_input input = definition->input;
    input.value_count = array_count(message->values);
    sk_error error;
    if (!message->values || !(input.values = change_values(update, why)) ||
        !engine_ok(sk_input_check(&simulation->params, simulation->graph->wiring.neurons, &input, &error),
                   &error, why))
        return fail_within(why, "input '%s'", message->name);
    if (update->message->at_step > simulation->step) {
        free(update->wide);
        update->wide = NULL;
    }
    return true;
}
