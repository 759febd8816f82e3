// Comes before a generated kernel that is compiled for the host. emulated_kernel.c runs it.
#pragma once

#define __CUDACC_RTC__
#define UINT32_MAX 0xFFFFFFFFU
using size_t = decltype(sizeof 0);

#include "tests/unit/gpu/emulated_words.h"

#include "kernels/cuda/general/tables.h"

extern "C" {
extern struct { uint32_t x, y; } threadIdx, blockIdx, blockDim, gridDim;
extern char *emulated_shared;
uint32_t emulated_sync(bool counts);
void emulated_sync_warp();
void emulated_yield();
uint64_t emulated_clock();
}

#define __syncthreads() emulated_sync(false)
#define __syncthreads_or emulated_sync
#define __syncthreads_count emulated_sync
#define __syncwarp emulated_sync_warp
#define seldom(function) function
#define kept(value) (value)
#define __threadfence emulated_yield
#define __threadfence_block emulated_yield
#define atomicInc(place, most) atomicAdd(place, 1U)
#define __double2ll_rn __builtin_llrint
#define __double2int_rn (int32_t) __builtin_llrint
#define clock64 emulated_clock
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))

// Lets every thread of the warp see the value of every other.
template <typename Read> static uint32_t share_in_warp(uint32_t value, Read read) {
    static uint32_t values[SK_GPU_MOST_BLOCKS][SK_GPU_MOST_THREADS];
    uint32_t *own = values[blockIdx.y * gridDim.x + blockIdx.x];
    own[threadIdx.x] = value;
    emulated_sync_warp();
    uint32_t result = read(own + threadIdx.x / 32 * 32);
    emulated_sync_warp();
    return result;
}

static uint32_t __shfl_sync(uint32_t, uint32_t value, uint32_t lane) {
    return share_in_warp(value, [=](const uint32_t *values) { return values[lane]; });
}

static uint32_t __ballot_sync(uint32_t, bool vote) {
    return share_in_warp(vote, [](const uint32_t *votes) {
        uint32_t bits = 0;
        for (int lane = 0; lane < 32; lane++)
            bits |= votes[lane] << lane;
        return bits;
    });
}

#define SPIKED_KERNELS_CUDA_GENERAL_DEVICE_PRIMITIVES_CUH

static void *shared_memory() {
    return emulated_shared;
}

static uint64_t poll(const uint64_t *from) {
    emulated_yield();
    return *from;
}

static void publish(uint64_t *to, uint64_t value) {
    *to = value;
}

static sk_gpu_record load_record(const sk_gpu_record *from) {
    return *from;
}

#define load_wide __ldg

static void add_to_ring_if(bool wanted, uint32_t offset, uint32_t amount) {
    if (wanted)
        reinterpret_cast<uint32_t *>(emulated_shared + sizeof(sk_gpu_shared))[offset / 4] += amount;
}

#define for_all_here(condition) (condition)

static void prefetch(const void *, uint32_t) {}

static sk_cuda_mark mark_now(sk_phase phase, uint32_t step) {
    return {emulated_clock(), step, (uint16_t)blockIdx.x, (uint16_t)phase};
}

template <typename Args> static void call_with(void (*kernel)(Args), const void *args) {
    kernel(*static_cast<const Args *>(args));
}
