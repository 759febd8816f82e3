/* Philox4x32-10 (Salmon et al. 2011). A word depends only on its seed, stream, step and index, so neither
 * the back end nor the split into slices can change it. */
#ifndef SPIKED_KERNELS_MATH_PHILOX_H
#define SPIKED_KERNELS_MATH_PHILOX_H

#include "kernels/math/portable.h"

enum { SK_STREAM_NOISE, SK_STREAM_FIRST_VALUES, SK_STREAM_POISSON, SK_STREAM_TRIAL, SK_STREAM_GRAPH };

typedef struct {
    uint32_t word[4];
} sk_philox_block;

typedef struct {
    uint32_t low, high;
} sk_product;

SK_INLINE sk_product sk_multiply_wide(uint32_t a, uint32_t b) {
    sk_product product;
#ifdef __CUDA_ARCH__ /* one instruction, where the plain form compiles to three */
    asm("{ .reg .b64 p; mul.wide.u32 p, %2, %3; mov.b64 {%0, %1}, p; }"
        : "=r"(product.low), "=r"(product.high)
        : "r"(a), "r"(b));
#else
    product.low = a * b;
    product.high = (uint32_t)((uint64_t)a * b >> 32);
#endif
    return product;
}

/* Words 4 * block to 4 * block + 3. */
SK_INLINE sk_philox_block sk_philox(uint64_t seed, uint32_t stream, uint64_t step, uint32_t block) {
    uint32_t a = block, b = stream, c = (uint32_t)step, d = (uint32_t)(step >> 32);
    uint32_t key_low = (uint32_t)seed, key_high = (uint32_t)(seed >> 32);
    SK_UNROLL
    for (int round = 0; round < 10; round++) {
        sk_product p = sk_multiply_wide(a, 0xD2511F53U), q = sk_multiply_wide(c, 0xCD9E8D57U);
        a = q.high ^ b ^ key_low;
        b = q.low;
        c = p.high ^ d ^ key_high;
        d = p.low;
        key_low += 0x9E3779B9U;
        key_high += 0xBB67AE85U;
    }
    sk_philox_block result = {{a, b, c, d}};
    return result;
}

SK_INLINE uint32_t sk_philox_word(uint64_t seed, uint32_t stream, uint64_t step, uint32_t index) {
    sk_philox_block block = sk_philox(seed, stream, step, index / 4);
    /* Selecting, rather than indexing, keeps the block in a GPU's registers. */
    uint32_t even = index & 2 ? block.word[2] : block.word[0];
    uint32_t odd = index & 2 ? block.word[3] : block.word[1];
    return index & 1 ? odd : even;
}

/* Maps a word onto [0, n). */
SK_INLINE uint32_t sk_below(uint32_t word, uint32_t n) {
    return (uint32_t)((uint64_t)word * n >> 32);
}

#endif
