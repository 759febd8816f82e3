// The engine's own code for making a network on a GPU, with plain loops for its launches.
#include <cuda_runtime_api.h>
#include <math.h>
#include <string.h>

#undef __host__
#undef __device__
#undef __global__
#undef __noinline__
#undef __grid_constant__
#undef __forceinline__
#undef __launch_bounds__
#include "tests/unit/gpu/emulated_words.h"

#include "kernels/model/general/instance.h"

#define SPIKED_KERNELS_CUDA_GENERAL_EACH_CUH

// Backwards, since nothing may depend on the order.
template <typename Body>
sk_status for_each(const sk_instance *instance, uint64_t count, uint64_t, sk_error *error, Body body) {
    while (count--)
        body(count);
    return sk_check_cancel(instance->cancel, error);
}

#include "kernels/cuda/general/making.cu"
#include "kernels/cuda/general/records.cu"
#include "kernels/cuda/general/trials/work.cu"
