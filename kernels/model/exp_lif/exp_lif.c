/* The parameters and state of exp_lif, and what its inputs mean. */
#include "kernels/model/exp_lif/exp_lif.h"

#include <math.h>

#include "kernels/core/error.h"
#include "kernels/core/model.h"
#include "kernels/model/exact.h"

enum { DT, TAU_M, TAU_S, REST, RESET, THRESHOLD, REFRACTORY, DELAY, PER_SYNAPSE, PER_EVENT };

static const sk_param_info params[] = {
    [DT] = {"dt_ms", 0.1, 1e-6, 1e6},
    [TAU_M] = {"tau_m_ms", 20, 1e-6, SK_MAX_MAGNITUDE},
    [TAU_S] = {"tau_s_ms", 5, 1e-6, SK_MAX_MAGNITUDE},
    [REST] = {"rest", -52, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [RESET] = {"reset", -52, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [THRESHOLD] = {"threshold", -45, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [REFRACTORY] = {"refractory_ms", 2.2, 0, SK_MAX_MAGNITUDE},
    [DELAY] = {"delay_ms", 1.8, 0, SK_MAX_MAGNITUDE},
    [PER_SYNAPSE] = {"per_synapse", 0.275, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [PER_EVENT] = {"per_event", 68.75, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
};

/* Far above anything that bounded inputs can build up, and far below overflow. */
#define MAX_POTENTIAL 1e200

static sk_status whole_steps(const char *what, double ms, double dt_ms, uint32_t most, uint32_t *steps,
                             sk_error *error) {
    double exact = ms / dt_ms, whole = round(exact);
    if (whole > most)
        return sk_fail(error, SK_LIMIT, "%s of %g ms is %.0f steps, and the limit is %u", what, ms, whole,
                       most);
    if (fabs(exact - whole) > 1e-6 * fmax(whole, 1))
        return sk_fail(error, SK_INVALID, "%s of %g ms is not a whole number of %g ms steps", what, ms,
                       dt_ms);
    *steps = (uint32_t)whole;
    return SK_OK;
}

static sk_status derive(const double *values, void *constants, sk_error *error) {
    double dt = values[DT], tau_m = values[TAU_M], tau_s = values[TAU_S];
    uint32_t pause = 0, delay = 0;
    SK_TRY(whole_steps("refractory_ms", values[REFRACTORY], dt, SK_LIF_MAX_PAUSE, &pause, error));
    SK_TRY(whole_steps("delay_ms", values[DELAY], dt, SK_LIF_MAX_DELAY, &delay, error));
    double leak = sk_exp(-dt / tau_m), fade = sk_exp(-dt / tau_s);
    sk_lif *model = constants;
    *model = (sk_lif){
        .leak = leak,
        .fade = fade,
        .couple = tau_s == tau_m ? leak * (dt / tau_m) : tau_s / (tau_s - tau_m) * (fade - leak),
        .threshold = values[THRESHOLD] - values[REST],
        .reset = values[RESET] - values[REST],
        .rest = values[REST],
        .per_synapse = values[PER_SYNAPSE],
        .per_event = values[PER_EVENT],
        .dt_ms = dt,
        .hold = (uint32_t)sk_max(pause, 1),
        .delay = delay,
        .flight_words = delay / 32 + 1,
    };
    model->decays_gently = leak > 0.5 && fade > 0.5 && sk_lif_rests(model);
    return SK_OK;
}

static size_t describe_state(const void *constants, sk_state_spec *specs) {
    const sk_lif *model = constants;
    specs[SK_LIF_U] = (sk_state_spec){"u", SK_F64, 1, MAX_POTENTIAL};
    specs[SK_LIF_G] = (sk_state_spec){"g", SK_F64, 1, MAX_POTENTIAL};
    specs[SK_LIF_HOLD] = (sk_state_spec){"refractory", SK_U32, 1, SK_LIF_MAX_PAUSE};
    specs[SK_LIF_IN_FLIGHT] = (sk_state_spec){"in_flight", SK_U32, model->flight_words, UINT32_MAX};
    return 4;
}

static sk_status check_state(const void *constants, size_t array, const void *values, uint32_t neurons,
                             sk_error *error) {
    const sk_lif *model = constants;
    if (array != SK_LIF_IN_FLIGHT)
        return SK_OK;
    const uint32_t *first = values, *last = first + (size_t)(model->flight_words - 1) * neurons;
    for (uint32_t neuron = 0; neuron < neurons; neuron++)
        if (first[neuron] & 1 || last[neuron] >> model->delay % 32 > 1)
            return sk_fail(error, SK_INVALID, "in_flight of neuron %u has a bit outside 1 to %u, the delay",
                           neuron, model->delay);
    return SK_OK;
}

static sk_status check_input(const double *values, const sk_input *input, sk_error *error) {
    uint32_t steps;
    for (size_t k = 0; input->kind == SK_REFRACTORY && k < input->value_count; k++)
        SK_TRY(whole_steps("a refractory period", input->values[k], values[DT], SK_LIF_MAX_PAUSE, &steps,
                           error));
    return SK_OK;
}

static sk_lif_row settle_row(const sk_lif *model, const sk_inputs *inputs, const uint32_t *values_at,
                             uint32_t row) {
    sk_lif_row settled = sk_lif_plain_row(model);
    double drive = 0, rate_hz = 0;
    bool has_own_period = false;
    for (uint32_t k = inputs->term_start[row]; k < inputs->term_start[row + 1]; k++) {
        sk_term term = inputs->terms[k];
        if (values_at[term.source] == SK_SOURCE_OFF)
            continue;
        const sk_source *source = &inputs->sources[term.source];
        const double *value = &inputs->values[values_at[term.source] + term.column];
        if (source->kind == SK_DRIVE) {
            drive += *value;
        } else if (source->kind == SK_POISSON) {
            rate_hz += *value;
            if (source->waives_refractory && !has_own_period)
                settled.hold = 1;
        } else if (source->kind == SK_REFRACTORY) {
            settled.hold = (uint32_t)fmax(round(*value / model->dt_ms), 1);
            has_own_period = true;
        } else {
            settled.silenced = true;
        }
    }
    double chance = rate_hz * model->dt_ms / 1000;
    settled.chance = (uint64_t)((chance < 1 ? chance : 1) * 0x1p32);
    settled.bias = drive * (1 - model->leak);
    return settled;
}

static void settle(const void *constants, const sk_inputs *inputs, const uint32_t *values_at, void *rows) {
    for (uint32_t row = 0; row < inputs->row_count; row++)
        ((sk_lif_row *)rows)[row] = settle_row(constants, inputs, values_at, row);
}

SK_DECLARE_STEPPERS(exp_lif)

const sk_model sk_model_exp_lif = {
    .name = "exp_lif",
    .params = params,
    .param_count = SK_COUNT_OF(params),
    .input_kinds = 1 << SK_DRIVE | 1 << SK_POISSON | 1 << SK_EVENTS | 1 << SK_SILENCE | 1 << SK_REFRACTORY,
    .derive = derive,
    .describe_state = describe_state,
    .check_state = check_state,
    .check_input = check_input,
    .settled_row_bytes = sizeof(sk_lif_row),
    .settle = settle,
    .steppers = SK_STEPPERS(exp_lif),
};
