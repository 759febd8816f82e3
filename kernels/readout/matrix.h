/* A readout's matrix and bias in one buffer on a device. */
#ifndef SPIKED_KERNELS_READOUT_MATRIX_H
#define SPIKED_KERNELS_READOUT_MATRIX_H

#include "kernels/base/backend.h"
#include "kernels/readout/report.h"

SK_BEGIN_C

/* An output is made of 32 partial sums. Column c goes to sum c / SK_MATRIX_RUN % 32. */
#define SK_MATRIX_RUN 8
#define SK_MATRIX_PARTIALS 32
#define SK_MATRIX_CODE_BITS 8

/* Points into the buffer, and is passed to kernels by value. */
typedef struct {
    uint32_t outputs; /* 0 for no matrix */
    uint32_t columns; /* padded to a multiple of SK_MATRIX_RUN */
    sk_type type;
    const void *weights; /* by rows; if packed, a byte of sign and mantissa for each */
    const float *bias;

    /* A packed matrix's exponents: a stream of codes for each row and partial sum, lowest bit first. */
    const uint16_t *table;      /* NULL unless packed; from the next 8 bits to exponent << 7 | code length */
    const uint32_t *streams;    /* it may be read two words past a stream's end */
    const uint32_t *row_starts; /* in words of `streams` */
    const uint16_t
        *partial_starts; /* 32 a row; shifted left by partial_shift, in bits from the row's start */
    uint32_t partial_shift;
} sk_matrix_view;

typedef struct {
    sk_buffer buffer;
    sk_matrix_view view;
} sk_matrix;

sk_status sk_matrix_create(sk_device *device, sk_account *account, const sk_matrix_spec *spec,
                           uint32_t neurons, sk_matrix *matrix, sk_error *error);
void sk_matrix_free(sk_matrix *matrix); /* a zeroed one too */

SK_END_C

#endif
