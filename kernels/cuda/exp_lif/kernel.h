/* exp_lif on the whole grid: neurons take a window of steps, then one barrier passes the spikes on. */
#ifndef SPIKED_KERNELS_CUDA_EXP_LIF_KERNEL_H
#define SPIKED_KERNELS_CUDA_EXP_LIF_KERNEL_H

#include "kernels/cuda/call.h"
#include "kernels/cuda/exp_lif/hubs.h"
#include "kernels/cuda/exp_lif/wiring.h"

SK_BEGIN_C

/* An SM takes one block, or one each of two trials. On an H100, blocks of 320 and 320 threads, or of 384
 * and 256, take turns instead of running together. */
#define SK_LIF_MOST_THREADS 640
#define SK_LIF_OVERLAP_THREADS 256

/* Zero, except for the input of the coming window. */
typedef struct {
    void *sums;          /* SK_LIF_INPUT_WORDS for each neuron */
    uint32_t *receiving; /* a bit for each neuron with any sum that is not zero */
    uint32_t *hubs_due; /* for each hub, the steps that its spikes arrive in; written anew for every window */
} sk_lif_arrivals;

typedef struct {
    sk_cuda_run run;
    sk_lif model;
    sk_lif_wiring wiring;
    sk_lif_hubs hubs;
    sk_lif_cells cells;
    sk_lif_arrivals arrivals[2]; /* for odd and even windows */
    uint32_t *moving;            /* a bit for each neuron that may not be at rest */
    uint32_t block_neurons;      /* a multiple of 32 */
    bool has_timed_events, has_drives;
} sk_lif_args;

/* Loads the kernels, and says whether the blocks of two trials fit on an SM. */
cudaError_t sk_lif_prepare(bool wide, bool *two_fit);
sk_cuda_kernel sk_lif_kernel(const sk_lif_args *args, bool for_teams, uint32_t blocks, uint32_t threads);

SK_END_C

#endif
