// All that the generated kernel asks of the card beyond plain CUDA. The tests' emulator defines these itself.
#ifndef SPIKED_KERNELS_CUDA_GENERAL_DEVICE_PRIMITIVES_CUH
#define SPIKED_KERNELS_CUDA_GENERAL_DEVICE_PRIMITIVES_CUH

#include "kernels/cuda/general/tables.h"

__device__ __forceinline__ void *shared_memory() {
    extern __shared__ uint4 dynamic_memory[];
    return dynamic_memory;
}

// The compiler then keeps the value in a register, where it would have worked it out again at each use.
template <typename Value> __device__ __forceinline__ Value *kept(Value *pointer) {
    asm volatile("" : "+l"(pointer));
    return pointer;
}

__device__ __forceinline__ uint32_t kept(uint32_t value) {
    asm volatile("" : "+r"(value));
    return value;
}

// What lives across a direct call must fit beside all of the callee's registers, or else stay in local memory
// for good. A function that is called through a pointer saves the registers that it needs.
template <typename Function> __device__ __forceinline__ Function *seldom(Function *function) {
    return kept(function);
}

// A word that other blocks read or write meanwhile.
__device__ __forceinline__ uint64_t poll(const uint64_t *from) {
    uint64_t value;
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
    return value;
}

__device__ __forceinline__ void publish(uint64_t *to, uint64_t value) {
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
}

// Records are read once, so they stay out of L1.
__device__ __forceinline__ sk_gpu_record load_record(const sk_gpu_record *from) {
    sk_gpu_record record;
    asm volatile("ld.global.nc.L1::no_allocate.v2.u32 {%0, %1}, [%2];"
                 : "=r"(record.value), "=r"(record.place)
                 : "l"(from));
    return record;
}

// One load of 16 bytes that nothing writes meanwhile.
template <typename Wide> __device__ __forceinline__ Wide load_wide(const Wide *from) {
    static_assert(sizeof(Wide) == sizeof(uint4) && alignof(Wide) == alignof(uint4));
    uint4 words = __ldg(reinterpret_cast<const uint4 *>(from));
    Wide loaded;
    memcpy(&loaded, &words, sizeof loaded);
    return loaded;
}

// Adds to the word so many bytes into the block's ring, without a branch.
__device__ __forceinline__ void add_to_ring_if(bool wanted, uint32_t offset, uint32_t amount) {
    asm volatile(
        "{ .reg .pred wanted; setp.ne.u32 wanted, %2, 0; @wanted red.shared.add.u32 [%0], %1; }" ::"r"(
            (uint32_t)__cvta_generic_to_shared(static_cast<sk_gpu_shared *>(shared_memory()) + 1) + offset),
        "r"(amount), "r"((uint32_t)wanted)
        : "memory");
}

// True only if it is for this thread, and for those that run along with it.
__device__ __forceinline__ bool for_all_here(bool condition) {
    return __all_sync(__activemask(), condition);
}

// Begins to bring these bytes into L2. The allocation must reach to a multiple of 16 past them.
__device__ __forceinline__ void prefetch(const void *from, uint32_t bytes) {
#if __CUDA_ARCH__ >= 900
    uint64_t address = (uint64_t)from;
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address & ~15UL),
                 "r"((bytes + (uint32_t)(address & 15) + 15) & ~15U));
#endif
}

__device__ __forceinline__ sk_cuda_mark mark_now(sk_phase phase, uint32_t step) {
    uint64_t now;
    uint32_t sm;
    asm volatile("mov.u64 %0, %%globaltimer; mov.u32 %1, %%smid;" : "=l"(now), "=r"(sm));
    return {now, step, (uint16_t)sm, (uint16_t)phase};
}

#endif
