#include "kernels/cuda/scatter.h"

namespace {

constexpr uint32_t THREADS = 256;

__global__ void __launch_bounds__(THREADS) scatter(const sk_scatter_piece *pieces) {
    const sk_scatter_piece piece = pieces[blockIdx.x];
#pragma unroll 4
    for (uint32_t k = threadIdx.x; k < piece.words; k += THREADS)
        piece.to[k] = piece.from ? __ldg(piece.from + k) : 0;
}

} // namespace

cudaError_t sk_cuda_scatter(const sk_scatter_piece *pieces, uint32_t count, cudaStream_t stream) {
    scatter<<<count, THREADS, 0, stream>>>(pieces);
    return cudaGetLastError();
}
