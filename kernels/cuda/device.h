/* A CUDA device, and pinned host memory that its kernels read and write directly. */
#ifndef SPIKED_KERNELS_CUDA_DEVICE_H
#define SPIKED_KERNELS_CUDA_DEVICE_H

#include <cuda_runtime_api.h>

#include "kernels/cuda/card.h"
#include "kernels/model/slice.h"

SK_BEGIN_C

/* The pool keeps this share of the card after it is freed, enough for a batch's workspaces: mapping memory
 * again holds up every launch for milliseconds. The rest goes back to the card's other programs. */
#define SK_POOL_KEEPS_ONE_IN 40

sk_status sk_cuda_check(cudaError_t code, const char *doing, sk_error *error);

/* Any thread may serve any device, so every entry into the back end begins with this. It also sends away a
 * kernel that stands by (standby.h). Only what that kernel cannot be in the way of may use the second. */
sk_status sk_cuda_select(const sk_device *device, sk_error *error);
sk_status sk_cuda_select_quietly(const sk_device *device, sk_error *error);

typedef struct {
    char *data;
    size_t bytes;
} sk_pinned;

/* Grows it, without its contents, if it is too small. No kernel may be using it. */
sk_status sk_pinned_reserve(sk_pinned *pinned, size_t bytes, sk_error *error);
void sk_pinned_free(sk_pinned *pinned);

SK_END_C

#endif
