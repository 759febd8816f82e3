/* exp_lif on the whole grid: every neuron takes a window of steps, then one barrier passes the spikes on. */
#ifndef SPIKED_KERNELS_CUDA_EXP_LIF_KERNEL_H
#define SPIKED_KERNELS_CUDA_EXP_LIF_KERNEL_H

#include "kernels/cuda/exp_lif/wiring.h"

SK_BEGIN_C

#define SK_LIF_MOST_THREADS 576

typedef struct {
    sk_cuda_run run;
    sk_lif model;
    sk_lif_wiring wiring;
    sk_lif_cells cells;
    sk_lif_mail mail[2];    /* for odd and even windows */
    uint32_t block_neurons; /* a multiple of 32 */
    bool has_timed_events, has_drives;
} sk_lif_args;

/* Loads the kernels, and says how many of their largest blocks fit on an SM. */
cudaError_t sk_lif_prepare(bool wide, uint32_t *blocks_per_sm);
cudaError_t sk_lif_launch(const sk_lif_args *args, uint32_t blocks, uint32_t threads, cudaStream_t stream);

SK_END_C

#endif
