/* The parameters and state of exp_lif, and what its inputs mean. */
#include "kernels/model/exp_lif/exp_lif.h"

#include <math.h>

#include "kernels/math/exact.h"
#include "kernels/model/model.h"

enum { DT, TAU_M, TAU_S, REST, RESET, THRESHOLD, REFRACTORY, DELAY, PER_SYNAPSE, PER_EVENT, COUPLING };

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
    [COUPLING] = {"coupling", SK_ABSENT, 0, SK_MAX_MAGNITUDE},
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

/* Subtracting the rounded decays loses digits as they come close. Stored networks depend on its bits, so it
 * stands wherever it is accurate. */
static double coupling(double dt, double tau_m, double tau_s, double leak, double fade) {
    if (tau_s == tau_m)
        return leak * (dt / tau_m);
    double plain = tau_s / (tau_s - tau_m) * (fade - leak), exact = sk_exp_difference(dt, tau_m, tau_s);
    return fabs(plain - exact) <= 0x1p-30 * exact ? plain : exact;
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
        .couple = values[COUPLING] != SK_ABSENT ? values[COUPLING] : coupling(dt, tau_m, tau_s, leak, fade),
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

#define STORED (SK_READ | SK_WRITE | SK_SAVE)

static const sk_field fields[] = {
    [SK_LIF_U] = {"u", "mV", SK_F64, .limit = MAX_POTENTIAL, .uses = STORED | SK_TRACE},
    [SK_LIF_G] = {"g", "mV", SK_F64, .limit = MAX_POTENTIAL, .uses = STORED | SK_TRACE},
    [SK_LIF_HOLD] = {"refractory", "steps", SK_U32, .limit = SK_LIF_MAX_PAUSE, .uses = STORED | SK_TRACE},
    [SK_LIF_IN_FLIGHT] = {"in_flight", "", SK_U32, .limit = UINT32_MAX, .uses = STORED},
    [SK_LIF_MEMBRANE] = {"membrane", "mV", SK_F64, .uses = SK_TRACE},
};

static uint32_t count_planes(const void *constants, size_t field) {
    return field == SK_LIF_IN_FLIGHT ? ((const sk_lif *)constants)->flight_words : 1;
}

static sk_status check_values(const void *constants, size_t index, const sk_field *field, size_t offset,
                              size_t count, const void *values, sk_error *error) {
    const sk_lif *model = constants;
    size_t neurons = field->count / field->planes, last_plane = field->count - neurons;
    for (size_t at = offset; index == SK_LIF_IN_FLIGHT && at < offset + count; at++) {
        uint32_t word = ((const uint32_t *)values)[at - offset];
        if ((at < neurons && word & 1) || (at >= last_plane && word >> model->delay % 32 > 1))
            return sk_fail(error, SK_INVALID, "in_flight of neuron %zu has a bit outside 1 to %u, the delay",
                           at % neurons, model->delay);
    }
    return SK_OK;
}

static sk_status check_input(const sk_params *given, const sk_input *input, sk_error *error) {
    uint32_t steps;
    for (size_t k = 0; input->kind == SK_REFRACTORY && k < input->value_count; k++)
        SK_TRY(whole_steps("a refractory period", sk_value_at(input->value_type, input->values, k),
                           given->values[DT], SK_LIF_MAX_PAUSE, &steps, error));
    return SK_OK;
}

typedef struct {
    const sk_lif *model;
    sk_lif_row row;
    double drive, rate_hz;
    bool has_own_period;
} combination;

static void add_term(void *context, const sk_input_header *input, const double *value) {
    combination *so_far = context;
    if (input->kind == SK_DRIVE) {
        so_far->drive += *value;
    } else if (input->kind == SK_POISSON) {
        so_far->rate_hz += *value;
        if (input->waives_refractory && !so_far->has_own_period)
            so_far->row.hold = 1;
    } else if (input->kind == SK_REFRACTORY) {
        so_far->row.hold = (uint32_t)fmax(round(*value / so_far->model->dt_ms), 1);
        so_far->has_own_period = true;
    } else {
        so_far->row.silenced = true;
    }
}

static void combine(const void *constants, const sk_inputs *inputs, const uint32_t *values_at,
                    uint32_t neuron, void *record) {
    const sk_lif *model = constants;
    combination all = {.model = model, .row = sk_lif_plain_row(model)};
    sk_visit_terms(inputs, values_at, neuron, add_term, &all);
    double chance = all.rate_hz * model->dt_ms / 1000;
    all.row.chance = (uint64_t)((chance < 1 ? chance : 1) * 0x1p32);
    all.row.bias = all.drive * (1 - model->leak);
    *(sk_lif_row *)record = all.row;
}

const sk_model sk_model_exp_lif = {
    .name = "exp_lif",
    .params = params,
    .param_count = SK_COUNT_OF(params),
    .input_kinds = 1 << SK_DRIVE | 1 << SK_POISSON | 1 << SK_EVENTS | 1 << SK_SILENCE | 1 << SK_REFRACTORY,
    .derive = derive,
    .fields = fields,
    .field_count = SK_COUNT_OF(fields),
    .default_traced = SK_LIF_MEMBRANE,
    .count_planes = count_planes,
    .check_values = check_values,
    .check_input = check_input,
    .combined_bytes = sizeof(sk_lif_row),
    .combine = combine,
};
