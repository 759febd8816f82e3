/* Other cards, imitated by changing what the engine believes of this one. */
#include "kernels/cuda/card.h"
#include "tests/unit/support/subject.h"

static const struct {
    const char *name;
    uint32_t sms, sm_shared_kb, neurons;
} cards[] = {
    {"two SMs", 2, 164, 2900},
    {"Turing", 40, 64, 139255},
    {"a consumer card", 60, 100, 139255},
    {"an A100", 108, 164, 139255},
};

static void card_case(unsigned number) {
    if (sk_device_describe(tested.device)->backend != SK_CUDA)
        skip();
    sk_cuda_device *card = tested.device->own;
    static sk_cuda_device real;
    real = real.sms ? real : *card;
    note("%s", cards[number / 2].name);
    card->sms = (uint32_t)sk_min(real.sms, cards[number / 2].sms);
    card->sm_shared_bytes = (uint32_t)sk_min(real.sm_shared_bytes, cards[number / 2].sm_shared_kb << 10);
    card->barrier_acquires = true;
    card->has_global_timer = false;
    uint32_t neurons = cards[number / 2].neurons;
    sk_network_spec spec = default_spec(number % 2 ? "exp_lif" : "tick");
    set_param(&spec.params, number % 2 ? "per_synapse" : "baseline_max", number % 2 ? 1.5 : 0.2);
    subject *net = subject_create(fly_like_wiring(neurons, 16 * neurons), spec);
    sk_input input = steady_input(number % 2 ? SK_POISSON : SK_DRIVE, draw_indices(500, neurons), 500, 300);
    subject_set_inputs(net, &input, 1);
    subject_run(net, (sk_slice){.steps = 45, .spikes = true});
    assert_true(net->spikes > 0);
    subject_exercise(net, 20);
    subject_destroy(net);
}

static void smaller_cards_give_the_same_bits(void **state) {
    (void)state;
    rig_cases(2 * SK_COUNT_OF(cards), 2, card_case);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(smaller_cards_give_the_same_bits)};
    return rig_main(argc, argv, tests, SK_COUNT_OF(tests));
}
