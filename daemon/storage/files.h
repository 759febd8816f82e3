/* What the state folder holds of one graph, network or job, in files named ID.SUFFIX.
 *
 * It belongs to its object. A task that changes the files does so inside the `disk` gate. One that also needs
 * the network holds that first. */
#ifndef SPIKED_DAEMON_STORAGE_FILES_H
#define SPIKED_DAEMON_STORAGE_FILES_H

#include "daemon/storage/document.h"
#include "daemon/storage/journal.h"
#include "daemon/storage/storage.h"

#define CRASH_LIMIT 2 /* failures of the device under one object, after which it is not run again */

#define SUFFIX_PREVIOUS "previous"   /* a network's checkpoint before the latest */
#define SUFFIX_SNAPSHOT "snapshot"   /* after a hash of the label */
#define SUFFIX_RECORDING "recording" /* after the number of its first journal file */
#define SUFFIX_GRANTS "grants"
#define SUFFIX_CRASHES "crashes"
#define SUFFIX_DELETED "deleted" /* all files of this id are to go */
#define TOKEN_FILE_PREFIX "token-"

struct files {
    struct storage *storage;
    struct object *object;
    struct gate disk;
    bool erased, grants_stale;
    uint64_t main_bytes, grants_bytes; /* the main file is named after the object's kind */
    uint64_t saved_version;
    uint32_t crashes;

    /* A network's main file is its latest checkpoint: a snapshot that its journal goes on from. */
    struct gate saving; /* so that it is captured once at a time */
    uint64_t previous_bytes, main_journal, previous_journal;
    struct saved *snapshots;
    size_t snapshot_count, snapshot_capacity;
    struct journal journal;
    struct replay *replay; /* until it has caught up */

    uint64_t recording, recording_bytes; /* the latest, on or not: its number, or 0; the size of its start */
    uint8_t *recording_start;            /* with no folder; from malloc */
};

static inline struct storage *storage_of(const struct object *object) {
    return CONTAINER_OF(object->registry->store, struct storage, store);
}

struct files *files_new(struct object *object);
void files_refund(struct files *files);
void files_free(struct object *object);

struct file_name main_name(const struct files *files);
struct file_name snapshot_name(const struct files *files, const char *label);
struct file_name token_name(const char *id);

struct saved *files_snapshot(const struct files *files, const char *label); /* exactly that one, or NULL */
struct saved *files_add_snapshot(struct files *files, const char *label);

/* An operation: enters the disk gate, and has the next task_end leave it again. It calls `then` unless the
 * files have been erased. With `release`, the task lets go of its network once it is in line. */
void files_enter(struct files *files, struct task *task, bool release, callback then, void *context);

PB(FileEntry) *files_entry(struct arena *arena, const struct files *files);

struct writing {
    struct file_name name;
    uint64_t displaced;  /* the bytes that it frees */
    const char *keep_as; /* see folder_write */
    bool exempt;         /* from the disk quota */
};

/* These block. The first gives the size of the file, or 0. */
uint64_t files_write(struct files *files, const struct document *document, struct writing writing,
                     struct fault *why);
int storage_set_aside(struct storage *storage, const char *name, const char *cause, bool keep);

/* A task of the storage's own, which keeps the object and logs its own failure. `then` may be NULL. */
struct task *storage_task(struct object *object, void (*then)(struct storage *storage, bool failed));

/* ---- save.c ---- */

/* Operations. An automatic save is exempt from the quota: work is never lost for the sake of a limit. */
void object_create(struct object *object, struct task *task);
void object_save(struct object *object, struct task *task);
void grants_save(struct object *object, bool narrower, struct task *task);
void job_save_ended(struct object *job, struct object *graph);

/* ---- erase.c ---- */

void object_erase(struct object *object, bool set_aside, struct task *task);

/* An operation, inside the gate. Removes the journal files that nothing needs, and the start of this
 * recording, unless that is 0. */
void files_prune(struct files *files, uint64_t stale_recording, struct task *task);

/* ---- snapshots.c ---- */

void checkpoint_save(struct network *network, bool exempt, struct task *task);

/* Blocks. The name is from snapshot_locate, which gives "" with a fault if there is no such snapshot. */
struct file_name snapshot_locate(const struct network *network, const char *label, struct fault *why);
bool snapshot_read(struct arena *arena, int folder, const char *name, struct document *document,
                   struct fault *why);

/* ---- recording.c ---- */

/* An operation that lets go of the held network: gives the start, with every change since as pending. */
void recording_read(struct network *network, PB(StoredNetwork) **stored, struct task *task);

/* ---- replay.c, sync.c, load.c, tokens.c ---- */

void replay_prepare(struct network *network);
void replay_free(struct replay *replay); /* accepts NULL */
void replays_continue(struct storage *storage, bool failed);

bool network_journal(struct network *network, const struct changes *changes, uint64_t reached,
                     struct fault *why);
void network_retract(struct network *network);
void journal_turn(struct network *network, uint64_t number,
                  uint64_t recording); /* to a new file; it is held */
void syncs_open(struct storage *storage);
void syncs_run(void *context); /* the storage */

bool storage_load(struct storage *storage, struct fault *why);
bool token_load(struct storage *storage, const PB(StoredToken) *stored, struct fault *why);

#endif
