#include "kernels/cuda/call.h"

/* Blocks that wait for each other must all be resident, which only a cooperative launch promises. */
static sk_status launch(const sk_cuda_kernel *kernel, const void *args, cudaStream_t stream,
                        sk_error *error) {
    void *arguments[] = {(void *)args};
    dim3 grid = {kernel->blocks, kernel->teams, 1}, block = {kernel->threads, 1, 1};
    cudaError_t code =
        kernel->blocks == 1
            ? cudaLaunchKernel(kernel->code, grid, block, arguments, kernel->shared_bytes, stream)
            : cudaLaunchCooperativeKernel(kernel->code, grid, block, arguments, kernel->shared_bytes, stream);
    return sk_cuda_check(code, "launching a model's kernel", error);
}

sk_cuda_kernel sk_cuda_kernel_of(const void *code, uint32_t blocks, uint32_t threads, size_t shared_bytes) {
    return (sk_cuda_kernel){launch, code, blocks, 1, threads, (uint32_t)shared_bytes};
}
