/* Connected sockets, and waits on them that can be given up.
 *
 * A socket blocks for at most CHANNEL_TICK_MS at a time, and then fails with EAGAIN. */
#ifndef SPIKED_CLIENT_CHANNEL_SOCKET_H
#define SPIKED_CLIENT_CHANNEL_SOCKET_H

#include "spiked.h"

#include <time.h>

enum { CHANNEL_TICK_MS = 100 }; /* how often a wait asks whether to go on */

/* When to stop waiting: at the deadline unless it is 0, or when the options' `waiting` says so. */
typedef struct {
    const spiked_options *options;
    uint64_t deadline_ns;
} wait_limit;

/* SPIKED_OK to go on waiting, or SPIKED_GAVE_UP. */
spiked_status wait_limit_check(const wait_limit *self);

/* What to do about errno after a call on a socket has failed: SPIKED_OK means try again. */
spiked_status socket_retry(const wait_limit *wait);

static inline uint64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* These two leave a socket, or -1, for the caller to close even if they fail. */
spiked_status socket_connect_ipc(const char *path, const wait_limit *wait, int *connected);
spiked_status socket_connect_tcp(const char *host, const char *port, const wait_limit *wait, int *connected);

spiked_status socket_send_all(int socket, const void *data, size_t bytes, const wait_limit *wait);

#endif
