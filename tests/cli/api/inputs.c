/* What inputs do by default, and the refusal of fields that would have no effect. */
#include "fixture.h"

#include <stdio.h>

#define ON(kind) (1U << SPIKED_##kind)

static spiked_status change(spiked_ref network, spiked_change one) {
    return spiked_change_inputs(client, network, &one, 1, SPIKED_REFUSE_LATE, NULL);
}

TEST(each_kind_refuses_by_name_every_field_that_it_does_not_use) {
    spiked_ref network = quiet_network("n");
    spiked_array one = spiked_f32(&(float){1}, 1);
    const struct {
        const char *name;
        spiked_input input;
        unsigned used;
    } fields[] = {
        {"neurons", {.neurons = spiked_all()}, ~ON(NOISE)},
        {"values", {.values = one}, ON(DRIVE) | ON(POISSON) | ON(EVENTS) | ON(REFRACTORY)},
        {"value", {.value = 1}, ~ON(SILENCE)},
        {"origin", {.origin = 1}, ON(DRIVE)}, /* on a pulse, these three need each other */
        {"on_steps", {.on_steps = 1}, 0},
        {"period", {.period = 1}, 0},
        {"fixed_origin", {.fixed_origin = true}, ON(DRIVE) | ON(PULSE)},
        {"frame_steps", {.frame_steps = 1}, ON(DRIVE)},
        {"kicks", {.kicks = 1}, ON(NOISE)},
        {"keep_refractory", {.keep_refractory = true}, ON(POISSON)},
        {"waive_refractory", {.waive_refractory = true}, ON(POISSON)},
        {"steps", {.steps = spiked_u64(&(uint64_t){1}, 1)}, ON(EVENTS)},
        {"x", {.x = one}, ON(VISION)},
        {"y", {.y = one}, ON(VISION)},
        {"left_eye", {.left_eye = spiked_u8(&(uint8_t){1}, 1)}, ON(VISION)},
        {"image", {.image = &(spiked_image){1, 1, 1, one}}, ON(VISION)},
    };
    for (size_t i = 0; i < COUNT(fields); i++) {
        char words[64];
        snprintf(words, sizeof words, "`%s` has no effect", fields[i].name);
        spiked_input input = fields[i].input;
        input.name = "x";
        for (input.kind = SPIKED_DRIVE; input.kind <= SPIKED_REFRACTORY; input.kind++) {
            bool named = change(network, (spiked_change){.define = &input}) && strstr(spiked_error(), words);
            assert_int_equal(named, !(fields[i].used >> input.kind & 1));
        }
    }
}

TEST(other_structs_refuse_fields_that_have_no_effect) {
    spiked_ref network = quiet_network("n");
    spiked_array one = spiked_f32(&(float){1}, 1), edge = spiked_u32(&(uint32_t){0}, 1);
    spiked_image image = {1, 1, 1, one};
    spiked_input both = {.name = "d", .kind = SPIKED_DRIVE, .neurons = INDICES(A), .values = one, .value = 2};
    refused(change(network, (spiked_change){.define = &both}), SPIKED_INVALID, "`value`");
    refused(change(network, (spiked_change){.update = "d", .values = one, .image = &image}), SPIKED_INVALID,
            "`values`");
    refused(change(network, (spiked_change){.remove = "d", .image = &image}), SPIKED_INVALID, "`image`");
    refused(change(network, (spiked_change){.reward = 1, .expires_after = 5}), SPIKED_INVALID,
            "`expires_after`");
    refused(spiked_derive_graph(client, chain, "g", &(spiked_edge_edit){.edges = edge, .targets = INDICES(C)},
                                1, NULL),
            SPIKED_INVALID, "`targets`");
    refused(spiked_set_learning(client, network, &(spiked_learning){.edges = edge, .strongest = 1}, NULL),
            SPIKED_INVALID, "`edges`");
    refused(spiked_set_learning(client, network,
                                &(spiked_learning){.rule = &(spiked_parameter){"rate", 1}, .rule_count = 1},
                                NULL),
            SPIKED_INVALID, "`rule`");
    refused(spiked_set_readout(client, network, &(spiked_readout){.name = "r", .tau_ms = 5, .weights = one}),
            SPIKED_INVALID, "`tau_ms`");
    refused(spiked_set_readout(client, network,
                               &(spiked_readout){.name = "r", .neurons = INDICES(A), .packed = true}),
            SPIKED_INVALID, "`packed`");
    refused(spiked_step(client, network, &(spiked_step_request){.outputs.trace_every = 2}, NULL),
            SPIKED_INVALID, "`trace_every`");
    refused(spiked_step(client, network, &(spiked_step_request){.outputs.spikes.count = 2}, NULL),
            SPIKED_INVALID, "spiked_indices");
    refused(spiked_subscribe(client, network, &(spiked_subscription){.lease_ms = 5}, &(spiked_stream){0}),
            SPIKED_INVALID, "`lease_ms`");
    refused(spiked_set_learning(client, network,
                                &(spiked_learning){.sources = INDICES(A), .targets = INDICES(B)}, NULL),
            SPIKED_INVALID, "`strongest`");
    refused(spiked_set_learning(client, network, &(spiked_learning){.frozen = true}, NULL), SPIKED_INVALID,
            "`frozen`");
    refused(spiked_start_job(client, &(spiked_job){.seed = 1, .seeds = spiked_u64(&(uint64_t){2}, 1)}, NULL),
            SPIKED_INVALID, "`seed`");
    refused(spiked_export_network(client, network, SPIKED_EXPORT_PRESENT, "early", NULL), SPIKED_INVALID,
            "`label`");
}

TEST(a_float_image_that_runs_to_255_is_refused) {
    spiked_array middle = spiked_f32(&(float){0.5F}, 1);
    float pixels[] = {0, 1, 0.25F};
    spiked_image image = {3, 1, 1, spiked_f32(pixels, 3)};
    spiked_ref network = quiet_network("n");
    define(network, (spiked_input){.name = "eye",
                                   .kind = SPIKED_VISION,
                                   .neurons = INDICES(A),
                                   .value = 1,
                                   .x = middle,
                                   .y = middle,
                                   .image = &image});
    pixels[2] = 64;
    refused(change(network, (spiked_change){.update = "eye", .image = &image}), SPIKED_INVALID, "255");
}

TEST(a_drive_begins_with_its_first_frame_unless_its_origin_is_fixed) {
    spiked_input second_frame = {.name = "d",
                                 .kind = SPIKED_DRIVE,
                                 .neurons = INDICES(D),
                                 .values = spiked_f32((const float[]){0, 2, 0, 0}, 4)};
    for (int fixed = 0; fixed < 2; fixed++) {
        spiked_ref network = quiet_network(fixed ? "fixed" : "free");
        run(network, 5, (spiked_query){0});
        second_frame.fixed_origin = fixed;
        define(network, second_frame);
        spiked_spikes spikes = run(network, 2, (spiked_query){.spikes = spiked_all()}).spikes;
        assert_elements(uint32_t, spikes.per_step, spikes.steps, fixed, !fixed);
    }
}

static uint64_t spikes_beside_poisson(const char *name, bool waive) {
    const spiked_input inputs[] = {
        {.name = "steady", .kind = SPIKED_DRIVE, .neurons = INDICES(D), .value = 10000},
        {.name = "none", .kind = SPIKED_POISSON, .neurons = INDICES(D), .waive_refractory = waive}};
    spiked_network wanted = {
        .name = name, .graph = chain, .model.name = "exp_lif", .inputs = inputs, .input_count = 2};
    ok(spiked_create_network(client, &wanted, NULL));
    return run(spiked_named(name), 220, (spiked_query){.counts.active = true}).counts.total;
}

TEST(poisson_input_keeps_the_refractory_period_unless_told_to_waive_it) {
    assert_int_equal(spikes_beside_poisson("kept", false), 10); /* one every 2.2 ms */
    assert_int_equal(spikes_beside_poisson("waived", true), 220);
}

int input_tests(void) {
    const struct CMUnitTest tests[] = {
        CASE(each_kind_refuses_by_name_every_field_that_it_does_not_use),
        CASE(other_structs_refuse_fields_that_have_no_effect),
        CASE(a_float_image_that_runs_to_255_is_refused),
        CASE(a_drive_begins_with_its_first_frame_unless_its_origin_is_fixed),
        CASE(poisson_input_keeps_the_refractory_period_unless_told_to_waive_it),
    };
    return cmocka_run_group_tests_name("inputs", tests, NULL, NULL);
}
