/* The tick model on a GPU: order without a sort.
 *
 * Every edge has a position in the graph's transpose, where a target's edges lie together and in order. A
 * spike sets one bit at each of its edges' positions. After a barrier, the block that owns the target reads
 * the bits in order, which is the order in which they must be added. */
#ifndef SPIKED_KERNELS_CUDA_TICK_KERNEL_H
#define SPIKED_KERNELS_CUDA_TICK_KERNEL_H

#include "kernels/cuda/call.h"
#include "kernels/model/tick/tick.h"

SK_BEGIN_C

/* Pinned: each block keeps one tile in registers, and scans its bits in one go. Wide: the same with more
 * threads, which have fewer registers each, for cards with few SMs. Tiled: smaller blocks, two to an SM, each
 * load several tiles in turn on every step; it serves graphs too large or dense to pin. */
typedef enum { SK_TICK_PINNED, SK_TICK_PINNED_WIDE, SK_TICK_TILED } sk_tick_schedule;

#define SK_TICK_THREADS(schedule) \
    ((schedule) == SK_TICK_TILED ? 512U : (schedule) == SK_TICK_PINNED ? 640U : 768U)
#define SK_TICK_TILE_NEURONS(schedule) (2 * SK_TICK_THREADS(schedule))
/* Of bits, that a block scans at once. */
#define SK_TICK_CHUNK_WORDS(schedule) (2 * SK_TICK_THREADS(schedule))

/* What a schedule can have of a card. */
typedef struct {
    uint32_t blocks_per_sm;
    uint32_t addend_room; /* in a block's shared memory */
} sk_tick_fit;

/* Neurons that one block takes together, from a multiple of 32, and the words that hold their incoming bits.
 */
typedef struct __attribute__((aligned(16))) {
    uint32_t first_neuron, neurons;
    uint32_t first_word, words; /* both even */
} sk_tick_tile;

typedef struct {
    sk_cuda_run run;
    sk_tick model;

    sk_cuda_rows rows;
    const sk_tick_tile *tiles;
    uint32_t tile_count;
    const uint32_t *in_ends; /* by neuron: where its incoming positions end, counted from its tile's first */
    const uint32_t *positions; /* by edge */
    const int16_t *weights;    /* by position */
    uint32_t *bits;            /* two arrays of `words`, for odd and even steps; zero between slices */
    uint32_t words;
    uint32_t addend_room;

    float *membrane;
    uint8_t *wait;
    const float *baseline;
    const sk_rank_word *has_gain; /* the positions that have gains; NULL if none has */
    const uint32_t *gain_places;  /* by rank among those */
    const float *gains;
} sk_tick_args;

/* Loads the schedule's kernels. */
cudaError_t sk_tick_prepare(sk_tick_schedule schedule, const sk_cuda_device *card, sk_tick_fit *fit);
sk_cuda_kernel sk_tick_kernel(const sk_tick_args *args, sk_tick_schedule schedule, bool for_teams,
                              uint32_t blocks);

SK_END_C

#endif
