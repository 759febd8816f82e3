/* A dossier: what the state folder holds of one graph, network or job, in files named ID.SUFFIX.
 *
 * It belongs to its object, until that is erased. Its chores run one at a time, in the order they were asked
 * for, and only the running one changes it: on the loop, as it ends. */
#ifndef SPIKED_DAEMON_STORAGE_DOSSIER_H
#define SPIKED_DAEMON_STORAGE_DOSSIER_H

#include "daemon/network/hold.h"
#include "daemon/storage/document.h"
#include "daemon/storage/storage.h"

#define MAX_SNAPSHOTS 1024 /* labelled ones, of one network */

#define SUFFIX_PREVIOUS "previous" /* a network's snapshot before the latest */
#define SUFFIX_SNAPSHOT "snapshot" /* after a hash of the label */
#define SUFFIX_GRANTS "grants"
#define SUFFIX_CRASHES "crashes"
#define SUFFIX_DELETED "deleted" /* all files of this id are to go */

#define TOKEN_FILE_PREFIX "token-"

typedef struct {
    char text[80];
} file_name;

struct snapshot {
    char label[MAX_NAME_BYTES + 1];
    uint64_t step, bytes, unix_time_ms;
};

struct dossier {
    struct storage *storage;
    struct tenant *owner;
    uint64_t id;
    enum kind kind;
    struct link chores;
    bool erased;

    struct snapshot latest; /* the object's main file, whatever its kind */
    uint64_t previous_bytes, grants_bytes;
    struct snapshot *labelled;
    size_t labelled_count, labelled_capacity;
    uint64_t saved_version;
    uint32_t crashes;
};

/* One piece of disk work. It holds a reference to the object. */
struct chore {
    struct link link;
    struct dossier *dossier;
    struct object *object;
    void (*begin)(struct chore *chore);
    struct fault *why;
    callback done;
    void *context;

    struct arena *arena;
    struct document document;
    struct hold hold;
    uint64_t version;
    const char *label;   /* lasts until `done` */
    bool exempt;         /* from the disk quota */
    uint64_t written[2]; /* bytes of the files that it has put in place */
};

struct dossier *dossier_new(struct storage *storage, struct object *object);
void dossier_free(struct dossier *dossier); /* and refunds its files */

file_name name_of(uint64_t id, const char *suffix);
file_name token_file_name(const char *id);
file_name snapshot_name(const struct dossier *dossier, const char *label); /* the main file, for "" */

/* The latest for "". NULL, with a fault unless `why` is NULL, if there is none. */
struct snapshot *dossier_snapshot(struct dossier *dossier, const char *label, struct fault *why);
struct snapshot *dossier_add_snapshot(struct dossier *dossier, const char *label);

/* Counts bytes as the owner's, whatever the quota. */
void dossier_force_charge(const struct dossier *dossier, uint64_t bytes);

/* Copies and queues the chore, of which `object`, `begin`, `why` and `done` must be set. */
void chore_submit(const struct chore *given);
void chore_work(struct chore *chore, callback run, callback then);
void chore_finish(void *context); /* the context is the chore */

/* ---- The chores (save.c, erase.c) ---- */

void save_object(struct chore *chore); /* also under the label, if there is one */
void save_grants(struct chore *chore);
void erase_object(struct chore *chore);
void erase_snapshot(struct chore *chore);

/* The version that a save would store now. Graphs have only one. */
uint64_t object_version(const struct object *object);

#endif
