/* What `spiked doctor` says of CUDA. It tries the compiler that descriptions need. */
#include "kernels/base/installation.h"

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/cuda/device.h"
#include "kernels/cuda/general/compiler.h"

static void describe_driver(char *text, size_t capacity) {
    int cuda = 0;
    if (cudaDriverGetVersion(&cuda) == cudaSuccess && cuda)
        snprintf(text, capacity, "NVIDIA%s, for CUDA up to %d.%d", sk_cuda_driver_version().text, cuda / 1000,
                 cuda % 1000 / 10);
    else
        snprintf(text, capacity, "not installed");
}

static sk_status compile(const char *source, uint32_t architecture, char **output, sk_error *error) {
    sk_compilation compilation;
    SK_TRY(sk_compilation_start(&compilation, source, architecture, error));
    return sk_compilation_finish(&compilation, NULL, output, error);
}

static bool describe_nvrtc(uint32_t architecture, char *text, size_t capacity) {
    sk_error error;
    char *code = NULL, *about = NULL;
    bool works = compile("__global__ void nothing() {}", architecture, &code, &error) == SK_OK &&
                 compile("", architecture, &about, &error) == SK_OK;
    snprintf(text, capacity, "%s", works ? about : error.message);
    free(code);
    free(about);
    return works;
}

sk_cuda_installation sk_cuda_inspect(const sk_device *card) {
    sk_cuda_installation found = {0};
    snprintf(found.build, sizeof found.build, "built with %d.%d", CUDART_VERSION / 1000,
             CUDART_VERSION % 1000 / 10);
    describe_driver(found.driver, sizeof found.driver);
    uint32_t architecture = card ? sk_cuda_device_of(card)->architecture : SK_OLDEST_CAPABILITY;
    found.compiles = describe_nvrtc(architecture, found.nvrtc, sizeof found.nvrtc);
    return found;
}
