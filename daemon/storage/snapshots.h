/* Reading a saved snapshot of the network that a call names. */
#ifndef SPIKED_DAEMON_STORAGE_SNAPSHOTS_H
#define SPIKED_DAEMON_STORAGE_SNAPSHOTS_H

#include "daemon/rpc/call.h"
#include "daemon/storage/dossier.h"

struct snapshot_source {
    int folder;
    file_name name;
};

/* Where it is, in the call's scratch; NULL, with the call's fault, if there is none. */
struct snapshot_source *snapshot_locate(struct call *call, const char *label);

/* Blocks. Files are replaced whole, so it needs no turn among the chores. */
bool snapshot_read(struct arena *arena, const struct snapshot_source *source, struct document *document,
                   struct fault *why);

#endif
