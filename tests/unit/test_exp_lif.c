/* exp_lif against a plain loop. */
#include <math.h>

#include "tests/unit/support/subject.h"

static void run(subject *net, uint64_t steps) {
    subject_run(net, (sk_slice){.steps = steps, .spikes = true, .count = true, .report.active_counts = true});
    subject_check_state(net);
}

static void driven_case(unsigned number) {
    sk_wiring wiring = draw_small_wiring(number);
    subject *net = subject_create(wiring, default_spec("exp_lif"));
    sk_input poisson = steady_input(SK_POISSON, draw_indices(20, wiring.neurons), 20, 150);
    poisson.waives_refractory = true;
    subject_set_inputs(net, &poisson, 1);
    for (uint64_t steps = 1; steps < (rig_quick ? 100 : 300); steps *= 3)
        run(net, steps);
    assert_true(net->spikes > 0);
    subject_destroy(net);
}

static void defaults_with_poisson_input(void **state) {
    (void)state;
    rig_cases(11, 4, driven_case);
}

static void random_case(unsigned number) {
    sk_wiring wiring = draw_small_wiring(number);
    subject *net = subject_create(wiring, draw_lif_spec(number));
    uint32_t steps = rig_quick ? 100 : wiring.neurons > 1000 ? 200 : 500;
    subject_exercise(net, steps + (rig_quick ? 1 : 2) * net->oracle->delay);
    subject_destroy(net);
}

static void random_lives(void **state) {
    (void)state;
    rig_cases(143, 13, random_case);
}

/* All but the last neuron fire together, and reach it. */
static void funnel_case(unsigned number) {
    uint32_t sources = number < 2 ? 70 : 70000, each = 70000 / sources;
    sk_wiring wiring = {sources + 1, 70000, NEW(uint32_t, sources + 2), NEW(uint32_t, 70000),
                        NEW(int16_t, 70000)};
    for (uint32_t edge = 0; edge < wiring.edges; edge++) {
        wiring.indptr[edge / each + 1] = wiring.indptr[sources + 1] = edge + 1;
        wiring.targets[edge] = sources;
        wiring.weights[edge] = number % 2 ? INT16_MIN : INT16_MAX;
    }
    subject *net = subject_create(wiring, default_spec("exp_lif"));
    sk_input kick = steady_input(SK_EVENTS, draw_ascending(sources, sources), sources, 50);
    kick.steps = NEW(uint64_t, sources);
    subject_set_inputs(net, &kick, 1);
    run(net, 20);
    assert_true(net->oracle->g[sources] == 70000.0 * wiring.weights[0] * 0.275);
    run(net, 5);
    subject_destroy(net);
}

static void sums_past_32_bits(void **state) {
    (void)state;
    rig_cases(4, 2, funnel_case);
}

/* On a GPU the longest rows are pulled by their targets' blocks. There are more long rows here than can be,
 * or rows of one length, or one so heavy that sums need 64 bits. */
static void hub_case(unsigned number) {
    uint32_t neurons = 3001, spacing = number % 3 == 2 ? 1500 : 75, edges = 0;
    sk_wiring wiring = {.neurons = neurons, .indptr = NEW(uint32_t, neurons + 1)};
    for (uint32_t neuron = 0; neuron < neurons; neuron++) {
        uint32_t long_row = number % 3 == 0 ? 800 + neuron / 9 : number % 3 == 1 ? 900 + neuron % 2 : 50000;
        wiring.indptr[neuron + 1] = edges += neuron % spacing ? below(4) : long_row;
    }
    wiring.edges = edges;
    wiring.targets = draw_indices(edges, neurons);
    wiring.weights = NEW(int16_t, edges);
    for (uint32_t edge = 0; edge < edges; edge++) {
        bool is_heavy = number % 3 == 2 && edge % 2;
        wiring.targets[edge] = is_heavy ? 2000 : wiring.targets[edge];
        wiring.weights[edge] = (int16_t)(is_heavy ? INT16_MAX : (int)below(30) - 14);
    }
    subject *net = subject_create(wiring, number < 3 ? default_spec("exp_lif") : draw_lif_spec(number));
    sk_input poisson = steady_input(SK_POISSON, draw_ascending(neurons, neurons), neurons, 700);
    poisson.waives_refractory = true;
    subject_set_inputs(net, &poisson, 1);
    run(net, 7);
    run(net, 60 + net->oracle->delay);
    assert_true(net->spikes > 0 || number >= 3); /* drawn parameters may let nothing fire */
    subject_exercise(net, 40);
    subject_destroy(net);
}

static void long_rows(void **state) {
    (void)state;
    rig_cases(9, 3, hub_case);
}

static void all_fire_case(unsigned number) {
    uint32_t neurons = number ? 70001 : 1025, steps = number ? 80 : 45;
    sk_network_spec spec = default_spec("exp_lif");
    set_param(&spec.params, "threshold", -1e9);
    set_param(&spec.params, "refractory_ms", 0);
    subject *net = subject_create(draw_wiring(neurons, 1, number ? 100000 : 0), spec);
    run(net, steps);
    expect_number("spikes", net->spikes, (uint64_t)neurons * steps);
    subject_destroy(net);
}

static void every_neuron_fires_on_every_step(void **state) {
    (void)state;
    rig_cases(2, 1, all_fire_case);
}

/* Between bursts, g and then u decay through the subnormals to values that no longer move. */
static void fading_case(unsigned number) {
    sk_wiring wiring = draw_wiring(67, 4, 0);
    sk_network_spec spec = default_spec("exp_lif");
    set_param(&spec.params, "tau_s_ms", number == 1 ? 0.5 : 0.2);
    set_param(&spec.params, "tau_m_ms", number == 1 ? 0.2 : 0.5);
    set_param(&spec.params, "per_synapse", number == 2 ? 1e-322 : 0.0001);
    subject *net = subject_create(wiring, spec);
    sk_input inputs[] = {steady_input(SK_DRIVE, draw_indices(20, 67), 20, 50),
                         steady_input(SK_DRIVE, draw_indices(9, 67), 9, 3)};
    inputs[0].period = number == 3 ? 3300 : 6000;
    inputs[0].on_steps = 30;
    subject_set_inputs(net, inputs, SK_COUNT_OF(inputs));
    for (int k = 0; k < 6; k++)
        run(net, 2900);
    assert_true(net->spikes > 0);
    subject_destroy(net);
}

static void subnormal_decay_stays_exact(void **state) {
    (void)state;
    rig_cases(4, 0, fading_case);
}

static void fly_case(unsigned number) {
    sk_wiring wiring = number < 2 ? fly_like_wiring(139255, 2300000) : fly_like_wiring(300000, 4000000);
    bool on_gpu = sk_device_describe(tested.device)->backend == SK_CUDA;
    if (number == 3) /* on an H100, more than the blocks' lists of moving neurons hold at once */
        wiring = fly_like_wiring(on_gpu ? 2300000 : 1400000, 3000000);
    sk_network_spec spec = default_spec("exp_lif");
    set_param(&spec.params, "per_synapse", 1.5);
    subject *net = subject_create(wiring, spec);
    size_t driven = number ? 17000 : 20;
    sk_input poisson =
        steady_input(SK_POISSON, draw_indices(driven, wiring.neurons), driven, number ? 50 : 500);
    poisson.waives_refractory = true;
    subject_set_inputs(net, &poisson, 1);
    run(net, number == 3 ? 25 : 70);
    if (number < 3)
        subject_exercise(net, 45);
    assert_true(net->spikes > 0);
    subject_destroy(net);
}

static void fly_sized_and_larger(void **state) {
    (void)state;
    rig_cases(4, 0, fly_case);
}

/* With u = 0 and g = 1, one step leaves the coupling in u. */
static double coupling_of(double dt, double tau_m, double tau_s) {
    sk_network_spec spec = default_spec("exp_lif");
    const char *const names[] = {"dt_ms", "tau_m_ms", "tau_s_ms", "delay_ms", "refractory_ms"};
    const double values[] = {dt, tau_m, tau_s, 0, 0};
    for (size_t k = 0; k < SK_COUNT_OF(names); k++)
        set_param(&spec.params, names[k], values[k]);
    subject *net = subject_create(draw_wiring(1, 0, 0), spec);
    double u;
    MUST(sk_network_write(net->network, "g", 0, 1, &(double){1}, &rig_error));
    assert_true(sk_lane_run(tested.lane, net->network, &(sk_slice){.steps = 1})->reported);
    MUST(sk_network_read(net->network, "u", 0, 1, &u, &rig_error));
    MUST(sk_network_reset(net->network, spec.seed, true, &rig_error));
    subject_destroy(net);
    return u;
}

static void coupling_case(unsigned number) {
    double dt = PICK(1e-6, 0.01, 0.1, 1), tau_m = PICK(0.3, 7, 20, 1e5, 4e11);
    double gap = (number % 2 ? 1 : -1) * ldexp(1, -1 - (int)(number / 2)), tau_s = tau_m * (1 + gap);
    double rate_gap = dt * (tau_s - tau_m) / (tau_s * tau_m); /* a form in which nothing cancels */
    double wanted = exp(-dt / tau_m) * dt / tau_m * (expm1(rate_gap) / rate_gap),
           got = coupling_of(dt, tau_m, tau_s);
    if (!(fabs(got - wanted) <= 1e-9 * wanted))
        rig_fail("steps of %g with times %.17g and %.17g couple by %.17g, not %.17g", dt, tau_m, tau_s, got,
                 wanted);
}

static void close_time_constants_couple_accurately(void **state) {
    (void)state;
    rig_cases(104, 6, coupling_case);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_with_poisson_input),
        cmocka_unit_test(sums_past_32_bits),
        cmocka_unit_test(long_rows),
        cmocka_unit_test(every_neuron_fires_on_every_step),
        cmocka_unit_test(subnormal_decay_stays_exact),
        cmocka_unit_test(close_time_constants_couple_accurately),
        cmocka_unit_test(random_lives),
        cmocka_unit_test(fly_sized_and_larger),
    };
    return rig_main(argc, argv, tests, SK_COUNT_OF(tests));
}
