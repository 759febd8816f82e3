/* The tick model's parameters and state. */
#include "kernels/model/tick/tick.h"

#include <float.h>
#include <math.h>

#include "kernels/model/model.h"

enum { DT, DECAY, THRESHOLD, REFRACTORY, SCALE, FLOOR, KICKS, KICK, BASELINE_MAX };

static const sk_param_info params[] = {
    [DT] = {"dt_ms", 1, 1e-6, 1e6},
    [DECAY] = {"decay", 0.951229453086853, 0, 1},
    [THRESHOLD] = {"threshold", 1, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [REFRACTORY] = {"refractory", 2, 0, UINT8_MAX},
    [SCALE] = {"scale", 0.005, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [FLOOR] = {"floor", -2, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [KICKS] = {"kicks", SK_ABSENT, 0, SK_MAX_KICKS},
    [KICK] = {"kick", 0.42, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [BASELINE_MAX] = {"baseline_max", 0.06, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
};

/* Without `kicks`, a neuron gets as many as it would in FlyWire's graph with these. */
#define FLY_KICKS 300
#define FLY_NEURONS 139255

/* An f32 stops growing at 2^25 times its addend, and no addend passes 2^15 * SK_MAX_MAGNITUDE^2. */
#define MAX_MEMBRANE 1e37

static sk_status derive(const double *values, void *constants, sk_error *error) {
    if (values[REFRACTORY] != floor(values[REFRACTORY]) || values[KICKS] != floor(values[KICKS]))
        return sk_fail(error, SK_INVALID, "refractory and kicks must be whole numbers");
    bool floor_is_minus_zero = values[FLOOR] == 0 && signbit(values[FLOOR]);
    *(sk_tick *)constants = (sk_tick){
        .decay = values[DECAY],
        .threshold = values[THRESHOLD],
        .scale = values[SCALE],
        .baseline_max = values[BASELINE_MAX],
        .floor = values[FLOOR],
        .keep_above = floor_is_minus_zero ? -DBL_TRUE_MIN : values[FLOOR],
        .noise = {.kicks = (uint32_t)fmax(values[KICKS], 0), .kick = values[KICK]},
        .noise_follows_size = values[KICKS] == SK_ABSENT,
        .refractory = (uint32_t)values[REFRACTORY],
    };
    return SK_OK;
}

#define EVERY_USE (SK_READ | SK_WRITE | SK_TRACE | SK_SAVE)

static const sk_field fields[] = {
    [SK_TICK_MEMBRANE] = {"membrane", "", SK_F32, .limit = MAX_MEMBRANE, .uses = EVERY_USE},
    [SK_TICK_REFRACTORY] = {"refractory", "steps", SK_U8, .limit = UINT8_MAX, .uses = EVERY_USE},
    [SK_TICK_BASELINE] = {"baseline", "", SK_F32, .constant = true, .first = SK_FIRST_COMPUTED,
                          .limit = SK_MAX_MAGNITUDE, .uses = EVERY_USE},
};

static void draw_baseline(const void *constants, size_t field, uint64_t seed, void *values, size_t neurons) {
    (void)field;
    float *baseline = values;
    const sk_tick *model = constants;
    for (uint32_t first = 0; first < neurons; first += 4) {
        sk_philox_block block = sk_philox(seed, SK_STREAM_FIRST_VALUES, 0, first / 4);
        for (uint32_t k = 0; k < 4 && first + k < neurons; k++)
            baseline[first + k] = (float)(block.word[k] * 0x1p-32 * model->baseline_max);
    }
}

sk_tick_noise sk_tick_noise_now(const sk_tick *model, uint32_t neurons, const sk_input *inputs,
                                size_t count) {
    sk_tick_noise noise = {model->noise.kicks, neurons, model->noise.kick};
    if (model->noise_follows_size) {
        noise.kicks = (uint32_t)sk_ceil_div((uint64_t)neurons * FLY_KICKS, FLY_NEURONS);
        noise.among = (uint32_t)((uint64_t)noise.kicks * FLY_NEURONS / FLY_KICKS);
    }
    for (const sk_input *input = inputs; input < inputs + count; input++)
        if (input->kind == SK_NOISE && !input->muted)
            noise = (sk_tick_noise){input->kicks, neurons, sk_value_at(input->value_type, input->values, 0)};
    return noise;
}

const sk_model sk_model_tick = {
    .name = "tick",
    .params = params,
    .param_count = SK_COUNT_OF(params),
    .input_kinds = 1 << SK_DRIVE | 1 << SK_NOISE | 1 << SK_EVENTS,
    .has_gains = true,
    .derive = derive,
    .fields = fields,
    .field_count = SK_COUNT_OF(fields),
    .default_traced = SK_TICK_MEMBRANE,
    .compute_first = draw_baseline,
};
