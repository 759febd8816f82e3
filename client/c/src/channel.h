/* One connection that carries a request and then its reply. It never reconnects or resends: exchange.c does.
 * After any failure it is only fit to be closed. */
#ifndef SPIKED_CLIENT_CHANNEL_H
#define SPIKED_CLIENT_CHANNEL_H

#include "channel_socket.h"

enum {
    CHANNEL_HEADROOM = 16,  /* free bytes before a request, for the channel's framing */
    CHANNEL_OPEN_MS = 10000 /* how long a server may take to greet */
};

typedef struct channel channel;

/* Connects to the options' address. With `check_owner`, only a trusted user may be serving it. */
spiked_status channel_open(const wait_limit *wait, bool check_owner, channel **opened);

/* A failure means that the server has not got the request. */
spiked_status channel_send(channel *self, uint8_t *request, size_t bytes, const wait_limit *wait);

/* The reply lasts until the next receive. */
spiked_status channel_receive(channel *self, spiked_array *reply, const wait_limit *wait);

/* Whether the peer has hung up since the last reply. */
bool channel_lost(const channel *self);
void channel_close(channel *self);

#endif
