/* Packing BF16 weights: Huffman codes for the exponents, and a plain byte for each sign and mantissa. */
#ifndef SPIKED_KERNELS_READOUT_PACK_H
#define SPIKED_KERNELS_READOUT_PACK_H

#include "kernels/readout/matrix.h"

#define SK_EXPONENTS 256

typedef struct {
    uint8_t length[SK_EXPONENTS], bits[SK_EXPONENTS];
    uint16_t table[1 << SK_MATRIX_CODE_BITS];
} sk_code;

/* The best prefix code for these counts with no word longer than SK_MATRIX_CODE_BITS. */
void sk_code_build(const uint64_t *counts, sk_code *code);

/* Borrows the weights, which may be any bit patterns. */
typedef struct {
    const uint16_t *weights;
    uint32_t outputs, neurons;
    sk_code code;
    uint32_t partial_shift;
    size_t stream_words;
} sk_packing;

/* Chooses the code and measures the streams. */
void sk_packing_measure(const uint16_t *weights, uint32_t outputs, uint32_t neurons, sk_packing *packing);

/* Fills in the packed parts of a view whose memory is on the host, and zeroed. */
void sk_packing_write(const sk_packing *packing, const sk_matrix_view *view);

#endif
