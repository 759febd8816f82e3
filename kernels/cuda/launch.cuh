// Launching kernels whose blocks wait for each other, or for the kernel before.
#pragma once

#include "kernels/cuda/run.h"

// Lets a kernel have this much shared memory, and says how many of its blocks fit on an SM.
template <typename Kernel>
cudaError_t blocks_per_sm(Kernel kernel, uint32_t threads, size_t shared_bytes, int *blocks) {
    cudaError_t code =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)shared_bytes);
    return code ? code
                : cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, (int)threads, shared_bytes);
}

// From sm_90 on, a kernel can be set up on the SMs while the one before it still runs, which hides its
// launch.
__device__ __forceinline__ void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// A kernel launched early calls this before it touches anything that the previous one writes.
__device__ __forceinline__ void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

template <typename... Args>
cudaError_t launch_after(bool early, void (*kernel)(Args...), uint32_t blocks, uint32_t threads,
                         cudaStream_t stream, const Args &...args) {
    cudaLaunchAttribute overlap = {};
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {blocks, threads, 0, stream, &overlap, early};
    return cudaLaunchKernelEx(&config, kernel, args...);
}
