/* Reads the state folder at the start. Files come in the order of their ids, so graphs precede their users.
 *
 * A file that is bad in itself is set aside. One that is merely out of this daemon's reach, because a later
 * version wrote it or memory or permission is lacking, stops the start instead and stays where it is. */
#include "daemon/job/job.h"
#include "daemon/log/log.h"
#include "daemon/monitor/notify.h"
#include "daemon/storage/dossier.h"
#include "daemon/storage/folder.h"
#include "daemon/storage/revive.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define CRASH_LIMIT 2

/* The files of one id. A name is emptied once its file has gone. */
struct loader {
    struct storage *storage;
    struct fault *fatal;
    uint64_t id;
    struct dirent **files;
    int count;
    struct arena *arena;
    struct document document;
};

static bool has_suffix(const char *name, const char *suffix) {
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot + 1, suffix) == 0;
}

static char *find(const struct loader *loader, const char *suffix) {
    for (int i = 0; i < loader->count; i++)
        if (strcmp(loader->files[i]->d_name, name_of(loader->id, suffix).text) == 0)
            return loader->files[i]->d_name;
    return NULL;
}

static void set_aside(struct loader *loader, char *name, const char *cause) {
    folder_set_aside(loader->storage->folder, name, cause);
    loader->storage->files_set_aside++;
    *name = '\0';
}

static void reject(struct loader *loader, char *name, const struct fault *why) {
    bool unreadable = faccessat(loader->storage->folder, name, R_OK, 0) != 0 && errno == EACCES;
    if (why->code == FAULT(UNSUPPORTED) || why->code == FAULT(NO_MEMORY) || unreadable)
        fail(loader->fatal, why->code, "cannot load %s/%s: %s", loader->storage->server->config->state, name,
             why->message);
    else
        set_aside(loader, name, why->message);
}

/* Into loader->document, in place of the one before. */
static bool read_document(struct loader *loader, char *name, enum document_kind kind) {
    if (!name || failed(loader->fatal))
        return false;
    arena_release(loader->arena);
    loader->arena = arena_new(NULL);
    struct fault why = {0};
    if (document_read(loader->arena, kind, loader->storage->folder, name, &loader->document, &why) &&
        kind <= DOCUMENT_GRANTS && loader->document.entry->id != loader->id)
        fail(&why, FAULT(STORAGE), "it belongs to another id than its name says");
    if (failed(&why))
        reject(loader, name, &why);
    return !failed(&why);
}

static void note(struct snapshot *snapshot, const struct dossier *dossier, const struct document *document) {
    snapshot->bytes = document->file.bytes;
    snapshot->unix_time_ms = document->entry->unix_time_ms;
    if (dossier->kind == KIND_NETWORK)
        snapshot->step = ((const PB(StoredNetwork) *)document->body)->step;
    dossier_force_charge(dossier, snapshot->bytes);
}

static struct object *load_object(struct loader *loader, char *name, enum document_kind kind) {
    if (!read_document(loader, name, kind))
        return NULL;
    struct fault why = {0};
    struct object *object =
        (kind == DOCUMENT_GRAPH ? revive_graph
         : kind == DOCUMENT_JOB ? revive_job
                                : revive_network)(loader->storage->server, &loader->document, &why);
    if (!object) {
        reject(loader, name, &why);
        return NULL;
    }
    struct dossier *dossier = dossier_new(loader->storage, object);
    note(&dossier->latest, dossier, &loader->document);
    dossier->saved_version = object_version(object);
    log_info("restored", log_text("kind", kind_name(dossier->kind)), log_text("name", object->name),
             log_text("owner", object->owner->name), log_text("file", name),
             log_count("step", dossier->latest.step));
    return object;
}

static char *newest_labelled(struct loader *loader) {
    char *newest = NULL;
    uint64_t newest_ms = 0;
    for (int i = 0; i < loader->count; i++) {
        char *name = loader->files[i]->d_name;
        if (has_suffix(name, SUFFIX_SNAPSHOT) && read_document(loader, name, DOCUMENT_NETWORK) &&
            loader->document.entry->unix_time_ms >= newest_ms) {
            newest = name;
            newest_ms = loader->document.entry->unix_time_ms;
        }
    }
    return newest;
}

/* From the latest snapshot that is whole, which then takes the main file's name. */
static struct object *load_network(struct loader *loader) {
    struct object *network = load_object(loader, find(loader, kind_name(KIND_NETWORK)), DOCUMENT_NETWORK);
    if (network)
        return network;
    char *spare = find(loader, SUFFIX_PREVIOUS);
    network = load_object(loader, spare, DOCUMENT_NETWORK);
    if (!network && (spare = newest_labelled(loader)))
        network = load_object(loader, spare, DOCUMENT_NETWORK);
    int folder = loader->storage->folder;
    if (network && linkat(folder, spare, folder, snapshot_name(network->dossier, "").text, 0) != 0)
        network->dossier->saved_version--; /* the next sweep writes it instead */
    return network;
}

static void load_snapshots(struct loader *loader, struct dossier *dossier) {
    struct stat previous;
    if (fstatat(loader->storage->folder, name_of(loader->id, SUFFIX_PREVIOUS).text, &previous, 0) == 0)
        dossier_force_charge(dossier, dossier->previous_bytes = previous.st_size);
    for (int i = 0; i < loader->count; i++) {
        char *name = loader->files[i]->d_name;
        if (!has_suffix(name, SUFFIX_SNAPSHOT) || !read_document(loader, name, DOCUMENT_NETWORK))
            continue;
        const char *label = loader->document.entry->label;
        if (strlen(label) <= MAX_NAME_BYTES && strcmp(name, snapshot_name(dossier, label).text) == 0)
            note(dossier_add_snapshot(dossier, label), dossier, &loader->document);
        else
            set_aside(loader, name, "it has another label than its name says");
    }
}

static void load_grants(struct loader *loader, struct object *object) {
    char *name = find(loader, SUFFIX_GRANTS);
    struct fault why = {0};
    if (!read_document(loader, name, DOCUMENT_GRANTS))
        return;
    if (revive_grants(object, loader->document.body, &why))
        dossier_force_charge(object->dossier, object->dossier->grants_bytes = loader->document.file.bytes);
    else
        reject(loader, name, &why);
}

static void set_all_aside(struct loader *loader, const char *cause) {
    for (int i = 0; i < loader->count && !failed(loader->fatal); i++)
        if (*loader->files[i]->d_name)
            set_aside(loader, loader->files[i]->d_name, cause);
}

static void finish_deletion(struct loader *loader, const char *marker) {
    int failure = 0;
    for (int i = 0; i < loader->count; i++)
        if (loader->files[i]->d_name != marker)
            failure |= folder_remove(loader->storage->folder, loader->files[i]->d_name);
    if (!failure)
        folder_remove(loader->storage->folder, marker);
}

static void load_group(struct loader *loader) {
    const char *deleted = find(loader, SUFFIX_DELETED);
    if (deleted) {
        finish_deletion(loader, deleted);
        return;
    }
    uint32_t crashes = 0;
    if (read_document(loader, find(loader, SUFFIX_CRASHES), DOCUMENT_CRASHES))
        crashes = ((const PB(StoredCrashes) *)loader->document.body)->count;
    struct object *object = load_object(loader, find(loader, kind_name(KIND_GRAPH)), DOCUMENT_GRAPH);
    if (!object)
        object = load_object(loader, find(loader, kind_name(KIND_JOB)), DOCUMENT_JOB);
    if (!object && crashes < CRASH_LIMIT && (object = load_network(loader)))
        load_snapshots(loader, object->dossier);
    if (!object) {
        set_all_aside(loader, crashes < CRASH_LIMIT
                                  ? "what it belongs to could not be restored"
                                  : "the device has failed twice while running its network");
        return;
    }
    object->dossier->crashes = crashes;
    load_grants(loader, object);
}

static void load_token(struct loader *loader, char *name) {
    struct fault why = {0};
    if (!read_document(loader, name, DOCUMENT_TOKEN))
        return;
    const PB(StoredToken) *stored = loader->document.body;
    if (stored->token && strcmp(name, token_file_name(stored->token->id).text) != 0)
        set_aside(loader, name, "it holds another token than its name says");
    else if (!revive_token(loader->storage->server, stored, &why))
        reject(loader, name, &why);
}

/* 0 unless it is the name of a dossier's file. */
static uint64_t id_in(const char *name) {
    const char *const suffixes[] = {kind_name(KIND_GRAPH), kind_name(KIND_NETWORK), kind_name(KIND_JOB),
                                    SUFFIX_PREVIOUS,       SUFFIX_SNAPSHOT,         SUFFIX_GRANTS,
                                    SUFFIX_CRASHES,        SUFFIX_DELETED};
    char *end;
    uint64_t id = strtoull(name, &end, 10);
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
        if (*name >= '1' && *name <= '9' && *end == '.' && id < INT64_MAX && has_suffix(name, suffixes[i]))
            return id;
    return 0;
}

static int is_ours(const struct dirent *file) {
    return id_in(file->d_name) || strncmp(file->d_name, TOKEN_FILE_PREFIX, strlen(TOKEN_FILE_PREFIX)) == 0;
}

static void resume_jobs(struct server *server) {
    const struct shelf *jobs = &server->registry.shelves[KIND_JOB];
    for (size_t i = 0; i < jobs->count; i++) {
        struct job *job = (struct job *)jobs->objects[i];
        if (job->state == JOB_STATE(RUNNING) && job->object.dossier->crashes >= CRASH_LIMIT) {
            struct fault why = {0};
            fail(&why, FAULT(INTERNAL),
                 "the device has failed twice while running this job, so it was set aside");
            log_error("a job was set aside", log_count("id", job->object.id), log_text("cause", why.message));
            job_end(job, JOB_STATE(FAILED), &why);
        } else {
            job_run(job);
        }
    }
}

bool storage_load(struct storage *storage, struct fault *why) {
    struct server *server = storage->server;
    struct dirent **files;
    int count;
    if (!disk_ok(folder_list(storage->folder, is_ours, &files, &count), "list", "the files", why))
        return false;
    struct loader loader = {.storage = storage, .fatal = why};
    for (int first = 0; first < count && !failed(why); first += loader.count) {
        loader.files = files + first;
        loader.id = id_in(files[first]->d_name);
        loader.count = 1;
        while (loader.id && first + loader.count < count &&
               id_in(loader.files[loader.count]->d_name) == loader.id)
            loader.count++;
        server->registry.last_id = MAX(server->registry.last_id, loader.id);
        if (loader.id)
            load_group(&loader);
        else
            load_token(&loader, files[first]->d_name);
        notify_progress();
    }
    arena_release(loader.arena);
    while (count)
        free(files[--count]);
    free(files);
    LIST_EACH (at, &server->tenants)
        tenant_configure(CONTAINER_OF(at, struct tenant, link), server);
    if (!failed(why))
        resume_jobs(server);
    return !failed(why);
}
