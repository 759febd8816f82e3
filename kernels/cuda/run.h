/* What every model's kernel is given. It advances the state and leaves spikes, counts and samples in device
 * memory; observe.cu turns those into the slice's result. */
#ifndef SPIKED_KERNELS_CUDA_RUN_H
#define SPIKED_KERNELS_CUDA_RUN_H

#ifndef __CUDACC_RTC__ /* generated kernels include this file too */
#include "kernels/cuda/device.h"
#endif
#include "kernels/model/input_view.h"

SK_BEGIN_C

#define SK_CUDA_BLOCKS_PER_SM 2 /* at most */
#define SK_CUDA_MAX_BLOCKS 1024
#define SK_CUDA_MAX_STEPS (1U << 18) /* so that the barrier's arrivals and a thread's spikes fit 32 bits */
#define SK_CUDA_MARKS_PER_BLOCK 512

#define SK_CUDA_SKIPPED UINT32_MAX /* for the steps done by a kernel that was sent away from its gate */

enum { SK_GATE_SHUT, SK_GATE_OPEN, SK_GATE_CANCELLED };

/* Zero between slices. */
typedef struct {
    unsigned long long barrier;
    uint32_t gate, joined; /* for gate.cuh and teams.cuh */
    char apart[112];       /* those are polled, so they have their cache line to themselves */
    unsigned long long spike_count;
    uint32_t steps_done;
    uint32_t blocks_done;
} sk_cuda_control;

typedef enum {
    SK_PHASE_START,
    SK_PHASE_LOAD,
    SK_PHASE_GATHER,
    SK_PHASE_UPDATE,
    SK_PHASE_DELIVER,
    SK_PHASE_BARRIER
} sk_phase;

/* The end of a phase, which began at the block's previous mark. A time of 0 ends the block's list. */
typedef struct {
    uint64_t time_ns;
    uint32_t step;
    uint16_t sm, phase;
} sk_cuda_mark;

/* Words that the kernel fetches from pinned memory itself, which is quicker than a copy before it. They lie
 * together there, and each piece has its own destination. */
#define SK_CUDA_FETCH_PIECES 8

typedef struct {
    const uint64_t *from;
    uint32_t words, piece_count;
    struct {
        uint64_t *to;
        uint32_t first_word;
    } pieces[SK_CUDA_FETCH_PIECES];
} sk_cuda_fetch;

typedef struct {
    uint64_t first_step, seed, budget_cycles;
    uint32_t steps, neurons;
    bool barrier_acquires;
    uint32_t gate_cycles; /* the longest that it waits there */
    const uint32_t *gate; /* in pinned memory; NULL unless it is launched ahead of its slice */
    sk_cuda_control *control;
    const uint32_t *interrupt;
    sk_cuda_fetch fetch;
    sk_inputs inputs;

    /* Each of these is NULL unless wanted. */
    unsigned long long *counts_to_clear, *counts;
    uint32_t *raster; /* steps x raster_words, a bit for each neuron */
    uint32_t *per_step;
    double *samples;
    sk_cuda_mark *marks;

    uint32_t raster_words;
    const uint32_t *probes;
    uint32_t probe_count, probe_every, traced;
} sk_cuda_run;

/* What a kernel that runs many networks is given: the arguments that it would have for each alone. */
typedef struct {
    const void *members;
    uint32_t count;
} sk_cuda_teams;

/* A graph's rows, for delivery. */
typedef struct {
    const uint32_t *indptr;
    uint32_t piece_shift; /* rows are shared among warps in pieces of 2^piece_shift edges */
} sk_cuda_rows;

/* Pieces as short as the row queue's 20-bit tally allows. */
static inline void sk_cuda_describe_rows(const void *indptr, uint32_t edges, sk_cuda_rows *rows) {
    rows->indptr = (const uint32_t *)indptr;
    for (rows->piece_shift = 7; edges >> rows->piece_shift >= 1U << 19;)
        rows->piece_shift++;
}

SK_END_C

#endif
