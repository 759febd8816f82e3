// Global memory that blocks share, and keeping what they only read in L1.
#pragma once

#include <cstdint>

// Reads what another block wrote, from L2.
__device__ __forceinline__ uint32_t load_coherent(const uint32_t *from) {
    uint32_t value;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(from) : "memory");
    return value;
}

__device__ __forceinline__ uint2 load_coherent(const uint2 *from) {
    uint2 value;
    asm volatile("ld.relaxed.gpu.global.v2.u32 {%0, %1}, [%2];"
                 : "=r"(value.x), "=r"(value.y)
                 : "l"(from)
                 : "memory");
    return value;
}

// The same, or zeros unless wanted. The compiler cannot put this load off until after others.
__device__ __forceinline__ uint4 load_if(bool wanted, const uint4 *from) {
    uint4 value = {};
    asm volatile(
        "{ .reg .pred wanted; setp.ne.u32 wanted, %5, 0; @wanted ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, "
        "%3}, [%4]; }"
        : "+r"(value.x), "+r"(value.y), "+r"(value.z), "+r"(value.w)
        : "l"(from), "r"((uint32_t)wanted)
        : "memory");
    return value;
}

// Atomics that send no answer back. In a kernel with a fence, the compiler's own always do.
__device__ __forceinline__ void post_or(uint32_t *to, uint32_t bits) {
    asm volatile("red.relaxed.gpu.global.or.b32 [%0], %1;" ::"l"(to), "r"(bits) : "memory");
}

template <typename Integer> __device__ __forceinline__ void post_add(Integer *to, int64_t amount) {
    if constexpr (sizeof(Integer) == 4)
        asm volatile("red.relaxed.gpu.global.add.u32 [%0], %1;" ::"l"(to), "r"((int32_t)amount) : "memory");
    else
        asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(to), "l"(amount) : "memory");
}

// For one thread of a warp. The compiler's own first looks for other threads to join.
__device__ __forceinline__ uint32_t add_in_shared(uint32_t &to, uint32_t amount) {
    uint32_t before;
    asm volatile("atom.shared.add.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "r"((uint32_t)__cvta_generic_to_shared(&to)), "r"(amount)
                 : "memory");
    return before;
}

// The block reads these bytes once, so that they are in L1 when a step needs them.
__device__ inline void warm_cache(const void *from, uint32_t bytes, uint32_t &sink) {
    constexpr uint32_t SECTOR = 32;
    uint32_t seen = 0;
#pragma unroll 4
    for (uint32_t at = threadIdx.x * SECTOR; at < bytes; at += blockDim.x * SECTOR)
        seen += __ldg(static_cast<const uint8_t *>(from) + at);
    if (seen == UINT32_MAX) // never, but the compiler must keep the loads
        sink = seen;
}
