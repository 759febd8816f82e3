/* Storage's own life: it answers the server's persistence hooks, sweeps, and closes. It owns the folder. */
#include "daemon/storage/storage.h"

#include "daemon/log/log.h"
#include "daemon/monitor/notify.h"
#include "daemon/storage/dossier.h"
#include "daemon/storage/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void on_create(struct object *object, struct fault *why, callback done, void *context) {
    dossier_new(object->server->storage, object);
    chore_submit(&(struct chore){
        .object = object, .begin = save_object, .why = why, .done = done, .context = context});
}

/* Sharing and cancelling are exempt from the quota, so that a user who is over it can still take back access.
 */
static void on_update(struct object *object, enum update what, struct fault *why, callback done,
                      void *context) {
    chore_submit(&(struct chore){.object = object,
                                 .begin = what == UPDATE_GRANTS ? save_grants : save_object,
                                 .why = why,
                                 .done = done,
                                 .context = context,
                                 .exempt = true});
}

static void on_erase(struct object *object, struct fault *why, callback done, void *context) {
    chore_submit(&(struct chore){
        .object = object, .begin = erase_object, .why = why, .done = done, .context = context});
}

struct ending {
    struct object *job;
    struct fault of_job, of_graph;
};

static void save_ended_job(struct chore *turn) {
    struct ending *ending = turn->context;
    chore_submit(&(struct chore){.object = ending->job,
                                 .begin = save_object,
                                 .why = &ending->of_job,
                                 .done = chore_finish,
                                 .context = turn,
                                 .exempt = true});
}

static void free_ending(void *context) {
    object_release(((struct ending *)context)->job);
    free(context);
}

/* It takes a turn among the graph's chores, or a crash could leave a running job that has no graph. */
static void on_job_ended(struct object *job, struct object *graph) {
    struct ending *ending = new_record(sizeof *ending);
    ending->job = object_retain(job);
    chore_submit(&(struct chore){.object = graph,
                                 .begin = save_ended_job,
                                 .why = &ending->of_graph,
                                 .done = free_ending,
                                 .context = ending});
}

static const struct persistence hooks = {
    .create = on_create, .update = on_update, .erase = on_erase, .job_ended = on_job_ended};

static struct object *next_changed(struct storage *storage) {
    for (; storage->sweep_kind >= KIND_JOB; storage->sweep_kind--, storage->sweep_id = 0) {
        const struct shelf *shelf = &storage->server->registry.shelves[storage->sweep_kind];
        for (size_t i = 0; i < shelf->count; i++) {
            struct object *object = shelf->objects[i];
            if (object->id > storage->sweep_id && !object->hidden && object->dossier &&
                object->dossier->saved_version != object_version(object))
                return object;
        }
    }
    return NULL;
}

/* These saves are exempt from the disk quota: work is never lost for the sake of a limit. */
static void sweep_on(void *context) {
    struct storage *storage = context;
    if (storage->phase == STORAGE_LAST_SWEEP) {
        storage->server->unsaved |= failed(&storage->sweep_fault);
        notify_progress();
    }
    fault_clear(&storage->sweep_fault);
    bool may_go_on = storage->phase != STORAGE_DRAINING && !storage->server->device_failed;
    struct object *object = may_go_on ? next_changed(storage) : NULL;
    storage->sweeping = object != NULL;
    if (object) {
        storage->sweep_id = object->id;
        chore_submit(&(struct chore){.object = object,
                                     .begin = save_object,
                                     .why = &storage->sweep_fault,
                                     .done = sweep_on,
                                     .context = storage,
                                     .exempt = true});
    }
}

static void sweep(struct storage *storage) {
    storage->sweep_kind = KIND_NETWORK;
    storage->sweep_id = 0;
    sweep_on(storage);
}

static void on_period(void *context) {
    struct storage *storage = context;
    timer_start(storage->timer, storage->period_seconds * 1000);
    if (!storage->sweeping && !storage->server->stopping)
        sweep(storage);
}

void storage_reconfigure(struct storage *storage) {
    uint64_t seconds = storage->server->config->snapshot_seconds;
    if (seconds == 0)
        timer_stop(storage->timer);
    else if (seconds != storage->period_seconds)
        timer_start(storage->timer, seconds * 1000);
    storage->period_seconds = seconds;
}

bool storage_open(struct server *server, struct fault *why) {
    const char *path = server->config->state;
    int folder, failure = folder_open(path, &folder);
    if (failure)
        return fail(why, FAULT(STORAGE), "cannot use the state folder %s: %s", path,
                    failure == EWOULDBLOCK ? "another spiked is using it" : strerror(failure));
    struct storage *storage = server->storage = new_record(sizeof *storage);
    storage->server = server;
    storage->folder = folder;
    storage->timer = timer_new(server->loop, on_period, storage);
    server->persistence = &hooks;
    storage_reconfigure(storage);
    return storage->loaded = storage_load(storage, why);
}

void storage_blame(struct storage *storage, struct object *culprit) {
    if (!culprit->dossier)
        return;
    struct arena *arena = arena_new(NULL);
    PB(StoredCrashes) *crashes = PB_NEW(arena, stored_crashes);
    crashes->count = ++culprit->dossier->crashes;
    struct document document = {.body = crashes};
    file_name name = name_of(culprit->id, SUFFIX_CRASHES);
    struct fault why = {0};
    if (!document_pack(arena, DOCUMENT_CRASHES, &document, &why) ||
        !disk_ok(folder_write(storage->folder, name.text, &document.container, NULL), "write", name.text,
                 &why))
        log_error("storage failed", log_text("cause", why.message));
    arena_release(arena);
}

static void finish_closing(struct storage *storage) {
    struct server *server = storage->server;
    for (enum kind kind = KIND_JOB; kind <= KIND_GRAPH; kind++) {
        for (size_t i = 0; i < server->registry.shelves[kind].count; i++) {
            struct object *object = server->registry.shelves[kind].objects[i];
            if (!object->dossier)
                continue;
            if (object->dossier->crashes && storage->loaded && !server->device_failed)
                folder_remove(storage->folder, name_of(object->id, SUFFIX_CRASHES).text);
            dossier_free(object->dossier);
            object->dossier = NULL;
        }
    }
    server->persistence = NULL;
    server->storage = NULL;
    timer_free(storage->timer);
    close(storage->folder);
    callback closed = storage->closed;
    void *context = storage->closed_context;
    free(storage);
    closed(context);
}

/* From a timer, since a chore that is ending still uses the storage. */
static void close_further(void *context) {
    struct storage *storage = context;
    if (storage->chores)
        return;
    if (storage->phase == STORAGE_LAST_SWEEP || !storage->loaded) {
        finish_closing(storage);
        return;
    }
    storage->phase = STORAGE_LAST_SWEEP;
    fault_clear(&storage->sweep_fault);
    timer_start(storage->timer, 0);
    sweep(storage);
}

void storage_chores_ended(struct storage *storage) {
    if (storage->phase != STORAGE_OPEN)
        timer_start(storage->timer, 0);
}

void storage_close(struct storage *storage, callback done, void *context) {
    storage->phase = STORAGE_DRAINING;
    storage->closed = done;
    storage->closed_context = context;
    timer_free(storage->timer);
    storage->timer = timer_new(storage->server->loop, close_further, storage);
    timer_start(storage->timer, 0);
}
