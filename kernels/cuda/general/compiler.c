/* The parent's side. */
#include "kernels/cuda/general/compiler.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "kernels/base/backend.h"

/* So any program with the engine in it can be the child, and no second file must be installed or found. */
__attribute__((constructor)) static void become_the_compiler_if_asked(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[0], SK_COMPILER_NAME) == 0)
        _exit(sk_compiler_main(argv[1]));
}

char *sk_read_whole(int file) {
    struct stat about;
    char *bytes = fstat(file, &about) == 0 ? calloc((size_t)about.st_size + 1, 1) : NULL;
    if (bytes && pread(file, bytes, (size_t)about.st_size, 0) == about.st_size)
        return bytes;
    free(bytes);
    return NULL;
}

/* Returns an errno. The child has a process group of its own, so that Ctrl-C reaches only the parent. */
static int spawn(pid_t *child, int input, int output, uint32_t architecture) {
    char name[] = SK_COMPILER_NAME, number[16];
    snprintf(number, sizeof number, "%u", architecture);
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    int failure = posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    if (!failure)
        failure = posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    if (!failure)
        failure = posix_spawn(child, "/proc/self/exe", &files, &attributes, (char *[]){name, number, NULL},
                              environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

sk_status sk_compilation_start(sk_compilation *compilation, const char *source, uint32_t architecture,
                               sk_error *error) {
    int input = memfd_create("source", MFD_CLOEXEC), output = memfd_create("code", MFD_CLOEXEC);
    pid_t child = 0;
    int failure = input < 0 || output < 0 || dprintf(input, "%s", source) < 0
                      ? errno
                      : spawn(&child, input, output, architecture);
    if (input >= 0)
        close(input);
    if (!failure) {
        *compilation =
            (sk_compilation){child, output, sk_now_ns() + SK_COMPILER_SECONDS * UINT64_C(1000000000)};
        return SK_OK;
    }
    if (output >= 0)
        close(output);
    char cause[128];
    return sk_fail(error, SK_NO_MEMORY, "the kernel's compiler cannot be started: %s",
                   strerror_r(failure, cause, sizeof cause));
}

static sk_status await_child(const sk_compilation *compilation, const sk_cancel *cancel, int *status,
                             sk_error *error) {
    while (waitpid(compilation->child, status, WNOHANG) == 0) {
        SK_TRY(sk_check_cancel(cancel, error));
        if (sk_now_ns() > compilation->deadline_ns)
            return sk_fail(error, SK_LIMIT, "compiling the description's kernel took over the limit of %d s",
                           SK_COMPILER_SECONDS);
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return SK_OK;
}

static sk_status explain(int status, const char *output, sk_error *error) {
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    if (code == SK_COMPILER_UNUSABLE)
        return sk_fail(error, SK_DEVICE_UNUSABLE, "%.250s", output);
    if (code == SK_COMPILER_REFUSED)
        return sk_fail(error, SK_INVALID, "NVRTC refused the description's kernel: %.200s", output);
    return sk_fail(error, SK_LIMIT,
                   "the kernel's compiler ended early (%s %d); it is limited to %d s and %d GiB of memory",
                   code < 0 ? "signal" : "status", code < 0 ? WTERMSIG(status) : code, SK_COMPILER_SECONDS,
                   (int)(SK_COMPILER_BYTES >> 30));
}

sk_status sk_compilation_finish(sk_compilation *compilation, const sk_cancel *cancel, char **code,
                                sk_error *error) {
    int status = 0;
    if (await_child(compilation, cancel, &status, error) != SK_OK) {
        sk_compilation_abandon(compilation);
        return error->status;
    }
    char *output = sk_read_whole(compilation->output);
    close(compilation->output);
    *compilation = (sk_compilation){0};
    if (!output)
        return sk_fail_host_memory(error, "a kernel's code");
    if (status == 0) {
        *code = output;
        return SK_OK;
    }
    explain(status, output, error);
    free(output);
    return error->status;
}

void sk_compilation_abandon(sk_compilation *compilation) {
    if (!compilation->child)
        return;
    kill(compilation->child, SIGKILL);
    while (waitpid(compilation->child, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(compilation->output);
    *compilation = (sk_compilation){0};
}
