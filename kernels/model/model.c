#include "kernels/model/model.h"

#include <stdio.h>

const char *sk_model_name(const sk_model *model) {
    return model->name;
}

const sk_param_info *sk_model_params(const sk_model *model, size_t *count) {
    *count = model->param_count;
    return model->params;
}

sk_params sk_params_default(const sk_model *model) {
    sk_params params = {.model = model};
    for (size_t i = 0; i < model->param_count; i++)
        params.values[i] = model->params[i].fallback;
    return params;
}

sk_status sk_params_derive(const sk_params *params, sk_constants *constants, sk_error *error) {
    const sk_model *model = params->model;
    if (model->takes_program && !params->program)
        return sk_fail(error, SK_INVALID, "the model '%s' needs a compiled program", model->name);
    SK_TRY(sk_check_params(model->params, params->values, model->param_count, error));
    return model->derive(params->values, constants, error);
}

sk_status sk_params_check(const sk_params *params, sk_error *error) {
    sk_constants unused;
    return sk_params_derive(params, &unused, error);
}

double sk_params_dt_ms(const sk_params *params) {
    return params->values[0];
}

sk_field sk_model_field_at(const sk_model *model, const sk_constants *constants, uint32_t neurons,
                           size_t index) {
    sk_field field = model->fields[index];
    field.planes = model->count_planes ? model->count_planes(constants, index) : 1;
    if (!field.count)
        field.count = (size_t)neurons * field.planes;
    return field;
}

bool sk_model_field(const sk_params *params, uint32_t neurons, size_t index, sk_field *field) {
    sk_constants constants;
    sk_error error;
    if (index >= params->model->field_count || sk_params_derive(params, &constants, &error) != SK_OK)
        return false;
    *field = sk_model_field_at(params->model, &constants, neurons, index);
    return true;
}

/* The field of this name that has this use, or the count of fields. */
static size_t find_field(const sk_model *model, const char *name, unsigned use) {
    size_t index = 0;
    while (index < model->field_count &&
           !(model->fields[index].uses & use && strcmp(model->fields[index].name, name) == 0))
        index++;
    return index;
}

sk_status sk_model_find_traced(const sk_params *params, uint32_t neurons, const char *name, uint32_t *index,
                               sk_field *field, sk_error *error) {
    const sk_model *model = params->model;
    if (params->program)
        return model->find_traced(params->program, name, index, field, error);
    *index = name && *name ? (uint32_t)find_field(model, name, SK_TRACE) : model->default_traced;
    if (*index < model->field_count) {
        *field = model->fields[*index]; /* it has one plane, whatever the parameters */
        field->planes = 1;
        field->count = field->count ? field->count : neurons;
        return SK_OK;
    }
    char known[128] = "";
    for (size_t k = 0, used = 0; k < model->field_count; k++, used = strlen(known))
        if (model->fields[k].uses & SK_TRACE)
            snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", model->fields[k].name);
    return sk_fail(error, SK_INVALID, "the %s model can trace only these variables: %s", model->name, known);
}

sk_status sk_model_check_probes(const sk_params *params, uint32_t traced, const uint32_t *probes,
                                uint32_t count, sk_error *error) {
    return params->program ? params->model->check_probes(params->program, traced, probes, count, error)
                           : SK_OK;
}

sk_status sk_model_check_values(const sk_model *model, const sk_constants *constants, size_t index,
                                const sk_field *field, size_t offset, size_t count, const void *values,
                                sk_error *error) {
    SK_TRY(sk_check_range(field->name, field->type, values, offset, count, field->limit, error));
    return index < model->field_count && model->check_values
               ? model->check_values(constants, index, field, offset, count, values, error)
               : SK_OK;
}

sk_status sk_model_find_first(const sk_params *params, uint32_t neurons, const char *name, uint32_t *index,
                              sk_field *field, sk_error *error) {
    const sk_model *model = params->model;
    if (params->program)
        return model->find_first(params->program, name, index, field, error);
    *index = (uint32_t)find_field(model, name, SK_WRITE);
    return sk_model_field(params, neurons, *index, field)
               ? SK_OK
               : sk_fail(error, SK_INVALID, "the %s model has no %.200s", model->name, name);
}
