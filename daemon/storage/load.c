/* Reads the state folder at the start. Files come in the order of their ids, so graphs precede their users.
 * Journals are only listed here; replay.c reads them.
 *
 * A file that is bad in itself is set aside. One that is merely out of this daemon's reach, because a later
 * version wrote it or memory or permission is lacking, stops the start instead and stays where it is. */
#include "daemon/codec/graph.h"
#include "daemon/codec/job.h"
#include "daemon/codec/network.h"
#include "daemon/storage/files.h"
#include "daemon/storage/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* The files of one id. A name is emptied once its file has gone. */
struct loader {
    struct storage *storage;
    struct registry *registry;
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

static uint64_t size_of(const struct loader *loader, const char *name) {
    struct stat status;
    return fstatat(loader->storage->folder, name, &status, 0) == 0 ? (uint64_t)status.st_size : 0;
}

static void set_aside(struct loader *loader, char *name, const char *cause) {
    storage_set_aside(loader->storage, name, cause, false);
    *name = '\0';
}

static void reject(struct loader *loader, char *name, const struct fault *why) {
    bool unreadable = faccessat(loader->storage->folder, name, R_OK, 0) != 0 && errno == EACCES;
    if (why->code == FAULT_UNSUPPORTED || why->code == FAULT_NO_MEMORY || unreadable)
        fail(loader->fatal, why->code, "cannot load %s/%s: %s", loader->registry->users->config->state, name,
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
        fail(&why, FAULT_STORAGE, "it belongs to another id than its name says");
    if (failed(&why))
        reject(loader, name, &why);
    return !failed(&why);
}

/* ---- From a document, which may hold anything, to an object ---- */

static struct object *make_graph(struct loader *loader, struct user *owner, struct fault *why) {
    const struct document *document = &loader->document;
    struct graph *graph = graph_new(loader->registry, owner);
    bool sound =
        (document->array_count == PART_IDS || fail(why, FAULT_STORAGE, "it does not hold a graph")) &&
        graph_allocate(graph, document->arrays[PART_IDS - 1].bytes / sizeof *graph->ids,
                       document->arrays[PART_TARGETS - 1].bytes / sizeof *graph->wiring.targets, why);
    for (enum graph_part part = PART_INDPTR; sound && part <= PART_IDS; part++) {
        struct graph_array array = graph_array(graph, part);
        struct section section = document->arrays[part - 1];
        if ((sound = section.bytes == array.count * array.size ||
                     fail(why, FAULT_STORAGE, "its arrays differ in length")))
            memcpy(array.values, section.data, section.bytes);
    }
    struct labels labels;
    if (sound && labels_decode(loader->arena, graph, document->body, &labels, why) &&
        graph_add_labels(graph, &labels, why) && graph_complete(graph, why) &&
        strcmp(graph->digest, document->entry->graph_digest) != 0)
        fail(why, FAULT_STORAGE, "its wiring does not have the digest that it states");
    return &graph->object;
}

static struct graph *graph_of(const struct loader *loader, struct fault *why) {
    const PB(Ref) *ref = loader->document.entry->graph;
    struct object *graph = ref ? object_by_id(loader->registry, KIND_GRAPH, ref->id) : NULL;
    if (!ref)
        fail(why, FAULT_STORAGE, "it names no graph");
    else if (!graph)
        fail(why, FAULT_NOT_FOUND, "its graph '%.255s' (id %" PRIu64 ") is gone", ref->name, ref->id);
    return (struct graph *)graph;
}

static struct object *make_network(struct loader *loader, struct user *owner, struct fault *why) {
    struct graph *graph = graph_of(loader, why);
    const struct snapshot *snapshot =
        graph ? snapshot_decode(loader->arena, graph, owner, loader->document.body, NULL, true, why) : NULL;
    if (!snapshot)
        return NULL;
    struct network *network = network_new(loader->registry, owner, graph);
    network_fill(network, snapshot, true, why);
    network->clock_setting = change_retain(snapshot->clock_setting);
    network->epoch = fresh_id(loader->registry);
    network->saved_step = network->restored_step = snapshot->step;
    return &network->object;
}

static struct object *make_job(struct loader *loader, struct user *owner, struct fault *why) {
    const PB(StoredJob) *stored = loader->document.body;
    const PB(Ref) *ref = loader->document.entry->graph;
    struct graph *graph = NULL;
    if (((enum job_state)stored->state == JOB_RUNNING || !ref) && !(graph = graph_of(loader, why)))
        return NULL;
    struct job *job = job_new(loader->registry, owner, graph);
    if (!graph && name_check(ref->name, "its graph's name", why) &&
        name_check(ref->owner, "its graph's owner", why)) {
        job->graph_id = ref->id;
        snprintf(job->graph_name, sizeof job->graph_name, "%s", ref->name);
        snprintf(job->graph_owner, sizeof job->graph_owner, "%s", ref->owner);
    }
    if (!failed(why) && checkpoint_decode(job, stored, why))
        job->epoch = fresh_id(loader->registry);
    return &job->object;
}

static struct object *load_object(struct loader *loader, char *name, enum document_kind kind) {
    if (!read_document(loader, name, kind))
        return NULL;
    const PB(FileEntry) *entry = loader->document.entry;
    struct fault why = {0};
    struct object *object = NULL;
    if (name_check(entry->owner, "its owner's name", &why))
        object = (kind == DOCUMENT_GRAPH ? make_graph
                  : kind == DOCUMENT_JOB
                      ? make_job
                      : make_network)(loader, user_named(loader->registry->users, entry->owner), &why);
    bool listed = !failed(&why) && object_list(object, entry->name, entry->id, &why);
    object_release(object);
    if (!listed) {
        reject(loader, name, &why);
        return NULL;
    }
    object->hidden = false;
    struct files *files = files_new(object);
    files->saved_version = object->version;
    charge_anyway(&object->owner->disk, files->main_bytes = loader->document.file_bytes);
    log_info("restored", log_text("kind", kind_name(object->type->kind)), log_text("name", object->name),
             log_text("owner", object->owner->name), log_text("file", name),
             log_count("step", kind == DOCUMENT_NETWORK ? ((struct network *)object)->step : 0));
    return object;
}

/* ---- A network's files ---- */

static char *newest_snapshot(struct loader *loader) {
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

static void note_snapshot(struct loader *loader, struct files *files, const char *label) {
    struct saved *saved = files_add_snapshot(files, label);
    saved->step = ((const PB(StoredNetwork) *)loader->document.body)->step;
    saved->unix_time_ms = loader->document.entry->unix_time_ms;
    charge_anyway(&files->object->owner->disk, saved->bytes = loader->document.file_bytes);
}

static void load_snapshots(struct loader *loader, struct files *files) {
    for (int i = 0; i < loader->count; i++) {
        char *name = loader->files[i]->d_name;
        if (!has_suffix(name, SUFFIX_SNAPSHOT))
            continue;
        bool plain = strcmp(name, snapshot_name(files, "").text) == 0;
        if ((plain && files_snapshot(files, "")) || !read_document(loader, name, DOCUMENT_NETWORK))
            continue;
        const char *label = plain ? "" : loader->document.entry->label;
        if (strlen(label) <= MAX_NAME_BYTES && strcmp(name, snapshot_name(files, label).text) == 0)
            note_snapshot(loader, files, label);
        else
            set_aside(loader, name, "it has another label than its name says");
    }
}

/* The number in ID.NUMBER.SUFFIX, or 0. */
static uint64_t number_in(const struct loader *loader, const char *name, const char *suffix) {
    const char *dot = strchr(name, '.');
    uint64_t number = dot ? strtoull(dot + 1, NULL, 10) : 0;
    return number < INT32_MAX && strcmp(name, numbered_name(loader->id, number, suffix).text) == 0 ? number
                                                                                                   : 0;
}

/* A crash may leave the start of a recording that never began, or of the one that it replaced. */
static void load_recording(struct loader *loader, struct files *files) {
    for (int i = loader->count; i-- > 0;) {
        const char *name = loader->files[i]->d_name;
        uint64_t number = number_in(loader, name, SUFFIX_RECORDING);
        struct journal_reader reader;
        struct fault why = {0};
        if (number && !files->recording && journal_open(&files->journal, number, KIB, &reader, &why)) {
            files->recording = reader.recording == number ? number : 0;
            journal_close(&reader);
        }
        if (number && number == files->recording)
            charge_anyway(&files->object->owner->disk, files->recording_bytes = size_of(loader, name));
        else if (number && files->recording)
            folder_remove(loader->storage->folder, name);
        else if (number)
            set_aside(loader, loader->files[i]->d_name, "the journal of this recording is missing");
    }
}

static void list_journal(struct loader *loader, struct files *files) {
    for (int i = 0; i < loader->count; i++) {
        const char *name = loader->files[i]->d_name;
        struct journal_file file = {.number = number_in(loader, name, SUFFIX_JOURNAL)};
        if (!file.number)
            continue;
        charge_anyway(&files->object->owner->disk, file.bytes = size_of(loader, name));
        journal_add_earlier(&files->journal, file);
    }
}

/* From the latest checkpoint that is whole, or else the newest snapshot, which then takes the main file's
 * name. */
static struct object *load_network(struct loader *loader) {
    char *main = find(loader, kind_name(KIND_NETWORK)), *name = main;
    struct object *object = load_object(loader, name, DOCUMENT_NETWORK);
    if (!object)
        object = load_object(loader, name = find(loader, SUFFIX_PREVIOUS), DOCUMENT_NETWORK);
    if (!object)
        object = load_object(loader, name = newest_snapshot(loader), DOCUMENT_NETWORK);
    if (!object)
        return NULL;
    struct files *files = object->files;
    int folder = loader->storage->folder;
    files->main_journal = MIN(((const PB(StoredNetwork) *)loader->document.body)->journal, INT32_MAX);
    if (name != main && linkat(folder, name, folder, main_name(files).text, 0) != 0)
        files->saved_version--; /* the next sweep writes it instead */
    /* In format 1, a snapshot that was saved with no label was the main file. */
    if (loader->document.format == 1 && linkat(folder, name, folder, snapshot_name(files, "").text, 0) == 0)
        note_snapshot(loader, files, "");
    charge_anyway(&object->owner->disk,
                  files->previous_bytes = size_of(loader, name_of(loader->id, SUFFIX_PREVIOUS).text));
    load_snapshots(loader, files);
    list_journal(loader, files);
    load_recording(loader, files);
    replay_prepare((struct network *)object);
    return object;
}

/* ---- Any object's ---- */

static void load_grants(struct loader *loader, struct object *object) {
    char *name = find(loader, SUFFIX_GRANTS);
    if (!read_document(loader, name, DOCUMENT_GRANTS))
        return;
    const PB(StoredGrants) *stored = loader->document.body;
    struct fault why = {0};
    for (size_t i = 0; i < stored->n_grants && !failed(&why); i++)
        object_set_grant(object, stored->grants[i]->user, (enum access)stored->grants[i]->access, &why);
    if (failed(&why))
        reject(loader, name, &why);
    else
        charge_anyway(&object->owner->disk, object->files->grants_bytes = loader->document.file_bytes);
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
    if (!object && crashes < CRASH_LIMIT)
        object = load_network(loader);
    if (object) {
        object->files->crashes = crashes;
        load_grants(loader, object);
    }
    for (int i = 0; !object && i < loader->count && !failed(loader->fatal); i++)
        if (*loader->files[i]->d_name)
            set_aside(loader, loader->files[i]->d_name,
                      crashes < CRASH_LIMIT ? "what it belongs to could not be restored"
                                            : "the device has failed twice while running its network");
}

static void load_token(struct loader *loader, char *name) {
    struct fault why = {0};
    if (!read_document(loader, name, DOCUMENT_TOKEN))
        return;
    const PB(StoredToken) *stored = loader->document.body;
    if (stored->token && strcmp(name, token_name(stored->token->id).text) != 0)
        set_aside(loader, name, "it holds another token than its name says");
    else if (!token_load(loader->storage, stored, &why))
        reject(loader, name, &why);
}

/* 0 unless it is the name of an object's file. */
static uint64_t id_in(const char *name) {
    const char *const suffixes[] = {
        kind_name(KIND_GRAPH), kind_name(KIND_NETWORK), kind_name(KIND_JOB), SUFFIX_PREVIOUS, SUFFIX_SNAPSHOT,
        SUFFIX_JOURNAL,        SUFFIX_RECORDING,        SUFFIX_GRANTS,       SUFFIX_CRASHES,  SUFFIX_DELETED};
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

bool storage_load(struct storage *storage, struct fault *why) {
    struct dirent **files;
    int count;
    if (!disk_ok(folder_list(storage->folder, is_ours, &files, &count), "list", "the files", why))
        return false;
    struct loader loader = {.storage = storage, .registry = storage->registry, .fatal = why};
    for (int first = 0; first < count && !failed(why); first += loader.count) {
        loader.files = files + first;
        loader.id = id_in(files[first]->d_name);
        loader.count = 1;
        while (loader.id && first + loader.count < count &&
               id_in(loader.files[loader.count]->d_name) == loader.id)
            loader.count++;
        loader.registry->last_id = MAX(loader.registry->last_id, loader.id);
        if (loader.id)
            load_group(&loader);
        else
            load_token(&loader, files[first]->d_name);
        storage->progress();
    }
    arena_release(loader.arena);
    while (count)
        free(files[--count]);
    free(files);
    return !failed(why);
}
