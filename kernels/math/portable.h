/* Lets one definition of the arithmetic compile as host C and as device code. */
#ifndef SPIKED_KERNELS_MATH_PORTABLE_H
#define SPIKED_KERNELS_MATH_PORTABLE_H

#ifdef __CUDACC_RTC__ /* NVRTC has no system headers */
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long int64_t;
typedef unsigned long uint64_t;
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#endif

#ifdef __CUDACC__
#define SK_INLINE static __host__ __device__ __forceinline__
#define SK_BEGIN_C extern "C" {
#define SK_END_C }
#define SK_UNROLL
#else
#define SK_INLINE static inline __attribute__((unused))
#define SK_BEGIN_C
#define SK_END_C
#define SK_UNROLL _Pragma("GCC unroll 16")
#endif

#ifdef __CUDA_ARCH__
#define SK_KEEP_ROLLED _Pragma("unroll 1") /* a generated kernel then compiles sooner */
#else
#define SK_KEEP_ROLLED
#endif

#define SK_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

SK_INLINE uint64_t sk_min(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

SK_INLINE uint64_t sk_max(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

SK_INLINE uint64_t sk_ceil_div(uint64_t a, uint64_t b) {
    return (a + b - 1) / b;
}

SK_INLINE uint64_t sk_round_up(uint64_t a, uint64_t multiple) {
    return sk_ceil_div(a, multiple) * multiple;
}

SK_INLINE uint32_t sk_popcount(uint32_t bits) {
#ifdef __CUDA_ARCH__
    return __popc(bits);
#else
    return (uint32_t)__builtin_popcount(bits);
#endif
}

/* 32 members of a set, and how many members come before them. */
typedef struct __attribute__((aligned(8))) {
    uint32_t bits, rank;
} sk_rank_word;

SK_INLINE bool sk_rank_has(sk_rank_word word, uint32_t member) {
    return word.bits >> (member & 31) & 1;
}

/* How many members are smaller than `member`, given the word it falls in. */
SK_INLINE uint32_t sk_rank_of(sk_rank_word word, uint32_t member) {
    return word.rank + sk_popcount(word.bits & ((1U << (member & 31)) - 1));
}

/* Fills in the ranks once the bits are set, and returns the size of the set. */
SK_INLINE uint32_t sk_rank_words(sk_rank_word *words, size_t count) {
    uint32_t members = 0;
    for (size_t i = 0; i < count; i++) {
        words[i].rank = members;
        members += words[i].bits ? sk_popcount(words[i].bits) : 0;
    }
    return members;
}

#ifndef __CUDACC_RTC__
/* Writes the members in ascending order. */
static inline void sk_rank_list(const sk_rank_word *words, size_t count, uint32_t *members) {
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t bits = words[i].bits; bits; bits &= bits - 1)
            *members++ = 32 * i + (uint32_t)__builtin_ctz(bits);
}
#endif

#endif
