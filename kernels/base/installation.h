/* What this machine has of the software that the CUDA back end needs, in words for its user. */
#ifndef SPIKED_KERNELS_BASE_INSTALLATION_H
#define SPIKED_KERNELS_BASE_INSTALLATION_H

#include "kernels/base/backend.h"

#define SK_OLDEST_CAPABILITY 75

typedef struct {
    char text[32]; /* such as " 580.65.06", with its space; empty if the kernel does not tell */
} sk_driver_version;

sk_driver_version sk_cuda_driver_version(void);

typedef struct {
    char build[64], driver[96], nvrtc[512];
    bool
        compiles; /* NVRTC compiled a kernel for the card or, without one, for the oldest that is supported */
} sk_cuda_installation;

/* Blocks. `card` is an open GPU, or NULL. */
sk_cuda_installation sk_cuda_inspect(const sk_device *card);

#endif
