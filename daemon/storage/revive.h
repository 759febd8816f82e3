/* From documents, which may hold anything, to objects. It blocks, so it is for before the server listens.
 *
 * Each returns an object that is listed and visible, and whose only reference is the registry's. */
#ifndef SPIKED_DAEMON_STORAGE_REVIVE_H
#define SPIKED_DAEMON_STORAGE_REVIVE_H

#include "daemon/server/server.h"
#include "daemon/storage/document.h"

struct object *revive_graph(struct server *server, const struct document *document, struct fault *why);
struct object *revive_network(struct server *server, const struct document *document, struct fault *why);
struct object *revive_job(struct server *server, const struct document *document,
                          struct fault *why); /* not running */

bool revive_grants(struct object *object, const PB(StoredGrants) *stored, struct fault *why);
bool revive_token(struct server *server, const PB(StoredToken) *stored, struct fault *why);

#endif
