/* Length-limited Huffman codes by package-merge (Larmore and Hirschberg 1990). It allocates nothing. */
#include <string.h>

#include "kernels/readout/pack.h"

/* The exponents that occur, rarest first. */
static size_t sort_by_count(const uint64_t *counts, uint8_t *order) {
    size_t used = 0;
    for (unsigned exponent = 0; exponent < SK_EXPONENTS; exponent++) {
        if (counts[exponent] == 0)
            continue;
        size_t place = used++;
        for (; place > 0 && counts[order[place - 1]] > counts[exponent]; place--)
            order[place] = order[place - 1];
        order[place] = (uint8_t)exponent;
    }
    return used;
}

static void choose_lengths(const uint64_t *counts, const uint8_t *order, size_t used, uint8_t *lengths) {
    /* Each level merges the symbols with the pairs of the level below. */
    bool is_symbol[SK_MATRIX_CODE_BITS][2 * SK_EXPONENTS] = {{false}};
    uint64_t below[2 * SK_EXPONENTS] = {0}, merged[2 * SK_EXPONENTS];
    size_t pairs = 0;
    for (int level = 0; level < SK_MATRIX_CODE_BITS; level++) {
        size_t size = used + pairs;
        for (size_t k = 0, symbol = 0, pair = 0; k < size; k++) {
            uint64_t pair_count = pair < pairs ? below[2 * pair] + below[2 * pair + 1] : UINT64_MAX;
            is_symbol[level][k] = symbol < used && counts[order[symbol]] <= pair_count;
            merged[k] = is_symbol[level][k] ? counts[order[symbol++]] : pair_count;
            pair += !is_symbol[level][k];
        }
        memcpy(below, merged, size * sizeof *merged);
        pairs = size / 2;
    }
    /* A symbol's length is the number of levels at which it is among the cheapest items. */
    size_t taken = 2 * used - 2;
    for (int level = SK_MATRIX_CODE_BITS - 1; level >= 0; level--) {
        size_t symbols = 0;
        for (size_t k = 0; k < taken; k++)
            if (is_symbol[level][k])
                lengths[order[symbols++]]++;
        taken = 2 * (taken - symbols);
    }
}

static uint8_t reversed(unsigned bits, unsigned length) {
    unsigned mirror = 0;
    for (unsigned k = 0; k < length; k++)
        mirror = mirror << 1 | (bits >> k & 1);
    return (uint8_t)mirror;
}

void sk_code_build(const uint64_t *counts, sk_code *code) {
    uint8_t order[SK_EXPONENTS] = {0};
    size_t used = sort_by_count(counts, order);
    *code = (sk_code){0};
    if (used > 1)
        choose_lengths(counts, order, used, code->length);
    unsigned next = 0;
    for (unsigned length = 0; length <= SK_MATRIX_CODE_BITS; length++, next *= 2) {
        for (unsigned exponent = 0; exponent < SK_EXPONENTS; exponent++) {
            if (counts[exponent] == 0 || code->length[exponent] != length)
                continue;
            code->bits[exponent] = reversed(next++, length);
            for (size_t window = code->bits[exponent]; window < SK_COUNT_OF(code->table);
                 window += 1U << length)
                code->table[window] = (uint16_t)(exponent << 7 | length);
        }
    }
}
