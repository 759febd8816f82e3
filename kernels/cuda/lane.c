/* Opening and closing a lane. */
#include "kernels/cuda/lane.h"

#include <stdlib.h>

#define FIRST_OUTPUT_BYTES (4U << 20) /* enough for a fly's counts, or a slice of its spikes */

static sk_status open_device_buffers(sk_device *device, sk_cuda_lane *own, sk_error *error) {
    const struct {
        sk_buffer *buffer;
        size_t bytes;
    } wanted[] = {
        {&own->control, sizeof(sk_cuda_control)},
        {&own->raster, SK_CUDA_RASTER_BYTES},
        {&own->per_step, SK_CUDA_RASTER_STEPS * sizeof(uint32_t)},
        {&own->samples, SK_SLICE_SAMPLES * sizeof(double)},
        {&own->queries, SK_CUDA_QUERY_BYTES},
        {&own->staged_outputs, sizeof(float) * SK_MAX_READOUTS * SK_MAX_READOUT_OUTPUTS},
    };
    for (size_t i = 0; i < SK_COUNT_OF(wanted); i++)
        SK_TRY(sk_buffer_create(device, NULL, NULL, wanted[i].bytes, wanted[i].buffer, error));
    return SK_OK;
}

sk_status sk_cuda_open_lane(sk_lane *lane, sk_error *error) {
    sk_cuda_lane *own = lane->own = calloc(1, sizeof *own);
    if (!own)
        return sk_fail_host_memory(error, "a lane");
    SK_TRY(sk_cuda_select(lane->device, error));
    int least, greatest; /* slices go before the clearing of new memory */
    SK_TRY(sk_cuda_check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "a stream", error));
    SK_TRY(sk_cuda_check(cudaStreamCreateWithPriority(&own->stream, cudaStreamNonBlocking, greatest),
                         "a stream", error));
    SK_TRY(open_device_buffers(lane->device, own, error));
    SK_TRY(sk_pinned_reserve(&own->inbox, SK_CUDA_QUERY_BYTES + SK_CUDA_CHANGE_BYTES, error));
    for (unsigned side = 0; side < 2; side++) {
        SK_TRY(sk_pinned_reserve(&own->reports[side], FIRST_OUTPUT_BYTES, error));
        SK_TRY(sk_pinned_reserve(&own->spikes[side], FIRST_OUTPUT_BYTES, error));
    }
    SK_TRY(sk_pinned_reserve(&own->flags, 3 * SK_CACHE_LINE, error));
    lane->interrupt = (uint32_t *)(own->flags.data + SK_CACHE_LINE);
    return SK_OK;
}

void sk_cuda_close_lane(sk_lane *lane) {
    sk_cuda_lane *own = lane->own;
    if (!own)
        return;
    sk_error ignored;
    if (sk_cuda_select(lane->device, &ignored) == SK_OK && own->stream) {
        cudaStreamSynchronize(own->stream);
        cudaStreamDestroy(own->stream);
    }
    sk_buffer *buffers[] = {&own->control, &own->raster,         &own->per_step,    &own->samples,
                            &own->queries, &own->staged_outputs, &own->team_memory, &own->team_zeros};
    for (size_t i = 0; i < SK_COUNT_OF(buffers); i++)
        sk_buffer_free(buffers[i]);
    sk_pinned *pinned[] = {&own->flags,      &own->inbox,     &own->reports[0],
                           &own->reports[1], &own->spikes[0], &own->spikes[1]};
    for (size_t i = 0; i < SK_COUNT_OF(pinned); i++)
        sk_pinned_free(pinned[i]);
    sk_cuda_timeline_free(&own->timeline);
    free(own);
}
