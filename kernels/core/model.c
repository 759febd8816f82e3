#include "kernels/core/model.h"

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
