/* Opening a card, and its memory. Memory moves on the calling thread's stream and comes from a stream-ordered
 * pool, because cudaFree and the default stream would stall the lane. */
#include "kernels/cuda/device.h"

#include <stdio.h>
#include <stdlib.h>

#include "kernels/base/installation.h"
#include "kernels/cuda/lane.h"

#define CLEAR_PIECE_BYTES (64U << 20) /* a clear takes the SMs, so slices must be able to come between */
#define COPY_PIECE_BYTES (1U << 20)   /* a pageable copy holds up other threads' launches */

sk_status sk_cuda_check(cudaError_t code, const char *doing, sk_error *error) {
    if (code == cudaSuccess)
        return SK_OK;
    (void)cudaGetLastError();
    if (code == cudaErrorMemoryAllocation)
        return sk_fail(error, SK_NO_MEMORY, "no GPU memory left for %s", doing);
    return sk_fail(error, SK_DEVICE_FAILED, "the device failed in %s: %s", doing, cudaGetErrorString(code));
}

sk_status sk_cuda_select_quietly(const sk_device *device, sk_error *error) {
    return sk_cuda_check(cudaSetDevice(device->ordinal), "selecting the device", error);
}

sk_status sk_cuda_select(const sk_device *device, sk_error *error) {
    sk_status status = sk_cuda_select_quietly(device, error);
    sk_standby_dismiss(device);
    return status;
}

/* The oldest driver that runs programs built with this major version of CUDA. */
#define NEEDED_DRIVER (CUDART_VERSION >= 13000 ? 580 : CUDART_VERSION >= 12000 ? 525 : 450)

static sk_status explain_failure(cudaError_t code, int driver, sk_error *error) {
    if (code == cudaErrorSystemNotReady)
        return sk_fail(error, SK_DEVICE_UNUSABLE,
                       "the GPU is not ready (CUDA error 802): on a machine with NVSwitch, start the "
                       "nvidia-fabricmanager service");
    return sk_fail(
        error, SK_DEVICE_UNUSABLE,
        "the GPU cannot be used: %s (CUDA error %d). The NVIDIA driver%s supports CUDA %d.%d, and this "
        "build needs CUDA %d, which is driver %d or later",
        cudaGetErrorString(code), code, sk_cuda_driver_version().text, driver / 1000, driver % 1000 / 10,
        CUDART_VERSION / 1000, NEEDED_DRIVER);
}

static sk_status find_card(int ordinal, struct cudaDeviceProp *card, sk_error *error) {
    int driver = 0, count = 0;
    cudaError_t code = cudaDriverGetVersion(&driver) == cudaSuccess && driver ? cudaGetDeviceCount(&count)
                                                                              : cudaErrorStubLibrary;
    if (code == cudaErrorStubLibrary)
        return sk_fail(error, sk_status_without_cuda(),
                       "no NVIDIA driver is installed, and this build needs driver %d or later",
                       NEEDED_DRIVER);
    if (code == cudaErrorNoDevice || (code == cudaSuccess && (ordinal < 0 || ordinal >= count)))
        return sk_fail(error, SK_NO_DEVICE, "there is no GPU %d: this machine has %d", ordinal, count);
    if (code == cudaSuccess)
        code = cudaGetDeviceProperties(card, ordinal);
    if (code != cudaSuccess)
        return explain_failure(code, driver, error);
    if (card->major * 10 + card->minor < SK_OLDEST_CAPABILITY)
        return sk_fail(error, SK_DEVICE_UNUSABLE, "%.128s is sm_%d%d, and sm_%d is the oldest supported",
                       card->name, card->major, card->minor, SK_OLDEST_CAPABILITY);
    if (!card->cooperativeLaunch || !card->memoryPoolsSupported || !card->unifiedAddressing)
        return sk_fail(error, SK_DEVICE_UNUSABLE,
                       "%.128s lacks cooperative launches, memory pools or unified addresses", card->name);
    return SK_OK;
}

static sk_status open_device(sk_device *device, sk_error *error) {
    struct cudaDeviceProp card;
    SK_TRY(find_card(device->ordinal, &card, error));
    cudaMemPool_t pool;
    uint64_t keeps = card.totalGlobalMem / SK_POOL_KEEPS_ONE_IN;
    cudaError_t code = cudaSetDevice(device->ordinal);
    if (code == cudaSuccess)
        code = cudaDeviceGetDefaultMemPool(&pool, device->ordinal);
    if (code == cudaSuccess)
        code = cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keeps);
    int clock_khz = 0, built_for = 0;
    if (code == cudaSuccess)
        code = cudaDeviceGetAttribute(&clock_khz, cudaDevAttrClockRate, device->ordinal);
    if (code == cudaSuccess)
        code = sk_cuda_load_observers(&built_for); /* fails if the build has no code for this card */
    if (code != cudaSuccess)
        return sk_fail(error, SK_DEVICE_UNUSABLE, "%.128s (sm_%d%d) cannot be used: %s", card.name,
                       card.major, card.minor, cudaGetErrorString(code));
    sk_cuda_device *own = malloc(sizeof *own);
    sk_standby *standby = own ? sk_standby_create() : NULL;
    if (!standby) {
        free(own);
        return sk_fail_host_memory(error, "a device");
    }
    *own = (sk_cuda_device){
        .sms = (uint32_t)card.multiProcessorCount,
        .clock_khz = (uint32_t)clock_khz,
        .architecture = (uint32_t)(card.major * 10 + card.minor),
        .shared_bytes = (uint32_t)card.sharedMemPerBlockOptin,
        .sm_shared_bytes = (uint32_t)card.sharedMemPerMultiprocessor,
        .reserved_shared_bytes = (uint32_t)card.reservedSharedMemPerBlock,
        .observes_early = built_for >= 90,
        .has_global_timer = built_for / 10 == card.major,
        .barrier_acquires = built_for != 90 || card.major != 9,
        .standby = standby,
    };
    device->own = own;
    snprintf(device->info.name, sizeof device->info.name, "%s", card.name);
    device->info.memory_bytes = card.totalGlobalMem;
    device->info.max_lanes = 1;
    return SK_OK;
}

static void close_device(sk_device *device) {
    sk_standby_destroy(sk_cuda_device_of(device)->standby);
    free(device->own);
}

static sk_status wait_for(cudaError_t code, const char *doing, sk_error *error) {
    return sk_cuda_check(code == cudaSuccess ? cudaStreamSynchronize(cudaStreamPerThread) : code, doing,
                         error);
}

static sk_status allocate(sk_device *device, size_t bytes, void **memory, sk_error *error) {
    SK_TRY(sk_cuda_select(device, error));
    char doing[64];
    snprintf(doing, sizeof doing, "an allocation of %zu bytes", bytes);
    return wait_for(cudaMallocAsync(memory, bytes, cudaStreamPerThread), doing, error);
}

static void release(sk_device *device, void *memory) {
    sk_error ignored; /* a failed device is reported by its next slice */
    if (sk_cuda_select(device, &ignored) == SK_OK)
        wait_for(cudaFreeAsync(memory, cudaStreamPerThread), "freeing memory", &ignored);
}

static sk_status copy(sk_device *device, void *to, const void *from, size_t bytes, sk_error *error) {
    SK_TRY(sk_cuda_select(device, error));
    cudaError_t code = cudaSuccess;
    for (size_t done = 0; done < bytes && code == cudaSuccess; done += COPY_PIECE_BYTES)
        code =
            cudaMemcpyAsync((char *)to + done, (const char *)from + done,
                            sk_min(bytes - done, COPY_PIECE_BYTES), cudaMemcpyDefault, cudaStreamPerThread);
    return wait_for(code, "a copy", error);
}

static sk_status clear(sk_device *device, const sk_buffer *buffers, size_t count, sk_error *error) {
    SK_TRY(sk_cuda_select(device, error));
    cudaError_t code = cudaSuccess;
    for (const sk_buffer *buffer = buffers; buffer < buffers + count; buffer++)
        for (size_t done = 0; done < buffer->bytes && code == cudaSuccess; done += CLEAR_PIECE_BYTES)
            code = cudaMemsetAsync((char *)buffer->data + done, 0,
                                   sk_min(buffer->bytes - done, CLEAR_PIECE_BYTES), cudaStreamPerThread);
    return wait_for(code, "clearing memory", error);
}

sk_status sk_pinned_reserve(sk_pinned *pinned, size_t bytes, sk_error *error) {
    if (bytes <= pinned->bytes)
        return SK_OK;
    void *grown;
    bytes = sk_max(bytes, 2 * pinned->bytes);
    SK_TRY(sk_cuda_check(cudaHostAlloc(&grown, bytes, cudaHostAllocMapped), "a transfer buffer", error));
    sk_pinned_free(pinned);
    *pinned = (sk_pinned){grown, bytes};
    return SK_OK;
}

void sk_pinned_free(sk_pinned *pinned) {
    if (pinned->data)
        cudaFreeHost(pinned->data);
    *pinned = (sk_pinned){0};
}

const sk_backend sk_cuda_backend = {
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .clear = clear,
    .open_lane = sk_cuda_open_lane,
    .close_lane = sk_cuda_close_lane,
    .reward = sk_cuda_apply_reward,
    .launch = sk_cuda_launch,
    .finished = sk_cuda_finished,
    .stand_by = sk_cuda_stand_by,
    .can_share = sk_cuda_can_share,
    .run_members = sk_cuda_run_members,
};

sk_driver_version sk_cuda_driver_version(void) {
    sk_driver_version version = {""};
    FILE *file = fopen("/sys/module/nvidia/version", "re");
    if (file && fscanf(file, "%30s", version.text + 1) == 1)
        version.text[0] = ' ';
    if (file)
        fclose(file);
    return version;
}
