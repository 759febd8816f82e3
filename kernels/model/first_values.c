#include "kernels/model/first_values.h"

#include <stdlib.h>

#include "kernels/model/model.h"

struct sk_kept_first {
    uint32_t field;
    sk_first_values given; /* it owns the values and the places */
};

sk_status sk_first_values_fit(const sk_first_values *given, size_t size, sk_error *error) {
    size_t wanted = given->places ? given->place_count : size;
    if (given->count != 1 && given->count != wanted)
        return sk_fail(error, SK_INVALID, "%.160s needs one value or %zu, not %zu", given->name, wanted,
                       given->count);
    for (size_t k = 0; given->places && k < given->place_count; k++)
        if (given->places[k] >= size)
            return sk_fail(error, SK_INVALID, "%.160s has %zu values, so none at place %u", given->name, size,
                           given->places[k]);
    return SK_OK;
}

static sk_status check_one(const sk_params *params, uint32_t neurons, const sk_first_values *given,
                           uint32_t *index, sk_field *field, sk_error *error) {
    SK_TRY(sk_model_find_first(params, neurons, given->name, index, field, error));
    if (given->type != field->type)
        return sk_fail(error, SK_INVALID, "the values of %.200s have the wrong type", field->name);
    if (field->indexed_by != SK_BY_EDGE)
        SK_TRY(sk_first_values_fit(given, field->count, error));
    if (params->program)
        return params->model->check_first(params->program, *index, given->values, given->count, error);
    /* What a field of several planes may hold depends on the place. */
    if (field->planes > 1 && (given->places || given->count != field->count))
        return sk_fail(error, SK_INVALID, "%.200s must be given whole", field->name);
    sk_constants constants;
    SK_TRY(sk_params_derive(params, &constants, error));
    return sk_model_check_values(params->model, &constants, *index, field, 0, given->count, given->values,
                                 error);
}

sk_status sk_first_values_check(const sk_params *params, uint32_t neurons, const sk_first_values *firsts,
                                size_t count, sk_error *error) {
    uint32_t index;
    sk_field field;
    for (size_t k = 0; k < count; k++)
        SK_TRY(check_one(params, neurons, &firsts[k], &index, &field, error));
    return SK_OK;
}

sk_status sk_firsts_keep(sk_firsts *kept, const sk_params *params, uint32_t neurons,
                         const sk_first_values *firsts, size_t count, sk_error *error) {
    struct sk_kept_first *grown = realloc(kept->at, (kept->count + count + 1) * sizeof *grown);
    if (!grown)
        return sk_fail_host_memory(error, "first values");
    kept->at = grown;
    for (size_t k = 0; k < count; k++) {
        const sk_first_values *given = &firsts[k];
        struct sk_kept_first *own = &kept->at[kept->count++];
        *own = (struct sk_kept_first){0};
        sk_field field;
        SK_TRY(check_one(params, neurons, given, &own->field, &field, error));
        own->given = *given;
        own->given.name = field.name;
        own->given.values = sk_duplicate(given->values, given->count * sk_type_size(given->type));
        if (given->places)
            own->given.places = sk_duplicate(given->places, given->place_count * sizeof *given->places);
        if (!own->given.values || (given->places && !own->given.places))
            return sk_fail_host_memory(error, "first values");
    }
    return SK_OK;
}

void sk_firsts_drop(sk_firsts *kept, size_t from) {
    while (kept->count > from) {
        const sk_first_values *gone = &kept->at[--kept->count].given;
        free((void *)gone->values);
        free((void *)gone->places);
    }
}

void sk_firsts_free(sk_firsts *kept) {
    sk_firsts_drop(kept, 0);
    free(kept->at);
}

void sk_firsts_flag_fields(const sk_firsts *kept, size_t from, bool *flags) {
    for (size_t k = from; k < kept->count; k++)
        flags[kept->at[k].field] = true;
}

bool sk_firsts_cover(const sk_firsts *kept, uint32_t field) {
    for (size_t k = 0; k < kept->count; k++)
        if (kept->at[k].field == field && !kept->at[k].given.places)
            return true;
    return false;
}

static void overwrite(char *all, size_t count, const sk_first_values *given) {
    size_t size = sk_type_size(given->type), stride = given->count == 1 ? 0 : size;
    for (size_t k = 0; k < (given->places ? given->place_count : count); k++)
        memcpy(all + (given->places ? given->places[k] : k) * size, (const char *)given->values + k * stride,
               size);
}

sk_status sk_firsts_apply(const sk_firsts *kept, uint32_t field, sk_buffer *buffer, sk_error *error) {
    /* Only the last that is whole, and those after it, have any effect. */
    const struct sk_kept_first *from = NULL, *last = NULL;
    for (const struct sk_kept_first *each = kept->at; each < kept->at + kept->count; each++) {
        if (each->field != field)
            continue;
        SK_TRY(sk_first_values_fit(&each->given, buffer->bytes / sk_type_size(each->given.type), error));
        from = !from || !each->given.places ? each : from;
        last = each;
    }
    if (!from || !buffer->bytes)
        return SK_OK;
    size_t count = buffer->bytes / sk_type_size(from->given.type);
    if (from == last && !from->given.places && from->given.count == count)
        return sk_buffer_write(buffer, from->given.values, error);
    char *all = malloc(buffer->bytes);
    if (!all)
        return sk_fail_host_memory(error, "first values");
    sk_status status = from->given.places ? sk_buffer_read(buffer, all, error) : SK_OK;
    for (; from <= last; from++)
        if (from->field == field)
            overwrite(all, count, &from->given);
    status = status == SK_OK ? sk_buffer_write(buffer, all, error) : status;
    free(all);
    return status;
}
