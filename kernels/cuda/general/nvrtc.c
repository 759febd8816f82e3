/* The child's side of a compilation. It ends the process straight after, so it frees nothing. */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kernels/cuda/general/compiler.h"

/* Made by the build, from the files that generated code includes. */
extern const char *const sk_gpu_header_names[], *const sk_gpu_header_texts[];
extern const int sk_gpu_header_count;

/* NVRTC's interface is declared here, so that building needs none of it. */
typedef struct nvrtc_program *program;
enum { NVRTC_OUT_OF_MEMORY = 1, NVRTC_INVALID_OPTION = 5 };

static struct {
    int (*Version)(int *major, int *minor);
    int (*CreateProgram)(program *made, const char *source, const char *name, int header_count,
                         const char *const *headers, const char *const *names);
    int (*CompileProgram)(program unit, int option_count, const char *const *options);
    int (*GetProgramLogSize)(program unit, size_t *size);
    int (*GetProgramLog)(program unit, char *log);
    int (*GetCUBINSize)(program unit, size_t *size);
    int (*GetCUBIN)(program unit, char *code);
    const char *path;
} nvrtc;

// NOLINTBEGIN(concurrency-mt-unsafe): the child has one thread

static void limit_resources(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    char pages[32] = "0"; /* a sanitizer has mapped terabytes by now */
    FILE *sizes = fopen("/proc/self/statm", "re");
    if (sizes && !fgets(pages, sizeof pages, sizes))
        pages[0] = 0;
    if (sizes)
        fclose(sizes);
    rlim_t bytes = strtoull(pages, NULL, 10) * (rlim_t)getpagesize() + SK_COMPILER_BYTES;
    setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes});
    setrlimit(RLIMIT_CPU, &(struct rlimit){SK_COMPILER_SECONDS, SK_COMPILER_SECONDS});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

static void *open_library(void) {
    static const char *const folders[] = {"", SK_NVRTC_FOLDER "/", "/usr/local/cuda/lib64/"};
    const char *given = getenv("SPIKED_NVRTC");
    if (given && *given)
        return dlopen(given, RTLD_LAZY);
    void *library = NULL;
    for (size_t k = 0; !library && k < SK_COUNT_OF(folders); k++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%slibnvrtc.so.%d%s", folders[k], CUDART_VERSION / 1000,
                 CUDART_VERSION < 12000 ? ".2" : "");
        library = dlopen(path, RTLD_LAZY);
    }
    return library;
}

#define FIND(name) (*(void **)&nvrtc.name = dlsym(library, "nvrtc" #name))

/* Returns a version such as 1209, or 0. */
static int load_nvrtc(void) {
    void *library = open_library();
    int major, minor;
    if (!library || !FIND(Version) || !FIND(CreateProgram) || !FIND(CompileProgram) ||
        !FIND(GetProgramLogSize) || !FIND(GetProgramLog) || !FIND(GetCUBINSize) || !FIND(GetCUBIN) ||
        nvrtc.Version(&major, &minor))
        return 0;
    /* NVRTC loads this by its bare name, which fails outside the loader's path unless it is already there. */
    Dl_info where;
    char own[PATH_MAX], path[PATH_MAX];
    if (dladdr(*(void **)&nvrtc.Version, &where)) {
        nvrtc.path = where.dli_fname;
        snprintf(own, sizeof own, "%s", where.dli_fname);
        snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", dirname(own), major, minor);
        dlopen(path, RTLD_LAZY);
    }
    return 100 * major + minor;
}

static int answer(int outcome, program unit, int (*measure)(program, size_t *), int (*get)(program, char *)) {
    size_t size;
    char *bytes = measure(unit, &size) == 0 ? malloc(size) : NULL;
    bool written = bytes && get(unit, bytes) == 0 && write(STDOUT_FILENO, bytes, size) == (ssize_t)size;
    free(bytes);
    return written ? outcome : SK_COMPILER_OUT_OF_MEMORY;
}

int sk_compiler_main(const char *architecture) {
    limit_resources();
    int version = load_nvrtc();
    if (!version) {
        const char *cause = dlerror();
        dprintf(STDOUT_FILENO,
                "descriptions need NVRTC %d on a GPU: install cuda-nvrtc or pip's spiked[cuda], or set "
                "SPIKED_NVRTC to the library's path (%s)",
                CUDART_VERSION / 1000, cause ? cause : "it gives no version");
        return SK_COMPILER_UNUSABLE;
    }
    char target[32], *source = sk_read_whole(STDIN_FILENO);
    if (source && !*source) {
        free(source);
        dprintf(STDOUT_FILENO, "%d.%d, in %s", version / 100, version % 100, nvrtc.path ? nvrtc.path : "?");
        return SK_COMPILED;
    }
    snprintf(target, sizeof target, "-arch=sm_%s", architecture);
    /* The last keeps NVRTC from starting the driver, to look in its cache. */
    const char *options[] = {target,
                             "-std=c++17",
                             "-default-device",
                             "--fmad=false",
                             "--prec-div=true",
                             "--prec-sqrt=true",
                             "--ftz=false",
                             "-w",
                             "-DUINT32_MAX=0xFFFFFFFFU",
                             "--no-cache"};
    program unit;
    int failure = source ? nvrtc.CreateProgram(&unit, source, "network.cu", sk_gpu_header_count,
                                               sk_gpu_header_texts, sk_gpu_header_names)
                         : NVRTC_OUT_OF_MEMORY;
    free(source);
    if (failure)
        return SK_COMPILER_OUT_OF_MEMORY;
    failure = nvrtc.CompileProgram(unit, (int)SK_COUNT_OF(options) - (version < 1209), options);
    if (failure == NVRTC_INVALID_OPTION) {
        dprintf(STDOUT_FILENO, "NVRTC %d.%d cannot compile for this GPU (sm_%s): install a later one",
                version / 100, version % 100, architecture);
        return SK_COMPILER_UNUSABLE;
    }
    return failure == NVRTC_OUT_OF_MEMORY ? SK_COMPILER_OUT_OF_MEMORY
           : failure ? answer(SK_COMPILER_REFUSED, unit, nvrtc.GetProgramLogSize, nvrtc.GetProgramLog)
                     : answer(SK_COMPILED, unit, nvrtc.GetCUBINSize, nvrtc.GetCUBIN);
}

// NOLINTEND(concurrency-mt-unsafe)
