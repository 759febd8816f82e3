/* A small card in host memory: CUDA's runtime as far as the back end calls it, and plain observers of spikes
 * and samples. Only described networks run on it. */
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

cudaError_t sk_cuda_observe(const sk_cuda_observation *observation, bool launch_early, cudaStream_t stream) {
    const sk_cuda_observation *seen = observation;
    uint32_t steps = seen->control->steps_done, *listed = seen->host_spikes;
    for (size_t step = 0; seen->per_step && step < steps; step++) {
        for (uint32_t neuron = 0; neuron < seen->neurons; neuron++)
            if (seen->raster[step * seen->raster_words + neuron / 32] >> neuron % 32 & 1)
                *listed++ = neuron;
        seen->host_per_step[step] = seen->per_step[step];
        seen->per_step[step] = 0;
    }
    if (seen->probe_count)
        memcpy(seen->host_samples, seen->samples,
               sk_samples_in(seen->first_step, steps, seen->probe_every) * seen->probe_count *
                   sizeof(double));
    seen->host_outcome->spike_count = seen->control->spike_count;
    seen->host_outcome->steps = steps;
    seen->host_outcome->done = true;
    *seen->control = (sk_cuda_control){0};
    return cudaSuccess;
}

// NOLINTEND(misc-unused-parameters, readability-inconsistent-declaration-parameter-name)
