// Loops on the device, for making a network. The tests' emulator defines this itself.
#ifndef SPIKED_KERNELS_CUDA_GENERAL_EACH_CUH
#define SPIKED_KERNELS_CUDA_GENERAL_EACH_CUH

#include "kernels/cuda/device.h"
#include "kernels/model/general/instance.h"

template <typename Body> __global__ void run_each(uint64_t first, uint64_t end, Body body) {
    if (uint64_t k = first + blockIdx.x * blockDim.x + threadIdx.x; k < end)
        body(k);
}

// Calls body(k) for each k below `count`, in any order, and waits. Each piece is a launch of its own, so that
// slices and cancelling can come between.
template <typename Body>
sk_status for_each(const sk_instance *instance, uint64_t count, uint64_t piece, sk_error *error, Body body) {
    constexpr uint32_t THREADS = 128;
    SK_TRY(sk_cuda_select(instance->network->graph->device, error));
    for (uint64_t first = 0; first < count; first += piece) {
        uint64_t end = sk_min(first + piece, count);
        run_each<<<sk_ceil_div(end - first, THREADS), THREADS, 0, cudaStreamPerThread>>>(first, end, body);
        cudaError_t code = cudaGetLastError();
        SK_TRY(sk_cuda_check(code ? code : cudaStreamSynchronize(cudaStreamPerThread), "making a network",
                             error));
        SK_TRY(sk_check_cancel(instance->cancel, error));
    }
    return SK_OK;
}

#endif
