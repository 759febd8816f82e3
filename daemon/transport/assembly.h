/* A request that is arriving in pieces. Its connection owns it, and its sender is charged for it. */
#ifndef SPIKED_DAEMON_TRANSPORT_ASSEMBLY_H
#define SPIKED_DAEMON_TRANSPORT_ASSEMBLY_H

#include "daemon/base/arena.h"
#include "daemon/base/message.h"

#include <nng/nng.h>

/* A zeroed one is empty. */
struct assembly {
    nng_msg *request;
    size_t filled;
    sk_account *payer;
};

bool assembly_add(struct assembly *assembly, const PB(Piece) *piece, sk_account *payer, struct fault *why);

/* The request, no longer charged, if it is whole; otherwise NULL. */
nng_msg *assembly_take(struct assembly *assembly);

void assembly_drop(struct assembly *assembly);

#endif
