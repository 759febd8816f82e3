/* What makes one input valid. */
#include <inttypes.h>

#include "kernels/model/model.h"

static const struct {
    const char *name, *values;
} kinds[] = {
    [SK_DRIVE] = {"drive", "drive values"},       [SK_NOISE] = {"noise", "kick"},
    [SK_POISSON] = {"Poisson", "Poisson rates"},  [SK_EVENTS] = {"events", "event amounts"},
    [SK_SILENCE] = {"silence", "silence values"}, [SK_REFRACTORY] = {"refractory", "refractory periods"},
};

static sk_status check_shape(const sk_input *input, sk_error *error) {
    size_t neurons = input->neuron_count, values = input->value_count;
    if (neurons > SK_MAX_INPUT_ENTRIES || values > SK_MAX_INPUT_VALUES)
        return sk_fail(error, SK_LIMIT,
                       "an input of %zu entries and %zu values passes the limits of %u and %u", neurons,
                       values, SK_MAX_INPUT_ENTRIES, SK_MAX_INPUT_VALUES);
    if (values && input->value_type != SK_F32 && input->value_type != SK_F64)
        return sk_fail(error, SK_INVALID, "an input's values must be f32 or f64");
    if (input->kind == SK_NOISE)
        return values == 1 ? SK_OK : sk_fail(error, SK_INVALID, "noise has one value, the size of a kick");
    bool whole_frames = input->kind == SK_DRIVE && neurons && values && values % neurons == 0;
    if (input->kind == SK_SILENCE || values == 1 || values == neurons || whole_frames)
        return SK_OK;
    return sk_fail(error, SK_INVALID, "%zu %s do not fit %zu neurons: give one for all, or one each", values,
                   kinds[input->kind].values, neurons);
}

static sk_status check_meaning(const sk_input *input, sk_error *error) {
    if (input->kind == SK_NOISE && input->kicks > SK_MAX_KICKS)
        return sk_fail(error, SK_LIMIT, "%u kicks pass the limit of %u", input->kicks, SK_MAX_KICKS);
    if (input->kind == SK_DRIVE && input->period && input->on_steps > input->period)
        return sk_fail(error, SK_INVALID, "a pulse cannot be on for %u steps of a period of %u",
                       input->on_steps, input->period);
    for (size_t k = 0; input->kind == SK_EVENTS && k < input->neuron_count; k++)
        if (input->steps[k] > SK_MAX_STEP)
            return sk_fail(error, SK_LIMIT, "an event at step %" PRIu64 " passes the limit of %" PRIu64,
                           input->steps[k], SK_MAX_STEP);
    bool unsigned_values = input->kind == SK_POISSON || input->kind == SK_REFRACTORY;
    for (size_t k = 0; unsigned_values && k < input->value_count; k++)
        if (sk_value_at(input->value_type, input->values, k) < 0)
            return sk_fail(error, SK_INVALID, "%s[%zu] is %g, which is negative", kinds[input->kind].values,
                           k, sk_value_at(input->value_type, input->values, k));
    return SK_OK;
}

uint64_t sk_unique_number(void) {
    static uint64_t latest;
    return __atomic_add_fetch(&latest, 1, __ATOMIC_RELAXED);
}

sk_status sk_input_check(const sk_params *params, uint32_t neurons, const sk_input *input, sk_error *error) {
    const sk_model *model = params->model;
    if (!(model->input_kinds >> input->kind & 1))
        return sk_fail(error, SK_INVALID, "the %s model takes no %s input", model->name,
                       kinds[input->kind].name);
    SK_TRY(check_shape(input, error));
    SK_TRY(sk_check_indices("neuron", input->neurons, input->neuron_count, neurons, error));
    SK_TRY(sk_check_values(kinds[input->kind].values, input->value_type, input->values, input->value_count,
                           SK_MAX_MAGNITUDE, error));
    SK_TRY(check_meaning(input, error));
    return model->check_input ? model->check_input(params, input, error) : SK_OK;
}
