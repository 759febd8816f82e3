/* Storage's own life: it opens the folder, sweeps for what has changed, and closes. */
#include "daemon/storage/storage.h"

#include "daemon/objects/job.h"
#include "daemon/storage/files.h"
#include "daemon/storage/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Sweeps ---- */

static bool has_changed(const struct object *object) {
    const struct files *files = object->files;
    if (object->hidden || !files ||
        (object->type->kind == KIND_NETWORK && ((const struct network *)object)->replaying))
        return false;
    return files->saved_version != object->version || files->grants_stale;
}

static struct object *next_changed(struct storage *storage) {
    for (; storage->sweep_kind >= KIND_JOB; storage->sweep_kind--, storage->sweep_id = 0) {
        const struct shelf *shelf = &storage->registry->shelves[storage->sweep_kind];
        for (size_t i = 0; i < shelf->count; i++)
            if (shelf->objects[i]->id > storage->sweep_id && has_changed(shelf->objects[i]))
                return shelf->objects[i];
    }
    return NULL;
}

static void sweep_on(struct storage *storage, bool failed) {
    const struct registry *registry = storage->registry;
    if (storage->last_sweep) {
        storage->unsaved |= failed;
        storage->progress();
    }
    bool may_go_on = storage->last_sweep == registry->stopping && !registry->scheduler->device_failed;
    struct object *object = may_go_on && storage->folder >= 0 ? next_changed(storage) : NULL;
    if (!(storage->sweeping = object != NULL))
        return;
    storage->sweep_id = object->id;
    bool changed = object->files->saved_version != object->version;
    if (object->files->grants_stale)
        grants_save(object, false, storage_task(object, changed ? NULL : sweep_on));
    if (changed)
        object_save(object, storage_task(object, sweep_on));
}

static void sweep(struct storage *storage) {
    storage->sweep_kind = KIND_GRAPH;
    storage->sweep_id = 0;
    sweep_on(storage, false);
}

static void on_period(void *context) {
    struct storage *storage = context;
    timer_start(storage->sweep_timer, storage->sweep_seconds * 1000);
    if (!storage->sweeping && !storage->registry->stopping)
        sweep(storage);
}

void storage_reconfigure(struct storage *storage) {
    uint64_t seconds = storage->folder < 0 ? 0 : storage->registry->users->config->snapshot_seconds;
    if (seconds == 0)
        timer_stop(storage->sweep_timer);
    else if (seconds != storage->sweep_seconds)
        timer_start(storage->sweep_timer, seconds * 1000);
    storage->sweep_seconds = seconds;
}

/* ---- Starting ---- */

bool storage_open(struct storage *storage, struct registry *registry, void (*progress)(void),
                  struct fault *why) {
    storage->store = (struct store){.create = object_create,
                                    .save = object_save,
                                    .save_grants = grants_save,
                                    .erase = object_erase,
                                    .job_ended = job_save_ended,
                                    .forget = files_free,
                                    .journal = network_journal,
                                    .retract = network_retract};
    registry->store = &storage->store;
    storage->registry = registry;
    storage->progress = progress;
    storage->folder = -1;
    storage->sweep_timer = timer_new(on_period, storage);
    pthread_mutex_init(&storage->lock, NULL);
    syncs_open(storage);
    const char *path = registry->users->config->state;
    int folder, failure = path ? folder_open(path, &folder) : 0;
    if (failure)
        return fail(why, FAULT_STORAGE, "cannot use the state folder %s: %s", path,
                    failure == EWOULDBLOCK ? "another spiked is using it" : strerror(failure));
    if (!path)
        return true;
    storage->folder = folder;
    storage_reconfigure(storage);
    return storage->loaded = storage_load(storage, why);
}

void storage_resume(struct storage *storage) {
    const struct shelf *jobs = &storage->registry->shelves[KIND_JOB];
    for (size_t i = 0; i < jobs->count; i++) {
        struct job *job = (struct job *)jobs->objects[i];
        if (job->state == JOB_RUNNING && job->object.files->crashes >= CRASH_LIMIT) {
            struct fault why = {0};
            fail(&why, FAULT_INTERNAL,
                 "the device has failed twice while running this job, so it was set aside");
            log_error("a job was set aside", log_count("id", job->object.id), log_text("cause", why.message));
            job_end(job, JOB_FAILED, &why);
        } else {
            job_run(job);
            job_attend(job, NULL);
        }
    }
    replays_continue(storage, false);
}

/* ---- Stopping ---- */

void storage_blame(struct storage *storage, struct object *culprit) {
    if (!culprit->files || storage->folder < 0)
        return;
    struct arena *arena = arena_new(NULL);
    PB(StoredCrashes) *crashes = PB_NEW(arena, stored_crashes);
    crashes->count = ++culprit->files->crashes;
    struct file_name name = name_of(culprit->id, SUFFIX_CRASHES);
    struct container container;
    struct fault why = {0};
    if (!document_lay_out(arena, &(struct document){.kind = DOCUMENT_CRASHES, .body = crashes}, &container,
                          &why) ||
        !disk_ok(folder_write(storage->folder, name.text, &container, NULL), "write", name.text, &why))
        log_error("storage failed", log_text("cause", why.message));
    arena_release(arena);
}

void storage_save_all(struct storage *storage) {
    if (!storage->loaded)
        return;
    syncs_run(storage);
    storage->last_sweep = true;
    sweep(storage);
}

static void forget_crashes(struct object *object) {
    if (object->files && object->files->crashes)
        folder_remove(object->files->storage->folder, name_of(object->id, SUFFIX_CRASHES).text);
}

void storage_close(struct storage *storage) {
    if (storage->loaded && !storage->registry->scheduler->device_failed)
        registry_visit(storage->registry, forget_crashes);
    timer_free(storage->sweep_timer);
    timer_free(storage->sync_timer);
    storage->sync_timer = NULL;
    uv_close((uv_handle_t *)&storage->journal_written, NULL);
}

void storage_free(struct storage *storage) {
    if (storage->folder >= 0)
        close(storage->folder);
    while (storage->set_aside_count)
        free(storage->set_aside[--storage->set_aside_count]);
    free(storage->set_aside);
    pthread_mutex_destroy(&storage->lock);
}
