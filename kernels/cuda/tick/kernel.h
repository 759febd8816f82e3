/* The tick model on a GPU: order without a sort.
 *
 * Every edge has a position in the graph's transpose, where a target's edges lie together and in order. A
 * spike sets one bit at each of its edges' positions. After a barrier, the block that owns the target reads
 * the bits in order, which is the order in which they must be added. */
#ifndef SPIKED_KERNELS_CUDA_TICK_KERNEL_H
#define SPIKED_KERNELS_CUDA_TICK_KERNEL_H

#include "kernels/cuda/run.h"
#include "kernels/model/tick/tick.h"

SK_BEGIN_C

#define SK_TICK_THREADS 640
#define SK_TICK_TILE_NEURONS (2 * SK_TICK_THREADS)
#define SK_TICK_CHUNK_WORDS (2 * SK_TICK_THREADS) /* of bits that a block scans at once */

/* Neurons that one block takes together, from a multiple of 32, and the words that hold their incoming bits.
 */
typedef struct __attribute__((aligned(16))) {
    uint32_t first_neuron, neurons;
    uint32_t first_word, words; /* both even */
} sk_tick_tile;

/* A neuron's incoming positions, counted from its tile's first. */
typedef struct __attribute__((aligned(8))) {
    uint32_t begin, end;
} sk_tick_span;

typedef struct {
    sk_cuda_run run;
    sk_tick model;

    sk_cuda_rows rows;
    const sk_tick_tile *tiles;
    uint32_t tile_count;
    bool snug; /* each block has one tile, of one chunk */
    const sk_tick_span *spans;
    const uint32_t *positions; /* by edge */
    const int16_t *weights;    /* by position */
    uint32_t *bits;            /* two arrays of `words`, for odd and even steps; zero between slices */
    uint32_t words;
    uint32_t addend_room; /* in shared memory */

    float *membrane;
    uint8_t *wait;
    const float *baseline;
    const sk_rank_word *gained;  /* the positions that have gains; NULL if none has */
    const uint32_t *gain_places; /* by rank among those */
    const float *gains;
} sk_tick_args;

/* Loads the kernels, and says how many addends fit beside the rest of a block's shared memory. */
cudaError_t sk_tick_prepare(uint32_t shared_bytes, uint32_t *addend_room);
cudaError_t sk_tick_launch(const sk_tick_args *args, uint32_t blocks, cudaStream_t stream);

SK_END_C

#endif
