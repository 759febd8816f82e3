/* What can be reported of a run: spike counts, and readouts of smoothed rates. */
#ifndef SPIKED_KERNELS_READOUT_REPORT_H
#define SPIKED_KERNELS_READOUT_REPORT_H

#include "kernels/base/values.h"

SK_BEGIN_C

/* Sums of spike counts: group k is members[offsets[k] .. offsets[k + 1]). The caller checks the members. */
typedef struct {
    const uint32_t *offsets, *members;
    uint32_t count;
} sk_groups;

/* The neurons that fired, and how often. `width` is the least of 1, 2, 4 or 8 bytes that fits them all. */
typedef struct {
    size_t count;
    uint64_t *fired; /* a bit for each neuron, in `words` words that end with the last that fired */
    void *counts;    /* one for each bit that is set */
    uint32_t words, width;
} sk_active;

/* Writes the `count` neurons, ascending, and their counts. */
void sk_active_list(const sk_active *active, uint32_t *neurons, uint64_t *counts);

/* Writes the counts of these neurons, which may be any. */
sk_status sk_active_look_up(const sk_active *active, const uint32_t *neurons, size_t count, uint64_t *counts,
                            sk_error *error);

typedef struct {
    sk_type type;     /* SK_F32, SK_F16 or SK_BF16 */
    uint32_t outputs; /* 0 for the rates alone */
    const void *weights;
    const float *bias; /* may be NULL */
    bool packed;
} sk_matrix_spec;

typedef struct {
    const uint32_t *neurons;
    uint32_t neuron_count;
    double tau_ms;
    sk_matrix_spec matrix;
} sk_readout_spec;

SK_END_C

#endif
