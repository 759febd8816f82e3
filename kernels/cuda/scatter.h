/* Many small copies on the device, in one launch. */
#ifndef SPIKED_KERNELS_CUDA_SCATTER_H
#define SPIKED_KERNELS_CUDA_SCATTER_H

#include "kernels/cuda/device.h"

SK_BEGIN_C

#define SK_SCATTER_WORDS 16384 /* in a piece, at most */

typedef struct {
    uint64_t *to;
    const uint64_t *from; /* NULL for zeros */
    uint32_t words;
} sk_scatter_piece;

cudaError_t sk_cuda_scatter(const sk_scatter_piece *pieces, uint32_t count, cudaStream_t stream);

SK_END_C

#endif
