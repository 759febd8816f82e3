/* Closed loops whose slices are launched ahead of time, against the plain loops. */
#include <unistd.h>

#include "kernels/cuda/lane.h"
#include "tests/unit/support/subject.h"

enum { PERIODS = 40, OUTPUTS = 4 };

/* What the oracle checks afterwards, since checking would make the pauses too long. */
typedef struct {
    sk_input input;
    sk_result result;
    float outputs[OUTPUTS];
    uint64_t group_count;
} period;

/* Something that comes between the launch ahead and its slice. */
typedef enum { NOTHING, LONG_PAUSE, READ, OTHER_LENGTH, INTERRUPTIONS } interruption;

static void run_period(subject *net, sk_slice *slice, period *now, interruption between_them) {
    sk_lane_stand_by(tested.lane);
    if (between_them == LONG_PAUSE)
        usleep(1000);
    if (between_them == READ)
        MUST(sk_network_read(net->network, "rates.0", 0, 1, &(float){0}, &rig_error));
    slice->steps += between_them == OTHER_LENGTH;
    MUST(sk_network_set_inputs(net->network, &now->input, 1, &rig_error));
    now->result = *sk_lane_run(tested.lane, net->network, slice);
    MUST((rig_error = now->result.error).status);
    now->result.readouts[0].outputs =
        memcpy(now->outputs, now->result.readouts[0].outputs, sizeof now->outputs);
    now->group_count = slice->report.groups.count ? *now->result.group_counts : 0;
    now->result.group_counts = &now->group_count;
}

static void loop_case(unsigned number) {
    bool is_tick = number % 2, counts = number / 2 % 2;
    uint32_t neurons = (uint32_t)PICK(300, 20000), *driven = draw_ascending(100, neurons);
    subject *net =
        subject_create(fly_like_wiring(neurons, 10 * neurons), default_spec(is_tick ? "tick" : "exp_lif"));
    subject_set_readout(net, 0, &(sk_readout_spec){driven, 100, 5, draw_matrix(OUTPUTS, 100, SK_F32, false)});
    period *periods = NEW(period, PERIODS);
    for (uint64_t k = 0, identity = sk_unique_number(); k < PERIODS; k++) {
        periods[k].input = steady_input(is_tick ? SK_DRIVE : SK_POISSON, driven, 100,
                                        between(0.2, 1) * (is_tick ? 1 : 3000));
        periods[k].input.identity = identity;
        periods[k].input.revision = sk_unique_number();
    }
    sk_slice slice = {.steps = 1 + below(3),
                      .clear_counts = counts,
                      .count = counts,
                      .report = {.groups = {(const uint32_t[]){0, 100}, driven, counts}, .readouts = 1}};
    uint64_t before = sk_cuda_lane_of(tested.lane)->launches_ahead;
    for (size_t k = 0; k < PERIODS; k++)
        run_period(net, &slice, &periods[k], k % 10 == 9 ? below(INTERRUPTIONS) : NOTHING);
    sk_lane_stand_by(tested.lane);
    for (size_t k = 0; k < PERIODS; k++) {
        net->oracle->inputs = &periods[k].input;
        net->oracle->input_count = 1;
        slice.steps = periods[k].result.steps;
        subject_check_slice(net, &slice, &periods[k].result);
    }
    assert_true(net->spikes > 0);
    assert_true(rig_quick ||
                sk_cuda_lane_of(tested.lane)->launches_ahead > before); /* slow tools pause too long */
    subject_destroy(net);
}

static void a_slice_launched_ahead_has_the_same_bits(void **state) {
    (void)state;
    rig_begin();
    if (sk_device_describe(tested.device)->backend != SK_CUDA)
        skip();
    rig_cases(24, 4, loop_case);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_slice_launched_ahead_has_the_same_bits)};
    return rig_main(argc, argv, tests, SK_COUNT_OF(tests));
}
