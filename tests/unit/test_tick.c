/* The tick model against a plain loop. */
#include <math.h>

#include "tests/unit/support/subject.h"

static const sk_slice everything = {.spikes = true, .count = true, .report.active_counts = true};

static void run(subject *net, uint64_t steps) {
    sk_slice slice = everything;
    slice.steps = steps;
    subject_run(net, slice);
    subject_check_state(net);
}

static void bare_case(unsigned number) {
    sk_wiring wiring = draw_small_wiring(number);
    subject *net = subject_create(wiring, default_spec("tick"));
    for (uint64_t steps = 1; steps < 50; steps *= 3)
        run(net, steps);
    assert_true(net->spikes > 0);
    subject_destroy(net);
}

static void defaults_without_inputs(void **state) {
    (void)state;
    rig_cases(11, 4, bare_case);
}

static void random_case(unsigned number) {
    sk_wiring wiring = draw_small_wiring(number);
    subject *net = subject_create(wiring, draw_tick_spec(wiring.neurons));
    if (one_in(2))
        subject_draw_gains(net, wiring.edges / 7);
    subject_exercise(net, rig_quick ? 60 : wiring.neurons > 1000 ? 120 : 300);
    subject_destroy(net);
}

static void random_lives(void **state) {
    (void)state;
    rig_cases(150, 12, random_case);
}

/* The hub hears long ordered runs, with scales that make ties, vanish in rounding or strike the floor. */
static void hub_case(unsigned number) {
    static const double scales[] = {0.005, 0x1p-25, 0x1p-7, 1e-5, 0x1p-150, 0x1p-31};
    uint32_t neurons = number < 6 ? 3001 : 110000;
    sk_wiring wiring = draw_wiring(neurons, 2, number < 6 ? 5000 : 100000);
    sk_network_spec spec = default_spec("tick");
    set_param(&spec.params, "scale", scales[number % SK_COUNT_OF(scales)]);
    set_param(&spec.params, "floor", PICK(-2, -0.0, 0.0, -1e6));
    set_param(&spec.params, "refractory", 0);
    set_param(&spec.params, "baseline_max", 2);
    subject *net = subject_create(wiring, spec);
    if (number % 2)
        subject_draw_gains(net, wiring.edges / 3);
    for (int k = 0; k < 4; k++)
        run(net, 1 + k % 2);
    subject_destroy(net);
}

static void hubs(void **state) {
    (void)state;
    rig_cases(10, 2, hub_case);
}

static void all_fire_case(unsigned number) {
    uint32_t neurons = number ? 70001 : 1025, steps = number ? 80 : 20;
    sk_network_spec spec = default_spec("tick");
    set_param(&spec.params, "threshold", -1e9);
    set_param(&spec.params, "refractory", 0);
    subject *net = subject_create(draw_wiring(neurons, 1, 0), spec);
    run(net, steps);
    expect_number("spikes", net->spikes, (uint64_t)neurons * steps);
    subject_destroy(net);
}

static void every_neuron_fires_on_every_step(void **state) {
    (void)state;
    rig_cases(2, 1, all_fire_case);
}

static void fly_case(unsigned number) {
    sk_wiring wiring = number < 2 ? fly_like_wiring(139255, 2300000) : fly_like_wiring(300000, 4000000);
    if (number == 3)
        wiring = fly_like_wiring(1400000, 3000000);
    sk_network_spec spec = default_spec("tick");
    set_param(&spec.params, "scale", number == 1 ? 0.05 : 0.005);
    set_param(&spec.params, "baseline_max", number == 3 ? 0.4 : 0.1);
    subject *net = subject_create(wiring, spec);
    sk_input drive = draw_input(&spec.params, SK_DRIVE, 1570, wiring.neurons, 0, 1);
    subject_set_inputs(net, &drive, 1);
    subject_draw_gains(net, 16384);
    if (number == 0)
        subject_set_learning(net, default_rule(), draw_ascending(14829, wiring.edges), 14829);
    run(net, number == 3 ? 8 : 30);
    if (number < 3)
        subject_exercise(net, 30);
    assert_true(net->spikes > 10000);
    subject_destroy(net);
}

static void fly_sized_and_larger(void **state) {
    (void)state;
    rig_cases(4, 0, fly_case);
}

/* On a GPU these graphs are tiled, and the louder noise overflows the blocks' lists of kicks. */
static void noisy_case(unsigned number) {
    sk_network_spec spec = default_spec("tick");
    set_param(&spec.params, "kicks", number ? 900001 : 150003);
    subject *net = subject_create(draw_wiring(600001, 1, 0), spec);
    run(net, 1);
    run(net, 4);
    assert_true(net->spikes > 1000);
    subject_destroy(net);
}

static void heavy_noise_on_a_large_graph(void **state) {
    (void)state;
    rig_cases(2, 0, noisy_case);
}

static void long_case(unsigned number) {
    sk_wiring wiring = draw_wiring(number ? 300 : 33, 6, 40);
    sk_network_spec spec = default_spec("tick");
    set_param(&spec.params, "kicks", 10);
    subject *net = subject_create(wiring, spec);
    sk_readout_spec readout = draw_readout(wiring.neurons);
    subject_set_readout(net, 0, &readout);
    subject_set_learning(net, default_rule(), draw_ascending(100, wiring.edges), 100);
    for (int round = 0; round < 3; round++)
        subject_run(net, (sk_slice){.steps = rig_quick ? 150 : 5000,
                                    .spikes = round == 1,
                                    .rewards = &(double){1},
                                    .reward_count = 1,
                                    .report.rates = 1});
    subject_destroy(net);
}

static void learning_and_rates_over_long_slices(void **state) {
    (void)state;
    rig_cases(2, 1, long_case);
}

/* Neurons that neither leak nor fire count their kicks. */
static void noise_case(unsigned number) {
    static const uint32_t sizes[] = {139255, 3, 302, 465, 3000};
    uint32_t neurons = sizes[number];
    sk_network_spec spec = {.params = sk_params_default(sk_model_find("tick")), .seed = draw()};
    const char *const names[] = {"decay", "threshold", "kick", "baseline_max"};
    const double values[] = {1, 1e9, 1, 0};
    for (size_t k = 0; k < SK_COUNT_OF(names); k++)
        set_param(&spec.params, names[k], values[k]);
    subject *net = subject_create(draw_wiring(neurons, 0, 0), spec);
    uint32_t steps = 1500000 / neurons;
    subject_run(net, (sk_slice){.steps = steps});
    double kicks = 0, wanted = 300.0 * steps * neurons / 139255;
    for (uint32_t i = 0; i < neurons; i++)
        kicks += net->oracle->membrane[i];
    if (fabs(kicks - wanted) > (number ? 4 * sqrt(wanted) : 0))
        rig_fail("%u neurons got %g kicks, not about %g", neurons, kicks, wanted);
    subject_destroy(net);
}

static void default_noise_is_the_same_for_each_neuron_at_any_size(void **state) {
    (void)state;
    rig_cases(5, 1, noise_case);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_without_inputs),
        cmocka_unit_test(default_noise_is_the_same_for_each_neuron_at_any_size),
        cmocka_unit_test(hubs),
        cmocka_unit_test(every_neuron_fires_on_every_step),
        cmocka_unit_test(learning_and_rates_over_long_slices),
        cmocka_unit_test(random_lives),
        cmocka_unit_test(fly_sized_and_larger),
        cmocka_unit_test(heavy_noise_on_a_large_graph),
    };
    return rig_main(argc, argv, tests, SK_COUNT_OF(tests));
}
