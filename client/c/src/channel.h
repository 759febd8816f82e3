/* One connection that carries a request and then its reply. It never reconnects or resends: exchange.c does.
 * After any failure it is only fit to be closed. */
#ifndef SPIKED_CLIENT_CHANNEL_H
#define SPIKED_CLIENT_CHANNEL_H

#include "spiked.h"

#include <time.h>

enum {
    CHANNEL_HEADROOM = 16,  /* free bytes before a request, for the channel's framing */
    CHANNEL_TICK_MS = 100,  /* how often a waiting channel asks whether to go on */
    CHANNEL_OPEN_MS = 10000 /* how long a server may take to greet */
};

/* A zero deadline is none. */
typedef struct {
    const spiked_options *options;
    uint64_t deadline_ns;
} patience;

/* SPIKED_OK to go on waiting, or SPIKED_GAVE_UP. */
spiked_status patience_check(const patience *self);

static inline uint64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

typedef struct channel channel;
struct channel {
    /* A failure means that the server has not got the request. */
    spiked_status (*send)(channel *self, uint8_t *request, size_t bytes, const patience *wait);
    /* The reply lasts until the next receive. */
    spiked_status (*receive)(channel *self, spiked_array *reply, const patience *wait);
    /* Whether the peer has hung up since the last reply. */
    bool (*lost)(channel *self);
    void (*close)(channel *self);
};

/* nng's wire format on a plain ipc or tcp socket, which spares the two thread switches of nng's client. */
spiked_status plain_channel_open(const patience *wait, channel **opened);
spiked_status library_channel_open(const patience *wait, channel **opened);

#endif
