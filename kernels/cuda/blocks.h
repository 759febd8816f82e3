/* Block trials: many at once, each in a block of its own with no grid barrier. This is what their kernels
 * have in common.
 *
 * A trial keeps only the neurons that are not at rest, in the slots of its workspace. One that outgrows its
 * workspace is evicted, and starts again on the whole grid. A launch may have more blocks than the card runs
 * at once, so a trial that ends makes way for the next. */
#ifndef SPIKED_KERNELS_CUDA_BLOCKS_H
#define SPIKED_KERNELS_CUDA_BLOCKS_H

#include "kernels/model/plasticity.h"
#include "kernels/model/timetable_view.h"

#define SK_BLOCK_LOG 32768U /* spikes held between slices */
#define SK_NEURON_BITS 24   /* the low ones of a word that also has a step or a count */

/* What a trial keeps between slices, beside its slots. */
typedef struct {
    uint64_t seed;
    unsigned long long spike_count;
    uint32_t step, next_point, used_slots, logged;
    bool is_evicted;
} sk_workspace;

/* What a block is to run. */
typedef struct {
    uint32_t workspace;
    const sk_timetable *timetable; /* if not NULL, this and the seed begin a trial */
    uint64_t seed;
} sk_block_order;

/* Zero at the start of a slice. Reads of one host address queue up, so in each period of time only the first
 * block to look reads the interrupt. The period also tells a block that starts late how much time has gone.
 */
typedef struct __attribute__((aligned(8))) {
    uint32_t period;
    uint32_t interrupted;
    uint32_t outbox_used;
} sk_block_control;

/* Arrays are those of workspace 0, and the other workspaces' follow them. Between trials, `slot_of`, `counts`
 * and `rates` are zero. */
typedef struct {
    uint64_t budget_cycles;
    uint32_t steps, neurons, slots;
    const uint32_t *interrupt;
    sk_block_control *control;
    const sk_block_order *orders;

    sk_workspace *workspaces;
    char *timetables;
    sk_row_record *rows;
    uint32_t *slot_of; /* by neuron: its slot plus 1, or 0 */
    uint32_t *neuron_of;
    uint32_t *counts;
    uint64_t *log; /* step and neuron; NULL unless spikes are wanted */
    float *rates;  /* NULL without a readout */
    sk_smoothing smoothing;
} sk_blocks;

/* A block's own, in its shared memory. */
typedef struct {
    sk_workspace now;
    uint32_t workspace, period;
    uint64_t started;
    bool is_too_late; /* the slice was over when the block started */
} sk_block_shared;

#endif
