/* The kernel that follows a model's block trials. It hands their spikes and results to the host, and empties
 * the workspaces of those that have ended. */
#ifndef SPIKED_KERNELS_CUDA_BLOCK_REPORT_H
#define SPIKED_KERNELS_CUDA_BLOCK_REPORT_H

#include "kernels/cuda/blocks.h"
#include "kernels/cuda/device.h"
#include "kernels/readout/matrix.h"

SK_BEGIN_C

/* A trial is held up if the outbox has no room for what it has to report. */
typedef enum { SK_BLOCK_RUNNING, SK_BLOCK_HELD_UP, SK_BLOCK_FINISHED, SK_BLOCK_EVICTED } sk_block_state;

/* In pinned memory, one for each order. */
typedef struct {
    sk_block_state state;
    bool under_way; /* it has run some steps */
    uint64_t spike_count;
    /* From this word of the outbox come `logged` spikes, ascending. If it has finished there follow `active`
     * words of count and neuron, by neuron; the groups' counts; and the readout's rates and outputs, as f32.
     */
    uint32_t outbox_at, logged, active;
} sk_block_answer;

typedef struct {
    sk_block_answer *answers;
    uint64_t *outbox;
    uint32_t outbox_words;
    uint64_t *sorted; /* room for each slot; NULL unless every active neuron's count is wanted */
    sk_groups groups;

    uint32_t readout_neuron_count;
    const uint32_t *readout_neurons;
    sk_matrix_view matrix;
    float *columns; /* room for each workspace's rates, padded with zeros as the matrix needs */
} sk_block_report;

/* How many words a finished trial has after its active neurons. */
SK_INLINE uint32_t sk_block_closing_words(const sk_block_report *report) {
    return report->groups.count + (report->readout_neuron_count + report->matrix.outputs + 1) / 2;
}

SK_INLINE size_t sk_block_column_count(const sk_block_report *report) {
    return sk_round_up(report->readout_neuron_count, SK_MATRIX_RUN);
}

cudaError_t sk_block_report_launch(const sk_blocks *blocks, const sk_block_report *report, uint32_t orders,
                                   cudaStream_t stream);

SK_END_C

#endif
