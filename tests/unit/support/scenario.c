/* No expression here draws twice, since C leaves the order open and a case must be the same everywhere. */
#include "tests/unit/support/scenario.h"

#include <math.h>
#include <string.h>

static int16_t draw_weight(void) {
    if (one_in(60))
        return (int16_t)PICK(INT16_MAX, INT16_MIN, 0);
    return (int16_t)((int)below(241) - 125);
}

sk_wiring draw_wiring(uint32_t neurons, uint32_t fan, uint32_t hub) {
    sk_wiring wiring = {.neurons = neurons, .indptr = NEW(uint32_t, neurons + 1)};
    for (uint32_t i = 0; i < neurons; i++)
        wiring.indptr[i + 1] = wiring.edges += below(2 * fan + 1) + (i == neurons / 2 ? hub : 0);
    wiring.targets = draw_indices(wiring.edges, neurons);
    wiring.weights = NEW(int16_t, wiring.edges);
    for (uint32_t edge = 0; edge < wiring.edges; edge++) {
        wiring.weights[edge] = draw_weight();
        if (below(wiring.edges) < hub)
            wiring.targets[edge] = neurons / 2;
        else if (edge && one_in(20))
            wiring.targets[edge] = wiring.targets[edge - 1];
    }
    return wiring;
}

sk_wiring draw_small_wiring(unsigned number) {
    static const uint32_t sizes[] = {33, 1, 31, 1025, 2, 32, 127, 257, 64, 4099, 513};
    uint32_t neurons = sizes[number % SK_COUNT_OF(sizes)], fan = (uint32_t)PICK(0, 1, 4, 4, 12, 30);
    return draw_wiring(neurons, fan, fan ? (uint32_t)PICK(0, 40, 300, 2500) : 0);
}

static void *keep(const void *from, size_t bytes) {
    return memcpy(rig_allocate(bytes), from, bytes);
}

sk_wiring fly_like_wiring(uint32_t neurons, uint32_t edges) {
    sk_wiring made;
    MUST(sk_wiring_generate(neurons, edges, draw(), NULL, &made, &rig_error));
    sk_wiring kept = {neurons, edges, keep(made.indptr, (neurons + 1) * sizeof(uint32_t)),
                      keep(made.targets, edges * sizeof(uint32_t)),
                      keep(made.weights, edges * sizeof(int16_t))};
    sk_wiring_free(&made);
    return kept;
}

sk_network_spec default_spec(const char *model) {
    sk_network_spec spec = {.params = sk_params_default(sk_model_find(model)), .seed = draw()};
    if (strcmp(model, "tick") == 0)
        set_param(&spec.params, "kicks", 300); /* so that even a small graph is busy */
    return spec;
}

static uint64_t draw_first_step(void) {
    static const uint64_t steps[] = {0, 0, 7, (1 << 24) - 20, (UINT64_C(1) << 32) - 20, SK_MAX_STEP - 99999};
    return steps[below(SK_COUNT_OF(steps))];
}

/* Scaling every amount by a tiny unit puts membranes among the subnormal f32. */
sk_network_spec draw_tick_spec(uint32_t neurons) {
    sk_network_spec spec = default_spec("tick");
    sk_params *params = &spec.params;
    double unit = PICK(1, 1, 1, 1, 0x1p-128, 0x1p-140, 0x1p20);
    spec.first_step = draw_first_step();
    set_param(params, "dt_ms", PICK(1, 1, 0.5));
    set_param(params, "decay", PICK(0.951229453086853, 0.951229453086853, 0.1, 0.5, 1, 0));
    set_param(params, "threshold", unit * PICK(1, 1, 1, 1, 1, 0.3, 0.3, -1000));
    set_param(params, "refractory", PICK(0, 1, 2, 2, 7, 255));
    set_param(params, "scale", unit * PICK(0.005, 0.005, 0.0005, 0.1, 0x1p-7, 0x1p-25, 0x1p-28, -0.003, 0));
    set_param(params, "floor", unit * PICK(-2, -2, 0.0, -0.0, -0.25, -0.1, 0.1, -1000));
    set_param(params, "kicks",
              PICK(SK_ABSENT, 0, 1, 300, floor(neurons / 8.0) + 2, floor(neurons / 8.0) + 3));
    set_param(params, "kick", unit * PICK(0.42, 0.42, 0.5, -0.1, -0.0));
    set_param(params, "baseline_max", unit * PICK(0.06, 0.06, 0.3, 0));
    if (one_in(3)) {
        float *baseline = NEW(float, neurons);
        for (uint32_t i = 0; i < neurons; i++)
            baseline[i] = (float)(unit * PICK(0.0, -0.0, 0.0625, 0.25, 1, -0.01, 0.07));
        spec.firsts =
            keep(&(sk_first_values){"baseline", SK_F32, baseline, neurons, NULL, 0}, sizeof *spec.firsts);
        spec.first_count = 1;
    }
    return spec;
}

sk_network_spec draw_lif_spec(unsigned number) {
    static const uint32_t delays[] = {18, 0, 1, 19, 20, 31, 32, 33, 2, 1023, 18, 7, 64};
    sk_network_spec spec = default_spec("exp_lif");
    sk_params *params = &spec.params;
    double dt = PICK(0.1, 0.1, 0.25, 1);
    spec.first_step = draw_first_step();
    set_param(params, "dt_ms", dt);
    set_param(params, "delay_ms", dt * delays[number % SK_COUNT_OF(delays)]);
    set_param(params, "refractory_ms", dt * PICK(22, 22, 0, 1, 2, 3, 100));
    set_param(params, "tau_m_ms", PICK(20, 20, 5, 0.7));
    set_param(params, "tau_s_ms", PICK(5, 5, 20, 0.001));
    set_param(params, "rest", PICK(-52, -52, -52, -52, -45, -44));
    set_param(params, "reset", PICK(-52, -52, -60, -46, -40));
    set_param(params, "per_synapse", PICK(0.275, 0.275, 0.05, 2, -0.275, 1e-310));
    set_param(params, "per_event", PICK(68.75, 68.75, 3, -1));
    return spec;
}

static bool is_tick(const sk_params *params) {
    return params->model == sk_model_find("tick");
}

static double draw_value(const sk_params *params, sk_input_kind kind) {
    double dt = param(params, "dt_ms");
    if (kind == SK_POISSON)
        return PICK(0, 0.001, 0.015, 0.015, 0.015, 0.1, 0.1, 0.7, 1, 3) * 1000 / dt;
    if (kind == SK_REFRACTORY)
        return dt * PICK(0, 1, 2, 5, 22, 40);
    double size = is_tick(params) ? fabs(param(params, "threshold")) : kind == SK_DRIVE ? 100 : 20;
    return size * (one_in(4) ? PICK(0.0, -0.0, 0.25, 0x1p-25, 1) : between(-0.1, 0.5));
}

void redraw_values(const sk_params *params, sk_input *input) {
    input->value_type = input->kind != SK_REFRACTORY && one_in(2) ? SK_F32 : SK_F64;
    size_t size = sk_type_size(input->value_type);
    char *values = NEW(char, input->value_count *size + 1) + 1; /* not aligned */
    for (size_t k = 0; k < input->value_count; k++) {
        double value = draw_value(params, input->kind);
        memcpy(values + k * size, size == sizeof value ? (void *)&value : &(float){(float)value}, size);
    }
    input->values = values;
    input->revision = sk_unique_number();
}

sk_input draw_input(const sk_params *params, sk_input_kind kind, uint32_t entries, uint32_t neurons,
                    uint64_t first_step, uint32_t steps) {
    sk_input input = {.kind = kind, .value_count = kind != SK_SILENCE, .identity = sk_unique_number()};
    if (kind == SK_NOISE) {
        input.kicks = entries;
    } else {
        input.neurons = draw_indices(input.neuron_count = entries, neurons);
        input.value_count *= one_in(3) ? 1 : entries;
    }
    input.waives_refractory = kind == SK_POISSON && !one_in(3);
    if (kind == SK_DRIVE) {
        input.origin = one_in(2) ? 0 : first_step + below(steps);
        input.frame_steps = (uint32_t)PICK(0, 1, 3, 16, 50);
        input.value_count *= input.value_count == entries ? 1 + below(3) : 1;
        input.period = (uint32_t)PICK(0, 0, 1, 7, 40);
        input.on_steps = below(input.period + 1);
    }
    if (kind == SK_EVENTS) {
        uint64_t *when = NEW(uint64_t, entries);
        uint32_t span = one_in(3) ? 4 : steps + 1100;
        for (uint32_t k = 0; k < entries; k++)
            when[k] = first_step - (first_step > 0) + below(one_in(2) ? span : steps);
        input.steps = when;
    }
    redraw_values(params, &input);
    return input;
}

sk_input *draw_inputs(const sk_params *params, uint32_t neurons, uint64_t first_step, uint32_t steps,
                      size_t *count) {
    sk_input *inputs = NEW(sk_input, *count = 1 + below(6));
    for (size_t k = 0; k < *count; k++) {
        double kind = is_tick(params) ? PICK(SK_DRIVE, SK_DRIVE, SK_EVENTS, SK_NOISE)
                      : k == 0        ? SK_POISSON
                                      : PICK(SK_DRIVE, SK_POISSON, SK_EVENTS, SK_SILENCE, SK_REFRACTORY);
        uint32_t entries =
            (uint32_t)PICK(0, 1, 5, 20, neurons / 8.0 + 1, neurons / 8.0 + 1, fmin(neurons + 9, 20000));
        inputs[k] = draw_input(params, (sk_input_kind)kind, entries, neurons, first_step, steps);
        inputs[k].muted = one_in(10);
    }
    return inputs;
}

sk_input steady_input(sk_input_kind kind, const uint32_t *neurons, size_t count, double value) {
    return (sk_input){.kind = kind,
                      .neurons = neurons,
                      .neuron_count = count,
                      .values = keep(&value, sizeof value),
                      .value_type = SK_F64,
                      .value_count = kind != SK_SILENCE};
}

sk_groups draw_groups(uint32_t neurons) {
    uint32_t count = (uint32_t)PICK(0, 1, 3, 70), *offsets = NEW(uint32_t, count + 1);
    for (uint32_t k = 0; k < count; k++)
        offsets[k + 1] = offsets[k] + (uint32_t)PICK(0, 1, 1, 9, 33, 700);
    return (sk_groups){offsets, draw_indices(offsets[count], neurons), count};
}

sk_learning_rule default_rule(void) {
    return (sk_learning_rule){{0.1, 0.05, 20, 100, 5000, 1, 0.002, 0.0001, 0.9, 1.1}};
}

sk_learning_rule draw_rule(double dt_ms) {
    double window_ms = dt_ms * PICK(1, 5, 33, 200), trace_tau_ms = PICK(0.3, 30, 5000);
    return one_in(2) ? default_rule()
                     : (sk_learning_rule){{0.4, 0.7, 7, window_ms, trace_tau_ms, 0.6, 0.5, 0.01, -0.5, 1.3}};
}

sk_matrix_spec draw_matrix(uint32_t outputs, uint32_t columns, sk_type type, bool packed) {
    size_t count = (size_t)outputs * columns;
    void *weights = rig_allocate(count * sk_type_size(type));
    for (size_t k = 0; k < count; k++) {
        float weight = (float)between(-2, 2);
        uint32_t bits;
        memcpy(&bits, &weight, sizeof bits);
        bits &= one_in(50) ? 0x807FFFFF : UINT32_MAX; /* subnormal */
        if (type == SK_F32)
            memcpy((float *)weights + k, &bits, sizeof bits);
        else
            ((uint16_t *)weights)[k] =
                (uint16_t)(type == SK_BF16 ? bits >> 16 : (bits >> 16 & 0x8000) | below(0x7C00));
    }
    float *bias = one_in(3) ? NULL : NEW(float, outputs);
    for (uint32_t row = 0; bias && row < outputs; row++)
        bias[row] = (float)between(-1, 1);
    return (sk_matrix_spec){type, outputs, weights, bias, packed};
}

sk_readout_spec draw_readout(uint32_t neurons) {
    sk_readout_spec spec = {.neuron_count = (uint32_t)PICK(1, 7, 33, 256, 1031)};
    spec.neurons = draw_indices(spec.neuron_count, neurons);
    spec.tau_ms = PICK(100, 20, 0.2);
    sk_type type = (sk_type)PICK(SK_F32, SK_F16, SK_BF16, SK_BF16);
    bool packed = type == SK_BF16 && one_in(2);
    spec.matrix = draw_matrix((uint32_t)PICK(0, 1, 8, 33), spec.neuron_count, type, packed);
    return spec;
}
