/* Changing one input beside large ones. */
#include "kernels/model/network.h"
#include "tests/unit/support/subject.h"

enum { NEURONS = 3000, STEPS = 400 };

static void check_steps(subject *net) {
    subject_run(net, (sk_slice){.steps = 4, .spikes = true});
    subject_check_state(net);
}

/* Sets the inputs, which must be quick, and leave the table of the large one at `place` where it is. */
static void change_beside(subject *net, sk_input *inputs, size_t count, size_t place, const char *block) {
    assert_true(sk_network_inputs_are_quick(net->network, inputs, count));
    subject_set_inputs(net, inputs, count);
    const sk_input_set *set = &net->network->inputs;
    bool is_kept = false;
    for (uint32_t t = 0; t < set->host.table_count; t++)
        is_kept |= set->tables[t].block == block && set->tables[t].view.first_input == place;
    assert_true(is_kept);
    check_steps(net);
}

static void beside_case(unsigned number) {
    subject *net = subject_create(draw_wiring(NEURONS, 3, 0), default_spec(number % 2 ? "exp_lif" : "tick"));
    const sk_params *params = &net->oracle->spec.params;
    sk_input_kind large_kind = number & 2 ? SK_EVENTS : SK_DRIVE,
                  small_kind = number & 4 ? SK_EVENTS : SK_DRIVE;
    sk_input large = draw_input(params, large_kind, 50000, NEURONS, 0, STEPS);
    assert_false(sk_network_inputs_are_quick(net->network, &large, 1));
    subject_set_inputs(net, &large, 1);
    const char *block = net->network->inputs.tables[0].block;
    check_steps(net);

    sk_input inputs[3] = {large, draw_input(params, small_kind, 9, NEURONS, 4, 3)};
    change_beside(net, inputs, 2, 0, block);
    inputs[2] = inputs[1];
    inputs[1] = large;
    inputs[0] = draw_input(params, small_kind, 1, NEURONS, 8, 3);
    change_beside(net, inputs, 3, 1, block);
    inputs[2].muted = true;
    redraw_values(params, &inputs[0]);
    change_beside(net, inputs, 3, 1, block);
    change_beside(net, inputs + 1, 1, 0, block);
    subject_destroy(net);
}

static void a_small_change_leaves_a_large_input_alone(void **state) {
    (void)state;
    rig_cases(8, 2, beside_case);
}

/* More inputs than a kernel fetches by itself, or more values than the pinned buffer holds. */
static void revision_case(unsigned number) {
    sk_network_spec spec = default_spec(number % 2 ? "exp_lif" : "tick");
    spec.first_step = 3990; /* among the last frames */
    subject *net = subject_create(draw_wiring(NEURONS, 3, 0), spec);
    const sk_params *params = &spec.params;
    size_t count = number < 2 ? SK_MAX_INPUTS : 2;
    sk_input *inputs = NEW(sk_input, count);
    for (size_t k = 0; k < count; k++) {
        inputs[k] = steady_input(SK_DRIVE, draw_indices(100, NEURONS), 100, 0);
        inputs[k].identity = sk_unique_number();
        inputs[k].value_count = number < 2 ? 100 : 400000;
    }
    for (uint64_t round = 0; round < 3; round++) {
        for (size_t k = 0; k < count; k++)
            redraw_values(params, &inputs[k]);
        uint64_t used = sk_account_used(&net->account);
        sk_account_set_limit(&net->account, round ? used : 0);
        subject_set_inputs(net, inputs, count);
        check_steps(net);
    }
    subject_destroy(net);
}

static void revised_values_arrive_and_allocate_nothing(void **state) {
    (void)state;
    rig_cases(4, 2, revision_case);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_change_leaves_a_large_input_alone),
        cmocka_unit_test(revised_values_arrive_and_allocate_nothing),
    };
    return rig_main(argc, argv, tests, SK_COUNT_OF(tests));
}
