/* A lane on a GPU: one stream, and every buffer that a slice needs, so that starting one allocates nothing.
 * Pinned buffers grow the first time a slice's outputs pass their size. */
#ifndef SPIKED_KERNELS_CUDA_LANE_H
#define SPIKED_KERNELS_CUDA_LANE_H

#include "kernels/cuda/diagnostics.h"
#include "kernels/cuda/standby.h"
#include "kernels/model/lane.h"

SK_BEGIN_C

#define SK_CACHE_LINE 128
#define SK_CUDA_RASTER_BYTES (32U << 20)
#define SK_CUDA_RASTER_STEPS 8192U
#define SK_CUDA_QUERY_BYTES ((SK_MAX_PROBES + SK_MAX_GROUP_ENTRIES + 8) * sizeof(uint32_t))
#define SK_CUDA_CHANGE_BYTES (4U << 20) /* of inputs; a longer change goes in several copies */

typedef struct {
    cudaStream_t stream;
    sk_buffer control, raster, per_step, samples, queries, staged_outputs;
    sk_buffer team_memory, team_zeros; /* these grow when many networks share a slice */
    sk_pinned flags; /* the outcome, the interrupt and the gate, each in a cache line of its own */
    sk_pinned inbox; /* what a kernel fetches */
    sk_pinned reports[2], spikes[2];
    sk_cuda_launches launches; /* of the slice in hand */
    void *joined_parts;        /* room for its sk_active */
    uint64_t next_check_ns;
    uint64_t launches_ahead; /* that have been used, for tests */
    sk_cuda_timeline timeline;
} sk_cuda_lane;

static inline sk_cuda_lane *sk_cuda_lane_of(const sk_lane *lane) {
    return (sk_cuda_lane *)lane->own;
}

static inline sk_cuda_outcome *sk_cuda_outcome_of(const sk_cuda_lane *own) {
    return (sk_cuda_outcome *)own->flags.data;
}

static inline uint32_t *sk_cuda_gate_of(const sk_cuda_lane *own) {
    return (uint32_t *)(own->flags.data + 2 * SK_CACHE_LINE);
}

sk_status sk_cuda_open_lane(sk_lane *lane, sk_error *error);
void sk_cuda_close_lane(sk_lane *lane);
sk_status sk_cuda_apply_reward(sk_lane *lane, double strength, bool wait, sk_error *error);
void sk_cuda_launch(sk_lane *lane);
bool sk_cuda_finished(sk_lane *lane);
bool sk_cuda_can_share(const sk_network *network, const sk_slice *slice);
sk_status sk_cuda_run_members(sk_lane *lane, sk_error *error);

SK_END_C

#endif
