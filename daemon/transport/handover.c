#include "daemon/transport/handover.h"

#include "daemon/base/arena.h"
#include "daemon/base/limits.h"
#include "daemon/transport/listen.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* nng leaks a socket whose greeting arrives just as its listener closes, so that waits until well after. */
enum { CLOSE_AFTER_MS = 1000 };

static void close_oldest(struct handovers *all) {
    struct handover *oldest = CONTAINER_OF(list_shift(&all->ended), struct handover, link);
    nng_listener_close(oldest->listener);
    free(oldest);
}

static void schedule_closing(struct handovers *all) {
    if (list_empty(&all->ended))
        return;
    uint64_t age_ms = (now_ns() - CONTAINER_OF(all->ended.next, struct handover, link)->ended_ns) / NS_PER_MS;
    timer_start(all->timer, age_ms < CLOSE_AFTER_MS ? CLOSE_AFTER_MS - age_ms : 0);
}

/* One for each turn of the loop, since closing waits for nng's threads. */
static void on_timer(void *all) {
    close_oldest(all);
    schedule_closing(all);
}

void handovers_init(struct handovers *all, nng_socket owner) {
    *all = (struct handovers){.owner = owner, .timer = timer_new(on_timer, all)};
    list_init(&all->ended);
}

void handovers_close(struct handovers *all) {
    while (!list_empty(&all->ended))
        close_oldest(all);
    timer_free(all->timer);
}

struct handover *handover_begin(struct handovers *all, int socket) {
    nng_listener listener = NNG_LISTENER_INITIALIZER;
    int duplicate = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (duplicate >= 0 && nng_listener_create(&listener, all->owner, "socket://") == 0 &&
        nng_listener_set_size(listener, NNG_OPT_RECVMAXSZ, MAX_NETWORK_MESSAGE_BYTES + NNG_HEADER_BYTES) ==
            0 &&
        nng_listener_start(listener, 0) == 0 &&
        nng_listener_set_int(listener, NNG_OPT_SOCKET_FD, socket) == 0) {
        struct handover *handover = new_record(sizeof *handover);
        *handover = (struct handover){.listener = listener, .socket = duplicate};
        return handover;
    }
    nng_listener_close(listener);
    if (duplicate >= 0)
        close(duplicate);
    close(socket);
    return NULL;
}

void handover_has_pipe(struct handover *handover) {
    close(handover->socket);
    handover->socket = -1;
}

void handover_end(struct handovers *all, struct handover *handover) {
    if (handover->socket >= 0) {
        shutdown(handover->socket, SHUT_RDWR);
        close(handover->socket);
    }
    handover->ended_ns = now_ns();
    list_append(&all->ended, &handover->link);
    schedule_closing(all);
}
