/* Laying out a packed matrix's streams. It allocates nothing. The columns that pad a row have zero sign and
 * mantissa, and their exponent of zero is coded like any other. */
#include "kernels/readout/pack.h"

#include "kernels/readout/product.h"

static uint8_t exponent_of(uint16_t weight) {
    return (uint8_t)(weight >> 7);
}

static uint16_t weight_at(const sk_packing *packing, uint32_t row, uint32_t column) {
    return column < packing->neurons ? packing->weights[(size_t)row * packing->neurons + column] : 0;
}

/* Sets where each partial sum's stream begins, in bits, and returns the words that the row takes. */
static size_t measure_row(const sk_packing *packing, uint32_t row, uint32_t *starts) {
    uint32_t bits[SK_MATRIX_PARTIALS] = {0}, end = 0;
    for (uint32_t first = 0; first < packing->neurons; first += SK_MATRIX_RUN)
        for (uint32_t k = 0; k < SK_MATRIX_RUN; k++)
            bits[first / SK_MATRIX_RUN % SK_MATRIX_PARTIALS] +=
                packing->code.length[exponent_of(weight_at(packing, row, first + k))];
    for (uint32_t partial = 0; partial < SK_MATRIX_PARTIALS; partial++) {
        starts[partial] = end;
        end += (uint32_t)sk_round_up(bits[partial], 1U << packing->partial_shift);
    }
    return sk_ceil_div(end, 32);
}

void sk_packing_measure(const uint16_t *weights, uint32_t outputs, uint32_t neurons, sk_packing *packing) {
    *packing = (sk_packing){.weights = weights, .outputs = outputs, .neurons = neurons, .stream_words = 2};
    uint64_t columns = sk_round_up(neurons, SK_MATRIX_RUN);
    uint64_t counts[SK_EXPONENTS] = {(columns - neurons) * outputs};
    for (size_t k = 0; k < (size_t)outputs * neurons; k++)
        counts[exponent_of(weights[k])]++;
    sk_code_build(counts, &packing->code);
    while ((columns * SK_MATRIX_CODE_BITS >> packing->partial_shift) + SK_MATRIX_PARTIALS > UINT16_MAX)
        packing->partial_shift++;
    uint32_t starts[SK_MATRIX_PARTIALS];
    for (uint32_t row = 0; row < outputs; row++)
        packing->stream_words += measure_row(packing, row, starts);
}

static void append_bits(uint32_t *words, uint32_t *bit, uint32_t bits, uint32_t length) {
    uint64_t shifted = (uint64_t)bits << *bit % 32;
    words[*bit / 32] |= (uint32_t)shifted;
    words[*bit / 32 + 1] |= (uint32_t)(shifted >> 32);
    *bit += length;
}

static void write_row(const sk_packing *packing, uint32_t row, uint32_t columns, uint32_t *next_bits,
                      uint32_t *words, uint8_t *bytes) {
    for (uint32_t first = 0; first < columns; first += 4) {
        uint32_t bits = 0, length = 0;
        for (uint32_t column = first; column < first + 4; column++) {
            uint16_t weight = weight_at(packing, row, column);
            bytes[column] = (uint8_t)((weight >> 8 & 0x80) | (weight & 0x7F));
            bits |= (uint32_t)packing->code.bits[exponent_of(weight)] << length;
            length += packing->code.length[exponent_of(weight)];
        }
        append_bits(words, &next_bits[first / SK_MATRIX_RUN % SK_MATRIX_PARTIALS], bits, length);
    }
}

void sk_packing_write(const sk_packing *packing, const sk_matrix_view *view) {
    memcpy((void *)view->table, packing->code.table, sizeof packing->code.table);
    size_t row_start = 0;
    for (uint32_t row = 0; row < packing->outputs; row++) {
        uint32_t starts[SK_MATRIX_PARTIALS];
        size_t words = measure_row(packing, row, starts);
        ((uint32_t *)view->row_starts)[row] = (uint32_t)row_start;
        for (uint32_t partial = 0; partial < SK_MATRIX_PARTIALS; partial++)
            ((uint16_t *)view->partial_starts)[row * SK_MATRIX_PARTIALS + partial] =
                (uint16_t)(starts[partial] >> packing->partial_shift);
        write_row(packing, row, view->columns, starts, (uint32_t *)view->streams + row_start,
                  (uint8_t *)view->weights + (size_t)row * view->columns);
        row_start += words;
    }
}
