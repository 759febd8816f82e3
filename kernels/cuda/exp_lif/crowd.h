/* Many quiet exp_lif trials at once, each in a block of its own with no grid barrier.
 *
 * A neuron that nothing has touched is exactly at rest, so a trial keeps only the touched ones, in the slots
 * of its seat. One that outgrows its seat is evicted, and starts again on the whole grid. */
#ifndef SPIKED_KERNELS_CUDA_EXP_LIF_CROWD_H
#define SPIKED_KERNELS_CUDA_EXP_LIF_CROWD_H

#include "kernels/cuda/exp_lif/wiring.h"

SK_BEGIN_C

#define SK_SEAT_ROWS 2048U /* neurons with inputs, which take the first slots */
#define SK_SEAT_LOG 32768U /* spikes held between slices */
#define SK_SPIKE_NEURON_BITS 24

/* What a trial keeps between slices, beside its slots. An empty seat's slots are all zero. */
typedef struct {
    uint64_t seed, step, spike_count;
    uint32_t row_count, used_slots, logged;
} sk_seat;

typedef enum { SK_SEAT_RUNNING, SK_SEAT_FINISHED, SK_SEAT_EVICTED } sk_seat_state;

/* What a block is to run. */
typedef struct {
    uint32_t seat;
    bool fresh; /* then the rest begins a trial */
    uint32_t row_count;
    uint64_t seed;
    const sk_lif_row *rows;
    const uint32_t *neurons;
} sk_seat_order;

/* Zero at the start of a slice. Reads of one host address queue up, so one block at a time reads the
 * interrupt. */
typedef struct {
    unsigned long long next_look_ns;
    uint32_t interrupted;
    uint32_t outbox_used;
} sk_crowd_control;

/* A block's answer, in pinned memory. */
typedef struct {
    sk_seat_state state;
    uint64_t spike_count;
    /* From this word of the outbox: `logged` ascending spikes as step << SK_SPIKE_NEURON_BITS | neuron; then,
     * if it has finished, `active` ascending pairs of neuron and count, and the groups' counts. */
    uint32_t outbox_at, logged, active;
} sk_seat_answer;

/* Arrays are those of seat 0, and the other seats' follow them. */
typedef struct {
    sk_lif model;
    sk_lif_wiring wiring;
    uint64_t steps, budget_ns;
    uint32_t neurons, slots;
    const uint32_t *interrupt;
    sk_crowd_control *control;
    const sk_seat_order *orders;
    sk_seat_answer *answers;

    sk_seat *seats;
    uint32_t *slot_of; /* by neuron: its slot plus 1, or 0 */
    uint32_t *neuron_of;
    sk_lif_row *rows;
    sk_lif_cells cells;
    sk_lif_notice *notices; /* these two are zero, except for the input of the coming window */
    void *sums;
    unsigned long long *counts;
    uint64_t *log;    /* NULL unless spikes are wanted */
    uint64_t *active; /* room to sort in; NULL unless every active neuron's count is wanted */
    sk_groups groups;

    uint64_t *outbox;
    uint32_t outbox_words;

} sk_crowd_args;

cudaError_t sk_crowd_prepare(bool wide, uint32_t *seats_per_sm);
cudaError_t sk_crowd_launch(const sk_crowd_args *args, uint32_t orders, cudaStream_t stream);

SK_END_C

#endif
