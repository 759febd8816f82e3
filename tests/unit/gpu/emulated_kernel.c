/* Stands in for kernels/cuda/general/module.c. It compiles a generated kernel as C++, and runs each of its
 * threads on a stack of its own. A thread runs until it must wait, and blocks take turns at random. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "kernels/cuda/general/module.h"
#include "kernels/cuda/general/source.h"

#define STACK_BYTES (256 << 10)
#define ENTRY "extern \"C\" void entry(const void *args) { call_with(" SK_GPU_KERNEL_NAME ", args); }\n"

struct sk_gpu_module {
    char *source;
    void (*kernel)(const void *args);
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
    bool compiled = compiler && fputs(module->source, compiler) >= 0 && fputs(ENTRY, compiler) >= 0 &&
                    pclose(compiler) == 0;
    void *library = compiled ? dlopen(path, RTLD_NOW) : NULL;
    unlink(path);
    *(void **)&module->kernel = library ? dlsym(library, "entry") : NULL;
    return module->kernel ? SK_OK : sk_fail(error, SK_INVALID, "the kernel does not compile for the host");
}

static sk_status find_or_compile(sk_gpu_kernel *kernel, const char *source, sk_error *error) {
    static struct sk_gpu_module *modules;
    for (kernel->module = modules; kernel->module; kernel->module = kernel->module->next)
        if (strcmp(kernel->module->source, source) == 0)
            return SK_OK;
    if (!(kernel->module = malloc(sizeof *kernel->module)))
        return sk_fail_host_memory(error, "a kernel");
    *kernel->module = (struct sk_gpu_module){strdup(source), NULL, modules};
    return compile(modules = kernel->module, error);
}

sk_status sk_gpu_kernel_request(sk_gpu_kernel *kernel, sk_device *device, const char *source,
                                sk_error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    (void)device;
    pthread_mutex_lock(&lock);
    sk_status status = find_or_compile(kernel, source, error);
    pthread_mutex_unlock(&lock);
    return status;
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
    char *shared;
    uint64_t syncs; /* that all its threads have come to */
    uint32_t arrived, counts[2];
} block;

struct {
    uint32_t x, y;
} threadIdx, blockIdx, blockDim, gridDim;
char *emulated_shared;

static struct {
    ucontext_t scheduler;
    thread *thread;
    block *block;
    const struct sk_gpu_module *module;
    const void *args;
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
    now.module->kernel(now.args);
    now.thread->is_done = true;
    now.running--;
}

static void take_turns(block *blocks, thread *threads) {
    static unsigned seed;
    while (now.running) {
        uint32_t number = (uint32_t)rand_r(&seed) % (gridDim.x * gridDim.y);
        blockIdx.x = number % gridDim.x;
        blockIdx.y = number / gridDim.x;
        now.block = &blocks[number];
        emulated_shared = now.block->shared;
        uint32_t first = (uint32_t)rand_r(&seed) % blockDim.x, step = rand_r(&seed) % 2 ? 1 : blockDim.x - 1;
        for (uint32_t k = 0; k < blockDim.x; k++) {
            threadIdx.x = (first + k * step) % blockDim.x;
            now.thread = &threads[number * blockDim.x + threadIdx.x];
            if (!now.thread->is_done && now.thread->syncs == now.block->syncs)
                swapcontext(&now.scheduler, &now.thread->context);
        }
    }
}

static sk_status launch(const sk_cuda_kernel *kernel, const void *args, cudaStream_t stream,
                        sk_error *error) {
    const uint32_t threads = kernel->threads, shared_bytes = kernel->shared_bytes;
    (void)stream, (void)error;
    gridDim.x = kernel->blocks;
    gridDim.y = kernel->teams;
    blockDim.x = threads;
    now.module = kernel->code;
    now.args = args;
    now.running = gridDim.x * gridDim.y * blockDim.x;
    block blocks[SK_GPU_MOST_BLOCKS] = {0};
    thread *all = calloc(now.running, sizeof *all);
    char *stacks = malloc((size_t)now.running * STACK_BYTES),
         *shared = malloc((size_t)gridDim.x * gridDim.y * shared_bytes);
    if (!all || !stacks || !shared)
        abort();
    memset(shared, 0xA5, (size_t)gridDim.x * gridDim.y * shared_bytes);
    for (size_t k = 0; k < now.running; k++) {
        blocks[k / threads].shared = shared + k / threads * shared_bytes;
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

sk_cuda_kernel sk_gpu_kernel_on_grid(const sk_gpu_kernel *kernel, uint32_t blocks, uint32_t threads,
                                     size_t shared_bytes) {
    return (sk_cuda_kernel){launch, kernel->module, blocks, 1, threads, (uint32_t)shared_bytes};
}
