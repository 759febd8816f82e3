#include "fixture.h"

static const char *const OUT[] = {"out"};

TEST(a_frame_drives_the_neurons_that_see_its_bright_side) {
    spiked_ref network = quiet_network("n");
    define(network, (spiked_input){.name = "eye",
                                   .kind = SPIKED_VISION,
                                   .neurons = INDICES(C, D),
                                   .value = 2,
                                   .x = spiked_f32((const float[]){0, 0}, 2),
                                   .y = spiked_f32((const float[]){0, 0}, 2),
                                   .left_eye = spiked_u8((const uint8_t[]){0, 1}, 2)});
    spiked_image bright_right = {2, 1, 3, spiked_u8((const uint8_t[]){0, 0, 0, 255, 255, 255}, 6)};
    spiked_step_request request = {.steps = 1,
                                   .changes = &(spiked_change){.update = "eye", .image = &bright_right},
                                   .change_count = 1,
                                   .outputs.spikes = spiked_all()};
    spiked_step_result result;
    ok(spiked_step(client, network, &request, &result));
    assert_elements(uint32_t, result.outputs.spikes.neurons, result.outputs.spikes.count, D);
}

TEST(a_readout_is_its_rates_times_a_matrix_that_can_be_replaced) {
    spiked_ref network = quiet_network("n");
    spiked_readout readout = {.name = "out",
                              .neurons = INDICES(A, D),
                              .weights = spiked_f32((const float[]){2, 0, 0, 1}, 4),
                              .bias = spiked_f32((const float[]){0, 7}, 2)};
    ok(spiked_set_readout(client, network, &readout));
    kick(network, 0);
    spiked_query query = {.readouts = OUT, .readout_count = 1, .rates = OUT, .rate_count = 1};
    spiked_outputs outputs = run(network, 3, query);
    assert_true(outputs.rates->values[0] > 0);
    assert_elements(float, outputs.readouts->values, outputs.readouts->count, 2 * outputs.rates->values[0],
                    7);

    const uint16_t minus_one_and_zero[] = {0xBF80, 0};
    ok(spiked_set_readout(
        client, network,
        &(spiked_readout){.name = "out", .weights = {SPIKED_BF16, minus_one_and_zero, 2}, .packed = true}));
    outputs = run(network, 1, query);
    assert_true(outputs.readouts->values[0] < 0 && outputs.readouts->values[0] == -outputs.rates->values[0]);
    spiked_network_info info;
    ok(spiked_describe_network(client, network, &info));
    assert_true(info.readout_count == 1 && info.readouts->packed && info.readouts->type == SPIKED_BF16);
    ok(spiked_remove_readout(client, network, "out"));
    refused(spiked_step(client, network, &(spiked_step_request){.steps = 1, .outputs = query}, NULL),
            SPIKED_NOT_FOUND, "out");
}

static float gain_after_reward(spiked_ref network) {
    ok(spiked_step(
        client, network,
        &(spiked_step_request){.steps = 2, .changes = &(spiked_change){.reward = 1}, .change_count = 1},
        NULL));
    spiked_gains gains;
    ok(spiked_read_gains(client, network, &gains));
    assert_int_equal(gains.values.count, 1);
    return *(const float *)gains.values.data;
}

TEST(a_reward_strengthens_an_edge_unless_it_is_frozen) {
    spiked_ref network = quiet_network("n");
    spiked_learning learning = {.sources = INDICES(B),
                                .targets = spiked_all(),
                                .strongest = 1,
                                .rule = &(spiked_parameter){"rate", 0.5},
                                .rule_count = 1};
    spiked_learning_info info;
    ok(spiked_set_learning(client, network, &learning, &info));
    assert_elements(uint32_t, info.edges.data, info.edges.count, 1);
    assert_true(parameter(info.rule, info.rule_count, "rate") == 0.5);
    kick(network, 0);
    run(network, 5, (spiked_query){0});
    ok(spiked_freeze_learning(client, network, true));
    assert_true(gain_after_reward(network) == 1);
    ok(spiked_freeze_learning(client, network, false));
    assert_true(gain_after_reward(network) > 1.03F);

    ok(spiked_set_learning(client, network, &(spiked_learning){0}, &info));
    assert_int_equal(info.edge_count, 0);
    ok(spiked_write_gains(client, network,
                          &(spiked_gains){spiked_u32(&(uint32_t){1}, 1), spiked_f32(&(float){0}, 1)}));
    kick(network, 20);
    assert_int_equal(run(network, 20, (spiked_query){.counts.active = true}).counts.total, 2);
}

TEST(a_clock_delivers_every_period_and_pauses) {
    spiked_ref network = quiet_network("n");
    kick(network, 4);
    spiked_network_info info;
    ok(spiked_start_clock(
        client, network,
        &(spiked_clock){.period_steps = 2, .speed = 0.2, .outputs.counts.active = true, .paused = true},
        &info));
    assert_true(info.clock.state == SPIKED_CLOCK_PAUSED && info.clock.period_ns == 10000000);
    refused(spiked_step(client, network, &(spiked_step_request){.steps = 1}, NULL), SPIKED_CONFLICT, "clock");
    ok(spiked_resume_clock(client, network, NULL));

    spiked_frame_cursor cursor = {.network = network};
    spiked_frames frames;
    for (uint64_t period = 0; period < 10;) {
        ok(spiked_read_frames(client, &cursor, 1000, &frames));
        for (const spiked_frame *frame = frames.frames; frame < frames.frames + frames.count;
             frame++, period++) {
            assert_true(frame->period == period && frame->step == 2 * period + 2 &&
                        frame->ready_ns >= frame->due_ns);
            assert_int_equal(frame->outputs.counts.total, period == 2 ? 2 : period == 3 ? 1 : 0);
        }
    }
    ok(spiked_pause_clock(client, network, &info));
    ok(spiked_read_frames(client, &(spiked_frame_cursor){.network = network, .latest = true}, 0, &frames));
    assert_true(frames.count == 1 && frames.frames->period + 1 >= info.clock.periods);
    ok(spiked_stop_clock(client, network, &info));
    assert_int_equal(info.clock.state, SPIKED_CLOCK_OFF);
}

TEST(one_call_answers_a_frame_and_waits_for_the_next) {
    spiked_ref network = quiet_network("n");
    define(network, (spiked_input){.name = "eye", .kind = SPIKED_DRIVE, .neurons = INDICES(D)});
    ok(spiked_start_clock(client, network,
                          &(spiked_clock){.period_steps = 1, .speed = 0.1, .outputs.counts.active = true},
                          NULL));
    spiked_frame_cursor cursor = {.network = network};
    spiked_frames frames;
    spiked_landing landing;
    spiked_change change = {.update = "ear", .values = spiked_f32((const float[]){2}, 1)};
    refused(spiked_answer_frames(client, &cursor, &change, 1, SPIKED_APPLY_LATE, 5000, NULL, &frames),
            SPIKED_NOT_FOUND, "ear");
    assert_int_equal(cursor.period, 0);

    change.update = "eye";
    uint64_t landed = UINT64_MAX;
    for (uint64_t period = 0; period <= landed;) {
        ok(spiked_answer_frames(client, &cursor, &change, 1, SPIKED_APPLY_LATE, 5000, &landing, &frames));
        landed = period ? landed : landing.steps[0];
        assert_true(frames.count > 0);
        for (size_t k = 0; k < frames.count && period <= landed; k++, period++)
            assert_true(frames.frames[k].period == period &&
                        frames.frames[k].outputs.counts.total == (period == landed));
    }
}

TEST(many_networks_take_a_row_each) {
    spiked_ref networks[] = {quiet_network("first"), quiet_network("second")};
    for (size_t k = 0; k < COUNT(networks); k++) {
        define(networks[k], (spiked_input){.name = "eye",
                                           .kind = SPIKED_DRIVE,
                                           .neurons = INDICES(C, D),
                                           .values = spiked_f32((const float[]){0, 0}, 2)});
        ok(spiked_set_readout(client, networks[k], &(spiked_readout){.name = "out", .neurons = INDICES(D)}));
    }
    spiked_many_request request = {
        .steps = 1,
        .inputs = &(spiked_input_rows){"eye", spiked_f32((const float[]){2, 0, 0, 2}, 4)},
        .input_count = 1,
        .outputs = {.counts.neurons = INDICES(C, D), .rates = OUT, .rate_count = 1}};
    spiked_many_result result;
    ok(spiked_step_many(client, networks, 2, &request, &result));
    assert_elements(uint64_t, result.counts, 2 * result.neuron_count, 1, 0, 0, 1);
    assert_true(result.rates->count == 2 && result.rates->values[0] == 0 && result.rates->values[1] > 0);

    request.resets = (const uint8_t[]){0, 1};
    ok(spiked_step_many(client, networks, 2, &request, NULL));
    ok(spiked_step_many(client, networks, 2, &request, &result));
    assert_elements(uint64_t, result.steps, 2, 3, 1);
    request.outputs.spikes = spiked_all();
    refused(spiked_step_many(client, networks, 2, &request, NULL), SPIKED_INVALID, "spikes");
}

int loop_tests(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_frame_drives_the_neurons_that_see_its_bright_side),
        CASE(a_readout_is_its_rates_times_a_matrix_that_can_be_replaced),
        CASE(a_reward_strengthens_an_edge_unless_it_is_frozen),
        CASE(many_networks_take_a_row_each),
        CASE(a_clock_delivers_every_period_and_pauses),
        CASE(one_call_answers_a_frame_and_waits_for_the_next),
    };
    return cmocka_run_group_tests_name("loops", tests, NULL, NULL);
}
