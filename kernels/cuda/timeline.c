/* Turns the marks that blocks leave into spans on the host's clock. */
#include <stdlib.h>

#include "kernels/cuda/diagnostics.h"
#include "kernels/model/lane.h"

#define CLOCK_PATIENCE_NS 100000000

static const char *const phase_names[] = {
    [SK_PHASE_LOAD] = "load",       [SK_PHASE_GATHER] = "gather",   [SK_PHASE_UPDATE] = "update",
    [SK_PHASE_DELIVER] = "deliver", [SK_PHASE_BARRIER] = "barrier",
};

static sk_status allocate(sk_cuda_timeline *timeline, sk_device *device, sk_error *error) {
    size_t blocks = sk_min(SK_CUDA_BLOCKS_PER_SM * sk_cuda_device_of(device)->sms, SK_CUDA_MAX_BLOCKS);
    size_t marks = blocks * SK_CUDA_MARKS_PER_BLOCK;
    for (unsigned side = 0; side < 2; side++)
        if (!timeline->stamps[side] && !(timeline->stamps[side] = malloc(marks * sizeof(sk_stamp))))
            return sk_fail_host_memory(error, "the timeline");
    SK_TRY(sk_pinned_reserve(&timeline->pinned, marks * sizeof(sk_cuda_mark), error));
    return sk_buffer_create(device, NULL, NULL, marks * sizeof(sk_cuda_mark), &timeline->marks, error);
}

sk_status sk_cuda_timeline_begin(sk_cuda_timeline *timeline, sk_device *device, cudaStream_t stream,
                                 sk_error *error) {
    if (!timeline->marks.data)
        SK_TRY(allocate(timeline, device, error));
    uint64_t *device_ns = (uint64_t *)timeline->pinned.data, give_up_ns = sk_now_ns() + CLOCK_PATIENCE_NS;
    *device_ns = 0;
    SK_TRY(sk_cuda_check(cudaMemsetAsync(timeline->marks.data, 0, timeline->marks.bytes, stream),
                         "the timeline", error));
    SK_TRY(sk_cuda_check(sk_cuda_read_clock(device_ns, stream), "the timeline", error));
    /* The reading crosses the bus in about a microsecond, which is the error of the offset. */
    while (!__atomic_load_n(device_ns, __ATOMIC_ACQUIRE) && sk_now_ns() < give_up_ns)
        continue;
    uint64_t host_ns = sk_now_ns();
    SK_TRY(sk_cuda_check(cudaStreamSynchronize(stream), "the timeline", error));
    timeline->host_ahead_ns = host_ns - *device_ns;
    return SK_OK;
}

sk_status sk_cuda_timeline_collect(sk_cuda_timeline *timeline, unsigned side, cudaStream_t stream,
                                   sk_result *result) {
    const sk_cuda_mark *marks = (const sk_cuda_mark *)timeline->pinned.data;
    cudaError_t code = cudaMemcpyAsync(timeline->pinned.data, timeline->marks.data, timeline->marks.bytes,
                                       cudaMemcpyDeviceToHost, stream);
    SK_TRY(sk_cuda_check(code ? code : cudaStreamSynchronize(stream), "the timeline", &result->error));
    result->stamps = timeline->stamps[side];
    for (size_t k = 0; k < timeline->marks.bytes / sizeof *marks; k++) {
        if (marks[k].time_ns == 0 || marks[k].phase == SK_PHASE_START)
            continue;
        timeline->stamps[side][result->stamp_count++] = (sk_stamp){
            .phase = phase_names[marks[k].phase],
            .block = (uint32_t)(k / SK_CUDA_MARKS_PER_BLOCK),
            .sm = marks[k].sm,
            .step = result->first_step + sk_min(marks[k].step, result->steps - 1),
            .begin_ns = marks[k - 1].time_ns + timeline->host_ahead_ns,
            .end_ns = marks[k].time_ns + timeline->host_ahead_ns,
        };
    }
    return SK_OK;
}

void sk_cuda_timeline_free(sk_cuda_timeline *timeline) {
    sk_pinned_free(&timeline->pinned);
    sk_buffer_free(&timeline->marks);
    free(timeline->stamps[0]);
    free(timeline->stamps[1]);
}
