/* A network's table of fields, which allocation, reset, reading, writing, forks and snapshots all follow. */
#include "kernels/runtime/network.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/model/general/described.h"

#define MAX_RATE_HZ 1e20 /* leaves room for a readout's sums */
#define STORED (SK_READ | SK_WRITE | SK_SAVE)

enum { GAINS, FIRST_GAINS, TRACES, SOURCE_AGES, TARGET_AGES, RATES, SHARED_FIELDS = RATES + SK_MAX_READOUTS };

#define ROW(name_, unit_, type_, by, ...)                                                           \
    {                                                                                               \
        .name = name_, .unit = unit_, .type = type_, .indexed_by = by, .planes = 1, .uses = STORED, \
        __VA_ARGS__                                                                                 \
    }
#define RATES_ROW(slot) ROW("rates." #slot, "Hz", SK_F32, SK_BY_READOUT_NEURON, .limit = MAX_RATE_HZ)

/* These follow the model's own, where the network has them. */
static const sk_field shared_fields[SHARED_FIELDS] = {
    ROW("gains", "", SK_F32, SK_BY_GAIN_EDGE, .limit = SK_MAX_MAGNITUDE, .first = SK_FIRST_AS_SET),
    ROW("first_gains", "", SK_F32, SK_BY_GAIN_EDGE, .limit = SK_MAX_MAGNITUDE, .first = SK_FIRST_AS_SET,
        .constant = true),
    ROW("traces", "", SK_F32, SK_BY_LEARNING_EDGE, .limit = SK_MAX_MAGNITUDE),
    ROW("source_ages", "steps", SK_U32, SK_BY_LEARNING_EDGE, .limit = 0), /* the limit is the rule's window */
    ROW("target_ages", "steps", SK_U32, SK_BY_LEARNING_EDGE, .limit = 0),
    // clang-format off
    RATES_ROW(0), RATES_ROW(1), RATES_ROW(2), RATES_ROW(3), RATES_ROW(4), RATES_ROW(5), RATES_ROW(6),
    RATES_ROW(7), RATES_ROW(8), RATES_ROW(9), RATES_ROW(10), RATES_ROW(11), RATES_ROW(12), RATES_ROW(13),
    RATES_ROW(14), RATES_ROW(15),
    // clang-format on
};

_Static_assert(SK_MAX_READOUTS == 16, "each readout has a row");

typedef struct {
    sk_field info;
    size_t index;
    sk_buffer *buffer;
    const sk_named_array *described; /* in place of the buffer */
} row;

/* The row of any field that the network could have; its count is 0 if it has not. False past the last. */
static bool row_at(const sk_network *readable, size_t index, row *found) {
    sk_network *network = (sk_network *)readable;
    size_t own = network->model->field_count, shared = index - own;
    if (index < own) {
        *found = (row){
            sk_model_field_at(network->model, &network->constants, network->graph->wiring.neurons, index),
            index, &network->fields[index], NULL};
        return true;
    }
    if (shared >= SHARED_FIELDS)
        return false;
    sk_learning *learning = &network->learning;
    sk_buffer *buffers[] = {&network->gains.values, &network->gains.first, &learning->traces,
                            &learning->source_ages, &learning->target_ages};
    *found = (row){shared_fields[shared], index,
                   shared < RATES ? buffers[shared] : &network->readouts[shared - RATES].rates, NULL};
    found->info.count = shared < TRACES  ? network->gains.count
                        : shared < RATES ? learning->count
                                         : network->readouts[shared - RATES].neuron_count;
    if (shared == SOURCE_AGES || shared == TARGET_AGES)
        found->info.limit = learning->rule.window;
    return true;
}

bool sk_network_field(const sk_network *network, size_t index, sk_field *field) {
    const sk_program *program = network->params.program;
    if (program && index < program->array_count) {
        *field = sk_instance_field(network->instance, &program->arrays[index]);
        return true;
    }
    index -= program ? program->array_count : 0;
    row found;
    for (size_t at = sk_min(index, network->model->field_count), seen = at; row_at(network, at, &found);
         at++) {
        *field = found.info;
        if (field->count && seen++ == index)
            return true;
    }
    return false;
}

static size_t bytes_of(const sk_field *field) {
    return field->uses & SK_SAVE ? field->count * sk_type_size(field->type) : 0;
}

/* ---- The model's own fields, from creation to destruction ---- */

sk_status sk_fields_create(sk_network *network, sk_error *error) {
    size_t own = network->model->field_count;
    if (!(network->fields = calloc(own, sizeof *network->fields)))
        return sk_fail_host_memory(error, "a network");
    row field;
    for (size_t index = 0; index < own && row_at(network, index, &field); index++)
        SK_TRY(sk_network_buffer(network, NULL, bytes_of(&field.info), field.buffer, error));
    return SK_OK;
}

void sk_fields_free(sk_network *network) {
    for (size_t index = 0; network->fields && index < network->model->field_count; index++)
        sk_buffer_free(&network->fields[index]);
    free(network->fields);
}

static bool is_computed(const sk_network *network, const row *field) {
    return field->info.first == SK_FIRST_COMPUTED &&
           !sk_firsts_cover(&network->firsts, (uint32_t)field->index);
}

/* `room` holds any computed field. The model's own fields are cleared together, since each wait for a GPU
 * would add to the time of a trial. */
static sk_status write_first_values(sk_network *network, uint64_t seed, bool keep_gains, void *room,
                                    sk_error *error) {
    sk_device *device = network->graph->device;
    size_t own = network->model->field_count;
    SK_TRY(network->instance ? sk_instance_reset(network->instance, seed, keep_gains, error)
                             : device->backend->clear(device, network->fields, own, error));
    row field;
    for (size_t index = 0; row_at(network, index, &field); index++) {
        const void *values = NULL;
        if (is_computed(network, &field)) {
            network->model->compute_first(&network->constants, index, seed, room, field.info.count);
            values = room;
        } else if (field.info.first == SK_FIRST_AS_SET) {
            if (keep_gains || field.info.constant)
                continue;
            values = network->gains.first.data;
        }
        if (values || index >= own)
            SK_TRY(sk_buffer_write(field.buffer, values, error));
        if (index < own)
            SK_TRY(sk_firsts_apply(&network->firsts, (uint32_t)index, field.buffer, error));
    }
    return SK_OK;
}

sk_status sk_fields_reset(sk_network *network, uint64_t seed, bool keep_gains, sk_error *error) {
    size_t most = 1;
    row field;
    for (size_t index = 0; row_at(network, index, &field); index++)
        most = is_computed(network, &field) ? sk_max(most, bytes_of(&field.info)) : most;
    void *room = malloc(most);
    if (!room)
        return sk_fail_host_memory(error, "first values");
    network->state_version++; /* the old state is not worth writing back */
    sk_status status = write_first_values(network, seed, keep_gains, room, error);
    free(room);
    return status;
}

/* ---- Reading and writing ---- */

static bool find_row(const sk_network *network, const char *name, row *found) {
    const sk_named_array *array = network->instance ? sk_program_find(network->params.program, name) : NULL;
    if (array) {
        *found = (row){.info = sk_instance_field(network->instance, array), .described = array};
        return true;
    }
    for (size_t index = 0; row_at(network, index, found); index++)
        if (bytes_of(&found->info) && strcmp(found->info.name, name) == 0)
            return true;
    return false;
}

bool sk_network_find_field(const sk_network *network, const char *name, sk_field *field) {
    row found;
    bool has = find_row(network, name, &found);
    if (has)
        *field = found.info;
    return has;
}

static sk_status find(const sk_network *network, const char *name, size_t offset, size_t count, row *found,
                      sk_error *error) {
    if (!find_row(network, name, found))
        return sk_fail(error, SK_INVALID, "this %s network stores no field of that name",
                       network->model->name);
    size_t all = found->info.count;
    if (offset > all || count > all - offset)
        return sk_fail(error, SK_INVALID, "%.160s has %zu values, so not %zu from place %zu", name, all,
                       count, offset);
    return SK_OK;
}

static sk_buffer range_of(const row *field, size_t offset, size_t count) {
    size_t size = sk_type_size(field->info.type);
    return sk_buffer_part(field->buffer, offset * size, count * size);
}

static sk_status find_and_check(const sk_network *network, const char *name, size_t offset, size_t count,
                                const void *values, row *found, sk_error *error) {
    SK_TRY(find(network, name, offset, count, found, error));
    if (found->described)
        return sk_instance_check_values(network->instance, found->described, offset, count, values, error);
    return sk_model_check_values(network->model, &network->constants, found->index, &found->info, offset,
                                 count, values, error);
}

sk_status sk_network_read(sk_network *network, const char *name, size_t offset, size_t count, void *values,
                          sk_error *error) {
    row found;
    SK_TRY(find(network, name, offset, count, &found, error));
    if (found.described)
        return sk_instance_read(network->instance, found.described, offset, count, values, error);
    sk_buffer part = range_of(&found, offset, count);
    sk_network_write_back(network);
    return sk_buffer_read(&part, values, error);
}

sk_status sk_network_check_values(const sk_network *network, const char *name, size_t offset, size_t count,
                                  const void *values, sk_error *error) {
    row found;
    return find_and_check(network, name, offset, count, values, &found, error);
}

sk_status sk_network_write(sk_network *network, const char *name, size_t offset, size_t count,
                           const void *values, sk_error *error) {
    row found;
    SK_TRY(find_and_check(network, name, offset, count, values, &found, error));
    if (found.described)
        return sk_instance_write(network->instance, found.described, offset, count, values, error);
    sk_buffer part = range_of(&found, offset, count);
    sk_network_write_back(network);
    network->state_version += !network->instance;
    return sk_buffer_write(&part, values, error);
}

void sk_network_begin_writes(sk_network *network, bool restoring) {
    if (network->instance) {
        network->instance->groups_writes = true;
        network->instance->is_restoring = restoring;
    }
}

sk_status sk_network_end_writes(sk_network *network, sk_error *error) {
    return network->instance ? sk_instance_end_writes(network->instance, error) : SK_OK;
}
