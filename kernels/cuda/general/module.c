#include "kernels/cuda/general/module.h"

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cuda/general/source.h"

#define MOST_UNUSED 64

/* It belongs to the card's primary context, which lasts as long as the process. */
typedef struct sk_gpu_module {
    struct sk_gpu_module *next; /* the latest used comes first */
    int ordinal;
    uint32_t users;
    char *source;
    CUmodule code;
    CUfunction function;
} module;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static module *modules;

/* ---- The driver, which is not linked, so that the program starts on machines without one ---- */

#define DRIVER_CALLS(X)    \
    X(cuGetErrorString)    \
    X(cuModuleLoadData)    \
    X(cuModuleGetFunction) \
    X(cuModuleUnload) X(cuFuncSetAttribute) X(cuLaunchKernel) X(cuLaunchCooperativeKernel)

#define DECLARE(name) __typeof__(name) *(name);
#define FIND(name) &&(*(void **)&driver.name = dlsym(library, #name))

static struct {
    DRIVER_CALLS(DECLARE)
    bool is_there;
} driver;

static void find_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    driver.is_there = library DRIVER_CALLS(FIND);
}

static sk_status check(CUresult code, sk_status otherwise, const char *doing, sk_error *error) {
    const char *cause = "an unknown error";
    if (code == CUDA_SUCCESS)
        return SK_OK;
    driver.cuGetErrorString(code, &cause);
    return sk_fail(error, code == CUDA_ERROR_OUT_OF_MEMORY ? SK_NO_MEMORY : otherwise, "%s failed: %s", doing,
                   cause);
}

static sk_status load(module *made, sk_device *device, const char *code, sk_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_driver);
    if (!driver.is_there)
        return sk_fail(error, SK_DEVICE_UNUSABLE, "the NVIDIA driver's library cannot load kernels");
    SK_TRY(sk_cuda_select(device, error));
    CUresult result = driver.cuModuleLoadData(&made->code, code);
    if (result == CUDA_SUCCESS)
        result = driver.cuModuleGetFunction(&made->function, made->code, SK_GPU_KERNEL_NAME);
    if (result == CUDA_SUCCESS)
        result = driver.cuFuncSetAttribute(made->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                           (int)sk_gpu_shared_room(device));
    return check(result, SK_DEVICE_UNUSABLE, "loading the description's kernel", error);
}

static void destroy(module *gone) {
    if (gone->code)
        driver.cuModuleUnload(gone->code);
    free(gone->source);
    free(gone);
}

static sk_status launch(const sk_cuda_kernel *kernel, const void *args, cudaStream_t stream,
                        sk_error *error) {
    void *arguments[] = {(void *)args};
    CUfunction function = (CUfunction)kernel->code;
    CUresult result =
        kernel->blocks == 1
            ? driver.cuLaunchKernel(function, 1, kernel->teams, 1, kernel->threads, 1, 1,
                                    kernel->shared_bytes, stream, arguments, NULL)
            : driver.cuLaunchCooperativeKernel(function, kernel->blocks, kernel->teams, 1, kernel->threads, 1,
                                               1, kernel->shared_bytes, stream, arguments);
    return check(result, SK_DEVICE_FAILED, "launching the description's kernel", error);
}

sk_cuda_kernel sk_gpu_kernel_on_grid(const sk_gpu_kernel *kernel, uint32_t blocks, uint32_t threads,
                                     size_t shared_bytes) {
    return (sk_cuda_kernel){launch, kernel->module->function, blocks, 1, threads, (uint32_t)shared_bytes};
}

/* ---- The cache ---- */

/* Returns the one with this source, or else `fresh`, which may be NULL. */
static module *claim(const sk_device *device, const char *source, module *fresh) {
    pthread_mutex_lock(&lock);
    module **link = &modules;
    while (*link && ((*link)->ordinal != device->ordinal || strcmp((*link)->source, source) != 0))
        link = &(*link)->next;
    module *found = *link ? *link : fresh;
    if (*link)
        *link = found->next;
    if (found) {
        found->users++;
        found->next = modules;
        modules = found;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

/* NULL if the card has no more than it may keep. */
static module *take_surplus(const sk_device *device) {
    pthread_mutex_lock(&lock);
    module **link = &modules;
    for (uint32_t unused = 0; *link; link = &(*link)->next)
        if ((*link)->ordinal == device->ordinal && !(*link)->users && ++unused > MOST_UNUSED)
            break;
    module *surplus = *link;
    if (surplus)
        *link = surplus->next;
    pthread_mutex_unlock(&lock);
    return surplus;
}

sk_status sk_gpu_kernel_request(sk_gpu_kernel *kernel, sk_device *device, const char *source,
                                sk_error *error) {
    if ((kernel->module = claim(device, source, NULL)))
        return SK_OK;
    return sk_compilation_start(&kernel->compilation, source, sk_cuda_device_of(device)->architecture, error);
}

sk_status sk_gpu_kernel_await(sk_gpu_kernel *kernel, sk_device *device, const char *source,
                              const sk_cancel *cancel, sk_error *error) {
    if (kernel->module)
        return SK_OK;
    char *code;
    SK_TRY(sk_compilation_finish(&kernel->compilation, cancel, &code, error));
    module *fresh = calloc(1, sizeof *fresh);
    sk_status status = fresh && (fresh->source = strdup(source)) ? load(fresh, device, code, error)
                                                                 : sk_fail_host_memory(error, "a kernel");
    free(code);
    if (fresh && status == SK_OK) {
        fresh->ordinal = device->ordinal;
        kernel->module = claim(device, source, fresh);
    }
    if (fresh && kernel->module != fresh)
        destroy(fresh);
    for (module *surplus; status == SK_OK && (surplus = take_surplus(device));)
        destroy(surplus);
    return status;
}

void sk_gpu_kernel_release(sk_gpu_kernel *kernel) {
    sk_compilation_abandon(&kernel->compilation);
    pthread_mutex_lock(&lock);
    if (kernel->module)
        kernel->module->users--;
    pthread_mutex_unlock(&lock);
    kernel->module = NULL;
}
