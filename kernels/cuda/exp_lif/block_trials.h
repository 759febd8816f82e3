/* exp_lif's block trials. A neuron that nothing has touched is exactly at rest. The rows of the timetable
 * take the first slots. */
#ifndef SPIKED_KERNELS_CUDA_EXP_LIF_BLOCK_TRIALS_H
#define SPIKED_KERNELS_CUDA_EXP_LIF_BLOCK_TRIALS_H

#include "kernels/cuda/blocks.h"
#include "kernels/cuda/exp_lif/wiring.h"

SK_BEGIN_C

/* The arrays are by workspace and slot, and are zero between trials. */
typedef struct {
    sk_blocks blocks;
    sk_lif model;
    sk_lif_wiring wiring;
    sk_lif_cells cells;
    sk_lif_input_steps *input_steps; /* these two are zero, except for the input of the coming window */
    void *sums;
} sk_lif_block_args;

cudaError_t sk_lif_block_prepare(bool wide, uint32_t *blocks_per_sm);
cudaError_t sk_lif_block_launch(const sk_lif_block_args *args, bool has_drives_or_events, uint32_t orders,
                                cudaStream_t stream);

SK_END_C

#endif
