/* A network's stored snapshots: the checkpoints that a restart begins from, and those that its users saved.
 */
#include "daemon/codec/graph.h"
#include "daemon/codec/network.h"
#include "daemon/objects/clock.h"
#include "daemon/storage/files.h"
#include "daemon/storage/folder.h"

#include <stdio.h>
#include <string.h>

static struct files *files_of(const struct network *network, struct fault *why) {
    if (storage_of(&network->object)->folder >= 0)
        return network->object.files;
    fail(why, FAULT_STORAGE,
         "this server has no state folder: start it with --state, or export the network instead");
    return NULL;
}

static const struct saved *find(const struct files *files, const char *label) {
    const struct saved *found = files_snapshot(files, label), *newest = NULL;
    for (size_t i = 0; !found && !*label && i < files->snapshot_count; i++)
        if (!newest || files->snapshots[i].unix_time_ms >= newest->unix_time_ms)
            newest = &files->snapshots[i];
    return found ? found : newest;
}

struct saved *snapshots_list(struct arena *arena, const struct network *network, size_t *count) {
    const struct files *files = network->object.files;
    *count = 0;
    if (!files || !files->snapshot_count)
        return NULL;
    struct saved *list = arena_record(arena, files->snapshot_count * sizeof *list);
    const struct saved *plain = files_snapshot(files, "");
    if (plain)
        list[(*count)++] = *plain;
    for (size_t i = 0; i < files->snapshot_count; i++)
        if (&files->snapshots[i] != plain)
            list[(*count)++] = files->snapshots[i];
    return list;
}

struct file_name snapshot_locate(const struct network *network, const char *label, struct fault *why) {
    const struct files *files = files_of(network, why);
    const struct saved *saved = files ? find(files, label) : NULL;
    if (files && !saved && *label)
        fail(why, FAULT_NOT_FOUND, "the network has no snapshot labelled '%.255s'", label);
    else if (files && !saved)
        fail(why, FAULT_NOT_FOUND,
             "the network has no snapshot: save one first, or reset it to go back to its start");
    return saved ? snapshot_name(files, saved->label) : (struct file_name){""};
}

bool snapshot_read(struct arena *arena, int folder, const char *name, struct document *document,
                   struct fault *why) {
    return document_read(arena, DOCUMENT_NETWORK, folder, name, document, why) ||
           fail_within(why, "the snapshot's file %s", name);
}

/* ---- Saving ---- */

struct saving {
    struct task *task;
    struct network *network;
    struct files *files;
    bool exempt, mends;
    const char *label; /* NULL for a checkpoint alone */
    struct saved *saved;
    struct arena *arena;
    const struct snapshot *snapshot;
    struct network *source; /* of a restore */
    struct file_name name;  /* likewise */
    uint64_t journal, version, step, written;
};

static struct document describe(struct saving *saving, PB(StoredNetwork) *stored) {
    struct document document = {
        .kind = DOCUMENT_NETWORK, .entry = files_entry(saving->arena, saving->files), .body = stored};
    document.entry->graph = ref_encode(saving->arena, &saving->network->graph->object);
    saving->step = stored->step;
    return document;
}

/* The checkpoint before is kept, in case the latest is ever damaged. */
static bool write_checkpoint(struct saving *saving, const struct document *document) {
    struct files *files = saving->files;
    struct file_name previous = name_of(files->object->id, SUFFIX_PREVIOUS);
    ((PB(StoredNetwork) *)document->body)->journal = saving->journal;
    saving->written =
        files_write(files, document,
                    (struct writing){main_name(files), files->previous_bytes, previous.text, saving->exempt},
                    &saving->task->fault);
    return saving->written != 0;
}

static void note_checkpoint(struct saving *saving) {
    struct files *files = saving->files;
    files->previous_bytes = files->main_bytes;
    files->previous_journal = files->main_journal;
    files->main_bytes = saving->written;
    files->main_journal = saving->journal;
    files->saved_version = saving->version;
    saving->network->saved_step = saving->step;
    if (saving->mends)
        files->journal.broken = false;
}

static void write_files(void *context) {
    struct saving *saving = context;
    struct files *files = saving->files;
    PB(StoredNetwork) *stored =
        snapshot_encode(saving->arena, saving->network->graph, saving->snapshot, &saving->task->fault);
    if (stored) {
        struct document document = describe(saving, stored);
        stored->clock = saving->snapshot->clock_setting
                            ? clock_encode(saving->arena, saving->snapshot->clock_setting)
                            : NULL;
        if (write_checkpoint(saving, &document) && saving->label) {
            const struct saved *old = files_snapshot(files, saving->label);
            stored->journal = 0;
            stored->clock = NULL;
            document.entry->label = (char *)saving->label;
            *saving->saved =
                (struct saved){.step = stored->step, .unix_time_ms = document.entry->unix_time_ms};
            snprintf(saving->saved->label, sizeof saving->saved->label, "%s", saving->label);
            saving->saved->bytes = files_write(
                files, &document,
                (struct writing){snapshot_name(files, saving->label), old ? old->bytes : 0, NULL, false},
                &saving->task->fault);
        }
    }
    arena_release(saving->arena);
    saving->arena = NULL;
}

static void on_written(void *context) {
    struct saving *saving = context;
    struct files *files = saving->files;
    if (saving->written) {
        note_checkpoint(saving);
        saving->network->journaled |= saving->network->object.hidden;
    }
    if (failed(&saving->task->fault)) {
        task_end(saving->task);
        return;
    }
    if (saving->label) {
        struct saved *old = files_snapshot(files, saving->label);
        *(old ? old : files_add_snapshot(files, saving->label)) = *saving->saved;
    }
    files_prune(files, 0, saving->task);
}

static void on_entered(void *context) {
    struct saving *saving = context;
    const struct files *files = saving->files;
    if (saving->label && *saving->label &&
        files->snapshot_count - (files_snapshot(files, "") != NULL) >= MAX_SNAPSHOTS &&
        !files_snapshot(files, saving->label))
        task_fail(saving->task, FAULT_LIMIT, "a network may have %d labelled snapshots", MAX_SNAPSHOTS);
    else
        task_work(task_await(saving->task, on_written, saving), EFFORT_LONG, write_files, NULL, saving);
}

static void on_captured(void *context) {
    struct saving *saving = context;
    files_enter(saving->files, saving->task, true, on_entered, saving);
}

static void capture(void *context) {
    struct saving *saving = context;
    struct network *network = saving->network;
    struct fault ignored;
    saving->snapshot = network_capture(saving->arena, network, &saving->task->fault);
    /* Making the next file here spares a running clock the wait. */
    if (network->clock_setting && network->journaled && !saving->mends)
        network_journal(network, NULL, network->step, &ignored);
}

static void on_held(void *context) {
    struct saving *saving = context;
    struct journal *journal = &saving->files->journal;
    if (failed(&saving->task->fault)) {
        task_end(saving->task);
        return;
    }
    saving->mends = journal->broken;
    saving->journal = journal_next_number(journal) + saving->mends;
    saving->version = saving->network->object.version;
    saving->arena = arena_new(NULL);
    journal_turn(saving->network, saving->journal, journal->recording);
    task_work(saving->task, EFFORT_BRIEF, capture, on_captured, saving);
}

static void end_saving(void *context) {
    struct saving *saving = context;
    network_release(saving->task);
    arena_release(saving->arena);
    gate_leave(&saving->files->saving);
    task_end(saving->task);
}

static void begin_saving(void *context) {
    struct saving *saving = context;
    network_hold(saving->network, HOLD_PROMPT,
                 task_await(task_await(saving->task, end_saving, saving), on_held, saving));
}

static void save(struct saving given) {
    struct saving *saving = TASK_NEW(given.task, struct saving);
    *saving = given;
    saving->files = given.network->object.files;
    gate_enter(&saving->files->saving, task_await(given.task, begin_saving, saving));
}

void checkpoint_save(struct network *network, bool exempt, struct task *task) {
    save((struct saving){.task = task, .network = network, .exempt = exempt});
}

void snapshot_save(struct network *network, const char *label, struct saved *saved, struct task *task) {
    if (files_of(network, &task->fault) && (!*label || name_check(label, "a snapshot's label", &task->fault)))
        save((struct saving){
            .task = task, .network = network, .exempt = true, .label = label, .saved = saved});
    else
        task_end(task);
}

/* ---- Restoring: the snapshot becomes the checkpoint, and only then the network ---- */

static void read_and_write(void *context) {
    struct saving *saving = context;
    struct network *network = saving->network;
    struct fault *why = &saving->task->fault;
    struct document document;
    const struct snapshot *snapshot;
    saving->arena = arena_new(NULL);
    if (snapshot_read(saving->arena, saving->files->storage->folder, saving->name.text, &document, why) &&
        (snapshot = snapshot_decode(saving->arena, network->graph, network->object.owner, document.body, NULL,
                                    true, why)) &&
        network_fill(saving->source, snapshot, true, why)) {
        ((PB(StoredNetwork) *)document.body)->clock = NULL;
        document = describe(saving, document.body);
        write_checkpoint(saving, &document);
    }
    arena_release(saving->arena);
}

static void on_replaced(void *context) {
    struct saving *saving = context;
    files_prune(saving->files, 0, saving->task);
}

static void replace(void *context) {
    struct saving *saving = context;
    journal_turn(saving->network, saving->journal, 0);
    note_checkpoint(saving);
    saving->network->recording = false;
    network_replace(saving->network, saving->source, task_await(saving->task, on_replaced, saving));
}

static void discard_source(void *context) {
    struct saving *saving = context;
    object_discard(&saving->source->object, saving->task);
}

static void begin_restoring(void *context) {
    struct saving *saving = context;
    struct network *network = saving->network;
    saving->name = snapshot_locate(network, saving->label, &saving->task->fault);
    if (failed(&saving->task->fault)) {
        task_end(saving->task);
        return;
    }
    saving->journal = journal_next_number(&saving->files->journal) + 1;
    saving->version = network->object.version;
    saving->source = network_new(network->object.registry, network->object.owner, network->graph);
    task_work(task_await(saving->task, discard_source, saving), EFFORT_LONG, read_and_write, replace, saving);
}

void snapshot_restore(struct network *network, const char *label, struct task *task) {
    struct saving *saving = TASK_NEW(task, struct saving);
    *saving =
        (struct saving){.task = task, .network = network, .label = label, .exempt = true, .mends = true};
    if (network_check_unclocked(network, &task->fault) && (saving->files = files_of(network, &task->fault)))
        files_enter(saving->files, task, false, begin_restoring, saving);
    else
        task_end(task);
}

/* ---- Deleting ---- */

static void remove_file(void *context) {
    struct saving *saving = context;
    disk_ok(folder_remove(saving->files->storage->folder, saving->name.text), "remove", saving->name.text,
            &saving->task->fault);
}

static void forget(void *context) {
    struct saving *saving = context;
    struct files *files = saving->files;
    struct saved *gone = files_snapshot(files, saving->label);
    const struct saved *last = &files->snapshots[--files->snapshot_count];
    sk_account_refund(&files->object->owner->disk, gone->bytes);
    memmove(gone, gone + 1, (last - gone) * sizeof *gone);
    task_end(saving->task);
}

static void begin_deleting(void *context) {
    struct saving *saving = context;
    saving->name = snapshot_name(saving->files, saving->label);
    if (files_snapshot(saving->files, saving->label))
        task_work(saving->task, EFFORT_LONG, remove_file, forget, saving);
    else if (*saving->label)
        task_fail(saving->task, FAULT_NOT_FOUND, "the network has no snapshot labelled '%.255s'",
                  saving->label);
    else
        task_fail(saving->task, FAULT_NOT_FOUND,
                  "the network has no snapshot that was saved without a label");
}

void snapshot_delete(struct network *network, const char *label, struct task *task) {
    struct saving *saving = TASK_NEW(task, struct saving);
    *saving = (struct saving){
        .task = task, .network = network, .label = label, .files = files_of(network, &task->fault)};
    if (saving->files)
        files_enter(saving->files, task, false, begin_deleting, saving);
    else
        task_end(task);
}
