/* A network's timeline. It belongs to the TraceTimeline call that waits for it; with none, these do nothing.
 */
#ifndef SPIKED_DAEMON_NETWORK_TIMELINE_H
#define SPIKED_DAEMON_NETWORK_TIMELINE_H

#include "daemon/network/network.h"

/* One of the daemon's own spans, which ends now. `name` is a string constant. */
void timeline_note(struct network *network, const char *name, uint64_t begin_ns);
void timeline_note_slice(struct network *network, const sk_result *result);
void timeline_end(struct network *network);

#endif
