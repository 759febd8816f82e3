/* Generated kernels on a device. Networks with the same source share one, and the latest are kept when their
 * networks have gone, so that a new value, size or seed compiles nothing. */
#ifndef SPIKED_KERNELS_CUDA_GENERAL_MODULE_H
#define SPIKED_KERNELS_CUDA_GENERAL_MODULE_H

#include "kernels/cuda/call.h"
#include "kernels/cuda/general/compiler.h"
#include "kernels/cuda/general/tables.h"

SK_BEGIN_C

static inline uint32_t sk_gpu_shared_room(const sk_device *device) {
    return sk_cuda_device_of(device)->shared_bytes - sk_cuda_device_of(device)->reserved_shared_bytes;
}

/* A network's claim on one. It begins as zeros. */
typedef struct {
    struct sk_gpu_module *module;
    sk_compilation compilation;
} sk_gpu_kernel;

/* Finds it or begins to compile it, and then waits for it. Other work may come between the two. */
sk_status sk_gpu_kernel_request(sk_gpu_kernel *kernel, sk_device *device, const char *source,
                                sk_error *error);
sk_status sk_gpu_kernel_await(sk_gpu_kernel *kernel, sk_device *device, const char *source,
                              const sk_cancel *cancel, sk_error *error);

void sk_gpu_kernel_release(sk_gpu_kernel *kernel);

sk_cuda_kernel sk_gpu_kernel_on_grid(const sk_gpu_kernel *kernel, uint32_t blocks, uint32_t threads,
                                     size_t shared_bytes);

SK_END_C

#endif
