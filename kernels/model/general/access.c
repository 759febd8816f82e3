/* Reading and writing a described network's arrays. */
#include <stdlib.h>

#include "kernels/compile/operations.h"
#include "kernels/model/general/described.h"

static sk_field history_row(const sk_instance *instance, uint32_t event) {
    const sk_population *population =
        &instance->program->populations[instance->program->events[event].population];
    uint32_t planes = (uint32_t)sk_ceil_div(instance->histories[event].depth, 32);
    return (sk_field){.type = SK_U32,
                      .indexed_by = SK_BY_NEURON,
                      .first_index = population->first_neuron,
                      .neurons = population->neurons,
                      .planes = planes,
                      .count = (size_t)planes * population->count,
                      .limit = UINT32_MAX,
                      .uses = SK_READ | SK_WRITE | SK_SAVE};
}

sk_field sk_instance_field(const sk_instance *instance, const sk_named_array *array) {
    sk_field row = {.type = SK_U32, .indexed_by = SK_BY_EDGE, .planes = 1, .constant = true, .uses = SK_READ};
    if (array->kind == SK_ARRAY_FIELD || array->kind == SK_ARRAY_GIVEN) {
        row = sk_program_field_row(instance->program, array->index);
        row.count = sk_instance_count(instance, array->index);
        row.uses = array->kind == SK_ARRAY_GIVEN ? SK_WRITE : row.uses;
        /* A snapshot keeps a weight as it was given, since the next unit may be finer. */
        bool is_rounded =
            array->kind == SK_ARRAY_FIELD && instance->program->fields[array->index].rounded_by != SK_NONE;
        row.uses |= instance->kept_fields[array->index].written && !is_rounded ? SK_SAVE : 0;
    } else if (array->kind == SK_ARRAY_HISTORY) {
        row = history_row(instance, array->index);
    } else if (array->kind == SK_ARRAY_EDGE_COUNT) {
        row.type = SK_I64, row.indexed_by = SK_BY_ENTRY, row.count = 1;
    } else {
        row.count = instance->edges[array->index].count;
    }
    row.name = array->name;
    row.unit = row.unit ? row.unit : "";
    return row;
}

static sk_buffer part_of(const sk_instance *instance, const sk_named_array *array, size_t offset,
                         size_t count) {
    sk_buffer whole = {.device = instance->network->graph->device};
    whole.data = array->kind == SK_ARRAY_HISTORY ? instance->histories[array->index].words
                 : array->kind == SK_ARRAY_I     ? instance->edges[array->index].i
                 : array->kind == SK_ARRAY_J     ? instance->edges[array->index].j
                                                 : instance->fields[array->index];
    size_t size = sk_type_size(sk_instance_field(instance, array).type);
    return sk_buffer_part(&whole, offset * size, count * size);
}

/* ---- Reading ---- */

/* The projection that must be held for the array to be there, or SK_NONE. */
static uint32_t holder_of(const sk_instance *instance, const sk_named_array *array) {
    if (array->kind == SK_ARRAY_I || array->kind == SK_ARRAY_J)
        return array->index;
    return array->kind != SK_ARRAY_HISTORY && !instance->kept_fields[array->index].is_there
               ? instance->program->fields[array->index].projection
               : SK_NONE;
}

static double as_seen(double value, const sk_scale *scale) {
    return scale ? (double)sk_round_to_i64(value * scale->per_unit) * scale->unit : sk_canonical_f64(value);
}

static void show_reals(const sk_instance *instance, const sk_named_array *array, void *values, size_t count) {
    const sk_program_field *field = &instance->program->fields[array->index];
    const sk_scale *scale = array->kind == SK_ARRAY_FIELD && field->rounded_by != SK_NONE
                                ? &instance->scales[field->rounded_by]
                                : NULL;
    for (size_t k = 0; field->type == SK_FIELD_F64 && k < count; k++)
        ((double *)values)[k] = as_seen(((double *)values)[k], scale);
    for (size_t k = 0; field->type == SK_FIELD_F32 && k < count; k++)
        ((float *)values)[k] = (float)as_seen(((float *)values)[k], scale);
}

sk_status sk_instance_read(sk_instance *instance, const sk_named_array *array, size_t offset, size_t count,
                           void *values, sk_error *error) {
    if (!count)
        return SK_OK;
    if (array->kind == SK_ARRAY_EDGE_COUNT) {
        *(int64_t *)values = instance->edges[array->index].count;
        return SK_OK;
    }
    SK_TRY(sk_instance_store(instance, error));
    SK_TRY(sk_instance_settle(instance, error));
    uint32_t held = holder_of(instance, array);
    if (held != SK_NONE)
        SK_TRY(sk_instance_hold(instance, held, error));
    sk_buffer part = part_of(instance, array, offset, count);
    sk_status status = sk_buffer_read(&part, values, error);
    if (held != SK_NONE)
        sk_instance_release(instance, held);
    if (status == SK_OK && (array->kind == SK_ARRAY_FIELD || array->kind == SK_ARRAY_GIVEN))
        show_reals(instance, array, values, count);
    return status;
}

/* ---- Writing ---- */

sk_status sk_instance_check_values(const sk_instance *instance, const sk_named_array *array, size_t offset,
                                   size_t count, const void *values, sk_error *error) {
    sk_field row = sk_instance_field(instance, array);
    if (!(row.uses & SK_WRITE))
        return sk_fail(error, SK_INVALID, "%.160s cannot be written: the wiring and the delays are fixed",
                       array->name);
    if (array->kind != SK_ARRAY_HISTORY) {
        sk_program_field field = instance->program->fields[array->index];
        field.unchecked |= instance->is_restoring;
        return sk_program_check_values(&field, offset, count, values, error);
    }
    uint32_t depth = instance->histories[array->index].depth;
    for (size_t k = 0; depth % 32 && k < count; k++)
        if (offset + k >= row.count - row.count / row.planes && ((const uint32_t *)values)[k] >> depth % 32)
            return sk_fail(error, SK_INVALID, "%.160s[%zu] has a bit past the %u steps of the longest delay",
                           array->name, offset + k, depth);
    return SK_OK;
}

static bool reads(const sk_block *block, uint32_t field) {
    for (uint32_t k = 0; k < block->count; k++)
        if (block->code[k].op == SK_OP_LOAD && block->code[k].of == field)
            return true;
    return false;
}

static bool is_made_from(const sk_program *program, const sk_projection *projection, uint32_t constant) {
    for (uint32_t k = projection->first_field; k < projection->first_field + projection->field_count; k++)
        if (program->fields[k].scope == SK_PER_EDGE && program->fields[k].constant &&
            (k == constant || reads(&program->fields[k].first, constant)))
            return true;
    return reads(&projection->probability, constant);
}

/* What was made from a constant cannot be made again once that has changed, so it is held until a reset. */
static sk_status pin_dependents(sk_instance *instance, uint32_t constant, sk_error *error) {
    const sk_program *program = instance->program;
    for (uint32_t k = 0; k < program->projection_count; k++)
        if (!instance->kept_edges[k].pinned && is_made_from(program, &program->projections[k], constant)) {
            SK_TRY(sk_instance_hold(instance, k, error));
            instance->kept_edges[k].pinned = true;
        }
    return SK_OK;
}

struct sk_overwritten {
    struct sk_overwritten *next;
    sk_buffer part;
    char values[];
};

static sk_status remember(sk_instance *instance, const sk_buffer *part, sk_error *error) {
    struct sk_overwritten *before = malloc(sizeof *before + part->bytes);
    if (!before)
        return sk_fail_host_memory(error, "a field's values");
    *before = (struct sk_overwritten){instance->overwritten, *part};
    instance->overwritten = before;
    return sk_buffer_read(part, before->values, error);
}

sk_status sk_instance_end_writes(sk_instance *instance, sk_error *error) {
    instance->groups_writes = instance->is_restoring = false;
    sk_status status = sk_instance_settle(instance, error);
    sk_error ignored;
    bool undoes = status != SK_OK && instance->overwritten;
    while (instance->overwritten) {
        struct sk_overwritten *before = instance->overwritten;
        if (undoes)
            sk_buffer_write(&before->part, before->values, &ignored);
        instance->overwritten = before->next;
        free(before);
    }
    if (undoes)
        sk_instance_settle(instance, &ignored);
    return status;
}

static sk_status write_constant(sk_instance *instance, const sk_named_array *array, size_t offset,
                                size_t count, const void *values, sk_error *error) {
    struct sk_kept_field *kept = &instance->kept_fields[array->index];
    if (!kept->written)
        SK_TRY(pin_dependents(instance, array->index, error));
    sk_buffer part = part_of(instance, array, offset, count);
    if (instance->program->sum_count && !instance->is_restoring)
        SK_TRY(remember(instance, &part, error));
    kept->written = true;
    instance->sums_changed |= instance->program->fields[array->index].feeds_sums;
    return sk_buffer_write(&part, values, error);
}

sk_status sk_instance_write(sk_instance *instance, const sk_named_array *array, size_t offset, size_t count,
                            const void *values, sk_error *error) {
    if (!count)
        return SK_OK;
    SK_TRY(sk_instance_store(instance, error));
    instance->network->state_version++;
    instance->delivery_changed |= array->kind == SK_ARRAY_HISTORY;
    if (array->kind == SK_ARRAY_HISTORY || !instance->program->fields[array->index].constant) {
        instance->first_failure.status = SK_OK;
        sk_buffer part = part_of(instance, array, offset, count);
        return sk_buffer_write(&part, values, error);
    }
    sk_status status = write_constant(instance, array, offset, count, values, error);
    sk_status ended = instance->groups_writes
                          ? SK_OK
                          : sk_instance_end_writes(instance, status == SK_OK ? error : &(sk_error){0});
    return status == SK_OK ? ended : status;
}

sk_status sk_instance_reward(sk_instance *instance, double reward, sk_error *error) {
    for (uint32_t k = 0; k < instance->program->field_count; k++) {
        if (!instance->program->fields[k].takes_reward)
            continue;
        sk_named_array array = {instance->program->fields[k].name, SK_ARRAY_FIELD, k};
        double value;
        SK_TRY(sk_instance_read(instance, &array, 0, 1, &value, error));
        value += reward;
        /* A client's write may mend a failed reset, but a reward does not. */
        sk_status first_state = instance->first_failure.status;
        sk_status written = sk_instance_write(instance, &array, 0, 1, &value, error);
        instance->first_failure.status = first_state;
        SK_TRY(written);
    }
    return SK_OK;
}
