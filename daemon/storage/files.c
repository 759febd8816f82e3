#include "daemon/storage/files.h"

#include "daemon/storage/folder.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct files *files_new(struct object *object) {
    struct files *files = object->files = new_record(sizeof *files);
    struct storage *storage = files->storage = storage_of(object);
    files->object = object;
    gate_init(&files->disk);
    gate_init(&files->saving);
    journal_init(&files->journal, storage->folder, object->id,
                 storage->folder < 0 ? &object->owner->host_memory : &object->owner->disk);
    return files;
}

void files_refund(struct files *files) {
    uint64_t bytes = files->main_bytes + files->previous_bytes + files->grants_bytes + files->recording_bytes;
    while (files->snapshot_count)
        bytes += files->snapshots[--files->snapshot_count].bytes;
    sk_account_refund(files->journal.account, bytes);
    files->main_bytes = files->previous_bytes = files->grants_bytes = files->recording_bytes = 0;
    journal_clear(&files->journal);
}

void files_free(struct object *object) {
    struct files *files = object->files;
    files_refund(files);
    replay_free(files->replay);
    free(files->recording_start);
    free(files->snapshots);
    free(files);
}

/* ---- Names ---- */

struct file_name main_name(const struct files *files) {
    return name_of(files->object->id, kind_name(files->object->type->kind));
}

/* A hash, so that no user's text is ever part of a path. */
struct file_name snapshot_name(const struct files *files, const char *label) {
    uint8_t hash[16];
    char digits[2 * sizeof hash + 1], suffix[sizeof digits + sizeof SUFFIX_SNAPSHOT];
    crypto_generichash(hash, sizeof hash, (const uint8_t *)label, strlen(label), NULL, 0);
    snprintf(suffix, sizeof suffix, "%s." SUFFIX_SNAPSHOT,
             sodium_bin2hex(digits, sizeof digits, hash, sizeof hash));
    return name_of(files->object->id, suffix);
}

struct file_name token_name(const char *id) {
    struct file_name name;
    snprintf(name.text, sizeof name.text, TOKEN_FILE_PREFIX "%s", id);
    return name;
}

struct saved *files_snapshot(const struct files *files, const char *label) {
    for (size_t i = 0; i < files->snapshot_count; i++)
        if (strcmp(files->snapshots[i].label, label) == 0)
            return &files->snapshots[i];
    return NULL;
}

struct saved *files_add_snapshot(struct files *files, const char *label) {
    files->snapshots = grow_records(files->snapshots, files->snapshot_count, &files->snapshot_capacity,
                                    sizeof *files->snapshots);
    struct saved *saved = &files->snapshots[files->snapshot_count++];
    *saved = (struct saved){0};
    snprintf(saved->label, sizeof saved->label, "%s", label);
    return saved;
}

/* ---- The gate ---- */

struct entering {
    struct files *files;
    struct task *task;
    struct continuation inside;
};

static void leave(void *context) {
    struct entering *entering = context;
    struct files *files = entering->files;
    const struct fault *why = &entering->task->fault;
    if (why->code == FAULT_STORAGE) {
        files->storage->failures++;
        log_error("storage failed", log_count("id", files->object->id), log_text("name", files->object->name),
                  log_text("owner", files->object->owner->name), log_text("cause", why->message));
    }
    gate_leave(&files->disk);
    task_end(entering->task);
}

static void on_entered(void *context) {
    struct entering *entering = context;
    task_await(entering->task, leave, entering);
    if (entering->files->erased)
        task_fail(entering->task, FAULT_NOT_FOUND, "the %s has been deleted",
                  kind_name(entering->files->object->type->kind));
    else
        entering->inside.then(entering->inside.context);
}

void files_enter(struct files *files, struct task *task, bool release, callback then, void *context) {
    struct entering *entering = TASK_NEW(task, struct entering);
    *entering = (struct entering){files, task, {then, context}};
    gate_join(&files->disk, task_await(task, on_entered, entering));
    if (release)
        network_release(task);
    gate_open(&files->disk);
}

/* ---- Writing ---- */

PB(FileEntry) *files_entry(struct arena *arena, const struct files *files) {
    PB(FileEntry) *entry = PB_NEW(arena, file_entry);
    entry->id = files->object->id;
    entry->name = files->object->name;
    entry->owner = (char *)files->object->owner->name;
    entry->unix_time_ms = unix_time_ms();
    return entry;
}

uint64_t files_write(struct files *files, const struct document *document, struct writing writing,
                     struct fault *why) {
    struct storage *storage = files->storage;
    sk_account *disk = &files->object->owner->disk;
    struct arena *arena = arena_new(NULL);
    struct container container;
    uint64_t bytes = document_lay_out(arena, document, &container, why) ? container_bytes(&container) : 0;
    uint64_t growth = bytes > writing.displaced ? bytes - writing.displaced : 0;
    if (writing.exempt)
        charge_anyway(disk, growth);
    if (bytes && (writing.exempt || !growth || charge(disk, growth, why))) {
        int failure = folder_write(storage->folder, writing.name.text, &container, writing.keep_as);
        sk_account_refund(disk, failure ? growth : writing.displaced + growth - bytes);
        disk_ok(failure, "write", writing.name.text, why);
    }
    arena_release(arena);
    if (failed(why))
        return 0;
    storage->files_written++;
    storage->bytes_written += bytes;
    return bytes;
}

int storage_set_aside(struct storage *storage, const char *name, const char *cause, bool keep) {
    int failure = folder_set_aside(storage->folder, name, cause, keep);
    char *text;
    if (failure == ENOENT || asprintf(&text, "%s: %s", name, cause) < 0)
        return failure;
    pthread_mutex_lock(&storage->lock);
    storage->set_aside =
        grow_records(storage->set_aside, storage->set_aside_count, &storage->set_aside_capacity, sizeof text);
    storage->set_aside[storage->set_aside_count++] = text;
    pthread_mutex_unlock(&storage->lock);
    return failure;
}

char **storage_list_set_aside(struct storage *storage, struct arena *arena, size_t *count) {
    pthread_mutex_lock(&storage->lock);
    char **list = arena_record(arena, storage->set_aside_count * sizeof *list);
    for (*count = 0; *count < storage->set_aside_count; ++*count) {
        const char *text = storage->set_aside[*count];
        list[*count] =
            arena_text(arena, is_utf8(text, strlen(text)) ? text : "a file whose name or cause is not UTF-8");
    }
    pthread_mutex_unlock(&storage->lock);
    return list;
}

/* ---- The storage's own tasks ---- */

struct own_task {
    struct task task;
    struct object *object;
    void (*then)(struct storage *storage, bool failed);
};

static void end_own_task(void *context) {
    struct own_task *own = context;
    struct storage *storage = storage_of(own->object);
    const struct fault *why = &own->task.fault;
    bool lost = failed(why) && own->object->listed;
    if (lost && why->code != FAULT_STORAGE &&
        !(why->code == FAULT_UNAVAILABLE && storage->registry->stopping)) {
        storage->failures++;
        log_error("storage failed", log_count("id", own->object->id), log_text("name", own->object->name),
                  log_text("owner", own->object->owner->name), log_text("cause", why->message));
    }
    scheduler_check_device(storage->registry->scheduler, why, NULL);
    if (own->then)
        own->then(storage, lost);
    storage->tasks--;
    object_release(own->object);
    task_close(&own->task);
    free(own);
}

struct task *storage_task(struct object *object, void (*then)(struct storage *storage, bool failed)) {
    struct own_task *own = new_record(sizeof *own);
    own->object = object_retain(object);
    own->then = then;
    storage_of(object)->tasks++;
    task_open(&own->task, object->owner);
    return task_await(&own->task, end_own_task, own);
}
