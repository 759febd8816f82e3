/* Readouts of every type and many shapes against the plain product, and that against float64. */
#include <math.h>
#include <stdio.h>

#include "tests/unit/support/subject.h"

static subject *idle_network(void) {
    return subject_create(draw_wiring(33, 0, 0), default_spec("tick"));
}

static void check_matrix(subject *net, uint32_t slot, sk_matrix_spec matrix, uint32_t columns,
                         double most_hz) {
    subject_set_readout(net, slot, &(sk_readout_spec){draw_indices(columns, 33), columns, 100, matrix});
    float *rates = net->oracle->readouts[slot].rates;
    for (uint32_t k = 0; k < columns; k++)
        rates[k] = (float)between(0, most_hz);
    char name[16];
    snprintf(name, sizeof name, "rates.%u", slot);
    MUST(sk_network_write(net->network, name, 0, columns, rates, &rig_error));
    subject_run(net, (sk_slice){.report = {.readouts = 1U << slot, .rates = 1U << slot}});
}

static sk_matrix_spec draw_form(unsigned form, uint32_t outputs, uint32_t columns) {
    static const sk_type types[] = {SK_F32, SK_F16, SK_BF16, SK_BF16};
    return draw_matrix(outputs, columns, types[form % 4], form % 4 == 3);
}

static void shape_case(unsigned number) {
    static const uint32_t shapes[][2] = {{1, 1},
                                         {3, 9},
                                         {8, 1025},
                                         {33, 255},
                                         {31, 257},
                                         {8, 1024},
                                         {5, 2049},
                                         {70, 8200},
                                         {3, 65537},
                                         {SK_MAX_READOUT_OUTPUTS, 17},
                                         {2, SK_MAX_READOUT_NEURONS},
                                         {700, 3584}};
    const uint32_t *shape = shapes[number / 4];
    subject *net = idle_network();
    check_matrix(net, 0, draw_form(number, shape[0], shape[1]), shape[1], 200);
    subject_run(net, (sk_slice){.steps = 3, .report = {.readouts = 1, .rates = 1}});
    subject_destroy(net);
}

static void every_type_and_shape(void **state) {
    (void)state;
    rig_cases(48, 20, shape_case);
}

/* Products underflow, so sums are subnormal or zeros of either sign. */
static void underflow_case(unsigned number) {
    subject *net = idle_network();
    uint32_t columns = number < 4 ? 256 : 251;
    sk_matrix_spec matrix = draw_form(number, 40, columns);
    matrix.bias = NULL;
    check_matrix(net, 1, matrix, columns, 1e-44);
    subject_destroy(net);
}

static void subnormal_sums(void **state) {
    (void)state;
    rig_cases(8, 4, underflow_case);
}

static void every_slot_at_once(void **state) {
    (void)state;
    rig_begin();
    subject *net = idle_network();
    for (uint32_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        check_matrix(net, slot, draw_form(slot, 1 + slot, 40 * slot + 3), 40 * slot + 3, 50);
    subject_run(net, (sk_slice){.steps = 40, .report = {.readouts = 0xFFFF, .rates = 0xFFFF}});
    subject_destroy(net);
}

static void packed_weights_of_any_exponent(void **state) {
    (void)state;
    rig_begin();
    uint32_t outputs = 64, columns = 1024;
    uint16_t *weights = NEW(uint16_t, outputs * columns);
    sk_matrix_spec matrix = {SK_BF16, outputs, weights, NULL, true};
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        weights[bits] = (uint16_t)bits;
        if (!(fabsf(plain_weight(&matrix, bits)) <= SK_MAX_MAGNITUDE))
            weights[bits] = 0x3F80;
    }
    subject *net = idle_network();
    check_matrix(net, 0, matrix, columns, 1);
    matrix.weights = NEW(uint16_t, outputs * columns); /* one exponent, whose code has no bits */
    check_matrix(net, 0, matrix, columns, 1);
    subject_destroy(net);
}

static void within_rounding_of_float64(void **state) {
    (void)state;
    rig_begin();
    enum { OUTPUTS = 50, COLUMNS = 3584, ROUNDINGS = COLUMNS / 32 + 6 };
    subject *net = idle_network();
    sk_matrix_spec matrix = draw_matrix(OUTPUTS, COLUMNS, SK_F32, false);
    check_matrix(net, 0, matrix, COLUMNS, 100);
    const sk_result *result = sk_lane_run(tested.lane, net->network, &(sk_slice){.report.readouts = 1});
    for (size_t row = 0; row < OUTPUTS; row++) {
        double sum = matrix.bias ? matrix.bias[row] : 0, size = fabs(sum);
        for (size_t k = 0; k < COLUMNS; k++) {
            double term =
                (double)plain_weight(&matrix, row * COLUMNS + k) * net->oracle->readouts[0].rates[k];
            sum += term;
            size += fabs(term);
        }
        assert_true(fabs(result->readouts[0].outputs[row] - sum) <= size * ROUNDINGS * 0x1p-24);
    }
    subject_destroy(net);
}

static void a_steady_neuron_reads_its_rate_in_hz(void **state) {
    (void)state;
    rig_begin();
    sk_network_spec spec = default_spec("tick");
    set_param(&spec.params, "threshold", -1);
    set_param(&spec.params, "refractory", 3);
    subject *net = subject_create(draw_wiring(1, 0, 0), spec);
    subject_set_readout(net, 0, &(sk_readout_spec){NEW(uint32_t, 1), 1, 100, {0}});
    subject_run(net, (sk_slice){.steps = 1000, .report.rates = 1});
    assert_true(fabsf(net->oracle->readouts[0].rates[0] - 250) < 5);
    subject_destroy(net);
}

static void bad_matrices_are_refused_and_the_old_one_stays(void **state) {
    (void)state;
    rig_begin();
    const struct {
        sk_matrix_spec matrix;
        sk_status status;
        const char *words;
    } bad[] = {
        {{SK_F32, 1, (const float[]){0, NAN}, NULL, false}, SK_INVALID, "weights[0, 1] is not finite"},
        {{SK_F32, 2, (const float[]){0, 0, 2e12F, 0}, NULL, false}, SK_INVALID, "weights[1, 0] is 2e+12"},
        {{SK_F16, 1, (const uint16_t[]){0xFC00, 0}, NULL, false}, SK_INVALID, "not finite"},
        {{SK_BF16, 1, (const uint16_t[]){0, 0x7F80}, NULL, true}, SK_INVALID, "not finite"},
        {{SK_F32, 1, (const float[]){0, 0}, (const float[]){INFINITY}, false}, SK_INVALID, "bias[0]"},
        {{SK_F16, 1, (const uint16_t[]){0, 0}, NULL, true}, SK_INVALID, "only BF16"},
        {{SK_F64, 1, (const double[]){0, 0}, NULL, false}, SK_INVALID, "f32, f16 or BF16"},
        {{SK_F32, SK_MAX_READOUT_OUTPUTS + 1, NULL, NULL, false}, SK_LIMIT, "16385 outputs"},
    };
    subject *net = idle_network();
    check_matrix(net, 0, draw_form(0, 3, 2), 2, 10);
    for (size_t k = 0; k < SK_COUNT_OF(bad); k++) {
        sk_readout_spec spec = net->oracle->readouts[0].spec;
        spec.matrix = bad[k].matrix;
        expect_refusal(sk_network_set_readout(net->network, 0, &spec, &rig_error), bad[k].status,
                       bad[k].words);
    }
    subject_run(net, (sk_slice){.report = {.readouts = 1, .rates = 1}});
    subject_destroy(net);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_and_shape),
        cmocka_unit_test(subnormal_sums),
        cmocka_unit_test(every_slot_at_once),
        cmocka_unit_test(packed_weights_of_any_exponent),
        cmocka_unit_test(within_rounding_of_float64),
        cmocka_unit_test(a_steady_neuron_reads_its_rate_in_hz),
        cmocka_unit_test(bad_matrices_are_refused_and_the_old_one_stays),
    };
    return rig_main(argc, argv, tests, SK_COUNT_OF(tests));
}
