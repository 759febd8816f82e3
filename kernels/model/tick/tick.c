/* The tick model's parameters and state. */
#include "kernels/model/tick/tick.h"

#include <float.h>
#include <math.h>

#include "kernels/core/error.h"
#include "kernels/core/model.h"

enum { DT, DECAY, THRESHOLD, REFRACTORY, SCALE, FLOOR, KICKS, KICK, BASELINE_MAX };

static const sk_param_info params[] = {
    [DT] = {"dt_ms", 1, 1e-6, 1e6},
    [DECAY] = {"decay", 0.951229453086853, 0, 1},
    [THRESHOLD] = {"threshold", 1, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [REFRACTORY] = {"refractory", 2, 0, UINT8_MAX},
    [SCALE] = {"scale", 0.005, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [FLOOR] = {"floor", -2, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [KICKS] = {"kicks", 300, 0, SK_MAX_KICKS},
    [KICK] = {"kick", 0.42, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [BASELINE_MAX] = {"baseline_max", 0.06, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
};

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
        .noise = {(uint32_t)values[KICKS], values[KICK]},
        .refractory = (uint32_t)values[REFRACTORY],
    };
    return SK_OK;
}

static size_t describe_state(const void *constants, sk_state_spec *specs) {
    (void)constants;
    specs[SK_TICK_MEMBRANE] = (sk_state_spec){"membrane", SK_F32, 1, MAX_MEMBRANE};
    specs[SK_TICK_REFRACTORY] = (sk_state_spec){"refractory", SK_U8, 1, UINT8_MAX};
    specs[SK_TICK_BASELINE] = (sk_state_spec){"baseline", SK_F32, 1, SK_MAX_MAGNITUDE};
    return 3;
}

static void draw_baseline(const void *constants, uint64_t seed, float *baseline, uint32_t neurons) {
    const sk_tick *model = constants;
    for (uint32_t first = 0; first < neurons; first += 4) {
        sk_philox_block block = sk_philox(seed, SK_STREAM_BASELINE, 0, first / 4);
        for (uint32_t k = 0; k < 4 && first + k < neurons; k++)
            baseline[first + k] = (float)(block.word[k] * 0x1p-32 * model->baseline_max);
    }
}

sk_tick_noise sk_tick_noise_now(const sk_tick *model, const sk_inputs *inputs) {
    sk_tick_noise noise = model->noise;
    for (const sk_source *source = inputs->sources; source < inputs->sources + inputs->source_count; source++)
        if (source->kind == SK_NOISE && !source->muted)
            noise = (sk_tick_noise){source->kicks, inputs->values[source->first_value]};
    return noise;
}

SK_DECLARE_STEPPERS(tick)

const sk_model sk_model_tick = {
    .name = "tick",
    .params = params,
    .param_count = SK_COUNT_OF(params),
    .input_kinds = 1 << SK_DRIVE | 1 << SK_NOISE | 1 << SK_EVENTS,
    .has_gains = true,
    .derive = derive,
    .describe_state = describe_state,
    .draw_baseline = draw_baseline,
    .steppers = SK_STEPPERS(tick),
};
