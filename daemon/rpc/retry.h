/* Requests that change something run once. Each user has a bounded cache of its clients' latest replies. */
#ifndef SPIKED_DAEMON_RPC_RETRY_H
#define SPIKED_DAEMON_RPC_RETRY_H

#include "daemon/rpc/call.h"

/* True if the request has been seen before, and has now been answered or attached to the original. */
bool retry_intercept(struct call *call);

/* Notes that the call is running, then its reply. */
void retry_begin(struct call *call);
void retry_end(struct call *call, size_t reply_bytes);

#endif
