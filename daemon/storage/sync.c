/* Writes networks' changes to their journals, and gets the journals to the disk.
 *
 * A record is safe from a killed daemon as soon as it is written. Twice a second the files that have grown
 * are synced, which makes it safe from a power cut. */
#include "daemon/codec/change.h"
#include "daemon/storage/files.h"
#include "daemon/storage/folder.h"

#include <stdlib.h>
#include <sys/param.h>

enum { SYNC_MS = 400, SYNCS_AT_ONCE = 8 };
#define CHECKPOINT_BYTES \
    (256 * MIB) /* a journal that grows by this, and by twice its checkpoint, gets a new one */

bool network_journal(struct network *network, const struct changes *changes, uint64_t reached,
                     struct fault *why) {
    struct files *files = network->object.files;
    struct arena *arena = arena_new(NULL);
    PB(JournalRecord) record = SPIKED__V1__JOURNAL_RECORD__INIT;
    record.step = network->step;
    record.reached = reached;
    PB_LIST(arena, &record, changes, changes ? changes->count : 0);
    for (size_t i = 0; i < record.n_changes; i++)
        record.changes[i] = change_encode(arena, network->graph, changes->at[i]);
    bool written = journal_append(&files->journal, &record, why);
    arena_release(arena);
    if (written)
        network->journaled_step = reached;
    if (files->storage->folder >= 0 && !atomic_exchange(&files->journal.dirty, true))
        uv_async_send(&files->storage->journal_written);
    return written;
}

void network_retract(struct network *network) {
    journal_retract(&network->object.files->journal);
    network->object.files->journal.dirty = true;
}

/* ---- Syncing ---- */

struct sync {
    struct files *files;
    struct file_name name;
    bool is_new, is_current;
    int failure;
};

static void start_timer(struct storage *storage) {
    if (storage->sync_timer && !timer_running(storage->sync_timer))
        timer_start(storage->sync_timer, SYNC_MS);
}

static void sync_file(void *context) {
    struct sync *sync = context;
    sync->failure = folder_sync(sync->files->storage->folder, sync->name.text, sync->is_new);
}

static void on_synced(void *context) {
    struct sync *sync = context;
    struct files *files = sync->files;
    struct fault why;
    if (!disk_ok(sync->failure, "sync", sync->name.text, &why)) {
        files->storage->failures++;
        files->journal.broken = true;
        log_error("storage failed", log_count("id", files->object->id), log_text("cause", why.message));
        start_timer(files->storage);
    }
    files->journal.syncing &= !sync->is_current;
    object_release(files->object);
    free(sync);
}

static void start_sync(struct files *files, bool is_current) {
    struct journal *journal = &files->journal;
    struct sync *sync = new_record(sizeof *sync);
    *sync = (struct sync){files, numbered_name(journal->id, journal->number, SUFFIX_JOURNAL),
                          journal->synced_number != journal->number, is_current, 0};
    journal->syncing |= is_current;
    if (journal->bytes)
        journal->synced_number = journal->number;
    object_retain(files->object);
    work_start(&files->storage->syncs, EFFORT_BRIEF, sync_file, on_synced, sync);
}

void journal_turn(struct network *network, uint64_t number, uint64_t recording) {
    struct files *files = network->object.files;
    if (files->storage->folder >= 0 && atomic_exchange(&files->journal.dirty, false))
        start_sync(files, false);
    journal_begin_file(&files->journal, number, recording);
    network->journaled_step = network->step;
}

static bool needs_checkpoint(const struct files *files) {
    const struct journal *journal = &files->journal;
    return journal->broken || journal->bytes > MAX(CHECKPOINT_BYTES, 2 * files->main_bytes);
}

/* True if it must be looked at again. An idle network's file is closed, since there may be very many. */
static bool attend(struct network *network) {
    struct files *files = network->object.files;
    struct journal *journal = &files->journal;
    bool in_use = network->holder || network->busy, was_dirty = journal->dirty;
    if (!journal->syncing && atomic_exchange(&journal->dirty, false))
        start_sync(files, true);
    else if (!in_use && !was_dirty)
        journal_close_file(journal);
    if (needs_checkpoint(files) && !files->saving.taken && !network->object.registry->stopping)
        checkpoint_save(network, true, storage_task(&network->object, NULL));
    return was_dirty || (in_use && journal->bytes) || journal->broken;
}

void syncs_run(void *context) {
    struct storage *storage = context;
    const struct shelf *shelf = &storage->registry->shelves[KIND_NETWORK];
    bool again = false;
    for (size_t i = 0; storage->folder >= 0 && i < shelf->count; i++) {
        struct network *network = (struct network *)shelf->objects[i];
        if (network->journaled && !network->replaying)
            again |= attend(network);
    }
    if (again)
        start_timer(storage);
}

static void on_written(uv_async_t *handle) {
    start_timer(handle->data);
}

void syncs_open(struct storage *storage) {
    work_queue_init(&storage->syncs, SYNCS_AT_ONCE);
    storage->sync_timer = timer_new(syncs_run, storage);
    uv_async_init(uv_default_loop(), &storage->journal_written, on_written);
    storage->journal_written.data = storage;
}
