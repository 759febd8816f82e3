/* A small card in host memory: CUDA's runtime as far as the back end calls it. Only described networks run
 * on it. */
#include <stdlib.h>
#include <string.h>

#include "kernels/cuda/lane.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-inconsistent-declaration-parameter-name)

const sk_stepper sk_cuda_tick, sk_cuda_exp_lif;

#define SUCCEEDS(declaration, effect) \
    cudaError_t declaration {         \
        (void)(effect);               \
        return cudaSuccess;           \
    }

static void *dirty_memory(size_t bytes) {
    return memset(aligned_alloc(256, sk_round_up(bytes, 256)), 0xA5, bytes);
}

static const struct cudaDeviceProp card = {.name = "an emulated card",
                                           .major = 9,
                                           .multiProcessorCount = 7,
                                           .totalGlobalMem = UINT64_C(8) << 30,
                                           .sharedMemPerBlockOptin = 64 << 10,
                                           .cooperativeLaunch = 1,
                                           .memoryPoolsSupported = 1,
                                           .unifiedAddressing = 1};

SUCCEEDS(cudaGetLastError(void), 0)
SUCCEEDS(cudaSetDevice(int device), 0)
SUCCEEDS(cudaDriverGetVersion(int *version), *version = CUDART_VERSION)
SUCCEEDS(cudaGetDeviceCount(int *count), *count = 1)
SUCCEEDS(cudaGetDeviceProperties(struct cudaDeviceProp *found, int device), *found = card)
SUCCEEDS(cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr which, int device), *value = 1000000)
SUCCEEDS(cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device), *pool = NULL)
SUCCEEDS(cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr which, void *value), 0)
SUCCEEDS(cudaDeviceGetStreamPriorityRange(int *least, int *greatest), *least = *greatest = 0)
SUCCEEDS(cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority), *stream = NULL)
SUCCEEDS(cudaStreamDestroy(cudaStream_t stream), 0)
SUCCEEDS(cudaStreamSynchronize(cudaStream_t stream), 0)
SUCCEEDS(cudaStreamQuery(cudaStream_t stream), 0)
SUCCEEDS(cudaMallocAsync(void **memory, size_t bytes, cudaStream_t stream), *memory = dirty_memory(bytes))
SUCCEEDS(cudaFreeAsync(void *memory, cudaStream_t stream), free(memory))
SUCCEEDS(cudaHostAlloc(void **memory, size_t bytes, unsigned flags), *memory = calloc(bytes, 1))
SUCCEEDS(cudaFreeHost(void *memory), free(memory))
SUCCEEDS(cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream), memset(to, value, bytes))
SUCCEEDS(cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                         cudaStream_t stream),
         memcpy(to, from, bytes))
SUCCEEDS(sk_cuda_load_observers(int *built_for), *built_for = 90)
SUCCEEDS(sk_cuda_reward(const sk_cuda_learning *learning, double strength, cudaStream_t stream), abort())
SUCCEEDS(sk_cuda_trap(cudaStream_t stream), abort())
SUCCEEDS(sk_cuda_read_clock(uint64_t *time_ns, cudaStream_t stream), *time_ns = 1)

const char *cudaGetErrorString(cudaError_t code) {
    return "the emulated card failed";
}

// NOLINTEND(misc-unused-parameters, readability-inconsistent-declaration-parameter-name)
