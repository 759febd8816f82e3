/* The kernels around a model's: rewards before it, and after it everything that watches spikes or reports. */
#ifndef SPIKED_KERNELS_CUDA_OBSERVE_H
#define SPIKED_KERNELS_CUDA_OBSERVE_H

#include "kernels/cuda/run.h"
#include "kernels/model/network.h"
#include "kernels/readout/active.h"

SK_BEGIN_C

/* In pinned memory. `done` is written last. */
typedef struct {
    uint64_t spike_count;
    uint64_t fault; /* if not 0, for sk_stepper.explain_fault */
    uint32_t steps;
    uint32_t done;
} sk_cuda_outcome;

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

    sk_cuda_learning learning;
    uint32_t readout_count;
    sk_cuda_readout readouts[SK_MAX_READOUTS];
} sk_cuda_observation;

/* Loading a kernel on its first launch would delay a slice by milliseconds. `built_for` gets the
 * architecture that the code was compiled for, such as 90. */
cudaError_t sk_cuda_load_observers(int *built_for);

cudaError_t sk_cuda_observe(const sk_cuda_observation *observation, bool launch_early, cudaStream_t stream);
cudaError_t sk_cuda_reward(const sk_cuda_learning *learning, double strength, cudaStream_t stream);

SK_END_C

#endif
