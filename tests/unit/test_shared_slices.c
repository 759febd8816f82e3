/* Many networks of a built-in model in one slice, each against its plain loop. */
#include <sched.h>

#include "tests/unit/support/subject.h"

/* They are all on the first one's graph. */
static subject **create_members(sk_wiring wiring, size_t count, bool is_tick, unsigned number) {
    subject **nets = (subject **)NEW(subject *, count);
    for (size_t k = 0; k < count; k++) {
        sk_network_spec spec =
            is_tick ? draw_tick_spec(wiring.neurons) : draw_lif_spec(number + (unsigned)k % 3);
        nets[k] = subject_create(wiring, spec);
        nets[k]->is_member = true;
        if (k == 0)
            continue;
        sk_network_destroy(nets[k]->network);
        MUST(sk_network_create(nets[0]->graph, &spec, &nets[k]->account, &nets[k]->network, &rig_error));
    }
    return nets;
}

/* Returns how many shared it. */
static size_t share_slice(subject **nets, size_t count) {
    sk_groups groups = draw_groups(nets[0]->oracle->wiring.neurons);
    sk_slice *slices = NEW(sk_slice, count);
    const sk_result **results = (const sk_result **)NEW(sk_result *, count);
    size_t shared = 0;
    for (size_t k = 0; k < count; k++) {
        subject_change_something(nets[k], 40);
        slices[k] = subject_draw_slice(nets[k], (uint32_t)PICK(1, 2, 19, 20, 40));
        slices[k].spikes = slices[k].stamps = slices[k].report.active_counts = false;
        slices[k].probe_count = 0;
        slices[k].reward_count %= 2;
        slices[k].report.groups = one_in(4) ? (sk_groups){0} : groups;
    }
    for (size_t k = 0; k < count; k++)
        shared += (results[k] = sk_lane_add(tested.lane, nets[k]->network, &slices[k])) != NULL;
    sk_lane_start_added(tested.lane, (uint64_t)PICK(0, 0, 1, 100000, 5000000));
    if (one_in(4))
        sk_lane_interrupt(tested.lane);
    const sk_result *whole;
    while (!(whole = sk_lane_poll(tested.lane)))
        sched_yield();
    MUST((rig_error = whole->error).status);
    for (size_t k = 0; k < count; k++) {
        if (!results[k])
            continue;
        subject_check_slice(nets[k], &slices[k], results[k]);
        slices[k].steps -= results[k]->steps;
        slices[k].clear_counts = false;
        slices[k].reward_count = 0;
    }
    for (size_t k = 0; k < count; k++)
        if (slices[k].steps)
            subject_run(nets[k], slices[k]);
    return shared;
}

static void shared_case(unsigned number) {
    bool is_large = number % 8 >= 6;
    sk_wiring wiring = is_large ? fly_like_wiring(30000, 400000) : draw_small_wiring(number);
    size_t count = rig_quick  ? 3
                   : is_large ? (size_t)(number == 14 ? 70 /* a block each */ : PICK(2, 20))
                              : (size_t)PICK(2, 9, wiring.neurons < 300 ? 300 : 30),
           shared = 0;
    subject **nets = create_members(wiring, count, number % 2, number);
    for (int round = 0; round < 3; round++)
        shared += share_slice(nets, count);
    assert_true(shared > 0);
    while (count--)
        subject_destroy(nets[count]);
}

static void each_has_the_bits_that_it_would_have_alone(void **state) {
    (void)state;
    rig_begin();
    if (!sk_device_shares_slices(tested.device))
        skip();
    rig_cases(24, 4, shared_case);
}

static void a_slice_with_spikes_is_never_shared(void **state) {
    (void)state;
    rig_begin();
    subject *net = subject_create(draw_wiring(50, 3, 0), default_spec("tick"));
    assert_null(sk_lane_add(tested.lane, net->network, &(sk_slice){.steps = 5, .spikes = true}));
    subject_destroy(net);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_has_the_bits_that_it_would_have_alone),
                                       cmocka_unit_test(a_slice_with_spikes_is_never_shared)};
    return rig_main(argc, argv, tests, SK_COUNT_OF(tests));
}
