/* Opening a device with the back end that suits it. */
#include <stdlib.h>

#include "kernels/base/backend.h"
#include "kernels/base/installation.h"
#include "kernels/engine.h"

extern const sk_backend sk_cpu_backend, sk_cuda_backend;

sk_status sk_device_open(sk_backend_kind backend, int ordinal, sk_device **device, sk_error *error) {
    const sk_backend *chosen = &sk_cpu_backend;
    if (backend == SK_CUDA) {
#ifdef SK_HAVE_CUDA
        chosen = &sk_cuda_backend;
#else
        return sk_fail(error, sk_status_without_cuda(), "this build has no CUDA back end");
#endif
    }
    sk_device *opened = malloc(sizeof *opened);
    if (!opened)
        return sk_fail_host_memory(error, "a device");
    *opened = (sk_device){.backend = chosen, .info.backend = backend, .ordinal = ordinal};
    sk_status status = chosen->open(opened, error);
    if (status == SK_OK)
        *device = opened;
    else
        free(opened);
    return status;
}

const sk_device_info *sk_device_describe(const sk_device *device) {
    return &device->info;
}

void sk_device_close(sk_device *device) {
    if (device)
        device->backend->close(device);
    free(device);
}

#ifndef SK_HAVE_CUDA
sk_cuda_installation sk_cuda_inspect(const sk_device *card) {
    (void)card;
    return (sk_cuda_installation){
        .build = "not in this build", .driver = "not looked for", .nvrtc = "not looked for"};
}
#endif
