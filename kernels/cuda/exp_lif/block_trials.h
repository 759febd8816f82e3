/* Many quiet exp_lif trials at once, each in a block of its own with no grid barrier.
 *
 * A neuron that nothing has touched is exactly at rest, so a trial keeps only the touched ones, in the slots
 * of its workspace. One that outgrows its workspace is evicted, and starts again on the whole grid.
 *
 * A launch has more blocks than the card runs at once, so a trial that ends makes way for the next. */
#ifndef SPIKED_KERNELS_CUDA_EXP_LIF_BLOCK_TRIALS_H
#define SPIKED_KERNELS_CUDA_EXP_LIF_BLOCK_TRIALS_H

#include "kernels/cuda/exp_lif/wiring.h"

SK_BEGIN_C

#define SK_BLOCK_ROWS 2048U /* neurons with inputs, which take the first slots */
#define SK_BLOCK_LOG 32768U /* spikes held between slices */
#define SK_SPIKE_NEURON_BITS 24

/* What a trial keeps between slices, beside its slots. An empty workspace's slots are all zero. */
typedef struct {
    uint64_t seed, step, spike_count;
    uint32_t row_count, used_slots, logged;
} sk_workspace;

typedef enum { SK_BLOCK_RUNNING, SK_BLOCK_FINISHED, SK_BLOCK_EVICTED } sk_block_state;

/* What a block is to run. */
typedef struct {
    uint32_t workspace;
    bool fresh; /* then the rest begins a trial */
    uint32_t row_count;
    uint64_t seed;
    const sk_lif_row *rows;
    const uint32_t *neurons;
} sk_block_order;

/* Zero at the start of a slice. Reads of one host address queue up, so in each period of time only the first
 * block to look reads the interrupt. The period also tells a block that starts late how much time has gone.
 */
typedef struct __attribute__((aligned(8))) {
    uint32_t period;
    uint32_t interrupted;
    uint32_t outbox_used;
} sk_block_control;

/* A block's answer, in pinned memory. */
typedef struct {
    sk_block_state state;
    bool under_way; /* it has run some steps */
    uint64_t spike_count;
    /* From this word of the outbox: `logged` ascending spikes as step << SK_SPIKE_NEURON_BITS | neuron; then,
     * if it has finished, `active` ascending pairs of neuron and count, and the groups' counts. */
    uint32_t outbox_at, logged, active;
} sk_block_answer;

/* Arrays are those of workspace 0, and the other workspaces' follow them. */
typedef struct {
    sk_lif model;
    sk_lif_wiring wiring;
    uint64_t steps, budget_cycles;
    uint32_t neurons, slots;
    const uint32_t *interrupt;
    sk_block_control *control;
    const sk_block_order *orders;
    sk_block_answer *answers;

    sk_workspace *workspaces;
    uint32_t *slot_of; /* by neuron: its slot plus 1, or 0 */
    uint32_t *neuron_of;
    sk_lif_row *rows;
    sk_lif_cells cells;
    sk_lif_input_steps *input_steps; /* these two are zero, except for the input of the coming window */
    void *sums;
    unsigned long long *counts;
    uint64_t *log;    /* NULL unless spikes are wanted */
    uint64_t *active; /* room to sort in; NULL unless every active neuron's count is wanted */
    sk_groups groups;

    uint64_t *outbox;
    uint32_t outbox_words;
} sk_block_args;

cudaError_t sk_block_prepare(bool wide, uint32_t *workspaces_per_sm);
cudaError_t sk_block_launch(const sk_block_args *args, uint32_t orders, cudaStream_t stream);

SK_END_C

#endif
