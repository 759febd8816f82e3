/* Who a caller is, and what they may do. Every decision about access is made here. */
#ifndef SPIKED_DAEMON_RPC_ACCESS_H
#define SPIKED_DAEMON_RPC_ACCESS_H

#include "daemon/rpc/routes.h"

/* These fill in the call's fault if they fail. The first sets its user, and the second its object and access.
 */
bool access_authenticate(struct call *call);
bool access_authorise(struct call *call);

/* For an import: the graph that it names, or else one with this digest, that the caller may read. */
struct graph *access_import_graph(struct call *call, const char *digest);

/* For lists: the objects that the caller may read, and whether they may see what belongs to a user. */
struct object **access_list(struct call *call, enum kind kind, size_t *count);
bool access_speaks_for(const struct call *call, const char *user);
bool access_administers(const struct call *call);

/* Takes away whatever depended on access to the object that its grants no longer give. */
void access_review(struct object *object);

/* One of the several that a call names, if the caller has the access that its route needs. */
struct network *access_network(struct call *call, const PB(Ref) *ref);

#endif
