#include "fixture.h"

#include <unistd.h>

static spiked_counts count_each(spiked_ref network, uint64_t steps) {
    return run(network, steps, (spiked_query){.counts.neurons = spiked_all()}).counts;
}

TEST(a_spike_passes_down_the_chain_in_every_kind_of_output) {
    spiked_ref network = quiet_network("n");
    kick(network, 1);
    spiked_neurons ends = spiked_group("ends");
    spiked_outputs outputs = run(network, 5,
                                 (spiked_query){.spikes = spiked_all(),
                                                .counts = {.active = true,
                                                           .neurons = spiked_ids(&CHAIN_IDS[C], 2),
                                                           .groups = &ends,
                                                           .group_count = 1},
                                                .traces = INDICES(D),
                                                .trace_every = 2});
    assert_elements(uint32_t, outputs.spikes.per_step, outputs.spikes.steps, 0, 1, 1, 1, 0);
    assert_elements(uint32_t, outputs.spikes.neurons, outputs.spikes.count, A, B, C);
    assert_elements(uint32_t, outputs.counts.active_neurons, outputs.counts.active_count, A, B, C);
    assert_elements(uint64_t, outputs.counts.active_counts, outputs.counts.active_count, 1, 1, 1);
    assert_elements(uint64_t, outputs.counts.neurons, outputs.counts.neuron_count, 1, 0);
    assert_elements(uint64_t, outputs.counts.groups, outputs.counts.group_count, 2);
    assert_elements(double, outputs.traces.values, outputs.traces.samples, 0, 0, 0);

    spiked_network_info info;
    ok(spiked_describe_network(client, spiked_named("n"), &info));
    assert_true(info.step == 5 && info.spikes == 3 && info.graph.id == chain.id && info.input_count == 1);
    assert_string_equal(info.model.name, "tick");
    assert_true(parameter(info.model.parameters, info.model.parameter_count, "refractory") == 2);
}

TEST(changes_land_expire_and_can_be_late) {
    spiked_ref network = quiet_network("n");
    spiked_input pulse = {
        .name = "p", .kind = SPIKED_PULSE, .neurons = INDICES(D), .value = 2, .period = 10, .on_steps = 1};
    spiked_change change = {.define = &pulse, .scheduled = true, .at_step = 20, .expires_after = 25};
    spiked_landing landing;
    ok(spiked_change_inputs(client, network, &change, 1, SPIKED_REFUSE_LATE, &landing));
    assert_elements(uint64_t, landing.steps, landing.count, 20);
    assert_int_equal(count_each(network, 100).neurons[D], 3);

    refused(spiked_change_inputs(client, network, &change, 1, SPIKED_REFUSE_LATE, NULL), SPIKED_LATE, "20");
    ok(spiked_change_inputs(client, network, &change, 1, SPIKED_APPLY_LATE, &landing));
    assert_true(landing.late == 1 && landing.steps[0] == 100);
    assert_int_equal(count_each(network, 1).neurons[D], 1);
    ok(spiked_change_inputs(client, network, &(spiked_change){.remove = "p"}, 1, SPIKED_REFUSE_LATE, NULL));
    assert_int_equal(count_each(network, 100).total, 0);
    define(network, (spiked_input){.name = "noise", .kind = SPIKED_NOISE, .kicks = 4, .value = 2});
    assert_true(count_each(network, 100).neurons[D] > 0);
}

TEST(a_silenced_neuron_fires_but_reaches_no_one) {
    const spiked_input inputs[] = {
        {.name = "sugar", .kind = SPIKED_POISSON, .neurons = INDICES(A), .value = 200},
        {.name = "mute", .kind = SPIKED_SILENCE, .neurons = INDICES(B)},
        {.name = "steady", .kind = SPIKED_DRIVE, .neurons = INDICES(D), .value = 1000},
        {.name = "slow",
         .kind = SPIKED_REFRACTORY,
         .neurons = INDICES(D),
         .values = spiked_f64(&(double){20}, 1)}};
    spiked_network wanted = {
        .name = "n", .graph = chain, .model.name = "exp_lif", .inputs = inputs, .input_count = COUNT(inputs)};
    ok(spiked_create_network(client, &wanted, NULL));
    const uint64_t *counts = count_each(spiked_named("n"), 2000).neurons;
    assert_true(counts[A] > 0 && counts[B] > 0 && counts[C] == 0 && counts[D] == 10);
}

TEST(a_trace_names_any_state_variable) {
    spiked_network_info info;
    ok(spiked_create_network(client, &(spiked_network){.name = "n", .graph = chain, .model.name = "exp_lif"},
                             &info));
    spiked_neurons chosen = INDICES(B);
    ok(spiked_write_state(client, info.ref, &(spiked_state_array){"g", spiked_f64(&(double){1}, 1)}, 1,
                          &chosen));
    spiked_traces traces = run(info.ref, 1, (spiked_query){.traces = chosen, .trace_variable = "g"}).traces;
    assert_true(traces.samples == 1 && traces.values[0] > 0.9801 &&
                traces.values[0] < 0.9803); /* exp(-0.1 / 5) */
    assert_string_equal(traces.unit, "mV");
}

TEST(state_is_written_and_read) {
    spiked_ref network = quiet_network("n");
    const char *name = "membrane";
    spiked_neurons chosen = INDICES(D, B);
    ok(spiked_write_state(client, network,
                          &(spiked_state_array){name, spiked_f32((const float[]){0.5F, 0.25F}, 2)}, 1,
                          &chosen));
    spiked_state read;
    ok(spiked_read_state(client, network, &name, 1, NULL, &read));
    assert_elements(float, read.arrays->values.data, read.arrays->values.count, 0, 0.25F, 0, 0.5F);
    ok(spiked_read_state(client, network, NULL, 0, NULL, &read));
    assert_true(read.count >= 3);
    refused(spiked_read_state(client, network, (const char *[]){name, NULL}, 2, NULL, &read), SPIKED_INVALID,
            "names[1]");
}

TEST(a_fork_and_a_reset_repeat_the_bits_unless_reseeded) {
    spiked_ref network = busy_network("n");
    uint64_t opening = fingerprint(network, 30);
    ok(spiked_fork_network(client, network, "same", NULL, NULL));
    ok(spiked_fork_network(client, network, "other", &(uint64_t){99}, NULL));
    uint64_t sequel = fingerprint(network, 30);
    assert_true(fingerprint(spiked_named("same"), 30) == sequel &&
                fingerprint(spiked_named("other"), 30) != sequel);

    spiked_network_info info;
    ok(spiked_reset_network(client, network, NULL, &info));
    refused(spiked_step(client, network, &(spiked_step_request){.steps = 1}, NULL), SPIKED_STALE_EPOCH, "");
    assert_true(fingerprint(info.ref, 30) == opening);
    refused(spiked_step(client, info.ref, &(spiked_step_request){.steps = 1, .check_step = true}, NULL),
            SPIKED_CONFLICT, "30");
    ok(spiked_reset_network(client, info.ref, &(spiked_reset){.reseed = true}, &info));
    assert_true(info.seed == 0 && fingerprint(info.ref, 30) != opening);
}

TEST(a_long_step_is_traced_and_cancelled_from_another_client) {
    spiked_ref network = busy_network("n");
    spiked_client *stepper;
    ok(spiked_connect(NULL, &stepper));
    ok(spiked_begin_step(stepper, network, &(spiked_step_request){.steps = 1000000000}));
    refused(spiked_echo(stepper, "", 0), SPIKED_CONFLICT, "spiked_finish_step");
    spiked_network_info info = {0};
    while (!info.step && usleep(1000) == 0)
        ok(spiked_describe_network(client, network, &info));

    const spiked_span *spans;
    size_t count = 0;
    while (!count)
        ok(spiked_trace_timeline(client, network, 20, &spans, &count));
    assert_true(*spans->name && spans->begin_ns <= spans->end_ns);

    ok(spiked_cancel_step(client, network, &info));
    spiked_step_result result;
    refused(spiked_finish_step(stepper, &result), SPIKED_INCOMPLETE, "cancelled");
    assert_true(result.end == SPIKED_STEP_CANCELLED && result.step == info.step);
    spiked_close(stepper);
}

TEST(a_lossless_stream_has_every_spike_and_a_lossy_one_counts_its_gap) {
    enum { STEPS = 2000 };
    spiked_ref network = busy_network("n");
    spiked_stream whole, lossy;
    ok(spiked_subscribe(client, network,
                        &(spiked_subscription){.lossless = true, .buffer_bytes = 1 << 16, .lease_ms = 30000},
                        &whole));
    ok(spiked_subscribe(client, network, &(spiked_subscription){.buffer_bytes = 1 << 16}, &lossy));
    spiked_client *stepper;
    ok(spiked_connect(NULL, &stepper));
    ok(spiked_begin_step(stepper, network, &(spiked_step_request){.steps = STEPS}));
    uint64_t delivered = 0, accounted = 0, missed = 0;
    spiked_stream_data data;
    for (; whole.step < STEPS; delivered += data.spikes.count)
        ok(spiked_read_stream(client, &whole, 1000, &data));
    spiked_step_result result;
    ok(spiked_finish_step(stepper, &result));
    for (; lossy.step < STEPS; accounted += data.spikes.count, missed += data.missed_spikes)
        ok(spiked_read_stream(client, &lossy, 0, &data));
    assert_true(delivered == result.spike_count && missed > 0 && accounted + missed == delivered);
    ok(spiked_unsubscribe(client, &lossy));
    refused(spiked_read_stream(client, &lossy, 0, NULL), SPIKED_NOT_FOUND, "");
    spiked_close(stepper);
}

int network_tests(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_spike_passes_down_the_chain_in_every_kind_of_output),
        CASE(changes_land_expire_and_can_be_late),
        CASE(a_silenced_neuron_fires_but_reaches_no_one),
        CASE(a_trace_names_any_state_variable),
        CASE(state_is_written_and_read),
        CASE(a_fork_and_a_reset_repeat_the_bits_unless_reseeded),
        CASE(a_long_step_is_traced_and_cancelled_from_another_client),
        CASE(a_lossless_stream_has_every_spike_and_a_lossy_one_counts_its_gap),
    };
    return cmocka_run_group_tests_name("networks", tests, NULL, NULL);
}
