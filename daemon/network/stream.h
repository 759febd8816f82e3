/* A network's side of its streams. A stream is an object of its own, which can outlive the network. */
#ifndef SPIKED_DAEMON_NETWORK_STREAM_H
#define SPIKED_DAEMON_NETWORK_STREAM_H

#include "daemon/network/run.h"

void streams_publish(struct network *network, const sk_result *result);

/* The bytes that every lossless stream still has room for. */
uint64_t streams_room(const struct network *network);

/* Whether the network must wait for a reader. If so, it is advanced again when that is over. */
bool streams_block(struct network *network);

void streams_regrant(struct network *network);
void streams_end(struct network *network);

#endif
