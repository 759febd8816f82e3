/* The timeline of a slice, and the fault that test builds inject. */
#ifndef SPIKED_KERNELS_CUDA_DIAGNOSTICS_H
#define SPIKED_KERNELS_CUDA_DIAGNOSTICS_H

#include "kernels/cuda/run.h"

SK_BEGIN_C

/* Empty until a slice first asks for stamps. */
typedef struct {
    sk_pinned pinned;
    sk_buffer marks;
    sk_stamp *stamps[2];
    uint64_t host_ahead_ns; /* CLOCK_MONOTONIC minus the GPU's clock, modulo 2^64 */
} sk_cuda_timeline;

/* Clears the marks and compares the clocks. The stream is idle. */
sk_status sk_cuda_timeline_begin(sk_cuda_timeline *timeline, sk_device *device, cudaStream_t stream,
                                 sk_error *error);
sk_status sk_cuda_timeline_collect(sk_cuda_timeline *timeline, unsigned side, cudaStream_t stream,
                                   sk_result *result);
void sk_cuda_timeline_free(sk_cuda_timeline *timeline);

cudaError_t sk_cuda_read_clock(uint64_t *pinned_time_ns, cudaStream_t stream);
cudaError_t sk_cuda_trap(cudaStream_t stream);

SK_END_C

#endif
