/* The process: it owns the loop, the server, and the handles that tell it to stop. */
#include "daemon/server/doctor.h"
#include "daemon/server/server.h"

#include <malloc.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define WORKER_THREADS "32"

/* Freed buffers are kept for the next reply, whichever thread makes it, because faulting in fresh pages costs
 * more than filling them: in a virtual machine, many times more. */
static void keep_freed_memory(void) {
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_TRIM_THRESHOLD, 64 * MIB);
    mallopt(M_ARENA_MAX, 1);
}

/* A GPU finishes its work so soon that even the first replies should find their pages ready. */
static void warm_heap(void) {
    enum { BLOCKS = 12, BLOCK_BYTES = 16 * MIB };
    mallopt(M_TRIM_THRESHOLD, 2 * BLOCKS * BLOCK_BYTES);
    void *blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++)
        if ((blocks[i] = malloc(BLOCK_BYTES)))
            explicit_bzero(blocks[i], BLOCK_BYTES);
    for (size_t i = 0; i < BLOCKS; i++)
        free(blocks[i]);
}

/* Each connection takes a descriptor, and the usual soft limit is too low for a lab's. */
static void allow_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void on_signal(uv_signal_t *handle, int number) {
    log_info("stopping", log_text("signal", number == SIGINT ? "SIGINT" : "SIGTERM"));
    server_stop(handle->data);
}

static void on_stdin(uv_poll_t *handle, int status, int events) {
    (void)events;
    char ignored[256];
    if (status == 0 && read(STDIN_FILENO, ignored, sizeof ignored) > 0)
        return;
    uv_poll_stop(handle);
    log_info("stopping, because standard input has closed");
    server_stop(handle->data);
}

/* These handles do not keep the loop running: it ends when the server has closed its own. */
static void watch_signal(uv_signal_t *handle, struct server *server, int number) {
    uv_signal_init(uv_default_loop(), handle);
    handle->data = server;
    uv_signal_start(handle, on_signal, number);
    uv_unref((uv_handle_t *)handle);
}

static bool watch_stdin(uv_poll_t *handle, struct server *server, struct fault *why) {
    if (uv_poll_init(uv_default_loop(), handle, STDIN_FILENO) != 0)
        return fail(why, FAULT_INVALID, "--exit-with-stdin needs a pipe or a terminal as standard input");
    handle->data = server;
    uv_poll_start(handle, UV_READABLE | UV_DISCONNECT, on_stdin);
    uv_unref((uv_handle_t *)handle);
    return true;
}

static void close_handle(uv_handle_t *handle, void *unused) {
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

int main(int argc, char **argv) {
    int status = EXIT_SUCCESS;
    daemon_config *config = config_from_command_line(argc, argv, &status);
    if (!config)
        return status;
    signal(SIGCHLD, SIG_DFL); /* if a launcher ignored it, the kernel compiler's failures would be lost */
    if (config->doctor) {
        status = doctor_report(config) ? EXIT_SUCCESS : EXIT_FAILURE;
        config_free(config);
        return status;
    }
    if (sodium_init() < 0) {
        log_error("libsodium could not start");
        return EXIT_FAILURE;
    }
    signal(SIGPIPE, SIG_IGN);
    setenv("UV_THREADPOOL_SIZE", WORKER_THREADS, 1);
    keep_freed_memory();
    allow_descriptors();

    uv_loop_t *loop = uv_default_loop();
    static struct server server;
    uv_signal_t terminate, interrupt;
    uv_poll_t input;
    watch_signal(&terminate, &server, SIGTERM);
    watch_signal(&interrupt, &server, SIGINT);

    struct fault why = {0};
    if (!server_start(&server, config, &why) ||
        (config->exit_with_stdin && !watch_stdin(&input, &server, &why))) {
        log_error("cannot start", log_text("reason", why.message));
        server_stop(&server);
    } else if (server.scheduler.on_gpu) {
        warm_heap();
    }
    uv_run(loop, UV_RUN_DEFAULT);
    server_free(&server);

    uv_walk(loop, close_handle, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
    return failed(&why) || server.storage.unsaved ? EXIT_FAILURE : EXIT_SUCCESS;
}
