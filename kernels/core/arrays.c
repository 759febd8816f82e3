/* A network's arrays by name: the one list that reading, writing, forking and saving all follow. */
#include <stdio.h>
#include <string.h>

#include "kernels/core/network.h"

#define MAX_ARRAYS (SK_MAX_STATE_ARRAYS + 5 + SK_MAX_READOUTS)
#define MAX_RATE_HZ 1e20 /* leaves room for a readout's sums */

typedef struct {
    sk_array_info info;
    const sk_buffer *buffer;
    double limit;
} array;

static array make(const char *name, sk_type type, size_t count, const sk_buffer *buffer, double limit) {
    array made = {.info = {.type = type, .count = count}, .buffer = buffer, .limit = limit};
    snprintf(made.info.name, sizeof made.info.name, "%s", name);
    return made;
}

/* The model's own arrays come first. */
static size_t list_arrays(const sk_network *network, array *arrays) {
    size_t count = 0, neurons = network->graph->wiring.neurons;
    for (; count < network->state_count; count++) {
        const sk_state_spec *spec = &network->state_specs[count];
        arrays[count] =
            make(spec->name, spec->type, neurons * spec->planes, &network->state[count], spec->limit);
        arrays[count].info.per_neuron = spec->planes == 1;
    }
    const sk_gains *gains = &network->gains;
    if (gains->count) {
        arrays[count++] = make("gains", SK_F32, gains->count, &gains->values, SK_MAX_MAGNITUDE);
        arrays[count++] = make("first_gains", SK_F32, gains->count, &gains->first, SK_MAX_MAGNITUDE);
    }
    const sk_learning *learning = &network->learning;
    if (learning->count) {
        uint32_t window = learning->rule.window;
        arrays[count++] = make("traces", SK_F32, learning->count, &learning->traces, SK_MAX_MAGNITUDE);
        arrays[count++] = make("source_ages", SK_U32, learning->count, &learning->source_ages, window);
        arrays[count++] = make("target_ages", SK_U32, learning->count, &learning->target_ages, window);
    }
    for (unsigned slot = 0; slot < SK_MAX_READOUTS; slot++) {
        const sk_readout *readout = &network->readouts[slot];
        if (!readout->neuron_count)
            continue;
        char name[16];
        snprintf(name, sizeof name, "rates.%u", slot);
        arrays[count++] = make(name, SK_F32, readout->neuron_count, &readout->rates, MAX_RATE_HZ);
    }
    return count;
}

static sk_status find(const sk_network *network, const char *name, array *found, size_t *index,
                      sk_error *error) {
    array arrays[MAX_ARRAYS];
    size_t count = list_arrays(network, arrays);
    for (*index = 0; *index < count; ++*index) {
        *found = arrays[*index];
        if (strcmp(found->info.name, name) == 0)
            return SK_OK;
    }
    return sk_fail(error, SK_INVALID, "this %s network has no state array of that name",
                   network->model->name);
}

/* The array without its buffer's padding. */
static sk_buffer contents(const array *found) {
    sk_buffer part = *found->buffer;
    part.bytes = found->info.count * sk_type_size(found->info.type);
    return part;
}

static sk_status find_and_check(const sk_network *network, const char *name, const void *values, size_t count,
                                array *found, sk_error *error) {
    size_t index;
    SK_TRY(find(network, name, found, &index, error));
    if (count != found->info.count)
        return sk_fail(error, SK_INVALID, "%s has %zu values, not %zu", name, found->info.count, count);
    SK_TRY(sk_check_values(name, found->info.type, values, count, found->limit, error));
    if (index >= network->state_count || !network->model->check_state)
        return SK_OK;
    return network->model->check_state(&network->constants, index, values, network->graph->wiring.neurons,
                                       error);
}

bool sk_network_array(const sk_network *network, size_t index, sk_array_info *info) {
    array arrays[MAX_ARRAYS];
    if (index >= list_arrays(network, arrays))
        return false;
    *info = arrays[index].info;
    return true;
}

sk_status sk_network_read(sk_network *network, const char *name, void *values, sk_error *error) {
    array found;
    size_t index;
    SK_TRY(find(network, name, &found, &index, error));
    sk_buffer part = contents(&found);
    sk_network_write_back(network);
    return sk_buffer_read(&part, values, error);
}

sk_status sk_network_check_array(const sk_network *network, const char *name, const void *values,
                                 size_t count, sk_error *error) {
    array found;
    return find_and_check(network, name, values, count, &found, error);
}

sk_status sk_network_write(sk_network *network, const char *name, const void *values, size_t count,
                           sk_error *error) {
    array found;
    SK_TRY(find_and_check(network, name, values, count, &found, error));
    sk_buffer part = contents(&found);
    sk_network_write_back(network);
    network->state_version++;
    return sk_buffer_write(&part, values, error);
}
