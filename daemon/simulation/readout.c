#include "daemon/simulation/readout.h"

#include <string.h>

#define DEFAULT_TAU_MS 100

static bool check_shape(const PB(Readout) *readout, size_t neurons, struct fault *why) {
    if (!array_check(readout->weights, TYPE_BIT(F32) | TYPE_BIT(F16) | TYPE_BIT(BF16), "the weights", why) ||
        !array_check(readout->bias, TYPE_BIT(F32), "the bias", why))
        return false;
    size_t weights = array_count(readout->weights), biases = array_count(readout->bias);
    if (neurons == 0)
        return fail(why, FAULT(INVALID), "the readout has no neurons");
    if (weights % neurons)
        return fail(why, FAULT(INVALID), "the readout's %zu weights are not whole rows of %zu neurons",
                    weights, neurons);
    if (biases && biases != weights / neurons)
        return fail(why, FAULT(INVALID), "the readout has %zu biases for %zu outputs", biases,
                    weights / neurons);
    return true;
}

static bool copy_array(struct arena *arena, const PB(Array) *array, PB(Array) **copy, struct fault *why) {
    return !array_data(array) ||
           (*copy = array_copy(arena, array->type, array_data(array), array_count(array), why));
}

static sk_readout_spec engine_form(const PB(Readout) *message) {
    struct indices neurons = neurons_indices(message->neurons);
    PB(DataType) type = message->weights ? message->weights->type : PB_TYPE(F32);
    return (sk_readout_spec){
        .neurons = neurons.at,
        .neuron_count = (uint32_t)neurons.count,
        .tau_ms = message->tau_ms,
        .matrix = {.type = type == PB_TYPE(F32) ? SK_F32 : (type == PB_TYPE(F16) ? SK_F16 : SK_BF16),
                   .outputs = (uint32_t)(array_count(message->weights) / neurons.count),
                   .weights = array_data(message->weights),
                   .bias = array_data(message->bias),
                   .packed = message->packed},
    };
}

bool readout_parse(const struct graph *graph, sk_account *account, const PB(Readout) *given,
                   const struct readout *previous, struct readout *readout, struct fault *why) {
    bool inherits = previous && (!given->neurons || !given->neurons->by_case);
    const PB(Readout) *source = inherits ? previous->message : given;
    struct arena *arena = arena_new(account);
    PB(Readout) *message = PB_NEW(arena, readout);
    message->name = arena_text(arena, given->name);
    message->tau_ms = source->tau_ms == 0 ? DEFAULT_TAU_MS : source->tau_ms;
    message->packed = given->packed;
    if (!(message->neurons = neurons_copy(arena, graph, source->neurons, why)) ||
        !check_shape(given, neurons_indices(message->neurons).count, why) ||
        !copy_array(arena, given->weights, &message->weights, why) ||
        !copy_array(arena, given->bias, &message->bias, why)) {
        arena_release(arena);
        return false;
    }
    *readout = (struct readout){.arena = arena, .message = message, .spec = engine_form(message)};
    return true;
}

int readout_slot(const struct readout *readouts, const char *name) {
    for (int slot = 0; slot < SK_MAX_READOUTS; slot++)
        if (readouts[slot].arena && strcmp(readouts[slot].message->name, name) == 0)
            return slot;
    return -1;
}
