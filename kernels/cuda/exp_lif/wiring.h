/* What both exp_lif kernels know of a graph. */
#ifndef SPIKED_KERNELS_CUDA_EXP_LIF_WIRING_H
#define SPIKED_KERNELS_CUDA_EXP_LIF_WIRING_H

#include "kernels/cuda/run.h"
#include "kernels/model/exp_lif/exp_lif.h"
#include "kernels/model/trial_run.h"

SK_BEGIN_C

/* The most steps that a neuron takes between barriers. */
#define SK_LIF_WINDOW 19
/* A neuron's input for a window: an integer sum for each step, then a word of the steps with a Poisson event.
 */
#define SK_LIF_INPUT_WORDS (SK_LIF_WINDOW + 1)

typedef struct {
    sk_cuda_rows rows;
    const uint32_t *targets;
    const int16_t *weights;
    bool wide; /* some neuron's input in one step could pass 32 bits, so sums have 64 */
} sk_lif_wiring;

/* The state of `stride` neurons. */
typedef struct {
    double *u, *g;
    uint32_t *hold, *in_flight;
    uint32_t stride;
} sk_lif_cells;

/* What awaits a neuron: a bit for each step of a window. */
typedef struct __attribute__((aligned(8))) {
    uint32_t synaptic; /* synaptic input comes before the step */
    uint32_t events;   /* a Poisson event comes after it */
} sk_lif_input_steps;

static inline size_t sk_lif_sums_bytes(bool wide, size_t neurons) {
    return neurons * SK_LIF_INPUT_WORDS * (wide ? sizeof(int64_t) : sizeof(int32_t));
}

void sk_lif_describe_wiring(const sk_network *network, sk_lif_wiring *wiring);

extern const sk_block_trials_ops sk_lif_block_trials;

SK_END_C

#endif
