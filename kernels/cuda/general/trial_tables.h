/* What the kernel for a description's block trials is given. It serves programs that have no actions: all of
 * their stages are over neurons, or summed. */
#ifndef SPIKED_KERNELS_CUDA_GENERAL_TRIAL_TABLES_H
#define SPIKED_KERNELS_CUDA_GENERAL_TRIAL_TABLES_H

#include "kernels/cuda/blocks.h"
#include "kernels/cuda/general/tables.h"

/* A kernel is compiled either for trials that give every neuron a slot, or for those that may not. */
#ifndef SK_TRIAL_IS_SPARSE
#define SK_TRIAL_IS_SPARSE false
#endif

#define SK_TRIAL_THREADS 384
#define SK_TRIAL_BLOCKS_PER_SM 2
#define SK_TRIAL_POPULATIONS 64
#define SK_TRIAL_SUMS 64
#define SK_TRIAL_PIECE 128         /* records that a warp takes together */
#define SK_TRIAL_PIECES (1U << 14) /* a window with more would keep a block too long */
#define SK_TRIAL_FLAGGED_ROWS 32   /* of a ring, if a slot is to have a bit for each */

/* Its neurons have slots from `first_slot` on. If it is sparse, only those that are not at rest have one, and
 * otherwise each has the one of its position. In a row of the ring, each of its sums has `room` cells. */
typedef struct {
    sk_gpu_population given;
    uint32_t first_slot, room, first_cell, sum_count;
    bool is_sparse;
} sk_trial_population;

/* What an event does along one edge. If its amount varies, the value is a place among the trial's own
 * amounts. */
typedef struct __attribute__((aligned(16))) {
    sk_value value;
    uint32_t target;
    uint32_t age : 16, sum : 15, varies : 1;
} sk_trial_record;

SK_INLINE uint64_t sk_trial_sender_of(uint32_t tiles, sk_gpu_source source, uint32_t position) {
    return ((uint64_t)source.channel * tiles + source.first_tile) * SK_GPU_TILE + position;
}

typedef struct {
    uint32_t population;
    uint32_t column;                 /* a slot's cell in a row of the ring, less the slot */
    uint32_t first_cell;             /* that of its population's first slot */
    uint32_t first_place, end_place; /* of its amounts that vary */
    double largest, smallest;        /* of the others, as in sk_amounts */
    uint32_t in_degree;
    bool may_narrow;
} sk_trial_sum;

typedef struct __attribute__((aligned(16))) {
    uint32_t position, row; /* the row is in the timetable */
    uint32_t arrivals; /* a bit for each step, modulo 32, that has input in the ring; zero between trials */
    uint32_t has_run;  /* until then its state is the first */
} sk_trial_slot;

/* Some records of a sender, and a bit for each step of the window in which it sent. */
typedef struct __attribute__((aligned(16))) {
    uint32_t first, end, steps;
} sk_trial_piece;

/* What a trial keeps between slices. Before its first step it surveys its neurons, to give them slots. */
typedef struct {
    double units[SK_TRIAL_SUMS], per_units[SK_TRIAL_SUMS];
    uint32_t used[SK_TRIAL_POPULATIONS];
    uint32_t surveyed_populations, surveyed_tiles;
    uint32_t phase, row;
    uint32_t has_wide_sum;
} sk_trial_progress;

/* A narrow copy of the ring follows, if that fits. */
typedef struct __attribute__((aligned(16))) {
    sk_block_shared block;
    sk_trial_progress progress;
    unsigned long long largest, smallest; /* as bits, the second inverted */
    unsigned long long *ring;
    uint32_t queued[2], dealt[2]; /* pieces and tiles, by the window's parity */
    sk_gpu_warp warps[SK_TRIAL_THREADS / SK_GPU_TILE];
    sk_trial_population populations[SK_TRIAL_POPULATIONS];
    sk_trial_sum sums[SK_TRIAL_SUMS];
} sk_trial_shared;

/* Each of a routine's operands is two words: its value in workspace 0, and what each later one adds. */
typedef struct {
    sk_blocks blocks;
    double dt_ms;
    const sk_trial_population *populations;
    const sk_trial_sum *sums;
    const sk_gpu_phase *phases;
    const uint32_t *starts; /* of each sender's records, and one more; NULL without records */
    const sk_trial_record *records;
    uint32_t population_count, sum_count, tiles;
    uint32_t rows, width;     /* of a ring */
    uint32_t most_tile_steps; /* in one window */
    uint32_t amount_count;
    bool ring_may_be_shared; /* every neuron has a slot, and cells of 32 bits fit in shared memory */

    /* By workspace. */
    sk_trial_progress *progress;
    sk_trial_slot *slots;
    sk_trial_piece *pieces;
    unsigned long long *rings; /* zero between trials */
    const double *amounts;
    uint32_t *unfit; /* not 0 if some first value is not finite */
} sk_trial_args;

#endif
