/* The codec of packed readouts, on the host. */
#include "kernels/readout/pack.h"
#include "kernels/readout/product.h"
#include "tests/unit/normal.h"
#include "tests/unit/support/rig.h"

static void check_round_trip(const uint16_t *weights, uint32_t outputs, uint32_t neurons) {
    sk_packing packing;
    sk_packing_measure(weights, outputs, neurons, &packing);
    uint32_t columns = (uint32_t)sk_round_up(neurons, SK_MATRIX_RUN);
    sk_matrix_view view = {
        .outputs = outputs,
        .columns = columns,
        .weights = NEW(uint8_t, outputs * columns),
        .table = NEW(uint16_t, 1 << SK_MATRIX_CODE_BITS),
        .streams = NEW(uint32_t, packing.stream_words),
        .row_starts = NEW(uint32_t, outputs),
        .partial_starts = NEW(uint16_t, outputs * SK_MATRIX_PARTIALS),
        .partial_shift = packing.partial_shift,
    };
    sk_packing_write(&packing, &view);
    for (uint32_t row = 0; row < outputs; row++) {
        for (uint32_t partial = 0; partial < SK_MATRIX_PARTIALS; partial++) {
            sk_matrix_cursor cursor = sk_matrix_stream(&view, row, partial);
            for (uint32_t first = partial * SK_MATRIX_RUN; first < columns; first += SK_MATRIX_STRIDE) {
                sk_matrix_run run = sk_matrix_unpack(view.table, &cursor,
                                                     sk_matrix_load(view.weights, row * columns + first, 1));
                for (uint32_t k = 0; k < SK_MATRIX_RUN; k++)
                    expect_number("a weight's bits", run.word[k],
                                  first + k < neurons ? (uint32_t)weights[row * neurons + first + k] << 16
                                                      : 0);
            }
        }
    }
}

static void every_bit_pattern_round_trips(void **state) {
    (void)state;
    rig_begin();
    uint16_t *weights = NEW(uint16_t, SK_MAX_READOUT_NEURONS);
    for (uint32_t k = 0; k < SK_MAX_READOUT_NEURONS; k++)
        weights[k] = (uint16_t)(k * 40503);
    check_round_trip(weights, 1, SK_MAX_READOUT_NEURONS);
    check_round_trip(weights, 256, 256);
    check_round_trip(weights, 8, 8184);
    check_round_trip(weights, 65536, 1);
}

/* Counts that halve from one exponent to the next would give an unlimited code its longest words. */
static void skewed_case(unsigned number) {
    uint32_t outputs = 1 + below(9), neurons = 1 + below(9000), outliers = number % 2 ? 100 : 0;
    uint16_t *weights = NEW(uint16_t, outputs * neurons);
    for (uint32_t k = 0; k < outputs * neurons; k++) {
        uint64_t exponent = 200 - sk_min((uint64_t)__builtin_ctzll(draw()), number);
        weights[k] = (uint16_t)(below(1000) < outliers ? draw() : (draw() & 0x807F) | exponent << 7);
    }
    check_round_trip(weights, outputs, neurons);
}

static void skewed_exponents_round_trip(void **state) {
    (void)state;
    rig_cases(24, 4, skewed_case);
}

static void the_code_is_huffmans_where_that_fits(void **state) {
    (void)state;
    rig_begin();
    sk_code code;
    sk_code_build((const uint64_t[SK_EXPONENTS]){45, 13, 12, 16, 9, 5}, &code);
    expect_bits("lengths", SK_U8, code.length, (const uint8_t[]){1, 3, 3, 3, 4, 4, 0}, 7);
}

static void size_case(unsigned number) {
    uint32_t outputs = 256, neurons = number % 2 ? 1024 : 3584;
    double deviation =
        0.02 * (1 + number / 4.0); /* the size depends a little on where it lies in an octave */
    uint16_t *weights = NEW(uint16_t, outputs * neurons);
    for (uint32_t k = 0; k < outputs * neurons; k++)
        weights[k] = nearest_bf16(normal_weight(k, deviation));
    sk_matrix matrix;
    MUST(sk_matrix_create(tested.device, NULL, &(sk_matrix_spec){SK_BF16, outputs, weights, NULL, true},
                          neurons, &matrix, &rig_error));
    if (matrix.buffer.bytes * 100 > (size_t)outputs * neurons * sizeof *weights * 72)
        rig_fail("%u x %u weights take %zu bytes", outputs, neurons, matrix.buffer.bytes);
    sk_matrix_free(&matrix);
}

static void normal_weights_take_at_most_72_percent(void **state) {
    (void)state;
    rig_cases(4, 1, size_case);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_bit_pattern_round_trips),
        cmocka_unit_test(skewed_exponents_round_trip),
        cmocka_unit_test(the_code_is_huffmans_where_that_fits),
        cmocka_unit_test(normal_weights_take_at_most_72_percent),
    };
    return rig_main_on_host(tests, SK_COUNT_OF(tests));
}
