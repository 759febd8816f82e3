/* Networks: how they are described, and how their snapshots are stored. */
#ifndef SPIKED_DAEMON_CODEC_NETWORK_H
#define SPIKED_DAEMON_CODEC_NETWORK_H

#include "daemon/codec/change.h"
#include "daemon/objects/snapshot.h"

/* For changes to this network, which the caller has to itself. */
struct decoder network_decoder(const struct network *network, struct fault *why);

PB(NetworkInfo) *network_encode(struct arena *arena, const struct network *network);
PB(LearningInfo) *learning_info_encode(struct arena *arena, const struct network_status *status);
PB(ClockInfo) *clock_info_encode(struct arena *arena, const struct clock *clock); /* accepts NULL */

/* These block. The first copies all that it needs, charged to `owner`, or keeps `source`, which may be NULL
 * or the charged arena that holds the message. The second points into the snapshot.
 */
struct snapshot *snapshot_decode(struct arena *arena, const struct graph *graph, struct user *owner,
                                 const PB(StoredNetwork) *message, struct arena *source, bool stored,
                                 struct fault *why);
PB(StoredNetwork) *snapshot_encode(struct arena *arena, const struct graph *graph,
                                   const struct snapshot *snapshot, struct fault *why);

/* The same form for a network that is to be made. It points into the request. */
PB(StoredNetwork) *first_snapshot(struct arena *arena, const struct graph *graph,
                                  const PB(CreateNetwork) *request);

#endif
