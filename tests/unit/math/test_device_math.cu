/* Every maths function and draw gives the same bits on the CPU and the GPU, in 10^8 cases each. Both sides
 * make the arguments from the case's number, and compare a checksum for each run of cases. */
#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sched.h>
#include <thread>
#include <vector>

#include "tests/unit/math/subjects.h"

enum { SUBJECTS = FUNCTIONS + OTHERS, THREADS = 256, SKIPPED = 77 };

/* A block sums one run for one subject. */
#define DEFINE_KERNEL(name, bits)                                                                       \
    static __global__ void sum_##name(uint64_t *sums) {                                                 \
        uint64_t sum = 0, first = (uint64_t)blockIdx.x * RUN;                                           \
        for (uint64_t number = first + threadIdx.x; number < first + RUN; number += THREADS)            \
            sum += checksum_term(number, bits);                                                         \
        atomicAdd((unsigned long long *)&sums[(size_t)blockIdx.x * SUBJECTS], (unsigned long long)sum); \
    }
#define DEFINE_KERNELS(name, arity)                                                               \
    DEFINE_KERNEL(name##_f64, sk_bits_f64(sk_##name##_f64(CASE_ARGUMENTS_##arity(argument_f64)))) \
    DEFINE_KERNEL(name##_f32, sk_bits_f32(sk_##name##_f32(CASE_ARGUMENTS_##arity(argument_f32))))
SK_FUNCTIONS(DEFINE_KERNELS)
OTHER_SUBJECTS(DEFINE_KERNEL)

#define FUNCTION_KERNELS(name, arity) sum_##name##_f64, sum_##name##_f32,
#define OTHER_KERNEL(name, bits) sum_##name,
static void (*const kernels[SUBJECTS])(uint64_t *) = {SK_FUNCTIONS(FUNCTION_KERNELS)
                                                          OTHER_SUBJECTS(OTHER_KERNEL)};

static void must(cudaError_t status) {
    if (status != cudaSuccess) {
        printf("CUDA: %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

static std::vector<uint64_t> sums_on_device(size_t runs) {
    std::vector<uint64_t> sums(runs * SUBJECTS);
    size_t bytes = sums.size() * sizeof(uint64_t);
    uint64_t *device;
    must(cudaMalloc(&device, bytes));
    must(cudaMemset(device, 0, bytes));
    for (size_t k = 0; k < SUBJECTS; k++) {
        kernels[k]<<<(unsigned)runs, THREADS>>>(device + k);
        must(cudaGetLastError());
    }
    must(cudaMemcpy(sums.data(), device, bytes, cudaMemcpyDeviceToHost));
    must(cudaFree(device));
    return sums;
}

static std::vector<uint64_t> sums_on_host(size_t runs) {
    std::vector<uint64_t> sums(runs * SUBJECTS);
    cpu_set_t cores;
    std::vector<std::thread> threads(sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1);
    std::atomic<size_t> next{0};
    for (std::thread &thread : threads)
        thread = std::thread([&] {
            for (size_t run; (run = next++) < runs;) {
                uint64_t own[SUBJECTS] = {}; /* neighbouring runs share cache lines in `sums` */
                add_checksums(run * RUN, own);
                std::copy(own, own + SUBJECTS, &sums[run * SUBJECTS]);
            }
        });
    for (std::thread &thread : threads)
        thread.join();
    return sums;
}

int main() {
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
        const char *demanded = getenv("SPIKED_TEST_BACKEND");
        puts("There is no GPU");
        return demanded && strcmp(demanded, "cuda") == 0 ? 1 : SKIPPED;
    }
    size_t runs = getenv("SPIKED_TEST_QUICK") ? (size_t)KINDS : sk_ceil_div(100000000, RUN) * case_scale();
    std::vector<uint64_t> device = sums_on_device(runs), host = sums_on_host(runs);
    int failures = 0;
    for (size_t k = 0; k < SUBJECTS; k++) {
        size_t run = 0;
        while (run < runs && device[run * SUBJECTS + k] == host[run * SUBJECTS + k])
            run++;
        if (run < runs) {
            printf("%s differs within cases %zu to %zu\n", subject_name(k), run * RUN, (run + 1) * RUN - 1);
            failures++;
        }
    }
    printf("%d of %d functions and draws differ, in %zu cases each\n", failures, SUBJECTS, runs * RUN);
    return failures != 0;
}
