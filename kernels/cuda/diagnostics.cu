#include "kernels/cuda/diagnostics.h"
#include "kernels/cuda/timeline.cuh"

namespace {

__global__ void read_clock(volatile uint64_t *time_ns) {
    *time_ns = device_time_ns();
}

__global__ void trap() {
    __trap();
}

} // namespace

cudaError_t sk_cuda_read_clock(uint64_t *pinned_time_ns, cudaStream_t stream) {
    read_clock<<<1, 1, 0, stream>>>(pinned_time_ns);
    return cudaGetLastError();
}

cudaError_t sk_cuda_trap(cudaStream_t stream) {
    trap<<<1, 1, 0, stream>>>();
    return cudaGetLastError();
}
