/* The kernels around a model's: rewards before it, and after it everything that watches spikes or reports. */
#ifndef SPIKED_KERNELS_CUDA_OBSERVE_H
#define SPIKED_KERNELS_CUDA_OBSERVE_H

#include "kernels/cuda/call.h"
#include "kernels/model/network.h"
#include "kernels/readout/active.h"

SK_BEGIN_C

#define SK_OBSERVER_THREADS 256
#define SK_OBSERVER_COLUMNS 4 /* of a readout, that a thread smooths at once */

/* Weights that one block multiplies sooner than another launch could. */
#define SK_CUDA_SMALL_MATRIX 32768

SK_INLINE bool sk_cuda_is_large(const sk_matrix_view *matrix) {
    return (uint64_t)matrix->outputs * matrix->columns > SK_CUDA_SMALL_MATRIX;
}

/* Each has its own range of the observers' blocks. */
enum {
    SK_LIST_SPIKES,
    SK_LEARN,
    SK_SUM_GROUPS,
    SK_LIST_ACTIVE,
    SK_COPY_SAMPLES,
    SK_SMOOTH,
    SK_OBSERVER_TASKS = SK_SMOOTH + SK_MAX_READOUTS
};

typedef struct {
    uint32_t count;
    sk_stdp rule;
    const sk_learning_edge *ends;
    float *traces, *gains;
    uint32_t *source_ages, *target_ages;
} sk_cuda_learning;

typedef struct {
    uint32_t neuron_count;
    sk_smoothing smoothing;
    const uint32_t *neurons;
    float *rates;
    sk_matrix_view matrix;
    const void *matrix_data;
    size_t matrix_bytes;
    float *staged_outputs;            /* on the device */
    float *host_rates, *host_outputs; /* NULL unless wanted */
} sk_cuda_readout;

/* Pointers named host_ are into pinned memory, and NULL unless wanted. */
typedef struct {
    sk_cuda_control *control;
    sk_cuda_outcome *host_outcome;
    uint64_t first_step;
    uint32_t steps; /* reports are made only if all of these were run */
    uint32_t neurons, raster_words;
    const uint32_t *raster;
    uint32_t *per_step;

    uint32_t *host_per_step, *host_spikes;
    uint64_t spike_room; /* with more spikes than this, the control and raster are kept for another try */

    const double *samples;
    double *host_samples;
    uint32_t probe_count, probe_every;

    const unsigned long long *counts;
    sk_active_part *host_parts;
    uint64_t *host_group_counts;
    sk_groups groups;

    uint32_t task_ends[SK_OBSERVER_TASKS], large_rows; /* from sk_cuda_assign_observers */

    sk_cuda_learning learning;
    uint32_t readout_count;
    sk_cuda_readout readouts[SK_MAX_READOUTS];
} sk_cuda_observation;

/* Up to the end of the readouts that are in use. */
static inline size_t sk_cuda_observation_bytes(uint32_t readout_count) {
    return offsetof(sk_cuda_observation, readouts) + readout_count * sizeof(sk_cuda_readout);
}

/* Loading a kernel on its first launch would delay a slice by milliseconds. `built_for` gets the
 * architecture that the code was compiled for, such as 90. */
cudaError_t sk_cuda_load_observers(int *built_for);

cudaError_t sk_cuda_observe(const sk_cuda_observation *observation, bool launch_early, cudaStream_t stream);

/* They are on the device, `stride` bytes apart, and have no large readouts. Each gets so many blocks. */
cudaError_t sk_cuda_observe_members(const void *observations, size_t stride, uint32_t count, uint32_t blocks,
                                    cudaStream_t stream);

cudaError_t sk_cuda_reward(const sk_cuda_learning *learning, double strength, cudaStream_t stream);

SK_END_C

#endif
