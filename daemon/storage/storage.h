/* Storage: keeps the registry's graphs, networks and jobs, and users' tokens, in the state folder.
 *
 * It belongs to the event loop, and its disk work runs on workers, but for the first loading and short writes
 * to a journal. With no state folder it keeps only recordings, in memory. */
#ifndef SPIKED_DAEMON_STORAGE_STORAGE_H
#define SPIKED_DAEMON_STORAGE_STORAGE_H

#include "daemon/objects/network.h"

#include <pthread.h>

struct storage {
    struct store store;
    struct registry *registry;
    int folder; /* -1 for none */
    bool loaded;
    void (*progress)(void); /* called as each piece of starting or stopping is done */
    size_t tasks;           /* of its own */
    _Atomic uint64_t files_written, bytes_written;
    uint64_t failures;

    pthread_mutex_t lock; /* of the next three */
    char **set_aside;     /* "FILE: CAUSE" */
    _Atomic size_t set_aside_count;
    size_t set_aside_capacity;

    /* A sweep saves all that has changed, one object at a time. */
    struct timer *sweep_timer;
    uint64_t sweep_seconds;
    bool sweeping, last_sweep;
    bool unsaved; /* the last sweep has failed to save something */
    enum kind sweep_kind;
    uint64_t sweep_id;

    uv_async_t journal_written;
    struct timer *sync_timer;
    struct work_queue syncs;
    uint64_t replayed_id; /* networks up to this one have had their turn to replay */
};

/* Blocks. Opens the config's state folder, if it has one, and loads what is there into the registry. The
 * storage is zeroed, and must be closed even if this fails. */
bool storage_open(struct storage *storage, struct registry *registry, void (*progress)(void),
                  struct fault *why);

/* Once the server is serving: replays journals, and sets jobs going. */
void storage_resume(struct storage *storage);
void storage_reconfigure(struct storage *storage);

/* Each file that was set aside since the start, with the cause. */
char **storage_list_set_aside(struct storage *storage, struct arena *arena, size_t *count);

/* Blocks. Notes that the device failed under this object. */
void storage_blame(struct storage *storage, struct object *culprit);

/* To stop: once nothing runs and it has no tasks, save what has changed, unless the device has failed. Once
 * it has no tasks again, close it. Free it when the objects have gone. */
void storage_save_all(struct storage *storage);
void storage_close(struct storage *storage);
void storage_free(struct storage *storage);

/* ---- Operations on a network ---- */

/* replay.c. Ends once the network is where it was before the restart. Only a deletion need not wait for it.
 */
void network_replay(struct network *network, struct task *task);

#define MAX_SNAPSHOTS 1024

struct saved {
    char label[MAX_NAME_BYTES + 1];
    uint64_t step, bytes, unix_time_ms;
};

/* snapshots.c. No label stands for the snapshot that has none, or else the newest. To restore, the task holds
 * the network. */
void snapshot_save(struct network *network, const char *label, struct saved *saved, struct task *task);
void snapshot_restore(struct network *network, const char *label, struct task *task);
void snapshot_delete(struct network *network, const char *label, struct task *task);
struct saved *snapshots_list(struct arena *arena, const struct network *network, size_t *count);

/* recording.c. The task holds the network. */
void recording_start(struct network *network, struct task *task);
bool recording_stop(struct network *network, struct fault *why);

/* ---- Tokens (tokens.c) ---- */

/* The first fills in the secret, and a copy of the token that points into the task's arena. */
void token_issue(struct storage *storage, const char *user, const char *label, char *secret, token *issued,
                 struct task *task);
void token_revoke(struct storage *storage, const token *token, struct task *task);

#endif
