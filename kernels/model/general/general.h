/* What the inputs of a described network mean, for host and device. */
#ifndef SPIKED_KERNELS_MODEL_GENERAL_H
#define SPIKED_KERNELS_MODEL_GENERAL_H

#include "kernels/model/input_view.h"

/* What the inputs, events aside, now mean for one neuron; sk_inputs.combined holds these. */
typedef struct {
    double drive, rate;
    uint32_t waiver, silenced;
} sk_general_row;

SK_INLINE sk_general_row sk_general_row_of(const sk_inputs *inputs, uint32_t neuron) {
    sk_general_row none = {0, 0, 0, 0};
    uint32_t row = inputs->row_count ? sk_row_of(inputs->index, neuron) : SK_NO_ROW;
    return row == SK_NO_ROW ? none : ((const sk_general_row *)inputs->combined)[row];
}

#endif
