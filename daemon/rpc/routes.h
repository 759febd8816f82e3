/* The table of calls: for each, what it names, who may make it, and how it is run. */
#ifndef SPIKED_DAEMON_RPC_ROUTES_H
#define SPIKED_DAEMON_RPC_ROUTES_H

#include "daemon/rpc/call.h"

enum route_flags {
    ROUTE_ONCE = 1,     /* it changes something, so a repeated request gets the first reply */
    ROUTE_RELIEF = 2,   /* it frees something, so the quota of queued requests does not apply */
    ROUTE_OPTIONAL = 4, /* an id of 0 names nothing */
};

struct route {
    call_step handle;
    enum kind kind;    /* of the object it names */
    const char *field; /* the Ref or id that names it; NULL if the argument is itself a Ref */
    enum access access;
    unsigned flags;
    unsigned hold; /* hold_flags: the handler runs once it has the network to itself */
};

const struct route *route_find(PB(Request__CallCase) number); /* NULL if there is none */

/* The transport's receiver; the context is the server. */
void rpc_receive(void *context, struct exchange *exchange);

#endif
