/* Each trial of a batch against a lone network on the CPU, which the other tests hold to the plain loops. */
#include <inttypes.h>
#include <sched.h>

#include "tests/unit/support/plain.h"
#include "tests/unit/support/scenario.h"

typedef struct {
    sk_wiring wiring;
    sk_batch_spec spec;
    sk_trial *trials;
    size_t count;
    uint64_t budget_ns;
    bool *finished;
} job;

static void check_active(const sk_active *got, const sk_active *wanted) {
    expect_number("the number of active neurons", got->count, wanted->count);
    expect_number("the words of their bitmap", got->words, wanted->words);
    expect_number("the width of their counts", got->width, wanted->width);
    expect_counts("active neurons", got->fired, wanted->fired, wanted->words);
    expect_bits("active counts", SK_U8, got->counts, wanted->counts, wanted->count * wanted->width);
}

static void check_trial(const job *work, sk_network *lone, const sk_trial_result *got) {
    const sk_batch_spec *spec = &work->spec;
    const sk_trial *trial = &work->trials[got->trial.tag];
    note("trial %" PRIu64 ": %zu inputs, %" PRIu64 " spikes", trial->tag, trial->input_count,
         got->spike_count);
    expect_number("the seed", got->trial.seed, trial->seed);
    MUST(sk_network_set_inputs(lone, trial->inputs, trial->input_count, &rig_error));
    MUST(sk_network_reset(lone, trial->seed, true, &rig_error));
    sk_slice slice = {.steps = spec->steps, .clear_counts = true, .count = true, .spikes = spec->spikes};
    slice.report = (sk_report_spec){spec->active_counts, spec->groups, !!spec->readout, !!spec->readout};
    const sk_result *wanted;
    uint64_t spikes = 0;
    do {
        wanted = sk_lane_run(cpu.lane, lone, &slice);
        if (spec->spikes && wanted->steps) {
            expect_bits("spikes per step", SK_U32, got->per_step + wanted->first_step, wanted->per_step,
                        wanted->steps);
            expect_bits("spikes", SK_U32, got->neurons + spikes, wanted->neurons, wanted->spike_count);
        }
        spikes += wanted->spike_count;
        slice.steps -= wanted->steps;
        slice.clear_counts = false;
    } while (!wanted->reported);
    expect_number("the number of spikes", got->spike_count, spikes);
    if (spec->active_counts)
        check_active(&got->active, &wanted->active);
    expect_counts("group counts", got->group_counts, wanted->group_counts, spec->groups.count);
    expect_bits("rates", SK_F32, got->rates, wanted->readouts[0].rates, wanted->readouts[0].rate_count);
    expect_bits("outputs", SK_F32, got->outputs, wanted->readouts[0].outputs,
                wanted->readouts[0].output_count);
}

static sk_network *create_lone(const job *work, sk_graph *graph) {
    const sk_batch_spec *spec = &work->spec;
    sk_network *lone;
    MUST(sk_network_create(
        graph,
        &(sk_network_spec){.params = spec->params, .firsts = spec->firsts, .first_count = spec->first_count},
        NULL, &lone, &rig_error));
    MUST(sk_network_set_gains(lone, spec->gain_edges, spec->gains, spec->gain_count, &rig_error));
    MUST(sk_network_set_readout(lone, 0, spec->readout, &rig_error));
    return lone;
}

static sk_status advance(sk_batch *batch, uint64_t budget_ns, bool interrupt) {
    sk_lane_start_batch(tested.lane, batch, budget_ns);
    if (interrupt)
        sk_lane_interrupt(tested.lane);
    const sk_result *result;
    while (!(result = sk_lane_poll(tested.lane)))
        sched_yield();
    rig_error = result->error;
    return result->error.status;
}

/* Stops at a failure, or once `wanted` trials have been checked. */
static sk_status run_job(const job *work, size_t wanted) {
    const sk_batch_spec *spec = &work->spec;
    const double *values = spec->params.values;
    note("%zu trials of %" PRIu64
         " steps, %u neurons, %u edges, spikes %d, active %d, %u groups, readout %d, "
         "budget %" PRIu64,
         work->count, spec->steps, work->wiring.neurons, work->wiring.edges, spec->spikes,
         spec->active_counts, spec->groups.count, !!spec->readout, work->budget_ns);
    note("parameters %g %g %g %g %g %g %g %g %g %g", values[0], values[1], values[2], values[3], values[4],
         values[5], values[6], values[7], values[8], values[9]);
    sk_account account = {.name = "the test"};
    sk_graph *graph, *cpu_graph;
    sk_batch *batch;
    MUST(sk_graph_create(tested.device, &work->wiring, &account, &graph, &rig_error));
    MUST(sk_graph_create(cpu.device, &work->wiring, NULL, &cpu_graph, &rig_error));
    MUST(sk_batch_create(graph, spec, &account, &batch, &rig_error));
    sk_network *lone = create_lone(work, cpu_graph);
    sk_status status = SK_OK;
    for (size_t added = 0, taken = 0, slices = 0; status == SK_OK && taken < wanted; slices++) {
        for (size_t room = sk_batch_room(batch); room && added < work->count; room--)
            sk_batch_add(batch, &work->trials[added++]);
        expect_number("unfinished trials", sk_batch_unfinished(batch), added - taken);
        assert_true(added > taken);
        status = advance(batch, work->budget_ns, slices % 5 == 1);
        for (sk_trial_result *result; status == SK_OK && (result = sk_batch_take(batch)); taken++) {
            assert_false(work->finished[result->trial.tag]);
            work->finished[result->trial.tag] = true;
            check_trial(work, lone, result);
            sk_trial_result_free(result);
        }
    }
    sk_batch_destroy(batch);
    sk_network_destroy(lone);
    sk_graph_destroy(graph);
    sk_graph_destroy(cpu_graph);
    expect_number("memory still charged", account.used, 0);
    return status;
}

static job make_job(sk_wiring wiring, sk_params params, size_t count, uint64_t steps) {
    job work = {wiring,
                {.params = params, .steps = steps, .expected_trials = count},
                NEW(sk_trial, count),
                count,
                0,
                NEW(bool, count)};
    uint64_t seed = draw();
    for (size_t k = 0; k < count; k++)
        work.trials[k] = (sk_trial){.tag = k, .seed = sk_trial_seed(seed, k)};
    work.budget_ns = (uint64_t)PICK(0, 100000, 2000000);
    work.spec.active_counts = !one_in(4);
    work.spec.spikes = one_in(3);
    work.spec.groups = draw_groups(wiring.neurons);
    return work;
}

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
    for (sk_trial *trial = work.trials; trial < work.trials + work.count; trial++)
        trial->inputs =
            draw_inputs(&spec.params, wiring.neurons, 0, (uint32_t)work.spec.steps, &trial->input_count);
    MUST(run_job(&work, work.count));
}

static void any_model_and_inputs(void **state) {
    (void)state;
    rig_cases(66, 6, random_case);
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
        cmocka_unit_test(many_trials_of_which_some_run_away),
        cmocka_unit_test(quiet_trials_overtake_those_that_run_away),
        cmocka_unit_test(too_many_spikes_are_refused),
        cmocka_unit_test(destroyed_with_trials_unfinished),
        cmocka_unit_test(trial_seeds),
    };
    return rig_main(argc, argv, tests, SK_COUNT_OF(tests));
}
