/* Stands in for kernels/cuda/general/module.c. It compiles a generated kernel as C++, and runs each of its
 * threads on a stack of its own. A thread runs until it must wait, and blocks take turns at random. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "kernels/cuda/general/module.h"
#include "kernels/cuda/general/source.h"

#define STACK_BYTES (256 << 10)

struct sk_gpu_module {
    char *source;
    void (*kernel)(sk_gpu_args args);
    struct sk_gpu_module *next;
};

static sk_status compile(struct sk_gpu_module *module, sk_error *error) {
    char path[] = "/tmp/spiked-kernel-XXXXXX", command[1024];
    close(mkstemp(path));
    snprintf(command, sizeof command,
             CXX " -std=c++17 -w -pipe -ffp-contract=off -shared -fPIC -I'" ROOT
                 "' -include tests/unit/gpu/emulated_prelude.h -x c++ - -o %s",
             path);
    FILE *compiler = popen(command, "w"); // NOLINT(cert-env33-c): a fixed command
    bool compiled = compiler && fputs(module->source, compiler) >= 0 && pclose(compiler) == 0;
    void *library = compiled ? dlopen(path, RTLD_NOW) : NULL;
    unlink(path);
    *(void **)&module->kernel = library ? dlsym(library, SK_GPU_KERNEL_NAME) : NULL;
    return module->kernel ? SK_OK : sk_fail(error, SK_INVALID, "the kernel does not compile for the host");
}

sk_status sk_gpu_kernel_request(sk_gpu_kernel *kernel, sk_device *device, const char *source,
                                sk_error *error) {
    static struct sk_gpu_module *modules;
    (void)device;
    for (kernel->module = modules; kernel->module; kernel->module = kernel->module->next)
        if (strcmp(kernel->module->source, source) == 0)
            return SK_OK;
    if (!(kernel->module = malloc(sizeof *kernel->module)))
        return sk_fail_host_memory(error, "a kernel");
    *kernel->module = (struct sk_gpu_module){strdup(source), NULL, modules};
    return compile(modules = kernel->module, error);
}

sk_status sk_gpu_kernel_await(sk_gpu_kernel *kernel, sk_device *device, const char *source,
                              const sk_cancel *cancel, sk_error *error) {
    (void)kernel, (void)device, (void)source;
    return sk_check_cancel(cancel, error);
}

void sk_gpu_kernel_release(sk_gpu_kernel *kernel) {
    kernel->module = NULL;
}

/* ---- Threads ---- */

typedef struct {
    ucontext_t context;
    uint64_t syncs, warp_syncs; /* that it has come to */
    bool is_done;
} thread;

typedef struct {
    sk_gpu_shared *shared;
    uint64_t syncs; /* that all its threads have come to */
    uint32_t arrived, counts[2];
} block;

struct {
    uint32_t x;
} threadIdx, blockIdx, blockDim, gridDim;
sk_gpu_shared *emulated_shared;

static struct {
    ucontext_t scheduler;
    thread *thread;
    block *block;
    const sk_gpu_kernel *kernel;
    const sk_gpu_args *args;
    uint32_t running;
} now;

void emulated_yield(void) {
    swapcontext(&now.thread->context, &now.scheduler);
}

uint32_t emulated_sync(bool counts) {
    block *own = now.block;
    uint64_t number = now.thread->syncs++;
    own->counts[number % 2] = (own->arrived ? own->counts[number % 2] : 0) + counts;
    if (++own->arrived == blockDim.x) {
        own->arrived = 0;
        own->syncs++;
    }
    emulated_yield();
    return own->counts[number % 2];
}

void emulated_sync_warp(void) {
    const thread *warp = now.thread - threadIdx.x % 32;
    uint64_t number = ++now.thread->warp_syncs;
    for (int lane = 0; lane < 32; lane++)
        while (warp[lane].warp_syncs < number)
            emulated_yield();
}

uint64_t emulated_clock(void) {
    static uint64_t cycles;
    return cycles += 30000;
}

static void run_thread(void) {
    now.kernel->module->kernel(*now.args);
    now.thread->is_done = true;
    now.running--;
}

static void take_turns(block *blocks, thread *threads) {
    static unsigned seed;
    while (now.running) {
        now.block = &blocks[blockIdx.x = (uint32_t)rand_r(&seed) % gridDim.x];
        emulated_shared = now.block->shared;
        uint32_t first = (uint32_t)rand_r(&seed) % blockDim.x, step = rand_r(&seed) % 2 ? 1 : blockDim.x - 1;
        for (uint32_t k = 0; k < blockDim.x; k++) {
            threadIdx.x = (first + k * step) % blockDim.x;
            now.thread = &threads[blockIdx.x * blockDim.x + threadIdx.x];
            if (!now.thread->is_done && now.thread->syncs == now.block->syncs)
                swapcontext(&now.scheduler, &now.thread->context);
        }
    }
}

sk_status sk_gpu_kernel_launch(const sk_gpu_kernel *kernel, sk_gpu_args *args, uint32_t threads,
                               uint32_t shared_bytes, cudaStream_t stream, sk_error *error) {
    (void)stream, (void)error;
    gridDim.x = args->shape.blocks;
    blockDim.x = threads;
    now.kernel = kernel;
    now.args = args;
    now.running = gridDim.x * blockDim.x;
    block blocks[SK_GPU_MOST_BLOCKS] = {0};
    thread *all = calloc(now.running, sizeof *all);
    char *stacks = malloc((size_t)now.running * STACK_BYTES),
         *shared = malloc((size_t)gridDim.x * shared_bytes);
    if (!all || !stacks || !shared)
        abort();
    memset(shared, 0xA5, (size_t)gridDim.x * shared_bytes);
    for (size_t k = 0; k < now.running; k++) {
        blocks[k / threads].shared = (sk_gpu_shared *)(shared + k / threads * shared_bytes);
        getcontext(&all[k].context);
        all[k].context.uc_stack = (stack_t){.ss_sp = stacks + k * STACK_BYTES, .ss_size = STACK_BYTES};
        all[k].context.uc_link = &now.scheduler;
        makecontext(&all[k].context, run_thread, 0);
    }
    take_turns(blocks, all);
    free(all);
    free(stacks);
    free(shared);
    return SK_OK;
}
