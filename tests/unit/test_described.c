/* Described networks at their edges: limits that show only once they are wired, failures, and the spread of
 * rules. */
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "tests/unit/support/rig.h"
#include "tests/unit/support/small_description.h"

static small made;
static sk_account account;
static sk_program *program;
static sk_graph *graph;
static sk_network *network;
static sk_network_spec spec;

static void forget_network(void) {
    sk_network_destroy(network);
    sk_graph_destroy(graph);
    sk_program_free(program);
    network = NULL, graph = NULL, program = NULL;
    expect_number("the bytes still charged", sk_account_used(&account), 0);
}

static void begin(void) {
    rig_begin();
    small_begin(&made);
    spec = (sk_network_spec){.seed = 5};
    account = (sk_account){.name = "the test"};
}

static int end(void **state) {
    (void)state;
    forget_network();
    return 0;
}

static sk_status create(void) {
    static uint32_t no_edges[SMALL_NEURONS + 1];
    forget_network();
    MUST(sk_program_compile(&made.description, SMALL_NEURONS, &program, &rig_error));
    MUST(sk_graph_create(tested.device, &(sk_wiring){SMALL_NEURONS, 0, no_edges, NULL, NULL}, NULL, &graph,
                         &rig_error));
    spec.params = sk_params_of_program(program);
    return sk_network_create(graph, &spec, &account, &network, &rig_error);
}

static sk_status run(uint64_t steps) {
    for (uint64_t last = sk_network_step(network) + steps; sk_network_step(network) < last;) {
        rig_error =
            sk_lane_run(tested.lane, network, &(sk_slice){.steps = last - sk_network_step(network)})->error;
        if (rig_error.status != SK_OK)
            return rig_error.status;
    }
    return SK_OK;
}

static void *read_all(const char *name, size_t *count) {
    sk_field field;
    assert_true(sk_network_find_field(network, name, &field));
    void *values = NEW(double, field.count);
    MUST(sk_network_read(network, name, 0, field.count, values, &rig_error));
    if (count)
        *count = field.count;
    return values;
}

static double first_of(const char *name) {
    return *(double *)read_all(name, NULL);
}

/* All of "a" fires on step 0 alone, or on every step. */
static void add_synapses(bool always, const char *code) {
    small_stage(&made, "a", SK_OVER_ALL, always ? "spike = true" : "spike = step == 0");
    small_stage(&made, "s", SK_OVER_SOURCE_EVENT, code)->delay = "delay";
}

static void test_the_longest_delay_works_and_a_longer_one_is_refused(void **state) {
    (void)state;
    begin();
    add_synapses(false, "v_post += w");
    made.edge_fields[FIELD_DELAY].expression = "where(i == 0, 65535, 65500)";
    for (int ordered = 0; ordered < 2 && !rig_quick; ordered++) {
        made.stages[1].ordered = ordered;
        MUST(create());
        MUST(run(SK_MAX_DELAY));
        assert_true(first_of("b.v") == 39);
        MUST(run(1));
        assert_true(first_of("b.v") == 40);
    }
    made.edge_fields[FIELD_DELAY].expression = "where(edge == 7, 65536, 1)";
    expect_refusal(create(), SK_LIMIT, "projection 's', stage 1: a delay of 65536 steps");
    made.edge_fields[FIELD_DELAY].expression = "i - 1";
    expect_refusal(create(), SK_INVALID, "a delay of -1 steps is negative");
}

static void test_spikes_on_their_way_keep_their_time_and_take_new_weights(void **state) {
    (void)state;
    begin();
    add_synapses(false, "v_post += w * tau_post");
    made.edge_fields[FIELD_DELAY].expression = "3 + i % 2";
    MUST(create());
    MUST(run(4));
    expect_refusal(sk_network_write(network, "s.delay", 0, 1, &(int32_t){9}, &rig_error), SK_INVALID,
                   "delays are fixed");
    expect_refusal(sk_network_write(network, "b.tau", 0, 1, &(double){1e300}, &rig_error), SK_INVALID,
                   "over the limit of 1e+250");
    expect_refusal(sk_network_write(network, "a.spike.history", 0, 1, &(uint32_t){16}, &rig_error),
                   SK_INVALID, "past the 4 steps");
    assert_true(first_of("b.tau") == 10 && first_of("b.v") == 200);
    MUST(sk_network_write(network, "b.tau", 0, 1, &(double){0.5}, &rig_error));
    MUST(run(9));
    assert_true(first_of("b.v") == 210);
}

static void test_no_sum_overflows_when_everything_fires(void **state) {
    (void)state;
    static const char *const weights[] = {"-1", "0.99999", "1e30 * (1 + i)", "1e-30",
                                          "where(edge == 0, 1e-9, 3.3)"};
    begin();
    add_synapses(true, "v_post += w");
    for (size_t k = 0; k < 2 * SK_COUNT_OF(weights); k++) {
        made.edge_fields[FIELD_W].type = k % 2 ? SK_FIELD_F64 : SK_FIELD_F32;
        made.edge_fields[FIELD_W].expression = weights[k / 2];
        MUST(create());
        MUST(run(1));
        const void *used = read_all("s.w", NULL);
        long double total = 0;
        for (size_t source = 0; source < 40; source++)
            total += sk_value_at(k % 2 ? SK_F64 : SK_F32, used, source * 24);
        assert_true(total != 0 && first_of("b.v") == (double)total);
    }
}

static void test_a_value_that_is_not_finite_is_named(void **state) {
    (void)state;
    begin();
    small_stage(&made, "b", SK_OVER_ALL, "v = 1 / (i + step - 30); spike = v > 1e9");
    MUST(create());
    expect_refusal(run(100), SK_NOT_FINITE, "b.v of neuron 63 is not finite after step 7");
    expect_refusal(sk_network_write(network, "b.v", 2, 1, &(double){NAN}, &rig_error), SK_INVALID,
                   "b.v[2] is not finite");
    MUST(sk_network_reset(network, 1, false, &rig_error));
    MUST(run(7));

    /* As an exponential neuron does before its reset. */
    small_stage(&made, "b", SK_OVER_EVENT, "v = 0");
    MUST(create());
    MUST(run(100));

    made.neuron_fields[FIELD_V].expression = "log(abs(i - 3))";
    expect_refusal(create(), SK_INVALID, "the first value of a.v of neuron 3 is not finite");
    made.neuron_fields[FIELD_V].expression = "normal(0, 1, 31, 30)";
    expect_refusal(create(), SK_INVALID, "not finite");
}

static void test_a_seed_that_spoils_the_first_state_fails_the_next_step(void **state) {
    (void)state;
    begin();
    made.own[0].expression = "log(normal())";
    while (create() != SK_OK)
        spec.seed++;
    for (uint64_t seed = 0; run(1) == SK_OK; seed++) {
        sk_error untouched = {0};
        MUST(sk_network_reset(network, seed, false, &untouched));
        expect_number("the error of a reset that succeeded", untouched.status, SK_OK);
    }
    expect_refusal(run(1), SK_INVALID, "the first value of total is not finite");
    expect_number("the step", sk_network_step(network), 0);
    MUST(sk_network_write(network, "total", 0, 1, &(double){1}, &rig_error));
    MUST(run(1));
}

static double upper_tail(double z) {
    return erfc(z / sqrt(2)) / 2;
}

/* Kolmogorov's test, on ten bins. */
static void test_a_bounded_normal_is_right_for_any_bounds(void **state) {
    (void)state;
    enum { DRAWS = 20000 };
    static const double bounds[][2] = {{-0.01, 0.02}, {-0.2, 40}, {-0.05, 1.8}, {1, 1.5},
                                       {2, 40},       {6, 6.1},   {30, 31}};
    begin();
    for (size_t k = 0; k < 2 * SK_COUNT_OF(bounds); k++) {
        double low = bounds[k / 2][0], high = bounds[k / 2][1], sign = k % 2 ? -1 : 1, bins[10] = {0},
               below_edge = 0;
        char text[80];
        snprintf(text, sizeof text, "normal(0, 1, %g, %g)", k % 2 ? -high : low, k % 2 ? -low : high);
        made.own[1].length = DRAWS, made.own[1].expression = text;
        MUST(create());
        const double *drawn = read_all("table", NULL);
        for (size_t d = 0; d < DRAWS; d++) {
            assert_true(sign * drawn[d] > low && sign * drawn[d] < high);
            bins[(int)(10 * (upper_tail(low) - upper_tail(sign * drawn[d])) /
                       (upper_tail(low) - upper_tail(high)))]++;
        }
        for (int bin = 0; bin < 10; bin++)
            if (fabs((below_edge += bins[bin] / DRAWS) - (bin + 1) / 10.0) > 2 / sqrt(DRAWS))
                rig_fail("%s has %g of its draws in its first %d tenths", text, below_edge, bin + 1);
    }
}

static void test_inputs_and_traces_that_would_do_nothing_are_refused(void **state) {
    (void)state;
    begin();
    small_stage(&made, "a", SK_OVER_ALL, "v += input_drive + poisson(input_rate * dt / 1000)");
    made.populations[1].count = 23;
    MUST(create());
    sk_input input = {SK_DRIVE, .neurons = (uint32_t[]){39, 40}, 2, &(double){1}, SK_F64, 1};
    expect_refusal(sk_network_set_inputs(network, &input, 1, &rig_error), SK_INVALID,
                   "neuron 40: no stage of population 'b' reads input_drive");
    input.kind = SK_REFRACTORY;
    expect_refusal(sk_network_set_inputs(network, &input, 1, &rig_error), SK_INVALID,
                   "takes no refractory input");
    sk_slice slice = {.steps = 1, .probes = (uint32_t[]){39, 63}, .probe_count = 2};
    sk_field field;
    expect_refusal(sk_model_find_traced(&spec.params, SMALL_NEURONS, "u", &slice.traced, &field, &rig_error),
                   SK_INVALID, "no field 'u'");
    MUST(sk_model_find_traced(&spec.params, SMALL_NEURONS, "", &slice.traced, &field, &rig_error));
    rig_error = sk_lane_run(tested.lane, network, &slice)->error;
    expect_refusal(rig_error.status, SK_INVALID, "neuron 63 has no v to trace");
    expect_number("the step", sk_network_step(network), 0);
}

static void test_edges_and_shared_fields_are_traced(void **state) {
    (void)state;
    static const char *const names[] = {"s.trace", "total"};
    static const double wanted[][4] = {{3, 900, 6, 1800}, {3, 3, 4, 4}};
    begin();
    small_stage(&made, "s", SK_OVER_ALL, "trace += edge");
    small_stage(&made, "", SK_OVER_ONCE, "total = step + 3");
    for (size_t k = 0; k < SK_COUNT_OF(names); k++) {
        MUST(create());
        sk_slice slice = {.steps = 2, .probes = (uint32_t[]){3, 900}, .probe_count = 2};
        MUST(sk_model_find_traced(&spec.params, SMALL_NEURONS, names[k], &slice.traced, &(sk_field){0},
                                  &rig_error));
        const sk_result *result = sk_lane_run(tested.lane, network, &slice);
        expect_number("the samples", result->sample_count, 2);
        expect_bits(names[k], SK_F64, result->samples, wanted[k], 4);
    }
}

static void test_poisson_input_is_right_at_any_rate(void **state) {
    (void)state;
    static const double means[] = {0.05, 2.3, 8, 9, 5000};
    begin();
    small_stage(&made, "a", SK_OVER_ALL, "n = poisson(input_rate * dt / 1000); v += n");
    small_stage(&made, "b", SK_OVER_ALL, "v += a.n[i] ** 2");
    MUST(create());
    for (size_t k = 0; k < SK_COUNT_OF(means) && !rig_quick; k++) {
        sk_input input = {
            SK_POISSON, .neurons = draw_ascending(24, 24), 24, &(double){means[k] * 1e4}, SK_F64, 1};
        MUST(sk_network_set_inputs(network, &input, 1, &rig_error));
        MUST(sk_network_reset(network, k, false, &rig_error));
        MUST(run(2000));
        const double *sums = read_all("a.v", NULL), *squares = read_all("b.v", NULL);
        double mean = 0, square = 0, draws = 24 * 2000;
        for (size_t i = 0; i < 24; i++)
            mean += sums[i] / draws, square += squares[i] / draws;
        assert_true(fabs(mean - means[k]) < 4 * sqrt(means[k] / draws));
        assert_true(fabs((square - mean * mean) / means[k] - 1) < 4 * sqrt((2 + 1 / means[k]) / draws));
        MUST(sk_network_set_inputs(network, NULL, 0, &rig_error));
    }
}

/* Over many seeds, every allowed pair must be an edge about as often as any other. */
static void check_spread(unsigned number) {
    enum { SIZE = 12, SEEDS = 300 };
    sk_projection_description *s = &made.projection;
    small_begin(&made);
    s->sources = s->targets = (sk_end_description){"a", 3, SIZE, {0}};
    s->rule = number < 2 ? SK_WIRE_PROBABILITY + number : SK_WIRE_TOTAL + (number - 2) / 2;
    s->no_self = true, s->distinct = number >= 2 && number % 2, s->probability = 4.0 / (SIZE - 1),
    s->expression = "4 / 11";
    s->number = s->rule == SK_WIRE_TOTAL ? 4 * SIZE : 4;
    unsigned times[SIZE][SIZE] = {{0}};
    for (made.description.seed = 0; made.description.seed < SEEDS; made.description.seed++) {
        MUST(create());
        size_t count;
        const uint32_t *i = read_all("s.i", &count), *j = read_all("s.j", NULL);
        bool seen[SIZE][SIZE] = {{0}};
        for (size_t e = 0; e < count; e++) {
            assert_true(i[e] - 3 < SIZE && j[e] - 3 < SIZE && i[e] != j[e]);
            assert_false(seen[i[e] - 3][j[e] - 3] && (s->distinct || number < 2));
            seen[i[e] - 3][j[e] - 3] = true;
            times[i[e] - 3][j[e] - 3]++;
        }
    }
    double expected = SEEDS * s->probability,
           variance = expected * (s->distinct || number < 2 ? 1 - s->probability : 1), chi = 0;
    for (int i = 0; i < SIZE; i++)
        for (int j = 0; j < SIZE; j++)
            chi += i == j ? 0 : pow(times[i][j] - expected, 2) / variance;
    if (fabs(chi - SIZE * (SIZE - 1)) > 70)
        rig_fail("chi squared is %g for %d pairs", chi, SIZE * (SIZE - 1));
}

static void test_rules_favour_no_pair(void **state) {
    (void)state;
    begin();
    rig_cases(8, 0, check_spread);
}

static void test_first_values_given_for_a_network_reach_what_is_made_from_them(void **state) {
    (void)state;
    begin();
    add_synapses(false, "v_post += w");
    made.edge_fields[FIELD_W].expression = "tau_pre / 8";
    sk_first_values first = {"a.tau", SK_F64, &(double){2}, 1, NULL, 0};
    spec.firsts = &first, spec.first_count = 1;
    MUST(create());
    MUST(sk_network_write(network, "a.tau", 0, 1, &(double){7}, &rig_error));
    assert_true(*(float *)read_all("s.w", NULL) == 0.25);
    MUST(sk_network_reset(network, 2, false, &rig_error));
    MUST(run(1));
    assert_true(first_of("a.tau") == 2 && first_of("b.v") == 10);
    first = (sk_first_values){"s.trace", SK_F64, (double[]){2, 3}, 2, NULL, 0};
    expect_refusal(create(), SK_INVALID, "s.trace needs one value or 960, not 2");
    first.name = "a.n";
    expect_refusal(create(), SK_INVALID, "wrong type");
}

static void test_a_reset_may_keep_what_edges_have_learnt(void **state) {
    (void)state;
    begin();
    add_synapses(true, "trace += 1; v_post += trace");
    MUST(create());
    MUST(run(3));
    MUST(sk_network_reset(network, 5, true, &rig_error));
    assert_true(first_of("s.trace") == 3 && first_of("b.v") == 0);
    MUST(sk_network_reset(network, 5, false, &rig_error));
    assert_true(first_of("s.trace") == 0);
}

static void test_a_quota_or_a_cancel_leaves_nothing_behind(void **state) {
    (void)state;
    begin();
    add_synapses(false, "v_post += w");
    small_stage(&made, "s", SK_OVER_TARGET_EVENT, "trace += v_pre")->delay = "delay";
    made.edge_fields[FIELD_DELAY].expression = "edge % 9";
    unsigned refusals = 0;
    for (account.limit = 1; create() != SK_OK; account.limit += 500 + account.limit / 20, refusals++)
        expect_refusal(rig_error.status, SK_QUOTA, "the test");
    assert_true(refusals > 10);
    sk_cancel cancel = {0};
    sk_cancel_set(&cancel);
    spec.cancel = &cancel;
    expect_refusal(create(), SK_CANCELLED, "cancelled");
}

static void test_each_trial_of_a_batch_equals_a_new_network(void **state) {
    (void)state;
    enum { TRIALS = 5, STEPS = 60 };
    begin();
    made.neuron_fields[FIELD_V].expression = "uniform()";
    made.edge_fields[FIELD_DELAY].expression = "edge % 9";
    small_stage(&made, "a", SK_OVER_ALL, "spike = uniform() < 0.1 * v");
    small_stage(&made, "s", SK_OVER_SOURCE_EVENT, "trace += 0.01; v_post += trace")->delay = "delay";
    small_stage(&made, "b", SK_OVER_ALL, "spike = v > 1; v = 0 if spike");
    MUST(create());
    sk_batch_spec batch_spec = {spec.params, STEPS, TRIALS, .spikes = true, .max_spikes = UINT32_MAX};
    sk_batch *batch;
    sk_trial_result *results[TRIALS];
    MUST(sk_batch_create(graph, &batch_spec, &account, &batch, &rig_error));
    for (uint64_t added = 0, taken = 0; taken < TRIALS;) {
        for (; added < TRIALS && sk_batch_room(batch); added++)
            sk_batch_add(batch, &(sk_trial){.tag = added, .seed = sk_trial_seed(9, added)});
        sk_lane_start_batch(tested.lane, batch, 20000);
        const sk_result *slice;
        while (!(slice = sk_lane_poll(tested.lane)))
            sched_yield();
        MUST((rig_error = slice->error).status);
        while (taken < TRIALS && (results[taken] = sk_batch_take(batch)))
            taken++;
    }
    sk_batch_destroy(batch);
    for (size_t k = 0; k < TRIALS; k++) {
        spec.seed = results[k]->trial.seed;
        MUST(create());
        const sk_result *alone =
            sk_lane_run(tested.lane, network, &(sk_slice){.steps = STEPS, .spikes = true});
        assert_true(alone->spike_count > 100);
        expect_number("the spikes", results[k]->spike_count, alone->spike_count);
        expect_bits("spikes", SK_U32, results[k]->neurons, alone->neurons, alone->spike_count);
        sk_trial_result_free(results[k]);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(test_the_longest_delay_works_and_a_longer_one_is_refused, end),
        cmocka_unit_test_teardown(test_spikes_on_their_way_keep_their_time_and_take_new_weights, end),
        cmocka_unit_test_teardown(test_no_sum_overflows_when_everything_fires, end),
        cmocka_unit_test_teardown(test_a_value_that_is_not_finite_is_named, end),
        cmocka_unit_test_teardown(test_a_seed_that_spoils_the_first_state_fails_the_next_step, end),
        cmocka_unit_test_teardown(test_a_bounded_normal_is_right_for_any_bounds, end),
        cmocka_unit_test_teardown(test_inputs_and_traces_that_would_do_nothing_are_refused, end),
        cmocka_unit_test_teardown(test_edges_and_shared_fields_are_traced, end),
        cmocka_unit_test_teardown(test_poisson_input_is_right_at_any_rate, end),
        cmocka_unit_test_teardown(test_rules_favour_no_pair, end),
        cmocka_unit_test_teardown(test_first_values_given_for_a_network_reach_what_is_made_from_them, end),
        cmocka_unit_test_teardown(test_a_reset_may_keep_what_edges_have_learnt, end),
        cmocka_unit_test_teardown(test_a_quota_or_a_cancel_leaves_nothing_behind, end),
        cmocka_unit_test_teardown(test_each_trial_of_a_batch_equals_a_new_network, end),
    };
    return rig_main(argc, argv, tests, SK_COUNT_OF(tests));
}
