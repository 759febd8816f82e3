/* Results that must never change, since users keep seeds and recordings. The runs are also held to the plain
 * loops, so a digest pins the documented arithmetic and not merely the engine's. */
#include <sodium.h>
#include <string.h>

#include "tests/unit/support/subject.h"

enum { NEURONS = 2000, EDGES = 40000, CHOSEN = 300, OUTPUTS = 4, ROUNDS = 10, ROUND_STEPS = 40 };

static crypto_hash_sha256_state digest;

static void absorb(const void *bytes, size_t count) {
    crypto_hash_sha256_update(&digest, bytes, count);
}

static void expect_digest(const char *wanted) {
    unsigned char bytes[crypto_hash_sha256_BYTES];
    char text[2 * sizeof bytes + 1];
    crypto_hash_sha256_final(&digest, bytes);
    if (strcmp(sodium_bin2hex(text, sizeof text, bytes, sizeof bytes), wanted) != 0)
        rig_fail("the digest is %s, not %s", text, wanted);
}

static sk_wiring begin(uint32_t edges) {
    rig_begin();
    crypto_hash_sha256_init(&digest);
    sk_wiring wiring;
    MUST(sk_wiring_generate(NEURONS, edges, 7, NULL, &wiring, &rig_error));
    return wiring;
}

static uint32_t *every_nth(uint32_t count, uint32_t stride) {
    uint32_t *indices = NEW(uint32_t, count);
    for (uint32_t k = 0; k < count; k++)
        indices[k] = k * stride;
    return indices;
}

static void generated_graph(void **state) {
    (void)state;
    sk_wiring wiring = begin(10 * EDGES);
    absorb(wiring.indptr, (NEURONS + 1) * sizeof *wiring.indptr);
    absorb(wiring.targets, wiring.edges * sizeof *wiring.targets);
    absorb(wiring.weights, wiring.edges * sizeof *wiring.weights);
    sk_wiring_free(&wiring);
    expect_digest("fcb42d790328e632d60917b7ae9f87cd9f3b0b4cc7e3006a96f9a724a7faea12");
}

static subject *create(sk_wiring wiring, const char *model) {
    sk_network_spec spec = default_spec(model);
    spec.seed = 11;
    return subject_create(wiring, spec);
}

/* Takes in the spikes, rewarding every round, and then every array. */
static void run_and_absorb(subject *net) {
    for (int round = 0; round < ROUNDS; round++) {
        subject_run(net, (sk_slice){.steps = ROUND_STEPS,
                                    .count = true,
                                    .rewards = &(double){round - 2.5},
                                    .reward_count = 1,
                                    .report.active_counts = true});
        absorb(net->counts, NEURONS * sizeof *net->counts);
    }
    sk_field info;
    for (size_t k = 0; sk_network_field(net->network, k, &info); k++) {
        if (!(info.uses & SK_SAVE))
            continue;
        void *values = rig_allocate(info.count * sk_type_size(info.type));
        MUST(sk_network_read(net->network, info.name, 0, info.count, values, &rig_error));
        absorb(values, info.count * sk_type_size(info.type));
    }
}

static void learning_rates_and_readouts(void **state) {
    (void)state;
    sk_wiring wiring = begin(EDGES);
    subject *net = create(wiring, "tick");
    size_t count;
    const sk_param_info *defaults = sk_learning_params(&count);
    sk_learning_rule rule = {{0}};
    for (size_t k = 0; k < count; k++)
        rule.values[k] = defaults[k].fallback;
    subject_set_learning(net, rule, every_nth(1000, 37), 1000);
    uint16_t *weights = NEW(uint16_t, 2 * OUTPUTS * CHOSEN); /* moderate values in any of the types */
    for (uint32_t k = 0; k < 2 * OUTPUTS * CHOSEN; k++)
        weights[k] = (uint16_t)(0x3C00 | (plain_random(0, 255, 0, k) & 0x83FF));
    const sk_type types[] = {SK_F32, SK_F16, SK_BF16, SK_BF16};
    for (uint32_t slot = 0; slot < 4; slot++)
        subject_set_readout(
            net, slot,
            &(sk_readout_spec){
                every_nth(CHOSEN, 5), CHOSEN, 100, {types[slot], OUTPUTS, weights, NULL, slot == 3}});
    run_and_absorb(net);
    const sk_result *result = sk_lane_run(tested.lane, net->network, &(sk_slice){.report.readouts = 15});
    for (uint32_t slot = 0; slot < 4; slot++)
        absorb(result->readouts[slot].outputs, OUTPUTS * sizeof(float));
    subject_destroy(net);
    sk_wiring_free(&wiring);
    expect_digest("426d4410f6e1df5151ae9cdeeea93ef6f05a4f15b54dbac0efc56d1d311bc4a1");
}

static void every_input_of_exp_lif(void **state) {
    (void)state;
    sk_wiring wiring = begin(EDGES);
    subject *net = create(wiring, "exp_lif");
    sk_input inputs[] = {
        steady_input(SK_POISSON, every_nth(CHOSEN, 2), CHOSEN, 150.1),
        steady_input(SK_POISSON, every_nth(CHOSEN, 3), CHOSEN, 33.3),
        steady_input(SK_DRIVE, every_nth(CHOSEN, 5), CHOSEN, 12.7),
        steady_input(SK_DRIVE, every_nth(CHOSEN, 6), CHOSEN, -0.9),
        steady_input(SK_EVENTS, every_nth(CHOSEN, 4), CHOSEN, 3.1),
        steady_input(SK_REFRACTORY, every_nth(100, 10), 100, 0.7),
        steady_input(SK_SILENCE, every_nth(100, 7), 100, 0),
    };
    uint64_t *steps = NEW(uint64_t, CHOSEN);
    for (size_t k = 0; k < CHOSEN; k++)
        steps[k] = k;
    inputs[0].waives_refractory = true;
    inputs[4].steps = steps;
    subject_set_inputs(net, inputs, SK_COUNT_OF(inputs));
    run_and_absorb(net);
    subject_destroy(net);
    sk_wiring_free(&wiring);
    expect_digest("f802254cc70d02c367341e653e518fd6cd9786342be6061ebf6b1560b8f51be0");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generated_graph),
        cmocka_unit_test(learning_rates_and_readouts),
        cmocka_unit_test(every_input_of_exp_lif),
    };
    return rig_main(argc, argv, tests, SK_COUNT_OF(tests));
}
