/* Batches of the built-in models. */
#include "tests/unit/support/job.h"
#include "tests/unit/support/plain.h"

/* As in a screen: some neurons driven, and a few silenced. */
static void give_screen_inputs(sk_trial *trial, uint32_t neurons, size_t driven, double rate) {
    sk_input *inputs = NEW(sk_input, 2);
    inputs[0] = steady_input(SK_POISSON, draw_indices(driven, neurons), driven, rate);
    inputs[0].waives_refractory = true;
    inputs[1] = steady_input(SK_SILENCE, inputs[0].neurons, sk_min(driven, 3), 0);
    trial->inputs = inputs;
    trial->input_count = 1 + below(2);
}

static void screen_case(unsigned number) {
    sk_wiring wiring = draw_small_wiring(number);
    sk_params params = (number < 4 ? default_spec("exp_lif") : draw_lif_spec(number)).params;
    job work = make_job(wiring, params, rig_quick ? 3 : 12, rig_quick ? 100 : 301);
    for (size_t k = 0; k < work.count; k++)
        give_screen_inputs(&work.trials[k], wiring.neurons, below(30), 150);
    MUST(run_job(&work, work.count));
}

static void small_screens(void **state) {
    (void)state;
    rig_cases(44, 7, screen_case);
}

static void draw_change(const job *work, sk_trial_change *change) {
    change->inputs = draw_inputs(&work->spec.params, work->wiring.neurons, change->step,
                                 (uint32_t)(work->spec.steps - change->step), &change->input_count);
}

static void random_case(unsigned number) {
    sk_wiring wiring = draw_small_wiring(number);
    sk_network_spec spec = number % 3 ? draw_lif_spec(number) : draw_tick_spec(wiring.neurons);
    job work = make_job(wiring, spec.params, rig_quick ? 3 : 8, (uint64_t)PICK(1, 19, 20, 77, 150));
    sk_readout_spec readout = draw_readout(wiring.neurons);
    work.spec.readout = one_in(3) ? &readout : NULL;
    work.spec.firsts = spec.firsts;
    work.spec.first_count = spec.first_count;
    if (number % 3 == 0 && wiring.edges) {
        work.spec.gain_edges = draw_ascending(work.spec.gain_count = 1, wiring.edges);
        static const float gain = -40;
        work.spec.gains = &gain;
    }
    for (sk_trial *trial = work.trials; trial < work.trials + work.count; trial++) {
        trial->inputs =
            draw_inputs(&spec.params, wiring.neurons, 0, (uint32_t)work.spec.steps, &trial->input_count);
        give_changes(&work, trial, 3, draw_change);
    }
    MUST(run_job(&work, work.count));
}

static void any_model_and_inputs(void **state) {
    (void)state;
    rig_cases(66, 6, random_case);
}

static void draw_quiet_change(const job *work, sk_trial_change *change) {
    static const sk_input_kind kinds[] = {SK_DRIVE,   SK_EVENTS,     SK_POISSON,
                                          SK_SILENCE, SK_REFRACTORY, SK_EVENTS};
    sk_input *inputs = NEW(sk_input, SK_COUNT_OF(kinds));
    for (; change->input_count < SK_COUNT_OF(kinds); change->input_count++)
        inputs[change->input_count] =
            draw_input(&work->spec.params, kinds[change->input_count], 8, 40, change->step, 100);
    change->inputs = inputs;
}

static void quiet_trials_with_any_inputs_and_a_readout_run_in_blocks(void **state) {
    (void)state;
    rig_begin();
    job work =
        make_job(fly_like_wiring(20000, 300000), default_spec("exp_lif").params, 10, rig_quick ? 100 : 500);
    sk_readout_spec readout = {draw_ascending(50, 60), 50, 20, draw_matrix(5, 50, SK_BF16, true)};
    work.spec.readout = &readout;
    for (size_t k = 0; k < work.count; k++) {
        sk_trial_change first = {0};
        draw_quiet_change(&work, &first);
        work.trials[k].inputs = first.inputs;
        work.trials[k].input_count = first.input_count;
        give_changes(&work, &work.trials[k], 9, draw_quiet_change);
    }
    MUST(run_job(&work, work.count));
    assert_true(work.spikes > 0);
    if (sk_device_describe(tested.device)->backend == SK_CUDA)
        expect_number("the trials that ran in blocks", work.finished_in_blocks, work.count);
}

/* Given to the batch, or to some of its trials. */
static void first_state_case(unsigned number) {
    static const double over_threshold = 50;
    sk_first_values state = {"u", SK_F64, &over_threshold, 1, draw_indices(9, 300), 9};
    job work = make_job(draw_wiring(300, 5, 0), default_spec("exp_lif").params, 6, 50);
    work.spec.firsts = &state;
    work.spec.first_count = number;
    for (size_t k = 0; !number && k < work.count; k += 2)
        give_first_values(&work, &work.trials[k], state);
    MUST(run_job(&work, work.count));
    assert_true(work.spikes > 0);
}

static void trials_start_from_the_state_that_is_given(void **state) {
    (void)state;
    rig_cases(2, 2, first_state_case);
}

static void more_to_report_than_one_slice_can(void **state) {
    (void)state;
    rig_begin();
    job work = make_job(draw_wiring(2000, 2, 0), default_spec("exp_lif").params, rig_quick ? 4 : 200, 60);
    work.spec.spikes = work.spec.active_counts = true;
    work.budget_ns = 0;
    sk_input input = steady_input(SK_POISSON, draw_ascending(2000, 2000), 2000, 150);
    for (size_t k = 0; k < work.count; k++)
        work.trials[k] = (sk_trial){.tag = k, .seed = k, .inputs = &input, .input_count = 1};
    MUST(run_job(&work, work.count));
    assert_true(work.spikes > 1000 * work.count);
}

static void runaway_case(unsigned number) {
    sk_wiring wiring = number ? fly_like_wiring(139255, 2300000) : fly_like_wiring(6000, 100000);
    sk_params params = default_spec("exp_lif").params;
    set_param(&params, "per_synapse", number == 2 ? 2 : 0.6);
    job work = make_job(wiring, params, rig_quick ? 6 : number ? 12 : 600, rig_quick ? 60 : 250);
    work.spec.spikes = number == 1;
    work.spec.active_counts = true;
    for (size_t k = 0; k < work.count; k++) {
        size_t driven = k % (number ? 12 : 50) == 5 ? wiring.neurons / 4
                        : k % 12 == 7               ? wiring.neurons / 50
                                                    : 20;
        give_screen_inputs(&work.trials[k], wiring.neurons, driven, 150);
    }
    MUST(run_job(&work, work.count));
}

static void many_trials_of_which_some_run_away(void **state) {
    (void)state;
    rig_cases(3, 1, runaway_case);
}

/* Early trials keep every neuron busy, and the others leave all at rest. The short case runs to its end. */
static void overtaking_case(unsigned number) {
    sk_wiring wiring = fly_like_wiring(8000, 200000);
    job work = make_job(wiring, default_spec("exp_lif").params, 6, number ? 2500 : 30000);
    work.spec.spikes = false;
    work.budget_ns = 2000000;
    for (size_t k = number; k < 2; k++)
        give_screen_inputs(&work.trials[k], wiring.neurons, wiring.neurons, 3000);
    MUST(run_job(&work, number ? work.count : 4));
    if (number == 0)
        assert_false(work.finished[0] || work.finished[1]);
}

static void quiet_trials_overtake_those_that_run_away(void **state) {
    (void)state;
    rig_cases(2, 0, overtaking_case);
}

static job busy_job(void) {
    sk_wiring wiring = draw_wiring(100, 3, 0);
    job work = make_job(wiring, default_spec("exp_lif").params, 40, 100);
    for (size_t k = 0; k < work.count; k++)
        give_screen_inputs(&work.trials[k], 100, 20, 2000);
    work.spec.spikes = true;
    return work;
}

static void too_many_spikes_are_refused(void **state) {
    (void)state;
    rig_begin();
    job work = busy_job();
    work.spec.max_spikes = 50;
    expect_refusal(run_job(&work, work.count), SK_LIMIT, "more than 50 spikes");
}

static void destroyed_with_trials_unfinished(void **state) {
    (void)state;
    rig_begin();
    job work = busy_job();
    work.budget_ns = 1;
    MUST(run_job(&work, 1));
}

static void trial_seeds(void **state) {
    (void)state;
    rig_begin();
    expect_number("trial 0's seed", sk_trial_seed(42, 0), 42);
    for (uint64_t trial = 1; trial < UINT64_C(1) << 40; trial *= 5)
        expect_number("a trial's seed", sk_trial_seed(42, trial),
                      (uint64_t)plain_random(42, 3, trial, 1) << 32 | plain_random(42, 3, trial, 0));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_screens),
        cmocka_unit_test(any_model_and_inputs),
        cmocka_unit_test(quiet_trials_with_any_inputs_and_a_readout_run_in_blocks),
        cmocka_unit_test(trials_start_from_the_state_that_is_given),
        cmocka_unit_test(more_to_report_than_one_slice_can),
        cmocka_unit_test(many_trials_of_which_some_run_away),
        cmocka_unit_test(quiet_trials_overtake_those_that_run_away),
        cmocka_unit_test(too_many_spikes_are_refused),
        cmocka_unit_test(destroyed_with_trials_unfinished),
        cmocka_unit_test(trial_seeds),
    };
    return rig_main(argc, argv, tests, SK_COUNT_OF(tests));
}
