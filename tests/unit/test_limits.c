/* Refusals, which must change nothing, and what a lane promises. */
#include <float.h>
#include <math.h>
#include <sched.h>

#include "tests/unit/support/subject.h"

static subject *busy_network(const char *model) {
    sk_wiring wiring = draw_wiring(300, 5, 40);
    subject *net = subject_create(wiring, default_spec(model));
    subject_exercise(net, 30);
    subject_move(net, &tested);
    return net;
}

static void carry_on(subject *net) {
    sk_slice slice = {.steps = 5, .spikes = true, .rewards = &(double){1}, .reward_count = 1};
    for (uint32_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        slice.report.readouts |= (uint32_t)(net->oracle->readouts[slot].spec.matrix.outputs > 0) << slot;
    subject_run(net, slice);
    subject_check_state(net);
}

enum { SET_INPUTS, SET_READOUT, CREATE_NETWORK, CREATE_BATCH, SET_GAINS, SET_LEARNING };

/* The oracle follows a change that succeeds. */
static sk_status try_change(subject *net, unsigned change) {
    const sk_network_spec *spec = &net->oracle->spec;
    uint32_t *edges = draw_ascending(200, net->oracle->wiring.edges);
    sk_learning_rule rule = default_rule();
    sk_input *drive = NEW(sk_input, 1);
    *drive = steady_input(SK_DRIVE, draw_indices(100, 300), 100, 0.3);
    sk_readout_spec readout = {drive->neurons, 100, 50, draw_matrix(2, 100, SK_BF16, true)};
    sk_network *network = NULL;
    sk_batch *batch = NULL;
    sk_batch_spec batch_spec = {
        .params = spec->params, .steps = 9, .expected_trials = 2, .active_counts = true};
    sk_status status;
    switch (change) {
    case SET_INPUTS:
        if ((status = sk_network_set_inputs(net->network, drive, 1, &rig_error)) == SK_OK) {
            net->oracle->inputs = drive;
            net->oracle->input_count = 1;
        }
        return status;
    case SET_READOUT:
        if ((status = sk_network_set_readout(net->network, 0, &readout, &rig_error)) == SK_OK)
            plain_set_readout(net->oracle, 0, &readout);
        return status;
    case CREATE_NETWORK:
        status = sk_network_create(net->graph, spec, &net->account, &network, &rig_error);
        sk_network_destroy(network);
        return status;
    case CREATE_BATCH:
        status = sk_batch_create(net->graph, &batch_spec, &net->account, &batch, &rig_error);
        sk_batch_destroy(batch);
        return status;
    case SET_GAINS:
        status = sk_network_set_gains(net->network, edges, NEW(float, 200), 200, &rig_error);
        for (size_t k = 0; status == SK_OK && k < 200; k++)
            net->oracle->gains[edges[k]] = 0;
        return status;
    default:
        if ((status = sk_network_set_learning(net->network, &rule, edges, 200, &rig_error)) == SK_OK)
            plain_set_learning(net->oracle, &rule, edges, 200);
        return status;
    }
}

/* The limit rises until the change fits, so that one allocation after another is the one that fails. */
static void quota_case(unsigned number) {
    subject *net = busy_network(number <= SET_LEARNING ? "tick" : "exp_lif");
    sk_status status = SK_QUOTA;
    for (uint64_t spare = 0; status != SK_OK; spare += 150 + (rig_quick ? spare : spare / 8)) {
        uint64_t used = sk_account_used(&net->account);
        sk_account_set_limit(&net->account, used + spare);
        status = try_change(net, number % (SET_LEARNING + 1));
        sk_account_set_limit(&net->account, 0);
        if (status != SK_OK || spare == 0) {
            expect_refusal(status, SK_QUOTA, "the test needs");
            expect_number("memory charged", sk_account_used(&net->account), used);
        }
        carry_on(net);
    }
    subject_destroy(net);
}

static void a_failed_allocation_changes_nothing(void **state) {
    (void)state;
    rig_cases(10, 10, quota_case);
}

static void a_parents_limit_binds(void **state) {
    (void)state;
    rig_begin();
    sk_account card = {.name = "the card", .limit = 100}, user = {.name = "a user", .parent = &card};
    MUST(sk_account_charge(&user, 60, &rig_error));
    expect_refusal(sk_account_charge(&user, 41, &rig_error), SK_QUOTA, "the card needs 41 more bytes");
    expect_number("the user's charge", user.used, 60);
    sk_account_refund(&user, 60);
    expect_number("the card's charge", card.used, 0);

    sk_account total = {.name = "the total", .limit = 50};
    user.also = &total;
    MUST(sk_account_charge(&user, 30, &rig_error));
    expect_refusal(sk_account_charge(&user, 21, &rig_error), SK_QUOTA, "the total needs 21 more bytes");
    expect_number("the charges", user.used + card.used + total.used, 90);
    sk_account_refund(&user, 30);
    expect_number("the charges", user.used + card.used + total.used, 0);
}

static void bad_parameters_are_named(void **state) {
    (void)state;
    rig_begin();
    static const struct {
        const char *model, *name;
        double value;
        sk_status status;
    } bad[] = {
        {"tick", "decay", 1.5, SK_INVALID},        {"tick", "scale", 1e300, SK_INVALID},
        {"tick", "floor", NAN, SK_INVALID},        {"tick", "refractory", 256, SK_INVALID},
        {"tick", "kicks", 0.5, SK_INVALID},        {"exp_lif", "dt_ms", 0, SK_INVALID},
        {"exp_lif", "delay_ms", 0.25, SK_INVALID}, {"exp_lif", "delay_ms", 102.4, SK_LIMIT},
        {"exp_lif", "tau_s_ms", -5, SK_INVALID},   {"exp_lif", "refractory_ms", 1e9, SK_LIMIT},
    };
    for (size_t k = 0; k < SK_COUNT_OF(bad); k++) {
        sk_params params = default_spec(bad[k].model).params;
        set_param(&params, bad[k].name, bad[k].value);
        expect_refusal(sk_params_check(&params, &rig_error), bad[k].status, bad[k].name);
    }
}

static void expect_bad_input(subject *net, sk_input input, const char *words) {
    expect_refusal(sk_network_set_inputs(net->network, &input, 1, &rig_error), SK_INVALID, words);
}

static void bad_changes_are_named(void **state) {
    (void)state;
    rig_begin();
    const uint32_t twice[] = {4, 4}, outside[] = {300};
    subject *net = busy_network("tick");
    expect_bad_input(net, steady_input(SK_DRIVE, outside, 1, 1), "neuron index 300");
    expect_bad_input(net, steady_input(SK_DRIVE, twice, 2, INFINITY), "not finite");
    expect_bad_input(net, steady_input(SK_POISSON, twice, 2, 1), "takes no Poisson");
    expect_refusal(sk_network_set_gains(net->network, twice, NEW(float, 2), 2, &rig_error), SK_INVALID,
                   "twice");
    float *membrane = NEW(float, 300);
    expect_refusal(sk_network_write(net->network, "membrane", 2, 299, membrane, &rig_error), SK_INVALID,
                   "not 299");
    expect_refusal(sk_network_read(net->network, "membrane", SIZE_MAX, 2, membrane, &rig_error), SK_INVALID,
                   "has 300");
    membrane[7] = FLT_MAX;
    expect_refusal(sk_network_write(net->network, "membrane", 100, 200, membrane, &rig_error), SK_INVALID,
                   "membrane[107] is 3.40282e+38, which could overflow");
    carry_on(net);
    subject_destroy(net);

    net = busy_network("exp_lif");
    expect_bad_input(net, steady_input(SK_POISSON, twice, 2, -1), "negative");
    expect_bad_input(net, steady_input(SK_REFRACTORY, twice, 2, 0.15), "whole number");
    uint32_t *in_flight = NEW(uint32_t, 300);
    in_flight[9] = 1 << 19;
    expect_refusal(sk_network_write(net->network, "in_flight", 5, 295, in_flight + 5, &rig_error), SK_INVALID,
                   "neuron 9");
    carry_on(net);
    subject_destroy(net);
}

/* The largest parameters and inputs allowed leave a state that can be saved and restored. */
static void extreme_case(unsigned number) {
    double most = number % 2 ? SK_MAX_MAGNITUDE : -SK_MAX_MAGNITUDE;
    sk_network_spec spec = default_spec(number < 2 ? "tick" : "exp_lif");
    set_param(&spec.params, number < 2 ? "scale" : "per_synapse", most);
    set_param(&spec.params, "threshold", -SK_MAX_MAGNITUDE);
    subject *net = subject_create(draw_wiring(33, 9, 2000), spec);
    sk_input drive = steady_input(SK_DRIVE, draw_indices(99, 33), 99, most);
    subject_set_inputs(net, &drive, 1);
    for (uint32_t edge = 0; number < 2 && edge < net->oracle->wiring.edges; edge += 400)
        subject_set_gains(net, &edge, &(float){(float)most}, 1);
    subject_run(net, (sk_slice){.steps = 100, .spikes = true});
    subject_move(net, &tested);
    carry_on(net);
    subject_destroy(net);
}

static void nothing_allowed_overflows(void **state) {
    (void)state;
    rig_cases(4, 4, extreme_case);
}

static void events_case(unsigned number) {
    subject *net = subject_create(draw_wiring(1025, 2, 0), default_spec(number ? "exp_lif" : "tick"));
    sk_input events = steady_input(SK_EVENTS, draw_indices(1000000, 1025), 1000000, number ? 0.05 : 0.001);
    uint64_t *steps = NEW(uint64_t, events.neuron_count);
    for (size_t k = 0; k < events.neuron_count; k++)
        steps[k] = below(20);
    events.steps = steps;
    subject_set_inputs(net, &events, 1);
    subject_run(net, (sk_slice){.steps = 21, .spikes = true});
    subject_destroy(net);
}

static void a_million_events_are_all_delivered(void **state) {
    (void)state;
    rig_cases(2, 0, events_case);
}

static void endless_case(unsigned number) {
    subject *net = busy_network(number ? "exp_lif" : "tick");
    sk_slice slice = {.steps = UINT64_C(1) << 40, .budget_ns = 200000};
    subject_check_slice(net, &slice, sk_lane_run(tested.lane, net->network, &slice));
    slice.budget_ns = 0;
    sk_lane_start(tested.lane, net->network, &slice);
    sk_lane_interrupt(tested.lane);
    const sk_result *result;
    while (!(result = sk_lane_poll(tested.lane)))
        sched_yield();
    subject_check_slice(net, &slice, result);
    assert_null(sk_lane_poll(tested.lane));
    subject_destroy(net);
}

static void a_budget_or_an_interrupt_ends_an_endless_slice(void **state) {
    (void)state;
    rig_cases(2, 2, endless_case);
}

static void a_budget_or_an_interrupt_ends_a_slice_between_rewards(void **state) {
    (void)state;
    rig_begin();
    enum { REWARDS = 100000 };
    subject *net = busy_network("tick");
    subject_set_learning(net, default_rule(), draw_ascending(50, net->oracle->wiring.edges), 50);
    subject_run(net, (sk_slice){.steps = 20});
    double *rewards = NEW(double, REWARDS);
    for (size_t k = 0; k < REWARDS; k++)
        rewards[k] = between(-1, 1);
    sk_slice slice = {.steps = 3, .budget_ns = 1, .rewards = rewards, .reward_count = 5};
    const sk_result *result = sk_lane_run(tested.lane, net->network, &slice);
    expect_number("the rewards applied", result->rewards, 1);
    subject_finish(net, slice, result);
    subject_run(net, (sk_slice){.rewards = rewards, .reward_count = 7});
    subject_check_state(net);

    slice = (sk_slice){.steps = 3, .rewards = rewards, .reward_count = REWARDS};
    sk_lane_start(tested.lane, net->network, &slice);
    sk_lane_interrupt(tested.lane);
    while (!(result = sk_lane_poll(tested.lane)))
        sched_yield();
    assert_true(result->rewards < REWARDS);
    subject_check_slice(net, &slice, result);
    subject_destroy(net);
}

static void first_values_and_traced_variables_are_checked(void **state) {
    (void)state;
    rig_begin();
    sk_network_spec spec = default_spec("exp_lif");
    const double first_u[] = {1.5, -2, 0};
    const sk_first_values firsts[] = {{"u", SK_F64, first_u, 3, NULL, 0},
                                      {"u", SK_F64, first_u, 2, (const uint32_t[]){0, 3}, 2},
                                      {"baseline", SK_F32, first_u, 3, NULL, 0},
                                      {"g", SK_F32, first_u, 3, NULL, 0}};
    expect_refusal(sk_first_values_check(&spec.params, 3, firsts, 2, &rig_error), SK_INVALID,
                   "none at place 3");
    expect_refusal(sk_first_values_check(&spec.params, 4, firsts, 1, &rig_error), SK_INVALID, "not 3");
    expect_refusal(sk_first_values_check(&spec.params, 3, firsts + 2, 1, &rig_error), SK_INVALID,
                   "no baseline");
    expect_refusal(sk_first_values_check(&spec.params, 3, firsts + 3, 1, &rig_error), SK_INVALID, "type");
    sk_field field;
    expect_refusal(sk_model_find_traced(&spec.params, 3, "v", &(uint32_t){0}, &field, &rig_error), SK_INVALID,
                   "u, g, refractory, membrane");

    spec.firsts = firsts;
    spec.first_count = 1;
    subject *net = subject_create(draw_wiring(3, 1, 0), spec);
    for (int life = 0; life < 2; life++) {
        memcpy(net->oracle->u, first_u, sizeof first_u);
        carry_on(net);
        MUST(sk_network_reset(net->network, 1, true, &rig_error));
        plain_reset(net->oracle, 1, true);
    }
    memcpy(net->oracle->u, first_u, sizeof first_u);
    subject_destroy(net);
}

static void overlap_case(unsigned number) {
    subject *net = busy_network(number ? "exp_lif" : "tick");
    sk_slice slice = {
        .steps = 9, .spikes = true, .count = true, .stamps = true, .report.active_counts = true};
    const sk_result *first = sk_lane_run(tested.lane, net->network, &slice);
    const sk_result *second = sk_lane_run(tested.lane, net->network, &slice);
    subject_check_slice(net, &slice, first);
    subject_check_slice(net, &slice, second);
    assert_true(first->stamp_count > 0 && second->stamp_count > 0);
    subject_destroy(net);
}

static void a_result_outlasts_the_next_slice(void **state) {
    (void)state;
    rig_cases(2, 2, overlap_case);
}

/* On the CPU only, since a GPU would be lost to the tests that follow. */
static void a_trap_fails_one_slice(void **state) {
    (void)state;
    rig_begin();
    subject *net = busy_network("tick");
    subject_move(net, &cpu);
    sk_lane_trap_next(cpu.lane);
    const sk_result *result = sk_lane_run(cpu.lane, net->network, &(sk_slice){.steps = 5});
    expect_number("the status", result->error.status, SK_DEVICE_FAILED);
    assert_false(result->reported);
    carry_on(net);
    subject_destroy(net);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_allocation_changes_nothing),
        cmocka_unit_test(a_parents_limit_binds),
        cmocka_unit_test(bad_parameters_are_named),
        cmocka_unit_test(bad_changes_are_named),
        cmocka_unit_test(nothing_allowed_overflows),
        cmocka_unit_test(a_million_events_are_all_delivered),
        cmocka_unit_test(a_budget_or_an_interrupt_ends_an_endless_slice),
        cmocka_unit_test(a_budget_or_an_interrupt_ends_a_slice_between_rewards),
        cmocka_unit_test(first_values_and_traced_variables_are_checked),
        cmocka_unit_test(a_result_outlasts_the_next_slice),
        cmocka_unit_test(a_trap_fails_one_slice),
    };
    return rig_main(argc, argv, tests, SK_COUNT_OF(tests));
}
