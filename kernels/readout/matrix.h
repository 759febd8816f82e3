/* A readout's matrix and bias in one buffer on a device. */
#ifndef SPIKED_KERNELS_READOUT_MATRIX_H
#define SPIKED_KERNELS_READOUT_MATRIX_H

#include "kernels/core/device.h"

SK_BEGIN_C

/* An output is summed by 32 lanes. Column c belongs to lane c / SK_MATRIX_RUN % 32. */
#define SK_MATRIX_RUN 8

/* Points into the buffer, and is passed to kernels by value. */
typedef struct {
    uint32_t outputs; /* 0 for no matrix */
    uint32_t columns; /* padded to a multiple of SK_MATRIX_RUN */
    sk_type type;
    const void *weights;
    const float *bias;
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
