/* From an Input message to the engine's form of it. */
#include "daemon/simulation/inputs.h"

const char *input_kind_name(const PB(Input) *message) {
    return protobuf_c_message_descriptor_get_field(PB_DESCRIPTOR(input), message->kind_case)->name;
}

bool input_totals_check(size_t entries, size_t values, struct fault *why) {
    return (entries <= SK_MAX_INPUT_ENTRIES && values <= SK_MAX_INPUT_VALUES) ||
           fail(why, FAULT(LIMIT),
                "the inputs would have %zu neurons and events and %zu values, and the limits are %u and %u",
                entries, values, SK_MAX_INPUT_ENTRIES, SK_MAX_INPUT_VALUES);
}

static bool parse_events(const PB(Events) *events, sk_input *input, struct fault *why) {
    if (!array_check(events->steps, TYPE_BIT(U64), "the events' steps", why))
        return false;
    input->steps = array_data(events->steps);
    return array_count(events->steps) == input->neuron_count ||
           fail(why, FAULT(INVALID), "the events have %zu steps for %zu neurons", array_count(events->steps),
                input->neuron_count);
}

static bool parse_kind(struct arena *arena, const PB(Input) *message, sk_input *input, struct fault *why) {
    const PB(Array) *values = NULL;
    switch (message->kind_case) {
    case INPUT_KIND(DRIVE):
        input->kind = SK_DRIVE;
        input->origin = message->drive->origin;
        input->frame_steps = message->drive->frame_steps;
        values = message->drive->values;
        break;
    case INPUT_KIND(PULSE):
        input->kind = SK_DRIVE;
        input->origin = message->pulse->origin;
        input->period = message->pulse->period;
        input->on_steps = message->pulse->on_steps;
        values = array_wrap(arena, PB_TYPE(F64), &message->pulse->amount, 1);
        break;
    case INPUT_KIND(VISION):
        input->kind = SK_DRIVE;
        if (!vision_check(message->vision, input->neuron_count, why) ||
            !(values = vision_sample(arena, message->vision, message->vision->image, why)))
            return false;
        break;
    case INPUT_KIND(NOISE):
        input->kind = SK_NOISE;
        input->kicks = message->noise->kicks;
        values = array_wrap(arena, PB_TYPE(F64), &message->noise->kick, 1);
        break;
    case INPUT_KIND(POISSON):
        input->kind = SK_POISSON;
        input->waives_refractory = message->poisson->waives_refractory;
        values = message->poisson->rates_hz;
        break;
    case INPUT_KIND(EVENTS):
        input->kind = SK_EVENTS;
        values = message->events->amounts;
        if (!parse_events(message->events, input, why))
            return false;
        break;
    case INPUT_KIND(SILENCE):
        input->kind = SK_SILENCE;
        break;
    case INPUT_KIND(REFRACTORY):
        input->kind = SK_REFRACTORY;
        values = message->refractory->periods_ms;
        break;
    default:
        return fail(why, FAULT(INVALID), "it has no kind");
    }
    return array_doubles(arena, values, "the values", &input->values, &input->value_count, why);
}

bool input_parse(struct arena *arena, const struct graph *graph, const sk_params *params,
                 const PB(Input) *message, sk_input *input, struct fault *why) {
    struct indices neurons = {0};
    sk_error error;
    bool parsed = message->kind_case == INPUT_KIND(NOISE) ||
                  (message->neurons && message->neurons->by_case
                       ? neurons_resolve(arena, graph, message->neurons, &neurons, why)
                       : fail(why, FAULT(INVALID), "it names no neurons"));
    *input = (sk_input){.neurons = neurons.at, .neuron_count = neurons.count};
    return (parsed && parse_kind(arena, message, input, why) &&
            engine_ok(sk_input_check(params, graph->wiring.neurons, input, &error), &error, why)) ||
           fail_within(why, "input '%.255s'", message->name);
}
